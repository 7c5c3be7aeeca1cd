"""Several models that see the same draws of their inputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from itertools import combinations
from typing import Any, Self

from ... import checks
from ...caching import cached_property
from ...datatypes import Array, Value
from ...distributions.correlation import RankCorrelation, read_pairs
from ...errors import InputError
from ...model import DerivedInputs, Model, with_free_parameters
from ...notes import Option, Python
from ..model_error import refuse_idle_factor, stage_errors
from ..problem import Problem, Slab, compares_with_zero, read_inputs, require_order
from .ensemble import Ensemble
from .errors import ErrorLayout, Pair
from .student import score_table


class JointProblem(Problem):
    """A problem whose result is the least margin of its models to their thresholds: below 0 if any fails.

    It takes the arguments of a `Problem`, with dicts for the model and the thresholds. `model` is the first.

    Attributes
    ----------
    models : dict
    demands : list of str
        The results that have a threshold.
    layout : ErrorLayout
    dofs : list of float
        The degrees of freedom among the errors.
    focus : str or None
        The result that stands in place of the least margin; see `member`.
    summed : tuple of str
        The results whose sum stands in its place; see `weighted_sum`.
    """

    focus: str | None = None
    summed: tuple[str, ...] = ()

    def __init__(
        self,
        models: Mapping[str, Model],
        inputs: object,
        correlation: object = None,
        model_error: object = True,
        guarded: bool = True,
        below: object = None,
        above: object = None,
        error_correlation: object = None,
        *,
        trimmed: bool = False,
    ) -> None:
        ensemble = Ensemble.of(models)
        is_plain = type(inputs) is dict and ensemble.has_plain_inputs
        given: Any = inputs if is_plain else read_inputs(ensemble.quantities, inputs)
        derived = DerivedInputs.of(given)
        if len(given) > len(ensemble.inputs) and (unused := given.keys() - derived.sources(ensemble.inputs)):
            ensemble = Ensemble.of(
                {name: with_free_parameters(each, unused) for name, each in models.items()}
            )
        self._begin(ensemble.first, derived, guarded)
        self._arguments = dict(given), correlation, model_error, trimmed
        self.models, self.errors = ensemble.models, {}
        self.layout, errors, self.dofs = ensemble.errors(model_error, trimmed)
        for name, distribution in errors.items():
            self._add_distribution(name, distribution)
        self._add_inputs(ensemble.inputs, given)
        lows, highs = self._add_demands("below", below), self._add_demands("above", above)
        self.demands = [name for name in self.models if name in lows or name in highs]
        self.below, self.above = self._add_thresholds(0.0 if self.demands else None, None)
        self.stated_correlations = self._read_error_correlation(error_correlation)
        self.layout.require_consistent(self.stated_correlations)
        self._finish(correlation)
        # The layout stands for the models, which are slow to hash.
        self.form = self.form, self.layout, tuple(self.stated_correlations.items())
        for name in self.demands:
            require_order(low := lows.get(name), high := highs.get(name))
            if compares_with_zero(low, high):
                refuse_idle_factor(self.models[name], stage_errors(self.models[name], model_error, trimmed))

    @cached_property
    def parts(self) -> dict[str, Problem]:
        """Each result as a problem of its own, with only the inputs that it needs, and the same rows."""
        given, correlation, model_error, trimmed = self._arguments
        pairs = (
            {} if correlation is None else read_pairs(correlation, self._input_dimensions, self._given_names)
        )
        parts = {}
        for name, model in self.models.items():
            used = self.derived.sources(model.inputs)
            own = {key: entry for key, entry in given.items() if key in used}
            drawn = {each for key in own for each in self.dimensions_of(key)} if pairs else set()
            linked = {pair: value for pair, value in pairs.items() if drawn.issuperset(pair)}
            stated = (
                (RankCorrelation(linked) if isinstance(correlation, RankCorrelation) else linked)
                if linked
                else None
            )
            part = Problem(
                model, own, stated, model_error, self.guarded, *self.thresholds(name), trimmed=trimmed
            )
            part.shape, part.rows, part.index, part.library = self.shape, self.rows, self.index, self.library
            parts[name] = part
        return parts

    def thresholds(self, name: str) -> tuple[Value | None, Value | None]:
        """A result's `below` and `above`."""
        return self.constant(f"<below {name}>"), self.constant(f"<above {name}>")

    @property
    def error_groups(self) -> list[list[str]]:
        """The demands that have an error, grouped so that nothing tells how two groups' errors go together."""

        def find() -> list[list[str]]:
            labels = self.layout.groups([*self.layout.batches, *self.stated_correlations])
            groups: dict[str, list[str]] = {}
            for name, errors in self.layout.names.items():
                if errors and self._sides([name]):
                    groups.setdefault(labels[errors[max(errors)]], []).append(name)
            return list(groups.values())

        return self.cached(ErrorLayout.groups, find)

    @property
    def summands(self) -> list[list[str]]:
        """The sets of demands whose chances of failing are added up. Usually all the demands are one set.

        A group that can fail on both sides has no one least favourable correlation with another. Boole's
        inequality holds for them all, so the groups are then taken never to fail together.
        """

        def find() -> list[list[str]]:
            others = self.error_groups[1:] if self._needs_bound() else []
            names = [name for name in self.models if self._sides([name])]
            return [[name for name in names if not any(name in each for each in others)], *others]

        return self.cached(JointProblem.summands, find)

    def _needs_bound(self) -> bool:
        return any(len(self._sides(group)) == 2 for group in self.error_groups)

    def _sides(self, names: list[str]) -> set[int]:
        """The sides on which any of these results has a threshold: 0 for below, and 1 for above."""
        return {side for name in names for side, end in enumerate(self._limits(name)) if end is not None}

    def _limits(self, name: str) -> Sequence[Value | None]:
        return self.thresholds(name)

    def member(self, name: str) -> Self:
        """Return one result as a problem with the dimensions, and so the very draws, of all the others."""
        member = self.__copy__()
        member.focus, member.model, member.errors = name, self.models[name], self.layout.names[name]
        member.first_parameter = places = self.first_parameter.copy()
        for own, key in ((self.BELOW, f"<below {name}>"), (self.ABOVE, f"<above {name}>")):
            if key in places:
                places[own] = places[key]
            else:
                places.pop(own, None)
        member.below, member.above = member.constant(self.BELOW), member.constant(self.ABOVE)
        member.form = self.form, name
        return member

    def weighted_sum(self, weights: Mapping[str, Array]) -> Self:
        """Return a sum of some results as a problem, given a weight for each in every row."""
        total = copy(self)
        total.summed, total.form, total.below = tuple(weights), (self.form, "sum", *weights), None
        total.first_parameter = {key: at for key, at in self.first_parameter.items() if key != self.BELOW}
        total.parameters = [
            *self.parameters,
            *(each.reshape(self.shape) if self.shape else each.item() for each in weights.values()),
        ]
        return total

    def slabs(self, most_rows: int, rows: Array | None = None) -> Iterator[Slab]:
        """A table from Student's t to its normal score follows the usual ones, for each of `dofs`."""
        slabs = super().slabs(most_rows, rows)
        if not self.dofs:
            return slabs
        return (slab._replace(tables=[*slab.tables, *map(score_table, self.dofs)]) for slab in slabs)

    def _add_demands(self, side: str, given: object) -> Mapping[str, Value]:
        if given is None:
            return {}
        thresholds: Any = given
        if type(given) is not dict or not given.keys() <= self.models.keys():
            if not hasattr(given, "keys"):
                remedy, example = "Write it like {example}.", Option(side, {next(iter(self.models)): 30})
                raise checks.refusal(
                    "not_a_dict", Option(side), "a dict by result", given, remedy, example=example
                )
            thresholds = checks.by_name(Option(side), given, self.models)
        return {
            name: self._add_constant(f"<{side} {name}>", thresholds[name], f"{side} for {name}")
            for name in self.models
            if thresholds.get(name) is not None
        }

    def _read_error_correlation(self, given: object) -> dict[Pair, float]:
        """Return the correlations that the caller sets, by the dimensions of the results' last errors."""
        if given is None:
            return {}
        option = Option("error_correlation")
        last = {result: names[max(names)] for result, names in self.layout.names.items() if names}
        if not isinstance(given, Mapping):
            value = checks.finite(option, given, -1, 1)
            pairs = combinations(sorted(set(last.values())), 2)
            return {pair: value for pair in pairs if not self.layout.are_in_one_chain(*pair)}
        stated: dict[Pair, float] = {}
        for pair, entry in given.items():
            if not (isinstance(pair, tuple) and len(pair) == 2):
                remedy, example = "Write it like {example}.", Python("{('early', 'late'): 0.7}")
                raise checks.refusal("not_a_pair", option, "a dict by pairs", pair, remedy, example=example)
            checks.require_known(option, pair, self.models)
            if not all(name in last for name in pair) or last[pair[0]] == last[pair[1]]:
                cause = "{option} names {pair:quoted}, which do not have two different model errors."
                raise InputError(
                    "no_two_errors", cause, "Leave that pair out.", option=option, pair=list(pair)
                )
            first, second = sorted(last[name] for name in pair)
            if self.layout.are_in_one_chain(first, second):
                cause = (
                    "{option} names {pair:quoted}, but one is worked out from the other and so has its error."
                )
                raise InputError(
                    "errors_in_one_chain", cause, "Leave that pair out.", option=option, pair=list(pair)
                )
            if stated.setdefault((first, second), value := checks.finite(option, entry, -1, 1)) != value:
                cause = "{option} gives two values for {pair:quoted}."
                raise InputError("repeated_pair", cause, "Keep one.", option=option, pair=list(pair))
        return stated
