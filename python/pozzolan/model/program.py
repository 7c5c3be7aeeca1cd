"""Lowered graphs to programs that the core runs over arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from .. import _core
from ..formula import Node, symbol
from ..formula.recording import Recording
from ..formula.screening import screened
from ..formula.tape import assemble, hoisted
from .chain import Chain

#: Builds the lowered graphs that a program computes.
Outputs: TypeAlias = Callable[[Chain], Sequence[Node]]
#: Parameters that keep crossing special values need several programs. Each is tried in turn, so few are kept.
_MOST_VARIANTS = 8


def compile_program(
    outputs: Sequence[Node],
    inputs: Sequence[Node],
    constant: Sequence[bool] | None = None,
    guarded: bool = False,
) -> _core.Program:
    """Compile `outputs`.

    `constant` is given for long calls. What depends only on the constant inputs is then done once a call, and
    blocks of rows are screened. The bits are the same.
    """
    return _compile(outputs, inputs, constant, guarded)[0]


def _compile(
    outputs: Sequence[Node], inputs: Sequence[Node], constant: Sequence[bool] | None, guarded: bool
) -> tuple[_core.Program, list[float]]:
    """Return the program, and its constants in the order that `with_constants` takes."""
    cheaper = screened(outputs) if guarded and constant else None
    fixed = [each for each, same in zip(inputs, constant or (), strict=False) if same]
    scalars = hoisted([*outputs, *(cheaper or ())], fixed) if fixed else []
    columns = [symbol("<hoisted>") if scalars and each in fixed else each for each in inputs]
    tapes = [
        assemble(outputs, columns, scalars),
        assemble(scalars, inputs) if scalars else None,
        assemble(cheaper, columns, scalars) if cheaper else None,
    ]
    body, prelude, screen = (_core.Tape(*tape) if tape else None for tape in tapes)
    assert body
    constants = [number for tape in tapes if tape for number in tape.constants]
    return _core.Program(body, prelude, guarded, screen), constants


class ProgramFamily:
    """The programs for some `outputs` of a chain, at any values of some of its parameters.

    Each has the bits of a fresh compilation. Yet it is compiled only if the lowering would make a choice, such
    as for an exponent of 2, that it has not made before. Otherwise only its constants are computed.
    """

    def __init__(
        self, chain: Chain, outputs: Outputs, constant: Sequence[bool] | None, guarded: bool
    ) -> None:
        self._chain, self._outputs, self._constant, self._guarded = chain, outputs, constant, guarded
        self._variants: list[tuple[_core.Program, Callable[..., Sequence[float] | None]]] = []

    def at(self, values: Mapping[str, float]) -> _core.Program:
        """Return the program for `values`, which must have the same names in the same order each time."""
        for program, replay in self._variants:
            if (constants := replay(values.values())) is not None:
                return program.with_constants(constants)
        recording = Recording(values.values())
        chain = self._chain.with_parameters(dict(zip(values, recording.parameters, strict=True)))
        program, constants = _compile(self._outputs(chain), chain.symbols, self._constant, self._guarded)
        self._variants = [(program, recording.replayer(constants)), *self._variants][:_MOST_VARIANTS]
        return program
