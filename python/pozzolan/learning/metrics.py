"""How well predictions match tests: the metrics of both papers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import isfinite, sqrt
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..datatypes import Floats
from ..errors import InputError, PozzolanWarning, warn
from ..model.arrays import shared_index
from .data.columns import label_codes, numbers, require_same_length
from .statistics import ratio

T = TypeVar("T")
SI_BANDS = {"excellent": 0.1, "good": 0.2, "fair": 0.3, "poor": np.inf}


class Scores(Mapping[str, T]):
    """A read-only mapping over the attribute `scores`."""

    scores: Mapping[str, T]

    def __getitem__(self, key: str) -> T:
        return self.scores[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.scores)

    def __len__(self) -> int:
        return len(self.scores)


@dataclass(frozen=True, repr=False, eq=False)
class Metrics(Scores[float]):
    """A mapping of each metric to its value, which is NaN where the data leave it undefined."""

    scores: Mapping[str, float]
    #: The pairs that were scored. The key "n" is Golbraikh and Tropsha's.
    rows: int
    left_out: int = 0

    @property
    def si_band(self) -> str:
        """The scatter index in a word: excellent, good, fair or poor."""
        return next((band for band, limit in SI_BANDS.items() if 0 <= self["si"] < limit), "undefined")

    @property
    def verdicts(self) -> dict[str, bool]:
        """Golbraikh and Tropsha's criteria: k or k' within 0.85 to 1.15, and m and n below 0.1."""
        slope = any(0.85 <= self[key] <= 1.15 for key in ("k", "k_prime"))
        return {"k": slope, "m": self["m"] < 0.1, "n": self["n"] < 0.1}

    def to_dict(self) -> dict[str, object]:
        """Everything as JSON data, with None for what is not finite."""
        scores = {key: value if isfinite(value) else None for key, value in self.scores.items()}
        return {**scores, "rows": self.rows, "si_band": self.si_band, "verdicts": self.verdicts}

    def __repr__(self) -> str:
        lines = [f"{key:<11}{value:.4g}" for key, value in self.items()]
        failed = [key for key, passed in self.verdicts.items() if not passed]
        verdict = f"fails on {', '.join(failed)}" if failed else "passes"
        left_out = f" ({self.left_out} left out)" if self.left_out else ""
        heading = f"{self.rows} tests{left_out}; SI {self.si_band}; Golbraikh-Tropsha {verdict}"
        return "\n".join([heading, *lines])


def metrics(observed: ArrayLike, predicted: ArrayLike, *, sets: ArrayLike | None = None) -> Metrics:
    """Score predictions against tests.

    Parameters
    ----------
    observed, predicted : array-like
        Pairs with a missing value are left out, with a warning that counts them.
    sets : array-like, optional
        A label a row, such as "training" or "testing". `obj` is then the size-weighted sum over the sets.

    Returns
    -------
    Metrics
        r2, r, rmse, mae, mbe, si, t, u95, rho, obj, k, k_prime, r0_2, r0_2_prime, m and n, with the
        attributes `si_band` and `verdicts`.

    Examples
    --------
    >>> metrics([30, 40, 50], [32, 38, 52])["rmse"]
    2.0
    """
    shared_index({"observed": observed, "predicted": predicted})
    o, p = numbers(observed, "observed"), numbers(predicted, "predicted")
    labels = {} if sets is None else {"sets": label_codes(sets)}
    require_same_length({"observed": o, "predicted": p, **labels})
    missing = np.isnan(o) | np.isnan(p)
    if (left_out := int(np.count_nonzero(missing))) == len(o):
        cause = "None of the {rows} rows has both an observed and a predicted value to score."
        raise InputError("no_pairs", cause, rows=len(o))
    if left_out:
        cause = "Left out {count} of {rows} rows, where the observed or the predicted value is missing."
        warn(PozzolanWarning("missing_pairs", cause, count=left_out, rows=len(o)))
        o, p = o[~missing], p[~missing]
    scores = _scores(o, p)
    if labels:
        codes = labels["sets"][~missing]
        members = np.split(
            np.argsort(codes, kind="stable"), np.cumsum(np.unique(codes, return_counts=True)[1])[:-1]
        )
        scores["obj"] = sum(len(rows) / len(o) * _scores(o[rows], p[rows])["obj"] for rows in members)
    return Metrics(scores, len(o), left_out)


def scored(observed: Floats, predicted: Floats) -> Metrics:
    """As `metrics`, for arrays that are known to be finite."""
    return Metrics(_scores(observed, predicted), len(observed))


def _scores(o: Floats, p: Floats) -> dict[str, float]:
    """Every score follows from a few sums, which are taken about the means to avoid cancellation."""
    sums, rows = _core.fitting.agreement(o, p), len(o)
    o_mean, o_spread = sums.observed_mean, sums.observed_squares
    p_mean, p_spread = sums.predicted_mean, sums.predicted_squares
    mbe, mae = sums.error_mean, sums.absolute_error_mean
    error_spread, shared = sums.error_squares, sums.products
    squared_error = error_spread + rows * mbe * mbe
    rmse, variance = sqrt(squared_error / rows), ratio(error_spread, rows - 1)
    r2 = 1 - ratio(squared_error, o_spread)
    r = min(max(ratio(shared, sqrt(o_spread) * sqrt(p_spread)), -1.0), 1.0)
    si = ratio(rmse, o_mean)

    def through_origin(x_mean: float, x_spread: float, y_mean: float, y_spread: float) -> tuple[float, float]:
        """Return the slope and R² of the regression of y on x through the origin."""
        slope = ratio(shared + rows * x_mean * y_mean, x_spread + rows * x_mean * x_mean)
        bias = y_mean - slope * x_mean
        left = max(y_spread - slope * (2 * shared - slope * x_spread), 0.0) + rows * bias * bias
        return slope, 1 - ratio(left, y_spread)

    k, r0_2 = through_origin(o_mean, o_spread, p_mean, p_spread)
    k_prime, r0_2_prime = through_origin(p_mean, p_spread, o_mean, o_spread)
    return {
        "r2": r2,
        "r": r,
        "rmse": rmse,
        "mae": mae,
        "mbe": mbe,
        "si": si,
        # RMSE² - MBE² is the errors' variance about their mean, taken here without the cancellation.
        "t": sqrt(ratio(rows * mbe * mbe, variance)),
        "u95": 1.96 * sqrt(variance + rmse * rmse),
        "rho": ratio(si, 1 + r),
        # Below R² = -1 the formula turns negative, and would rank the worst model first.
        "obj": (rmse + mae) / (r2 + 1) if r2 > -1 else np.nan,
        "k": k,
        "k_prime": k_prime,
        "r0_2": r0_2,
        "r0_2_prime": r0_2_prime,
        "m": ratio(r * r - r0_2, r * r),
        "n": ratio(r * r - r0_2_prime, r * r),
    }
