"""Choosing one equation from a front, by the tests that it was fitted to."""

from collections.abc import Sequence

import numpy as np

from ... import _core
from ..data.dataset import Dataset
from ..uncertainty.residuals import relative_sd, significant_crossover
from .equation import Equation


def shortest_within_noise(front: Sequence[Equation], data: Dataset, penalty: float) -> Equation:
    """Choose by the one-standard-error rule (Breiman et al.), on the errors of generalised cross-validation.

    A longer sum of power products is chosen if the core found that the tests favour it.
    """
    if len(front) == 1:
        return front[0]
    predicted = np.array([each.predict(data) for each in front])
    # If the scatter grows with the result, the noise of the strongest tests must not decide. Dividing by
    # the variance would go too far, since the constants were fitted with equal weights.
    sds = relative_sd(predicted[-1], significant_crossover(data.y - predicted[-1], predicted[-1]))
    errors = np.mean(((predicted - data.y) ** 2 + _core.training.LEAST_SCATTER * data.y.var()) / sds, axis=1)
    nodes = np.array([each.nodes for each in front])
    costs = errors / (1 - penalty * (nodes - 1) / len(data)) ** 2
    close = front[int(np.argmax(costs <= _core.training.noise(len(data)) * costs.min())) :]
    return next((each for each in close if each.is_preferred), close[0])
