"""From the inputs' distributions to the random dimensions that are drawn for them."""

from collections.abc import Mapping

from .base import Distribution
from .empirical import PairedColumn, PairedRows


def dimensions(distributions: Mapping[str, Distribution]) -> dict[str, Distribution]:
    """Return what to draw, in order. `Distribution.graphs` turns each draw into the inputs' values.

    A random parameter is a dimension such as "load.mean", before its input. The columns of one paired sample
    are one dimension, such as "clay & sand".
    """
    found: dict[str, Distribution] = {}
    for name, distribution in distributions.items():
        if isinstance(distribution, PairedColumn):
            columns = {
                other: each
                for other, each in distributions.items()
                if isinstance(each, PairedColumn) and each.source is distribution.source
            }
            if name == next(iter(columns)):
                found[" & ".join(columns)] = PairedRows(columns) if len(columns) > 1 else distribution
            continue
        if distribution.parents:
            found |= dimensions({f"{name}.{own}": parent for own, parent in distribution.parents.items()})
        found[name] = distribution
    return found
