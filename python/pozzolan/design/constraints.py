"""Where a mix may be chosen, whatever its strength: validity, cautions, the tests' hull and the user's terms."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .. import _core
from ..datatypes import Array
from ..errors import PozzolanError
from ..formula import Formula, Node, to_text
from ..formula.analysis import conjuncts
from ..formula.graph import CONDITIONS, apply, where
from ..model import Model, cached, chain_of, compile_graphs
from ..notes import Note, Option
from ..wording import assignments
from .equalities import Equalities
from .materials import LEAST_DOSE
from .mixes import MixFamily
from .results import waivers_for
from .space import SearchSpace
from .templates import template
from .tested import HULL, TestedRegion, evaluate, learnt_links

#: An equality holds to this share of its sides.
_EQUAL = 1e-9
#: A dose under this share of its range counts as zero in a caution.
_TRACE = 1e-3


class Terms(NamedTuple):
    """The user's objective and conditions, parsed."""

    #: The objective, which is valid where the conditions hold.
    model: Model
    #: The condition that each of the model's limits comes from.
    labels: tuple[str, ...]
    #: For each equality, the difference between its sides, and how far from 0 that may be.
    gaps: tuple[tuple[Model, float], ...]


@lru_cache(maxsize=64)
def parse_terms(objective: str, conditions: tuple[str, ...], known: tuple[str, ...]) -> Terms:
    """Parse formulas of the `known` names."""
    formulas = [Formula(text, known) for text in (objective, *conditions)]
    labels, parts, gaps = [], [], []
    for formula in formulas[1:]:
        if formula.root.op not in CONDITIONS:
            cause = "The condition {text!r} compares nothing."
            raise PozzolanError("no_comparison", cause, "Use <=, >= or ==.", text=formula.text)
        for part in conjuncts(formula.root):
            if part.op == "eq":
                gap, size = part.args[0] - part.args[1], apply("max", abs(part.args[0]), 1)
                gaps.append((Model(to_text(gap), inputs=formula.names), 0.0))
                part = abs(gap) <= _EQUAL * size
            elif band := _band(part):
                gaps.append((Model(to_text(band[0]), inputs=formula.names), band[1]))
            labels.append(formula.text)
            parts.append(to_text(part))
    names = list(dict.fromkeys(name for formula in formulas for name in formula.names))
    model = Model(objective, inputs=names, conditions=parts, output="the objective")
    return Terms(model, (*labels, "the objective is defined"), tuple(gaps))


def _band(condition: Node) -> tuple[Node, float] | None:
    """Recognise `abs(gap) <= tolerance`, which may be as hard to hit as an equality."""
    if condition.op == "le" and condition.args[0].op == "abs" and isinstance(condition.args[1].value, float):
        return condition.args[0].args[0], condition.args[1].value
    return None


class Constraints:
    """Measures by how much mixes break each limit, and gives their objective.

    The terms may use each of `results` by its name. Of several models, that is the least result.
    """

    def __init__(
        self,
        results: Mapping[str, Sequence[Model]],
        mixes: MixFamily,
        space: SearchSpace,
        terms: Terms,
        allow: Collection[str],
        optional_materials: Collection[str],
    ) -> None:
        self.mixes, self.space, self.terms = mixes, space, terms
        self.models = [model for models in results.values() for model in models]
        used = set(terms.model.inputs).difference(mixes.names)
        self._results = {name: models for name, models in results.items() if name in used}

        self.labels = [Note("limit", "{limit}", limit=limit) for limit in terms.labels]
        self.labels += [label for model in self.models for label in _labels(model)]
        self._programs = []
        for model, numbers in map(template, (terms.model, *self.models)):
            traces = {name: LEAST_DOSE if name in optional_materials else _TRACE for name in model.inputs}
            traces |= dict.fromkeys(numbers, 0.0)
            self._programs.append((model, numbers, _margins(model, tuple(traces.values()))))
        self._is_caution = np.array([label.code == "cautions" for label in self.labels])
        #: Which of `labels` a mix must keep to. See `accept_unavoidable`.
        self._binding = ~self._is_caution | ("cautions" not in allow)

        self.regions = [
            TestedRegion.of(model, link, mixes, self.planned(space.low[None]))
            for model in self.models
            for link in learnt_links(model)
            if "untested" not in allow
        ]
        self.needs_examining = not all(region.hull.has_every_facet for region in self.regions)
        self._flat = [region for region in self.regions if region.hull.is_flat]
        tolerances = [tolerance for _, tolerance in terms.gaps]
        tolerances += [0.0] * sum(region.hull.flat_directions for region in self._flat)
        self._equalities = Equalities(space, self._gaps, np.array(tolerances)) if tolerances else None

    def planned(self, points: Array) -> dict[str, Array]:
        planned = self.mixes.planned(self.space.values(points))
        for name, models in self._results.items():
            values = np.min([model(planned, outside="extrapolate") for model in models], axis=0)
            planned[name] = np.broadcast_to(values, len(points))
        return planned

    def objective(self, planned: Mapping[str, Array]) -> Array:
        model = self.terms.model
        return np.asarray(model(*(planned[name] for name in model.inputs), outside=np.inf))

    def violations(self, planned: Mapping[str, Array]) -> Array:
        """Return a row for each of `labels`: 0 where it is kept, and more the further it is broken."""
        margins = [
            evaluate(model, program, {**planned, **numbers}) for model, numbers, program in self._programs
        ]
        return np.asarray(np.maximum(-np.concatenate(margins), 0) * self._binding[:, None])

    def untested(self, planned: Mapping[str, Array]) -> Array:
        """Measure how far valid mixes are known to lie outside the hulls, from 0 to under 1."""
        total = sum(region.hull.distance(region.inputs(planned)) for region in self.regions)
        return np.asarray(np.minimum(total, 0.999))

    def examine(self, points: Array) -> bool:
        """Make `untested` exact about whether these mixes are inside. Tell whether that changed anything."""
        if not self.needs_examining:
            return False
        planned, is_changed = self.planned(points), False
        for region in self.regions:
            inputs = region.inputs(planned)
            is_changed |= region.hull.examine(inputs)
            is_inside = region.hull.distance(inputs) == 0
            planned = {name: column[is_inside] for name, column in planned.items()}
        return is_changed

    def broken(self, points: Array, in_detail: bool = False) -> list[Note]:
        """Name the limits that any of the points breaks."""
        planned = self.planned(points)
        found = [self.labels[k] for k in np.flatnonzero(self.violations(planned).any(axis=1))]
        for region in self.regions:
            inputs = region.inputs(planned)
            inputs = inputs[np.isfinite(inputs).all(axis=1)]
            region.hull.examine(inputs)
            if region.hull.distance(inputs).any():
                found.append(region.note(inputs[0]) if in_detail else HULL)
        return list(dict.fromkeys(found))

    def nothing_allowed(self, point: Array) -> Note:
        """Say that no mix is allowed, and what the nearest one breaks."""
        broken, planned = self.broken(point[None], in_detail=True), self.planned(point[None])
        waivers = waivers_for(broken)
        return Note(
            "nothing_allowed",
            "No mix on offer is allowed, whatever its strength. The nearest ({mix}) breaks: {broken}.",
            "Check the inputs and their units, or widen the choice.",
            "To go there knowingly, pass {allow}.",
            mix=assignments({name: column[0] for name, column in planned.items()}, 5),
            broken=broken,
            allow=Option("allow", waivers) if waivers else None,
        )

    def accept_unavoidable(self, survey: Array) -> None:
        """Stop avoiding each caution that holds for every mix on offer. The result reports it."""
        if (self._is_caution & self._binding).any():
            broken = self.violations(self.planned(survey)) > 0
            offered = ~broken[~self._is_caution].any(axis=0)
            always = (broken | ~offered if offered.any() else broken).all(axis=1)
            self._binding &= ~(self._is_caution & always)

    def project(self, points: Array) -> Array:
        """Move points onto the equalities and the flat hulls."""
        return self._equalities.project(points) if self._equalities else points

    def _gaps(self, points: Array) -> Array:
        planned = self.planned(points)
        gaps = [np.broadcast_to(gap(planned, outside=0), len(points)) for gap, _ in self.terms.gaps]
        with np.errstate(invalid="ignore"):
            return np.column_stack(
                [*gaps, *(each.hull.off_plane(each.inputs(planned)) for each in self._flat)]
            )


def _labels(model: Model) -> Iterator[Note]:
    for limit in model.limits:
        yield Note("limit", "{limit}", limit=limit)
    for stage in model.stages:
        for caution in stage.cautions:
            yield Note("cautions", "the caution that {text}", text=caution.message)


def _margins(model: Model, traces: tuple[float, ...]) -> _core.Program:
    """Compile the model's margins, and then one for each caution, which is -1 where the caution holds.

    A caution also counts if it holds for the mix with its traces of doses set to zero. For each input, `traces`
    gives the share of its range under which it is one.
    """

    def build() -> _core.Program:
        chain = chain_of(model)
        if not any(stage.cautions for stage in model.stages):
            return compile_graphs(model, chain.margins())
        traceless = {
            name: where(x < trace * high, 0, x) if low == 0 and high < np.inf else x
            for (name, (low, high)), x, trace in zip(model.bounds.items(), chain.symbols, traces, strict=True)
        }
        plain, without = (
            [x for link in chain.links(inputs=each) for x in link.cautions()] for each in (None, traceless)
        )
        cautions = [where(a | b, -1, 0) for a, b in zip(plain, without, strict=True)]
        return compile_graphs(model, [*chain.margins(), *cautions])

    return cached(model, (_margins, traces), build)
