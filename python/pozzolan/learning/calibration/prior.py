"""The prior of a calibration: how far each published parameter is expected to move."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...datatypes import Floats, Mask
from ...formula import Node
from ...formula.graph import symbols
from ...model.stage import Quantity, Stage
from ..data.dataset import Dataset
from ..statistics import rms
from .free_parameters import restrictions, unidentifiable
from .parametric import ParametricFormula, graphs, parsed, scaled
from .screening import require_scale

# The priors' sds: of a parameter as a share of its size, and of the offset as a share of the result.
# On real mortars and concretes, estimating them from the lab's own tests predicted worse than fixing them.
PARAMETER_SD = 0.4
OFFSET_SD = 0.2
#: A parameter that may change sign is given a size at which it makes this share of the result.
LEAST_EFFECT, MOST_EFFECT = 0.2, 0.5
#: With more parameters than this free to move, as in a large tree or network, only scale and offset do.
MOST_MOVING = 200


@dataclass(frozen=True)
class Prior:
    """Maps standard normal coordinates to parameters, of which the last two are the scale and the offset."""

    stage: Stage
    parametric: ParametricFormula
    origin: Floats
    widths: Floats
    #: These parameters keep their sign.
    signed: Mask
    moving: Mask
    #: Why each parameter that stays as it was does so.
    held: dict[str, str]

    def values(self, point: Floats) -> tuple[Floats, Floats]:
        """The parameters at `point`, and their slopes in its coordinates."""
        step = self.widths * point
        factor = np.exp(np.arcsinh(step))
        values = np.where(self.signed, self.origin * factor, self.origin + step)
        return values, self.widths * np.where(self.signed, values / np.hypot(1, step), 1)

    def evaluate(self, x: Floats, point: Floats) -> tuple[Floats, Floats]:
        """The results for the rows of `x`, and their slopes in the coordinates."""
        return self.parametric(x, *self.values(point))


def build_prior(parent: Stage, data: Dataset) -> Prior:
    """Give `parent` a scale and an offset, and decide which of its parameters may move, and how easily."""
    stage, scale, offset = scaled(parent)
    root = parsed(stage).root
    inner = {name: value for name, value in stage.parameters.items() if name not in (scale, offset)}
    not_negative = frozenset(each.name for each in stage.inputs if _least(each, data) >= 0)
    found = restrictions(root, tuple(inner.items()), not_negative)
    limits = graphs(stage, [*stage.conditions, *(pole.divisor for pole in stage.poles)])
    held = dict.fromkeys(stage.fixed, "the model fixes it")
    held |= dict.fromkeys(symbols(*limits), "the model's limits depend on it") | found.held
    held = {name: held[name] for name in inner if name in held}
    if len(inner) - len(held) > MOST_MOVING:
        held = dict.fromkeys(inner, f"the model has more than {MOST_MOVING} parameters")

    parametric = ParametricFormula(stage, [*(name for name in inner if name not in held), scale, offset])
    before, slopes = parametric(data.x, parametric.start)
    require_scale(data, before)  # a fold may lack what the whole table has
    size = rms(data.y)
    origin = np.append(parametric.start[:-2], parametric.start[-2:] * (size / rms(before)))
    signed = np.array([name in found.signed or name == scale for name in parametric.names])
    effects = parametric(_reference(stage, data), origin, np.full(len(origin), 1 / size))[1]
    widths = PARAMETER_SD * np.where(signed, 1, _sizes(origin, effects))
    widths[-2:] = 1, OFFSET_SD * size
    unknown = _uninformed(root, parametric.names, slopes, data)
    moving = np.array([name not in unknown for name in parametric.names])
    return Prior(stage, parametric, origin, widths, signed, moving, held | unknown)


def _least(quantity: Quantity, data: Dataset) -> float:
    """The least value of an input: as the model states it or, if it does not, as tested."""
    stated = [
        end for end in (quantity.floor, quantity.range[0] if quantity.range else None) if end is not None
    ]
    return max(stated, default=data.spans[quantity.name].low)


def _sizes(values: Floats, effects: Floats) -> Floats:
    """Each parameter's magnitude, held to where its `effects` are neither trifling nor overwhelming."""
    active = (np.abs(effects) < 1e150) & (effects != 0)
    typical = np.sqrt((np.where(active, effects, 0) ** 2).sum(axis=0) / np.maximum(active.sum(axis=0), 1))
    unit = np.divide(1, typical, out=np.abs(values) / MOST_EFFECT, where=typical > 0)
    sizes: Floats = np.clip(np.abs(values), LEAST_EFFECT * unit, MOST_EFFECT * unit)
    return sizes


def _uninformed(root: Node, names: Sequence[str], slopes: Floats, data: Dataset) -> dict[str, str]:
    """The parameters that these tests say nothing about, each with the reason."""
    *inner, _, offset = names
    if len(data.constant) == len(data.inputs):
        return dict.fromkeys([*inner, offset], "only one mix was tested")
    reasons = {}
    for name, least, most in zip(inner, slopes.min(axis=0), slopes.max(axis=0), strict=False):
        if least == most == 0:
            reasons[name] = "no test depends on it"
        elif np.isnan(most):  # as for the power of a negative number
            reasons[name] = "the formula has no slope in it at some test"
    return (reasons | unidentifiable(root, inner, data.inputs, data.constant)) if data.constant else reasons


def _reference(stage: Stage, data: Dataset) -> Floats:
    """Mixes from all over the ranges, so that a parameter's effect is not judged on the lab's alone."""
    ends = np.array([each.range or (-np.inf, np.inf) for each in stage.inputs])
    tested = [(data.spans[name].low, data.spans[name].high) for name in data.inputs]
    low, high = np.where(np.isfinite(ends), ends, tested).T
    mixes: Floats = low + (high - low) * _uniform(len(low))
    return mixes


@lru_cache(maxsize=4)
def _uniform(inputs: int) -> Floats:
    return np.asfortranarray(np.random.default_rng(0).random((500, inputs)))
