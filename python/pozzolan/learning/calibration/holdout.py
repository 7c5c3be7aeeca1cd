"""How a least-squares fit would predict its tests if they were held out."""

from itertools import pairwise

import numpy as np

from ...datatypes import Floats, Indices
from ..data.splits import fold_numbers


def held_out_shifts(basis: Floats, residuals: Floats, groups: Indices, margin: float = 1e-9) -> Floats | None:
    """How each prediction would move if its fold were left out of the fit, to first order.

    A fold is one test if all are independent, and else one of up to 20 sets of groups. `basis` holds the slopes
    of the `residuals` (predicted - observed), in coordinates in which the Hessian is the identity. The answer is
    None if some fold is needed to determine the parameters: its leverage is then within `margin` of 1.
    """
    count = groups.max() + 1
    if count == 1:
        return None
    if count == len(groups):
        leverage = np.einsum("ij,ij->i", basis, basis)
        return residuals * leverage / (1 - leverage) if leverage.max() < 1 - margin else None
    folds = fold_numbers(groups).astype(np.uint8)
    order, ends = np.argsort(folds, kind="stable"), np.cumsum(np.bincount(folds)).tolist()
    columns = np.vstack([basis.T, residuals]).take(order, axis=1)
    parts = [columns[:, start:end] for start, end in pairwise([0, *ends])]
    products = np.array([part[:-1] @ part.T for part in parts])
    identity = np.eye(basis.shape[1])
    hessians = identity - products[..., :-1]
    try:
        np.linalg.cholesky(hessians - margin * identity)
        moves = np.linalg.solve(hessians, products[..., -1:])[..., 0]
    except np.linalg.LinAlgError:
        return None
    shifts = np.empty(len(residuals))
    shifts[order] = np.concatenate([move @ part[:-1] for move, part in zip(moves, parts, strict=True)])
    return shifts
