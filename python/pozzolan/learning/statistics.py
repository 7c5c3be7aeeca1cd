"""Small statistics that numpy lacks, or takes too long over."""

import math
from typing import SupportsFloat

import numpy as np

from ..datatypes import Floats


def rms(values: Floats) -> float:
    return math.sqrt(np.square(values).sum() / np.size(values))


def median(values: Floats) -> float:
    """As `np.median` for values that are not NaN, by the one kind of selection that numpy vectorises."""
    half = len(values) // 2
    ordered = np.partition(values, half)
    return float(ordered[half] if len(values) % 2 else (ordered[:half].max() + ordered[half]) / 2)


def ratio(top: SupportsFloat, bottom: SupportsFloat) -> float:
    return float(top) / float(bottom) if bottom else np.nan


def rounded(value: SupportsFloat, digits: int) -> float:
    """Keep so many significant digits, as for a number that a formula will show."""
    return float(f"{float(value):.{digits}g}")
