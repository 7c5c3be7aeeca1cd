"""The `pozzolan` command. Each command is a thin layer over the library, which it imports only when run."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence

from ..errors import PozzolanError, PozzolanWarning
from ..machine import check_isa
from ..system import is_broken_pipe
from .wording import WORDING


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit. Bad input gets one message and no traceback."""
    if arguments is None:
        # Collecting among a few thousand modules' objects, as they load and at exit, is a tenth of a run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        sys.setswitchinterval(1e-4)  # polars' writers wait for the GIL to free each batch
    from .output import say

    _prepare_streams()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", PozzolanWarning)
            warnings.showwarning = lambda warning, *_, **__: say(f"Warning: {_worded(warning)}")
            _run(list(sys.argv[1:] if arguments is None else arguments))
    except (PozzolanError, OSError, MemoryError, ImportError, RuntimeWarning) as error:
        try:
            sys.stdout.flush()
        except OSError:  # Python would fail again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not is_broken_pipe(error):  # as after `| head`
            say(f"Error: {_worded(error) or 'There is not enough memory.'}")
        sys.exit(1)


def _prepare_streams() -> None:
    # Python gives None for a stream that the shell has closed.
    if sys.stderr is None:
        sys.stderr = io.StringIO()
    if sys.stdout is None:
        sys.exit("Error: Standard output is closed. Send it to a terminal, a file or a pipe.")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.isatty():
            stream.reconfigure(errors="replace")
        elif isinstance(stream, io.TextIOWrapper):  # the same bytes on every system and in every locale
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")


def _run(arguments: list[str]) -> None:
    check_isa()
    from .app import build

    try:
        build(arguments[:1])(arguments, prog_name="pozzolan")
    finally:
        sys.stdout.flush()  # so that a full disk is reported like any other error


def _worded(problem: object) -> str:
    return (
        WORDING.word(problem.note) if isinstance(problem, PozzolanError | PozzolanWarning) else str(problem)
    )
