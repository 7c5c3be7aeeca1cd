"""Many rows that are taken together: which draws they share, and which each has for itself."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from ... import checks
from ...datatypes import Floats, Mask
from ...distributions import Distribution, Gamma
from ...distributions.base import held
from ...distributions.draw import Draw
from ...errors import InputError
from ...formula.derivative import derivatives
from ...formula.graph import apply, as_node, where
from ...model import Model, Stage
from ...notes import Option
from ..graph import graphs_of
from ..model_error import NAME, Score
from ..problem import Problem, require_order
from .ensemble import shared_quantities
from .errors import dot, root
from .graph import JointGraphs
from .problem import JointProblem

REDUCTIONS = ("min", "max", "sum", "mean")


class Event(NamedTuple):
    """That a pooled result is below a threshold, or above it. If `inclusive`, the threshold itself counts."""

    name: str
    is_below: bool
    threshold: float
    inclusive: bool = False

    def holds(self, values: Floats) -> Mask:
        margins = self.threshold - values if self.is_below else values - self.threshold
        return margins >= 0 if self.inclusive else margins > 0

    def complement(self) -> "Event":
        return Event(self.name, not self.is_below, self.threshold, not self.inclusive)

    def needs_one_row(self, across: str) -> bool:
        """Whether a least or greatest value is in the event as soon as any row is."""
        return self.is_below == (across == "min")


class PooledProblem(JointProblem):
    """Rows that draw each dimension anew, but for the first `shared` dimensions, which all rows have in common.

    Attributes
    ----------
    limits : dict
        For each result, the thresholds below and above which the pooled value fails. Either may be None.
    events : dict
        The same, as events.
    parameter_errors : dict
        For each error that is not shared, the shared dimensions of its stage's parameters.
    scale_errors : dict
        For those with Student's t, in a total, the shared dimension of the residuals' precision. The doubt about
        it makes the tail of t, and does not average out.
    """

    def __init__(
        self,
        models: Mapping[str, Model],
        inputs: object,
        correlation: object,
        model_error: object,
        guarded: bool,
        below: object,
        above: object,
        error_correlation: object,
        across: object,
        shared: object,
    ) -> None:
        self.across = checks.choice(Option("across"), across, REDUCTIONS)
        self.is_total = self.across in ("sum", "mean")
        self._named = checks.texts(
            Option("shared"), sorted(shared) if isinstance(shared, set) else shared or ()
        )
        shared_quantities(models)
        sides = {"below": below, "above": above}
        given = [checks.by_name(Option(side), each, models) for side, each in sides.items()]
        self.limits = {
            name: [
                None if each.get(name) is None else checks.finite(Option(side), each[name])
                for side, each in zip(sides, given, strict=True)
            ]
            for name in models
        }
        own = (None, None) if self.is_total else (below, above)
        self._declared = {name for model in models.values() for name in model.parameters}
        self._declared -= {name for model in models.values() for name in model.inputs}
        super().__init__(models, inputs, correlation, model_error, guarded, *own, error_correlation)
        self.events: dict[str, list[Event]] = {}
        for name, (low, high) in self.limits.items():
            require_order(low, high)
            self.events[name] = [
                Event(name, is_below, end)
                for is_below, end in ((True, low), (False, high))
                if end is not None
            ]
        if not self.rows:
            raise InputError("no_rows", "{across} needs at least one row.", across=Option("across", across))

    def rows_in(self, event: Event) -> Problem:
        """Return the rows alone, with only the threshold of `event`."""
        part, other = copy(self.parts[event.name]), self.ABOVE if event.is_below else self.BELOW
        part.below, part.above = (part.below, None) if event.is_below else (None, part.above)
        part.first_parameter = {name: at for name, at in part.first_parameter.items() if name != other}
        part.form = part.form, other
        return part

    def _finish(self, correlation: object) -> None:
        known = dict.fromkeys([*self.derived.plain, *self.derived.formulas, *self._input_dimensions, NAME])
        checks.require_known(Option("shared"), self._named, known)
        needed = [name for model in self.models.values() for name in model.inputs]
        # A parameter belongs to the model, so one value of it holds for all the rows.
        names = self.derived.sources([*self._named, *self._declared.intersection(needed)])
        common = {dimension for name in names for dimension in self.dimensions_of(name)}
        self.parameter_errors: dict[str, list[str]] = {}
        self.scale_errors: dict[str, str] = {}
        stages: list[Stage] = []
        added: dict[str, Distribution] = {}
        for name, (_, link) in self.layout.sources.items():
            stage = link.equation.stage.unbound()
            if NAME in self._named or (self.is_total and stage.source and not stage.report):
                common.add(name)
            elif stage.error and stage.error.parameters and isinstance(self.distributions[name], Score):
                stages.append(stage)
                self.parameter_errors[name] = [
                    f"<{each} of stage {stages.index(stage)}>" for each in stage.error.parameters
                ]
                added |= dict.fromkeys(self.parameter_errors[name], Score(None))
                if self.is_total and (dof := stage.error.dof):
                    self.scale_errors[name] = f"<precision of stage {stages.index(stage)}>"
                    added[self.scale_errors[name]] = Gamma(dof / 2, 2 / dof)
        for name, distribution in added.items():
            self._add_distribution(name, distribution)
        common.update(added)
        # A correlation mixes each dimension with those before it, so the shared ones must come first.
        self.distributions = dict(sorted(self.distributions.items(), key=lambda item: item[0] not in common))
        self.shared = len(common & self.distributions.keys())
        super()._finish(correlation)
        sides = tuple([frozenset(self._sides([name])) for name in self.models])
        self.form = self.form, self.across, self.shared, sides

    def _limits(self, name: str) -> Sequence[float | None]:
        return self.limits[name]

    def _needs_bound(self) -> bool:
        """The rows of a total have no thresholds, so nothing turns their errors against each other."""
        names = [name for group in self.error_groups for name in group]
        return len(self._sides(names)) == 2 if self.is_total else super()._needs_bound()


class PooledGraphs(JointGraphs):
    problem: PooledProblem

    def correlate(self, draws: Sequence[Draw]) -> list[Draw]:
        """The part of an error's variance that comes from its stage's parameters is common to all rows."""
        mixed = dict(zip(self.problem.distributions, super().correlate(draws), strict=True))
        for name, dimensions in self.problem.parameter_errors.items():
            link = self.median_link(name)
            equation, error = link.equation, link.equation.stage.error
            assert error is not None
            graphs = [equation.error_sd, *derivatives(equation.root, error.parameters)]
            sd, *slopes = link.place(map(equation.lowered, graphs))
            variances, axes = np.linalg.eigh(error.covariance)
            factor = axes * np.sqrt(np.maximum(variances, 0))
            weights = [dot(column, slopes) * where(sd > 0, 1 / sd, 0) for column in factor.T.tolist()]
            scores = [mixed[each].score for each in (name, *dimensions)]
            score = as_node(dot([root(1 - dot(weights, weights)), *weights], scores))
            if (scale := self.problem.scale_errors.get(name)) and error.dof:
                gamma = self.problem.distributions[scale]
                [precision] = gamma.graphs(
                    scale, self.parameters_of(scale), mixed[scale], self.tables[scale], {}
                ).values()
                score = held(self.normal_score(score * (1 / apply("sqrt", precision)), error.dof), -37, 37)
            mixed[name] = Draw.from_score(score)
        return list(mixed.values())


graphs_of.register(PooledProblem, PooledGraphs)
