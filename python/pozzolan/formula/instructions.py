"""The engine's instruction set. The build turns this table into the interpreter's `switch`.

The machine has one accumulator, a strip of rows held in vector registers. An instruction's form tells where
each operand is: in the accumulator (a), in a slot of rows in memory (v), or in one scalar for all rows (s).
"""

from functools import partial
from itertools import product

from .ops import OPERATIONS, Kernel

_call = partial(Kernel, is_call=True)

#: The formula language's kernels, and those that only the lowering and the distributions use.
KERNELS = {
    **{op: operation.kernel for op, operation in OPERATIONS.items() if operation.kernel},
    **dict.fromkeys(("copy", "square"), Kernel(1)),
    **dict.fromkeys(("at_least", "at_most"), Kernel(2, drops_nan=(1,))),
    **dict.fromkeys(("fma", "fms", "fnma"), Kernel(3, commutes=True)),
    **dict.fromkeys(("and_lt", "and_le"), Kernel(3)),
    "ordered": Kernel(2, commutes=True),
    "within": Kernel(3, cost=2, scalars=2),
    "and_within": Kernel(4, cost=2, scalars=2),
    # These two serve screening.py.
    "or_bits": Kernel(2, commutes=True, drops_nan=(0, 1)),
    "watch": Kernel(2, drops_nan=(1,)),
    "half_power": Kernel(1, cost=16),
    "log2_head": _call(1, cost=4),
    "log_tail": _call(1, cost=24, drops_nan=(0,)),
    "exp2_sum": _call(2, cost=18, drops_nan=(1,)),
    "exp_scaled": _call(3, cost=28, scalars=2),
    **dict.fromkeys(("normal_stretch", "normal_tail"), _call(1, cost=24)),
    **dict.fromkeys(("normal_quantile", "gumbel_quantile"), _call(1, cost=16)),
    # These read the table that their last operand numbers.
    "interpolate": _call(2, cost=24, scalars=1),
    "look_up": _call(2, cost=60, scalars=1, drops_nan=(0,)),
}
TABLE_OPERATIONS = ("interpolate", "look_up")
#: These take a strip of rows at once, and never one number; see cpp/simd/cubics.hpp.
PIECEWISE_CUBICS = ("interpolate", "normal_quantile", "gumbel_quantile")


def _forms(kernel: Kernel) -> list[str]:
    places = product("vs" if kernel.is_call else "avs", repeat=kernel.arity - kernel.scalars)
    forms = ["".join(place) + "s" * kernel.scalars for place in places]
    return [form for form in forms if form.count("a") <= 1 and not (kernel.commutes and form[0] > form[1])]


INSTRUCTIONS = [(op, form) for op, kernel in KERNELS.items() for form in _forms(kernel)]
OPCODES = {instruction: opcode for opcode, instruction in enumerate(INSTRUCTIONS)}
