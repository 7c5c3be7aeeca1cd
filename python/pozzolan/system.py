"""What differs between Windows and the other systems: memory, files, pipes and the shell. See also cpp/system."""

import errno
import os
import re
import shlex
import stat
import sys
import time
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from . import _core

P = ParamSpec("P")
T = TypeVar("T")
IS_WINDOWS = sys.platform == "win32"
#: How long to wait for a virus scanner or an indexer, which holds each new file for a moment.
_PATIENCE_SECONDS = 1


def with_spare_memory(function: Callable[P, T]) -> Callable[P, T]:
    """Let the arrays that `function` makes take the memory of results that were just freed. See system.hpp."""

    @wraps(function)
    def sparing(*args: P.args, **options: P.kwargs) -> T:
        return _core.with_spare_memory(partial(function, *args, **options))

    return sparing if IS_WINDOWS else function


def names_a_device(path: Path) -> bool:
    """Tell whether Windows takes `path` for a device such as NUL or CON, in any folder, or for a pipe."""
    absolute = os.path.abspath(path)  # noqa: PTH100, as only this function asks Windows
    return IS_WINDOWS and bool(re.fullmatch(r"\\\\\.\\(pipe\\.+|[^\\]+)", absolute))


def fault_of_name(path: Path) -> str | None:
    """Return the reason why the system cannot give a file this name, if there is one."""
    if names_a_device(path) and path.suffix and not path.drive.startswith("\\\\."):
        return f"Windows keeps the name {path.name.partition('.')[0]} for a device"
    if IS_WINDOWS and (forbidden := re.search(r'[<>:"|?*]', path.name)):
        return f"Windows does not allow {forbidden[0]} in a file's name"
    return None


def replace(source: Path, target: Path) -> None:
    """Rename `source` to `target`, in one step. Windows refuses while another program has either open."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            source.replace(target)
            return
        except PermissionError:
            if not IS_WINDOWS or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def is_held_open(path: Path) -> bool:
    """Tell whether another program has the file open, so that it cannot be replaced."""
    if IS_WINDOWS and path.exists():
        try:
            replace(path, path)
        except PermissionError as error:
            return getattr(error, "winerror", None) == 32  # ERROR_SHARING_VIOLATION
    return False


def copy_permissions(source: Path, target: Path) -> None:
    """Give `target` the mode of `source` or, on Windows, its access list, on a drive that keeps those."""
    if sys.platform == "win32":
        import ctypes

        access_list, advapi = 4, ctypes.windll.advapi32  # DACL_SECURITY_INFORMATION
        descriptor, size = ctypes.create_string_buffer(2**17), ctypes.c_ulong()
        if advapi.GetFileSecurityW(str(source), access_list, descriptor, len(descriptor), ctypes.byref(size)):
            advapi.SetFileSecurityW(str(target), access_list, descriptor)
    else:
        target.chmod(stat.S_IMODE(source.stat().st_mode))


def is_broken_pipe(error: BaseException) -> bool:
    """Tell whether a write failed because its reader has gone, which Windows calls an invalid argument."""
    is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (IS_WINDOWS and is_invalid)


def quoted(word: str) -> str:
    """Return `word` as it must be typed in this system's shell. cmd.exe knows only double quotes."""
    posix = shlex.quote(word)
    return '"' + word.replace('"', '""') + '"' if IS_WINDOWS and posix != word else posix
