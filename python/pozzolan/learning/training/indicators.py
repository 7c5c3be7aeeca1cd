"""Categories as the trainers see them: an input of 0 or 1 for each label, so that labels have no order."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...errors import FitError
from ...formula import Node
from ...formula.printer import number_text
from ...notes import Option
from ..data.dataset import Dataset

MOST_INDICATORS = 100


class Indicator(NamedTuple):
    """It is 1 where `category` has the label whose number is `code`, and 0 elsewhere."""

    category: str
    label: str
    code: float


def indicators(data: Dataset) -> dict[str, Indicator]:
    """Name an indicator for each label, as in `plant_north`. Of two labels, one says it all."""
    found: dict[str, Indicator] = {}
    for category, labels in data.categories.items():
        for label, code in labels[1:] if len(labels) == 2 else labels:
            if len(found) == MOST_INDICATORS:
                raise FitError(
                    "many_labels",
                    "The categories have {count:,} labels; the limit is {limit}.",
                    "Merge the rare ones. If a column names the mix, pass it as {group}.",
                    count=sum(map(len, data.categories.values())),
                    limit=MOST_INDICATORS,
                    group=Option("group"),
                )
            words = "".join(x if x.isalpha() or x in "0123456789" else " " for x in label[:30]).split()
            name = f"{category}_{'_'.join(words)}"
            while name in found or name in (*data.inputs, data.target):
                name += "_"
            found[name] = Indicator(category, label, code)
    return found


def with_indicators(data: Dataset) -> Dataset:
    """Put indicators in the place of the categories. Each is listed as a category of one label."""
    if not data.categories:
        return data
    found = indicators(data)
    columns = data.amounts | {
        name: 1.0 * (data.columns[each.category] == each.code) for name, each in found.items()
    }
    return replace(
        data,
        inputs=tuple(columns),
        x=np.array(list(columns.values())).T,
        categories={name: ((each.label, 1.0),) for name, each in found.items()},
    )


def is_indicator(node: Node) -> bool:
    """Whether a part of a formula is of the kind that `definitions` writes."""
    return (
        node.op == "where" and node.args[0].op == "eq" and [each.number for each in node.args[1:]] == [1, 0]
    )


def definitions(data: Dataset, formula: str) -> str:
    """Write a line for each indicator that `formula` uses."""
    if not data.categories:
        return ""
    used = set(re.findall(r"\w+", formula))
    return "".join(
        f"{name} = where({each.category} == {number_text(each.code)}, 1, 0)\n"
        for name, each in indicators(data).items()
        if name in used
    )
