"""Machine code for a tape that has proved busy, on x86-64 with AVX2 or AVX-512.

Only runs of arithmetic are translated: operations that are one instruction, which IEEE 754 defines to the last
bit. The long functions between them stay calls into the core. So a tape's results never change, and where it
is not translated the interpreter runs it.

segments.py finds the runs, registers.py places their values, and x86.py has iced-x86 encode them.
"""

from functools import lru_cache
from typing import NamedTuple

from ..instructions import OPERATIONS
from ..tape import decode
from .registers import TooManyValuesError
from .segments import segments
from .x86 import Avx2, Avx512, OneRow

#: Past this, translating takes too long, and the code would not stay in the processor's cache.
_MOST_INSTRUCTIONS = 2000
_MACHINES = {"avx2": Avx2, "avx512": Avx512, "row": OneRow}


class Translation(NamedTuple):
    """See Native in cpp/engine/native.hpp."""

    code: bytes
    #: In order, each piece's start in `code` or, for a call, the complement (~) of its place in the tape.
    pieces: list[int]


@lru_cache(maxsize=128)
def translate(code: tuple[int, ...], columns: int, outputs: int, target: str) -> Translation | None:
    """Translate a tape's code for "avx2", "avx512" or, as a RowKernel, "row". None if it cannot be done."""
    steps = decode(code)
    has_calls = any(OPERATIONS[step.op].is_call for step in steps)
    if len(steps) > _MOST_INSTRUCTIONS or (target == "row" and has_calls):
        return None
    machine_code, pieces = b"", []
    for piece in segments(steps, columns, outputs):
        if isinstance(piece, int):
            pieces.append(~piece)
            continue
        machine_code += b"\xcc" * (-len(machine_code) % 64)
        pieces.append(len(machine_code))
        try:
            machine_code += _MACHINES[target](columns).compile(piece)
        except TooManyValuesError:
            return None
    return Translation(machine_code, pieces)
