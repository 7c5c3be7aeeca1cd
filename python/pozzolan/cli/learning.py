"""The commands that take measured strengths: to describe them, to judge and calibrate models, and to forecast."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

import pozzolan as pz

from ..presentation import TabularResult
from . import arguments
from .options import Extrapolate, ModelName, ModelNames, Parameters, Plot
from .output import Json, Output, check_destination, draw, print_json, require_suffix, say
from .reading import Layout, TableName, Tests
from .terminal import printable
from .wording import WORDING

HEADLINES = ("rows", "rmse", "mae", "mbe", "r2", "si", "si_band")
COVERAGE = ("coverage", "below_q05")
Group = Annotated[str | None, Option(metavar="HEADER", help="The column that ties the specimens of one mix.")]
Starts = Annotated[
    list[str] | None, Option("--parameter", metavar="NAME=NUMBER", help="A parameter's starting value.")
]


@dataclass(frozen=True)
class ModelOutput:
    path: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save the model in this .json file.")
    ] = None
    as_json: Json = False

    def check(self, *sources: str | None) -> None:
        check_destination(self.path, *sources)
        require_suffix(self.path, "A model is saved as JSON", ".json")

    def deliver(self, model: "pz.Model") -> None:
        """Save a learnt model, and say how good it is."""
        if self.path:
            model.save(self.path)
        output = Output(as_json=self.as_json)
        if self.as_json:
            print_json({"formula": model.stages[-1].formula, "parameters": model.parameters, **model.report})
        else:
            if output.is_terminal:
                print(printable(repr(model)), end="\n\n")
            metrics = model.report["metrics"].items()
            output.records(
                [{"tests": name, **{key: scores[key] for key in HEADLINES}} for name, scores in metrics]
            )
        read = model.report["data"]
        say(f"Learnt from {read['rows']:,} tests of {read['groups']:,} mixes.")
        say(f"Wrote {self.path}." if self.path else "The model was not saved. To keep it, add -o model.json.")


def describe(
    source: TableName,
    correlations: Annotated[
        bool, Option("--correlations", help="Give the correlation matrix instead.")
    ] = False,
    plot: Plot = None,
    *,
    output: Output,
    layout: Layout,
) -> None:
    """Summarise each column of numbers: count, range, mean, median, sd, skewness and kurtosis.

    Examples:
      pozzolan describe lab.csv
      pozzolan describe lab.csv --correlations
    """
    output.check(source, plot=plot)
    description = pz.describe(layout.read_every_number(source))
    if correlations:
        rows = zip(description.names, description.correlation, strict=True)
        output.records([{"": name, **dict(zip(description.names, row, strict=True))} for name, row in rows])
    else:
        output.columns(description.to_table())
    draw(description, plot, kind="correlation" if correlations else None)


def evaluate(
    model_names: ModelNames,
    source: TableName,
    parameters: Parameters = None,
    extrapolate: Extrapolate = False,
    plot: Plot = None,
    *,
    output: Output,
    tests: Tests,
) -> None:
    """Judge one model or several against measured strengths, the best first.

    A terminal shows the main metrics. CSV and JSON have them all.

    Example:
      pozzolan evaluate mortar_nlr mortar_mep mortar_m5p lab.csv --target strength
    """
    output.check(source, *model_names, plot=plot)
    models = {name: arguments.load_model(name, parameters) for name in model_names}
    data = tests.read(source, list(models.values()), with_labels=False)
    comparison = pz.compare(
        models, data.columns, data.target.name, outside="extrapolate" if extrapolate else "nan"
    )
    show_comparison(comparison, output)
    draw(comparison, plot)


def show_comparison(comparison: TabularResult, output: Output) -> None:
    table = comparison.to_table()
    shown = ("model", *HEADLINES, *COVERAGE) if output.is_terminal else table
    output.columns({key: table[key] for key in shown if key in table})


def is_to_fit(model_name: str, model: "pz.Model") -> bool:
    """A formula with parameters is fitted, and any other model is calibrated."""
    is_formula = model_name not in pz.models and not arguments.is_file(model_name)
    if is_formula and not model.parameters:
        say("Every name in the formula is taken as an input. For one to fit, give --parameter NAME=START.")
    return is_formula and bool(model.parameters)


def calibrate(
    model_name: ModelName,
    source: TableName,
    group: Group = None,
    parameters: Starts = None,
    *,
    output: ModelOutput,
    tests: Tests,
) -> None:
    """Move a model to your laboratory's tests, or fit the parameters of a formula to them.

    It gives the error before, on the tests, and on mixes that were held out, which is the one to trust.

    Examples:
      pozzolan calibrate mortar_nlr lab.csv --group mix -o lab.json
      pozzolan calibrate "a * age**b / w_c" lab.csv --parameter a=10 --parameter b=0.2 -o own.json
    """
    output.check(model_name, source)
    model = arguments.load_model(model_name, parameters)
    learn = pz.fit if is_to_fit(model_name, model) else pz.calibrate
    data = tests.read(source, [model], group)
    output.deliver(data.label(learn(model, data.columns, data.target.name, group=data.group)))


def forecast(
    model_name: ModelName,
    source: TableName,
    at: Annotated[str, Option(metavar="age=DAYS", help="The later age.", show_default=False)],
    group: Annotated[str | None, Option(metavar="HEADER", help="The column that names the batch.")] = None,
    history: Annotated[
        str | None, Option(metavar="TABLE", help="Past tests, to calibrate MODEL to first.")
    ] = None,
    below: Annotated[float | None, Option(metavar="X", help="Give the chance of a test under this.")] = None,
    above: Annotated[float | None, Option(metavar="X", help="Give the chance of a test over this.")] = None,
    extrapolate: Extrapolate = False,
    plot: Plot = None,
    *,
    output: Output,
    tests: Tests,
) -> None:
    """Forecast each batch's later strength from its early results.

    MODEL must have been calibrated or trained on mixes that were tested at several ages, or else give --history.

    Example:
      pozzolan forecast mortar_nlr three_day.csv --history lab.csv --at age=28 --below 40
    """
    output.check(source, model_name, history, plot=plot)
    model = arguments.load_model(model_name)
    if history:
        past = tests.read(history, [model], group)
        model = past.label(pz.calibrate(model, past.columns, past.target.name, group=past.group))
    error = model.stages[-1].error
    later = at if "=" in at else f"{error.batch.age if error and error.batch else 'age'}={at}"
    data = tests.read(source, [model], group)
    result = pz.forecast(
        model,
        data.columns,
        data.target.name,
        at=arguments.numbers([later]),
        group=data.group,
        below=below,
        above=above,
        outside="extrapolate" if extrapolate else "nan",
    )
    table = result.to_table()
    output.columns(table | {"note": list(map(WORDING.join, result.findings))} if "note" in table else table)
    draw(result, plot)


COMMANDS = (describe, evaluate, calibrate, forecast)
