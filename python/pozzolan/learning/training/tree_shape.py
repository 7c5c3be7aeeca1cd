"""Where a model tree breaks a rule of shape. Its leaves are linear, so the worst place is found exactly."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...datatypes import Floats, Range
from ...model.shapes import Linear, Split
from ...notes import Note
from ...wording import assignments
from .indicators import Indicator
from .shape import Rule


class Leaves(NamedTuple):
    """A row for each leaf: the corners of its box, and its weights followed by its intercept."""

    low: Floats
    high: Floats
    models: Floats
    #: For each category, the columns of its indicators.
    categories: list[list[int]]

    @classmethod
    def of(
        cls, tree: Split | Linear, ranges: dict[str, Range], indicators: Mapping[str, Indicator]
    ) -> "Leaves":
        rows, pending = [], [(tree, ranges)]
        while pending:
            node, box = pending.pop()
            if isinstance(node, Split):
                low, high = box[node.value]
                below, above = (low, high) if node.value in indicators else (node.threshold, node.threshold)
                pending.append((node.low, box | {node.value: (low, below)}))
                pending.append((node.high, box | {node.value: (above, high)}))
            else:
                model = [*(node.weights.get(name, 0.0) for name in box), node.intercept]
                rows.append((*zip(*box.values(), strict=True), model))
        categories = defaultdict(list)
        for column, name in enumerate(ranges):
            if name in indicators:
                categories[indicators[name].category].append(column)
        lows, highs, models = map(np.array, zip(*rows, strict=True))
        return cls(lows, highs, models, list(categories.values()))


def breaches(leaves: Leaves, rule: Rule, inputs: list[str], target: str) -> list[Note]:
    """Describe the worst breach of `rule` within a leaf, and the worst at a split."""

    def place(point: Floats) -> str:
        # Of a category's indicators, the one that is 1 says it all.
        idle = {at for columns in leaves.categories if columns[1:] for at in columns if point[at] < 1}
        idle |= {columns[0] for columns in leaves.categories if 0 < point[columns[0]] < 1}
        return assignments({name: point[at] for at, name in enumerate(inputs) if at not in idle}, 4)

    if rule.input is None:
        least, points = _lowest(leaves)
        if least.min() > 0:
            return []
        cause = "The tree's {target} is not always positive: it reaches {value:.3g} at {place}."
        return [
            Note(
                "tree_negative", cause, target=target, value=least.min(), place=place(points[least.argmin()])
            )
        ]

    found, axis = [], inputs.index(rule.input)
    words = {"target": target, "input": rule.input, "moves": "falls" if rule.direction > 0 else "rises"}
    slopes = rule.direction * leaves.models[:, axis]
    if slopes.min() < 0:
        worst = slopes.argmin()
        found.append(
            Note(
                "tree_slope",
                "The tree's {target} {moves} with {input} in {count} of its {leaves} leaves, "
                "most steeply ({slope:.3g} for each unit) around {place}.",
                count=int((slopes < 0).sum()),
                leaves=len(slopes),
                slope=-slopes[worst],
                place=place((leaves.low[worst] + leaves.high[worst]) / 2),
                **words,
            )
        )
    jump, point = _worst_jump(leaves, axis, rule.direction)
    if jump < 0:
        cause = "The tree's {target} {moves} at once where {input} passes a split, by up to {jump:.3g} at {place}."
        found.append(Note("tree_jump", cause, jump=-jump, place=place(point), **words))
    return found


def _lowest(boxes: Leaves) -> tuple[Floats, Floats]:
    """Return the least value of each linear model in its box, and the corner where it has that value.

    Exactly one of a category's several indicators is 1. A box that allows no label gives infinity.
    """
    weights, intercepts = boxes.models[:, :-1], boxes.models[:, -1]
    corners = np.where(weights > 0, boxes.low, boxes.high)
    for columns in (each for each in boxes.categories if len(each) > 1):
        low, high = boxes.low[:, columns], boxes.high[:, columns]
        is_allowed = (high == 1) & (low == low.sum(axis=1, keepdims=True))
        corners[:, columns] = np.eye(len(columns))[
            np.where(is_allowed, weights[:, columns], np.inf).argmin(axis=1)
        ]
        intercepts = np.where(is_allowed.any(axis=1), intercepts, np.inf)
    return (weights * corners).sum(axis=1) + intercepts, corners


def _worst_jump(leaves: Leaves, axis: int, direction: int) -> tuple[float, Floats]:
    """Compare each pair of leaves that share a face across `axis`."""
    before, after = np.nonzero(leaves.high[:, axis, None] == leaves.low[:, axis])
    low = np.maximum(leaves.low[before], leaves.low[after])
    high = np.minimum(leaves.high[before], leaves.high[after])
    may_be_thin = [axis, *(column for columns in leaves.categories for column in columns)]
    touch = (low <= high).all(axis=1) & np.delete(low < high, may_be_thin, axis=1).all(axis=1)
    if not touch.any():
        return 0.0, leaves.low[0]
    changes = direction * (leaves.models[after] - leaves.models[before])
    jumps, points = _lowest(Leaves(low[touch], high[touch], changes[touch], leaves.categories))
    return float(jumps.min()), points[jumps.argmin()]
