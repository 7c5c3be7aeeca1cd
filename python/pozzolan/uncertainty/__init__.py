"""Uncertain inputs through a model, by Monte Carlo.

problem.py reads the inputs, outcome.py makes one graph from draws to result, plan.py cuts that into tapes
and runs them, judge.py rules on what came out, and result.py shows it.
"""

from .distributions import Gumbel, LogNormal, Normal, Triangular, Uniform, Weibull, scattered
from .law import Distribution
from .propagation import propagate
from .result import Propagation
from .tabulated import Beta, Empirical, Gamma

__all__ = [
    "Beta",
    "Distribution",
    "Empirical",
    "Gamma",
    "Gumbel",
    "LogNormal",
    "Normal",
    "Propagation",
    "Triangular",
    "Uniform",
    "Weibull",
    "propagate",
    "scattered",
]
