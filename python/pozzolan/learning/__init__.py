"""Learning from a laboratory's own tests. Whatever is learnt is an ordinary `Model`."""

from typing import TYPE_CHECKING

from pozzolan.exports import on_first_use
from pozzolan.learning.calibration import calibrate
from pozzolan.learning.description import Description, describe
from pozzolan.learning.fitting import fit
from pozzolan.learning.scores import Metrics, metrics
from pozzolan.learning.splits import Split, kfold, split
from pozzolan.learning.validation import Comparison, Validation, compare, cross_validate, drop_one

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
    from pozzolan.learning.training import train
else:
    __getattr__, __dir__ = on_first_use(__name__, {"training": "train"})
