"""A model's call, slopes and margins on another library's objects.

Arrays keep the model's validity and `outside`. Symbols give the bare equation.
"""

import math
import operator
from collections.abc import Hashable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ..errors import InputError, OutsideError, OutsideWarning, warn
from ..formula import Node, constant, substitute, walk
from ..formula.analysis import distance
from ..formula.choices import is_nan, with_masked_branches, with_undefined_choices
from ..formula.derivative import derivatives
from ..formula.graph import apply, where
from ..model import cached, chain_of
from ..model.chain import FAR, Chain
from ..model.equation import DEFINED, Phase
from ..model.outside import Outside
from ..model.runner import Runner, outside_note
from ..notes import Option, Python
from .libraries import ArrayLibrary, Library
from .replay import Replay

_MOST_EXAMPLES = 64
#: Every operation has a finite slope at this number.
_HARMLESS = 0.5


def call(model: Runner, library: Library, outside: Outside, out: object = None) -> Any:
    if out is not None:
        cause = "{library} makes its own result, so it cannot fill {out}."
        raise InputError("bad_out", cause, "Leave that out.", library=library.title, out=Option("out"))
    return value_and_gradient(model, library, outside, ())[0]


def value_and_gradient(
    model: Runner, library: Library, outside: Outside, names: tuple[str, ...]
) -> tuple[Any, dict[str, Any]]:
    chain = chain_of(model)
    if isinstance(library, ArrayLibrary):
        _check_constants(model, library)
        key: Hashable = call, names, outside.guarded, repr(outside.fill)
        stray, *results = cached(model, key, lambda: Replay(_on_arrays(chain, outside, names))).run(library)
        if outside.explain:
            _tell_strays(model, library, stray, outside.raises)
    elif outside.raises or not math.isnan(outside.fill):
        cause, remedy = (
            "Symbols give the bare equation, so {outside} cannot act.",
            "{margins} gives the limits.",
        )
        raise InputError(
            "bare_symbols", cause, remedy, outside=Option("outside"), margins=Python("margins()")
        )
    else:
        key = call, names, library.package
        results = cached(model, key, lambda: Replay(_on_symbols(_formulas(chain, names), library))).run(
            library
        )
    value, *slopes = map(library.result, results)
    return value, dict(zip(names, slopes, strict=True))


def margins(model: Runner, library: Library) -> Any:
    if isinstance(library, ArrayLibrary):
        _check_constants(model, library)
    replay = cached(model, (margins, library.package), lambda: Replay(_margins(chain_of(model), library)))
    if isinstance(library, ArrayLibrary):  # half precision could not hold FAR
        return library.stack(replay.run(library))
    return library.stack([library.result(column) for column in replay.run(library)])


def _formulas(chain: Chain, names: Sequence[str]) -> list[Node]:
    """The result, and its slope in each of `names`."""
    values = chain.values()
    return [chain.root(), *substitute(derivatives(chain.root(free=names), names, values), values)]


def _on_symbols(roots: list[Node], library: Library) -> list[Node]:
    """SymPy has no NaN to keep or to mask: it gives complex numbers, and a branch's slope stays in that branch."""
    return _with_pairwise_sums(roots) if library.package == "sympy" else _masked(_as_in_the_engine(roots))


def _with_pairwise_sums(roots: list[Node]) -> list[Node]:
    """SymPy sorts all of a sum's terms at each addition, so adding them one by one takes quadratic time."""
    image: dict[Node, Node] = {}
    for node in walk(roots, lambda node: _terms(node) or node.args):
        if terms := [image[term] for term in _terms(node)]:
            while len(terms) > 1:
                terms = [reduce(operator.add, terms[i : i + 2]) for i in range(0, len(terms), 2)]
            image[node] = terms[0]
        else:
            image[node] = apply(node.op, *(image[arg] for arg in node.args)) if node.args else node
    return [image[root] for root in roots]


def _terms(node: Node) -> list[Node]:
    """List the signed terms of a sum. Any other node has none."""
    later = []
    while node.op in ("add", "sub"):
        later.append(node.args[1] if node.op == "add" else -node.args[1])
        node = node.args[0]
    return [node, *reversed(later)] if later else []


def _on_arrays(chain: Chain, outside: Outside, names: Sequence[str]) -> list[Node]:
    """The condition that a row is outside validity, then the result and its slopes."""
    limits = [each for link in chain.written() for each in link.place(x.holds for x in link.equation.limits)]
    valid, *results = _as_in_the_engine([reduce(operator.and_, limits), *_formulas(chain, names)])
    present = answered = _present(chain)
    if outside.guarded and math.isnan(outside.fill):
        answered = present & valid
    elif outside.guarded:
        results = [where(valid, results[0], outside.fill), *(where(valid, slope, 0) for slope in results[1:])]
    # A factor of NaN, unlike a choice of NaN, makes the slopes NaN too.
    factor = where(answered, 1, math.nan)
    return [
        present & ~valid if outside.explain else constant(0),
        *(each * factor for each in _masked(results)),
    ]


def _margins(chain: Chain, library: Library) -> list[Node]:
    """The columns of `Chain.margins`. Symbols take the plain distances, which solvers can differentiate."""
    columns = []
    for link in chain.written():
        limits = link.equation.limits
        conditions = link.place(limit.holds for limit in limits)
        distances = link.place(distance(limit.holds) * (1 / limit.scale) for limit in limits)
        for limit, *graphs in zip(limits, conditions, distances, strict=True):
            if isinstance(library, ArrayLibrary):
                holds, gap = _as_in_the_engine(graphs)
                holds = holds & _present(chain) if limit.phase is Phase.RESULT else holds
                inside = where(gap >= 0, apply("min", gap, FAR), 0)
                gap = where(holds, inside, where(gap >= -FAR, apply("min", gap, -1e-300), -FAR))
            else:
                holds, gap = _on_symbols(graphs, library)
                is_open = any(math.isinf(side.number or 0) for side in holds.args)
                gap = constant(FAR) if is_open else gap
            columns.append(where(holds, 1, -1) if limit.holds is DEFINED else gap)
    return [_masked([column])[0] for column in columns] if isinstance(library, ArrayLibrary) else columns


def _present(chain: Chain) -> Node:
    missing: Node = reduce(operator.or_, map(is_nan, chain.symbols))
    return ~missing


def _as_in_the_engine(roots: list[Node]) -> list[Node]:
    """Make `min` and `max` choices too, so that the argument that loses can be masked."""
    image: dict[Node, Node] = {}
    for node in walk(roots):
        args = [image[arg] for arg in node.args]
        if node.op in ("min", "max"):
            image[node] = where(args[0] <= args[1] if node.op == "min" else args[0] >= args[1], *args)
        else:
            image[node] = apply(node.op, *args) if args else node
    choices = [image[root] for root in roots]
    return list(map(with_undefined_choices(choices).__getitem__, choices))


def _masked(roots: list[Node]) -> list[Node]:
    def is_nonlinear(node: Node) -> bool:
        factors = node.args if node.op == "mul" else node.args[1:] if node.op == "div" else ()
        is_scaling = any(each.number and math.isfinite(each.number) for each in factors)
        return not is_scaling and node.op not in ("add", "sub", "neg", "where")

    image = with_masked_branches(roots, is_nonlinear, _HARMLESS)
    return [image.get(root, root) for root in roots]


def _check_constants(model: Runner, library: ArrayLibrary) -> None:
    def sizes() -> list[float]:
        return [abs(node.number) for node in walk([chain_of(model).root()]) if node.number]

    for size in cached(model, _check_constants, sizes) if library.huge < 1e300 else ():
        if size < library.tiny or library.huge < size < math.inf:
            cause = "The formula holds the number {size:g}, which single precision cannot."
            raise InputError("beyond_precision", cause, "Pass arrays of float64.", size=size)


def _tell_strays(model: Runner, library: ArrayLibrary, stray: Any, raises: bool) -> None:
    """Warn or raise as a call on numpy arrays does. While the library is tracing, the NaN must speak for itself."""
    any_stray = library.to_numpy(stray.any())
    if any_stray is None and raises:
        cause = "{library} is tracing the call, as in jit or vmap, so {raises} has no numbers to check."
        remedy = "Leave it out, and look for NaN in the result."
        raise InputError(
            "traced_raise", cause, remedy, library=library.title, raises=Option("outside", "raise")
        )
    if not any_stray:
        return
    mask, *columns = np.broadcast_arrays(*map(library.to_numpy, [stray, *library.inputs.values()]))  # type: ignore[arg-type]
    rows = np.flatnonzero(mask)
    examples = {
        row: [float(column.flat[row]) for column in columns] for row in rows[:_MOST_EXAMPLES].tolist()
    }
    note = outside_note(model, (len(rows), examples), mask.shape, raises)
    if raises:
        raise OutsideError(note)
    warn(OutsideWarning(note))
