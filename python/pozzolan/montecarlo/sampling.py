"""How to draw and what to estimate, checked."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from .. import _core, checks
from ..errors import PozzolanError
from ..formula import Node, walk
from ..notes import Note, Option

Variate: TypeAlias = _core.sampling.Variate
METHODS = _core.sampling.METHODS
SOBOL, RANDOM, LHS = map(METHODS.index, ("sobol", "random", "lhs"))
#: The functions of a uniform draw that the sampler can give in its place.
_VARIATES = {"normal_quantile": Variate.normal, "gumbel_quantile": Variate.gumbel}
LEVELS = (0.05, 0.5, 0.95)
_MOST_LEVELS = 10_000
#: The default estimator's cap on the draws of a row.
_MOST_DRAWS, _MOST_DRAWS_TO_RTOL = 2**23, 2**26
_METHOD, _SEED, _DRAWS = Option("method"), Option("seed"), Option("n")


class Sampling(NamedTuple):
    """Plain Monte Carlo of `draws` draws or, if `adaptive`, the default estimator with `draws` as its cap.

    That estimator always takes its first round, of 32 to a few thousand draws, so a cap of 1 gives a rough run.
    """

    method: int
    seed: int
    draws: int
    #: The probabilities of the quantiles, in rising order.
    levels: tuple[float, ...] = ()
    tolerance: float = 0.0
    adaptive: bool = False
    #: The inputs in which slopes are wanted. Only the default estimator gives them.
    wrt: tuple[str, ...] = ()

    @staticmethod
    def checked(
        method: object,
        seed: object,
        draws: object,
        quantiles: object = (),
        rtol: object = None,
        wrt: object = None,
    ) -> Sampling:
        """With `draws` None, it is the default estimator."""
        method = checks.choice(_METHOD, method, METHODS)
        cap = _MOST_DRAWS if rtol is None else _MOST_DRAWS_TO_RTOL
        return Sampling(
            METHODS.index(method),
            checks.whole(_SEED, seed, 0, 2**64 - 1),
            cap if draws is None else checks.whole(_DRAWS, draws, 1, _core.sampling.MOST_DRAWS),
            LEVELS if quantiles is LEVELS else _levels(quantiles),
            checked_tolerance(rtol, method),
            draws is None,
            () if wrt is None else tuple(dict.fromkeys(checks.texts(Option("wrt"), wrt))),
        )

    def design(self) -> _core.sampling.Design:
        return _core.sampling.Design(self.method, self.seed, self.draws)


def drawn_columns(outputs: Sequence[Node], uniforms: Sequence[Node]) -> tuple[list[Node], list[Variate]]:
    """Return what the sampler should draw for each of `uniforms`, and the distribution of that.

    It is a quantile of the uniform draw if `outputs` need nothing else of it, since the sampler finds those faster.
    """
    users: dict[Node, list[Node]] = {each: [each] if each in outputs else [] for each in uniforms}
    for node in walk(outputs):
        for arg in users.keys() & node.args:
            users[arg].append(node)
    columns = [own[0] if len(own) == 1 and own[0].op in _VARIATES else each for each, own in users.items()]
    return columns, [_VARIATES.get(each.op, Variate.uniform) for each in columns]


def checked_level(given: object) -> float:
    if type(given) is float and 0 < given < 1:
        return given
    return checks.share(Note("quantile", "A quantile"), given, 0.05)


def _levels(quantiles: object) -> tuple[float, ...]:
    if quantiles is None:
        return ()
    is_list = np.iterable(quantiles) and not isinstance(quantiles, str)
    levels = list(cast(Iterable[object], quantiles)) if is_list else [quantiles]
    if len(levels) > _MOST_LEVELS:
        raise PozzolanError(
            "too_many_quantiles",
            "{count:,} quantiles are past the limit of {limit:,}.",
            "Use {keep}.",
            count=len(levels),
            limit=_MOST_LEVELS,
            keep=Option("keep", True),
        )
    return tuple(sorted(set(map(checked_level, levels))))


def checked_tolerance(rtol: object, method: str) -> float:
    if rtol is None:
        return 0.0
    if method == "lhs":
        cause = "rtol cannot stop a Latin hypercube (lhs), whose size is set first."
        raise PozzolanError("rtol_with_lhs", cause, "Use {method}.", method=Option("method", "sobol"))
    return checks.share(Option("rtol"), rtol, 0.01)
