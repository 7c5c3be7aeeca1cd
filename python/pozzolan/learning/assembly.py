"""From a learnt formula to a model that knows its limits, its error and its history."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pozzolan.learning.data import Dataset, Floats, mix_codes
from pozzolan.learning.scatter import residual_error, t_quantile
from pozzolan.model import Model
from pozzolan.model.stage import ModelError, Quantity, Stage

#: The most tested mixes that a model keeps.
MOST_TESTED = 2000
LEAST_MARGIN = 0.05


def learnt_model(
    formula: str, data: Dataset, held_out: tuple[Floats, Floats], *, report: Mapping[str, Any], **fields: Any
) -> Model:
    """Make a model whose error is that of the (observed, predicted) values `held_out`. See `learnt_stage`."""
    return Model.from_stages(
        [learnt_stage(formula, data, residual_error(*held_out), report=report, **fields)]
    )


def learnt_stage(
    formula: str, data: Dataset, error: ModelError, *, report: Mapping[str, Any], **fields: Any
) -> Stage:
    """Make a stage of `formula`, over `data.inputs`, that is valid about as far as `data` reached.

    `report` is JSON data, to which an account of the data is added. `fields` are further fields of the
    stage, such as `parameters`.
    """
    ranges = input_ranges(data)
    inputs = tuple(measured(name, values, ranges[name]) for name, values in data.columns.items())
    top = float(data.y.max())
    return Stage(
        formula,
        inputs,
        Quantity(
            data.target,
            range=(float(data.y.min()), top),
            mean=float(data.y.mean()),
            floor=None if error.additive else 0.0,
        ),
        cap=result_cap(data, error),
        error=error,
        tested=tested_mixes(data.x),
        report={**report, "data": account(data)},
        **fields,
    )


def margins(data: Dataset) -> Floats:
    """The share of its span by which each range is widened: three gaps between evenly spread choices.

    A value counts as chosen once for each mix, so testing a mix at more ages does not narrow its w/c.
    """
    if data.groups.max() * LEAST_MARGIN >= 3:
        return np.full(len(data.inputs), LEAST_MARGIN)
    gaps = np.array([mix_codes(np.column_stack([data.groups, values])).max() for values in data.x.T])
    return (3 / np.maximum(gaps, 3)).clip(LEAST_MARGIN)


def input_ranges(data: Dataset) -> dict[str, tuple[float, float]]:
    """Each input's span with a margin, which stays clear of zero where the data did and never crosses it."""
    low, high = data.x.min(axis=0), data.x.max(axis=0)
    reach = margins(data) * (high - low)
    lower = np.where(low >= 0, np.maximum(low - reach, low / 4), low - reach)
    upper = np.where(high <= 0, np.minimum(high + reach, high / 4), high + reach)
    return {name: (float(a), float(b)) for name, a, b in zip(data.inputs, lower, upper, strict=True)}


def result_cap(data: Dataset, error: ModelError) -> float:
    """The largest result measured, with the margin and twice the error there."""
    top = data.y.max()
    return float(top + margins(data).max() * np.ptp(data.y) + 2 * max(error.rmse, error.cov * abs(top)))


def measured(name: str, values: Floats, limits: tuple[float, float]) -> Quantity:
    low = float(values.min())
    return Quantity(name, range=limits, mean=float(values.mean()), floor=low / 4 if low >= 0 else None)


def tested_mixes(x: Floats) -> tuple[tuple[float, ...], ...]:
    """The distinct rows of `x` or, of too many, corners of their hull: the hull may shrink, never grow."""
    mixes = x[np.unique(mix_codes(x), return_index=True)[1]]
    if len(mixes) > MOST_TESTED:
        centred = mixes - mixes.mean(axis=0)
        scaled = centred / np.maximum(np.abs(centred).max(axis=0), 1e-300)
        spread, axes = np.linalg.eigh(scaled.T @ scaled)
        real = spread > 1e-12 * spread[-1]
        rounded = scaled @ (axes[:, real] / np.sqrt(spread[real]))
        outer = np.argsort(np.einsum("ij,ij->i", rounded, rounded))[-10 * MOST_TESTED :]
        ends = np.concatenate([mixes.argmin(axis=0), mixes.argmax(axis=0)])
        directions = np.random.default_rng(0).normal(size=(max(MOST_TESTED - len(ends), 0), real.sum()))
        candidates = rounded[outer].T
        corners = [(some @ candidates).argmax(axis=1) for some in np.array_split(directions, 50)]
        mixes = mixes[np.union1d(ends, outer[np.concatenate(corners)])]
    return tuple(map(tuple, mixes.tolist()))


def account(data: Dataset) -> dict[str, Any]:
    return {
        "target": data.target,
        "rows": len(data),
        "groups": int(data.groups.max()) + 1,
        "left_out": data.left_out,
        "notes": list(data.notes),
    }


def intervals(
    values: Mapping[str, float], covariance: Floats, dof: float | Floats
) -> dict[str, dict[str, float]]:
    """Each parameter's value, standard error and 95% interval."""
    stderrs = np.sqrt(np.maximum(np.diag(covariance), 0)).tolist()
    reach = [t_quantile(each, 0.975) for each in np.broadcast_to(dof, len(values))]
    return {
        name: {"value": value, "stderr": stderr, "low": value - t * stderr, "high": value + t * stderr}
        for (name, value), stderr, t in zip(values.items(), stderrs, reach, strict=True)
    }
