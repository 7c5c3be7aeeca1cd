"""Nonlinear least squares. The method itself is in cpp/fitting."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ... import _core
from ...datatypes import Floats

#: Past this size, or under its reciprocal, the squares of a column and of its residuals leave the range of floats.
LARGEST = 1e125
#: Maps a point to some values there and their slopes, a column a coordinate.
ValuesAndSlopes = Callable[[Floats], tuple[Floats, Floats]]


class Minimum(NamedTuple):
    point: Floats
    #: The triangular factor of the slopes and the residuals there.
    factor: Floats
    steps: int
    converged: bool


@np.errstate(all="ignore")
def levenberg_marquardt(
    factor_at: Callable[[Floats], Floats],
    start: Floats,
    max_steps: int,
    tolerance: float = 1e-8,
    has_prior: bool = False,
) -> Minimum:
    """Minimise a sum of squares, given the triangular factor of its slopes and its residuals at any point.

    With `has_prior`, the squares of the coordinates count too.
    """
    return Minimum(*_core.fitting.levenberg_marquardt(factor_at, start, max_steps, tolerance, has_prior))


@np.errstate(all="ignore")
def minpack_point(problem: ValuesAndSlopes, start: Floats, max_steps: int) -> Floats:
    """Return where MINPACK's version of the method ends. From a poor start, it takes another path than ours."""
    from scipy.optimize import least_squares

    def residuals(point: Floats) -> Floats:
        return problem(point)[0]

    def slopes(point: Floats) -> Floats:
        return problem(point)[1]

    return np.asarray(
        least_squares(residuals, start, slopes, method="lm", x_scale="jac", max_nfev=max_steps).x
    )
