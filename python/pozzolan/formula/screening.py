"""A guarded formula with cheaper checks, which tell only whether a whole block of rows is surely valid.

Comparisons are slow beside arithmetic. Instead, one multiply-add maps a value's range onto [0, 2), where a double
has neither of its two top bits. So the OR of all such numbers shows whether any value is out of range, or NaN.
A block that fails is computed again with the exact checks: see Evaluation in cpp/engine/evaluate.hpp.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from functools import partial, reduce

from .graph import Node, apply, walk, where
from .lowering import NAN, all_of

#: In a larger graph the checks are too small a share to pay for a second tape.
_MOST_NODES = 1000
#: The ends of a range move inwards by this share of their size, which is more than any rounding error.
_MARGIN = 1e-14
#: A wider range is cut to this span. A power of two scales without rounding, so it needs no margin.
_FAR = 2.0**100
#: Over _FAR, a limit of this size is still a normal number.
_TINY = 1e-200
#: A range that starts below 0 by no more than this share of its end is taken from 0, which saves an addition.
_NEAR_0 = 1e-5
_WHOLE_LINE = (-math.inf, math.inf)


def screened(outputs: Sequence[Node]) -> list[Node] | None:
    """Rewrite lowered `outputs`, whose first is NaN outside validity. Return None if that saves nothing.

    Where a kernel finds nothing to report in the new outputs, they have the bits of the old.
    """
    guarded, *others = outputs
    is_valid = apply("ordered", guarded, guarded)
    others = [each.args[1] if each.op == "where" and each.args[0] is is_valid else each for each in others]
    if len(walk(outputs)) > _MOST_NODES:
        return None
    if guarded.op != "where" or guarded.args[2] is not NAN:
        return None if others == list(outputs[1:]) else [guarded, *others]
    chain, result, _ = guarded.args
    ranges, rest = {result: _WHOLE_LINE}, []
    for condition in _conditions(chain):
        if condition.op not in ("lt", "le"):
            rest.append(condition)
        elif condition is not (abs(result) <= sys.float_info.max):  # every range implies this one
            _narrow(ranges, *_limit(condition))
    for value in list(ranges):  # a positive number is its own magnitude
        if value.op == "abs" and ranges.get(value.args[0], _WHOLE_LINE)[0] >= 0:
            _narrow(ranges, value.args[0], *ranges.pop(value))
    witnesses = [_witness(value, *ends) for value, ends in ranges.items()]
    if rest:
        witnesses[0] = where(all_of(rest), witnesses[0], NAN)
    # The result's own comes last, since it is ready last.
    return [apply("watch", result, reduce(partial(apply, "or_bits"), reversed(witnesses))), *others]


def _narrow(ranges: dict[Node, tuple[float, float]], value: Node, low: float, high: float) -> None:
    so_far = ranges.get(value, _WHOLE_LINE)
    ranges[value] = max(so_far[0], low), min(so_far[1], high)


def _conditions(chain: Node) -> Iterator[Node]:
    """Take apart what `all_of` joined."""
    for link in walk([chain], _earlier_links):
        args = link.args[1:] if link.op.startswith("and_") else link.args
        op = link.op.removeprefix("and_")
        if op == "within":
            yield from (args[1] <= args[0], args[0] <= args[2])
        elif op != "and":
            yield apply(op, *args)


def _earlier_links(link: Node) -> Sequence[Node]:
    return link.args if link.op == "and" else link.args[:1] if link.op.startswith("and_") else ()


def _limit(comparison: Node) -> tuple[Node, float, float]:
    """Return a value, and a range of it, ends included, in which `comparison` holds."""
    left, right = comparison.args
    is_strict = comparison.op == "lt"
    # A parameter's value may change, so it is no plain float.
    if type(left.value) is float and not math.isnan(left.value):
        return right, _least_from(left.value, is_strict), math.inf
    if type(right.value) is float and not math.isnan(right.value):
        return left, -math.inf, -_least_from(-right.value, is_strict)
    return right - left, _least_from(0.0, is_strict), math.inf


def _least_from(limit: float, is_strict: bool) -> float:
    least = math.nextafter(limit, math.inf) if is_strict else limit
    return _TINY if 0 < abs(least) < _TINY else least


def _witness(value: Node, low: float, high: float) -> Node:
    """Return a number that is from +0 up to 2 only if `value` is finite, and from `low` to `high`."""
    if low <= -_FAR and high >= _FAR:
        start, scale = -_FAR, 1 / _FAR
    elif high - low > 2 * _FAR:
        start, scale = (low, 2 / _FAR) if abs(low) < abs(high) else (high, -2 / _FAR)
    else:
        start = 0.0 if -_NEAR_0 * high <= low <= 0 else low + _MARGIN * abs(low)
        span = high - _MARGIN * max(abs(low), abs(high)) - start
        if not span > _TINY:
            return NAN
        scale = 2 / span
    return apply("fma", value, scale, -start * scale) if start * scale else value * scale
