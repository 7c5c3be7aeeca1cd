"""Whether a model's stated error holds: where tests fall in its predictive distribution."""

import warnings

import numpy as np

from ...datatypes import Floats
from ...errors import PozzolanWarning
from ...model import Model
from ..data.dataset import Dataset
from ..uncertainty.predictive import completed, ranks


def bare_predictions(model: Model, data: Dataset) -> Floats:
    return np.asarray(model(data.columns, outside="extrapolate"), dtype=np.float64)


def predictions_and_ranks(model: Model, data: Dataset) -> tuple[Floats, Floats]:
    """Return the bare results, and the probability of a result below each test. With no error, that is NaN."""
    *earlier, last = model.stages
    columns = {name: data.columns[name] for name in model.inputs}
    if any(stage.error for stage in earlier):
        from ...montecarlo import propagate

        with warnings.catch_warnings(action="ignore", category=PozzolanWarning):
            shares = propagate(model, columns, below=data.y, n=1024, outside="extrapolate").probability
        predicted = bare_predictions(model, data)
        return predicted, completed(np.asarray(shares), data.y, predicted)
    if last.error is None:
        return bare_predictions(model, data), np.full(len(data), np.nan)
    predicted, sds = model.value_and_error_std(columns, outside="extrapolate")
    return predicted, ranks(data.y, predicted, sds, last.error)


def coverage(shares: Floats) -> dict[str, float]:
    """Return the shares of tests inside the 90% interval and under the 5% fractile, from their `ranks`."""
    if np.isnan(shares).any():
        return {"coverage": np.nan, "below_q05": np.nan}
    inside = (shares >= 0.05) & (shares <= 0.95)
    return {"coverage": float(inside.mean()), "below_q05": float((shares < 0.05).mean())}
