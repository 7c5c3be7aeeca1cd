"""Learning from a laboratory's own tests. Whatever is learnt is an ordinary `Model`."""

from typing import TYPE_CHECKING

from ..exports import on_first_use
from .calibration import calibrate
from .description import Description, describe
from .fitting import fit
from .scores import Metrics, metrics
from .splits import Split, kfold, split
from .validation import Comparison, Validation, compare, cross_validate, drop_one

__all__ = [
    "Comparison",
    "Description",
    "Metrics",
    "Split",
    "Validation",
    "calibrate",
    "compare",
    "cross_validate",
    "describe",
    "drop_one",
    "fit",
    "kfold",
    "metrics",
    "split",
    "train",
]

if TYPE_CHECKING:
    from .training import train
else:
    __getattr__, __dir__ = on_first_use(__name__, {"training": "train"})
