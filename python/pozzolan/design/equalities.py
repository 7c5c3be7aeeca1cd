"""Moving mixes onto equalities, which a random search would never hit."""

from collections.abc import Callable

import numpy as np

from ..datatypes import Array
from .space import SearchSpace

_NEWTON_STEPS = 20
#: In spans: the step of a finite difference, and the distance at which a point has arrived.
_NUDGE, _ARRIVED = 1e-6, 1e-12
#: Equalities count as linear if they have the same slopes at this many points.
_PROBES = 64


class Equalities:
    """`gaps` gives a row for each point, with a column for each equality. It holds within its `tolerances`."""

    def __init__(self, space: SearchSpace, gaps: Callable[[Array], Array], tolerances: Array) -> None:
        self.space, self.gaps, self.tolerances = space, gaps, tolerances
        #: Those of linear equalities, such as a batch's volume, are found only once.
        self._slopes: Array | None = None
        slopes = self._linearised(space.survey(_PROBES, np.random.default_rng(0)))[1]
        if slopes[0].any(axis=1).all() and np.allclose(slopes, slopes[0], rtol=1e-6, atol=0):
            self._slopes = slopes[:1]

    def project(self, points: Array) -> Array:
        """Return the nearest points at which the equalities hold. A coordinate at a bound stays there."""
        space = self.space
        free = ~space.listed & (space.low < points) & (points < space.high)
        points = self._solve(points, free)
        if (space.discrete & ~space.listed).any():
            points = self._round(points, free)
            points = self._solve(points, free & space.continuous)
        return points

    def _solve(self, points: Array, free: Array) -> Array:
        """Take Gauss-Newton steps of least length."""
        space, points = self.space, points.copy()
        rows = np.flatnonzero(free.any(axis=1))
        for _ in range(_NEWTON_STEPS):
            if not len(rows):
                break
            step = self._step(*self._linearised(points[rows]), free[rows])
            moved = points[rows] - step * space.span
            free[rows] &= (space.low <= moved) & (moved <= space.high)
            points[rows] = np.clip(
                np.where(np.abs(moved) < _ARRIVED * space.span, 0, moved), space.low, space.high
            )
            rows = rows[np.abs(step).max(axis=1) > _ARRIVED]
        return points

    def _round(self, points: Array, free: Array) -> Array:
        """Round one stepped coordinate at a time, the coarsest first, and let the rest make up for it.

        This is the nearest-plane method (Babai, 1986).
        """
        space, points = self.space, points.copy()
        gaps, slopes = self._linearised(points)
        coarseness = np.abs(slopes).mean(axis=(0, 1)) * space.step / space.span
        for k in np.argsort(-coarseness).tolist():
            if space.step[k] and not space.listed[k]:
                rounded, free[:, k] = space.on_steps(points[:, k], k), False
                gaps += slopes[..., k] * ((rounded - points[:, k])[:, None] / space.span[k])
                points[:, k] = rounded
                step = self._step(gaps, slopes, free)
                gaps -= np.einsum("nek,nk->ne", slopes, step)
                points = np.clip(points - step * space.span, space.low, space.high)
        return points

    def _linearised(self, points: Array) -> tuple[Array, Array]:
        """Return the gaps, and their slopes in spans."""
        if self._slopes is not None:
            return np.nan_to_num(self.gaps(points), posinf=0, neginf=0), self._slopes
        count, space = points.shape[1], self.space
        nudges = np.vstack([np.zeros(count), np.diag(_NUDGE * space.span * ~space.listed)])
        nudged = self.gaps((points + nudges[:, None]).reshape(-1, count)).reshape(count + 1, len(points), -1)
        nudged[~np.isfinite(nudged)] = 0
        slopes = np.moveaxis(nudged[1:] - nudged[0], 0, -1) / _NUDGE
        return nudged[0], np.where(np.abs(slopes) < 1e-8, 0, slopes)

    def _step(self, gaps: Array, slopes: Array, free: Array) -> Array:
        """Solve the normal equations, damped a little in case the equalities repeat each other."""
        slopes = slopes * free[:, None]
        sizes = np.sqrt(np.einsum("nek,nek->ne", slopes, slopes))
        sizes[sizes == 0] = np.inf
        slopes /= sizes[..., None]
        wanted = np.where(np.abs(gaps) <= self.tolerances, 0, gaps) / sizes
        if gaps.shape[1] > 1:
            normal = np.einsum("nek,nfk->nef", slopes, slopes) + 1e-10 * np.eye(gaps.shape[1])
            wanted = np.linalg.solve(normal, wanted[..., None])[..., 0]
        return np.asarray(np.einsum("nek,ne->nk", slopes, wanted))
