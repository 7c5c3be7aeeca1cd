"""Model files: the records of stage.py as versioned JSON. Fields at their defaults are left out."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, Field, fields, is_dataclass
from types import UnionType
from typing import TYPE_CHECKING, Any, get_args, get_origin

import numpy as np

from ..errors import FormatError, PozzolanError, suggestion
from .stage import Stage

if TYPE_CHECKING:
    from .model import Model

FORMAT = "pozzolan-model"
VERSION = 1
MAX_CHARACTERS = 50_000_000
MAX_REPORT_DEPTH = 20
_EXPECTED = {float: "a number", str: "text", bool: "true or false", tuple: "a list", Mapping: "an object"}


def to_json(model: Model) -> str:
    document = {"format": FORMAT, "version": VERSION, "stages": _plain(model.stages)}
    return _laid_out(document) + "\n"


def _laid_out(value: Any, indent: str = "\n") -> str:
    """Write JSON with an entry a line, except that a list of plain values keeps to one."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        entries = [f"{_laid_out(str(name))}: {_laid_out(item, inner)}" for name, item in value.items()]
        return f"{{{inner}{f',{inner}'.join(entries)}{indent}}}"
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return f"[{inner}{f',{inner}'.join(_laid_out(item, inner) for item in value)}{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def from_json(text: str) -> Model:
    from .model import Model

    stages = read_stages(text)
    try:
        return Model.from_stages(stages)
    except PozzolanError as error:
        raise FormatError(f"The model file does not hold a sound model. {error}") from error


def read_stages(text: str) -> tuple[Stage, ...]:
    if len(text) > MAX_CHARACTERS:
        raise FormatError(f"The model file has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"The model file is cut off or damaged ({error}). Save the model again.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise FormatError(f'This is not a Pozzolan model file: it lacks "format": "{FORMAT}".')
    if document.get("version") != VERSION:
        raise FormatError(
            f"The model file is of format version {repr(document.get('version'))[:20]}, and this Pozzolan reads "
            f"version {VERSION}. Upgrade Pozzolan."
        )
    stages: tuple[Stage, ...] = _read(tuple[Stage, ...], document.get("stages"), "stages")
    return stages


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for name, value in pairs:
        if name in entries:
            raise ValueError(f"'{name}' is given twice")
        entries[name] = value
    return entries


def _default(field: Field[Any]) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if is_dataclass(value):
        given = [(field, getattr(value, field.name)) for field in fields(value)]
        return {field.name: _plain(item) for field, item in given if item != _default(field)}
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"$number": str(value)}  # JSON has no word for these
    return value


def _number(value: Any) -> Any:
    is_special = isinstance(value, dict) and value.get("$number") in ("inf", "-inf", "nan")
    return float(value["$number"]) if is_special else value


def _read_report(value: Any, depth: int = 0) -> Any:
    if depth > MAX_REPORT_DEPTH:
        raise FormatError(f"The model file's report nests past the limit of {MAX_REPORT_DEPTH} levels.")
    value = _number(value)
    if isinstance(value, dict):
        return {name: _read_report(item, depth + 1) for name, item in value.items()}
    return [_read_report(item, depth + 1) for item in value] if isinstance(value, list) else value


def _read(kind: Any, value: Any, place: str) -> Any:
    """Build a value of the annotated type `kind`, or say what is wrong at `place`."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    value = _number(value)
    if kind is Any:
        return _read_report(value)
    if origin is UnionType:
        return None if value is None else _read(parts[0], value, place)
    if kind is float and type(value) is int and abs(value) < 1e308:
        return float(value)
    if type(value) is kind:
        return value
    if origin is tuple and isinstance(value, list):
        if parts[-1] is not ... and len(value) != len(parts):
            raise FormatError(f"In the model file, {place} must have {len(parts)} values, not {len(value)}.")
        return tuple(_read(parts[0], item, f"{place}[{index}]") for index, item in enumerate(value))
    if origin is Mapping and isinstance(value, dict):
        return {name: _read(parts[1], item, f"{place}.{name}") for name, item in value.items()}
    if is_dataclass(kind) and isinstance(value, dict):
        return _read_record(kind, value, place)
    raise FormatError(f"In the model file, {place} must be {_EXPECTED.get(origin, 'an object')}.")


def _read_record(record: Any, entries: dict[str, Any], place: str) -> Any:
    known = {field.name: field for field in fields(record)}
    for name in entries.keys() - known.keys():
        raise FormatError(
            f"In the model file, {place} has an unknown field '{name}'.{suggestion(name, known)}"
        )
    for name, field in known.items():
        if name not in entries and _default(field) is MISSING:
            raise FormatError(f"In the model file, {place} lacks its '{name}'.")
    return record(
        **{name: _read(known[name].type, item, f"{place}.{name}") for name, item in entries.items()}
    )
