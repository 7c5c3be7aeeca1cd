"""Each method's settings: our defaults, the papers' presets, and the values that make sense."""

from collections.abc import Collection, Mapping
from typing import Any

from ... import _core, checks
from ...errors import InputError
from ...notes import Option, nearest

#: JSON data, as a model's report keeps it.
Settings = dict[str, Any]

MOST_SYMBOLS = 10_000_000

_ARITHMETIC = ["add", "sub", "mul", "div"]
_ONE_ARGUMENT = ["sqrt", "log", "square", "inverse", "exp"]
_THREE_ARGUMENTS = ["add3", "sub3", "mul3"]
_SHAPE = {"increasing": [], "decreasing": [], "default_shape": True}
_EVOLUTION = _SHAPE | {
    "functions": [*_ARITHMETIC, *_ONE_ARGUMENT, "tanh", "pow"],
    "restarts": 4,
    "refine": True,
    "max_nodes": 60,
    "penalty": 0.45,
}
DEFAULTS: dict[str, Settings] = {
    "gep": _EVOLUTION
    | {
        "population": 200,
        "generations": 100,
        "genes": 10,
        "head": 5,
        "constants": 3,
        "tournament": 5,
        "mutation": 0.015,
        "transposition": 0.1,
        "crossover": 0.3,
    },
    "mep": _EVOLUTION
    | {
        "subpopulations": 8,
        "population": 30,
        "generations": 100,
        "code_length": 60,
        "constants": 12,
        "tournament": 2,
        "mutation": 0.008,
        "crossover": 0.9,
    },
    "m5p": _SHAPE | {"min_rows": 4, "pruned": True, "smoothed": True},
    "ann": _SHAPE
    | {
        "hidden": 6,
        "optimizer": "lm",
        "epochs": 200,
        "restarts": 8,
        "learning_rate": 0.2,
        "momentum": 0.1,
    },
}
PAPER: dict[str, Settings] = {
    "gep": {
        "functions": [*_ARITHMETIC, *_ONE_ARGUMENT, "cbrt", *_THREE_ARGUMENTS],
        "refine": False,
        "restarts": 1,
        "population": 200,
        "generations": 30_000,
        "genes": 7,
        "head": 10,
        "constants": 10,
        "tournament": 0,
        "mutation": 2 / (7 * 31),  # Ferreira's rate of two mutations in a chromosome
        "transposition": 0.1,
        "crossover": 0.3,
    },
    "mep": {
        "functions": _ARITHMETIC,
        "refine": False,
        "restarts": 1,
        "subpopulations": 50,
        "population": 200,
        "generations": 1000,
        "code_length": 50,
        "constants": 0,
        "tournament": 4,
        "mutation": 0.01,
        "crossover": 0.9,
    },
    "m5p": {},
    "ann": {"optimizer": "backpropagation", "epochs": 2000},
}
#: A setting whose limits are integers must be an integer.
_RANGES: dict[str, tuple[float, float]] = {
    "seed": (0, 2**63 - 1),
    "population": (2, 10_000),
    "subpopulations": (1, 200),
    "generations": (1, 10**9),
    "genes": (1, 100),
    "head": (1, 100),
    "code_length": (1, 1000),
    "constants": (0, 100),
    "tournament": (0, 1000),
    "max_nodes": (5, 2000),
    "penalty": (0.0, 100.0),
    "mutation": (0.0, 1.0),
    "transposition": (0.0, 1.0),
    "crossover": (0.0, 1.0),
    "min_rows": (1, 10**9),
    "hidden": (1, 200),
    "epochs": (1, 10**9),
    "restarts": (1, 1000),
    "learning_rate": (1e-6, 1.0),
    "momentum": (0.0, 0.999),
}
#: Settings that have no effect unless another has a certain value.
_NEEDS = {
    ("refine", True): ("max_nodes", "penalty", *_SHAPE),
    ("optimizer", "lm"): ("restarts", *_SHAPE),
    ("optimizer", "backpropagation"): ("learning_rate", "momentum"),
}


def resolve(method: str, preset: str | None, options: Mapping[str, object]) -> Settings:
    """Return a method's settings: `options` override the preset, which overrides the defaults."""
    defaults = DEFAULTS[checks.choice(Option("method"), method, DEFAULTS)]
    require_settings(method, options, defaults)
    chosen = defaults | (PAPER[method] if preset == "paper" else {}) | dict(options)
    settings: Settings = {name: checked(name, value) for name, value in chosen.items()}
    idle = _idle(settings)
    for name in options.keys() & idle.keys():
        cause, remedy = "{name} has no effect unless {other}.", "Set that too, or leave {name} out."
        raise InputError("idle_setting", cause, remedy, name=name, other=idle[name])
    if method == "mep" and (not settings["tournament"] or {*settings["functions"]} & {*_THREE_ARGUMENTS}):
        cause = "A tournament of 0 (roulette) and functions of three arguments are for 'gep' only."
        raise InputError("gep_only", cause)
    length = settings.get("code_length", 0) + settings.get("genes", 0) * settings.get("head", 0)
    if (size := settings.get("subpopulations", 1) * settings.get("population", 0) * length) > MOST_SYMBOLS:
        cause = "A generation would hold {size:,} symbols; the limit is {limit:,}."
        remedy = "Lower the population, or shorten the chromosomes."
        raise InputError("too_many_symbols", cause, remedy, size=size, limit=MOST_SYMBOLS)
    return settings


def require_settings(method: str, names: Collection[str], known: Collection[str]) -> None:
    for name in sorted({*names} - {*known}):
        raise InputError(
            "unknown_setting",
            "{method!r} has no setting {name!r}.",
            "It has {known:quoted}.",
            method=method,
            name=name,
            known=list(known),
            nearest=nearest(name, known),
        )


def in_effect(settings: Settings) -> Settings:
    idle = _idle(settings)
    return {name: value for name, value in settings.items() if name not in idle}


def _idle(settings: Settings) -> dict[str, Option]:
    """Return the settings that have no effect, each with what it needs."""
    unmet = [(other, value) for other, value in _NEEDS if settings.get(other, value) != value]
    return {name: Option(*need) for need in unmet for name in _NEEDS[need]}


def checked(name: str, value: object) -> object:
    """Return a setting as plain JSON data, or say what is wrong with it."""
    subject = Option(name)
    if name in _RANGES:
        low, high = _RANGES[name]
        if isinstance(low, int):
            return checks.whole(subject, value, low, high)
        return checks.finite(subject, value, low, high)
    if name == "optimizer":
        return checks.choice(subject, value, ("lm", "backpropagation"))
    if name not in ("functions", "increasing", "decreasing"):
        return checks.flag(subject, value)
    names = checks.texts(subject, sorted(value) if isinstance(value, set | frozenset) else value)
    if name != "functions":
        return list(names)
    if not names:
        raise checks.refusal("no_functions", subject, "a list of one or more", value)
    checks.require_known(subject, names, _core.training.ARITIES)
    return list(names)
