"""What `score` and `reliability` ask of each mix, and the figures that they get."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import pozzolan as pz

from ..notes import Note

if TYPE_CHECKING:
    from ..datatypes import Value
    from ..model import Quantity
    from ..montecarlo.row_notes import RowNotes

#: The name of the result, where there is only one.
ONLY = ""
_MOST_DIGITS = 4


class Threshold(NamedTuple):
    """The side, "below" or "above", on which a result fails."""

    side: str
    result: str

    @property
    def flag(self) -> str:
        return f"--{self.side} {self.result}".rstrip()


class Answer(NamedTuple):
    #: The figures by title. A standard error's title is its figure's, with `_stderr`.
    figures: Mapping[str, "Value"]
    #: The notes on each row, by result.
    row_notes: Mapping[str, "RowNotes"]
    #: What holds for all rows.
    findings: Sequence[Note]
    result: object


@dataclass(frozen=True)
class Question(ABC):
    models: Mapping[str, "pz.Model"]
    #: Each as it was typed: a number, or the header of a column.
    thresholds: Mapping[Threshold, str]
    scatter: Mapping[str, float | str]
    options: Mapping[str, object]

    @property
    @abstractmethod
    def titles(self) -> list[str]:
        """The columns to put out."""

    @property
    @abstractmethod
    def key(self) -> str:
        """The column that is empty only in a row with no result."""

    @abstractmethod
    def _answer(self, inputs: Mapping[str, object], **options: Any) -> Answer: ...

    @property
    def quantities(self) -> dict[str, "Quantity"]:
        return {name: each for model in self.models.values() for name, each in model.quantities.items()}

    def ask(
        self,
        values: Mapping[str, object],
        scatter: Mapping[str, "Value"],
        limits: Mapping[Threshold, object],
        **options: object,
    ) -> Answer:
        """`scatter` has the rows' own sds, and `limits` the thresholds' values."""
        from ..distributions import scattered

        sizes: dict[str, Value | str] = {**scatter, **self.scatter}
        spread = {name: scattered(values[name], sd) for name, sd in sizes.items()}
        sides: dict[str, Any] = {}
        for (side, result), limit in limits.items():
            sides[side] = limit if result == ONLY else {**sides.get(side, {}), result: limit}
        return self._answer({**values, **spread}, **sides, **self.options, **options)

    def _has_threshold(self, result: str) -> bool:
        return any(threshold.result == result for threshold in self.thresholds)


@dataclass(frozen=True)
class Score(Question):
    levels: Sequence[float]
    with_errors: bool

    @property
    def titles(self) -> list[str]:
        titles = []
        for name in self.models:
            figures = ["mean", "std", *self._quantiles]
            if self._has_threshold(name):
                figures.append("probability")
            titles += [_titled(name, each) for each in (*self._with_errors(figures), "outside_share")]
        if self.thresholds and ONLY not in self.models:
            titles += self._with_errors(["probability"])
        return titles

    @property
    def key(self) -> str:
        return _titled(next(iter(self.models)), self._quantiles[0])

    @property
    def _quantiles(self) -> list[str]:
        from ..montecarlo.figures import quantile_label

        return list(map(quantile_label, self.levels))

    def _with_errors(self, figures: list[str]) -> list[str]:
        return [each + end for each in figures for end in (("", "_stderr") if self.with_errors else ("",))]

    def _answer(self, inputs: Mapping[str, object], **options: Any) -> Answer:
        if ONLY in self.models:
            one = pz.propagate(self.models[ONLY], inputs, quantiles=self.levels, **options)
            return Answer(one.to_dict(), {ONLY: one.findings}, (), one)
        several = pz.propagate(self.models, inputs, quantiles=self.levels, **options)
        row_notes = {name: each.findings for name, each in several.items()}
        return Answer(several.to_dict(), row_notes, several.findings, several)


@dataclass(frozen=True)
class Risk(Question):
    @property
    def titles(self) -> list[str]:
        own = [_titled(name, "probability") for name in self.models if name and self._has_threshold(name)]
        return [*own, "probability", "stderr", "beta", "outside_share"]

    @property
    def key(self) -> str:
        return "probability"

    def _answer(self, inputs: Mapping[str, object], **options: Any) -> Answer:
        result: Any = pz.reliability(self.models.get(ONLY, self.models), inputs, **options)
        if not getattr(result, "shape", ()):
            own = {_titled(name, "probability"): each.probability for name, each in result.results.items()}
            return Answer(result.to_dict() | own, {}, (), result)
        notes = {name: each.findings for name, each in (result.results or {ONLY: result}).items()}
        return Answer(result.to_dict() | {"probability_stderr": result.stderr}, notes, (), result)


def _titled(result: str, figure: str) -> str:
    return figure if result == ONLY else f"{result}_{figure}"


def deserved(value: float, error: float) -> str | None:
    """Write a figure down to the first digit of its standard error, and to four digits at most."""
    if not math.isfinite(value):
        return None
    if value == 0 and 0 < error < math.inf:
        return f"< {_rounded_up(2 * error):.0e}"
    if value == 0 or not 0 <= error < math.inf:
        return f"{value:.{_MOST_DIGITS}g}"
    power = math.floor(math.log10(abs(value)))
    digits = min(max(power - math.floor(math.log10(error)) + 1, 1), _MOST_DIGITS) if error else _MOST_DIGITS
    if 0.999 < value < 1 and error:  # a probability whose complement matters
        digits = min(-math.floor(math.log10(error)), 15)
    return f"{value:.{max(digits - 1 - power, 0)}f}" if -4 <= power < 9 else f"{value:.{digits - 1}e}"


def _rounded_up(bound: float) -> float:
    unit = 10.0 ** math.floor(math.log10(bound))
    return math.ceil(bound / unit) * unit
