"""Where importance sampling puts the scores that all the rows share."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ... import _core
from ...datatypes import Floats
from ..sampling import Sampling

#: A draw lies in a new region if the scouts give this share of the density there.
_ONLY_SCOUTS = 0.9
#: Such draws get a normal of their own if they have this share of the weight. It takes those this near the heaviest.
_WORTH_A_NORMAL, _NEAR = 0.02, 0.5
_MOST_NORMALS = 8
#: Scouts are best at finding a region about this many sd away.
_SCOUTED = 4.25


def scout_spread(dimensions: int) -> float:
    """The sd of draws that look for unknown regions. In many dimensions, wide ones would have no weight."""
    return math.sqrt(1 + _SCOUTED**2 / max(dimensions, 3))


class Mixture(NamedTuple):
    """Equal parts: a unit normal about each of `centres`, (parts, dimensions), and perhaps a wide one of scouts."""

    centres: Floats
    has_scouts: bool

    def draw(self, sampling: Sampling, count: int) -> Floats:
        """Return (dimensions, count). The dimension after them chooses a Tilt's part, and the next one ours."""
        from scipy.special import ndtri

        centres, spreads = self._parts()
        uniforms = _core.sampling.uniform_draws(sampling._replace(draws=count).design(), centres.shape[1] + 2)
        part = (uniforms[-1] * len(centres)).astype(int)
        return np.asarray(centres[part].T + spreads[part] * ndtri(uniforms[:-2]))

    def ratios(self, scores: Floats) -> Floats:
        """Return each part's share of the mixture's density over the true one, (parts, draws)."""
        centres, spreads = self._parts()
        logs = [
            np.square(scores).sum(axis=0) / 2
            - np.square(scores - centre[:, None]).sum(axis=0) / (2 * spread**2)
            - len(scores) * math.log(spread)
            for centre, spread in zip(centres, spreads, strict=True)
        ]
        return np.asarray(np.exp(logs) / len(centres))

    def adapted(self, scores: Floats, weights: Floats) -> Mixture:
        """Move each normal to the weighted mean of its own draws, by the cross-entropy method (Rubinstein, 1997)."""
        shares = self.ratios(scores)
        shares /= shares.sum(axis=0)
        is_new = (shares[-1] > _ONLY_SCOUTS) & self._is_scouting
        found = np.where(is_new, weights, 0)
        owned = list((weights - found) * shares[: len(self.centres)])
        centres = [
            _mean(scores, own) if own.any() else old for own, old in zip(owned, self.centres, strict=True)
        ]
        if found.sum() > _WORTH_A_NORMAL * weights.sum() and len(centres) < _MOST_NORMALS:
            heaviest = scores[:, found.argmax(), None]
            is_near = (scores * heaviest).sum(axis=0) > _NEAR * np.square(heaviest).sum()
            centres.append(_mean(scores, found * is_near))
        return self._replace(centres=np.array(centres))

    @property
    def _is_scouting(self) -> bool:
        return self.has_scouts and self.centres.size > 0

    def _parts(self) -> tuple[Floats, Floats]:
        count, dimensions = self.centres.shape
        if not self._is_scouting:
            return self.centres, np.ones(count)
        return np.vstack([self.centres, np.zeros(dimensions)]), np.append(
            np.ones(count), scout_spread(dimensions)
        )


def _mean(scores: Floats, weights: Floats) -> Floats:
    return np.asarray((scores * weights).sum(axis=1) / weights.sum())
