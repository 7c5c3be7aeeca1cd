"""scipy's SLSQP with exact gradients: the least cement for a predicted 40 MPa at 28 days."""

import numpy as np
from scipy.optimize import minimize

import pozzolan as pz

model = pz.models.mortar_nlr
AGE, WANTED = 28, 40


def cement(x):
    """kg of cement for each kg of water, and its slopes."""
    w_c, fly_ash = x
    amount = (1 - fly_ash / 100) / w_c
    return amount, np.array([-amount / w_c, -0.01 / w_c])


def surplus(x):
    # SLSQP may step outside validity on its way, where a NaN would end it. The margins bring it back.
    return model(x[0], AGE, x[1], outside="extrapolate") - WANTED


def surplus_slopes(x):
    slopes = model.gradient(x[0], AGE, x[1], outside="extrapolate")
    return np.array([slopes["w_c"], slopes["fly_ash"]])


found = minimize(
    cement,
    x0=[0.4, 20],
    jac=True,
    method="SLSQP",
    # The slope is infinite at no ash, and under 5% of it the equation carries a caution.
    bounds=[model.bounds["w_c"], (5, model.bounds["fly_ash"][1])],
    constraints=[
        {"type": "ineq", "fun": surplus, "jac": surplus_slopes},
        {"type": "ineq", "fun": lambda x: model.margins(x[0], AGE, x[1])},
    ],
    options={"ftol": 1e-10},
)
mix = {"w_c": found.x[0], "age": AGE, "fly_ash": found.x[1]}
print(f"w/c {mix['w_c']:.3f} with {mix['fly_ash']:.1f}% ash gives {model(**mix, outside='raise'):.1f} MPa")
