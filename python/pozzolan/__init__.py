"""Strength equations for fly-ash mortar and stabilised soil, with Monte Carlo, on a SIMD engine.

>>> import pozzolan as pz
>>> round(pz.models.mortar_nlr(w_c=0.5, age=28, fly_ash=20), 1)
33.7
"""

from typing import TYPE_CHECKING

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
from .exports import on_first_use
from .machine import __version__, info

if TYPE_CHECKING:
    from .catalogue import models
    from .design import (
        characteristic_strength,
        front,
        optimize,
        reliability,
        replacement_ratio,
        required_mean_strength,
        sensitivity,
        shapley,
        sweep,
    )
    from .formats import load
    from .learning import (
        calibrate,
        compare,
        cross_validate,
        describe,
        drop_one,
        fit,
        kfold,
        metrics,
        split,
        train,
    )
    from .model import Model, ModelError
    from .uncertainty import (
        Beta,
        Empirical,
        Gamma,
        Gumbel,
        LogNormal,
        Normal,
        Triangular,
        Uniform,
        Weibull,
        propagate,
    )
else:
    __getattr__, __dir__ = on_first_use(
        __name__,
        {
            "model": "Model ModelError",
            "catalogue": "models",
            "uncertainty": "propagate Normal LogNormal Uniform Triangular Weibull Gamma Gumbel Beta Empirical",
            "design": "sensitivity shapley reliability optimize front sweep replacement_ratio "
            "characteristic_strength required_mean_strength",
            "learning": "metrics describe compare split kfold cross_validate drop_one fit calibrate train",
            "formats": "load",
            **dict.fromkeys(["estimators", "plots", "report", "tables"], ""),
        },
    )

__all__ = [
    "Beta",
    "Empirical",
    "FitError",
    "FormatError",
    "FormulaError",
    "Gamma",
    "Gumbel",
    "InfeasibleError",
    "InputError",
    "LogNormal",
    "Model",
    "ModelError",
    "Normal",
    "OutsideError",
    "OutsideWarning",
    "PozzolanError",
    "PozzolanWarning",
    "SamplingWarning",
    "TableError",
    "Triangular",
    "UndefinedError",
    "Uniform",
    "Weibull",
    "__version__",
    "calibrate",
    "characteristic_strength",
    "compare",
    "cross_validate",
    "describe",
    "drop_one",
    "fit",
    "front",
    "info",
    "kfold",
    "load",
    "metrics",
    "models",
    "optimize",
    "propagate",
    "reliability",
    "replacement_ratio",
    "required_mean_strength",
    "sensitivity",
    "shapley",
    "split",
    "sweep",
    "train",
]
