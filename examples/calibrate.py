"""Calibrate the mortar equations to a lab's tests, choose among them, and give a mix its 90% interval.

The tests in lab.csv are simulated.
"""

from pathlib import Path

import polars as pl

import pozzolan as pz

tests = pl.read_csv(Path(__file__).with_name("lab.csv"))
published = [pz.models.mortar_nlr, pz.models.mortar_mep, pz.models.mortar_m5p]
print("As published:", pz.compare(published, tests, "strength"), sep="\n")

print("\nCalibrated, leaving out one mix at a time:")
errors = {model: pz.cross_validate(model, tests, "strength", group="mix")["rmse"] for model in published}
for model, rmse in errors.items():
    print(f"{model.name}: RMSE {rmse:.2f} MPa")

lab = pz.calibrate(min(errors, key=errors.get), tests, "strength", group="mix")
result = pz.propagate(lab, {"w_c": 0.48, "age": 28, "fly_ash": 20})
print(
    f"\n{lab.name} at w/c 0.48, 28 days and 20% fly ash: {result.mean:.1f} MPa, "
    f"and 9 tests in 10 between {result.quantile(0.05):.1f} and {result.quantile(0.95):.1f}"
)
