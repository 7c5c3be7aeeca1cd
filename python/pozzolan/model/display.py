"""A model, described for a person."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .stage import Stage

if TYPE_CHECKING:
    from .model import Model

_WIDTH = 100
_MOST_LINES = 24


def describe(model: Model) -> str:
    title = f"Model{f' {model.name}' * bool(model.name)}: {model.output.label} from {', '.join(model.inputs)}"
    lines = [title]
    for index, stage in enumerate(model.stages):
        if len(model.stages) > 1:
            lines.append(f"stage {index + 1}: {stage.name or stage.output.label}")
        for heading, entries in _sections(stage):
            wrapped = [
                line
                for entry in entries
                for line in textwrap.wrap(entry, _WIDTH - 14, subsequent_indent="  ")
            ]
            if len(wrapped) > _MOST_LINES:
                wrapped[_MOST_LINES:] = [f"... and {len(wrapped) - _MOST_LINES:,} more lines"]
            lines += [f"  {heading * (row == 0):<12}{line}" for row, line in enumerate(wrapped)]
    return "\n".join(lines)


def _sections(stage: Stage) -> Iterator[tuple[str, list[str]]]:
    yield "about", [stage.description]
    yield "formula", stage.formula.strip().splitlines()
    yield "parameters", [", ".join(f"{name}={value:.7g}" for name, value in stage.parameters.items())]
    limits = [
        f"{each.range[0]:g} <= {each.label} <= {each.range[1]:g}" for each in stage.inputs if each.range
    ]
    limits += [*stage.conditions, *(f"abs({pole.divisor}) >= {pole.margin:g}" for pole in stage.poles)]
    floor, cap = stage.output.floor, stage.cap
    if floor is not None or cap is not None:
        above, below = "" if floor is None else f"{floor:g} < ", "" if cap is None else f" <= {cap:g}"
        limits.append(above + stage.output.label + below)
    yield "valid for", limits
    yield "cautions", [f"{caution.condition}: {caution.message}" for caution in stage.cautions]
    if error := stage.error:
        parts = [f"RMSE {error.rmse:.4g} {stage.output.unit}".strip()] * (error.rmse > 0)
        parts += [f"CoV {error.cov:.3g}"] * (error.cov > 0)
        parts += [f"{error.dof:.3g} degrees of freedom"] if error.dof else []
        yield "error", [", ".join(parts)]
    yield "source", [stage.source]
