"""The least, greatest, sum or mean of many rows, draw by draw."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ... import _core
from ...datatypes import Array, Floats, Value
from ...distributions.draw import Draw
from ...formula.graph import Node, apply, constant, symbol, where
from ...formula.lowering import NAN
from ...formula.tape import assemble, hoisted
from ..cluster import Client, rows_a_task
from ..graph import OUTSIDE
from ..plan import Plan, per_draw
from ..sampling import Sampling
from .graph import extreme, joint_graphs
from .pooled_mixture import scout_spread
from .pooled_problem import Event, PooledProblem
from .sums import table_of

_ROWS_AT_ONCE = 8192
#: A range of draws starts at a multiple of kFoldedDraws in the core.
_BLOCK = 512
#: A shared uniform that chooses which rows a Tilt shifts.
_SELECTOR = symbol("<selector>")
#: This share of the rows' chances is spread evenly, in case a row's own weight is too low.
_EVEN_SHARE = 0.1


class Watch(NamedTuple):
    """Counts the rows whose own result is in `event`. Each may have its own threshold in place of the event's."""

    event: Event
    thresholds: Value

    def settings(self) -> dict[str, Value]:
        sign = -1.0 if self.event.is_below else 1.0
        limits = (
            np.nextafter(sign * self.thresholds, -np.inf) if self.event.inclusive else sign * self.thresholds
        )
        return {"sign": sign, "limit": limits}


class Tilt(NamedTuple):
    """How the rows' own scores are drawn. The shifts are (dimensions, rows), or None.

    A draw picks one row, with the `chances` of the rows, and shifts it by `single` or, if it `has_scouts`, spreads
    it wide; half the time each, if both. With the share `plain` it changes no row. Else it shifts all by `together`.
    """

    together: Floats | None
    single: Floats | None
    chances: Floats
    plain: float = 0.0
    has_scouts: bool = False
    watch: Watch | None = None

    @property
    def shares(self) -> tuple[float, float]:
        """Those of the draws that shift all rows, and that change none."""
        rest = max(1 - float(self.chances.sum()), 0)
        return (0.0, rest) if self.together is None else (rest - self.plain, self.plain)

    def settings(self, first: int) -> dict[str, Value]:
        """`first` is the number of the first dimension that is not shared."""
        ends = np.cumsum(self.chances)
        starts = np.append(0, ends[:-1])
        settings: dict[str, Value] = self.watch.settings() if self.watch else {}
        for kind, shifts in (("together", self.together), ("single", self.single)):
            if shifts is not None:
                settings |= {f"{kind} {k}": shift for k, shift in enumerate(shifts, first)}
        middles = ends if not self.has_scouts else starts if self.single is None else (starts + ends) / 2
        if self.together is not None:
            settings |= {"together start": float(ends[-1]), "together end": float(ends[-1]) + self.shares[0]}
        if self.single is not None:
            settings |= {"single start": starts, "single end": middles}
        if self.has_scouts:
            settings |= {"scouts start": middles, "scouts end": ends}
        return settings


def row_chances(weights: Floats) -> Floats:
    shares = weights + 1e-300
    return np.asarray((1 - _EVEN_SHARE) * shares / shares.sum() + _EVEN_SHARE / len(shares))


def more_draws(draws: int, excess: float) -> int:
    """The power of two that should bring an error down by the factor `excess`."""
    return draws << int(np.clip(np.ceil(2 * np.log2(excess) + 0.1), 1, 30))


class Draws(NamedTuple):
    """The pooled values, (results, draws)."""

    values: Floats
    #: With Student's tails cut.
    trimmed: Floats


class TiltedDraws(NamedTuple):
    #: Without a Watch, these are for the moments, and have Student's tails cut.
    values: Floats
    #: The tilted density of the rows' own scores over the true one.
    ratios: Floats
    #: How many of the rows the Watch counted.
    counts: Floats


class Pool(NamedTuple):
    """Draws a problem's pooled results. `fill` is the value of a row outside validity."""

    problem: PooledProblem
    sampling: Sampling
    fill: float
    threads: int
    client: Client | None
    progress: Callable[[float], object] | None

    def draw(self, first: int, end: int) -> Draws:
        """Return the draws from `first`, which is a multiple of 512, to `end`."""
        state, count = self._run(first, end, {}, None, None, None), len(self.problem.models)
        return Draws(state[:count], state[-count:])

    def draw_tilted(
        self, shared: Floats, tilt: Tilt, rows: Array | None = None, first: int = 0
    ) -> TiltedDraws:
        """Pool all rows, or the numbered ones, at the given `shared` scores, (dimensions, draws)."""
        settings, watched = tilt.settings(len(shared)), tilt.watch and tilt.watch.event.name
        state = self._run(first, first + shared.shape[1], settings, watched, shared, rows)
        count, (together, plain) = len(self.problem.models), tilt.shares
        exponents, ratios, counts = state[count : count + 3]
        with np.errstate(over="ignore"):
            ratios += plain + together * np.exp(exponents) if together else plain
        return TiltedDraws(state[:count], ratios, counts)

    def _run(
        self,
        first: int,
        end: int,
        settings: Mapping[str, Value],
        watched: str | None,
        shared: Floats | None,
        rows: Array | None,
    ) -> Floats:
        problem = self.problem
        if not math.isnan(self.fill):
            settings = {**settings, "fill": self.fill}
        same = tuple([isinstance(value, float) for value in (*problem.parameters, *settings.values())])
        key = tuple(settings), shared is not None, watched, same
        plan = problem.cached((Pool, key), partial(_plan, problem, *key))
        state = np.zeros((plan.outputs, end - first))
        pooled = slice(len(state) if shared is None else len(problem.models))
        state[pooled] = {"min": np.inf, "max": -np.inf}.get(problem.across, 0)
        if shared is not None:
            state[len(state) - len(shared) :] = shared
        parts = self._parts(list(settings.values()), rows)
        if self.client is None:
            state = _fold(plan, parts, self.sampling, self.threads, first, state)
        else:
            work = partial(_fold, plan, list(parts), self.sampling, self.threads)
            size = _BLOCK * rows_a_task(self.client, -(-(end - first) // _BLOCK))
            futures = [
                self.client.submit(work, first + begin, state[:, begin : begin + size], pure=False)
                for begin in range(0, end - first, size)
            ]
            state = np.hstack(self.client.gather(futures))
        if problem.across == "mean":
            state[pooled] /= problem.rows
        return state

    def _parts(self, settings: Sequence[Value], rows: Array | None) -> Iterator["_Part"]:
        numbers, done = np.arange(self.problem.rows) if rows is None else rows, 0
        columns = [np.broadcast_to(value, self.problem.rows)[numbers] for value in settings]
        for slab in self.problem.slabs(_ROWS_AT_ONCE, rows):
            yield _Part(table_of(slab, columns), slab.tables, numbers[slab.places])
            done += slab.rows
            if self.progress and rows is None:
                self.progress(done / self.problem.rows)


class _Part(NamedTuple):
    parameters: Floats
    tables: list[Array]
    numbers: Array


def _fold(
    plan: Plan, parts: Iterable[_Part], sampling: Sampling, threads: int, first: int, start: Floats
) -> Floats:
    state = np.require(start, requirements=["C", "W", "O"])
    design = sampling._replace(draws=first + state.shape[1]).design()
    for part in parts:
        _core.joint.fold_rows(plan.simulation, *part, design, first, state, threads)
    return state


def _plan(
    problem: PooledProblem,
    names: tuple[str, ...],
    is_tilted: bool,
    watched: str | None,
    same: tuple[bool, ...],
) -> Plan:
    """The tapes of cpp/joint/rows.hpp, with the settings of these `names`.

    The state is each result's pooled value, and then the trimmed ones, if any differs. If it `is_tilted`, three sums
    come instead: the exponent of `together`, the ratio of the one row, and the count. Last come the shared scores.
    """
    graphs, settings = joint_graphs(problem), {name: symbol(f"<{name}>") for name in names}
    draws = [Draw.from_uniform(u) for u in graphs.variables]
    sums: list[Node] = []
    given = [symbol(f"<shared {k}>") for k in range(problem.shared if is_tilted else 0)]
    if is_tilted:
        own, sums = _tilted(dict(list(enumerate(draws))[problem.shared :]), settings)
        draws = [*map(Draw.from_score, given), *own]
    outcomes = graphs.outcomes(graphs.correlate(draws))
    values = [(name, each.value) for name, each in outcomes.items()]
    trimmed = [(name, each.trimmed) for name, each in outcomes.items()]
    if is_tilted:
        values = trimmed if watched is None else values
    elif trimmed != values:
        values += trimmed
    if "fill" in settings:
        outside = {name: apply("eq", member.status(), OUTSIDE) for name, member in graphs.members.items()}
        values = [(name, where(outside[name], settings["fill"], value)) for name, value in values]
    if watched is not None:
        sums.append(where(settings["sign"] * dict(values)[watched] > settings["limit"], 1, 0))
    elif is_tilted:
        sums.append(constant(0))
    state = [symbol(f"<state {k}>") for k in range(len(values) + len(sums))]
    combine = Node.__add__ if problem.is_total else partial(extreme, problem.across)
    outputs = [combine(before, value) for before, (_, value) in zip(state, values, strict=False)]
    outputs += map(Node.__add__, state[len(values) :], sums)
    outputs += given
    numbers = [*graphs.parameters, *settings.values()]
    shared = [*graphs.variables[: problem.shared], _SELECTOR]
    scalars = hoisted(outputs, numbers) or [NAN]
    fixed = [each for each, flag in zip(numbers, same, strict=True) if flag]
    common = per_draw(outputs, shared, fixed, scalars) or [_SELECTOR]
    body = assemble(outputs, [*state, *given, *common, *graphs.variables[problem.shared :]], scalars)
    return Plan(assemble(scalars, numbers), assemble(common, shared, scalars), body)


def _tilted(draws: Mapping[int, Draw], settings: Mapping[str, Node]) -> tuple[list[Draw], list[Node]]:
    """Change a row's own draws, given by dimension. Also return its part of the two sums that make the ratio."""
    ranges = {
        kind: (settings[f"{kind} start"], settings[f"{kind} end"])
        for kind in ("together", "single", "scouts")
        if f"{kind} start" in settings
    }
    applies = {kind: (start <= _SELECTOR) & (end > _SELECTOR) for kind, (start, end) in ranges.items()}
    changed, exponents = [], dict.fromkeys(ranges, constant(0))
    for k, draw in draws.items():
        score, spread = draw.score, scout_spread(len(draws))
        shifts = {kind: settings[f"{kind} {k}"] for kind in ranges if kind != "scouts"}
        if "scouts" in ranges:
            score *= where(applies["scouts"], spread, 1)
        for kind, shift in shifts.items():
            score += where(applies[kind], shift, 0)
        for kind, shift in shifts.items():
            exponents[kind] += apply("fma", shift, score, -0.5 * (shift * shift))
        if "scouts" in ranges:
            exponents["scouts"] += apply("fma", score * score, (1 - spread**-2) / 2, -math.log(spread))
        changed.append(Draw.from_score(score) if ranges else draw)
    together, ratio = exponents.pop("together", constant(0)), constant(0)
    for kind, exponent in exponents.items():
        start, end = ranges[kind]
        ratio += (end - start) * apply("exp", exponent)
    return changed, [together, ratio]
