"""Writing a file whole or not at all."""

import errno
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import system

FilePath = str | os.PathLike[str]


def _standard_stream(path: FilePath) -> int | None:
    """Return the descriptor of standard output or error, if `path` is another name for it."""
    for descriptor in (1, 2):
        with suppress(OSError):
            stream = os.fstat(descriptor)
            if stream.st_ino and os.path.samestat(Path(path).stat(), stream):  # Windows numbers no devices
                return descriptor
    return None


def is_device(path: FilePath) -> bool:
    """Tell whether `path` is a device, a pipe or an open stream, which is written to and never replaced."""
    target = Path(path)
    if system.names_a_device(target):
        return True
    if not target.exists() or target.is_dir():
        return False
    is_descriptor = target.absolute().parent.resolve() == Path("/dev/fd").resolve()
    return not target.is_file() or is_descriptor or _standard_stream(path) is not None


def require_writable(path: FilePath) -> None:
    """Raise now the error that writing `path` would end in."""
    if fault := system.fault_of_name(Path(path)):
        raise OSError(f"Cannot write {path}: {fault}. Choose another name.")
    if is_device(path):
        return
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}. Create it first.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder. Give a file's name.")
    if system.is_held_open(target):
        raise PermissionError(f"Cannot write {path}: it is open in another program, such as Excel. Close it.")
    if not _takes_new_files(target.parent):
        raise PermissionError(f"Cannot write {path}: {target.parent} is read-only. Choose another place.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"Cannot write {path}: {target} is read-only. Choose another place.")


def _takes_new_files(folder: Path) -> bool:
    """Try it, since os.access takes every folder on Windows for writable."""
    trial = _new_name(folder)
    try:
        trial.touch(exist_ok=False)
    except OSError as error:
        if isinstance(error, PermissionError) or error.errno == errno.EROFS:
            return False
        raise
    trial.unlink()
    return True


def _new_name(folder: Path, suffix: str = "") -> Path:
    return folder / f".{os.urandom(6).hex()}{suffix}"


@contextmanager
def _removed_at_the_end(draft: Path) -> Iterator[None]:
    """Remove `draft` when the block ends, also if a signal ends the process."""

    def stop(number: int, _: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    fatal = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()  # only it can handle signals
    unhandled = [number for number in fatal if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, stop)
    try:
        yield
    finally:
        draft.unlink(missing_ok=True)
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a draft to write to. Only if the block ends well does it replace `path`, or go to that device."""
    require_writable(path)
    with (_draft_for_device if is_device(path) else _draft_for_file)(Path(path)) as draft:
        yield draft


@contextmanager
def _draft_for_device(device: Path) -> Iterator[Path]:
    draft = _new_name(Path(tempfile.gettempdir()), device.suffix)
    with _removed_at_the_end(draft):
        draft.touch(0o600, exist_ok=False)
        yield draft
        stream = _standard_stream(device)
        with (
            os.fdopen(os.dup(stream), "wb") if stream else device.open("ab") as file,
            draft.open("rb") as content,
        ):
            shutil.copyfileobj(content, file)


@contextmanager
def _draft_for_file(path: Path) -> Iterator[Path]:
    target = Path(os.path.realpath(path))
    draft = _new_name(target.parent, target.suffix)
    with _removed_at_the_end(draft):
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        if target.exists():
            system.copy_permissions(target, draft)
        yield draft
        try:
            system.replace(draft, target)
        except PermissionError:  # as when it was opened in Excel meanwhile
            spare = target.with_name(target.stem + draft.name)
            system.replace(draft, spare)
            raise PermissionError(
                f"Cannot replace {path}, which may be open in another program. The result is in {spare}."
            ) from None
