"""What a specification asks of each result, read from the options of a call."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import NamedTuple

from .. import checks
from ..errors import InputError
from ..model import Model
from ..notes import Option
from ..wording import percent

DEFAULT_CONFIDENCE = 0.95
#: The highest reliability index of EN 1990, for one year. It stands for a probability just under 1e-7.
MOST_BETA = 5.2


class Demand(NamedTuple):
    """The result of `model` must lie from `at_least` to `at_most`, with a probability of `confidence`."""

    name: str
    model: Model
    at_least: float = -math.inf
    at_most: float = math.inf
    confidence: float = DEFAULT_CONFIDENCE

    @property
    def has_lower(self) -> bool:
        return self.at_least > -math.inf

    @property
    def has_upper(self) -> bool:
        return self.at_most < math.inf

    @property
    def is_band(self) -> bool:
        return self.has_lower and self.has_upper

    @property
    def scale(self) -> float:
        """The size by which its margin is divided, to compare it with other demands."""
        return max(abs(each) for each in (self.at_least, self.at_most, 0) if math.isfinite(each)) or 1.0

    @property
    def condition(self) -> str:
        """Write the likes of "strength >= 25"."""
        if self.is_band:
            return f"{self.at_least:g} <= {self.name} <= {self.at_most:g}"
        return f"{self.name} >= {self.at_least:g}" if self.has_lower else f"{self.name} <= {self.at_most:g}"

    @property
    def limits(self) -> str:
        """Write the likes of "25 MPa" or "80 to 180 mm"."""
        if not self.has_upper:
            return self.amount(self.at_least)
        upper = self.amount(self.at_most)
        return f"{self.at_least:.5g} to {upper}" if self.has_lower else f"at most {upper}"

    def amount(self, value: float) -> str:
        return f"{value:.5g} {self.model.output.unit}".strip()

    def wording(self, with_name: bool) -> str:
        return f"{self.condition if with_name else self.limits} with {percent(self.confidence, 4)} confidence"


def for_each_result(keyword: str, given: object, names: Sequence[str]) -> dict[str, object]:
    """Read thresholds for the results of a dict of models."""
    if given is not None and not hasattr(given, "keys"):
        example = Option(keyword, {names[0]: given})
        remedy = "Name the result, as in {example}."
        raise checks.refusal(
            "unnamed_threshold", Option(keyword), "given by result", given, remedy, example=example
        )
    return checks.by_name(Option(keyword), given, names)


def read_confidences(names: Sequence[str], confidence: object, beta: object) -> dict[str, float]:
    """Return each result's confidence, from one number for all or a dict. Either may be a reliability index."""
    found: dict[str, float] = {}
    defaults = []
    for keyword, given, read in (("confidence", confidence, _confidence), ("beta", beta, _from_beta)):
        if hasattr(given, "keys"):
            own = {name: read(each) for name, each in checks.by_name(Option(keyword), given, names).items()}
            if own.keys() & found.keys():
                raise _both_given()
            found |= own
        elif given is not None:
            defaults.append(read(given))
    if len(defaults) > 1:
        raise _both_given()
    return dict.fromkeys(names, defaults[0] if defaults else DEFAULT_CONFIDENCE) | found


def _both_given() -> InputError:
    cause = "A demand has both {confidence} and {beta}."
    return InputError(
        "confidence_and_beta", cause, "Keep one.", confidence=Option("confidence"), beta=Option("beta")
    )


def _from_beta(given: object) -> float:
    return NormalDist().cdf(checks.finite(Option("beta"), given, -MOST_BETA, MOST_BETA))


def _confidence(given: object) -> float:
    confidence = checks.share(Option("confidence"), given)
    if not _from_beta(-MOST_BETA) <= confidence <= _from_beta(MOST_BETA):
        raise checks.refusal("too_sure", Option("confidence"), "from 1e-7 to 1 - 1e-7", confidence)
    return confidence


def read_demands(
    results: Mapping[str, Sequence[Model]],
    at_least: Mapping[str, object],
    at_most: Mapping[str, object],
    confidences: Mapping[str, float],
) -> list[Demand]:
    """Return a demand for each model of each result that has a threshold."""
    demands = []
    for name, models in results.items():
        if name in at_least or name in at_most:
            low = checks.finite(Option("at_least"), at_least[name]) if name in at_least else -math.inf
            high = checks.finite(Option("at_most"), at_most[name]) if name in at_most else math.inf
            if low > high:
                cause = "{name!r} is to be at least {low:g} and at most {high:g}, which no value is."
                raise InputError("reversed_limits", cause, "Swap them.", name=name, low=low, high=high)
            demands += [Demand(name, model, low, high, confidences[name]) for model in models]
    return demands
