"""From prediction to decision: which inputs matter, how likely failure is, and which mix to use."""

from typing import TYPE_CHECKING

from ..exports import on_first_use

if TYPE_CHECKING:
    from .codes import AciRules as AciRules
    from .codes import characteristic_strength as characteristic_strength
    from .codes import required_mean_strength as required_mean_strength
    from .effects import Shapley as Shapley
    from .effects import shapley as shapley
    from .failure import Reliability as Reliability
    from .failure import reliability as reliability
    from .optimization import front as front
    from .optimization import optimize as optimize
    from .optimum import Front as Front
    from .optimum import Optimum as Optimum
    from .replacement import Replacement as Replacement
    from .replacement import replacement_ratio as replacement_ratio
    from .sobol import Sensitivity as Sensitivity
    from .sobol import sensitivity as sensitivity
    from .sweeps import Sweep as Sweep
    from .sweeps import sweep as sweep
else:
    # No module may share a name with a function, which it would then hide.
    __getattr__, __dir__ = on_first_use(
        __name__,
        {
            "sobol": "sensitivity Sensitivity",
            "effects": "shapley Shapley",
            "failure": "reliability Reliability",
            "optimization": "optimize front",
            "optimum": "Optimum Front",
            "sweeps": "sweep Sweep",
            "replacement": "replacement_ratio Replacement",
            "codes": "characteristic_strength required_mean_strength AciRules",
        },
    )
