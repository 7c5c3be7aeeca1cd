"""The process's own sd, scaled to what the residuals of held-out tests show."""

import numpy as np

from ...datatypes import Floats, Value
from ...model import Model, ModelError
from ..data.dataset import Dataset
from ..statistics import median, rms, rounded
from ..uncertainty.local import LocalShape
from ..uncertainty.residuals import model_error
from .writing import Formulas

#: Held-out tests may narrow the process's own variance, against a prior that counts as this many mixes.
PRIOR_MIXES = 10
#: Until this many batches repeat a recipe, the sd is at least the lesser of a share of the usual held-out one,
#: and a share of the result.
ENOUGH_REPEATS, HELD_OUT_SHARE, MOST_BATCH_COV = 10, 0.9, 0.07


class ProcessError:
    """`held_out` and `sds` have the process's mean and sd for each test, without its fold."""

    def __init__(self, data: Dataset, held_out: Floats, sds: Floats, trend: Model | None) -> None:
        self.held_out, self.sds = held_out, sds
        additive = data.result.low <= 0
        #: What the least sd is a share of, unless that is the result.
        self._size = rms(data.y) if additive else None
        self._least_share = 0.0
        if data.batches.max() - data.recipes.max() < ENOUGH_REPEATS:
            # With one batch of each recipe, the process may take a batch's luck for its recipe's, and be too sure.
            usual_share = median(sds / self._sizes(held_out))
            share = min(HELD_OUT_SHARE * usual_share, MOST_BATCH_COV / rms((data.y - held_out) / sds))
            self._least_share = rounded(share, 4)
        sds = self._floored(sds, held_out)
        shape, self._usual = LocalShape(data, held_out, sds), rms(sds)
        factor, dof = shape.student(additive)
        factor = max(factor, np.sqrt((data.mixes * factor**2 + PRIOR_MIXES) / (data.mixes + PRIOR_MIXES)))
        error = shape.with_level(model_error(self._usual * factor, np.inf, dof, additive))
        self._error = error if trend is None else error.allowing_for_reuse(trend, data)

    def _sizes(self, predicted: Floats) -> Value:
        return predicted if self._size is None else self._size

    def _floored(self, sds: Floats, predicted: Floats) -> Floats:
        return np.maximum(sds, self._least_share * self._sizes(predicted))

    def ranks(self, tests: Dataset, predicted: Floats, sds: Floats) -> Floats:
        """Return the probability of a result below each test, given the process's own mean and sd there."""
        return self._error.ranks(tests, predicted, local=self._floored(sds, predicted) / self._usual)

    def stated(self, written: Formulas) -> ModelError:
        *lines, sd = written.sd.splitlines()
        if self._least_share:
            sd = f"max({sd}, {self._least_share}*{written.result if self._size is None else self._size})"
        return self._error.stated(written.mean, "\n".join([*lines, f"{sd}/{self._usual!r}"]))
