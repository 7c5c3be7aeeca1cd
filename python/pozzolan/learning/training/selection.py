"""Choosing one equation from a front, by the tests that it was fitted to."""

from collections.abc import Sequence

import numpy as np

from ..data.dataset import Dataset
from ..uncertainty.residuals import relative_sd, significant_crossover
from .equation import Equation

# The core's search uses the same two numbers.
#: No test repeats to this share of the variance.
LEAST_SCATTER = 1e-5
#: A search among 10⁴ forms or more explains up to this many times the variance of one test by chance.
GAIN_BY_CHANCE = 20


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
    errors = np.mean(((predicted - data.y) ** 2 + LEAST_SCATTER * data.y.var()) / sds, axis=1)
    nodes = np.array([each.nodes for each in front])
    costs = errors / (1 - penalty * (nodes - 1) / len(data)) ** 2
    # The first is the relative standard error of a mean square. Many tests tell closer equations apart.
    noise = min(np.sqrt(2 / len(data)), GAIN_BY_CHANCE / len(data))
    close = front[int(np.argmax(costs <= (1 + noise) * costs.min())) :]
    return next((each for each in close if each.is_preferred), close[0])
