"""A design problem: what may be chosen, what is given, and the models that judge a mix."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias, TypedDict

import numpy as np

from .. import checks
from ..datatypes import Array, Range, Value
from ..errors import InputError, PozzolanError
from ..formula import Formula
from ..model import Model, Quantity, absent_inputs, require_model, with_free_parameters
from ..montecarlo.joint import shared_quantities
from ..notes import Note, Option
from ..wording import unused
from .categories import label_of, numbers_offered, with_labels_as_numbers
from .constraints import Constraints, parse_terms
from .demands import Demand, for_each_result, read_confidences, read_demands
from .margins import MarginEstimator
from .materials import optional_materials, properties_if_present
from .mixes import MixFamily
from .parameters import named_parameters
from .results import WAIVERS
from .space import DIGITS, SearchSpace
from .tested import learnt_links, tested_columns, tested_ranges, without_tested_limits
from .volume import volume_condition, volume_formula

#: One model, a list of models that must all pass, or a dict of results.
Models: TypeAlias = Model | Sequence[Model] | Mapping[str, Model]

MOST_CHOSEN = 30


class ProblemOptions(TypedDict, total=False):
    """The keywords that `front` and `suggest` share with `optimize`, beside the demands."""

    step: Mapping[str, float] | None
    scatter: Mapping[str, float | str] | None
    subject_to: str | Iterable[str]
    densities: Mapping[str, float] | None
    air: float | str | None
    allow: str | Collection[str]
    correlation: object
    model_error: object
    seed: int
    threads: int | None


class DesignProblem:
    """All the options of `optimize` but the demands, checked.

    Attributes
    ----------
    results : dict
        By the name of each result, its models. A list of models gives one result.
    is_named : bool
        Whether the models came as a dict, so that thresholds and answers go by name.
    models, stated_models : list
        All the models. If the problem `explores`, the first are without the limits that their tests set.
    """

    def __init__(
        self,
        model: Models,
        minimize: str,
        choose: object,
        inputs: object = None,
        *,
        step: object = None,
        scatter: object = None,
        subject_to: str | Iterable[str] = (),
        densities: object = None,
        air: object = None,
        allow: str | Collection[str] = (),
        correlation: object = None,
        model_error: object = True,
        seed: int = 0,
        threads: int | None = None,
        explores: bool = False,
    ) -> None:
        self.minimize, self.is_named = checks.text(Option("minimize"), minimize), isinstance(model, Mapping)
        choices, given = checks.by_name(Option("choose"), choose), checks.by_name(Option("inputs"), inputs)
        checks.whole(Note("chosen", "The number of quantities to choose"), len(choices), 0, MOST_CHOSEN)
        waived = [checks.choice(Option("allow"), word, WAIVERS) for word in as_texts("allow", allow)]
        conditions = list(as_texts("subject_to", subject_to))

        self.results, constants = _with_constants(read_results(model), {*choices, *given})
        self.quantities = quantities_of(self.results)
        given = constants | with_labels_as_numbers(given, self.quantities)
        given |= absent_inputs((each for each in self.quantities.values() if each.name not in choices), given)
        if explores:
            waived.append("untested")
        in_terms = _names_in([self.minimize, *conditions], [*choices, *given, *self.results], densities, air)
        if parameters := named_parameters(_all_models(self.results), choices, given, in_terms):
            self.results = _with_free(self.results, parameters, "untested" in waived)
        self.stated_models = _all_models(self.results)
        if explores:
            self.results = {
                name: list(map(without_tested_limits, each)) for name, each in self.results.items()
            }
        self.models, self.quantities = _all_models(self.results), quantities_of(self.results)
        offered = {
            name: numbers_offered(self.quantities.get(name), values) for name, values in choices.items()
        }
        self.space = SearchSpace(offered, step, self._input_limits("untested" in waived))
        optional = [] if "cautions" in waived else optional_materials(self.quantities, self.space, given)
        scattered = checks.by_name(Option("scatter"), scatter)
        exact = {name: entry for name, entry in given.items() if name not in scattered}
        given |= properties_if_present(self.quantities, optional, exact)
        if densities is not None or air is not None:
            volume = unused("volume", {*choices, *given, *self.results})
            given[volume] = volume_formula(densities, air, [*choices, *given])
            conditions.append(volume_condition(volume, densities, self.space))
        self.mixes = MixFamily(self.space.names, given, scatter)

        terms = parse_terms(self.minimize, tuple(conditions), (*self.mixes.names, *self.results))
        self._in_terms = set(terms.model.inputs)
        self._check_names()
        self.constraints = Constraints(self.results, self.mixes, self.space, terms, waived, optional)
        slipping = [
            name for name in self.space.names if name not in self.space.lists and "cliffs" not in waived
        ]
        self.estimator = MarginEstimator(
            self.models, self.mixes, slipping, seed, threads, correlation, model_error
        )

    def thresholds(self, keyword: str, given: object) -> dict[str, object]:
        """Read `at_least` or `at_most` as a dict by result."""
        if self.is_named:
            return for_each_result(keyword, given, list(self.results))
        return {} if given is None else dict.fromkeys(self.results, given)

    def demands(
        self, at_least: Mapping[str, object], at_most: Mapping[str, object], confidence: object, beta: object
    ) -> list[Demand]:
        """Read thresholds by result. Each result must have one, or else serve a formula."""
        for name in self.results:
            serves_a_formula = name in self._in_terms and (at_least or at_most)
            if not (name in at_least or name in at_most or serves_a_formula):
                raise InputError(
                    "no_demand",
                    "Nothing is asked of {name!r}.",
                    "Give it a threshold with {lower} or {upper}.",
                    name=name,
                    lower=Option("at_least"),
                    upper=Option("at_most"),
                )
        return read_demands(
            self.results, at_least, at_most, read_confidences(list(self.results), confidence, beta)
        )

    def in_order(self, demands: Iterable[Demand]) -> list[Demand]:
        return sorted(demands, key=lambda demand: list(self.results).index(demand.name))

    def survey(self, count: int, random: np.random.Generator, digits: int = DIGITS) -> Array:
        """Spread points over the choices. From them, learn which cautions cannot be avoided."""
        points = self.constraints.project(self.space.survey(count, random, digits))
        self.constraints.accept_unavoidable(points)
        return points

    def batched(self, values: Mapping[str, Value]) -> dict[str, object]:
        """Return the inputs that `propagate` takes: for all results, or for the first model of a list."""
        return self.mixes.batched(self.quantities if self.is_named else self.models[0].inputs, values)

    def labelled(self, mix: Mapping[str, float]) -> dict[str, float | str]:
        """Give each category that has labels of text by its label."""
        return {name: label_of(self.quantities.get(name), value) for name, value in mix.items()}

    def _input_limits(self, allows_untested: bool) -> Iterator[tuple[str, Range, str]]:
        for model in self.models:
            for name, ends in model.bounds.items():
                yield name, ends, f"the range of {model.name or 'the model'}"
            if not allows_untested:
                yield from ((name, ends, "the tested mixes") for name, ends in tested_ranges(model))

    def _check_names(self) -> None:
        for name, models in self.results.items():
            if self.is_named and name in self.mixes.names:
                raise InputError(
                    "result_is_input",
                    "{name!r} names a result and an input.",
                    "Rename the result.",
                    name=name,
                )
            for model in models:
                self.mixes.require(model.inputs, repr(name) if self.is_named else model.name or "The model")
        self.mixes.require(sorted(self._in_terms.difference(self.results)), "The objective or a condition")
        self.mixes.refuse_unused(self._in_terms.union(self.quantities))


def as_texts(keyword: str, given: str | Iterable[str] | None) -> tuple[str, ...]:
    return checks.texts(Option(keyword), sorted(given) if isinstance(given, set | frozenset) else given or ())


def read_results(given: object) -> dict[str, list[Model]]:
    if isinstance(given, Mapping):
        shared_quantities(given)  # which checks the names and the models
        return {name: [each] for name, each in given.items()}
    models = [
        require_model(each) for each in (given if isinstance(given, list | tuple) and given else [given])
    ]
    if len(units := sorted({each.output.unit for each in models} - {""})) > 1:
        cause = "The models give {units[0]} and {units[1]}, so one threshold cannot suit all."
        raise PozzolanError("units_differ", cause, "Name each result, and give each its own.", units=units)
    return {models[0].output.name: models}


def _all_models(results: Mapping[str, Sequence[Model]]) -> list[Model]:
    return [each for models in results.values() for each in models]


def quantities_of(results: Mapping[str, Sequence[Model]]) -> Mapping[str, Quantity]:
    """Return the inputs of all the models, which must agree on their units."""
    named = {
        name if len(models) == 1 else f"model {k + 1}": model
        for name, models in results.items()
        for k, model in enumerate(models)
    }
    return shared_quantities(named)


def _names_in(terms: Iterable[str], known: Sequence[str], densities: object, air: object) -> Iterator[str]:
    """Go through the names that the objective, the conditions and the volume use."""
    for text in terms:
        yield from Formula(text, known).names
    yield from checks.by_name(Option("densities"), densities)
    if isinstance(air, str):
        yield air


def _with_free(
    results: Mapping[str, Sequence[Model]], parameters: Collection[str], allows_untested: bool
) -> dict[str, list[Model]]:
    """Make some parameters inputs. A learnt model then has no record of its tests, so that must be allowed."""
    for model in () if allows_untested else _all_models(results):
        if learnt_links(model) and with_free_parameters(model, parameters) is not model:
            raise InputError(
                "learnt_parameter",
                "With other values for its parameters ({names:list}), the model's tests no longer vouch for it.",
                "To go there knowingly, pass {allow}.",
                names=sorted(parameters),
                allow=Option("allow", "untested"),
            )
    return {
        name: [with_free_parameters(each, parameters) for each in models] for name, models in results.items()
    }


def _with_constants(
    results: Mapping[str, Sequence[Model]], known: Collection[str]
) -> tuple[dict[str, list[Model]], dict[str, object]]:
    """Find the inputs that are not `known`, but had one value in all of a model's tests.

    Return the models and the constants. Where models differ on a constant, each is given its own.
    """

    def constants(model: Model) -> dict[str, float]:
        columns = tested_columns(model).items()
        return {name: float(each[0]) for name, each in columns if name not in known and not np.ptp(each)}

    values: dict[str, set[float]] = {}
    for model in _all_models(results):
        for name, value in constants(model).items():
            values.setdefault(name, set()).add(value)

    def settled(model: Model) -> Model:
        own = {name: value for name, value in constants(model).items() if len(values[name]) > 1}
        return model.with_inputs(**own) if own else model

    agreed: dict[str, object] = {name: min(each) for name, each in values.items() if len(each) == 1}
    return {name: list(map(settled, models)) for name, models in results.items()}, agreed
