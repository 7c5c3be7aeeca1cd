"""Lowered graphs to programs that the core runs over arrays."""

from collections.abc import Sequence

from .. import _core
from ..formula import Node, symbol
from ..formula.tape import assemble, hoisted


def compile_program(
    outputs: Sequence[Node],
    inputs: Sequence[Node],
    constant: Sequence[bool] | None = None,
    guarded: bool = False,
) -> _core.Program:
    """Compile `outputs`. What depends only on the `constant` inputs is done once a call, with the same bits."""
    fixed = [each for each, same in zip(inputs, constant or (), strict=False) if same]
    scalars = hoisted(outputs, fixed) if fixed else []
    if not scalars:
        return _core.Program(_core.Tape(*assemble(outputs, inputs)), guarded=guarded)
    columns = [symbol("<hoisted>") if each in fixed else each for each in inputs]
    body, prelude = assemble(outputs, columns, scalars), assemble(scalars, inputs)
    return _core.Program(_core.Tape(*body), _core.Tape(*prelude), guarded)
