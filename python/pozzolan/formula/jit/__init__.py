"""Machine code for a tape that has proved busy, on x86-64 with AVX2 or AVX-512.

Only runs of arithmetic are translated: operations that are one instruction, which IEEE 754 defines to the last
bit. The long functions between them stay calls into the core. So a tape's results never change, and where it
is not translated the interpreter runs it.

segments.py finds the runs, registers.py places their values, and x86.py has iced-x86 encode them.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ..instructions import KERNELS
from ..tape import decode
from .one_row import OneRow
from .registers import TooManyValuesError
from .segments import segments, whole
from .x86 import Avx2, Avx512

#: Past this, translating takes too long, and the code would not stay in the processor's cache.
_MOST_INSTRUCTIONS = 2000
_MACHINES = {"avx2": Avx2, "avx512": Avx512}


class Translation(NamedTuple):
    """See Native in cpp/engine/native.hpp."""

    code: bytes
    #: In order, each piece's start in `code` or, for a call, the complement (~) of its place in the tape.
    pieces: list[int]


@lru_cache(maxsize=128)
def translate(
    code: tuple[int, ...], columns: int, outputs: int, isa: str, floats: bool
) -> Translation | None:
    """Translate a tape's code, unless it is too large. With `floats`, its columns and outputs hold float32."""
    steps = decode(code)
    if len(steps) > _MOST_INSTRUCTIONS or (floats and any(KERNELS[step.op].is_call for step in steps)):
        return None
    machine_code, pieces = b"", []
    try:
        for piece in segments(steps, columns, outputs):
            machine_code += b"\xcc" * (-len(machine_code) % 64)
            pieces.append(~piece if isinstance(piece, int) else len(machine_code))
            machine_code += b"" if isinstance(piece, int) else _MACHINES[isa](columns, floats).compile(piece)
    except TooManyValuesError:
        return None
    return Translation(machine_code, pieces)


def translate_row(code: tuple[int, ...], columns: int, addresses: Sequence[int]) -> Translation | None:
    """Translate a tape's code as a RowKernel, given for each step the address of its function, if it is a call."""
    steps = decode(code)
    functions = {step.op: address for step, address in zip(steps, addresses, strict=True) if address}
    with suppress(TooManyValuesError):
        if len(steps) <= _MOST_INSTRUCTIONS:
            return Translation(OneRow(columns, functions).compile(whole(steps, columns)), [])
    return None
