"""The engine's instruction set. The build turns this table into the interpreter's `switch`.

The machine has one accumulator, a strip of rows held in vector registers. An instruction's form tells where
each operand is: in the accumulator (a), in a slot of rows in memory (v), or in one scalar for all rows (s).
"""

from functools import partial
from itertools import product
from typing import NamedTuple


class Operation(NamedTuple):
    """A function of cpp/simd/ops.hpp."""

    arity: int
    #: Rough time for a row, in additions. It decides when threads are worth waking.
    cost: int = 1
    #: Whether the first two operands may change places.
    commutes: bool = False
    #: How many of the last operands are always scalars.
    scalars: int = 0
    #: A long function needs the registers, so it works from slot to slot.
    is_call: bool = False


_call = partial(Operation, is_call=True)

OPERATIONS = {
    **dict.fromkeys(("copy", "neg", "abs", "square", "not"), Operation(1)),
    **dict.fromkeys(("add", "mul", "eq", "ne", "ordered", "and", "or"), Operation(2, commutes=True)),
    **dict.fromkeys(("sub", "lt", "le", "at_least", "at_most"), Operation(2)),
    **dict.fromkeys(("fma", "fms", "fnma"), Operation(3, commutes=True)),
    **dict.fromkeys(("where", "and_lt", "and_le"), Operation(3)),
    "within": Operation(3, cost=2, scalars=2),
    "and_within": Operation(4, cost=2, scalars=2),
    "div": Operation(2, cost=10),
    **dict.fromkeys(("sqrt", "half_power"), Operation(1, cost=16)),
    "binary_exponent": _call(1, cost=4),
    **dict.fromkeys(("exp", "log", "log10", "log_mantissa", "cbrt", "sin", "cos"), _call(1, cost=24)),
    **dict.fromkeys(("tan", "atan", "tanh", "expm1"), _call(1, cost=32)),
    **dict.fromkeys(("normal_stretch", "normal_tail"), _call(1, cost=24)),
    "normal_quantile": _call(1, cost=20),
    "exp2_sum": _call(2, cost=18),
    "exp_scaled": _call(3, cost=28, scalars=2),
    "pow": _call(2, cost=90),
    # These read the table that their last operand numbers.
    "interpolate": _call(2, cost=24, scalars=1),
    "look_up": _call(2, cost=60, scalars=1),
}
TABLE_OPERATIONS = ("interpolate", "look_up")


def _forms(operation: Operation) -> list[str]:
    places = product("vs" if operation.is_call else "avs", repeat=operation.arity - operation.scalars)
    forms = ["".join(place) + "s" * operation.scalars for place in places]
    return [form for form in forms if form.count("a") <= 1 and not (operation.commutes and form[0] > form[1])]


INSTRUCTIONS = [(op, form) for op, operation in OPERATIONS.items() for form in _forms(operation)]
OPCODES = {instruction: opcode for opcode, instruction in enumerate(INSTRUCTIONS)}
