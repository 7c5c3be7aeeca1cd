"""Which instruction set the engine runs on, and on how many threads."""

import math
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, TypedDict

import numpy as np

from . import _core

__version__ = "0.1.0"


class Info(TypedDict):
    version: str
    isa: str
    available: list[str]
    threads: int
    compiler: str
    numpy: str


_WANTED = os.environ.get("POZZOLAN_ISA", "").strip().lower()
_core.use_isa(_core.available_isas()[0])
with suppress(ValueError):  # check_isa tells of it later, when the command line is ready to word the error
    _core.use_isa(_WANTED)
if "avx2" not in _core.available_isas():
    # On an old x86 processor, polars warns, names the build to install, and then crashes. Stop at the warning.
    warnings.filterwarnings("error", category=RuntimeWarning, module=r"polars\._cpu_check")


def check_isa() -> None:
    """Refuse a POZZOLAN_ISA that this processor cannot run."""
    if _WANTED not in ("", "baseline", *_core.available_isas()):
        from .errors import PozzolanError

        raise PozzolanError(
            "unavailable_isa",
            "This processor cannot run the instruction set {wanted!r}.",
            "Unset POZZOLAN_ISA, or set it to one of: {available:list}.",
            wanted=_WANTED,
            available=_core.available_isas(),
        )


def info() -> Info:
    """Tell the version, the instruction set in use, those available, and the default number of threads.

    The environment variables POZZOLAN_ISA and POZZOLAN_THREADS override the choice of both.
    """
    check_isa()
    return {
        "version": __version__,
        "isa": _core.active_isa(),
        "available": _core.available_isas(),
        "threads": _core.default_threads(),
        "compiler": _core.COMPILER,
        "numpy": np.__version__,
    }


def cpu_quota(membership: str = "/proc/self/cgroup", mount: str = "/sys/fs/cgroup") -> float:
    """Return the processors' worth of time that this process's cgroups allow, in version 1 or 2 of cgroups."""
    quota = math.inf
    for line in _read(membership).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        groups = path.rstrip("/").split("/")
        for depth in range(len(groups)):  # a parent's quota holds too
            folder = "/".join([mount, "cpu" if controllers else "", *groups[: depth + 1]])
            times = " ".join(_read(f"{folder}/{file}") for file in files).split()
            if len(times) == 2 and all(map(str.isdecimal, times)):
                quota = min(quota, int(times[0]) / int(times[1]))
    return quota


def _read(path: str) -> str:
    with suppress(OSError), open(path, errors="surrogateescape") as file:  # noqa: PTH123 (slow to import)
        return file.read()
    return ""


def _limit_threads(most: float) -> None:
    _core.limit_threads(math.ceil(min(most, _QUOTA, _core.MOST_THREADS)))


def _register(threadpoolctl: Any) -> None:
    """Let threadpoolctl limit the threads, as it would those of OpenMP."""

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api, internal_api = "openmp", "pozzolan"
        filename_prefixes, check_symbols = ("_core.",), ("pozzolan_default_threads",)

        def get_num_threads(self) -> int:
            return _core.default_threads()

        def set_num_threads(self, num_threads: int) -> None:
            _limit_threads(num_threads)

        def get_version(self) -> str:
            return __version__

    threadpoolctl.register(Controller)


class _ThreadpoolctlFinder:
    """Registers with threadpoolctl when the user imports it, so that our own import need not."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "threadpoolctl" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    _register(module)

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


_QUOTA = cpu_quota()
_OPENMP_THREADS = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
_limit_threads((int(_OPENMP_THREADS) if _OPENMP_THREADS.isdecimal() else 0) or math.inf)
if "threadpoolctl" in sys.modules:
    _register(sys.modules["threadpoolctl"])
else:
    sys.meta_path.insert(0, _ThreadpoolctlFinder())
