"""Looking over a lab's tests before a model is moved to them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ...datatypes import Floats
from ...errors import FitError, InputError
from ...formula import substitute, to_text
from ...formula.graph import symbols
from ...model import Model, cached
from ...model.stage import Quantity, Stage
from ...notes import Note
from ..data.dataset import Dataset
from ..data.groups import mix_codes
from ..statistics import median, rms
from .least_squares import LARGEST
from .merging import one_stage
from .parametric import bare_model, graphs

#: Labs differ, and so do tests; but past this factor a unit or a decimal point is likelier at fault.
SUSPECT = 5


def screened(model: Model, data: Dataset) -> tuple[Stage, Dataset, Floats]:
    """Leave out the tests that no calibration could answer for, and warn of doubtful ones.

    Return the model as one stage over the inputs of `data`, the tests that are kept, and their predictions.
    A test outranks a published condition: one that it breaks is lifted as far as the tests reach.
    """
    require_units(model.quantities.values(), data)
    data.require_sizes_within(LARGEST)
    stage = _with_floor_under(one_stage(model, data.columns), data)
    output = stage.output
    if output.floor is not None and data.result.low <= output.floor:
        cause = "a measured {name} must be above {floor:g}"
        data = data.without(
            data.y <= output.floor, Note("below_floor", cause, name=output.name, floor=output.floor)
        )
    for quantity in stage.inputs:
        if quantity.floor is not None and quantity.floor >= 0 > data.spans[quantity.name].low:
            reason = Note("negative_input", "{name} cannot be negative", name=quantity.name)
            data = data.without(data.columns[quantity.name] < 0, reason)
    data, predicted = _where_defined(
        cached(model, ("unbounded", stage.formula), lambda: _unbounded(stage)), data
    )

    require_scale(data, predicted)
    if np.abs(predicted).max() > 1e100:
        cause, cure = "The model gives more than 1e100 at index {row}.", "Check that row and the parameters."
        raise FitError("huge_result", cause, cure, row=data.rows[np.abs(predicted).argmax()])
    doubts = list(_doubts(stage, data, predicted))
    known = {quantity.name: quantity for quantity in stage.inputs}
    inputs = tuple(known.get(name, Quantity(name)) for name in data.inputs)
    stage = replace(stage, inputs=inputs, conditions=tuple(_lifted(stage, data)), tested=())
    return stage, data.noted(doubts), predicted


def require_scale(data: Dataset, predicted: Floats) -> None:
    """Refuse tests that cannot give a scale, an offset and an error."""
    # The first results nearly always show that enough tests differ, which saves sorting them all.
    if len(set(data.y[:10].tolist())) < 3 and (distinct := mix_codes([data.y, *data.x.T]).max() + 1) < 3:
        cause = "A scale, an offset and an error take 3 different tests, not {count}."
        raise FitError("few_tests", cause, "Add tests.", count=distinct)
    if not (predicted.any() and data.y.any()):
        cause = "There is no scale to find: the model, or {target!r}, is 0 in every test."
        raise FitError("no_scale", cause, target=data.target)


def _with_floor_under(stage: Stage, data: Dataset) -> Stage:
    """Lower a trained formula's floor under the weakest test. It limits the formula, not the material."""
    floor = stage.output.floor
    if not (stage.tested and floor and floor > 0 and data.result.low <= floor):
        return stage
    weakest = float(data.y[data.y > 0].min(initial=np.inf))
    return replace(stage, output=replace(stage.output, floor=min(floor, weakest / 2)))


def _unbounded(stage: Stage) -> Model:
    inputs = tuple(replace(quantity, range=None, floor=None) for quantity in stage.inputs)
    output = replace(stage.output, floor=None)
    return Model.from_stages([replace(stage, inputs=inputs, output=output, cap=None, conditions=())])


def _where_defined(model: Model, data: Dataset) -> tuple[Dataset, Floats]:
    """Return the tests that are off the poles and have a result, and those results."""
    if not model.stages[0].poles:  # a check takes longer to compile than the bare formula
        predicted = np.asarray(model(data.columns, outside="extrapolate"))
        if np.isfinite(predicted).all():
            return data, predicted
    check = model.check(data.columns)
    if not check.valid.all():
        findings = check.findings(int(check.codes[~check.valid][0]))
        data = data.without(~check.valid, [finding.note for finding in findings])
    return data, check.value[check.valid]


def _lifted(stage: Stage, data: Dataset) -> Iterator[str]:
    """Let each condition also hold within the span of the tests that break it."""
    for text, graph in zip(stage.conditions, graphs(stage, stage.conditions), strict=True):
        names = [name for name in symbols(graph) if name in data.inputs]
        holds = bare_model(to_text(substitute([graph], stage.parameters)[0]), data.inputs)(*data.x.T)
        breaking = {name: data.columns[name][holds == 0].tolist() for name in names}
        spans = [f"{min(each)!r} <= {name} <= {max(each)!r}" for name, each in breaking.items() if each]
        # A comment or an empty line at the end would swallow what is added.
        ending = re.sub("#.*", "", text).rstrip("; \t\r\n")
        yield f"{ending} or {' and '.join(spans)}" if spans else text


def require_units(inputs: Iterable[Quantity], data: Dataset) -> None:
    """Refuse a whole column that is in another unit than its input's, which a fit would quietly absorb."""
    for quantity in inputs:
        if quantity.unit and quantity.range and data.spans[quantity.name].high > 0:
            _require_unit(quantity, *quantity.range, data)


def _require_unit(quantity: Quantity, low: float, high: float, data: Dataset) -> None:
    """Judge the values above 0, since 0 is the same in any unit."""
    values, (least, most, _) = data.columns[quantity.name], data.spans[quantity.name]
    if least <= 0 and most > SUSPECT * high:
        least = values[values > 0].min()
    is_share = quantity.unit.startswith("% of")
    if is_share and most < 1 < high:
        cause, cure = "{label} is never above {most:g}, so it looks like a fraction.", "Multiply it by 100."
    elif is_share and high <= 100 < most and median(values[values > 0]) > high:
        cause, cure = "{label} reaches {most:g}, so it looks like a mass.", "Give it as a percentage."
    elif least > SUSPECT * high > 0:
        cause = "{label} runs from {least:g} to {most:g}, and the model's from {low:g} to {high:g}."
        cure = "It looks to be in another unit: convert it."
    else:
        return
    raise InputError(
        "input_unit", cause, cure, label=quantity.label, least=least, most=most, low=low, high=high
    )


def in_another_unit(stage: Stage, data: Dataset, predicted: Floats) -> bool:
    """Far outside the model's ranges its results say little, so there only the size of the tests counts."""
    if 1 / SUSPECT < _usual_ratio(data, predicted) < SUSPECT:
        return False
    low, high = stage.output.range or (np.inf, np.inf)
    ranges = [(data.columns[each.name], *each.range) for each in stage.inputs if each.range]
    is_beyond = any(not start <= median(values) <= end for values, start, end in ranges)
    return not (is_beyond and low <= median(data.y) <= high)


def _usual_ratio(data: Dataset, predicted: Floats) -> float:
    """The ratio of the medians, which a typing error does not move."""
    measured, expected = median(np.abs(data.y)), median(np.abs(predicted))
    return float(measured / expected) if measured and expected else rms(data.y) / rms(predicted)


def _doubts(stage: Stage, data: Dataset, predicted: Floats) -> Iterator[Note]:
    for quantity in stage.inputs:
        values, (low, high) = data.columns[quantity.name], quantity.range or (-np.inf, np.inf)
        span = data.spans[quantity.name]
        if max(low - span.low, span.high - high) > 2 * (high - low) > 0:
            far = np.maximum(low - values, values - high) > 2 * (high - low)
            cause = "{name} is {value:g} at index {row}, far outside the model's {low:g} to {high:g}."
            found = {"name": quantity.name, "value": values[far][0], "row": data.rows[far][0]}
            yield Note("far_outside", cause, "Check its unit and its cells.", low=low, high=high, **found)
    if stage.output.unit and in_another_unit(stage, data, predicted):
        cause = "The tests are {ratio:.3g} times the model's results, so they may not be in {unit}."
        effect = "The calibrated model answers in the tests' unit."
        yield Note("result_unit", cause, effect, ratio=_usual_ratio(data, predicted), unit=stage.output.unit)
    yield from outliers(data, predicted)


def outliers(data: Dataset, predicted: Floats, sds: Floats | None = None) -> list[Note]:
    """Doubt the tests whose ratio to their prediction is far from the usual one, as a typing error makes it.

    The ratio must also be six sds out: of `sds`, if each test has its own, or else of the ratios themselves.
    """
    if data.result.low <= 0 or predicted.min() <= 0:
        return []
    logs = np.log(data.y / predicted)
    gaps = np.abs(logs - median(logs))
    if not gaps.max() > np.log(SUSPECT):
        return []
    log_sds = 1.5 * median(gaps) if sds is None else sds / predicted
    odd = np.flatnonzero(gaps > np.maximum(np.log(SUSPECT), 6 * log_sds))
    if not len(odd):
        return []
    first = odd[data.rows[odd].argmin()]
    cause = "{count} of {rows} tests are far out of line, first {name} = {value:g} at index {row}."
    found = {"name": data.target, "value": data.y[first], "row": data.rows[first]}
    cure = "They are kept: check for typing errors."
    return [Note("outliers", cause, cure, count=len(odd), rows=len(data), **found)]
