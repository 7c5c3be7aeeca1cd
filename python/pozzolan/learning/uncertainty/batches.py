"""What the errors of one batch have in common, at one age and across ages."""

import numpy as np

from ...datatypes import Floats
from ...model.stage import BatchCorrelation
from ..data.dataset import Dataset
from ..data.groups import sampler

SHARES = np.linspace(0.025, 0.975, 20)
LENGTHS = np.geomspace(0.5, 64, 15)
#: The prior of the length, in log age, is lognormal with this median and this sd of its logarithm.
USUAL_LENGTH, LENGTH_SD = 5.0, 1.0
#: A test is paired with at most this many others of its batch.
MOST_PARTNERS = 12


def batch_correlation(data: Dataset, scores: Floats) -> BatchCorrelation | None:
    """Return the posterior mean under the pairwise likelihood (Varin, Reid and Firth, 2011) of held-out scores.

    The answer is None unless some batch was tested at two ages.
    """
    if (age := data.varying_age) is None or data.batches.max() + 1 == len(data):
        return None
    order = np.lexsort([sampler().random(len(data)), data.batches])
    sizes = np.bincount(data.batches)
    partners = range(1, min(MOST_PARTNERS + 1, sizes.max()))
    first = np.concatenate([order[:-step] for step in partners])
    second = np.concatenate([order[step:] for step in partners])
    together = data.batches[first] == data.batches[second]
    first, second = first[together], second[together]
    log_ages = np.log(np.maximum(data.columns[age], 1e-300))
    lags = np.abs(log_ages[first] - log_ages[second])
    if not lags.any():
        return None

    # Each test is in several pairs, which together must count it once.
    weights = 1 / np.minimum(sizes[data.batches[first]] - 1, MOST_PARTNERS * 2)
    squares = (scores[first] ** 2 + scores[second] ** 2) / 2
    variance = weights @ squares / weights.sum() or 1.0
    distinct, kinds = np.unique(lags.round(1), return_inverse=True)
    counts, squares, products = (
        np.bincount(kinds, weights * each)
        for each in (1.0, squares / variance, scores[first] * scores[second] / variance)
    )
    r = SHARES[:, None, None] * np.exp(-distinct / LENGTHS[:, None])
    log_density = -(counts * np.log(1 - r**2) / 2 + (squares - r * products) / (1 - r**2)).sum(axis=-1)
    log_density -= np.log(LENGTHS / USUAL_LENGTH) ** 2 / (2 * LENGTH_SD**2)
    density = np.exp(log_density - log_density.max())
    density /= density.sum()
    share, length = density.sum(axis=1) @ SHARES, np.exp(density.sum(axis=0) @ np.log(LENGTHS))
    return BatchCorrelation(age, round(float(share), 3), round(float(length), 3))
