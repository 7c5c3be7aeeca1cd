"""The trend: a given model, a law of strength, or none. It acts on the scale on which the process works."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...datatypes import Floats
from ...model.shapes import unused_stem
from ...model.stage import Quantity, Stage
from ...wording import unused
from ..calibration.parametric import ParametricFormula, bare_model
from ..calibration.prior import Prior, build_prior
from ..data.dataset import Dataset
from ..data.roles import Binder, words
from ..statistics import median

#: A trend is held at this share of the mean result, so that its square root has a slope.
LEAST_SHARE = 1e-4


class Scale(NamedTuple):
    """The process works on the standardised result or, if all results are positive, on its square root."""

    is_root: bool
    centre: float
    sd: float

    @classmethod
    def of(cls, measured: Floats) -> "Scale":
        values = np.sqrt(measured) if measured.min() > 0 else measured
        return cls(bool(measured.min() > 0), float(values.mean()), float(values.std()))

    @property
    def least(self) -> float:
        return LEAST_SHARE * self.centre**2

    def forward(self, results: Floats) -> Floats:
        return ((np.sqrt(results) if self.is_root else results) - self.centre) / self.sd

    def moments(self, mean: Floats, variance: Floats, typical: float) -> tuple[Floats, Floats]:
        """Return the result's mean and sd. The mean of a square takes the `typical` variance, to stay smooth."""
        mean, variance = self.centre + self.sd * mean, self.sd**2 * variance
        if not self.is_root:
            return mean, np.sqrt(variance)
        squared = np.maximum(mean, 0) ** 2 + self.sd**2 * typical
        return squared, np.sqrt(variance * (4 * squared + 2 * variance))


@dataclass(frozen=True)
class Trend:
    scale: Scale
    #: Without a prior, the trend is the mean.
    prior: Prior | None = None

    @property
    def stage(self) -> Stage | None:
        """The last line of its formula is an expression."""
        return self.prior.stage if self.prior else None

    @property
    def size(self) -> int:
        return len(self.prior.origin) if self.prior else 0

    def __call__(self, x: Floats, point: Floats) -> tuple[Floats, Floats]:
        """Return the trend on the scale of the process, and its slopes in the prior's coordinates."""
        if self.prior is None:
            return np.zeros(len(x)), np.zeros((len(x), 0))
        values, slopes = self.prior.evaluate(x, point)
        # A parameter that the tests cannot tell stays where it is.
        slopes *= self.prior.moving / self.scale.sd
        if self.scale.is_root:
            above, values = values > self.scale.least, np.maximum(values, self.scale.least)
            slopes *= (above / (2 * np.sqrt(values)))[:, None]
        return self.scale.forward(values), slopes

    def parameters(self, point: Floats) -> dict[str, float]:
        if self.prior is None:
            return {}
        return {**self.prior.stage.parameters, **self.prior.parametric.named(self.prior.values(point)[0])}


def given_trend(parent: Stage, data: Dataset) -> Trend:
    """Let a model move as it would in a calibration."""
    return Trend(Scale.of(data.y), build_prior(parent, data))


def default_trend(data: Dataset, binder: Binder | None) -> Trend:
    """Use the law of strength if the result is positive and does not rise with the water/binder ratio."""
    scale = Scale.of(data.y)
    if binder is None or not scale.is_root:
        return Trend(scale)
    ratios = bare_model(binder.ratio, data.inputs)(*data.x.T)
    if np.ptp(ratios) > 1e-9 and np.corrcoef(ratios, data.y)[0, 1] > 2 / np.sqrt(data.mixes):
        return Trend(scale)
    formula, priors = _law(data, binder, median(ratios))
    origin, widths, signed = map(np.array, zip(*priors.values(), strict=True))
    parameters = dict(zip(priors, origin.tolist(), strict=True))
    stage = Stage(formula, tuple(map(Quantity, data.inputs)), parameters=parameters, name="law")
    parametric, moving = ParametricFormula(stage, list(priors)), np.full(len(priors), True)
    return Trend(scale, Prior(stage, parametric, origin, widths, signed, moving, {}))


def _law(
    data: Dataset, binder: Binder, usual_ratio: float
) -> tuple[str, dict[str, tuple[float, float, bool]]]:
    """Write Abrams' law over an effective binder, times the age curve of EN 1992-1-1 with a free exponent.

    Each parameter comes with its prior: a value, an sd, and whether that sd is a share of the value.
    """
    priors: dict[str, tuple[float, float, bool]] = {}

    def parameter(name: str, value: float, sd: float, is_share: bool = True) -> str:
        name = unused(name, {*data.inputs, *priors})
        priors[name] = value, sd, is_share
        return name

    own, lines = unused_stem("law_", " ".join(data.inputs)), []
    if age := data.varying_age:
        ages = data.columns[age]
        in_hours = bool({"h", "hours"} & set(words(age))) or not (ages % 24).any()
        least = ages[ages > 0].min() / 100
        lines.append(f"{own}age = max({age}, {least:.4g})/{28 * 24 if in_hours else 28}")
    ratio = f"{binder.ratio}/{usual_ratio:.4g}"
    if binder.additions:
        terms = []
        for name, (share, factor) in binder.additions.items():
            ageing = f"*{own}age**{parameter(f'{name}_ageing', 0.2, 0.2, False)}" if age else ""
            terms.append(f"{parameter(f'{name}_efficiency', 1.2 * factor, 0.7)}{ageing}*{share}")
        shares = " - ".join(share for share, _ in binder.additions.values())
        # An addition reacts with the lime that cement sets free, so it does little without cement.
        activation = f"({own}cement + 0.02)/({own}cement + 0.02 + {parameter('activation', 0.1, 1)})"
        lines.append(f"{own}cement = max(1 - {shares}, 0)")
        ratio += f"/({own}cement + ({' + '.join(terms)})*{activation})"
    lines.append(f"{own}ratio = {ratio}")
    exponent = f"{parameter('water_effect', 1, 0.5)}*(1 - {own}ratio)"
    if age:
        rate = f"{parameter('age_effect', 0.5, 0.5)}*{own}ratio**{parameter('water_delay', 0, 0.5, False)}"
        exponent += f" + {rate}*(1 - {own}age**-{parameter('age_exponent', 0.35, 0.5)})"
    return "\n".join([*lines, f"{parameter('level', float(data.y.mean()), 2)}*exp({exponent})"]), priors
