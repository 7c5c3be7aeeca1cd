"""A program as a C function, for scipy, ctypes and numba."""

import ctypes
from typing import Any

from scipy import LowLevelCallable

from .. import _core

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int, ctypes.POINTER(ctypes.c_double), ctypes.c_void_p)


def low_level_callable(program: _core.Program) -> Any:
    address, data, code = program.body.row_kernel()
    function: Any = _SIGNATURE(address)
    user_data: Any = ctypes.c_void_p(data)
    function.owners = user_data.owners = program, code
    return LowLevelCallable(function, user_data)
