"""`optimize`, `suggest` and `sweep`: the commands that lead to a choice of mix."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import pozzolan as pz

from ..errors import InputError
from ..wording import beside
from . import arguments
from .design_problem import ProblemOptions, ProblemWords, all_models, offered
from .options import Extrapolate, ModelName, Parameters, Plot, Sampling, Scatter, UncertainSettings
from .output import Output, check_destination, deliver, draw, introduce, one_row, say
from .reading import Reading
from .results import Results, model_files, named_models

if TYPE_CHECKING:
    from ..design.results import Optimum


def optimize(
    words: ProblemWords = None,
    *,
    problem: ProblemOptions,
    points: Annotated[int | None, Option(metavar="N", help="The number of strengths in a range.")] = None,
    plot: Plot = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write the mix up as a web page, in this .html file.")
    ] = None,
    output: Output,
) -> None:
    """Find the cheapest mix that meets each demand with a given confidence.

    The mix is within the model's validity and clear of its cautions. With several models, all must pass. A
    specification, a .toml file, holds a whole problem. Options add to it, or replace what it says.

    Examples:
      pozzolan optimize mortar_nlr --minimize "(1 - fly_ash/100) / w_c" --at-least 25 \\
          --choose w_c=0.35..0.6 --choose fly_ash=0..40 --set age=28 --scatter w_c=0.02
      pozzolan optimize mortar_nlr --minimize 1/w_c --choose w_c=0.35..0.6 --step w_c=0.01 fly_ash=20 \\
          --result early:age=7 --result late:age=28 --at-least early=18 --at-least late=25
    """
    keywords, sources = problem.read(words, needed=("minimize", "choose"))
    output.check(*sources, plot=plot)
    limits = [keywords.get(side) for side in ("at_least", "at_most")]
    thresholds = [
        each for limit in limits for each in (limit.values() if isinstance(limit, dict) else [limit])
    ]
    is_front = any(isinstance(each, tuple | list) for each in thresholds)
    if report:
        check_destination(report, *sources)
        if is_front or report.suffix.lower() not in (".html", ".htm"):
            cause = "A report is a web page about one mix."
            raise InputError(
                "bad_report", cause, "End its name with .html, and give one value for each limit."
            )
    if is_front:
        front = pz.front(**keywords, **arguments.given(points=points), progress=True)
        _introduce(keywords["model"])
        deliver(front, front.to_table(), output, plot)
    else:
        best = pz.optimize(**keywords)
        _introduce(keywords["model"])
        deliver(best, one_row(_record(best)), output, plot)
        if report:
            from ..report import write_report

            write_report(best.model, None, report, mix=best)
            say(f"Wrote {report}.")


def _record(best: "Optimum[Any]") -> dict[str, object]:
    """Flatten the best mix to one row of a table."""
    record: dict[str, object] = {"objective": best.objective}
    for figure in ("at_least", "at_most", "confidence", "fractile", "prediction"):
        value = getattr(best, figure)
        if isinstance(value, dict):
            record |= {f"{name}_{figure}": each for name, each in value.items()}
        elif abs(value) != float("inf"):
            record[figure] = value
    for name, value in best.siblings.items():
        result, by, model = name.partition(" by ")
        record[f"{result}_confidence_by_{model}" if best.is_named and by else f"confidence_by_{name}"] = value
    record["active"] = "; ".join(best.active)
    return beside(best.mix, record)


def suggest(
    words: ProblemWords = None,
    *,
    count: Annotated[int, Option(metavar="N", help="How many trials to suggest.")] = 5,
    candidates: Annotated[
        str | None, Option(metavar="TABLE", help="A table of the mixes on offer, in place of --choose.")
    ] = None,
    to_beat: Annotated[
        float | None,
        Option(metavar="OBJECTIVE", help="That of the best mix so far, if the model has no record of it."),
    ] = None,
    problem: ProblemOptions,
    plot: Plot = None,
    output: Output,
    reading: Reading,
) -> None:
    """Choose the next trial mixes: those that promise most for a problem of `optimize`, spread apart.

    Examples:
      pozzolan suggest lab.json --minimize 1/w_c --at-least 40 --choose w_c=0.3..0.7 age=28 fly_ash=20
      pozzolan suggest lab.json --minimize 1/w_c --at-least 40 --candidates mixes.csv --count 2
    """
    keywords, sources = problem.read(words, needed=("minimize",) if candidates else ("minimize", "choose"))
    output.check(*sources, candidates, plot=plot)
    if candidates:
        for name in ("choose", "step", "densities", "air"):
            if not getattr(problem, name):  # the table takes the place of a specification's space
                keywords.pop(name, None)
        keywords["candidates"] = _read_candidates(candidates, reading, keywords)
    trials = pz.suggest(**keywords, count=count, to_beat=to_beat)
    _introduce(keywords["model"])
    deliver(trials, trials.to_table(), output, plot)


def _read_candidates(source: str, reading: Reading, keywords: dict[str, Any]) -> dict[str, Any]:
    """Read the columns that the problem needs. One that had a single value in the tests may be missing."""
    from ..design.candidates import wanted_quantities
    from ..design.tested import tested_ranges
    from ..tables.measured import read_listed

    wanted = wanted_quantities(
        keywords["model"], keywords["minimize"], keywords.get("inputs"), keywords.get("subject_to")
    )
    ranges = [each for model in all_models(keywords["model"]) for each in tested_ranges(model)]
    constant = {name for name, (low, high) in ranges if low == high}
    needed = [each for each in wanted if each.name not in constant]
    optional = [each for each in wanted if each.name in constant]
    columns, findings = read_listed(reading.opener(source), reading.choices({}), needed, optional)
    say(*findings)
    return columns


def sweep(
    model_name: ModelName,
    words: Annotated[
        list[str] | None,
        Argument(
            metavar="[NAME] [NAME=VALUE]...",
            help="Inputs to vary, as for --over, and to hold, as for --input.",
        ),
    ] = None,
    over: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[=LOW..HIGH]", help="An input to vary, over its range, this one or a list (7,28)."
        ),
    ] = None,
    settings: UncertainSettings = None,
    results: Results = None,
    points: Annotated[int | None, Option(metavar="N", help="The number of values in a range.")] = None,
    band: Annotated[
        str | None, Option(metavar="SHARE", help="Bound this central share of the strengths, like 0.9.")
    ] = None,
    scatter: Scatter = None,
    parameters: Parameters = None,
    extrapolate: Extrapolate = False,
    plot: Plot = None,
    *,
    sampling: Sampling,
    output: Output,
) -> None:
    """Vary one input or two, with the rest at their values or at the means of the model's data.

    Examples:
      pozzolan sweep soil_gep cao organic=0
      pozzolan sweep mortar_nlr w_c=0.35..0.6 --over age=7,28 fly_ash=20 --points 6 --band 0.9
    """
    model = arguments.load_model(model_name, parameters)
    models = named_models(results, model) or model
    varied = [
        word for word in words or () if "=" not in word or arguments.is_span_or_list(word.partition("=")[2])
    ]
    held = arguments.uncertain_inputs(
        [*(word for word in words or () if word not in varied), *(settings or ())]
    )
    parts = (word.partition("=") for word in (*varied, *(over or ())))
    axes = {name.strip(): offered(text, name.strip(), models) if text else None for name, _, text in parts}
    output.check(model_name, *model_files(results), plot=plot)
    outside = "extrapolate" if extrapolate else "nan"
    options = {"scatter": arguments.scatters(scatter), "outside": outside, **sampling.options}
    share = None if band is None else arguments.share(band, "--band")
    result = pz.sweep(models, axes, held, points=points, band=share, **options)
    _introduce(models)
    for name, value in result.at.items():
        shown = value if isinstance(value, str) else f"{value:g}"
        say(f"{name} is held at {shown}{'' if name in held else ', the mean of the data'}.")
    output.columns(result.to_table())
    draw(result, plot)


def _introduce(models: object) -> None:
    if isinstance(models, dict):
        for model in {(each.description, each.output): each for each in models.values()}.values():
            introduce(model)
    else:
        introduce(*all_models(models))


COMMANDS = (optimize, suggest, sweep)
