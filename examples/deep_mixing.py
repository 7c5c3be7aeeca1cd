"""The cheapest binder for deep-mixed columns in a soft clay. The soil and the prices are made up.

The binder goes in as a slurry, so more binder brings more water, which takes strength away.
"""

import pozzolan as pz

soil = {
    "plastic_limit": 33,
    "liquid_limit": 85,
    "clay": pz.Normal(42, 3),
    "silt": pz.Normal(36, 3),
    "sand": "100 - clay - silt",
    "organic": 0,
    "natural_water": pz.Normal(70, 6),
}
ash = {"cao": 12.8, "cao_sio2": 0.38, "loi": 7.2}
# Doses and water are in % of the dry soil, and the slurry has 0.8 of water to 1 of binder.
works = {"age": 28, "water": "natural_water + 0.8 * (cement + fly_ash)"}

best = pz.optimize(
    pz.models.soil_gep,
    minimize="(120*cement + 25*fly_ash) / 100",  # the binder's cost for a tonne of dry soil
    choose={"cement": (0, 35), "fly_ash": (0, 25)},
    inputs=soil | ash | works,
    subject_to=["fly_ash == 0 or fly_ash >= 5"],  # less is not worth a second silo
    scatter={"cement": "5%", "fly_ash": "5%"},
    model_error=0.5,  # columns mixed in the field scatter more than the laboratory's specimens
    at_least=500,
    confidence=0.9,
)
print(best)
print(best.propagate())
