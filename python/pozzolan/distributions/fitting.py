"""Distributions from what users know: a mean and an sd, or measured values."""

from typing import Any

import numpy as np

from ..checks import refusal
from ..datatypes import Floats, Value
from ..errors import InputError
from ..model.arrays import broadcast_shape, frame_library, shared_index
from .base import Distribution, as_value, observations
from .figures import WithFigures


def scipy_stats() -> Any:
    """Import scipy.stats, which is slow to load, only when a figure needs it."""
    from scipy import stats

    return stats


def positive_observations(data: object) -> Floats:
    values = observations("data", data, must_vary=True)
    if values.min() <= 0:
        raise refusal("bad_values", "data", "above 0 for this distribution", float(values.min()))
    return values


class ByMoments(WithFigures):
    """A distribution of two parameters, which may be given by its mean and std instead."""

    def _from_moments(self, mean: Value, std: Value) -> tuple[Value, Value]:
        raise NotImplementedError

    def _declare(self, first: object, second: object, mean: object, std: object) -> None:
        own, moments = [x is not None for x in (first, second)], [x is not None for x in (mean, std)]
        if all(own) and not any(moments):
            super().__init__(first, second)
            return
        if any(own) or not all(moments) or isinstance(mean, Distribution) or isinstance(std, Distribution):
            cause = (
                "{kind} takes {names[0]} and {names[1]}, which may be random, or else a fixed mean and std."
            )
            raise InputError("bad_distribution", cause, kind=type(self).__name__, names=self.names)
        given = {"mean": mean, "std": std}
        values = {name: as_value(name, value) for name, value in given.items()}
        broadcast_shape({name: np.asarray(value) for name, value in values.items()})
        for name, least in (("mean", self.support()[0]), ("std", 0.0)):
            if np.any((values[name] <= least) | np.isinf(values[name])):
                raise refusal(
                    "bad_distribution", name, "finite and above {least:g}", given[name], least=least
                )
        super().__init__(*self._from_moments(*values.values()))
        self.index, self.library = shared_index(given), frame_library(given.values())
