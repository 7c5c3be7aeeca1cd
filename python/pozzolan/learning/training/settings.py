"""Each method's settings: our defaults, the papers' presets, and the values that make sense."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ... import _core
from ...errors import InputError, suggestion
from ...wording import listed

Settings = dict[str, Any]

FOLDS = 5
MOST_SYMBOLS = 10_000_000

_ARITHMETIC = ["add", "sub", "mul", "div"]
_EVOLUTION = {
    "functions": [*_ARITHMETIC, "sqrt", "log", "square", "inverse", "exp", "tanh"],
    "restarts": 16,
    "refine": True,
    "max_nodes": 120,
    "penalty": 0.45,
}
DEFAULTS: dict[str, Settings] = {
    "gep": _EVOLUTION
    | {
        "population": 200,
        "generations": 200,
        "genes": 18,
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
        "generations": 130,
        "code_length": 120,
        "constants": 12,
        "tournament": 2,
        "mutation": 0.008,
        "crossover": 0.9,
    },
    "m5p": {"min_rows": 4, "pruned": True, "smoothed": True},
    "ann": {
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
        "functions": [
            *_ARITHMETIC,
            "sqrt",
            "log",
            "square",
            "inverse",
            "exp",
            "cbrt",
            "add3",
            "sub3",
            "mul3",
        ],
        "refine": False,
        "restarts": 1,
        "population": 200,
        "generations": 30_000,
        "genes": 7,
        "head": 10,
        "constants": 10,
        "tournament": 0,
        "mutation": 2 / (7 * 31),  # Ferreira's two a chromosome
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
    "ann": {
        "hidden": 6,
        "optimizer": "backpropagation",
        "epochs": 2000,
        "learning_rate": 0.2,
        "momentum": 0.1,
    },
}
#: Whole ends stand for whole numbers.
_RANGES: dict[str, tuple[float, float]] = {
    "seed": (0, 2**63 - 1),
    "folds": (0, FOLDS),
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
_CHOICES = {"method": tuple(DEFAULTS), "preset": (None, "paper"), "optimizer": ("lm", "backpropagation")}
#: Settings that have no effect unless another has a certain value.
_NEEDS = {
    "max_nodes": ("refine", True),
    "penalty": ("refine", True),
    "restarts": ("optimizer", "lm"),
    "learning_rate": ("optimizer", "backpropagation"),
    "momentum": ("optimizer", "backpropagation"),
}


def resolve(method: str, preset: str | None, options: Mapping[str, Any]) -> Settings:
    """Lay `options` over the preset, and that over the defaults."""
    defaults = DEFAULTS[checked("method", method)]
    for name in options.keys() - defaults.keys():
        raise InputError(
            f"{method!r} has no setting {name!r}.{suggestion(name, defaults)} It has {listed(defaults)}."
        )
    chosen = defaults | (PAPER[method] if checked("preset", preset) else {}) | dict(options)
    settings = {name: checked(name, value) for name, value in chosen.items()}
    for name in options.keys() - in_effect(settings).keys():
        other, value = _NEEDS[name]
        raise InputError(f"{name} has no effect unless {other}={value!r}. Set that too, or leave {name} out.")
    if method == "mep" and (settings["tournament"] == 0 or any(f[-1] == "3" for f in settings["functions"])):
        raise InputError("A tournament of 0 (roulette) and functions of three arguments are for 'gep' only.")
    length = settings.get("code_length", 0) + settings.get("genes", 0) * settings.get("head", 0)
    if (size := settings.get("subpopulations", 1) * settings.get("population", 0) * length) > MOST_SYMBOLS:
        raise InputError(
            f"A generation would hold {size:,} symbols; the limit is {MOST_SYMBOLS:,}. "
            "Lower the population, or shorten the chromosomes."
        )
    return settings


def in_effect(settings: Settings) -> Settings:
    idle = {name for name, (other, value) in _NEEDS.items() if settings.get(other, value) != value}
    return {name: value for name, value in settings.items() if name not in idle}


def checked(name: str, value: Any) -> Any:
    """Return a setting as plain JSON data, or say what is wrong with it."""
    is_flag = isinstance(value, bool | np.bool_)
    if name in _RANGES:
        low, high = _RANGES[name]
        whole = isinstance(low, int)
        is_number = not is_flag and isinstance(value, numbers.Integral if whole else numbers.Real)
        if is_number and low <= value <= high:
            return type(low)(value)
        wanted = f"a {'whole ' * whole}number from {low:,} to {high:,}"
    elif name in _CHOICES:
        if isinstance(value, str | None) and value in _CHOICES[name]:
            return value
        wanted = f"one of {listed(_CHOICES[name])}"
    elif name == "functions":
        names = list(value) if isinstance(value, Iterable) else []
        if names and all(isinstance(each, str) and each in _core.training.ARITIES for each in names):
            return sorted(names) if isinstance(value, set | frozenset) else names
        wanted = f"a list out of {listed(_core.training.ARITIES)}"
    elif is_flag:
        return bool(value)
    else:
        wanted = "True or False"
    raise InputError(f"{name} must be {wanted}; got {value!r}.")
