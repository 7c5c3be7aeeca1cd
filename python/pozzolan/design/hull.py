"""The convex hull of the tested mixes, in any number of dimensions, however flat it is."""

from collections.abc import Mapping

import numpy as np

from ..datatypes import Array

#: As a share of each input's span: a point this near is inside, and a hull this thin is flat.
_TOLERANCE = 1e-7
_MOST_DIMENSIONS_FOR_FACETS = 4
#: BLAS would share a larger matrix product among threads. On a busy machine, each then waits for milliseconds.
_MOST_PRODUCTS = 2**17


class Hull:
    """The hull of the rows of `tested`, for points whose columns numbered in `fixed` have those values.

    In a few dimensions, Qhull gives its facets. In more, there are too many. A point is then inside if it is a
    weighted mean of the tests, which is a small problem of non-negative least squares. Each point that is found
    outside gives a cutting plane (Kelley, 1960), which rules out others quickly.
    """

    def __init__(self, tested: Array, fixed: Mapping[int, float]) -> None:
        span, size = np.ptp(tested, axis=0), np.abs(tested).max(axis=0)
        self._centre = tested.mean(axis=0)
        self._scale = np.where(span > _TOLERANCE * size, span, np.where(size > 0, size, 1.0))
        corners = self._scaled(tested)
        if fixed:
            columns = list(fixed)
            offsets = (tested[:, columns] - list(fixed.values())) / self._scale[columns]
            if (usable := _able_to_balance(offsets)).any():
                corners = corners[usable]
        self._corners = np.vstack([corners.T, np.ones(len(corners))])
        self._recent = np.zeros(1, int)
        self._examined: set[bytes] = set()
        self._origin = corners.mean(axis=0)
        axes = np.linalg.svd(corners - self._origin, full_matrices=len(corners) < corners.shape[1])[2]
        is_thin = np.ptp(corners @ axes.T, axis=0) < _TOLERANCE
        self._flat = axes[is_thin]
        self.flat_directions = len(self._flat)
        facets = _facets(corners, axes[~is_thin])
        self.has_every_facet = facets is not None
        #: A row for each plane that is known: its outward normal, and then its offset.
        self._planes = np.column_stack([self._flat, -self._flat @ self._origin])
        self._planes = np.vstack([self._planes, -self._planes, *([] if facets is None else [facets])])
        #: Whether it is flat in a direction that the points can move in.
        self.is_flat = bool((np.abs(np.delete(self._flat, list(fixed), axis=1)) > _TOLERANCE).any())

    def off_plane(self, points: Array) -> Array:
        """Return a column for each direction in which the hull is flat; all are 0 for a point inside."""
        return np.asarray((self._scaled(points) - self._origin) @ self._flat.T)

    def distance(self, points: Array) -> Array:
        """Return how far the points lie outside the known planes. After `examine`, only one inside has 0."""
        beyond, augmented = np.empty(len(points)), self._augmented(points)
        size = max(_MOST_PRODUCTS // max(self._planes.size, 1), 1)
        for start in range(0, len(points), size):
            part = slice(start, start + size)
            beyond[part] = (self._planes @ augmented[part].T).max(axis=0, initial=0)
        return np.where(beyond <= _TOLERANCE, 0, beyond)

    def examine(self, points: Array) -> bool:
        """Find a plane that cuts off each point that is outside the hull. Tell whether any plane is new."""
        if self.has_every_facet:
            return False
        pending, planes = self._augmented(points[self.distance(points) == 0]), []
        while len(pending):
            wanted, pending = pending[0], pending[1:]
            if wanted.tobytes() in self._examined:
                continue
            self._examined.add(wanted.tobytes())
            if (residual := self._residual(wanted)) is not None:
                plane = residual / np.linalg.norm(residual)
                plane[-1] -= max((plane @ self._corners).max(), 0)  # rounding must cut off no corner
                planes.append(plane)
                pending = pending[pending @ plane <= _TOLERANCE]
        self._planes = np.vstack([self._planes, *planes])
        return bool(planes)

    def _residual(self, wanted: Array) -> Array | None:
        """Solve among the corners that served of late, and bring in others only while they would help."""
        from scipy.optimize import nnls

        before = np.inf
        while True:
            corners = self._corners[:, self._recent]
            weights, distance = nnls(corners, wanted, maxiter=100 * len(self._recent))
            if distance <= _TOLERANCE:
                return None
            residual: Array = wanted - corners @ weights
            pulls = residual @ self._corners
            pulls[self._recent] = 0
            if pulls.max() <= 1e-9 * distance or distance >= before:
                return residual
            before, serving_first = distance, self._recent[np.argsort(weights == 0, kind="stable")]
            self._recent = np.append(pulls.argmax(), serving_first[: 6 * len(wanted)])

    def _augmented(self, points: Array) -> Array:
        return np.column_stack([self._scaled(points), np.ones(len(points))])

    def _scaled(self, points: Array) -> Array:
        return np.asarray((points - self._centre) / self._scale)


def _facets(corners: Array, axes: Array) -> Array | None:
    """Return the planes that bound the corners along `axes`, or None if they would be too many."""
    if len(axes) > _MOST_DIMENSIONS_FOR_FACETS:
        return None
    along = corners @ axes.T
    if len(axes) < 2:
        return np.vstack(
            [np.column_stack([axes, -along.max(axis=0)]), np.column_stack([-axes, along.min(axis=0)])]
        )
    from scipy.spatial import ConvexHull, QhullError

    try:
        planes = ConvexHull(along).equations
    except QhullError:  # too nearly flat
        return None
    return np.column_stack([planes[:, :-1] @ axes, planes[:, -1]])


def _able_to_balance(offsets: Array) -> Array:
    """Tell which rows can have a weight above 0 in a weighted sum of the rows that is 0.

    At the greatest age tested, say, only the tests at that age can, and their hull may be flatter than all's.
    """
    offsets = np.where(np.abs(offsets) < _TOLERANCE, 0, offsets)
    offsets = offsets[:, offsets.any(axis=0)]
    if offsets.shape[1] < 2:
        return np.asarray(~offsets.any(axis=1) | ((offsets > 0).any() and (offsets < 0).any()))
    from scipy.optimize import linprog

    # Each weight is a part up to 1, which is rewarded, and a free rest. Weights scale, so all that can reach 1.
    count = len(offsets)
    found = linprog(
        np.repeat([-1.0, 0.0], count),
        A_eq=np.tile(offsets.T, 2),
        b_eq=np.zeros(offsets.shape[1]),
        bounds=[(0, 1)] * count + [(0, None)] * count,
    )
    return np.asarray(found.x[:count] > 0.5) if found.x is not None else np.ones(count, bool)
