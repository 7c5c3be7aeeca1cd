"""Reading a model file: ours, or another tool's, told by its content."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..checks import is_null
from ..datatypes import Floats, Range, Tabular
from ..errors import FormatError, InputError, PozzolanError
from ..model import Model, Stage, from_json
from ..model.arrays import column_names
from ..model.file import FORMAT, MAX_CHARACTERS
from ..notes import Option, nearest
from .importers import expressions, programs, weka
from .importers.naming import Request, labelled, require_ranges_known


class Format(NamedTuple):
    tool: str
    read: Callable[[str, Request], Stage]
    #: What only this format's text holds. Bare expressions have no such mark.
    mark: re.Pattern[str] | None = None


_FOREIGN = {
    "weka_m5p": Format("Weka M5P", weka.read_m5p, weka.TREE_TITLE),
    "weka_mlp": Format("Weka MultilayerPerceptron", weka.read_network, weka.UNIT_TITLE),
    "genexpro": Format("GeneXproTools", programs.read_genexpro, re.compile(r"\bgepModel\s*\(")),
    "mepx": Format("MEPX", programs.read_mepx, re.compile(r"\bmepx\s*\(")),
    "pysr": Format("PySR", expressions.read_pysr, expressions.PYSR_HEADER),
    "gplearn": Format("gplearn", expressions.read_gplearn),
    "operon": Format("Operon", expressions.read_operon),
    "formula": Format("", expressions.read_formula),
}
FORMATS = ("json", *_FOREIGN)


def load(
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    inputs: Sequence[str] | Mapping[str, str] | None = None,
    ranges: Mapping[str, Range] | None = None,
    target: str | None = None,
    complexity: int | None = None,
) -> Model:
    """Read a model that Pozzolan saved or another tool printed. The file is parsed, never executed.

    Parameters
    ----------
    path : path-like
        Our JSON; Weka's M5P or MultilayerPerceptron output; GeneXproTools' Python, C or MATLAB; MEPX's C;
        PySR's hall of fame; or a gplearn, Operon or plain formula.
    format : str, optional
        One of `FORMATS`, where the content does not tell.
    inputs : list of str, or mapping, optional
        The columns of the tool's data, in order; or new names for some of the file's own.
    ranges : mapping, optional
        The (lowest, highest) value of each input, outside which the model does not answer. A Weka network
        needs those of its training rows, and its target's; it answers a tenth of each span beyond them.
    target : str, optional
        The result's name.
    complexity : int, optional
        Which of PySR's equations to take, in place of the one that PySR calls best.

    Raises
    ------
    FormatError
        If the file is damaged, or holds something that a formula cannot represent exactly.
    """
    from charset_normalizer import from_bytes

    with Path(path).open("rb") as file:
        data = file.read(MAX_CHARACTERS + 1)
    try:
        if len(data) > MAX_CHARACTERS:
            cause = "The file is larger than {limit:,} bytes, the limit for a model."
            raise FormatError("file_too_large", cause, limit=MAX_CHARACTERS)
        text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100).best()
        if text is None or "\0" in str(text):
            cause = "This is not text."
            raise FormatError("not_text", cause, "Export or print the model as text from its tool.")
        return loads(
            str(text),
            format=format,
            inputs=inputs,
            ranges=ranges,
            target=target,
            complexity=complexity,
            name=Path(path).stem,
        )
    except FormatError as error:
        raise FormatError(error.code, "{path}: {fault}", path=str(path), fault=error.note) from None


def loads(text: str, *, format: str | None = None, name: str = "", **options: Any) -> Model:
    """Read a model from its text, such as `str(regressor._program)`. The options are those of `load`."""
    options = {option: value for option, value in options.items() if value is not None}
    try:
        request = Request.checked(**options)
    except InputError as error:
        raise FormatError(error.note) from None
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    if not text.strip():
        raise FormatError("empty_file", "There is no model here: the text is empty.")
    chosen = _detect(text) if format is None else str(format).lower()
    if chosen not in FORMATS:
        near = nearest(chosen, FORMATS)
        cause, remedy = "Unknown format {name!r}.", "The formats are {formats:list}."
        raise FormatError("unknown_format", cause, remedy, name=format, formats=FORMATS, nearest=near)
    if chosen == "json":
        if options:
            cause = "A saved model states its own inputs and ranges: leave out {option}."
            raise FormatError("needless_option", cause, option=Option(min(options)))
        return from_json(text)
    if request.complexity is not None and chosen != "pysr":
        cause = "{option} picks one of PySR's equations, but the format is {format!r}."
        raise FormatError("needless_option", cause, option=Option("complexity"), format=chosen)

    tool, read, _ = _FOREIGN[chosen]
    try:
        stage = _with_request(read(text, request), request)
        return Model.from_stages([replace(stage, name=name, source=tool and f"Imported from {tool}")])
    except FormatError:
        raise
    except RecursionError:
        cause = "The code calls itself, or nests far deeper than a tool's export does."
        raise FormatError("too_deep", cause) from None
    except PozzolanError as error:
        if tool:
            cause = "Cannot read this as {tool}'s. {fault}"
            raise FormatError("unreadable_model", cause, tool=tool, fault=error.note) from None
        if format is None:
            raise FormatError("not_a_model_file", _UNKNOWN, fault=error.note) from None
        raise FormatError(error.note) from None


_UNKNOWN = (
    "This is not a saved model, nor the output of Weka's M5P or MultilayerPerceptron, GeneXproTools, MEPX, "
    "PySR, gplearn or Operon, and it does not read as a formula. {fault}"
)


def _detect(text: str) -> str:
    if text.lstrip().startswith("{") or f'"{FORMAT}"' in text:
        return "json"
    marked = [name for name, each in _FOREIGN.items() if each.mark and each.mark.search(text)]
    if len(marked) > 1:
        cause = "The text holds several models: {formats:list}."
        remedy = "Keep one."
        raise FormatError(
            "needs_option",
            cause,
            remedy,
            "Or choose one with {option}.",
            formats=marked,
            option=Option("format"),
        )
    return marked[0] if marked else expressions.expression_format(text)


def _with_request(stage: Stage, request: Request) -> Stage:
    output = labelled(request.target) if request.target else stage.output
    require_ranges_known(request, [*stage.inputs, output])
    inputs = tuple(replace(each, range=each.range or request.range_of(each)) for each in stage.inputs)
    return replace(stage, inputs=inputs, output=replace(output, range=request.range_of(output)))


def indicators(model: Model, table: Tabular) -> dict[str, Floats]:
    """Compute, from a table's text columns, the 0-or-1 inputs that Weka makes of nominal attributes.

    The input that Weka calls `binder=ternary,slag` is 1 where the column `binder` holds either value. An
    empty cell gives NaN. Weka's text leaves one value unnamed; a second is refused, as it may be a slip.
    """
    names = column_names(table)
    headers = [] if names is None else [header for header in names if isinstance(header, str)]
    sets: dict[str, dict[str, str]] = {}
    for name, quantity in model.quantities.items():
        for label in quantity.aliases:
            for header in (header for header in headers if label.startswith(f"{header}=")):
                sets.setdefault(header, {})[name] = f",{label[len(header) + 1 :]},"
    columns = {}
    for header, members in sets.items():
        cells = np.asarray(table[header], dtype=object).tolist()
        places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
        values = ["" if is_null(cell) or cell != cell else str(cell).strip() for cell in places]
        named = "".join(members.values())
        unnamed = sorted({value for value in values if value and f",{value}," not in named})
        if len(unnamed) > 1:
            cause = "The model does not name {values} among the values of {header!r}."
            remedy = "Spell them as in training. If they are right, give them all one name."
            raise InputError("unknown_category", cause, remedy, values=unnamed[:5], header=header)
        for name, listed in members.items():
            columns[name] = np.array(
                [f",{value}," in listed if value else np.nan for value in values], float
            )[codes]
    return columns
