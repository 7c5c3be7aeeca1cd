"""What people type: models, NAME=VALUE pairs and distributions. All of it is parsed, never executed."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pozzolan as pz

from ..errors import InputError, PozzolanError
from ..notes import nearest
from .wording import WORDING

if TYPE_CHECKING:
    from ..distributions import Distribution

#: The flags of `convert` that other commands send their users to, each with whether it may be repeated.
_IMPORT_FLAGS = {"--from": False, "--inputs": False, "--range": True, "--target": False}
_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet")


def pairs(texts: Iterable[str] | None, known: Collection[str] | None = None) -> dict[str, str]:
    """Split each NAME=VALUE. If `known` is given, the name must be one of those."""
    found: dict[str, str] = {}
    for text in texts or ():
        name, _, value = map(str.strip, text.partition("="))
        if not name or not value:
            raise InputError(
                "not_a_pair",
                "Expected NAME=VALUE with no spaces or in quotes, like age=28, but got {text!r}.",
                text=text,
            )
        if known is not None and name not in known:
            raise InputError(
                "unknown_name",
                "{name!r} is none of {known:list}.",
                name=name,
                known=list(known),
                nearest=nearest(name, known),
            )
        if found.setdefault(name, value) != value:
            raise InputError(
                "given_twice",
                "{name} is given as both {first} and {second}.",
                "Keep one.",
                name=name,
                first=found[name],
                second=value,
            )
    return found


def number(text: str, name: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(
            "not_a_number",
            "{name} must be a number, with a decimal point and no unit, but is {text!r}.",
            name=name,
            text=text,
        )
    return value


def numbers(texts: Iterable[str] | None, known: Collection[str] | None = None) -> dict[str, float]:
    return {name: number(text, name) for name, text in pairs(texts, known).items()}


def name_list(text: str | None) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []


def number_list(text: str, name: str) -> list[float]:
    return [number(part, name) for part in text.split(",")]


def share(text: str, name: str) -> float:
    """Read "0.95" or "95%"."""
    return number(text.removesuffix("%"), name) / (100 if text.endswith("%") else 1)


def _ends(text: str) -> list[str]:
    """Split a range. As in Python, a pair in round brackets is one."""
    pair = re.fullmatch(r"\(([^,]*),([^,]*)\)", text)
    return list(pair.groups()) if pair else re.split(r"\.\.|:| to |(?<=\d) ?[-\N{EN DASH}]", text)


def span(text: str, name: str) -> tuple[float, float]:
    """Read "0.35..0.6", "0.35:0.6", "0.35-0.6" or "(0.35, 0.6)"."""
    ends = _ends(text)
    if len(ends) != 2:
        raise InputError(
            "not_a_range", "{name} must be a range like 0.35..0.6, but is {text!r}.", name=name, text=text
        )
    return number(ends[0], name), number(ends[1], name)


def is_span_or_list(text: str) -> bool:
    """Tell these from a formula, and from "0,5", which may be one number with a decimal comma."""
    is_list = "," in text and not re.fullmatch(r"-?\d+,\d+", text)
    return bool(re.fullmatch(r"[][()\d\s.,:eto+\N{EN DASH}-]+", text)) and (is_list or len(_ends(text)) > 1)


def span_or_list(text: str, name: str) -> tuple[float, float] | list[float]:
    return span(text, name) if len(_ends(text)) > 1 else number_list(text.strip("[]()"), name)


def uncertain(text: str, name: str) -> "float | str | Distribution":
    """Read a number, a distribution like "normal(0.45, 0.02).truncate(0.4, 0.5)", or else a formula."""
    if re.fullmatch(r"[-+\d.,]*[\d.,](e[-+]?\d+|\s*[a-z%]*)|nan|inf", text, re.IGNORECASE):
        return number(text, name)
    from ..distributions import from_text

    try:
        return from_text(text) or text
    except PozzolanError as error:
        raise InputError(error.code, "{name}={text}: {why}", name=name, text=text, why=error.note) from None


def uncertain_inputs(texts: Iterable[str] | None) -> dict[str, Any]:
    return {name: uncertain(text, name) for name, text in pairs(texts).items()}


def worked_out(texts: Collection[str], inputs: Collection[str]) -> dict[str, float]:
    """Read numbers, and formulas of them. A name that is not one of `inputs` must feed a formula."""
    from ..model import DerivedInputs

    entries = uncertain_inputs(texts)
    if random := [name for name, entry in entries.items() if not isinstance(entry, float | str)]:
        raise InputError(
            "random_input", "{name} is a distribution.", "For those, use `pozzolan score`.", name=random[0]
        )
    derived = DerivedInputs.of(entries)
    pairs(texts, [*inputs, *sorted(derived.sources(entries.keys() & inputs).difference(inputs))])
    values = {name: float(value) for name, value in derived.evaluate(entries).items()}
    for name in derived.formulas:
        if not math.isfinite(values[name]):
            raise InputError(
                "not_finite", "{name}={text} has no finite value.", name=name, text=entries[name]
            )
    return {name: values[name] for name in entries}


def scatters(texts: Iterable[str] | None, known: Collection[str] | None = None) -> dict[str, float | str]:
    return {
        name: text if text.endswith("%") else number(text, f"The scatter of {name}")
        for name, text in pairs(texts, known).items()
    }


def require_plain(inputs: Mapping[str, object], scatter: Collection[str]) -> None:
    """Refuse a scatter about what is not a number."""
    if twice := [name for name in scatter if not isinstance(inputs.get(name, 0.0), float)]:
        raise InputError(
            "scatter_twice",
            "{name} has both --scatter and a distribution or formula.",
            "Keep one.",
            name=twice[0],
        )


def one_case(settings: Iterable[str], scatter: Iterable[str] | None) -> dict[str, Any]:
    """Return the inputs of one mix, each with its scatter."""
    from ..distributions import scattered

    inputs = uncertain_inputs(settings)
    spreads = scatters(scatter, inputs)
    require_plain(inputs, spreads)
    return inputs | {name: scattered(inputs[name], sd) for name, sd in spreads.items()}


def correlations(texts: Iterable[str] | None) -> dict[tuple[str, str], float] | None:
    found = {}
    for names, value in numbers(texts).items():
        first, comma, second = map(str.strip, names.partition(","))
        if not comma:
            raise InputError(
                "bad_correlation",
                "A correlation is between two inputs, like clay,silt=-0.6, but got {text!r}.",
                text=names,
            )
        found[first, second] = value
    return found or None


def given(**options: object) -> dict[str, Any]:
    """Keep the options that the user gave, so that the library's defaults hold for the rest."""
    return {name: value for name, value in options.items() if value is not None}


def is_file(text: str) -> bool:
    try:
        return Path(text).is_file()
    except (OSError, ValueError):  # a formula may be too long for a file's name
        return False


def _read_model(path: str, options: Mapping[str, Any], importing: bool) -> "pz.Model":
    if Path(path).suffix.lower() == ".toml":
        cause, remedy = (
            "{path} is a specification, not a model.",
            "It is for `pozzolan optimize` and `pozzolan suggest`.",
        )
        raise InputError("specification_as_model", cause, remedy, path=path)
    try:
        return pz.load(path, **options)
    except PozzolanError as error:
        if error.code == "needs_option" and not importing:
            remedy = "Do that in `pozzolan convert {path} -o model.json`, and use model.json here."
            WORDING.flags = {**WORDING.flags, **_IMPORT_FLAGS}
            raise InputError(error.code, "{why}", remedy, why=error.note, path=path) from None
        if error.code == "not_a_model_file" and Path(path).suffix.lower() in _TABLES:
            cause, remedy = "{path} is a table, not a model.", "Give MODEL first, then TABLE."
            raise InputError("table_as_model", cause, remedy, path=path) from None
        raise


def load_model(
    text: str, parameters: Iterable[str] | None = None, *, importing: bool = False, **options: Any
) -> "pz.Model":
    """Return the catalogue's model, the file's or the formula's.

    `options` go to `pz.load`. Only a command that is `importing` offers them to the user.
    """
    values = numbers(parameters)
    if text in pz.models:
        if options:
            raise InputError(
                "catalogue_options",
                "{name} is in the catalogue, so its {options:list} cannot be given.",
                name=text,
                options=list(options),
            )
        model = pz.models[text]
    elif is_file(text):
        model = _read_model(text, options, importing)
    elif re.fullmatch(r"[^*+()=]*\.[A-Za-z]\w{0,6}", text) and not re.search(r"\d\.e\d+$", text):
        raise InputError(
            "no_model_file", "There is no model file {path}.", "Check its name and folder.", path=text
        )
    elif re.fullmatch(r"[A-Za-z_]\w*", text) or text.replace("-", "_") in pz.models:
        raise InputError(
            "unknown_model",
            "There is no model {name!r}.",
            "`pozzolan models` lists them.",
            name=text,
            nearest=nearest(text, pz.models),
        )
    else:
        shape = given(
            inputs=options.get("inputs"), ranges=options.get("ranges"), output=options.get("target")
        )
        return pz.Model(text, values, **shape)
    return model.with_parameters(**values) if values else model
