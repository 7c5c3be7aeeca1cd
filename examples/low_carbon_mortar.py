"""The mortar with the least CO₂ that reaches 30 MPa at 28 days, in the quantities of a batch ticket."""

import pozzolan as pz

problem = {
    # kg CO₂e per m³, from generic cradle-to-gate figures. Use your suppliers' own where you have them.
    "minimize": "0.912*cement + 0.004*ash",
    # kg per m³
    "choose": {"cement": (250, 700), "ash": (0, 300), "water": (220, 280)},
    "inputs": {"age": 28, "w_c": "water / (cement + ash)", "fly_ash": "100 * ash / (cement + ash)"},
    "scatter": {"cement": "1.7%", "ash": "1.7%", "water": "3%"},
    "subject_to": ["fly_ash <= 35"],
}

print(pz.optimize(pz.models.mortar_nlr, **problem, at_least=30))

print("\nIf all three published equations must agree:")
equations = [pz.models.mortar_nlr, pz.models.mortar_mep, pz.models.mortar_m5p]
print(pz.optimize(equations, **problem, at_least=30))

print("\nWhat more strength costs:")
print(pz.front(pz.models.mortar_nlr, **problem, at_least=[20, 25, 30, 35]))
