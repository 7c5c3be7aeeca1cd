"""Several models that see the same draws of their inputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from itertools import combinations
from typing import Self

from ... import checks
from ...datatypes import Array, Value
from ...distributions.correlation import RankCorrelation, read_pairs
from ...errors import InputError
from ...model import DerivedInputs, Model, Quantity, cached, require_model, with_free_parameters
from ...notes import Note, Option, Python
from ..model_error import Score, stage_errors
from ..problem import Problem, Slab, read_inputs
from .errors import ErrorLayout, Pair
from .student import score_table

MOST_RESULTS = 64
_RESULT_NAME = Note("result_name", "The name of a result")


class JointProblem(Problem):
    """A problem whose result is the least margin of its models to their thresholds: below 0 if any fails.

    It takes the arguments of a `Problem`, with dicts for the model and the thresholds. `model` is the first.

    Attributes
    ----------
    models : dict
    parts : dict
        Each result as a problem of its own, with only the inputs that it needs, and the same rows.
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
        given = read_inputs(shared_quantities(models), inputs)
        derived = DerivedInputs.of(given)
        self.models, needed = dict(models), _all_inputs(models)
        if unused := given.keys() - derived.sources(needed):
            self.models = {name: with_free_parameters(model, unused) for name, model in models.items()}
            needed = _all_inputs(self.models)
        self._begin(next(iter(self.models.values())), derived, guarded)
        errors = {name: stage_errors(model, model_error, trimmed) for name, model in self.models.items()}
        key = tuple(self.models.items()), tuple([tuple(each.names) for each in errors.values()])
        self.layout = cached(self.model, (ErrorLayout, key), lambda: ErrorLayout(self.models, errors))
        self.errors = {}
        for name, (result, link) in self.layout.sources.items():
            self._add_distribution(name, errors[result].distributions[errors[result].names[link.position]])
        self.dofs = sorted(
            {each.dof for each in self.distributions.values() if isinstance(each, Score) and each.dof}
        )
        self._add_inputs(needed, given)
        lows, highs = self._add_demands("below", below), self._add_demands("above", above)
        self.below, self.above = self._add_thresholds(0.0 if lows or highs else None, None)
        self.demands = [name for name in self.models if name in lows or name in highs]
        self.stated_correlations = self._read_error_correlation(error_correlation)
        self.layout.require_consistent(self.stated_correlations)
        self._finish(correlation)
        # The layout stands for the models, which are slow to hash.
        self.form = self.form, self.layout, tuple(self.stated_correlations.items())
        self.parts: dict[str, Problem] = {}
        pairs = (
            {} if correlation is None else read_pairs(correlation, self._input_dimensions, self._given_names)
        )
        for name, model in self.models.items():
            used = derived.sources(model.inputs)
            own = {key: entry for key, entry in given.items() if key in used}
            drawn = {each for key in own for each in self.dimensions_of(key)} if pairs else set()
            linked = {pair: value for pair, value in pairs.items() if drawn.issuperset(pair)}
            part = self.parts[name] = Problem(
                model,
                own,
                (RankCorrelation(linked) if isinstance(correlation, RankCorrelation) else linked)
                if linked
                else None,
                model_error,
                guarded,
                lows.get(name),
                highs.get(name),
                trimmed=trimmed,
            )
            part.shape, part.rows, part.index, part.library = self.shape, self.rows, self.index, self.library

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
        return {side for name in names for side, end in enumerate(self._thresholds(name)) if end is not None}

    def _thresholds(self, name: str) -> Sequence[Value | None]:
        return self.parts[name].below, self.parts[name].above

    def member(self, name: str) -> Self:
        """Return one result as a problem with the dimensions, and so the very draws, of all the others."""
        member = copy(self)
        member.focus, member.model, member.errors = name, self.models[name], self.layout.names[name]
        member.below, member.above = self.parts[name].below, self.parts[name].above
        member.first_parameter = {key: at for key, at in self.first_parameter.items() if key != self.BELOW}
        for own, side in ((self.BELOW, "below"), (self.ABOVE, "above")):
            if (place := self.first_parameter.get(f"<{side} {name}>")) is not None:
                member.first_parameter[own] = place
            else:
                member.first_parameter.pop(own, None)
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

    def own_arrays(self) -> None:
        super().own_arrays()
        for part in self.parts.values():
            part.own_arrays()

    def _add_demands(self, side: str, given: object) -> Mapping[str, Value]:
        if given is None:
            return {}
        if not hasattr(given, "keys"):
            example = Option(side, {next(iter(self.models)): 30})
            remedy = "Write it like {example}."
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
            return dict.fromkeys(combinations(sorted(set(last.values())), 2), value)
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
            if stated.setdefault((first, second), value := checks.finite(option, entry, -1, 1)) != value:
                cause = "{option} gives two values for {pair:quoted}."
                raise InputError("repeated_pair", cause, "Keep one.", option=option, pair=list(pair))
        return stated


def _all_inputs(models: Mapping[str, Model]) -> tuple[str, ...]:
    return tuple({name: None for model in models.values() for name in model.inputs})


def shared_quantities(models: Mapping[str, Model]) -> Mapping[str, Quantity]:
    """Check a dict of models, and return the inputs of them all. They must agree on each input's unit."""
    if not 1 <= len(models) <= MOST_RESULTS:
        cause = "A dict of models must hold 1 to {limit} of them; got {count:,}."
        raise InputError("result_count", cause, limit=MOST_RESULTS, count=len(models))
    for name, model in models.items():
        checks.text(_RESULT_NAME, name)
        require_model(model)

    def merge() -> dict[str, Quantity]:
        merged: dict[str, tuple[str, Quantity]] = {}
        for result, model in models.items():
            for name, quantity in model.quantities.items():
                first, known = merged.setdefault(name, (result, quantity))
                _require_agreement(first, known, result, quantity)
                if quantity.unit and not known.unit:
                    merged[name] = result, quantity
        return {name: quantity for name, (_, quantity) in merged.items()}

    return cached(next(iter(models.values())), (shared_quantities, tuple(models.items())), merge)


def _require_agreement(first: str, known: Quantity, second: str, other: Quantity) -> None:
    remedy = "Give one of them another name, or convert it, with {function}."
    values = {"first": first, "second": second, "name": known.name, "function": Python("with_inputs()")}
    if known.unit and other.unit and known.unit != other.unit:
        cause = "{first!r} takes {name!r} in the unit {unit!r}, but {second!r} takes it in {other!r}."
        raise InputError("units_disagree", cause, remedy, unit=known.unit, other=other.unit, **values)
    if known.categories != other.categories:
        cause = "{first!r} and {second!r} know different categories of {name!r}."
        raise InputError("categories_disagree", cause, remedy, **values)
