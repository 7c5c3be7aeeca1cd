"""From prediction to decision: which inputs matter, how likely failure is, and which mix to use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Each name loads on first use. No module may share a name with a function, which it would then hide.
_HOMES = {
    "sobol": "sensitivity Sensitivity",
    "effects": "shapley Shapley",
    "failure": "reliability Reliability",
    "optimization": "optimize front",
    "optimum": "Optimum Front",
    "sweeps": "sweep Sweep",
    "replacement": "replacement_ratio Replacement",
    "codes": "characteristic_strength required_mean_strength AciRules",
}
_HOME = {name: module for module, names in _HOMES.items() for name in names.split()}

if TYPE_CHECKING:
    from .codes import AciRules as AciRules
    from .codes import characteristic_strength as characteristic_strength
    from .codes import required_mean_strength as required_mean_strength
    from .optimization import front as front
    from .optimization import optimize as optimize
    from .optimum import Front as Front
    from .optimum import Optimum as Optimum
    from .replacement import Replacement as Replacement
    from .replacement import replacement_ratio as replacement_ratio
    from .sweeps import Sweep as Sweep
    from .sweeps import sweep as sweep
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f".{_HOME[name]}", __name__), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOME})
