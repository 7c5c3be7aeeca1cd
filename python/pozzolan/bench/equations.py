"""The equations that peers run, written once for any array library `xp`, in their fastest known forms."""

from collections.abc import Callable
from typing import Any, TypeAlias

Equation: TypeAlias = Callable[[Any], Callable[..., Any]]


def soil_gep(xp: Any) -> Callable[..., Any]:
    sqrt, cbrt = xp.sqrt, xp.cbrt

    return lambda pl, ll, clay, silt, sand, org, w, t, c, fa, cao, r, loi: (
        sqrt(pl * sand) * cbrt(t - c + 17.103)
        + clay * r * sqrt(t * (fa * fa + 10.147) / (silt * 6.617))
        + (t * loi * (sand - 1) - w) / sand
        + c * (clay + 477.882**0.5 * (t + fa - c - r) / (ll - c) + pl * org + 3)
        + (5 * ll + silt - org - 6 * (w + loi) - 2 * t + 4 * fa + cao + r + 32.076)
    )


def mortar_mep(xp: Any) -> Callable[..., Any]:
    def strength(w: Any, t: Any, fa: Any) -> Any:
        square = w * w
        per_gap, per_w = 1 / (t - 15 * square), 1 / w
        bc, d = 2 / 15 * (per_gap + fa * per_w), 112.5 * square * per_gap
        rest = fa * (2 / 25 * w - 4 / 375 * fa) - 15 * square + bc + 25
        return rest - (d - bc - 25) / (d + 2 / 3) - bc * (1 / 225) * per_w * per_w * per_w

    return strength


def mortar_nlr(xp: Any) -> Callable[..., Any]:
    exp, log = xp.exp, xp.log

    def strength(w: Any, t: Any, fa: Any) -> Any:
        lw, lt = log(w), log(t)
        return 7.681 * exp(0.235 * lt - 0.759 * lw) + 0.62 * exp(0.273 * lt - 0.872 * lw + 0.208 * log(fa))

    return strength


def mortar_m5p(xp: Any) -> Callable[..., Any]:
    where = xp.where
    return lambda w, t, fa: where(
        t <= 10.5,
        where(
            w <= 0.405,
            37.420 - 53.972 * w + 1.942 * t + 0.196 * fa,
            where(
                fa <= 2.5,
                36.267 - 38.455 * w + 0.601 * t + 0.001 * fa,
                29.691 - 18.188 * w + 0.521 * t - 0.102 * fa,
            ),
        ),
        58.951 - 51.344 * w + 0.096 * t + 0.241 * fa,
    )


def flexural_exponential(xp: Any) -> Callable[..., Any]:
    exp = xp.exp
    return lambda cs: 9.446 * (1 - exp(-0.032 * cs))


def _vipulanandan(a: float, b: float) -> Equation:
    return lambda xp: lambda cs: cs / (a + b * cs)


def _hill(theta: float, eta: float, kappa: float) -> Equation:
    half = kappa**eta
    return lambda xp: lambda cs: theta / (1 + half * cs**-eta)


CATALOGUE: dict[str, Equation] = {
    "soil_gep": soil_gep,
    "mortar_nlr": mortar_nlr,
    "flexural_exponential": flexural_exponential,
    "flexural_hill": _hill(10.789, 1.293, 26.574),
    "splitting_hill": _hill(71.87, 0.741, 1598.864),
    "splitting_power": lambda xp: lambda cs: 0.316 * cs**0.714,
    "mortar_mep": mortar_mep,
    "mortar_m5p": mortar_m5p,
    "flexural_vipulanandan": _vipulanandan(3.06, 0.073),
    "splitting_vipulanandan": _vipulanandan(5.144, 0.108),
}
PURE_ARITHMETIC = ("mortar_mep", "mortar_m5p", "flexural_vipulanandan", "splitting_vipulanandan")
