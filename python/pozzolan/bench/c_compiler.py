"""Peers in C, built at run time with the options that an expert would choose."""

import ctypes
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from shutil import which

from .. import _core
from ..datatypes import Array
from ..formula import Node
from ..formula.graph import CONDITIONS
from ..formula.notation import Form
from ..formula.printer import Printer, Written

_OPTIONS = ("-O3", "-ffast-math", "-fopenmp", "-fPIC")
#: The C is held to the instruction set that we use.
_TARGETS = {
    "avx512": ("-march=native", "-mprefer-vector-width=512"),
    "avx2": ("-march=x86-64-v3", "-mtune=native"),
}


def has_c_compiler() -> bool:
    """Whether GCC is here, with OpenMP and glibc's vector functions. Without them, C is no strong peer."""
    return _has_c_compiler(_core.active_isa())


@cache
def _has_c_compiler(isa: str) -> bool:
    if which("gcc") is None:
        return False
    try:
        _compile("int nothing;", isa)
    except (subprocess.CalledProcessError, OSError):
        return False
    return True


def compile_c(source: str) -> ctypes.CDLL:
    """Build `source` as a library, and load it. Ask `has_c_compiler` first."""
    return _compile(source, _core.active_isa())


@cache
def _compile(source: str, isa: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "peer.c").write_text(source, encoding="utf-8")
        # Linked with -ffast-math, a library would make the whole process flush subnormals to zero.
        for options in (
            [*_OPTIONS, *_TARGETS.get(isa, ()), "-c", "peer.c"],
            ["-shared", "-fopenmp", "peer.o", "-lmvec", "-lm", "-o", "peer.so"],
        ):
            subprocess.run(["gcc", *options], cwd=folder, capture_output=True, check=True)
        return ctypes.CDLL(str(Path(folder, "peer.so")))


def pointer(array: Array) -> ctypes.c_void_p:
    """Return the address of a writable, contiguous array, in a third of the time of `array.ctypes`."""
    return ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(array.data)))


def c_function(name: str, root: Node, inputs: Sequence[str], real: str = "double") -> str:
    """Write `root` as a C function of `inputs` that inlines into a vector loop. `real` may be "float"."""
    printer = _Statements(root, real)
    result = printer.write(root).text
    arguments = ", ".join(f"{real} {each}" for each in inputs)
    head = f"static inline __attribute__((always_inline)) {real} {name}({arguments}) {{"
    return "\n".join(["#include <tgmath.h>", head, *printer.lines, f"  return {result};", "}", ""])


class _Statements(Printer):
    """Each operation is a statement, so both branches of a choice are computed and the loop has no jumps."""

    language = "c"

    def __init__(self, root: Node, real: str) -> None:
        super().__init__([root])
        self.real = real
        self.lines: list[str] = []

    def form(self, node: Node) -> Form:
        if node.op == "pow" and (2 * (node.args[1].number or 0)) % 1:
            return Form("exp({1} * log({0}))")  # quicker than glibc's vector pow
        return super().form(node)

    def number(self, value: float) -> str:
        return f"{value!r}{'f' if self.real == 'float' else ''}"

    def set_aside(self, node: Node, written: Written) -> str:
        name = f"t{len(self.lines)}"
        self.lines.append(f"  const {'int' if node.op in CONDITIONS else self.real} {name} = {written.text};")
        return name
