"""`predict`, `score` and `reliability`: a result for one mix, or for each row of a table."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import pozzolan as pz

from ..errors import InputError, OutsideError, OutsideWarning
from ..notes import of_result
from . import arguments
from .figures import ONLY, Answer, Question, Risk, Score, Threshold, deserved
from .options import (
    Above,
    Below,
    Correlations,
    Draws,
    Extrapolate,
    Mixes,
    ModelName,
    Parameters,
    Plot,
    Sampling,
    Scatter,
    Settings,
    UncertainSettings,
)
from .output import Output, deliver, draw, introduce, one_row, say
from .reading import Reading
from .results import Results, model_files, named_models, per_result
from .wording import WORDING


def _table_and_settings(
    mixes: Sequence[str] | None, settings: Sequence[str] | None
) -> tuple[str | None, list[str]]:
    tables = [word for word in mixes or () if "=" not in word or arguments.is_file(word)]
    if len(tables) > 1:
        raise InputError(
            "several_tables",
            "Expected one table, but got {tables:quoted}.",
            "Put quotes around anything with spaces.",
            tables=tables,
        )
    typed = [word for word in mixes or () if word not in tables]
    return next(iter(tables), None), [*typed, *(settings or ())]


def _require_all(names: Iterable[str], values: Mapping[str, object]) -> None:
    if missing := [f"{name}=…" for name in names if name not in values]:
        raise InputError(
            "missing_input",
            "Give a table (- for standard input), or a value for each input: {missing}",
            missing=" ".join(missing),
        )


def _no_result(why: str, extrapolating: bool) -> OutsideError:
    cause, remedy = "There is no result for this mix: {why}.", "For the bare equation, add {option}."
    option = None if extrapolating else "--extrapolate"
    return OutsideError("no_result", cause, remedy, why=why.rstrip("."), option=option)


def predict(
    model_name: ModelName,
    mixes: Mixes = None,
    settings: Settings = None,
    parameters: Parameters = None,
    extrapolate: Extrapolate = False,
    *,
    output: Output,
    reading: Reading,
) -> None:
    """Predict the strength of one mix, or of each row of a table.

    Every row comes out with its own cells, then `prediction` and `note`, which says why a row has no
    result or why its result is doubtful.

    Examples:
      pozzolan predict mortar_nlr w_c=0.5 age=28 fly_ash=20
      pozzolan predict mortar_nlr mixes.csv -o predicted.xlsx
      pozzolan predict mortar_mep mixes.csv --set age=90 --column "w_c=W/C"
    """
    model = arguments.load_model(model_name, parameters)
    table, settings = _table_and_settings(mixes, settings)
    typed = arguments.worked_out(settings, model.inputs)
    fixed = {name: value for name, value in typed.items() if name in model.inputs}
    output.check(model_name, table)
    if table is not None:
        from .rows import predict_rows

        predict_rows(model, table, fixed, extrapolate, reading, output)
        return
    _require_all(model.inputs, fixed)
    check = model.check(**fixed)
    value = model(**fixed, outside="extrapolate") if extrapolate else check.value
    if not math.isfinite(value):
        raise _no_result(check.notes, extrapolate)
    introduce(model)
    output.records([typed | {"prediction": value, "note": check.notes or None}])


class _Mixes:
    """What the commands that sample read alike: the models, the table or the one mix, and the thresholds."""

    def __init__(
        self,
        model: "pz.Model",
        results: Sequence[str] | None,
        mixes: Sequence[str] | None,
        settings: Sequence[str] | None,
        scatter: Sequence[str] | None,
        sides: Mapping[str, Sequence[str] | None],
    ) -> None:
        named = named_models(results, model)
        self.models = named or {ONLY: model}
        self.table, self.settings = _table_and_settings(mixes, settings)
        self.fixed = arguments.uncertain_inputs(self.settings)
        self.inputs = list(dict.fromkeys(name for each in self.models.values() for name in each.inputs))
        self.scatter = arguments.scatters(scatter, [*self.inputs, *self.fixed])
        arguments.require_plain(self.fixed, self.scatter)
        self.thresholds: dict[Threshold, str] = {}
        for side, texts in sides.items():
            given = per_result(texts, f"--{side}", named, lambda text, _: text) or {}
            by_result = given if isinstance(given, dict) else {ONLY: given}
            self.thresholds |= {Threshold(side, name): text for name, text in by_result.items()}

    def answer_rows(self, question: Question, reading: Reading, output: Output, plot: Path | None) -> None:
        if plot:
            remedy = "Give its inputs as NAME=VALUE, in place of a table."
            raise InputError("plot_of_table", "--plot draws one mix.", remedy)
        from .rows import answer_rows

        answer_rows(question, str(self.table), self.fixed, reading, output)

    def answer_one(self, question: Question, **options: object) -> Answer:
        _require_all(self.inputs, self.fixed)
        limits = {each: arguments.number(text, each.flag) for each, text in self.thresholds.items()}
        return question.ask(self.fixed, {}, limits, progress=True, **options)


def score(
    model_name: ModelName,
    mixes: Mixes = None,
    scatter: Scatter = None,
    below: Below = None,
    above: Above = None,
    settings: UncertainSettings = None,
    results: Results = None,
    quantiles: Annotated[str, Option(metavar="P,P,...", help="The quantiles to give.")] = "0.05,0.5,0.95",
    stderr: Annotated[bool, Option("--stderr", help="Add each figure's standard error.")] = False,
    correlation: Correlations = None,
    rtol: Annotated[
        float | None, Option(metavar="SHARE", help="Ask for smaller standard errors than the default's.")
    ] = None,
    draws: Annotated[
        int | None, Option("--draws", "-n", min=1, metavar="N", help="Use plain Monte Carlo with N draws.")
    ] = None,
    parameters: Parameters = None,
    extrapolate: Extrapolate = False,
    plot: Plot = None,
    *,
    sampling: Sampling,
    output: Output,
    reading: Reading,
) -> None:
    """Give the spread of strength and the chance of falling short, for one mix or each row.

    Every row comes out with its own cells, then mean, std, q05, q50, q95, probability (with --below or --above),
    outside_share (of the draws that left the model's validity) and note. The model's own error is included.
    A column like w_c_std gives each row its own scatter. With several results, each has its own columns, and
    probability is the chance that any of them fails.

    Examples:
      pozzolan score mortar_nlr mixes.csv --scatter w_c=0.02 --below 30 -o scored.xlsx
      pozzolan score mortar_nlr --input "w_c=normal(0.45, 0.02)" age=28 fly_ash=20 --below 30
      pozzolan score mortar_nlr mixes.csv --result early:age=7 --result late:age=28 --below early=18 --below late=30
    """
    model = arguments.load_model(model_name, parameters)
    given = _Mixes(model, results, mixes, settings, scatter, {"below": below, "above": above})
    options = arguments.given(n=draws, rtol=rtol, correlation=arguments.correlations(correlation))
    options |= sampling.options | {"outside": "extrapolate" if extrapolate else "nan"}
    levels = list(dict.fromkeys(arguments.number_list(quantiles, "A quantile")))
    question = Score(given.models, given.thresholds, given.scatter, options, levels, stderr)
    output.check(model_name, given.table, *model_files(results), plot=plot)
    sampling.remark_on(*given.models.values(), names=given.models)
    if given.table is not None:
        given.answer_rows(question, reading, output, plot)
        return
    warnings.simplefilter("ignore", OutsideWarning)  # the note says the same
    answer = given.answer_one(question)
    notes = [note for name, each in answer.row_notes.items() for note in of_result(name, each[each.codes[0]])]
    if math.isnan(answer.figures[question.key]):
        raise _no_result(WORDING.join(notes), extrapolate)
    introduce(*given.models.values())
    say(*answer.findings)
    typed = {
        name: given.fixed[name] if isinstance(given.fixed[name], float) else text
        for name, text in arguments.pairs(given.settings).items()
    }
    figures: dict[str, object] = {}
    for title in question.titles:
        value, error = answer.figures[title], answer.figures.get(f"{title}_stderr")
        figures[title] = deserved(float(value), float(error)) if output.is_terminal and error else value
    output.records([typed | figures | {"note": WORDING.join(notes) or None}])
    draw(answer.result, plot)


def reliability(
    model_name: ModelName,
    mixes: Mixes = None,
    below: Below = None,
    above: Above = None,
    settings: UncertainSettings = None,
    scatter: Scatter = None,
    results: Results = None,
    correlation: Correlations = None,
    rtol: Annotated[
        float, Option(metavar="SHARE", help="The standard error wanted, as a share of the probability.")
    ] = 0.01,
    draws: Draws = None,
    parameters: Parameters = None,
    extrapolate: Extrapolate = False,
    plot: Plot = None,
    *,
    sampling: Sampling,
    output: Output,
    reading: Reading,
) -> None:
    """Find the probability of failure, however small, and beta, for one mix or each row.

    One mix also gets its design point.

    Examples:
      pozzolan reliability mortar_nlr --input "w_c=normal(0.45, 0.02)" age=28 fly_ash=20 --below 18
      pozzolan reliability mortar_nlr mixes.csv --scatter w_c=0.02 --below 15
    """
    model = arguments.load_model(model_name, parameters)
    given = _Mixes(model, results, mixes, settings, scatter, {"below": below, "above": above})
    if not given.thresholds:
        raise InputError(
            "no_threshold", "There is no threshold at which a mix fails.", "Give --below or --above."
        )
    outside = "extrapolate" if extrapolate else "nan" if given.table else "raise"
    options = arguments.given(
        n=draws, rtol=rtol, correlation=arguments.correlations(correlation), outside=outside
    )
    question = Risk(given.models, given.thresholds, given.scatter, options | sampling.options)
    output.check(model_name, given.table, *model_files(results), plot=plot)
    sampling.remark_on(*given.models.values(), names=given.models)
    if given.table is not None:
        given.answer_rows(question, reading, output, plot)
        return
    answer = given.answer_one(question)
    result: Any = answer.result
    introduce(*given.models.values())
    sides = {side: value for side in ("below", "above") if (value := getattr(result, side)) is not None}
    point = {f"design_{name}": value for name, value in (result.design_point or {}).items()}
    figures = {title: answer.figures[title] for title in question.titles}
    deliver(result, one_row(sides | figures | point), output, plot)


COMMANDS = (predict, score, reliability)
