"""A model's error as it varies from mix to mix, from the residuals of tests that were held out."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...datatypes import Floats, Indices, Range
from ...model import Model
from ...model.shapes import unused_stem
from ...model.stage import ModelError
from ..data import roles
from ..data.dataset import Dataset
from ..data.groups import sampler
from ..statistics import rms
from .axes import age_axis, mix_axes
from .batches import batch_correlation
from .region import Region
from .residuals import mean_crossover, model_error, relative_sd, significant_crossover
from .tails import student_fit
from .variance_function import variance_function

#: So many tests show the shape of the error.
MOST_TESTS = 4000
#: For each sd outside the tested region, a trained formula is off by about this share of the results' sd.
TRAINED_GROWTH = 0.5
#: The CoV between batches that is assumed until enough batches show their own.
BATCH_COV, ENOUGH_BATCHES = 0.06, 9


def held_out_error(data: Dataset, held_out: Floats) -> ModelError:
    """Return the error of a trained formula, from each test's prediction without its fold, or else NaN."""
    known = np.isfinite(held_out)
    data, predicted = data if known.all() else data.take(known), held_out[known]
    residuals = data.y - predicted
    grows = np.isfinite(significant_crossover(residuals, predicted))
    crossover = mean_crossover(residuals, predicted) if grows else np.inf
    growth = max(TRAINED_GROWTH * data.y.std() / (rms(residuals) or np.inf), 1.0)
    shape = LocalShape(data, predicted, relative_sd(predicted, crossover), growth)
    additive = is_additive(data, predicted)
    scale, dof = shape.student(additive)
    return shape.applied(model_error(scale, crossover, dof, additive))


def is_additive(data: Dataset, predicted: Floats) -> bool:
    """Whether the result may be 0 or less. A strength may not, even where a formula says so."""
    return bool(data.result.low <= 0 or (predicted.min() <= 0 and not roles.is_strength(data.target)))


class LocalShape:
    """The factor on the sd: a variance function among the tests, which grows with the distance from them.

    `held_out` has each test's prediction without its fold, and `sds` whatever is known already of how its sd
    varies. At a distance d outside the tested region, the variance is multiplied by 1 + (`growth` d)².
    `ranges` are as in `mix_axes`, and `formula` is the model's, whose names must not be used again.
    """

    def __init__(
        self,
        data: Dataset,
        held_out: Floats,
        sds: Floats,
        growth: float = 1.0,
        ranges: Mapping[str, Range | None] | None = None,
        formula: str = "",
    ) -> None:
        if len(data) > MOST_TESTS:
            some = _some_mixes(data.groups)
            data, held_out, sds = data.take(some), held_out[some], sds[some]
        axes, age = mix_axes(data, ranges), age_axis(data)
        region = Region(axes, age, len(data))
        sds = sds * np.hypot(1, growth * region.held_out_excess)
        factors, function = variance_function(
            [*axes, age] if age else axes, (data.y - held_out) / sds, data.groups
        )
        self._data, self._held_out, self._sds = data, held_out, sds * factors
        self._scores = (data.y - held_out) / self._sds
        self._lines, excess = region.formula(unused_stem("local_", " ".join([*data.inputs, formula])))
        self._factors = [
            each for each in (function, excess and f"sqrt(1 + {growth**2:.4g}*({excess}))") if each
        ]

    def student(self, additive: bool) -> tuple[float, float]:
        """Return the scale of Student's t, as a multiple of `sds`, and its degrees of freedom."""
        data, size = self._data, rms(self._scores)
        factor, dof = student_fit(data.y, self._held_out, size * self._sds, data.groups, additive)
        return factor * size, dof

    def applied(self, error: ModelError, of_strength: bool = False) -> ModelError:
        """Multiply the factor into `error`, and allow for batches that differ more than the few tested ones."""
        *lines, own = error.local.splitlines() or [""]
        factors = [f"({own})", *self._factors] if own else self._factors
        local = "\n".join([*lines, *self._lines, " * ".join(factors)]) if factors else ""
        error = replace(error, local=local, batch=batch_correlation(self._data, self._scores))
        batches = self._data.batches.max() + 1
        # Several tests of one batch agree more than batches do, which is what misleads.
        weight = min((ENOUGH_BATCHES - batches) / (ENOUGH_BATCHES - 2), 1) * (1 - batches / len(self._data))
        if weight <= 0 or not (of_strength or roles.is_strength(self._data.target)):
            return error
        return _widened(error, BATCH_COV * np.sqrt(weight), rms(self._data.y))


def _some_mixes(groups: Indices) -> Indices:
    """Pick `MOST_TESTS` rows, as whole mixes where that leaves enough mixes."""
    rng = sampler()
    count = groups.max() + 1
    chosen = rng.random(count) < max(MOST_TESTS / len(groups), 200 / count)
    rows = np.flatnonzero(chosen[groups])
    return rows if len(rows) <= MOST_TESTS else np.sort(rng.choice(rows, MOST_TESTS, replace=False))


def allowing_for_reuse(error: ModelError, parent: Model, data: Dataset) -> ModelError:
    """Widen the error of a model that builds on a trained one, for the tests that both have learnt from.

    The parent fits those tests better than it will fit new ones, by as much as its own held-out tests showed.
    """
    scores, stage = parent.report.get("metrics", {}), parent.stages[0]
    if parent.report.get("method") in ("calibrate", "fit") or "held_out" not in scores or stage.binding:
        return error
    tested = set(stage.tested)
    rows = zip(*(data.columns[quantity.name].tolist() for quantity in stage.inputs), strict=True)
    reused = sum(row in tested for row in rows) / len(data)
    hidden = ((scores["held_out"]["si"] or 0) ** 2 - (scores["training"]["si"] or 0) ** 2) * reused
    return _widened(error, np.sqrt(hidden), float(data.y.mean())) if hidden > 0 else error


def _widened(error: ModelError, share: float, usual: float) -> ModelError:
    """Add an error that is `share` of the result. Where the error is even, it is that share of the `usual` one."""
    level = error.rmse / error.cov if error.cov else usual
    return replace(
        error,
        rmse=float(np.hypot(error.rmse, share * level)),
        cov=float(np.hypot(error.cov, share)) if error.cov else 0.0,
    )
