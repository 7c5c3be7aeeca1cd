"""Powers with a constant base or exponent, in operations cheaper than the general `pow`."""

import math
import operator
from functools import lru_cache
from typing import NamedTuple

from .graph import Node, apply, constant, where
from .recording import decide, derive

# Past these, rounding errors would add up to more than a few ULP.
_LARGEST_WHOLE = 8
_LARGEST_FRACTION = 4
_MOST_FACTORS = 4
# Exponents are cut to a multiple of this, so that their products with the heads of logarithms add up exactly.
_GRID = 2.0**-24
# Logarithms are summed in whole numbers of 2^-160. The series' 24 terms leave an error under 2^-125 of the sum.
_BITS = 160
_LOG_2 = 0xB17217F7D1CF79ABC9E3B39803F2F6AF40F34326
_ATANH_SERIES = [(1 << _BITS) // odd for odd in range(47, 0, -2)]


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
        factors = [(base, y if op == "mul" else derive(operator.neg, y)) for base, y in other.factors]
        return Product(coefficient, (*self.factors, *factors))

    def node(self) -> Node:
        """With log2 x = head + tail/log 2, x^y is 2^(y·head + y·tail/log 2). The large part is kept exact."""
        exact = small = None
        for base, y in self.factors:
            fine = derive(math.fmod, y, _GRID)
            head = apply("log2_head", base)
            exact = _multiply_add(head, derive(operator.sub, y, fine), exact)
            small = _multiply_add(apply("log_tail", base), derive(operator.truediv, y, math.log(2)), small)
            if decide(bool, fine):
                small = _multiply_add(head, fine, small)
        assert exact is not None and small is not None
        powers = apply("exp2_sum", exact, small)
        return powers if self.coefficient is None else self.coefficient * powers


def _multiply_add(x: Node, factor: float, total: Node | None) -> Node:
    return x * factor if total is None else apply("fma", x, factor, total)


def power(base: Node, exponent: Node) -> Node | Product:
    """Lower `base ** exponent`, keeping the special cases of C's `pow`."""
    y = exponent.number
    if y is None:
        return exponential(base, exponent)
    form = decide(_exponent_form, y)
    if isinstance(form, str):
        return Product(None, ((base, y),)) if form == "fraction" else apply("pow", base, exponent)
    if form == 0:
        return where(apply("ordered", base, base), 1, base)
    if form.is_integer():
        magnitude = _whole_power(base, int(abs(form)))
    else:
        root = apply("half_power", base)
        magnitude = root if abs(form) < 1 else _whole_power(abs(base), int(abs(form))) * root
    return magnitude if form > 0 else constant(1) / magnitude


def exponential(base: Node, exponent: Node) -> Node:
    """Lower `base ** exponent` for an exponent that may vary."""
    x = base.number
    if x is None or not decide(_is_usual_base, x):
        return apply("pow", base, exponent)
    return apply("exp_scaled", exponent, derive(_log_high, x), derive(_log_low, x))


def _exponent_form(y: float) -> float | str:
    """Return a small whole or half exponent itself, since each has its own code. Name the kind of any other."""
    size = abs(y)
    if (size <= _LARGEST_WHOLE and y.is_integer()) or (size <= _LARGEST_FRACTION and (2 * y).is_integer()):
        return y
    return "fraction" if _GRID <= size <= _LARGEST_FRACTION else "general"


def _is_usual_base(x: float) -> bool:
    return 0 < x < math.inf and x != 1


def _log_high(x: float) -> float:
    return _precise_log(x)[0]


def _log_low(x: float) -> float:
    return _precise_log(x)[1]


@lru_cache(maxsize=1)
def _precise_log(x: float) -> tuple[float, float]:
    """Return log x as a sum of two floats. With x = m·2^e, it is e·log 2 + 2·atanh((m - 1)/(m + 1))."""
    exponent = round(math.log2(x))
    one, mantissa = 1 << _BITS, int(math.ldexp(x, _BITS - exponent))
    ratio = ((mantissa - one) << _BITS) // (mantissa + one)
    square, series = ratio * ratio >> _BITS, 0
    for coefficient in _ATANH_SERIES:
        series = coefficient + (series * square >> _BITS)
    log = exponent * _LOG_2 + (2 * ratio * series >> _BITS)
    high = float(log)
    return math.ldexp(high, -_BITS), math.ldexp(log - int(high), -_BITS)


def _whole_power(base: Node, n: int) -> Node:
    if n == 1:
        return base
    return _whole_power(base, n - 1) * base if n % 2 else apply("square", _whole_power(base, n // 2))
