"""The soil paper's parametric study, by its own equation, beside the figures that it prints.

The printed replacement ratios do not follow from the printed equation. Nothing here is tuned to match them.
"""

import numpy as np
from scipy.optimize import brentq

import pozzolan as pz

soil = pz.models.soil_gep
means = {name: quantity.mean for name, quantity in soil.quantities.items()}
BINDERS = (30, 20, 10)


def show(label, figures):
    print(f"  {label:<34}" + "".join(f"{figure:>8.3f}" for figure in figures))


def strength(cement, fly_ash, **others):
    return soil(**means | others | {"cement": cement, "fly_ash": fly_ash}, outside="extrapolate")


def equivalent_cement(**others):
    """The cement that alone gives the strength of 15% cement with 15% ash."""
    return brentq(lambda cement: strength(cement, 0, **others) - strength(15, 15, **others), 0, 36.8)


print("Each input over its range, the rest at their means; strength in kPa where the equation is valid")
for name in soil.inputs:
    curve = pz.sweep(soil, name)
    (first, last), (start, end) = curve.axes[name][curve.valid][[0, -1]], curve.value[curve.valid][[0, -1]]
    print(f"  {name:<14} {first:7.2f} to {last:7.2f}  {start:7.0f} to {end:7.0f}")

print("\nWith 20% ash and no cement. The paper: strength rises with both")
for name in ("cao", "cao_sio2"):
    curve = pz.sweep(soil, name, at={"fly_ash": 20, "cement": 0})
    values = curve.value[curve.valid]
    trend = "rises" if (np.diff(values) > 0).all() else "does not rise throughout"
    print(f"  {name:<14} {values[0]:7.0f} to {values[-1]:7.0f}  {trend}")

knees = [pz.replacement_ratio(soil, binder, outside="extrapolate") for binder in BINDERS]
printed_ratios = (0.35, 0.28, 0.19)


def kept(ratios):
    """The closest reading of the paper: r is ash over cement, and the soil has no organic matter."""
    return [
        strength(binder / (1 + r), binder * r / (1 + r), organic=0) / strength(binder, 0, organic=0)
        for binder, r in zip(BINDERS, ratios, strict=True)
    ]


print(f"\n{'Total binder, %':<36}" + "".join(f"{binder:>8}" for binder in BINDERS))
print("Replacement ratio r*")
show("printed", printed_ratios)
show("r = FA/(C + FA), at the means", [knee.ratio for knee in knees])
print("Share of strength kept at r*")
show("printed", (0.91, 0.88, 0.84))
show("r = FA/(C + FA), at the means", [knee.kept for knee in knees])
show("printed r* as FA/C, no organics", kept(printed_ratios))
print("Share of strength kept at r = 1")
show("printed", (0.76, 0.67, 0.59))
show("r = FA/(C + FA), at the means", [knee.curve[-1] / knee.curve[0] for knee in knees])
show("r = FA/C, no organics", kept((1, 1, 1)))
print("Cement, %, that equals 15% cement with 15% ash")
show("printed", [21.5])
show("at the means", [equivalent_cement()])
show("no organics", [equivalent_cement(organic=0)])
