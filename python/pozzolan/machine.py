"""Which instruction set the engine runs on."""

import os
from typing import Any

import numpy as np

from . import _core

__version__ = "0.1.0"

_core.use_isa(os.environ.get("POZZOLAN_ISA", "").strip().lower() or _core.available_isas()[0])


def info() -> dict[str, Any]:
    """Tell the version, the instruction set in use, those available, and the default number of threads.

    The environment variables POZZOLAN_ISA and POZZOLAN_THREADS override the last two choices.
    """
    return {
        "version": __version__,
        "isa": _core.active_isa(),
        "available": _core.available_isas(),
        "threads": _core.default_threads(),
        "compiler": _core.COMPILER,
        "numpy": np.__version__,
    }
