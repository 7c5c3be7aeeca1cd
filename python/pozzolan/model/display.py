"""A model, described for a person."""

import textwrap
from collections.abc import Iterator, Sequence

from ..wording import listed
from .stage import Stage

_WIDTH = 100
_MOST_LINES = 24


def describe(name: str, inputs: Sequence[str], stages: Sequence[Stage]) -> str:
    lines = [f"Model {name}".strip() + f": {stages[-1].output.label} from {', '.join(inputs)}"]
    for index, stage in enumerate(stages):
        if len(stages) > 1:
            lines.append(f"stage {index + 1}: {stage.name or stage.output.label}")
        for heading, entries in _sections(stage):
            wrapped = [
                line
                for entry in entries
                for line in textwrap.wrap(entry[: _WIDTH * _MOST_LINES], _WIDTH - 14, subsequent_indent="  ")
            ]
            if len(wrapped) > _MOST_LINES:
                wrapped[_MOST_LINES:] = ["... and more"]
            lines += [f"  {'' if row else heading:<12}{line}" for row, line in enumerate(wrapped)]
    return "\n".join(lines)


def _sections(stage: Stage) -> Iterator[tuple[str, list[str]]]:
    yield "about", [stage.description]
    yield "formula", stage.formula.strip().splitlines()
    yield "parameters", [", ".join(f"{name}={value:.7g}" for name, value in stage.parameters.items())]
    if stage.binding:
        yield "with", [f"{name} = {text}" for name, text in stage.binding.formulas.items()]
    limits = [
        f"{each.range[0]:g} <= {each.label} <= {each.range[1]:g}"
        for each in stage.inputs
        if each.range and not each.categories
    ]
    limits += [f"{each.name} in {listed(dict(each.categories))}" for each in stage.inputs if each.categories]
    limits += [*stage.conditions, *(f"abs({pole.divisor}) >= {pole.margin:g}" for pole in stage.poles)]
    floor, cap = stage.output.floor, stage.cap
    if floor is not None or cap is not None:
        above, below = "" if floor is None else f"{floor:g} < ", "" if cap is None else f" <= {cap:g}"
        limits.append(above + stage.output.label + below)
    yield "valid for", limits
    yield "cautions", [f"{caution.condition}: {caution.message}" for caution in stage.cautions]
    if error := stage.error:
        # Before a local factor, the rmse and cov are only a scale, and say little of the usual error.
        held_out = _held_out_rmse(stage) if error.local else None
        rmse_name, cov_name = ("scale", "relative scale") if error.local else ("RMSE", "CoV")
        parts = [
            (held_out, f"held-out RMSE {held_out or 0:.4g} {stage.output.unit}".strip()),
            (error.rmse, f"{rmse_name} {error.rmse:.4g} {stage.output.unit}".strip()),
            (error.cov, f"{cov_name} {error.cov:.3g}"),
            (error.dof, f"{error.dof or 0:.3g} degrees of freedom"),
            (error.local, "scaled by a factor that depends on the inputs"),
        ]
        yield "error", [", ".join(text for value, text in parts if value)]
    yield "source", [stage.source]


def _held_out_rmse(stage: Stage) -> float | None:
    match stage.report:
        case {"metrics": {"held_out": {"rmse": float(rmse)}}}:
            return rmse
    return None
