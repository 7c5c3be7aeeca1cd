"""Pearson's correlation between results."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from ...datatypes import Array, Floats
from ...formula.graph import Node
from ..results import Results
from ..run import simulate
from ..sampling import Sampling
from .graph import JointGraphs
from .problem import JointProblem
from .sums import Estimate, in_chunks, replicate_means, standard_error

#: Without a number of draws, they are quadrupled until the standard error is within this.
_ALLOWED_ERROR, _ROUNDS = 0.001, (1024, 4096, 2**14, 2**16, 2**18, 2**20)
#: An error above this after the last round shows that a few draws decide the figure.
_ROUGH_ERROR = 0.005


def correlation(
    problem: JointProblem,
    marginals: Mapping[str, Results[Array]],
    sampling: Sampling,
    threads: int,
    names: tuple[str, str],
) -> Estimate:
    """Return it for each row. It is NaN where either result is constant, or has no sd."""
    pair = {name: marginals[name] for name in names}
    found = Estimate(*np.full((2, problem.rows), np.nan))
    recipe = partial(_products, tuple(pair))
    varies = np.all([each.values.std > 0 for each in pair.values()], axis=0)
    blind = np.zeros(problem.rows, bool)
    for chunk in in_chunks(np.flatnonzero(varies), problem):
        rows = chunk
        for draws in _ROUNDS if sampling.adaptive else [sampling.draws]:
            settings = [
                figure[rows] for each in pair.values() for figure in (each.values.mean, each.values.std)
            ]
            design = Sampling(sampling.method, sampling.seed, draws)
            means = replicate_means(problem, (correlation, *pair), recipe, settings, rows, design, threads)
            found.value[rows], found.error[rows] = pearson(means)
            # Each variance should come out as 1. If it does not, the draws have missed a rare part of it.
            own = np.array(
                [2 * marginals[name].errors.std[rows] / marginals[name].values.std[rows] for name in names]
            )
            misses = np.abs(means[2:4].mean(axis=-1) - 1) - 4 * np.hypot(standard_error(means[2:4]), own)
            blind[rows] = (misses > _ALLOWED_ERROR).any(axis=0)
            if not len(rows := rows[blind[rows] | ~(found.error[rows] <= _ALLOWED_ERROR)]):
                break
    rows = np.flatnonzero(blind | (found.error > _ROUGH_ERROR))
    if sampling.adaptive and len(pair) == 2 and len(rows):
        found.value[rows], found.error[rows] = _from_variances(problem, pair, rows, sampling, threads)
    return found


def _from_variances(
    problem: JointProblem, pair: Mapping[str, Results[Array]], rows: Array, sampling: Sampling, threads: int
) -> Estimate:
    """The default estimator finds rare regions. So ask it for the sd of the standardised sum, and of the difference."""
    with np.errstate(all="ignore"):
        (first, a), (second, b) = ((name, 1 / each.values.std) for name, each in pair.items())
    sampling = sampling._replace(levels=(), wrt=())
    runs = [
        simulate(problem.weighted_sum({first: a, second: sign * b}), sampling, threads=threads, rows=rows)
        for sign in (1, -1)
    ]
    (plus, minus), (plus_error, minus_error) = (
        [each.values.std for each in runs],
        [each.errors.std for each in runs],
    )
    total = plus**2 + minus**2
    error = 4 * plus * minus * np.hypot(minus * plus_error, plus * minus_error) / total**2
    return Estimate((plus**2 - minus**2) / total, error)


def pearson(means: Floats) -> Estimate:
    """From the replicates' means of a, b, a², b² and ab. Both a and b must be nearly centred."""
    a, b, aa, bb, ab = means.mean(axis=-1, keepdims=True)
    with np.errstate(all="ignore"):
        variances = aa - a * a, bb - b * b
        scale = np.sqrt(variances[0] * variances[1])
        value = np.clip((ab - a * b) / scale, -1, 1)
        influence = means[4] / scale - value / 2 * (means[2] / variances[0] + means[3] / variances[1])
    return Estimate(value[..., 0], standard_error(influence))


def _products(names: tuple[str, ...], graphs: JointGraphs, settings: Sequence[Node]) -> list[Node]:
    outcomes = graphs.outcomes_of_uniforms()
    scaled = [
        (outcomes[name].trimmed - mean) * (1 / sd)
        for name, mean, sd in zip(names, settings[::2], settings[1::2], strict=True)
    ]
    a, b = scaled[0], scaled[-1]
    return [a, b, a * a, b * b, a * b]
