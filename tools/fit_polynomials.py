"""Fit the polynomials of the vector math: `python tools/fit_polynomials.py > cpp/simd/coefficients.hpp`."""

from mpmath import mp, mpf

mp.dps = 150
NUDGE = mpf("1e-25")


def stretch(w):
    x = mp.sqrt(-mp.expm1(-w))
    return mp.sqrt(2) * mp.erfinv(x) / x


def tail(t):
    x = 8 / abs(1 - t) - 4
    return (x + 4) * mp.erfc(x / mp.sqrt(2)) / 2 * mp.exp(x * x / 2)


def of_square(function):
    return lambda z: function(mp.sqrt(z))


def log_cell(cell):
    """Return a double near 15/(15 + cell), and the log2 of its inverse, which is all but a multiple of 2^-14.

    This is Gal's accurate table: of the nearby multiples, take the one whose power of 2 rounds least.
    """
    centre = int(mp.nint(mp.log(1 + mpf(cell) / 15, 2) * 2**14))
    logs = [mpf(centre + step) / 2**14 for step in sorted(range(-16, 17), key=abs)]
    best = min(logs, key=lambda log: abs(float(2**-log) * 2**log - 1))
    return 2**-best, best


def print_array(name, meaning, values):
    numbers = [f"{float(value)!r}," for value in values]
    print(f"\n// {meaning}\ninline constexpr double k{name}[] = {{")
    for start in range(0, len(numbers), 4):
        print("   ", *numbers[start : start + 4])
    print("};")


HALF_LN2, QUARTER_PI, EIGHTH = 0.3466, 0.7855, 0.41422
# name: what it approximates, as text and as a function, on which interval, with how many terms
FITS = {
    "Expm1": ("(e^r - 1 - r) / r²", lambda r: (mp.expm1(r) - r) / r**2, (-HALF_LN2, HALF_LN2), 12),
    "CellExp": ("(e^r - 1) / r, in a cell", lambda r: mp.expm1(r) / r, (-0.02167, 0.02167), 6),
    "CellExp2": ("(2^r - 1) / r, in a cell", lambda r: (2**r - 1) / r, (-0.03126, 0.03126), 6),
    "CellLog": ("log(1 + r) / r, in a cell", lambda r: mp.log1p(r) / r, (-0.032, 0.0334), 8),
    "FineExp": ("(e^r - 1) / r, in a fine cell", lambda r: mp.expm1(r) / r, (-0.001354, 0.001354), 4),
    "FineExp2": ("(2^r - 1) / r, in a fine cell", lambda r: (2**r - 1) / r, (-0.001954, 0.001954), 4),
    "FineLog": (
        "2 atanh(s) / s, in s², in a fine cell",
        of_square(lambda s: 2 * mp.atanh(s) / s),
        (0, 2**-20),
        2,
    ),
    "Log": ("(2 atanh s - 2s) / s³, in s²", of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3), (0, 0.04), 8),
    "LongLog": (
        "(2 atanh s - 2s - 2s³/3) / s⁵, in s²",
        of_square(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
        (0, 0.04),
        8,
    ),
    "InverseCbrtSquared": ("r^(-2/3)", lambda r: mp.cbrt(r) ** -2, (0.9, 1.107), 7),
    "Sin": ("(sin r - r) / r³, in r²", of_square(lambda r: (mp.sin(r) - r) / r**3), (0, QUARTER_PI**2), 6),
    "Cos": ("(cos r - 1) / r², in r²", of_square(lambda r: (mp.cos(r) - 1) / r**2), (0, QUARTER_PI**2), 7),
    "Atan": ("(atan t - t) / t³, in t²", of_square(lambda t: (mp.atan(t) - t) / t**3), (0, EIGHTH**2), 11),
    "NearStretch": ("normal_stretch(w), in w - 3", lambda v: stretch(v + 3), (-3, 3), 14),
    "FarStretch": (
        "normal_stretch(w), in √w - 3.7",
        lambda v: stretch((v + mpf(3.7)) ** 2),
        (-1.26, 1.3),
        15,
    ),
    "NormalTail": ("(x + 4) normal_tail(x), in (x - 4) / (x + 4)", tail, (-1, 1), 17),
    "LongNormalTail": ("the same, closer, for x up to 40", tail, (-1, 0.82), 24),
    "Erf": ("erf(x) / x - 1, in x²", of_square(lambda x: mp.erf(x) / x - 1), (0, 1), 12),
    "ReciprocalGamma": ("(1 / Γ(1 + f) - 1) / f", lambda f: (mp.rgamma(1 + f) - 1) / f, (-0.5, 0.5), 16),
}

print("// Written by tools/fit_polynomials.py. Coefficients run from the constant term up.")
print("#pragma once\n\n// clang-format off\nnamespace pozzolan::coefficients {")
for name, (meaning, function, interval, terms) in FITS.items():
    # The nudge steps off the removable singularities at the ends and in the middle.
    fit, error = mp.chebyfit(lambda x, f=function: f(x + NUDGE), interval, terms, error=True)
    print_array(name, f"{meaning}, to {float(error):.0e}", reversed(fit))
print_array("CellPowers", "2^(j/16)", [2 ** (mpf(cell) / 16) for cell in range(16)])
inverses, logs = zip(*map(log_cell, range(16)), strict=True)
print_array("CellInverses", "about 15 / (15 + j)", inverses)
print_array("CellLogs", "-log2 of those", logs)
fractions = [mpf(cell) / 256 for cell in range(256)]
print_array("FinePowers", "(1 + 2^f - f) / 2, for f = j/256", [(1 + 2**f - f) / 2 for f in fractions])
print_array(
    "FinePowerErrors", "the share of 2^f that rounding loses", [2**f / float(2**f) - 1 for f in fractions]
)
print_array("FineLogs", "log(1 + f) - f log 2", [mp.log1p(f) - f * mp.ln2 for f in fractions])
print("\n}  // namespace pozzolan::coefficients")
