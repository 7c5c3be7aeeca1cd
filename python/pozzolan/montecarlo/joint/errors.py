"""Which errors several results share, and how the others are correlated."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from ...errors import InputError
from ...formula.graph import Node, Operand, apply, where
from ...model import BatchCorrelation, Model, chain_of
from ...model.chain import Link
from ...notes import Option
from ..model_error import NAME, StageErrors

#: Two dimensions, in sorted order.
Pair: TypeAlias = tuple[str, str]
#: Entries are floats where they are known at once, and else lowered graphs.
Matrix: TypeAlias = list[list[Operand]]

#: A standard deviation under this is rounding: the variable follows from those before it.
LEAST_SD = 1e-7


class Source(NamedTuple):
    """The first result that has an error, and the stage there."""

    result: str
    link: Link


class ErrorLayout:
    """A stage that two results use at the same inputs has one error.

    Attributes
    ----------
    sources : dict
        For the name of each error's dimension, where it arises. Those that a later stage takes come first, so
        that the others can be integrated given them.
    names : dict
        For each result, the dimension of each stage that has an error, by position.
    batches : dict
        The pairs of errors that are one stage's at two ages, with how its tests were correlated.
    """

    def __init__(self, models: Mapping[str, Model], errors: Mapping[str, StageErrors]) -> None:
        self.sources: dict[str, Source] = {}
        self.names: dict[str, dict[int, str]] = {result: {} for result in models}
        for result, model in models.items():
            links = chain_of(model).links()
            for position in errors[result].names:
                self.names[result][position] = self._dimension(Source(result, links[position]))
        passed_on = {
            name
            for result, model in models.items()
            for position, name in self.names[result].items()
            if position < len(model.stages) - 1
        }
        self.sources = dict(sorted(self.sources.items(), key=lambda item: item[0] not in passed_on))
        self.batches: dict[Pair, BatchCorrelation] = {}
        for first, second in combinations(sorted(self.sources), 2):
            link = self.sources[first].link
            batch = link.equation.stage.error and link.equation.stage.error.batch
            if batch and _differences(link, self.sources[second].link) == [batch.age]:
                self.batches[first, second] = batch

    def _dimension(self, source: Source) -> str:
        for name, known in self.sources.items():
            if known.result != source.result and _differences(known.link, source.link) == []:
                return name
        name = f"{NAME}_{len(self.sources) + 1}" if self.sources else NAME
        self.sources[name] = source
        return name

    def are_in_one_chain(self, first: str, second: str) -> bool:
        """Whether some result has both errors. Its own distribution takes them as independent."""
        return any({first, second} <= set(errors.values()) for errors in self.names.values())

    def require_consistent(self, stated: Mapping[Pair, float]) -> None:
        """Refuse stated correlations that cannot hold together, or with those of the batches at any ages."""
        if not stated:
            return
        names = list(self.sources)
        for far_apart in (False, True):
            matrix = np.eye(len(names))
            known = {pair: self._at_extreme(pair, far_apart) for pair in self.batches}
            for (first, second), value in (known | dict(stated)).items():
                i, j = names.index(first), names.index(second)
                matrix[i, j] = matrix[j, i] = value
            if np.linalg.eigvalsh(matrix)[0] < -1e-12:
                raise InputError(
                    "impossible_correlations",
                    "The correlations of the errors cannot hold together, with {option}.",
                    "Weaken them, or give one for every pair.",
                    option=Option("error_correlation"),
                )

    def _at_extreme(self, pair: Pair, far_apart: bool) -> float:
        batch = self.batches[pair]
        first, second = (self.sources[name].link.inputs[batch.age].number for name in pair)
        if first is None or second is None:
            return 0.0 if far_apart else batch.share
        return float(batch.correlation(first, second))

    def groups(self, related: Iterable[Pair]) -> dict[str, str]:
        """Label the errors. Those in one result, or joined through `related` pairs, get the same label."""
        labels = {name: name for name in self.sources}
        for members in (*(names.values() for names in self.names.values()), *related):
            merged = {labels[name] for name in members}
            labels = {name: min(merged) if label in merged else label for name, label in labels.items()}
        return labels


def _differences(first: Link, second: Link) -> list[str] | None:
    """List the inputs in which two uses of one stage differ. Return None for two different stages."""
    if first.equation.stage.unbound() != second.equation.stage.unbound():
        return None
    return [name for name, value in first.inputs.items() if value is not second.inputs[name]]


def between_ages(batch: BatchCorrelation, first: Node, second: Node) -> Operand:
    """`BatchCorrelation.correlation` as a lowered graph."""
    if first.number is not None and second.number is not None:
        return float(batch.correlation(first.number, second.number))
    logs = [apply("log", apply("at_least", age, 1e-300)) for age in (first, second)]
    return batch.share * apply("exp", abs(logs[0] - logs[1]) * (-1 / batch.length))


def dot(first: Iterable[Operand], second: Iterable[Operand]) -> Operand:
    """A sum of products, without the terms that are known to be 0."""
    total: Operand = 0.0
    for a, b in zip(first, second, strict=False):
        if a != 0 and b != 0:
            term = b if a == 1 else a * b
            total = term if total == 0 else total + term
    return total


def root(square: Operand) -> Operand:
    return (
        apply("sqrt", apply("at_least", square, 0)) if isinstance(square, Node) else max(square, 0.0) ** 0.5
    )


def reciprocal(size: Operand) -> Operand:
    """1 / size, or 0 where the size is as good as 0."""
    if isinstance(size, Node):
        return where(size > LEAST_SD, 1 / size, 0)
    return 1 / size if size > LEAST_SD else 0.0


def cholesky(matrix: Sequence[Sequence[Operand]]) -> Matrix:
    """Factor a correlation matrix, which may be singular. Each row ends at the diagonal."""
    factor: Matrix = []
    for entries in matrix:
        row: list[Operand] = []
        for entry, earlier in zip(entries, factor, strict=False):
            row.append(dot([entry - dot(row, earlier)], [reciprocal(earlier[-1])]))
        factor.append([*row, root(1 - dot(row, row))])
    return factor
