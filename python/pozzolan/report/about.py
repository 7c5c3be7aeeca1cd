"""The parts of a report that describe the model."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from ..datatypes import Array, Range
from ..formats.exporters.typeset import mathml
from ..formats.exporters.writer import graphs
from ..formula.graph import symbols
from ..machine import __version__
from ..model import Model
from ..model.file import to_json
from ..model.stage import Quantity, Stage
from ..plots.canvas import rounded
from ..plots.networks import network, network_of
from ..plots.trees import is_tree, model_tree
from .conditions import in_words, span_outside
from .markup import Html, bullets, figure_text, picture, table, tag

#: More equations than this are for a program to read, and are folded away.
_MOST_EQUATIONS = 32
_LONGEST_FORMULA = 30_000
#: Cautions after these are folded away.
_MOST_CAUTIONS = 6


def with_unit(value: object, quantity: Quantity, digits: int = 3) -> str:
    return f"{figure_text(value, digits)} {quantity.unit}".removesuffix(" ratio").strip()


def _span(ends: Range | None, digits: int = 4) -> str:
    return "any" if ends is None else " to ".join(dict.fromkeys(figure_text(end, digits) for end in ends))


def _enumerated(words: Sequence[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def equation(model: Model) -> Iterator[Html]:
    yield tag("h2", "The equation")
    yield from (tag("p", stage.description) for stage in model.stages if stage.description)
    yield from _formula(model)
    used = set(symbols(graphs(model).result))
    if unused := [name for name in model.inputs if name not in used]:
        yield tag("p", f"The prediction does not depend on {_enumerated(unused, 'or')}.")
    yield from _shape(model)
    fitted = model.report.get("parameters")
    if isinstance(fitted, Mapping) and fitted and all(isinstance(each, Mapping) for each in fitted.values()):
        rows = [
            [name, *(figure_text(each.get(key)) for key in ("value", "low", "high"))]
            for name, each in fitted.items()
        ]
        yield table(["Fitted parameter", "Value", "95% interval, from", "to"], rows, numeric=[1, 2, 3])
    for source in dict.fromkeys(stage.source for stage in model.stages if stage.source):
        yield tag("p", f"Source: {source}", class_="aside")


def _is_printed(stage: Stage) -> bool:
    """A Gaussian process's formula is far too long to read, and lists the laboratory's mixes."""
    return stage.report.get("method") != "gp" and len(stage.formula) <= _LONGEST_FORMULA


def _formula(model: Model) -> Iterator[Html]:
    if not all(map(_is_printed, model.stages)):
        is_process = any(stage.report.get("method") == "gp" for stage in model.stages)
        what = (
            "a trend, and a Gaussian process that corrects it near the tested mixes"
            if is_process
            else "a long formula"
        )
        yield tag("p", f"The model is {what}. It is too long to print, so see what each input does, below.")
        return
    lines = [tag("div", Html(line), class_="equation") for line in mathml(model)]
    is_drawn = True
    if found := network_of(model):
        units = " and ".join(str(len(layer)) for layer in found.layers[:-1])
        sizes = [len(found.inputs), *map(len, found.layers)]
        weights = sum((before + 1) * size for before, size in pairwise(sizes))
        yield tag(
            "p",
            f"The model is a network of {units} logistic units on {len(found.inputs)} inputs, with {weights:,} "
            "weights. They mean little one by one, so see what each input does, below.",
        )
        yield picture(network(model), "The network. A wider line is a larger weight.")
    elif is_tree(model) and len(lines) > 2:
        yield picture(model_tree(model), "The tree's splits, and the equation at each leaf.")
    else:
        is_drawn = False
    if is_drawn or len(lines) > _MOST_EQUATIONS:
        lines = [tag("details", tag("summary", f"The {len(lines):,} equations"), *lines)]
    yield from lines


def _shape(model: Model) -> Iterator[Html]:
    """Say what a trained model is known to do throughout its ranges, and what not."""
    shape = model.report.get("shape") if len(model.stages) == 1 else None
    if not isinstance(shape, Mapping):
        return
    claims = ["is positive"] if shape.get("positive") else []
    for key, verb in (("increasing", "never falls"), ("decreasing", "never rises")):
        if names := shape.get(key):
            claims.append(f"{verb} with {' or '.join(map(str, names))}")
    if claims:
        yield tag("p", f"Throughout its ranges, the {model.output.name} {_enumerated(claims)}.")
    yield bullets(shape.get("notes") or ())


def validity(model: Model, inputs: Mapping[str, Array]) -> Iterator[Html]:
    yield tag("h2", "Where it is valid")
    quantities = model.quantities.values()
    known = [values[np.isfinite(values)] for values in inputs.values()]
    spans, cautions = _sorted_cautions(model)
    columns: dict[str, list[str]] = {
        "Input": [tag("code", name) for name in model.inputs],
        "Meaning": [each.description for each in quantities],
        "Unit": [each.unit for each in quantities],
        "Valid": [
            _values(each, [code for _, code in each.categories]) if each.categories else _span(each.range)
            for each in quantities
        ],
        "Doubtful outside": [_span(spans[name], 3) if name in spans else "" for name in model.inputs],
        "In this table": [_values(each, x) for each, x in zip(quantities, known, strict=True)],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    first_span = list(columns).index("Valid")
    yield table(list(columns), zip(*columns.values(), strict=True), numeric=range(first_span, len(columns)))
    limits = [limit for index, stage in enumerate(model.stages) for limit in _limits(stage, index > 0)]
    if not (limits or any(each.range for each in quantities)):
        warning = "The model states no limits, so nothing here shows that it holds for these rows."
        yield tag("p", warning, class_="warning")
    yield bullets(limits)
    if spans or cautions:
        yield tag("h3", "Cautions")
    if spans:
        yield tag(
            "p",
            "The spans under “Doubtful outside” are about those of the tests behind the model. "
            "A prediction beyond them is given, with a caution.",
        )
    yield bullets(cautions[:_MOST_CAUTIONS])
    if rest := cautions[_MOST_CAUTIONS:]:
        yield tag("details", tag("summary", f"{len(rest):,} more"), bullets(rest))


def _sorted_cautions(model: Model) -> tuple[dict[str, Range], list[str]]:
    """Return the inputs that are doubtful outside the tests' span, and a sentence for each other message."""
    spans, places = {}, defaultdict(list)
    for stage in model.stages:
        for caution in stage.cautions:
            outside = span_outside(caution.condition) if stage.tested else None
            if outside and outside[0] in model.inputs:
                spans[outside[0]] = outside[1]
            else:
                places[caution.message].append(in_words(caution.condition))
    return spans, [f"Where {', or where '.join(wheres)}: {message}." for message, wheres in places.items()]


def _values(quantity: Quantity, values: Collection[float]) -> str:
    if quantity.categories:
        labels = ", ".join(label for label, code in quantity.categories if code in values)
        return tag("span", labels or "–", class_="labels")
    return _span((min(values), max(values))) if len(values) else "–"


def _limits(stage: Stage, is_fed: bool) -> Iterator[tuple[object, ...]]:
    if is_fed and (fed := stage.takes[0]).range:
        span = f"{_span(fed.range)} {fed.unit}".strip()
        yield (f"The {fed.name} that goes into {stage.name or 'the next stage'} must be {span}.",)
    for condition in stage.conditions:
        yield (f"It holds only where {in_words(condition)}.",)
    for pole in stage.poles:
        margin = f", which must be at least {pole.margin:g} from 0."
        yield "The equation divides by ", tag("code", rounded(pole.divisor)), margin
    ends = {"above": stage.output.floor, "at most": stage.cap}
    if words := [
        f"{word} {with_unit(end, stage.output, 4)}" for word, end in ends.items() if end is not None
    ]:
        yield (f"The predicted {stage.output.name} must be {' and '.join(words)}.",)


def reproduction(model: Model, settings: Mapping[str, str]) -> Iterator[Html]:
    """The model's file is named by its hash and not embedded, for it may hold the laboratory's mixes."""
    yield tag("h2", "To reproduce this report")
    fingerprint = hashlib.sha256(to_json(model.stages).encode()).hexdigest()
    facts = {"Pozzolan": __version__, **settings, "SHA-256 of the saved model": tag("code", fingerprint)}
    yield bullets((f"{name}: ", fact) for name, fact in facts.items())
    for stage in filter(_is_printed, model.stages):
        lines = [*(f"{name} = {value!r}" for name, value in stage.parameters.items()), stage.formula]
        summary = f"The formula of {stage.name or stage.output.name}, in full precision"
        yield tag("details", tag("summary", summary), tag("pre", "\n".join(lines)))
