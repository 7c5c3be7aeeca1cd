"""The true figures of many rows, by quadrature or in closed form, and how far `propagate` is from them."""

import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import special, stats

import pozzolan as pz

LEVELS = (1e-4, 0.05, 0.5, 0.95)


class Rows(NamedTuple):
    """A call, with the true mean, sd and probability; `miss` gives the error of an estimated quantile."""

    model: pz.Model
    inputs: dict
    below: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    probability: np.ndarray
    miss: object

    def run(self, **options):
        with warnings.catch_warnings(action="ignore", category=pz.OutsideWarning):
            return pz.propagate(self.model, self.inputs, below=self.below, **{"quantiles": LEVELS} | options)

    def compare(self, result):
        """For each figure, every row's error over the stated accuracy, and over its own standard error."""

        def of_location(value):
            return np.where(np.abs(value) < self.std, 0.005 * self.std, 0.001 * np.abs(value))

        rarer = np.minimum(self.probability, 1 - self.probability)
        found = {
            "mean": (result.mean - self.mean, of_location(self.mean), result.stderr.mean),
            "std": (result.std - self.std, 0.005 * self.std, result.stderr.std),
            "probability": (
                result.probability - self.probability,
                np.clip(0.02 * rarer, 2e-8, 0.001),
                result.stderr.probability,
            ),
        }
        for level in result.levels:
            value = result.quantile(level)
            found[level] = self.miss(level, value), of_location(value), result.stderr.quantile(level)
        return {
            name: (np.abs(error) / stated, np.abs(error) / (own + 1e-4 * stated))
            for name, (error, stated, own) in found.items()
        }


def panels(breaks, width, nodes=4):
    """Gauss–Legendre scores and normal weights for each row, in panels that end at that row's `breaks`."""
    even = np.arange(-7.5, 7.5 + width / 2, width)
    edges = np.sort(np.hstack([np.tile(even, (len(breaks), 1)), np.clip(breaks, -7.5, 7.5)]))
    places, weights = np.polynomial.legendre.leggauss(nodes)
    half = np.diff(edges)[..., None] / 2
    scores = edges[:, :-1, None] + half * (1 + places)
    return scores.reshape(len(edges), -1), (half * weights * stats.norm.pdf(scores)).reshape(len(edges), -1)


def guarded(model, values):
    """The equation with its inputs held at their floors and, if it has a pole, its divisor and result held."""
    values = {name: np.maximum(value, model.quantities[name].floor) for name, value in values.items()}
    stage = model.stages[0]
    if model.name == "mortar_mep":
        gap = values["age"] - 15 * values["w_c"] ** 2
        values["age"] = 15 * values["w_c"] ** 2 + np.copysign(np.maximum(np.abs(gap), 0.027), gap)
    result = model(**values, outside="extrapolate")
    return np.clip(result, 0, stage.cap) if stage.poles else result


def with_error(model, medians, scatter, breaks, rng, width=0.75):
    """Rows in which one or two inputs have normal `scatter`, and the equation is rough at `breaks` in them."""
    valid = np.asarray(model.check(**medians).valid)
    medians = {name: value[valid] for name, value in medians.items()}
    count = valid.sum()
    values, weights = {name: value[:, None, None] for name, value in medians.items()}, np.ones((count, 1, 1))
    for axis, (name, sd) in enumerate(scatter.items()):
        places = np.broadcast_to(breaks.get(name, [0.0]), (len(valid), np.shape(breaks.get(name, [0.0]))[-1]))
        scores, masses = panels((places[valid] - medians[name][:, None]) / sd, 1.5 if axis else width, 6)
        values[name] = values[name] + sd * np.expand_dims(scores, 2 - axis)
        weights = weights * np.expand_dims(masses, 2 - axis)
    centres, weights = guarded(model, values).reshape(count, -1), weights.reshape(count, -1)
    weights /= weights.sum(axis=1, keepdims=True)

    typical, error = guarded(model, medians), model.stages[0].error
    assert not error.additive
    scale = np.sqrt(np.log1p((model.error_std(**medians) / typical) ** 2))[:, None]
    score = stats.t(error.dof) if error.dof else stats.norm()
    cut = score.isf(5e-4) if error.dof else 9
    places, masses = np.polynomial.legendre.leggauss(64)
    masses = masses * score.pdf(cut * places)
    factors = np.exp(scale * cut * places - scale**2 / 2)
    mean, square = ((weights * centres**k).sum(axis=1) * (factors**k @ masses) / masses.sum() for k in (1, 2))
    with np.errstate(divide="ignore"):
        logs = np.log(np.maximum(centres, 0)) - scale**2 / 2

    def chance(threshold):
        x = (np.log(np.maximum(threshold, 1e-300))[:, None] - logs) / scale
        return (weights * (special.stdtr(error.dof, x) if error.dof else special.ndtr(x))).sum(axis=1)

    def miss(level, value):
        """One secant step to the true quantile. At 0, where a guard may hold many draws, it is exact."""
        here = chance(value)
        step = (here - level) * 1e-5 * value / (chance(value * (1 + 1e-5)) - here + 1e-300)
        return np.where(value > 0, step, np.where(here >= level, 0, np.inf))

    below = typical * np.exp(scale[:, 0] * score.ppf(10 ** rng.uniform(-6, -0.01, count)))
    inputs = medians | {name: pz.Normal(medians[name], sd) for name, sd in scatter.items()}
    return Rows(model, inputs, below, mean, np.sqrt(square - mean**2), chance(below), miss)


def mixes(count, rng, **given):
    usual = {"w_c": (0.3, 0.7), "age": (14, 90), "fly_ash": (0, 50)}
    return {name: given.get(name, rng.uniform(*ends, count)) for name, ends in usual.items()}


def nlr(count, rng):
    breaks = {"fly_ash": [0, 1e-4, 1e-3, 0.01, 0.1, 0.5]}
    return with_error(
        pz.models.mortar_nlr, mixes(count, rng), {"w_c": 0.02, "fly_ash": 1.5}, breaks, rng, 1.5
    )


def lab_tests():
    table = np.genfromtxt(
        Path(__file__).parents[2] / "examples/lab.csv", delimiter=",", names=True, dtype=None
    )
    return {name: table[name] for name in table.dtype.names}


def calibrated(count, rng):
    lab = pz.calibrate(pz.models.mortar_nlr, lab_tests(), target="strength", group="mix")
    return with_error(lab, mixes(count, rng), {"w_c": 0.02}, {}, rng)


@cache
def lab_process():
    return pz.train("gp", lab_tests(), "strength", group="mix")


def process(count, rng):
    """Half the rows lie on a tested mix, where the distance to it has a cusp and its kernel has none."""
    tested = {name: column[rng.integers(len(column), size=count)] for name, column in lab_tests().items()}
    between = mixes(count, rng, w_c=rng.uniform(0.35, 0.6, count), fly_ash=rng.uniform(0, 30, count))
    medians = {name: np.where(np.arange(count) % 2, tested[name], between[name]) for name in between}
    return with_error(lab_process(), medians, {"w_c": 0.02}, {}, rng, 0.25)


def m5p_near_splits(count, rng):
    def beside(split, sd):
        return split + sd * rng.uniform(-5, 5, count)

    medians = mixes(
        count, rng, w_c=beside(0.405, 0.02), age=rng.uniform(3, 10, count), fly_ash=beside(2.5, 0.5)
    )
    breaks = {"w_c": [0.405], "fly_ash": [0, 2.5]}
    return with_error(pz.models.mortar_m5p, medians, {"w_c": 0.02, "fly_ash": 0.5}, breaks, rng, 1.5)


def mep_near_the_pole(count, rng):
    age = rng.uniform(2, 7, count)
    medians = mixes(count, rng, age=age, w_c=np.sqrt(age / 15) + 0.02 * rng.uniform(-6, 6, count))
    gaps = np.geomspace(0.027, 1, 60)
    breaks = {"w_c": np.sqrt((age[:, None] + np.concatenate([-gaps, [0], gaps])) / 15)}
    return with_error(pz.models.mortar_mep, medians, {"w_c": 0.02}, breaks, rng, 0.25)


def soil(count, rng):
    model = pz.models.soil_gep
    medians = {name: np.full(count, each.mean) for name, each in model.quantities.items()}
    for name, ends in {"water": (60, 170), "cement": (6, 30), "age": (7, 90)}.items():
        medians[name] = rng.uniform(*ends, count)
    breaks = {"cement": (medians["age"] + 17.103)[:, None] + [-0.3, -0.03, -0.003, 0, 0.003, 0.03, 0.3]}
    return with_error(model, medians, {"cement": 0.8, "water": 4}, breaks, rng)


def correlation(name):
    """A flexural or splitting strength, from a compressive one that may reach its floor and leave its range."""

    def family(count, rng):
        medians, breaks = {"strength": rng.uniform(6, 84, count)}, {"strength": [0, 1e-3, 0.01, 0.1, 0.5]}
        return with_error(pz.models[name], medians, {"strength": 2.5}, breaks, rng)

    family.__name__ = name
    return family


def without_error(formula, inputs, truth, rng):
    """Rows whose result has the distribution `truth`, with thresholds in both tails."""
    count = len(truth.mean())
    tails = 10 ** rng.uniform(-6, -0.3, count)
    probability = np.where(rng.random(count) < 0.7, tails, 1 - tails)
    return Rows(
        pz.Model(formula), inputs, truth.ppf(probability), truth.mean(), truth.std(), probability,
        lambda level, value: value - truth.ppf(level),
    )  # fmt: skip


def margin(count, rng):
    mean, sd = rng.uniform(25, 60, count), rng.uniform(1, 6, count)
    inputs = {"r": pz.Normal(mean, sd), "s": pz.Normal(25, 3)}
    return without_error("r - s", inputs, stats.norm(mean - 25, np.hypot(sd, 3)), rng)


def product(count, rng):
    cov = rng.uniform(0.02, 0.4, count)
    inputs = {"a": pz.LogNormal(2, 2 * cov), "b": pz.LogNormal(3, 0.3), "c": pz.LogNormal(1, 0.15)}
    a, b, c = np.log1p(cov**2), np.log1p(0.01), np.log1p(0.0225)
    truth = stats.lognorm(np.sqrt(a + 4 * b + c), scale=18 * np.exp(-a / 2 - b + c / 2))
    return without_error("a * b**2 / c", inputs, truth, rng)


def weakest_of_three(count, rng):
    """Each input is a way to fail, and the gradient at the medians shows only one."""
    scale = rng.uniform(20, 24, count)
    inputs = {"a": pz.Weibull(12, scale), "b": pz.Weibull(12, 22), "c": pz.Weibull(12, 25)}
    truth = stats.weibull_min(12, scale=(scale**-12 + 22.0**-12 + 25.0**-12) ** (-1 / 12))
    return without_error("min(a, b, c)", inputs, truth, rng)


def sum_of_gammas(count, rng):
    scale = rng.uniform(1, 3, count)
    inputs = {f"x{k}": pz.Gamma(6, scale) for k in range(8)}
    return without_error(" + ".join(inputs), inputs, stats.gamma(48, scale=scale), rng)


def squares(count, rng):
    """The lower tail is a small disc, and the upper one a ring."""
    offset = rng.uniform(0.01, 3, count)
    inputs = {"x": pz.Normal(offset, 1), "y": pz.Normal(0, 1)}
    return without_error("x**2 + y**2", inputs, stats.ncx2(2, offset**2), rng)


FAMILIES = [
    nlr, calibrated, process, m5p_near_splits, mep_near_the_pole, soil,
    *(correlation(name) for name in pz.models if name.startswith(("flexural", "splitting"))),
    margin, product, weakest_of_three, sum_of_gammas, squares,
]  # fmt: skip
