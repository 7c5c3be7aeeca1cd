"""The metrics of a least-squares fit, on its own tests and on tests held out."""

from typing import Any

import numpy as np

from pozzolan.learning.data import Dataset, Floats, Indices
from pozzolan.learning.scores import metrics
from pozzolan.learning.splits import deal_folds


def held_out_shifts(
    slopes: Floats, residuals: Floats, groups: Indices, penalty: float = 0.0
) -> Floats | None:
    """How each prediction would move if its fold were left out of the fit, to first order.

    The fit minimised the squares of `residuals` (predicted - observed) and `penalty` times the squares of
    its coordinates. The answer is None if some fold is needed to determine the parameters.
    """
    if groups.max() == 0:
        return None
    folds = deal_folds(groups).astype(np.uint8)
    units = np.sqrt(np.einsum("ij,ij->j", slopes, slopes) + penalty)
    curvature = (slopes.T @ slopes + penalty * np.eye(len(units))) / np.outer(units, units)
    shifts = np.empty(len(residuals))
    for tests in np.split(np.argsort(folds, kind="stable"), np.cumsum(np.bincount(folds))[:-1]):
        own = slopes[tests] / units
        step, _, rank, _ = np.linalg.lstsq(curvature - own.T @ own, residuals[tests] @ own, rcond=1e-14)
        if rank < len(units) and not penalty:
            return None
        shifts[tests] = own @ step
    return shifts


def fit_metrics(data: Dataset, predicted: Floats, shifts: Floats | None) -> dict[str, Any]:
    sets = {"training": predicted} | ({} if shifts is None else {"held_out": predicted + shifts})
    return {name: metrics(data.y, values).to_dict() for name, values in sets.items()}
