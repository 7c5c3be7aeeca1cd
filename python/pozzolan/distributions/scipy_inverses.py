"""Common families of scipy's whose quantiles have a closed form. They need no table, so a row's own shape is free."""

from collections.abc import Callable

from ..formula.graph import Node, apply, where
from .draw import Draw


def _stretched(x: Node, shape: Node) -> Node:
    """(exp(shape * x) - 1) / shape, which is x at a shape of 0."""
    shape = where(abs(shape) < 1e-100, 1e-100, shape)
    return apply("expm1", shape * x) * (1 / shape)


def _trapezoid(draw: Draw, start: Node, end: Node) -> Node:
    """The density is flat from `start` to `end`, at a height of 1 / `width`."""
    width = (1 + end - start) / 2
    left, right = draw.below * width, draw.above * width
    is_rising, is_falling = left < start / 2, right < (1 - end) / 2
    step = apply("sqrt", 2 * where(is_rising, left * start, right * (1 - end)))
    return where(is_rising, step, where(is_falling, 1 - step, left + start / 2))


def _asymmetric_laplace(draw: Draw, kappa: Node) -> Node:
    """Each side of 0 is exponential. `left` and `right` are shares of a side's probability."""
    left, right = draw.below * (1 + 1 / (kappa * kappa)), draw.above * (1 + kappa * kappa)
    return where(left < 1, kappa, -1 / kappa) * apply("log", where(left < 1, left, right))


#: From a draw and the shapes, to the value before `loc` and `scale`.
INVERSES: dict[str, Callable[..., Node]] = {
    "genextreme": lambda draw, c: -_stretched(draw.mirrored().gumbel(), c),
    "genpareto": lambda draw, c: _stretched(draw.exponential(), c),
    "laplace_asymmetric": _asymmetric_laplace,
    "lognorm": lambda draw, s: apply("exp", s * draw.score),
    "trapezoid": _trapezoid,
    "weibull_min": lambda draw, c: apply("exp", draw.gumbel() * (1 / c)),
}
