"""`models`, `convert` and `bench`: the commands that need no data."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import pozzolan as pz

from .. import notes
from ..errors import InputError
from ..files import replacing
from . import arguments
from .options import ModelName, Parameters
from .output import Output, check_destination, require_suffix, say
from .terminal import printable

_LANGUAGES = {".json": "json", ".c": "c", ".h": "c", ".py": "python", ".tex": "latex", ".txt": "excel"}


def models(
    name: Annotated[
        str | None, Argument(metavar="[MODEL]", help="A catalogue name, a model file or a formula.")
    ] = None,
    *,
    output: Output,
) -> None:
    """List the published models, or show one: its equation, inputs, limits, error and source.

    Examples:
      pozzolan models
      pozzolan models mortar_nlr
    """
    output.check(name)
    if name is None:
        output.records(
            [
                {
                    "name": name,
                    "inputs": ", ".join(model.inputs),
                    "unit": model.output.unit,
                    "rmse": model.stages[0].error and model.stages[0].error.rmse,
                    "description": model.description,
                }
                for name, model in pz.models.items()
            ]
        )
    elif output.path or output.as_json:
        require_suffix(output.path, "A model is saved as JSON", ".json")
        convert(name, output.path, "json")
    else:
        print(printable(repr(arguments.load_model(name))))


def convert(
    model_name: ModelName,
    path: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A .json, .c, .py, .tex or (for Excel) .txt file."),
    ] = None,
    to: Annotated[
        Literal["json", "c", "python", "latex", "excel"] | None,
        Option(help="What to write. [default: by the extension, or json]"),
    ] = None,
    source_format: Annotated[
        str | None,
        Option(
            "--from", metavar="FORMAT", help="The tool that wrote MODEL, if its content does not show it."
        ),
    ] = None,
    inputs: Annotated[
        str | None, Option(metavar="A,B,…", help="The inputs' names, in order or as OLD=NEW.")
    ] = None,
    ranges: Annotated[
        list[str] | None,
        Option("--range", metavar="NAME=LOW..HIGH", help="An input's range in the training data."),
    ] = None,
    target: Annotated[str | None, Option(metavar="NAME", help="The result's name.")] = None,
    complexity: Annotated[int | None, Option(metavar="N", help="Which of PySR's equations to take.")] = None,
    parameters: Parameters = None,
    checked: Annotated[
        bool,
        Option(
            "--checked/--extrapolate", help="Make the code give NaN outside validity, or the bare equation."
        ),
    ] = True,
    at: Annotated[
        str | None, Option(metavar="CELL", help="The cell that an Excel formula is for, like D2.")
    ] = None,
) -> None:
    """Turn a model into a model file, C, Python, LaTeX or an Excel formula.

    MODEL may also be the output of Weka, GeneXproTools, MEPX, PySR, gplearn or Operon.

    Examples:
      pozzolan convert mortar_nlr --to excel
      pozzolan convert soil_gep --extrapolate -o soil.c
      pozzolan convert "a / b**w_c" --parameter a=96.5 --parameter b=7 --range w_c=0.3..0.8 -o abrams.json
    """
    from ..formats import export
    from ..model.file import to_json

    check_destination(path, model_name)
    language = to or _LANGUAGES.get(path.suffix.lower() if path else ".json")
    if not language:
        cause, remedy = (
            "Cannot tell what to write to {path}.",
            "Give {to}, or end its name with one of {ends:list}.",
        )
        raise InputError(
            "unknown_language", cause, remedy, path=str(path), to=notes.Option("to"), ends=list(_LANGUAGES)
        )
    names = arguments.name_list(inputs) or None
    options = arguments.given(
        format=source_format,
        target=target,
        complexity=complexity,
        inputs=arguments.pairs(names) if "=" in (inputs or "") else names,
        ranges={name: arguments.span(text, name) for name, text in arguments.pairs(ranges).items()} or None,
    )
    model = arguments.load_model(model_name, parameters, importing=True, **options)
    outside = None if checked else "extrapolate"
    text = to_json(model.stages) if language == "json" else export(model, language, outside=outside, at=at)
    text = text.rstrip("\n")
    if language == "excel":
        from ..formats.exporters.excel import input_cells

        say(f"It reads {', '.join(f'{name} from {cell}' for name, cell in input_cells(model, at).items())}.")
    if not path:
        print(text)
        return
    with replacing(path) as draft:
        draft.write_text(text + "\n", encoding="utf-8")
    say(f"Wrote {path}.")


def bench(
    quick: Annotated[bool, Option("--quick", help="Take fewer and smaller cases.")] = False, *, output: Output
) -> None:
    """Time Pozzolan on this machine, beside whichever of its peers are installed.

    Example:
      pozzolan bench --quick
    """
    from ..bench import run

    output.check()
    output.records(run(quick))


COMMANDS = (models, convert, bench)
