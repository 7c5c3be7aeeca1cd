"""The posterior mean and sd as formulas."""

from typing import NamedTuple

import numpy as np

from ...datatypes import Floats, Indices
from ..data.groups import mix_codes, representatives
from ..uncertainty.axes import linear_formula
from .regression import Mean
from .variance import Variance

#: This is added to each squared distance, so that rounding cannot make one negative and its root has a slope.
_JITTER = 1e-8


class Formulas(NamedTuple):
    mean: str
    #: The sd of a new test, over the names that `mean` defines.
    sd: str
    #: The name that `mean` gives its result.
    result: str


def _mix_codes(mean: Mean) -> Indices:
    features = mean.centres.features
    return mix_codes(features.T) if features.size else np.zeros(len(features), np.intp)


def mixes_of(mean: Mean) -> Floats:
    """Return the distinct rows of features among the centres."""
    return mean.centres.features[representatives(_mix_codes(mean))]


def formulas(mean: Mean, variance: Variance, typical: float) -> Formulas:
    """Write what `Scale.moments` computes, with `typical` as it is there."""
    features, scale = mean.kernel.features, mean.trend.scale
    own, lines = features.prefix, []
    level = repr(scale.centre)
    if mean.trend.stage:
        # A trend's formula ends in an expression on a line of its own.
        *lines, result = mean.trend.stage.formula.split("\n")
        lines.append(f"{own}trend = {result}")
        level = f"sqrt(max({own}trend, {scale.least!r}))" if scale.is_root else f"{own}trend"
    kernel_lines, distances, terms = _kernel_terms(mean)
    basis = zip(mean.basis_weights * features.basis_sizes, features.basis_formulas, strict=True)
    lines += [
        *features.lines,
        *kernel_lines,
        f"{own}kernels = {terms}",
        f"{own}basis = {linear_formula(basis)}",
    ]
    value = f"{level} + {scale.sd!r}*({own}kernels + {own}basis)"
    sd_lines = variance._replace(weights=variance.weights * scale.sd**2).lines(
        features, distances, f"{own}variance"
    )
    if scale.is_root:
        lines.append(f"{own}result = max({value}, 0)**2 + {scale.sd**2 * typical!r}")
        sd_lines.append(f"sqrt({own}variance*(4*{own}result + 2*{own}variance))")
    else:
        lines.append(f"{own}result = {value}")
        sd_lines.append(f"sqrt({own}variance)")
    return Formulas("\n".join(lines), "\n".join(sd_lines), f"{own}result")


def _kernel_terms(mean: Mean) -> tuple[list[str], list[str], str]:
    """Return lines, the names of the distances to the mixes, and the weighted sum of the kernels.

    The tests of one mix share its distance, and those of one age share their correlation in age.
    """
    kernel, features, settings = mean.kernel, mean.kernel.features, mean.kernel.settings
    own = features.prefix
    ages, of_age = np.unique(mean.centres.log_ages, return_inverse=True)
    mixes = mixes_of(mean)
    weights = np.zeros((len(mixes), len(ages)))
    np.add.at(weights, (_mix_codes(mean), of_age), mean.weights)

    lines, by_age = [], [""]
    if features.age:
        by_age = [f"{own}a{place}" for place in range(1, len(ages) + 1)]
        for name, age in zip(by_age, ages, strict=True):
            lag = f"{kernel.age_rate:.8g}*abs({linear_formula([(1, features.age_name), (-age, '')], 10)})"
            lines += [f"{name}_lag = {lag}", f"{name} = (1 + {name}_lag)*exp(-{name}_lag)"]

    scaled = [f"{own}{place}" for place in range(1, len(features.names) + 1)]
    lines += [
        f"{name} = {rate!r}*{each}"
        for name, rate, each in zip(scaled, kernel.rates.tolist(), features.names, strict=True)
    ]
    lines.append(f"{own}norm = {linear_formula((1, f'{name}**2') for name in scaled)}")
    distances = [f"{own}r{place}" for place in range(1, len(mixes) + 1)]
    terms = [linear_formula(zip(settings.age**2 * weights.sum(axis=0), by_age, strict=True))]
    for name, centre, own_weights in zip(distances, (mixes * kernel.rates).round(6), weights, strict=True):
        # In this form a squared distance takes one multiply-add a feature.
        square = [(1, f"{own}norm"), (centre @ centre + _JITTER, ""), *zip(-2 * centre, scaled, strict=True)]
        lines.append(f"{name} = sqrt({linear_formula(square, 14)})")
        weight = [
            (settings.mix**2 * own_weights.sum(), ""),
            *zip(settings.mix_by_age**2 * own_weights, by_age, strict=True),
        ]
        terms.append(f"(1 + {name})*exp(-{name})*({linear_formula(weight)})")
    return lines, distances, " + ".join(terms)
