"""The error of a fold's model, without compiling that model.

Compiling takes several times as long as a fit. But the folds' errors differ only in their numbers, so one program
serves them all.
"""

import re
from functools import lru_cache

import numpy as np

from ...datatypes import Floats
from ...model import Model, ModelError
from ...model.shapes import unused_stem
from ..data.dataset import Dataset

#: A number and its sign, as `LocalShape` writes them. It is no part of a name, and no exponent.
_NUMBER = re.compile(r"(?:(?P<sign>[-+]) ?|(?<![\w.])(?<!\*\*))(?P<size>\d[\d.]*(?:e[-+]\d+)?)")


@np.errstate(all="ignore")
def error_sds(error: ModelError, data: Dataset, predicted: Floats, slopes: Floats | None = None) -> Floats:
    """As `Model.error_std`, if the local error is a `LocalShape` alone. `slopes` are in the error's parameters."""
    sds = np.maximum(error.rmse, error.cov * np.abs(predicted))
    variances = (sds * _factors(error.local, data) if error.local else sds) ** 2
    if slopes is not None:
        variances += np.einsum("ij,ij->i", slopes @ np.array(error.covariance), slopes)
    return np.sqrt(np.maximum(variances, 0))


def _factors(local: str, data: Dataset) -> Floats:
    stem = unused_stem("number", " ".join(data.inputs))
    numbers: dict[str, float] = {}

    def named(number: re.Match[str]) -> str:
        name = f"{stem}{len(numbers)}"
        numbers[name] = -float(number["size"]) if number["sign"] == "-" else float(number["size"])
        return f"+ {name}" if number["sign"] else name

    formula = _NUMBER.sub(named, local)
    model = _with_parameters(formula, data.inputs, tuple(numbers)).with_parameters(**numbers)
    return np.asarray(model(*data.x.T, outside="extrapolate"))


@lru_cache(maxsize=16)
def _with_parameters(formula: str, inputs: tuple[str, ...], names: tuple[str, ...]) -> Model:
    return Model(formula, dict.fromkeys(names, 1.0), inputs=inputs)
