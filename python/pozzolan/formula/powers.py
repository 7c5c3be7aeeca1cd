"""Powers with a constant base or exponent, in operations cheaper than the general `pow`."""

import math
from decimal import Context, Decimal
from typing import NamedTuple

from .graph import Node, apply, constant, where

# Past these, rounding errors would add up to more than a few ULP.
_LARGEST_WHOLE = 8
_LARGEST_FRACTION = 4
_MOST_FACTORS = 4
# Exponents are cut to a multiple of this, so that their products with binary exponents add up exactly.
_GRID = 2.0**-32


class Product(NamedTuple):
    """`coefficient` times fractional powers, which take one shared log a base and one exponential in all."""

    coefficient: Node | None
    factors: tuple[tuple[Node, float], ...] = ()

    def combined(self, op: str, other: "Product") -> "Product | None":
        """Multiply or divide by `other`, unless that makes too many factors."""
        if len(self.factors) + len(other.factors) > _MOST_FACTORS:
            return None
        coefficient = self.coefficient
        if other.coefficient is not None:
            alone = coefficient is None and op == "mul"
            coefficient = other.coefficient if alone else apply(op, coefficient or 1, other.coefficient)
        sign = 1 if op == "mul" else -1
        return Product(coefficient, self.factors + tuple((base, sign * y) for base, y in other.factors))

    def node(self) -> Node:
        """With x = m·2^e, x^y is 2^(y·e + y·log2 m). The large part of that sum is kept exact."""
        exact = small = None
        for base, y in self.factors:
            coarse = math.trunc(y / _GRID) * _GRID
            exponent = apply("binary_exponent", base)
            exact = _multiply_add(exponent, coarse, exact)
            small = _multiply_add(apply("log_mantissa", base), y / math.log(2), small)
            if y != coarse:
                small = _multiply_add(exponent, y - coarse, small)
        assert exact is not None and small is not None
        powers = apply("exp2_sum", exact, small)
        return powers if self.coefficient is None else self.coefficient * powers


def _multiply_add(x: Node, factor: float, total: Node | None) -> Node:
    return x * factor if total is None else apply("fma", x, factor, total)


def power(base: Node, exponent: Node) -> Node | Product:
    """Lower `base ** exponent`, keeping the special cases of C's `pow`."""
    y = exponent.number
    if y is None:
        x = base.number
        if x is None or x == 1 or not 0 < x < math.inf:
            return apply("pow", base, exponent)
        precise = Context(prec=40)
        log = precise.ln(Decimal(x))
        return apply("exp_scaled", exponent, float(log), float(precise.subtract(log, Decimal(float(log)))))
    if y == 0:
        return where(apply("ordered", base, base), 1, base)
    if abs(y) <= _LARGEST_WHOLE and y.is_integer():
        magnitude = _whole_power(base, int(abs(y)))
    elif abs(y) <= _LARGEST_FRACTION and (2 * y).is_integer():
        root = apply("half_power", base)
        magnitude = root if abs(y) < 1 else _whole_power(abs(base), int(abs(y))) * root
    elif _GRID <= abs(y) <= _LARGEST_FRACTION:
        return Product(None, ((base, y),))
    else:
        return apply("pow", base, exponent)
    return magnitude if y > 0 else constant(1) / magnitude


def _whole_power(base: Node, n: int) -> Node:
    if n == 1:
        return base
    return _whole_power(base, n - 1) * base if n % 2 else apply("square", _whole_power(base, n // 2))
