"""Turning a learnt formula into a stage, with its ranges, its tested mixes and its report."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ...datatypes import Floats
from ...model.stage import ModelError, Quantity, Stage
from ..data.dataset import Dataset
from ..data.groups import mix_codes
from ..data.roles import find_binder
from ..statistics import rounded
from ..uncertainty.student import t_quantile
from .hull import tested_mixes
from .parametric import bare_model

LEAST_MARGIN = 0.05


def learnt_stage(
    formula: str, data: Dataset, error: ModelError, report: Mapping[str, object], least_margin: float = 0.0
) -> Stage:
    """Make a stage of `formula`, over `data.inputs`, that is valid about as far as `data` reached.

    `report` is JSON data, to which an account of the data is added. The margin of each input but the age is at
    least `least_margin` times its span.
    """
    shares = margins(data)
    ranges = _ranges(data, shares, least_margin)
    inputs = tuple(_measured(name, data, ranges[name]) for name in data.inputs)
    return Stage(
        formula,
        inputs,
        replace(
            data.quantity(data.target),
            range=(data.result.low, data.result.high),
            mean=data.result.mean,
            floor=None if error.additive else 0.0,
        ),
        conditions=_binder_conditions(data),
        cap=result_cap(data, error, shares),
        error=error,
        tested=tested_mixes(data.x),
        report={**report, "data": account(data)},
    )


def margins(data: Dataset) -> list[float]:
    """The share of its span by which each range is widened: three gaps between evenly spread choices.

    A value counts as chosen once for each mix, so testing a mix at more ages does not narrow its w/c.
    """
    if (data.mixes - 1) * LEAST_MARGIN >= 3:
        return [LEAST_MARGIN] * len(data.inputs)
    gaps = [int(mix_codes([data.groups, values]).max()) for values in data.x.T]
    return [max(3 / max(count, 3), LEAST_MARGIN) for count in gaps]


def input_ranges(data: Dataset) -> dict[str, tuple[float, float]]:
    """Each input's span with a margin, which stays clear of zero where the data did and never crosses it."""
    return _ranges(data, margins(data), 0.0)


def _ranges(data: Dataset, shares: list[float], least_margin: float) -> dict[str, tuple[float, float]]:
    ranges = {}
    for (name, (low, high, _)), share in zip(data.spans.items(), shares, strict=True):
        reach = (high - low) * (share if share >= least_margin or name == data.age else least_margin)
        ranges[name] = (
            max(low - reach, low / 4) if low >= 0 else low - reach,
            min(high + reach, high / 4) if high <= 0 else high + reach,
        )
    return ranges


def result_cap(data: Dataset, error: ModelError, shares: list[float]) -> float:
    """The largest result measured, with the largest of the `margins` and twice the error there."""
    low, top, _ = data.result
    return top + max(shares) * (top - low) + 2 * max(error.rmse, error.cov * abs(top))


def result_floor(data: Dataset, error: ModelError) -> float:
    """The result at which a trained formula has fallen too far to predict, or 0 if results may be negative.

    A positive error about a mean under half its sd has nearly all its weight close to 0. So the interval would
    be narrowest where the formula is most wrong.
    """
    return 0.0 if error.additive else rounded(min(data.result.low, error.rmse) / 2, 2)


def _measured(name: str, data: Dataset, limits: tuple[float, float]) -> Quantity:
    values, known = data.columns[name], data.quantity(name)
    if name in data.categories:
        tested = set(np.unique(values).tolist())
        labels = tuple(pair for pair in data.categories[name] if pair[1] in tested)
        # The mean stands in for an input that a plot or a sweep leaves alone, so it is the commonest label.
        commonest = max(sorted(tested), key=lambda code: np.count_nonzero(values == code))
        return replace(known, range=(min(tested), max(tested)), mean=commonest, categories=labels)
    low, _, mean = data.spans[name]
    return replace(known, range=limits, mean=mean, floor=low / 4 if low >= 0 else None)


def _binder_conditions(data: Dataset) -> tuple[str, ...]:
    """Each binder's range may reach 0, but a mix needs at least half as much of them all as any test had."""
    binder = find_binder(data.amounts)
    if binder is None or not (binder.total and binder.additions):
        return ()
    least = bare_model(binder.total, data.inputs)(*data.x.T).min()
    return (f"{binder.total} >= {least / 2:.4g}",)


def inherited(learnt: Stage, parent: Stage) -> Stage:
    """Give a learnt stage the units, conditions, poles and cautions of the stage that its formula builds on."""
    known = {quantity.name: quantity for quantity in parent.inputs}
    is_named = parent.output.name != "result"
    output = parent.output if is_named else replace(parent.output, name=learnt.output.name)
    return replace(
        learnt,
        inputs=tuple(_labelled(each, known.get(each.name, each)) for each in learnt.inputs),
        output=_labelled(learnt.output, output),
        conditions=tuple(dict.fromkeys([*parent.conditions, *learnt.conditions])),
        poles=parent.poles,
        cautions=parent.cautions,
    )


def _labelled(learnt: Quantity, known: Quantity) -> Quantity:
    floor = learnt.floor if known.floor is None or learnt.floor is None else min(learnt.floor, known.floor)
    labels = (
        known if known.unit or known.aliases else replace(known, unit=learnt.unit, aliases=learnt.aliases)
    )
    return replace(labels, range=learnt.range, mean=learnt.mean, floor=floor, categories=learnt.categories)


def account(data: Dataset) -> dict[str, object]:
    return {
        "target": data.target,
        "rows": len(data),
        "groups": data.mixes,
        "group": data.group,
        "age": data.age,
        "left_out": data.left_out,
        "notes": list(map(str, data.notes)),
    }


def intervals(
    values: Mapping[str, float], covariance: Floats, dofs: Iterable[float]
) -> dict[str, dict[str, float]]:
    """Each parameter's value, standard error and 95% interval."""
    stderrs = np.sqrt(np.maximum(np.diag(covariance), 0)).tolist()
    reach = [t_quantile(dof, 0.975) for dof in dofs]
    return {
        name: {"value": value, "stderr": stderr, "low": value - t * stderr, "high": value + t * stderr}
        for (name, value), stderr, t in zip(values.items(), stderrs, reach, strict=True)
    }
