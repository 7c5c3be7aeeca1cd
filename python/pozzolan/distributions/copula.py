"""Correlated inputs, by a Gaussian copula: their normal scores are weighted sums of independent ones."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import reduce
from typing import LiteralString, NamedTuple

import numpy as np

from .. import _core
from ..datatypes import Array, Mask, Value
from ..errors import PozzolanError
from ..formula.graph import Node
from ..model.arrays import broadcast_shape
from .base import Distribution, as_value
from .closed_form import ClosedForm
from .correlation import Pairs, RankCorrelation, read_pairs
from .draw import Draw
from .nataf import from_pearson, from_spearman, shape_values
from .tabulated import Tabulated

#: An eigenvalue or a pivot this near to 0 is taken as 0: the other inputs then fix that one.
_SINGULAR = 1e-12
_MOST_KEPT = 64


class Copula(NamedTuple):
    """Which independent scores go into each correlated one: the non-zero entries of a Cholesky factor.

    The weights are kept apart, in this order, so that problems which differ only in them share their plans.
    """

    names: tuple[str, ...] = ()
    #: For each of `names`, the places in `names` of the scores in its sum.
    terms: tuple[tuple[int, ...], ...] = ()

    def mix(self, draws: Mapping[str, Draw], weights: Sequence[Node]) -> dict[str, Draw]:
        """Correlate independent draws. `weights` may run on past ours."""
        mixed, remaining = dict(draws), iter(weights)
        for name, places in zip(self.names, self.terms, strict=True):
            parts = [next(remaining) * draws[self.names[place]].score for place in places]
            if len(parts) > 1:
                mixed[name] = Draw.from_score(reduce(Node.__add__, parts))
        return mixed

    def factor(self, weights: Sequence[Value]) -> Array:
        """Return the lower triangular matrix for one case. It is singular if a correlation is ±1."""
        factor, remaining = np.zeros((len(self.names),) * 2), iter(weights)
        for row, places in enumerate(self.terms):
            factor[row, list(places)] = [next(remaining) for _ in places]
        return factor


#: A search asks for the same copula at every step, and finding it takes ten times as long as a small run.
_kept: dict[Hashable, tuple[Copula, tuple[Value, ...]]] = {}


def gaussian_copula(
    correlation: object, distributions: Mapping[str, Distribution], given: Collection[str]
) -> tuple[Copula, tuple[Value, ...]]:
    """Return the copula and its weights. `given` names all the inputs, in the order that the user gave them."""
    is_rank = isinstance(correlation, RankCorrelation)
    pairs = read_pairs(correlation, distributions, given)
    involved = {name for pair in pairs for name in pair}
    correlated = {name: each for name, each in distributions.items() if name in involved}
    if (key := _description(pairs, correlated, is_rank)) is None:
        return _copula(pairs, correlated, is_rank)
    if (found := _kept.get(key)) is None:
        if len(_kept) >= _MOST_KEPT:
            _kept.clear()
        found = _kept[key] = _copula(pairs, correlated, is_rank)
    return found


def _description(pairs: Pairs, distributions: Mapping[str, Distribution], is_rank: bool) -> Hashable:
    """All that one case's copula depends on. None for arrays, or for distributions that numbers do not describe."""
    if not all(isinstance(each, ClosedForm | Tabulated) for each in distributions.values()):
        return None
    numbers = (*pairs.values(), *[value for each in distributions.values() for value in shape_values(each)])
    if not all(isinstance(number, float) for number in numbers):
        return None
    forms = [(name, each.form) for name, each in distributions.items()]
    return _core.active_isa(), is_rank, *pairs, *forms, *map(float, numbers)


def _copula(
    pairs: Pairs, distributions: Mapping[str, Distribution], is_rank: bool
) -> tuple[Copula, tuple[Value, ...]]:
    convert = from_spearman if is_rank else from_pearson
    place = {name: index for index, name in enumerate(distributions)}
    rows: dict[str, dict[int, Value]] = {}
    for names, own in _connected(pairs, place):
        _require_semidefinite(_matrix(names, own), names, "cannot hold together")
        scores = {(a, b): convert(x, a, distributions[a], b, distributions[b]) for (a, b), x in own.items()}
        matrix = _matrix(names, scores)
        fault = "fail after conversion to normal space, so these distributions cannot attain them"
        _require_semidefinite(matrix, names, fault)
        factor, pattern = _cholesky(matrix, _matrix(names, dict.fromkeys(own, 1.0)) != 0)
        for i, name in enumerate(names):
            rows[name] = {
                place[names[j]]: as_value(name, factor[..., i, j]) for j in np.flatnonzero(pattern[i])
            }
    copula = Copula(tuple(place), tuple(tuple(rows[name]) for name in place))
    return copula, tuple(weight for name in place for weight in rows[name].values())


def _connected(pairs: Pairs, place: Mapping[str, int]) -> Iterator[tuple[list[str], Pairs]]:
    """Split the pairs into groups that share no input, so that the work grows with the largest group alone."""
    group = {name: [name] for name in place}
    for a, b in pairs:
        if group[a] is not group[b]:
            joined = group[a] + group[b]
            group.update(dict.fromkeys(joined, joined))
    own: dict[str, Pairs] = {}
    for (a, b), value in pairs.items():
        own.setdefault(group[a][0], {})[a, b] = value
    for first, linked in own.items():
        yield sorted(group[first], key=place.__getitem__), linked


def _matrix(names: Sequence[str], pairs: Pairs) -> Array:
    arrays = {f"{a} with {b}": value for (a, b), value in pairs.items() if isinstance(value, np.ndarray)}
    shape, place = broadcast_shape(arrays), {name: index for index, name in enumerate(names)}
    matrix = np.broadcast_to(np.eye(len(names)), (*shape, len(names), len(names))).copy()
    for (a, b), value in pairs.items():
        matrix[..., place[a], place[b]] = matrix[..., place[b], place[a]] = value
    return matrix


def _require_semidefinite(matrix: Array, names: Sequence[str], fault: LiteralString) -> None:
    smallest = np.linalg.eigvalsh(matrix[~np.isnan(matrix).any(axis=(-2, -1))]).min(initial=1)
    if smallest < -_SINGULAR * len(names):
        raise PozzolanError(
            "impossible_correlations",
            "The correlations of {names:list} " + fault + ".",
            "Their matrix has a negative eigenvalue, {smallest:.4g}.",
            "Weaken them. A pair that you leave out counts as uncorrelated.",
            names=names,
            smallest=smallest,
        )


def _cholesky(matrix: Array, linked: Mask) -> tuple[Array, Mask]:
    """Factor semidefinite matrices, and tell which entries can be other than 0, given the `linked` pairs."""
    factor, pattern = np.zeros_like(matrix), np.tril(linked)
    for j in range(len(linked)):
        column = matrix[..., j:, j] - (factor[..., j:, :j] * factor[..., j, None, :j]).sum(axis=-1)
        pivot = column[..., :1]
        factor[..., j:, j] = np.where(pivot < _SINGULAR, 0, column / np.sqrt(np.maximum(pivot, _SINGULAR)))
        pattern[j:, j] |= (pattern[j:, :j] & pattern[j, :j]).any(axis=1)
    return factor, pattern
