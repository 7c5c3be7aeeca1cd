"""`report`: a page for a client."""

from pathlib import Path
from typing import Annotated

from typer import Option

from . import arguments
from .options import ModelName, Parameters, Scatter, Seed
from .output import check_destination, require_suffix, say
from .reading import TableName, Tests
from .wording import WORDING


def report(
    model_name: ModelName,
    source: TableName,
    path: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .html file to write.")],
    scatter: Scatter = None,
    below: Annotated[
        float | None, Option(metavar="STRENGTH", help="Give each row's chance of falling below this.")
    ] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None,
    parameters: Parameters = None,
    seed: Seed = 0,
    *,
    tests: Tests,
) -> None:
    """Write a page for a client: the equation, its source and validity, metrics and plots.

    The page shows the model's inputs, the measured strength if there is one, and the first column if it names
    the rows. No other column of the table is in it.

    Example:
      pozzolan report mortar_nlr lab.csv -o report.html
    """
    from ..report import write_report

    check_destination(path, model_name, source)
    require_suffix(path, "A report is a web page", ".html", ".htm")
    model = arguments.load_model(model_name, parameters)
    spreads = arguments.scatters(scatter, model.inputs)
    columns, target, notes = tests.read_mixes(source, model)
    write_report(
        model,
        columns,
        path,
        target=target,
        title=title,
        source="" if source == "-" else source,
        notes=map(WORDING.word, notes),
        scatter=spreads,
        below=below,
        seed=seed,
    )
    say(*notes, f"Wrote {path}.")


COMMANDS = (report,)
