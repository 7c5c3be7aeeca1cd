"""What `propagate` returns for a dict of models."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ...caching import cached_property
from ...datatypes import Array, Floats, Mask, Value
from ...notes import PYTHON, Note
from ...presentation import Plottable
from ..result import Propagation, with_error
from .sums import Estimate

Pair = tuple[str, str]
_ROWS_SHOWN = 8


class Failure(NamedTuple):
    """For each row, the probability that any result fails."""

    value: Floats
    error: Floats
    #: The numbers of the rows in which it missed its accuracy.
    rough: Array = np.zeros(0, int)


class Correlations(Mapping[Pair, Value]):
    """A figure for each pair of results, in either order. It is found when it is first asked for."""

    def __init__(self, names: list[str], find: Callable[[Pair], Value]) -> None:
        self._names, self._find = names, find

    def __getitem__(self, pair: Pair) -> Value:
        if not (isinstance(pair, tuple) and len(pair) == 2 and all(name in self._names for name in pair)):
            raise KeyError(f"{pair!r} is not a pair of the results {', '.join(self._names)}")
        return self._find((min(pair), max(pair)))

    def __iter__(self) -> Iterator[Pair]:
        return combinations(self._names, 2)

    def __len__(self) -> int:
        return len(self._names) * (len(self._names) - 1) // 2

    def __repr__(self) -> str:
        return repr(dict(self))


class JointErrors(NamedTuple):
    """The standard errors of the joint figures."""

    probability: Value | None
    correlation: Correlations


class JointPropagation(Plottable, Mapping[str, Propagation]):
    """A `Propagation` for each result, by name, with the figures that concern them together."""

    def __init__(
        self,
        results: Mapping[str, Propagation[Any]],
        failure: Failure | None,
        correlate: Callable[[Pair], Estimate],
        findings: Iterable[Note],
    ) -> None:
        self._results, self._failure, self._correlate = results, failure, correlate
        self._correlations: dict[Pair, Estimate] = {}
        #: What was assumed in joining the results. Each has its own notes too.
        self.findings = list(findings)
        self.shape = next(iter(results.values())).shape

    def __getitem__(self, name: str) -> Propagation:
        if name not in self._results:
            raise KeyError(f"{name!r} is not among the results {', '.join(self._results)}")
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def probability(self) -> Value | None:
        """That any result is under its `below` or over its `above`; None if no threshold was given."""
        return None if self._failure is None else self._shaped(self._failure.value)

    @property
    def probability_bound(self) -> Value | None:
        """A bound that the probability is under, with about 95% confidence, even if its estimate is 0."""
        failure = self._failure
        return None if failure is None else self._shaped(np.minimum(failure.value + 2 * failure.error, 1))

    @property
    def correlation(self) -> Correlations:
        """Pearson's correlation, as in `correlation["early", "late"]`."""
        return Correlations(list(self), lambda pair: self._shaped(self._correlation(pair).value))

    @property
    def stderr(self) -> JointErrors:
        errors = Correlations(list(self), lambda pair: self._shaped(self._correlation(pair).error))
        return JointErrors(None if self._failure is None else self._shaped(self._failure.error), errors)

    @property
    def converged(self) -> bool | Mask:
        """False where any figure did not reach the stated accuracy, or `rtol`."""
        met = np.all([np.ravel(each.converged) for each in self.values()], axis=0)
        if self._failure is not None:
            met[self._failure.rough] = False
        return np.asarray(met).reshape(self.shape) if self.shape else bool(met[0])

    @cached_property
    def notes(self) -> str:
        return PYTHON.join(self.findings)

    def to_dict(self) -> dict[str, Any]:
        """Return each result's figures under names such as `late_mean`, and the joint `probability`."""
        figures = {
            f"{name}_{key}": value for name, each in self.items() for key, value in each.to_dict().items()
        }
        if self._failure is None:
            return figures
        return figures | {"probability": self.probability, "probability_stderr": self.stderr.probability}

    def to_frame(self) -> Any:
        """Return the same with a row for each row, as `Propagation.to_frame` does."""
        notes = {f"{name}_note": each.notes for name, each in self.items()} | {"note": self.notes}
        return next(iter(self.values())).frame_of(self.to_dict(), notes)

    def __repr__(self) -> str:
        lines = [f"{name}: {each!r}" for name, each in self.items()]
        if (failure := self._failure) is not None:
            shown = zip(failure.value[:_ROWS_SHOWN].tolist(), failure.error.tolist(), strict=False)
            texts = [
                f"< {2 * error:.2g}" if value == 0 < error else with_error(value, error)
                for value, error in shown
            ]
            lines.append(
                f"P(any fails)   {', '.join(texts)}{', ...' if len(failure.value) > _ROWS_SHOWN else ''}"
            )
        if self.notes:
            lines.append(f"  note         {self.notes}")
        return "\n".join(lines)

    def _correlation(self, pair: Pair) -> Estimate:
        if pair not in self._correlations:
            self._correlations[pair] = self._correlate(pair)
        return self._correlations[pair]

    def _shaped(self, values: Floats) -> Value:
        return values.reshape(self.shape) if self.shape else float(values[0])
