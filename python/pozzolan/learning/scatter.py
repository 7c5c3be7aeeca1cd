"""How tests scatter about an equation."""

import numpy as np

from pozzolan.learning.data import Floats
from pozzolan.model.stage import ModelError


def residual_error(observed: Floats, predicted: Floats, dof: float | None = None) -> ModelError:
    """The error that residuals show."""
    rmse = float(np.sqrt(np.mean((observed - predicted) ** 2)))
    return ModelError(rmse=rmse, dof=dof, additive=bool(observed.min() <= 0))
