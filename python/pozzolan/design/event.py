"""A rare event in the space of independent normal scores, and the search for every region where it happens.

Three searches cover each other's blind spots. Widened draws land in a region whether or not the result slopes
towards it. Subset simulation follows the slope into regions too narrow for widened draws to hit. And a region
that is both narrow and hidden lies where the formula changes its ways, so subset simulation also heads for each
place where a branch switches, a divisor vanishes or an exponential peaks.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from ..errors import UndefinedError
from ..formula.graph import COMPARISONS, Node, apply, as_number, substitute, symbol, walk, where
from ..formula.lowering import lower
from ..model.arrays import Array
from ..uncertainty import causes
from ..uncertainty.law import held
from ..uncertainty.outcome import Graphs, Outcome
from .study import RANDOM, SOBOL, Study, at_scores, more_variables

#: The margin where the formula has no value. That counts as the event, so that its probability is found too.
UNDEFINED = -math.inf
#: Beyond this score a probability underflows.
_FARTHEST = 37.0

_WIDENED_DRAWS, _WIDEST = 8192, 10.0
_WALKERS, _SCOUTS, _MOST_SWITCHES = 384, 64, 64
_KEPT_SHARE, _MOST_LEVELS = 0.15, 50
_STEPS_A_LEVEL, _STEPS_TO_SETTLE, _MOST_SETTLINGS = 6, 15, 24
_NUDGE, _GLIDES = 2.0**-20, (1.0, 0.9, 0.6)

#: A walker is a point followed by these. Its height, which is 0 or less in the event alone, must stay at or
#: under its level. The height is the margin or, for a scout, the distance from the switch that it is to find.
_STATE = [symbol(f"<{name}>") for name in ("height", "stride", "level", "switch")]
_HEIGHT, _STRIDE, _LEVEL, _SWITCH = range(-len(_STATE), 0)


class Event:
    """That the result is under `below` or, if `opposite`, that it is not. There its margin is 0 or less."""

    def __init__(self, study: Study, below: float, opposite: bool) -> None:
        self.study, self.opposite, self._turn = study, opposite, 0
        self._settings = (below, -1.0) if opposite else (math.nextafter(below, -math.inf), 1.0)
        self._margin = study.stream(_margins, *self._settings)

    def margins(self, points: Array) -> Array:
        """`points` has the dimensions along its first axis."""
        return self.study.advance(self._margin, points.reshape(len(points), points[0].size)).reshape(
            points.shape[1:]
        )

    def normals(self, count: int, method: int = SOBOL) -> Array:
        """Draw scores afresh."""
        return self.study.advance(
            self.study.stream(_normals), np.empty((0, count)), self._next_turn(), 1, method
        )

    def search(self, effort: int = 1, known: Array | None = None, drawn_in: bool = False) -> Array:
        """Return points in the event, if any are found. Within a region they lie as its draws would, or if
        `drawn_in`, nearer the origin.
        """
        count, problem = _WALKERS * effort, self.study.problem
        widened = self.normals(_WIDENED_DRAWS * effort)
        widened *= _WIDEST ** np.linspace(0, 1, widened.shape[1])
        seeds = widened[:, np.flatnonzero(self.margins(widened) <= 0)[:count]]
        seeds = seeds if known is None else np.hstack([seeds, known])
        copies = np.resize(np.arange(seeds.shape[1]), max(count, seeds.shape[1]) if seeds.size else 0)
        descended, levels = self._descend(range(1), count, _MOST_LEVELS)
        found = [descended, self._walkers(seeds[:, copies])]
        if switches := problem.model._keep(
            (_switches, problem.form), lambda: _count_switches(Graphs(problem))
        ):
            # What lies many levels deeper than a region already found is negligible beside it.
            found.append(self._descend(range(1, 1 + switches), _SCOUTS * effort, levels + 5)[0])
        walkers = self._settle(np.ascontiguousarray(np.hstack(found)))
        if drawn_in and walkers.size:
            self._glide(walkers, noise=0)
        return walkers[:_HEIGHT]

    def _descend(self, switches: range, count: int, most_levels: int) -> tuple[Array, int]:
        """Send a party of walkers after each switch. Level by level the lowest are kept, copied, and let wander.

        Returns the walkers that reached the event, and the levels that it took.
        """
        walkers = self._walkers(self.normals(len(switches) * count), np.repeat(switches, count))
        arrived, places, cut = [], np.arange(count), int(_KEPT_SHARE * count)
        for depth in range(most_levels):  # noqa: B007
            heights = walkers[_HEIGHT].reshape(-1, count)
            order = heights.argsort(axis=1) + count * np.arange(len(heights))[:, None]
            heights = walkers[_HEIGHT][order]
            # On a plateau, go by those that have left it.
            lower_ones = (heights < heights[:, -1:]).sum(axis=1)
            last = np.where(lower_ones > 0, np.minimum(lower_ones - 1, cut), cut)
            levels = np.maximum(heights[np.arange(len(heights)), last], 0)
            kept = (heights <= levels[:, None]).sum(axis=1, keepdims=True)
            copies = np.take_along_axis(order, places % kept, axis=1)
            arrived.append(walkers[:, copies[levels == 0].ravel()])
            walkers = walkers[:, copies[levels > 0].ravel()]
            if not walkers.size:
                break
            walkers[_LEVEL] = levels[levels > 0].repeat(count)
            walkers = self._walk(walkers, _STEPS_A_LEVEL, scouting=switches[0] > 0)
        return np.hstack([*arrived, walkers[:, walkers[_HEIGHT] <= 0]]), depth

    def _settle(self, walkers: Array) -> Array:
        """Let walkers wander within the event, until they no longer drift towards the origin."""
        walkers[_LEVEL], sizes = 0, np.square(walkers[:_HEIGHT]).sum(axis=0)
        for _ in range(_MOST_SETTLINGS if walkers.size else 0):
            self._glide(walkers)
            walkers = self._walk(walkers, _STEPS_TO_SETTLE)
            before, sizes = sizes, np.square(walkers[:_HEIGHT]).sum(axis=0)
            if (before - sizes).mean() < 0.02 * sizes.mean():
                break
        return walkers

    def _glide(self, walkers: Array, noise: float = 1) -> None:
        """Move walkers far along the contour of their margin or switch, which short steps would take ages to."""
        points, stream = walkers[:_HEIGHT], self.study.stream(_guides)
        rises, here = np.empty_like(points), self.study.advance(stream, walkers)[0]
        with np.errstate(all="ignore"):
            for score, rise in zip(points, rises, strict=True):
                original = score.copy()
                score += _NUDGE
                rise[:] = self.study.advance(stream, walkers)[0] - here
                score[:] = original
            normals = np.nan_to_num(rises / np.linalg.norm(rises, axis=0), posinf=0, neginf=0)
        for size in _GLIDES:
            shift = (math.sqrt(1 - size**2) - 1) * points + noise * size * self.normals(
                points.shape[1], RANDOM
            )
            moved = points + shift - normals * np.einsum("dn,dn->n", normals, shift)
            np.copyto(points, moved, where=self.margins(moved) <= 0)

    def _walkers(self, points: Array, switches: Array | int = 0) -> Array:
        """Start walkers that may go anywhere in the event. Any outside it must be given a level."""
        state = np.zeros((len(_STATE), points.shape[1]))
        state[_STRIDE], state[_SWITCH] = 0.5, switches
        walkers = np.vstack([points, state])
        if np.any(switches):
            walkers[_HEIGHT] = self.study.advance(self.study.stream(_heights, *self._settings), walkers)
        else:
            walkers[_HEIGHT] = self.margins(points)
        return walkers

    def _walk(self, walkers: Array, steps: int, scouting: bool = False) -> Array:
        spreads = np.clip(walkers[:_HEIGHT].std(axis=1), 1e-15, 1)
        settings = [*self._settings, *(spreads / spreads.max()).tolist()]
        for move, count in (_LEAPS[scouting], steps // 3), (_STEPS[scouting], steps):
            walkers = self.study.advance(
                self.study.stream(move, *settings), walkers, self._next_turn(), count, RANDOM
            )
        return walkers

    def _next_turn(self) -> int:
        self._turn += 1
        return self._turn


def undefined_error(study: Study, share: float) -> UndefinedError:
    """Explain draws with no value that are too rare for the study's pilot to have met."""
    points = Event(study, -1e308, opposite=False).search()
    blames = study.advance(study.stream(_blames), points).sum(axis=1)[2:]
    return UndefinedError(f"The formula is {causes.undefined_text(study.problem, share, blames.tolist())}")


def _blames(graphs: Graphs) -> tuple[list[Node], list[Node]]:
    outputs = causes.undefined_outputs(graphs, at_scores(graphs, graphs.variables))
    return [as_number(output) for output in outputs], graphs.variables


def _normals(graphs: Graphs) -> tuple[list[Node], list[Node]]:
    return [apply("normal_quantile", u) for u in graphs.variables], graphs.variables


def _switches(graphs: Graphs, outcome: Outcome) -> list[Node]:
    """List the random quantities at whose zeros the formulas change their ways."""
    roots = [graphs.chain.root(), *(formula.root for formula in graphs.problem.formulas.values())]
    found = []
    for node in walk(roots):
        if node.op in COMPARISONS or node.op in ("min", "max"):
            found.append(node.args[0] - node.args[1])
        elif node.op in ("abs", "div", "exp", "log") or (node.op == "pow" and (node.args[1].number or 0) < 0):
            found.append(node.args[node.op == "div"])
    lowered = list(dict.fromkeys(map(lower, found)))
    pairs = zip(substitute(lowered, outcome.entries), substitute(lowered, graphs.medians), strict=True)
    return [drawn for drawn, median in pairs if drawn is not median][:_MOST_SWITCHES]


def _count_switches(graphs: Graphs) -> int:
    return len(_switches(graphs, graphs.of_uniforms()))


def _guide(graphs: Graphs, outcome: Outcome, margin: Node) -> Node:
    """A scout's own switch; for another walker, the margin."""
    for number, switch in enumerate(_switches(graphs, outcome), start=1):
        margin = where(apply("eq", _STATE[_SWITCH], number), switch, margin)
    return margin


def _guides(graphs: Graphs) -> tuple[list[Node], list[Node]]:
    outcome = at_scores(graphs, graphs.variables)
    return [_guide(graphs, outcome, outcome.value)], [*graphs.variables, *_STATE]


def _height(graphs: Graphs, scores: list[Node], threshold: Node, sign: Node, scouting: bool) -> Node:
    outcome = at_scores(graphs, [held(score, -_FARTHEST, _FARTHEST) for score in scores])
    height = margin = (outcome.value - threshold) * sign
    if scouting:
        distance = abs(_guide(graphs, outcome, margin))
        height = where(margin <= 0, margin, where(distance < 1e300, distance + 1e-300, 1e300))
    return where(apply("ordered", margin, margin), apply("at_least", height, -1e308), UNDEFINED)


def _margins(graphs: Graphs, threshold: Node, sign: Node) -> tuple[list[Node], list[Node]]:
    return [_height(graphs, graphs.variables, threshold, sign, False)], graphs.variables


def _heights(graphs: Graphs, threshold: Node, sign: Node) -> tuple[list[Node], list[Node]]:
    return [_height(graphs, graphs.variables, threshold, sign, True)], [*graphs.variables, *_STATE]


def _move(
    graphs: Graphs, threshold: Node, sign: Node, *spreads: Node, leaps: bool, scouting: bool
) -> tuple[list[Node], list[Node]]:
    """Move a walker, unless that takes it over its level.

    A leap draws some of the scores afresh. A step is Crank and Nicolson's, with a stride that adapts until a third
    are taken. Its noise is uniform, which is cheap: walkers only guide the sampler, so they need not be exact.
    """
    points, uniforms, boldness = graphs.variables, more_variables(graphs), symbol("<boldness>")
    height, stride, level, switch = _STATE
    moved, share = [], boldness * boldness
    for score, uniform, spread in zip(points, uniforms, spreads, strict=True):
        if leaps:
            afresh = apply("normal_quantile", where(uniform < share, uniform * (1 / share), 0.5))
            moved.append(where(uniform < share, afresh, score))
        else:
            size, noise = stride * spread, apply("fms", uniform, math.sqrt(12), math.sqrt(3))
            moved.append(apply("fma", apply("sqrt", apply("fnma", size, size, 1)), score, size * noise))
    reached = _height(graphs, moved, threshold, sign, scouting)
    taken = reached <= level
    outputs = [where(taken, new, old) for new, old in zip([*moved, reached], [*points, height], strict=True)]
    stride = stride if leaps else apply("at_most", stride * where(taken, 1.8, 0.72), 0.9)
    return [*outputs, stride, level, switch], [*points, *_STATE, *uniforms, *[boldness] * leaps]


_STEPS = [partial(_move, leaps=False, scouting=scouting) for scouting in (False, True)]
_LEAPS = [partial(_move, leaps=True, scouting=scouting) for scouting in (False, True)]
