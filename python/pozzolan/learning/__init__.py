"""Learning from a laboratory's own tests. Whatever is learnt is an ordinary `Model`."""

from typing import Any

from pozzolan.learning.scores import Metrics, metrics
from pozzolan.learning.splits import Split, kfold, split

__all__ = ["Metrics", "Split", "kfold", "metrics", "split"]


def __getattr__(name: str) -> Any:
    if name != "train":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pozzolan.learning.training import train

    return train
