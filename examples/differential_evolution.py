"""scipy's differential evolution, a population a call: the least cement for a predicted 30 MPa at 7 days.

The M5P tree jumps between its leaves, so slopes are no guide to it.
"""

import numpy as np
from scipy.optimize import NonlinearConstraint, differential_evolution

import pozzolan as pz

model = pz.models.mortar_m5p
AGE, WANTED = 7, 30


def cement(x):
    """kg of cement for each kg of water. `x` has a column for each member of the population."""
    return (1 - x[1] / 100) / x[0]


def strength(x):
    # An invalid mix counts as having no strength: a NaN would pass for meeting the constraint.
    return np.array([model(x[0], AGE, x[1], outside=0)])


found = differential_evolution(
    cement,
    bounds=[model.bounds["w_c"], model.bounds["fly_ash"]],
    constraints=[
        NonlinearConstraint(strength, WANTED, np.inf),
        NonlinearConstraint(lambda x: model.margins(x[0], AGE, x[1]).T, 0, np.inf),
    ],
    vectorized=True,
    updating="deferred",
    polish=False,
    tol=1e-6,
    rng=0,
)
mix = {"w_c": found.x[0], "age": AGE, "fly_ash": found.x[1]}
print(f"w/c {mix['w_c']:.3f} with {mix['fly_ash']:.1f}% ash gives {model(**mix, outside='raise'):.1f} MPa")
# An optimiser finds a model's flaws: this mix is on the edge of a leaf. pz.optimize keeps clear of such cliffs.
print(f"With 0.001 more w/c it gives {model(**mix | {'w_c': mix['w_c'] + 0.001}):.1f} MPa")
