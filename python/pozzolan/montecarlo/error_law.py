"""The last model error, in the form that the core integrates. See ErrorLaw in cpp/estimator/loops.hpp."""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce

import numpy as np

from .. import _core
from ..datatypes import Floats
from ..distributions.numerics import normal_score
from ..formula.graph import Node, apply, constant
from .graph import LastError
from .model_error import STUDENT_CUT

_GAUSS_NODES = 16


def error_law(lognormal: bool, dof: float | None) -> _core.sampling.ErrorLaw:
    if dof is None:
        return _core.sampling.ErrorLaw(lognormal, 0, 0, [])
    return _core.sampling.ErrorLaw(lognormal, dof, _student_peak(dof), student_tail(dof))


def score_quantiles(levels: Sequence[float], dof: float | None) -> list[float]:
    if dof is None:
        return list(map(normal_score, levels))
    from scipy.special import stdtrit

    return [float(stdtrit(dof, level)) for level in levels]


def error_moments(error: LastError) -> tuple[Node, Node]:
    """The mean and sd of a lognormal error's factor; or 1, and the sd of an additive error."""
    scale = error.scale
    if error.dof is None:
        if not error.lognormal:
            return constant(1), scale
        mean = apply("exp", 0.5 * (scale * scale))
        return mean, mean * apply("sqrt", apply("expm1", scale * scale))
    nodes, weights = _cut_student_rule(error.dof)
    if not error.lognormal:
        return constant(1), scale * math.sqrt(weights @ nodes**2)
    rises = [apply("expm1", apply("at_most", scale * node, 50)) for node in nodes.tolist()]

    def mean_of(terms: list[Node]) -> Node:
        return reduce(Node.__add__, map(Node.__mul__, terms, weights.tolist()))

    rise = mean_of(rises)
    return 1 + rise, apply("sqrt", mean_of([apply("square", each - rise) for each in rises]))


def _student_peak(dof: float) -> float:
    from scipy.special import betaln

    return math.exp(-betaln(dof / 2, 0.5)) / math.sqrt(dof)


@lru_cache(maxsize=64)
def student_tail(dof: float) -> list[float]:
    """Fit P(T > x) · (1 + x²/dof)^((dof − 1)/2) · (x + 2.5), which is smooth and bounded, in (x − 2.5)/(x + 2.5)."""
    places = np.polynomial.chebyshev.chebpts1(_core.sampling.TAIL_TERMS)
    x = (5 / (1 - places) - 2.5)[:, None]
    # The tail itself may underflow, so the density is integrated relative to that at x, by the exp-sinh rule.
    grid, spacing = np.linspace(-4, 4, 257, retstep=True)
    steps = (dof + x * x) / ((dof + 1) * (x + 1)) * np.exp(np.pi / 2 * np.sinh(grid))
    densities = np.exp(-(dof + 1) / 2 * np.log1p(steps * (2 * x + steps) / (dof + x * x)))
    parts = densities * steps * (np.pi / 2 * spacing) * np.cosh(grid) * (x + 2.5) / (1 + x * x / dof)
    values = _student_peak(dof) * parts.sum(axis=1)
    return list(np.linalg.solve(np.vander(places, increasing=True), values))


@lru_cache(maxsize=64)
def _cut_student_rule(dof: float) -> tuple[Floats, Floats]:
    """Gauss quadrature for Student's t less its tails, by the procedures of Stieltjes and of Golub and Welsch."""
    end = math.asinh(-score_quantiles([STUDENT_CUT], dof)[0])
    places, masses = np.polynomial.legendre.leggauss(8 * _GAUSS_NODES)
    scores = np.sinh(end * places)
    masses *= np.cosh(end * places) * np.exp(-(dof + 1) / 2 * np.log1p(scores**2 / dof))
    before, polynomial, norms = np.zeros_like(scores), np.sqrt(masses / masses.sum()), [0.0]
    for _ in range(_GAUSS_NODES - 1):
        following = scores * polynomial - norms[-1] * before
        norms.append(float(np.linalg.norm(following)))
        before, polynomial = polynomial, following / norms[-1]
    nodes, vectors = np.linalg.eigh(np.diag(norms[1:], -1))
    return nodes, vectors[0] ** 2
