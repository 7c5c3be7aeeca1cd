"""pymoo's NSGA-II: cement against predicted strength at 28 days, a population a call."""

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

import pozzolan as pz

model = pz.models.mortar_mep
AGE, LEAST = 28, 20


class Mortar(Problem):
    def __init__(self):
        low, high = np.transpose([model.bounds["w_c"], model.bounds["fly_ash"]])
        super().__init__(n_var=2, n_obj=2, n_ieq_constr=1 + len(model.limits), xl=low, xu=high)

    def _evaluate(self, x, out, *args, **kwargs):
        w_c, fly_ash = x.T
        cement = (1 - fly_ash / 100) / w_c  # kg for each kg of water
        strength = model(w_c, AGE, fly_ash, outside=0)
        out["F"] = np.column_stack([cement, -strength])
        # pymoo wants constraints at or below 0.
        out["G"] = np.column_stack([LEAST - strength, -model.margins(w_c, AGE, fly_ash)])


found = minimize(Mortar(), NSGA2(pop_size=60), ("n_gen", 40), seed=0)
w_c, fly_ash = found.X[np.argsort(found.F[:, 0])].T
mix = {"w_c": w_c, "age": AGE, "fly_ash": fly_ash}
strength = model(**mix, outside="raise")
for k in range(0, len(strength), 8):
    print(f"w/c {w_c[k]:.3f} with {fly_ash[k]:4.1f}% ash gives {strength[k]:4.1f} MPa")
