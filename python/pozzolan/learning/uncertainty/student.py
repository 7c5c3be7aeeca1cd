"""Student's t distribution. scipy is imported on first use, since that takes longer than a fit."""

from functools import cache, lru_cache

import numpy as np

from ...datatypes import Floats, Value
from ...model import Model

#: From this many scores up, it pays to fit a polynomial that the engine runs many times as fast as scipy.
_MANY_SCORES = 4000
#: The polynomial gives either tail to eight digits for these degrees of freedom.
_FITTED_DOFS = (3, 1e7)


@lru_cache(maxsize=16)  # a model's parameters mostly share their degrees of freedom
def t_quantile(dof: float, probability: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(dof, probability))


def student_cdf(dof: Value, scores: Floats) -> Floats:
    low, high = _FITTED_DOFS
    if scores.size < _MANY_SCORES or not low <= np.min(dof) == np.max(dof) <= high:
        from scipy.special import stdtr

        return np.asarray(stdtr(dof, scores))
    from ...montecarlo.error_law import student_tail

    dof = float(np.min(dof))
    terms = student_tail(dof)
    return np.asarray(_cdf_model(len(terms))(scores, dof, *terms, outside="extrapolate"))


@cache
def _cdf_model(count: int) -> Model:
    """Undo what `student_tail` did to the tail, given the `count` terms of its polynomial."""
    terms = [f"c{power}" for power in range(count)]
    polynomial = " + place*(".join(terms) + ")" * (count - 1)
    formula = f"""
        size = min(abs(score), 1e150)
        place = 1 - 5/(size + 2.5)
        tail = ({polynomial}) / (size + 2.5) * exp(log1p(size**2/dof) * (1 - dof)/2)
        where(score < 0, tail, 1 - tail)
    """
    return Model(formula, inputs=["score", "dof", *terms])
