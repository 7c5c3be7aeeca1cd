"""What `reliability` returns, for one case and for rows."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from ... import checks
from ...caching import cached_property
from ...datatypes import Array
from ...montecarlo.result import with_error
from ...montecarlo.row_notes import RowNotes
from ...notes import Note, of_result
from ...presentation import TabularResult, tabulate
from ..result import Analysis, subject
from .estimator import MORE_EFFORT
from .form import DesignPoint, design_point
from .limit_state import LimitState
from .rows import ADAPTIVE, Probabilities
from .subset import search

_ROWS_SHOWN = 8
_RESULT = Note("result", "The key")


class Reliability(Analysis):
    """The probability of a result under `below` or over `above`.

    For several results it is the probability that any of them fails, and `reliability[name]` is that of one.

    Attributes
    ----------
    probability, stderr : float
    beta : float
        The reliability index: the normal score that has this probability beyond it. Infinite if no draw fails.
    method : str
    """

    def __init__(self, found: Probabilities, row: int = 0) -> None:
        problem, estimate = found.problem, found.estimate(row)
        self.results = {name: Reliability(part, row) for name, part in found.parts.items()}
        super().__init__(problem.model, estimate.draws, float(1 - found.results.shares[0, row]))
        self._found, self._row, self._estimate = found, row, estimate
        self.below, self.above = self._threshold("below"), self._threshold("above")
        self.method, self.stderr = estimate.method, estimate.stderr
        rarer = estimate.probability
        self.probability = 1 - rarer if estimate.complement else rarer
        distance = math.inf if rarer == 0 else -NormalDist().inv_cdf(rarer) if rarer > 0 else math.nan
        self.beta = -distance if estimate.complement else distance

    def __getitem__(self, name: str) -> Reliability:
        checks.require_known(_RESULT, [name], self.results)
        return self.results[name]

    @property
    def probability_bound(self) -> float:
        """A bound that the probability is under, with about 95% confidence."""
        return min(self.probability + 2 * self.stderr, 1.0)

    @property
    def design_point(self) -> dict[str, float] | None:
        """FORM's likeliest inputs at the threshold, with model error as a factor; None if it is never crossed."""
        return self._form.values if self._form else None

    @property
    def form_beta(self) -> float:
        """Hasofer and Lind's index: the design point's distance in normal scores, negative if the medians fail."""
        return self._form.distance if self._form else self.beta

    @property
    def importance(self) -> dict[str, float]:
        """Each random input's share of `form_beta` squared."""
        return self._form.importance if self._form else {}

    @property
    def findings(self) -> list[Note]:
        estimate, notes = self._estimate, list(self._notes_of_run)
        if estimate.probability == 0 and estimate.stderr > 0:
            text = "no draw crossed the threshold, so the probability is within {bound:.1g} of {value:g}"
            notes.append(Note("no_draw_crossed", text, bound=2 * self.stderr, value=self.probability))
        if estimate.undefined > 1e-6 * estimate.probability:
            text = "the formula is undefined with probability {probability:.1g}, too little to matter"
            notes.append(Note("rarely_undefined", text, probability=estimate.undefined))
        if not self.results and self.model.inputs and (point := self.design_point):
            check = self.model.check(*(point[name] for name in self.model.inputs))
            for finding in check.findings(int(check.codes)):
                if finding.note not in self._notes_of_run:
                    there = finding.at(point.get(finding.subject))
                    notes.append(Note("at_design_point", "at the design point, {note}", note=there))
        return notes

    def to_dict(self) -> dict[str, object]:
        """Return every figure by name. Those of several results are under "results"."""
        names = "probability stderr beta below above form_beta design_point importance method outside_share n"
        figures = {name: getattr(self, name) for name in names.split()}
        if self.results:
            figures["results"] = {name: each.to_dict() for name, each in self.results.items()}
        return figures

    def __repr__(self) -> str:
        rows = [
            [self._label(), self._probability_text(), f"by {self.method}" if self.n else ""],
            ["β", f"{self.beta:z.3f}", f"FORM: {self.form_beta:z.3f}" if self._form else ""],
        ]
        rows += [[each._label(name + " "), each._probability_text()] for name, each in self.results.items()]
        if self._form:
            shares = sorted(self.importance.items(), key=lambda item: -item[1])
            rows += [["input", "design point", "importance"]]
            rows += [[name, f"{self._form.values[name]:.5g}", f"{share:.3f}"] for name, share in shares]
        return self._text(f"Reliability of {', '.join(self.results) or subject(self.model)}", rows)

    def _label(self, name: str = "") -> str:
        ends = [f"{sign} {end:g}" for sign, end in (("<", self.below), (">", self.above)) if end is not None]
        return f"P({name}{' or '.join(ends) or 'any fails'})"

    def _probability_text(self) -> str:
        rarer = self._estimate.probability
        if rarer == 0:
            return f"{self.probability:g}"
        if not rarer < 1e-3:
            return with_error(self.probability, self.stderr)
        power = math.floor(math.log10(rarer))
        text = f"({with_error(rarer / 10**power, self.stderr / 10**power)})e{power}"
        return f"1 − {text}" if self._estimate.complement else text

    def _threshold(self, side: str) -> float | None:
        problem = self._found.problem
        if self.results or (given := getattr(problem, side)) is None:
            return None
        if isinstance(given, float):
            return given
        return float(np.broadcast_to(given, problem.shape).flat[self._row])

    @cached_property
    def _notes_of_run(self) -> list[Note]:
        """They take longer to find than most probabilities do, so they wait until they are read."""
        if self.results:
            return [
                note for name, each in self.results.items() for note in of_result(name, each._notes_of_run)
            ]
        of_rows = self._found.run.findings.without("no_draw_below", "not_converged")
        return of_rows[of_rows.codes[self._row]]

    @cached_property
    def _form(self) -> DesignPoint | None:
        if not self._estimate.probability > 0:
            return None
        case = self._found.case(self._row)
        medians_fail = bool(LimitState(case, False).margins(np.zeros((case.dimensions, 1))) <= 0)
        event = LimitState(case, medians_fail)
        points = search(event, drawn_in=True)
        points = points if points.size else search(event, MORE_EFFORT, drawn_in=True)
        if not points.size:
            return None
        found = design_point(event, points)
        return found._replace(distance=-found.distance) if medians_fail else found


class RowReliability(TabularResult):
    """The probability of failure in each row. Every figure is an array of the rows' shape.

    `row(i)` gives one row as a `Reliability`, with its design point.
    """

    def __init__(self, found: Probabilities) -> None:
        self._found, self.shape, results = found, found.problem.shape, found.results
        self.results = {name: RowReliability(part) for name, part in found.parts.items()}
        self.probability: Array = results.values.probability.reshape(self.shape)
        self.stderr: Array = results.errors.probability.reshape(self.shape)
        self.n: Array = results.draws.astype(int).reshape(self.shape)
        self.outside_share: Array = 1 - results.shares[0].reshape(self.shape)

    def __getitem__(self, name: str) -> RowReliability:
        checks.require_known(_RESULT, [name], self.results)
        return self.results[name]

    def row(self, *index: int) -> Reliability:
        return Reliability(self._found, int(np.arange(self.probability.size).reshape(self.shape)[index]))

    @cached_property
    def beta(self) -> Array:
        from scipy.special import ndtri

        beta: Array = -ndtri(self.probability)
        for row, estimate in self._found.searched.items():
            if estimate.complement:  # the probability itself has lost the digits of its complement
                beta.flat[row] = ndtri(estimate.probability)
        return beta

    @property
    def probability_bound(self) -> Array:
        """A bound that the probability is under, with about 95% confidence."""
        return np.asarray(np.minimum(self.probability + 2 * self.stderr, 1.0))

    @property
    def method(self) -> Array:
        methods = np.full(self.shape, ADAPTIVE, object)
        for row, estimate in self._found.searched.items():
            methods.flat[row] = estimate.method
        return methods

    @cached_property
    def design_point(self) -> dict[str, Array]:
        """Each input at each row's design point, or NaN where there is none. It takes milliseconds a row."""
        columns: dict[str, Array] = {}
        for row in range(self.probability.size):
            for name, value in (Reliability(self._found, row).design_point or {}).items():
                if name not in columns:
                    columns[name] = np.full(self.shape, math.nan)
                columns[name].flat[row] = value
        return columns

    @property
    def findings(self) -> RowNotes:
        """The notes of one result, as data."""
        return self._found.run.findings

    @cached_property
    def notes(self) -> Array:
        """A string a row: why it is NaN, its cautions, and what else to know of it; or ""."""
        if not self.results:
            return self.findings.worded().reshape(self.shape)
        own = [
            [f"{name}: {note}" if note else "" for note in each.notes.flat]
            for name, each in self.results.items()
        ]
        return np.array(["; ".join(filter(None, row)) for row in zip(*own, strict=True)], object).reshape(
            self.shape
        )

    def to_dict(self) -> dict[str, Array]:
        """Return every figure by name. That of one of several results starts with the result's name."""
        figures = {
            name: getattr(self, name) for name in ("probability", "stderr", "beta", "outside_share", "n")
        }
        return figures | {f"{name}_probability": each.probability for name, each in self.results.items()}

    def to_table(self) -> dict[str, list[Any]]:
        """Return a dict of columns, which pandas and polars take as it is."""
        return {
            name: column.ravel().tolist() for name, column in (self.to_dict() | {"note": self.notes}).items()
        }

    def __repr__(self) -> str:
        title, rows = ", ".join(self.results) or subject(self._found.problem.model), self.probability.size
        shown = {name: column.flat[:_ROWS_SHOWN].tolist() for name, column in self.to_dict().items()}
        more = f"\n  ... and {rows - _ROWS_SHOWN:,} more rows" if rows > _ROWS_SHOWN else ""
        return f"Reliability of {title}: {rows:,} rows\n{tabulate(shown)}{more}"
