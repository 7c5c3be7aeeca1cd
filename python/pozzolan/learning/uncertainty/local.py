"""A model's error as it varies from mix to mix, from the residuals of tests that were held out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...datatypes import Floats, Indices, Range, Value
from ...model import Model
from ...model.shapes import unused_stem
from ...model.stage import BatchCorrelation, ModelError
from ..data import roles
from ..data.dataset import Dataset
from ..data.groups import sampler
from ..statistics import rms, rounded
from .axes import age_axis, mix_axes
from .batches import batch_correlation
from .predictive import ranks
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


def held_out_error(data: Dataset, held_out: Floats) -> "LocalError":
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
    return shape.with_level(model_error(scale, crossover, dof, additive))


def is_additive(data: Dataset, predicted: Floats) -> bool:
    """Whether the result may be 0 or less. A strength may not, even where a formula says so."""
    return bool(data.result.low <= 0 or (predicted.min() <= 0 and not roles.is_strength(data.target)))


class LocalShape:
    """The factor on the sd: a variance function among the tests, which grows with the distance from them.

    `held_out` has each test's prediction without its fold, and `sds` whatever is known already of how its sd
    varies. At a distance d outside the tested region, the variance is multiplied by 1 + (`growth` d)².
    `ranges` are as in `mix_axes`.
    """

    def __init__(
        self,
        data: Dataset,
        held_out: Floats,
        sds: Floats,
        growth: float = 1.0,
        ranges: Mapping[str, Range | None] | None = None,
    ) -> None:
        if len(data) > MOST_TESTS:
            some = _some_mixes(data.groups)
            data, held_out, sds = data.take(some), held_out[some], sds[some]
        axes, age = mix_axes(data, ranges), age_axis(data)
        self._region, self._squared_growth = Region(axes, age, len(data)), rounded(growth**2, 4)
        residuals, sds = data.y - held_out, sds * np.sqrt(1 + (growth * self._region.held_out_excess) ** 2)
        self._function = variance_function([*axes, age] if age else axes, residuals / sds, data.groups)
        self._data, self._held_out = data, held_out
        self._sds = sds * self._function.at(data) if self._function else sds
        self._scores = residuals / self._sds

    def at(self, tests: Dataset) -> Floats:
        factors = np.sqrt(1 + self._squared_growth * self._region.squared_excess(tests))
        return factors * self._function.at(tests) if self._function else factors

    def formula(self, taken: str) -> tuple[list[str], list[str]]:
        """Write `at`, as lines and the factors of a product. No line defines a name of the text `taken`."""
        lines, excess = self._region.formula(unused_stem("local_", " ".join([*self._data.inputs, taken])))
        factors = [self._function.formula] if self._function else []
        if excess:
            factors.append(f"sqrt(1 + {self._squared_growth:.4g}*({excess}))")
        return lines, factors

    def batch_correlation(self) -> BatchCorrelation | None:
        return batch_correlation(self._data, self._scores)

    def student(self, additive: bool) -> tuple[float, float]:
        """Return the scale of Student's t, as a multiple of `sds`, and its degrees of freedom."""
        data, size = self._data, rms(self._scores)
        factor, dof = student_fit(data.y, self._held_out, size * self._sds, data.groups, additive)
        return factor * size, dof

    def with_level(self, error: ModelError, of_strength: bool = False) -> "LocalError":
        """Join this shape to `error`, and allow for batches that differ more than the few tested ones."""
        data = self._data
        if of_strength or roles.is_strength(data.target):
            batches = data.batches.max() + 1
            # Several tests of one batch agree more than batches do, which is what misleads.
            weight = min((ENOUGH_BATCHES - batches) / (ENOUGH_BATCHES - 2), 1) * (1 - batches / len(data))
            if weight > 0:
                error = _widened(error, BATCH_COV * np.sqrt(weight), rms(data.y))
        return LocalError(error, self)


class LocalError(NamedTuple):
    """An error that is `level` times `shape`.

    A model states it as a formula. A fold of a cross-validation only computes it, since to compile that formula
    would take many times as long as to learn it.
    """

    level: ModelError
    shape: LocalShape

    def stated(self, formula: str, local: str = "") -> ModelError:
        """Return the error of a model with this `formula`. `local` is the formula of a further factor."""
        *own_lines, own = local.splitlines() or [""]
        lines, factors = self.shape.formula(formula)
        product = " * ".join([f"({own})", *factors] if own else factors)
        text = "\n".join([*own_lines, *lines, product])
        return replace(self.level, local=text, batch=self.shape.batch_correlation())

    @np.errstate(all="ignore")
    def ranks(
        self, tests: Dataset, predicted: Floats, slopes: Floats | None = None, local: Value = 1.0
    ) -> Floats:
        """Return the probability of a result below each test, as the `stated` error gives it.

        `slopes` are in the error's parameters, and `local` is the value of the further factor.
        """
        level = self.level
        variances = (
            np.maximum(level.rmse, level.cov * np.abs(predicted)) * local * self.shape.at(tests)
        ) ** 2
        if slopes is not None:
            variances += np.einsum("ij,ij->i", slopes @ np.array(level.covariance), slopes)
        return ranks(tests.y, predicted, np.sqrt(np.maximum(variances, 0)), level)

    def allowing_for_reuse(self, parent: Model, data: Dataset) -> "LocalError":
        """Widen the error of a model that builds on a trained one, for the tests that both have learnt from.

        The parent fits those tests better than it will fit new ones, by as much as its own held-out tests showed.
        """
        scores, stage = parent.report.get("metrics", {}), parent.stages[0]
        if parent.report.get("method") in ("calibrate", "fit") or "held_out" not in scores or stage.binding:
            return self
        tested = set(stage.tested)
        rows = zip(*(data.columns[quantity.name].tolist() for quantity in stage.inputs), strict=True)
        reused = sum(row in tested for row in rows) / len(data)
        hidden = ((scores["held_out"]["si"] or 0) ** 2 - (scores["training"]["si"] or 0) ** 2) * reused
        if hidden <= 0:
            return self
        return self._replace(level=_widened(self.level, np.sqrt(hidden), data.result.mean))


def _some_mixes(groups: Indices) -> Indices:
    """Pick `MOST_TESTS` rows, as whole mixes where that leaves enough mixes."""
    rng = sampler()
    count = groups.max() + 1
    chosen = rng.random(count) < max(MOST_TESTS / len(groups), 200 / count)
    rows = np.flatnonzero(chosen[groups])
    return rows if len(rows) <= MOST_TESTS else np.sort(rng.choice(rows, MOST_TESTS, replace=False))


def _widened(error: ModelError, share: float, usual: float) -> ModelError:
    """Add an error that is `share` of the result. Where the error is even, it is that share of the `usual` one."""
    level = error.rmse / error.cov if error.cov else usual
    return replace(
        error,
        rmse=float(np.hypot(error.rmse, share * level)),
        cov=float(np.hypot(error.cov, share)) if error.cov else 0.0,
    )
