"""A rare event in the space of independent normal scores, and the search for every region where it happens.

Two searches cover each other's blind spots. Widened draws land in a region whether or not the result slopes
towards it. Subset simulation follows the slope into regions too narrow for widened draws to hit.
"""

from __future__ import annotations

import math

import numpy as np

from ..errors import UndefinedError
from ..formula.graph import Node, apply, as_number, symbol, where
from ..model.arrays import Array
from ..uncertainty import causes
from ..uncertainty.law import held
from ..uncertainty.outcome import Graphs
from .study import RANDOM, Study, at_scores, more_variables

#: Beyond this score a probability underflows.
FARTHEST = 37.0
#: The margin where the formula has no value. That counts as the event, so that its probability is found too.
UNDEFINED = -math.inf

_WIDENED_DRAWS, _WIDEST = 8192, 10.0
_WALKERS, _KEPT_SHARE, _MOST_LEVELS = 512, 0.2, 60
_STEPS_A_LEVEL, _STEPS_TO_SETTLE = 10, 80


class Event:
    """That the result is under `below` or, if `opposite`, that it is not. There its margin is 0 or less."""

    def __init__(self, study: Study, below: float, opposite: bool) -> None:
        self.study, self.opposite, self._turn = study, opposite, 0
        self._settings = (below, -1.0) if opposite else (math.nextafter(below, -math.inf), 1.0)
        self._margin = study.stream(_margins, *self._settings)

    def margins(self, points: Array) -> Array:
        """`points` has the dimensions along its first axis."""
        return self.study.advance(self._margin, points.reshape(len(points), -1)).reshape(points.shape[1:])

    def normals(self, count: int) -> Array:
        """Draw Sobol points afresh."""
        return self.study.advance(self.study.stream(_normals), np.empty((0, count)), self._next_turn())

    def search(self, effort: int = 1, known: Array | None = None) -> Array:
        """Return points in the event, if any are found. Within a region they lie as its draws would."""
        walkers = _WALKERS * effort
        widened = self.normals(_WIDENED_DRAWS * effort)
        widened *= np.geomspace(1, _WIDEST, widened.shape[1])
        hits = widened[:, np.flatnonzero(self.margins(widened) <= 0)[:walkers]]
        seeds = hits if known is None else np.hstack([hits, known])
        found = [self._descend(self.normals(walkers))]
        if count := seeds.shape[1]:
            found.append(self._walkers(seeds[:, np.arange(max(count, walkers)) % count]))
        settled = [self._walk(each, 0, _STEPS_TO_SETTLE * effort**0.5)[:-2] for each in found if each.size]
        return np.hstack(settled) if settled else seeds

    def _descend(self, points: Array) -> Array:
        """Keep the walkers of least margin, and let their copies wander under that level, until it is 0."""
        walkers, count = self._walkers(points), points.shape[1]
        for _ in range(_MOST_LEVELS):
            margins = np.sort(walkers[-2])
            level = max(margins[int(_KEPT_SHARE * count)], 0)
            if level == margins[-1] > margins[0] and level > 0:  # a plateau
                level = max(margins[np.searchsorted(margins, level) - 1], 0)
            kept = np.flatnonzero(walkers[-2] <= level)
            walkers = walkers[:, kept[np.arange(count) % len(kept)]]
            if level == 0:
                return walkers
            walkers = self._walk(walkers, level, _STEPS_A_LEVEL)
        return walkers[:, walkers[-2] <= 0]

    def _walkers(self, points: Array) -> Array:
        """A walker is a point, its margin and its stride."""
        return np.vstack([points, self.margins(points), np.full(points.shape[1], 0.5)])

    def _walk(self, walkers: Array, level: float, steps: float) -> Array:
        spreads = np.minimum(walkers[:-2].std(axis=1), 1)
        spreads = np.where(spreads.max() > 1e-12, spreads / max(spreads.max(), 1e-12), 1)
        stream = self.study.stream(_step, *self._settings, level, *spreads.tolist())
        return self.study.advance(stream, walkers, self._next_turn(), round(steps), RANDOM)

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


def _margin(graphs: Graphs, scores: list[Node], threshold: Node, sign: Node) -> Node:
    margin = (at_scores(graphs, scores).value - threshold) * sign
    return where(apply("ordered", margin, margin), apply("at_least", margin, -1e308), UNDEFINED)


def _margins(graphs: Graphs, threshold: Node, sign: Node) -> tuple[list[Node], list[Node]]:
    scores = [held(score, -FARTHEST, FARTHEST) for score in graphs.variables]
    return [_margin(graphs, scores, threshold, sign)], graphs.variables


def _normals(graphs: Graphs) -> tuple[list[Node], list[Node]]:
    return [apply("normal_quantile", u) for u in graphs.variables], graphs.variables


def _step(
    graphs: Graphs, threshold: Node, sign: Node, level: Node, *spreads: Node
) -> tuple[list[Node], list[Node]]:
    """A Crank-Nicolson step, taken if it stays under `level`. The stride adapts so that a third are.

    Its noise is uniform, which is cheap. Walkers only guide the sampler, so they need not be exactly normal.
    """
    points, uniforms = graphs.variables, more_variables(graphs)
    margin, stride = symbol("<margin>"), symbol("<stride>")
    moved = []
    for score, uniform, spread in zip(points, uniforms, spreads, strict=True):
        size = stride * spread
        noise = apply("fms", uniform, math.sqrt(12), math.sqrt(3))
        moved.append(apply("fma", apply("sqrt", apply("fnma", size, size, 1)), score, size * noise))
    reached = _margin(graphs, [held(score, -FARTHEST, FARTHEST) for score in moved], threshold, sign)
    taken = reached <= level
    outputs = [where(taken, new, old) for new, old in zip([*moved, reached], [*points, margin], strict=True)]
    adapted = apply("at_most", stride * where(taken, 1.3, 0.88), 0.9)
    return [*outputs, adapted], [*points, margin, stride, *uniforms]
