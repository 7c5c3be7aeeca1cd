"""The published equations and their validity, typed as the papers print them."""

from math import cbrt, exp, sqrt


def soil_gep(PL, LL, clay, silt, sand, Org, W, age, C, FA, CaO, r, LoI):
    return (
        sqrt(PL * sand) * cbrt(age - C + 17.103)
        + clay * r * sqrt(age * (FA**2 + 6.696 + 3.451) / (silt * 6.617))
        + age * LoI * (sand - 1) / sand
        + C * (clay + sqrt(477.882) * (age + FA - C - r) / (LL - C))
        - W / sand + 2 * 11.715 + PL * C * Org
        + 5 * LL + silt - Org - 6 * W - 2 * age + 3 * C + 4 * FA + CaO + r - 6 * LoI + 8.646
    )  # fmt: skip


def mortar_mep(w, t, FA):
    A = 2 * w * FA / 25 - 15 * w**2
    B = 2 / (15 * (t - 15 * w**2))
    C = 2 * FA / (15 * w)
    D = 225 * w**2 / (2 * (t - 15 * w**2))
    E = 4 * FA**2 / 375
    F = 225 * w**3
    return A + B + C + 25 - (D - B - C - 25) / (D + 2 / 3) - E - (B + C) / F


def mortar_nlr(w, t, FA):
    return 0.62 * t**0.273 / w**0.872 * FA**0.208 + 7.681 * t**0.235 / w**0.759


def mortar_m5p(w, t, FA):
    if t > 10.5:
        return 58.951 - 51.344 * w + 0.096 * t + 0.241 * FA
    if w <= 0.405:
        return 37.420 - 53.972 * w + 1.942 * t + 0.196 * FA
    if FA <= 2.5:
        return 36.267 - 38.455 * w + 0.601 * t + 0.001 * FA
    return 29.691 - 18.188 * w + 0.521 * t - 0.102 * FA


SOIL = [
    (1, 53), (31, 119), (14.5, 70), (10, 74.7), (3, 75), (0, 27), (22, 265), (3, 271), (0, 36.8), (0, 30),
    (0, 48.97), (0, 2.46), (0, 49),
]  # fmt: skip
MORTAR = [(0.24, 1.2), (1, 360), (0, 55)]
STRENGTH = [(3.9, 84)]

# name: the equation, its inputs' ranges, the largest result measured, and the RMSE
MODELS = {
    "soil_gep": (soil_gep, SOIL, 4522, 161.2),
    "mortar_mep": (mortar_mep, MORTAR, 84, 4.943),
    "mortar_nlr": (mortar_nlr, MORTAR, 84, 5.34),
    "mortar_m5p": (mortar_m5p, MORTAR, 84, 5.771),
    "flexural_vipulanandan": (lambda CS: CS / (3.06 + 0.073 * CS), STRENGTH, 14, 0.396),
    "flexural_exponential": (lambda CS: 9.446 * (1 - exp(-0.032 * CS)), STRENGTH, 14, 0.386),
    "flexural_hill": (lambda CS: 10.789 * CS**1.293 / (26.574**1.293 + CS**1.293), STRENGTH, 14, 0.382),
    "splitting_vipulanandan": (lambda CS: CS / (5.144 + 0.108 * CS), STRENGTH, 4, 0.115),
    "splitting_hill": (lambda CS: 71.87 * CS**0.741 / (1598.864**0.741 + CS**0.741), STRENGTH, 4, 0.11),
    "splitting_power": (lambda CS: 0.316 * CS**0.714, STRENGTH, 4, 0.11),
}


def guarded(name, *row):
    """The equation's value, or NaN outside its validity."""
    equation, ranges, largest, rmse = MODELS[name]
    valid = all(
        low - 1e-6 * (high - low) <= x <= high + 1e-6 * (high - low)
        for x, (low, high) in zip(row, ranges, strict=True)
    )
    if name == "soil_gep":
        PL, LL, clay, silt, sand, C = *row[:5], row[8]
        valid = valid and LL - C >= 1 and PL <= LL and 90 <= clay + silt + sand <= 110
    if name == "mortar_mep":
        valid = valid and abs(row[1] - 15 * row[0] ** 2) >= 0.027
    value = equation(*row) if valid else 0
    return value if isinstance(value, float) and 0 < value <= largest + 2 * rmse else float("nan")
