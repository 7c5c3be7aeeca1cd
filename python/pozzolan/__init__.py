"""Strength equations for fly-ash mortar and stabilised soil, with Monte Carlo, on a SIMD engine.

>>> import pozzolan as pz
>>> round(pz.models.mortar_nlr(w_c=0.5, age=28, fly_ash=20), 1)
33.7
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import (
    FitError,
    FormatError,
    FormulaError,
    InfeasibleError,
    InputError,
    OutsideError,
    OutsideWarning,
    PozzolanError,
    PozzolanWarning,
    SamplingWarning,
    TableError,
    UndefinedError,
)
from .machine import __version__, info

# Everything else loads on first use.
_HOMES = {
    "model": "Model ModelError",
    "catalogue": "models",
    "uncertainty": "propagate Normal LogNormal Uniform Triangular Weibull Gamma Gumbel Beta Empirical",
    "design": "sensitivity shapley reliability optimize front sweep replacement_ratio characteristic_strength "
    "required_mean_strength",
    "learning": "metrics describe compare split kfold cross_validate drop_one fit calibrate train",
    "formats": "load",
}
_HOME = {name: package for package, names in _HOMES.items() for name in names.split()}
_PACKAGES = {*_HOMES, "estimators", "plots", "report", "tables"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _PACKAGES:
            return import_module(f".{name}", __name__)
        if name not in _HOME:
            raise AttributeError(f"module 'pozzolan' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f".{_HOME[name]}", __name__), name)
        return value
