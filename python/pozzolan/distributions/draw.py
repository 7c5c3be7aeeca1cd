"""One random number as a graph, in each of the forms that distributions start from."""

import math
from typing import NamedTuple

from ..formula.graph import Node, apply, constant, where


class Draw(NamedTuple):
    """A probability `below`, its complement `above`, and the normal score that has them.

    Each of the two probabilities keeps its digits when it is tiny, so both tails are resolved.
    """

    below: Node
    above: Node
    score: Node
    #: Whether `below` is a uniform draw of the sampler, whose tails are no thinner than the core's tables.
    is_uniform: bool = False

    @staticmethod
    def from_uniform(u: Node) -> "Draw":
        return Draw(u, 1 - u, apply("normal_quantile", u), is_uniform=True)

    @staticmethod
    def from_score(z: Node) -> "Draw":
        tail = apply("normal_tail", abs(z)) * apply("exp", -0.5 * z * z)
        return Draw(where(z < 0, tail, 1 - tail), where(z < 0, 1 - tail, tail), z)

    @staticmethod
    def from_probabilities(below: Node, above: Node) -> "Draw":
        return Draw(below, above, (below - above) * apply("normal_stretch", -apply("log", 4 * below * above)))

    def mirrored(self) -> "Draw":
        return Draw(self.above, self.below, -self.score, self.is_uniform)

    def exponential(self) -> Node:
        """A standard exponential variable: -log(above)."""
        p = self.below
        return where(p < 1e-4, p * (1 + p * (1 / 2 + p * (1 / 3))), -apply("log", self.above))

    def gumbel(self) -> Node:
        """A standard Gumbel variable of the smallest of many, which is the logarithm of an exponential one."""
        return apply("gumbel_quantile", self.below) if self.is_uniform else apply("log", self.exponential())

    def score_between(self, low: Node, high: Node) -> Node:
        """A standard normal cut to [low, high]. Logs keep it right where the probabilities underflow."""
        mirror, end, log_end, gap, kept = NormalPart.between(low, high)
        below, above = where(mirror, self.above, self.below), where(mirror, self.below, self.above)
        edge = Draw.from_score(end)
        share = apply("exp", gap) + below * kept  # of the probability below the end
        rest = edge.above + above * (kept * edge.below)
        stretch = apply("normal_stretch", -log_end - apply("log", 4 * share * rest))
        score = where(mirror, -1, 1) * (share * edge.below - rest) * stretch
        # Those probabilities cannot resolve a sliver, over which the density is as good as a straight line.
        width, tilt = high - low, (high - low) * (high + low) * 0.25
        across = low + self.below * (width - width * tilt * self.above)
        return where(width * (1 + abs(low)) < 3e-3, across, score)


class NormalPart(NamedTuple):
    """A standard normal between two scores, mirrored if need be so that it lies mostly in the lower tail."""

    is_mirrored: Node
    #: The upper end, and the log of the probability below it.
    end: Node
    log_end: Node
    #: The log of the share of that probability which is cut off, and the share which is kept.
    log_cut: Node
    kept: Node

    @staticmethod
    def between(low: Node, high: Node) -> "NormalPart":
        mirror = high > -low
        start, end = where(mirror, -high, low), where(mirror, -low, high)
        log_end = _log_probability(end)
        log_cut = _log_probability(start) - log_end
        return NormalPart(mirror, end, log_end, log_cut, -apply("expm1", log_cut))

    def share_below(self, score: Node) -> Node:
        log_share = _log_probability(where(self.is_mirrored, -score, score)) - self.log_end
        from_start = apply("exp", log_share) - apply("exp", self.log_cut)
        return where(self.is_mirrored, -apply("expm1", log_share), from_start) / self.kept

    def density(self, score: Node) -> Node:
        return apply("exp", -0.5 * score * score - self.log_end) / (self.kept * math.sqrt(math.tau))


def _log_probability(z: Node) -> Node:
    """The log of the probability below `z`, which keeps its digits in both tails."""
    far = apply("log", apply("normal_tail", abs(z))) - 0.5 * z * z
    tail = apply("normal_cdf", -abs(z))
    return where(z < -30, far, where(z < 0, apply("log", tail), apply("log1p", -tail)))


MEDIAN = Draw(constant(0.5), constant(0.5), constant(0))
