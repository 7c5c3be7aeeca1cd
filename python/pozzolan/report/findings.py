"""The parts of a report that apply the model to the table."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .. import plots
from ..datatypes import Array
from ..design.categories import label_of
from ..design.sweeps import sweep
from ..plots.canvas import figure_of, panels
from ..wording import percent
from .about import with_unit
from .evaluation import LEVELS, Evaluation
from .markup import Html, figure_text, picture, table, tag

MOST_ROWS = 1000
_FEWEST_TO_PLOT = 5
_MOST_EFFECTS = 15


def effects(run: Evaluation) -> Iterator[Html]:
    """Take each input through the table's span, from the valid row nearest to the table's middle."""
    model = run.model
    rows = np.array(list(run.inputs.values()))[:, run.valid].T
    if not len(rows):
        return
    low, high = rows.min(axis=0), rows.max(axis=0)
    varied = np.flatnonzero(low < high)
    if not 0 < len(varied) <= _MOST_EFFECTS:
        return
    nearest = (np.abs(rows - np.median(rows, axis=0))[:, varied] / (high - low)[varied]).sum(axis=1).argmin()
    middle = dict(zip(model.inputs, rows[nearest].tolist(), strict=True))
    grid = panels(len(varied), 3.2 if len(varied) > 2 else 4.8, 2.8, sharey=True)
    for ax, index in zip(grid, varied, strict=True):
        name = model.inputs[index]
        steps = (
            rows[:, index] if model.quantities[name].categories else np.linspace(low[index], high[index], 101)
        )
        values = np.union1d(steps, [middle[name]])
        plots.curve(sweep(model, {name: values}, middle, band=run.has_error, seed=run.seed), ax)
        ax.set_title("", loc="left")
        if ax is not grid[0] and not ax.patches:  # with nothing shaded, the first legend says it all
            ax.legend_ = None
        ax.yaxis.label.set_visible(any(label.get_visible() for label in ax.get_yticklabels()))
    yield tag("h2", "What each input does")
    number = np.flatnonzero(run.valid)[nearest] + 1
    yield picture(
        figure_of(grid[0]), f"Each input over its span in the table, with the others as in row {number:,}."
    )


def predictions(run: Evaluation) -> Iterator[Html]:
    spread, total = run.spread, len(run.valid)
    yield tag("h2", "Predictions")
    if spread:
        causes = ["the model's error"] if run.has_error else []
        causes += [f"a scatter of {size} in {name}" for name, size in run.scatter.items()]
        caveat = "" if run.has_error else " It leaves out the model's own error, which is not known."
        yield tag("p", f"The fractiles bound a 90% interval that allows for {' and '.join(causes)}.{caveat}")
        if np.isfinite(spread.mean).sum() >= _FEWEST_TO_PLOT:
            figure = plots.intervals(spread, ax=panels(1, 9.6, 3.4)[0])
            yield picture(figure, "Each row's mean and its 90% interval.")

    shown = min(total, MOST_ROWS)
    columns = [_Column("Row", "", [str(row + 1) for row in range(shown)])]
    columns += [*_given(run, shown), *_results(run, shown)]
    notes = run.notes(shown)
    numbers = {note: number for number, note in enumerate(dict.fromkeys(filter(None, notes)), 1)}
    if numbers:
        columns.append(_Column("Note", "", [str(numbers.get(note, "")) for note in notes]))
    header = [Html(tag("span", each.name) + tag("small", each.unit)) for each in columns]
    rows = zip(*(each.cells for each in columns), strict=True)
    numeric = [index for index, each in enumerate(columns) if each.numeric]
    yield tag("div", table(header, rows, numeric), class_="many" if len(columns) > 11 else "")
    yield tag("ol", *(tag("li", note) for note in numbers), class_="aside")
    if shown < total:
        yield tag("p", f"These are the first {shown:,} of {total:,} rows; the figures above cover them all.")


class _Column(NamedTuple):
    name: str
    unit: str
    cells: list[str]
    numeric: bool = True


def _given(run: Evaluation, rows: int) -> Iterator[_Column]:
    quantities = run.model.quantities
    for name, values in run.columns.items():
        # Of many inputs, those that never change stand only in the table of ranges.
        is_constant = name in quantities and len(quantities) > 6 and (values == values[0]).all()
        if name != run.target and not is_constant:
            cells = [figure_text(label_of(quantities.get(name), value), 6) for value in values[:rows]]
            unit = quantities[name].unit if name in quantities else ""
            yield _Column(name, unit, cells, values.dtype.kind in "fiu")


def _results(run: Evaluation, rows: int) -> Iterator[_Column]:
    output, spread = run.model.output, run.spread
    results: dict[str, Array] = {"Measured": run.observed} if run.target else {}
    results["Predicted"] = run.predicted
    results |= (
        {f"{percent(level)} fractile": np.ravel(spread.quantile(level)) for level in LEVELS} if spread else {}
    )
    typical = np.median(np.abs(run.predicted[run.valid])) if run.valid.any() else 0
    places = int(np.clip(2 - np.floor(np.log10(typical or 1)), 0, 15))  # three digits of a usual result
    for name, values in results.items():
        cells = ["–" if np.isnan(x) else f"{x:z.{places}f}".replace("-", "−") for x in values[:rows]]
        yield _Column(name, output.unit, cells)
    if spread and spread.probability is not None and spread.below is not None:
        threshold = with_unit(float(spread.below), output, 6)
        yield _Column(
            f"Below {threshold}",
            "% chance",
            [_chance(p) for p in np.ravel(spread.probability)[:rows]],
        )


def _chance(probability: float) -> str:
    """Write a probability in per cent, to no more digits than its stated accuracy supports."""
    if min(probability, 1 - probability) < 1e-5:
        return "< 0.001" if probability < 0.5 else "> 99.999"
    if np.isnan(probability):
        return "–"
    places = max(1, -int(np.floor(np.log10(100 * min(probability, 1 - probability)))))
    return f"{100 * probability:.{places}f}"
