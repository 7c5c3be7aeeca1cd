"""The parts of a report that say how far to trust the model. Errors on new mixes always come first."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .. import plots
from ..datatypes import Array
from ..plots.canvas import panels
from ..wording import percent
from .about import with_unit
from .evaluation import LEVELS, Evaluation
from .markup import Html, bullets, figure_text, picture, table, tag

#: Fewer new tests than this say less than the model's own held-out error does.
_ENOUGH_NEW = 10
_METRICS = {
    "rows": "Tests",
    "rmse": "Root mean square error, RMSE",
    "mae": "Mean absolute error",
    "mbe": "Mean bias, predicted − measured",
    "u95": "Uncertainty at 95%, U95",
    "r2": "Coefficient of determination, R²",
    "r": "Correlation, R",
    "si": "Scatter index, RMSE / mean",
    "si_band": "Its band",
    "verdicts": "Golbraikh and Tropsha's criteria",
}
_SETS = {"held_out": "With mixes held out", "training": "As fitted", "before": "Before calibration"}
_IN_UNITS = ("rmse", "mae", "mbe", "u95")


def summary(run: Evaluation) -> Iterator[Html]:
    output, answered, total = run.model.output, run.predicted[run.valid], len(run.valid)
    figures = {"rows are valid": f"{len(answered):,} of {total:,}"}
    warnings = []
    if leading := _leading_scores(run):
        scores, which = leading
        figures = {
            f"RMSE {which}": with_unit(scores.get("rmse"), output),
            f"mean bias {which}": with_unit(scores.get("mbe"), output),
            f"R² {which}": figure_text(scores.get("r2"), 3),
        } | figures
    elif len(answered) > 1:
        named = {"lowest": answered.min(), "median": np.median(answered), "highest": answered.max()}
        figures |= {f"{word} prediction": with_unit(value, output) for word, value in named.items()}
    if (
        (new := run.new_scores)
        and new["t"] > 3
        and abs(new["mbe"]) > 0.05 * abs(np.nanmean(run.observed[run.valid]))
    ):
        warnings.append(
            f"The model {'over' if new['mbe'] > 0 else 'under'}-predicts these tests by "
            f"{with_unit(abs(new['mbe']), output)} on average. Calibrate it before relying on it."
        )
    if run.scores and run.fitted.any():
        warnings.append(
            f"{percent(run.fitted.sum() / run.scores.rows)} of these tests are of mixes that the model was "
            "fitted to, so its agreement with them, in the plots below, overstates its accuracy on new mixes."
        )
    if len(answered) < total:
        warnings.append(f"No prediction is given for {total - len(answered):,} of the {total:,} rows.")
    yield tag(
        "div", *(tag("div", tag("strong", text), name) for name, text in figures.items()), class_="figures"
    )
    yield from (tag("p", warning, class_="warning") for warning in warnings)
    codes, check = run.check.codes, run.check
    yield bullets(
        f"{'Caution' if run.valid[row] else 'Not valid'} in {count:,} row{'s' if count > 1 else ''}: "
        f"{check.explain(code)}."
        for code, row, count in _commonest(codes)
    )


def _leading_scores(run: Evaluation) -> tuple[Mapping[str, Any], str] | None:
    """Choose the metrics that best tell the error on a new mix, with words for where they come from."""
    held_out, new = run.recorded.get("held_out"), run.new_scores
    if new and (new.rows >= _ENOUGH_NEW or not held_out):
        return new.to_dict(), f"on {new.rows:,} new tests" if run.fitted.any() else "on these tests"
    if held_out:
        return held_out, "with mixes held out"
    return (run.scores.to_dict(), "as fitted") if run.scores else None


def _stated_error(run: Evaluation) -> list[str]:
    """Give the whole of the model's error as intervals, since no one of its numbers is all of it."""
    errors, output = [stage.error for stage in run.model.stages if stage.error], run.model.output
    if run.error is None:
        return ["The model states no error of its own."]
    low, high = (np.ravel(run.error.quantile(level)) for level in LEVELS)
    if not len(rows := np.flatnonzero(np.isfinite(high - low))):
        return []
    typical = rows[np.argsort((high - low)[rows])[len(rows) // 2]]
    sentences = [
        f"By the model's own error, where it predicts {with_unit(run.predicted[typical], output)} "
        f"(row {typical + 1:,}), nine tests in ten should lie from {figure_text(low[typical], 3)} to "
        f"{with_unit(high[typical], output)}."
    ]
    narrowest, widest = (with_unit(pick((high - low)[rows]), output) for pick in (np.min, np.max))
    if narrowest != widest:
        sentences.append(f"Over this table, that interval is {narrowest} to {widest} wide.")
    parts = {
        "the uncertainty of the fitted parameters": any(error.parameters for error in errors),
        "the limited number of tests": any(error.dof for error in errors),
        "the distance from the tested mixes": any(error.local for error in errors),
    }
    if others := [part for part, is_there in parts.items() if is_there]:
        sentences.append(f"Beside the scatter of tests, it allows for {', and '.join(others)}.")
    return sentences


def _commonest(codes: Array) -> list[tuple[int, int, int]]:
    """List the commonest findings, each with its first row and its number of rows."""
    found = zip(
        *(each.tolist() for each in np.unique(codes, return_index=True, return_counts=True)), strict=True
    )
    return sorted((entry for entry in found if entry[0]), key=lambda entry: -entry[2])[:8]


def agreement(run: Evaluation) -> Iterator[Html]:
    model = run.model
    recorded = dict.fromkeys(name for name in _SETS if name in run.recorded) | run.recorded
    columns = {_SETS.get(name, name.replace("_", " ")): scores or {} for name, scores in recorded.items()}
    if run.scores and not (
        run.fitted.sum() == run.scores.rows == run.recorded.get("training", {}).get("rows")
    ):
        own = {"This table": run.scores.to_dict()}
        columns = columns | own if run.fitted.any() else own | columns
    yield tag("h2", "Accuracy")
    sentences = _stated_error(run)
    if run.scores and run.spread:
        low, high = (run.spread.quantile(level) for level in LEVELS)
        tested = run.valid & np.isfinite(run.observed)
        under, over = (run.observed < low)[tested].sum(), (run.observed > high)[tested].sum()
        sentences.append(
            f"Of {tested.sum():,} tests, {tested.sum() - under - over:,} lie within their 90% interval, "
            f"{under:,} below it and {over:,} above."
        )
    elif not run.scores:
        sentences.append("This table has no test results within the model's validity to check it against.")
    yield tag("p", " ".join(sentences))
    if columns:
        unit = model.output.unit and f" ({model.output.unit})"
        rows = [
            [
                name + unit if key in _IN_UNITS else name,
                *(_score(key, scores.get(key)) for scores in columns.values()),
            ]
            for key, name in _METRICS.items()
        ]
        yield table(["", *columns], rows, numeric=range(1, len(columns) + 1))
    if run.scores:
        pair = run.observed, run.predicted, model.output
        fitted = ", as fitted" if run.fitted.any() else ""
        caption = f"Predicted against measured{fitted}. The dashed lines are 20% to either side."
        parity = picture(plots.parity(*pair), caption)
        errors = picture(
            plots.residuals(*pair, ax=panels(1, 4.8, 4.6)[0]), "Each error against its prediction."
        )
        yield tag("div", parity, errors, class_="pair")


def _score(key: str, value: object) -> str:
    if key == "verdicts" and isinstance(value, Mapping):
        return "met" if all(value.values()) else "not met"
    return figure_text(value, 3)
