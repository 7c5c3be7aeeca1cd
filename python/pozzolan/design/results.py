"""What `optimize` and `front` return."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np

from ..datatypes import Array
from ..model import Model
from ..montecarlo import propagate
from ..notes import PYTHON, Note, Option, Python
from ..presentation import TabularResult, tabulate
from ..wording import beside, percent, unused
from .categories import mix_text
from .demands import Demand

WAIVERS = ("cautions", "cliffs", "untested")
#: A figure of one result, or a dict of them by name if the models came as a dict.
Figure = TypeVar("Figure", bound=float | dict[str, float])


def waivers_for(obstacles: Iterable[Note]) -> list[str]:
    """List what `allow` would have to hold to get past them. Each waiver is the code of what it waives."""
    return sorted({each.code for each in obstacles}.intersection(WAIVERS), reverse=True)


class Verdict(NamedTuple):
    """How a mix fares against one demand, on draws that the search never saw."""

    demand: Demand
    #: The equation's result for the mix as planned.
    prediction: float
    #: The result that is reached, or not exceeded, with the confidence asked for. Of two, the nearer its limit.
    fractile: float
    #: The probability of missing the demand, and its standard error.
    risk: float
    stderr: float
    outside_share: float
    #: Cautions, stray draws, or why the figures are NaN.
    findings: tuple[Note, ...]

    @property
    def confidence(self) -> float:
        return 1 - self.risk

    @property
    def beta(self) -> float:
        """The reliability index."""
        return -NormalDist().inv_cdf(self.risk) if 0 < self.risk < 1 else (0.5 - self.risk) * np.inf

    @property
    def note(self) -> str:
        return PYTHON.join(self.findings)

    def nearness(self) -> Note:
        """Say how near the mix comes to the demand."""
        demand = self.demand
        cause = "has a {chance} chance of {limits}, and {verb} {fractile} with the confidence asked for"
        is_upper = abs(self.fractile - demand.at_most) < abs(self.fractile - demand.at_least)
        verb = "stays under" if is_upper else "reaches"
        return Note(
            "nearness",
            cause,
            chance=percent(self.confidence, 4),
            limits=demand.limits,
            verb=verb,
            fractile=demand.amount(self.fractile),
        )


@dataclass(frozen=True, repr=False)
class Optimum(TabularResult, Generic[Figure]):
    """The best mix.

    For a dict of models, each figure of a demand is a dict by result. For a list, it is that of the harshest model.
    """

    choice: dict[str, Any]
    objective: float
    minimize: str
    #: What stands in the way of a better mix: demands, ends of ranges, conditions, cautions and so on.
    obstacles: tuple[Note, ...]
    #: Every quantity as planned: chosen, given or derived.
    mix: dict[str, Any]
    #: The mix with its scatter, and the options, as `propagate` takes them.
    inputs: Mapping[str, object]
    options: Mapping[str, Any]
    #: Those of the models that had to pass, and those of their published siblings.
    verdicts: tuple[Verdict, ...]
    sibling_verdicts: tuple[Verdict, ...]
    #: Whether the models came as a dict.
    is_named: bool

    @property
    def active(self) -> tuple[str, ...]:
        return tuple(map(str, self.obstacles))

    @property
    def harshest(self) -> dict[str, Verdict]:
        """By result, the verdict of the model that gives the mix the least chance."""
        found: dict[str, Verdict] = {}
        for each in self.verdicts:
            other = found.setdefault(each.demand.name, each)
            if (each.risk, -each.fractile) > (other.risk, -other.fractile):
                found[each.demand.name] = each
        return found

    def _figure(self, get: Callable[[Verdict], float]) -> Figure:
        figures = {name: get(verdict) for name, verdict in self.harshest.items()}
        return cast(Figure, figures if self.is_named else figures.popitem()[1])

    def _limits(self, get: Callable[[Verdict], float]) -> Figure:
        limits = self._figure(get)
        if isinstance(limits, dict):
            return cast(Figure, {name: limit for name, limit in limits.items() if np.isfinite(limit)})
        return limits

    @property
    def model(self) -> Model:
        """The first model that had to pass."""
        return self.verdicts[0].demand.model

    @property
    def at_least(self) -> Figure:
        return self._limits(lambda each: each.demand.at_least)

    @property
    def at_most(self) -> Figure:
        return self._limits(lambda each: each.demand.at_most)

    @property
    def required(self) -> Figure:
        """The confidence that was asked for."""
        return self._figure(lambda each: each.demand.confidence)

    @property
    def confidence(self) -> Figure:
        return self._figure(lambda each: each.confidence)

    @property
    def beta(self) -> Figure:
        """The confidence as a reliability index."""
        return self._figure(lambda each: each.beta)

    @property
    def stderr(self) -> Figure:
        """The standard error of `confidence`."""
        return self._figure(lambda each: each.stderr)

    @property
    def fractile(self) -> Figure:
        def tightest(verdict: Verdict) -> float:
            demand = verdict.demand
            fractiles = [each.fractile for each in self.verdicts if each.demand.name == demand.name]
            return min(fractiles, key=lambda each: min(each - demand.at_least, demand.at_most - each))

        return self._figure(tightest)

    @property
    def prediction(self) -> Figure:
        return self._figure(lambda each: each.prediction)

    @property
    def is_met(self) -> bool:
        """Whether every demand has the confidence asked for."""
        return all(each.confidence >= each.demand.confidence for each in self.verdicts)

    @property
    def siblings(self) -> dict[str, float]:
        """The confidence by each other published equation for the same quantity."""
        return {self._source(each, with_model=True): each.confidence for each in self.sibling_verdicts}

    def _source(self, verdict: Verdict, with_model: bool) -> str:
        """Name where a verdict comes from: its model, its result, or both."""
        name, model = verdict.demand.name, verdict.demand.model.name or "the model"
        if not self.is_named:
            return model
        return f"{name} by {model}" if with_model else name

    @property
    def findings(self) -> tuple[Note, ...]:
        """Cautions that no choice could avoid, draws that stray, and why a sibling has no answer."""
        sources: dict[tuple[Note, ...], str] = {}
        for k, each in enumerate((*self.verdicts, *self.sibling_verdicts)):
            sources.setdefault(each.findings, self._source(each, with_model=k >= len(self.verdicts)))
        cause = "{source}: {notes}"
        return tuple(
            Note("by_model", cause, source=name, notes=notes) for notes, name in sources.items() if notes
        )

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(str, self.findings))

    def propagate(self, **options: Any) -> Any:
        """Return this mix's distribution: of all the results together, or by the first model of a list."""
        models = {name: each.demand.model for name, each in self.harshest.items()}
        limits = {"below": self.at_least, "above": self.at_most}
        limits = {side: limit for side, limit in limits.items() if limit not in ({}, np.inf, -np.inf)}
        return propagate(
            models if self.is_named else self.model, self.inputs, **{**limits, **self.options, **options}
        )

    def to_table(self) -> dict[str, list[Any]]:
        """A row for each model, and then for each sibling."""
        rows = (*self.verdicts, *self.sibling_verdicts)
        table: dict[str, list[Any]] = {}
        if self.is_named:
            table |= {
                "result": [each.demand.name for each in rows],
                "demand": [each.demand.limits for each in rows],
            }
        table["model"] = [each.demand.model.name or f"model {k + 1}" for k, each in enumerate(rows)]
        table["role"] = ["must pass"] * len(self.verdicts) + ["sibling"] * len(self.sibling_verdicts)
        figures = ["prediction", "fractile", "confidence", "beta", "stderr", "outside_share", "note"]
        return table | {name: [getattr(each, name) for each in rows] for name in figures}

    def to_dict(self) -> dict[str, object]:
        names = "choice mix minimize objective at_least at_most required confidence beta stderr fractile prediction"
        figures = {name: getattr(self, name) for name in names.split()}
        figures |= {
            name: None for name in ("at_least", "at_most", "beta") if figures[name] in (np.inf, -np.inf)
        }
        return figures | {"siblings": self.siblings, "active": list(self.active), "notes": list(self.notes)}

    def shortfall(self, conflict: Sequence[str]) -> Note:
        """Say how far this mix, the nearest on offer, is from the demands. Those of `conflict` exclude each other."""
        harshest = self.harshest
        demands = [harshest[name].demand.wording(self.is_named) for name in conflict]
        nearness = [
            Note(
                "of_result",
                "{name} {nearness}",
                name=name if self.is_named else "it",
                nearness=each.nearness(),
            )
            for name, each in harshest.items()
        ]
        waivers = waivers_for(self.obstacles)
        if len(conflict) > 1:
            cause = "These demands conflict: {demands}. No mix on offer meets them all, but one does if any is dropped."
        else:
            cause = "No mix on offer surely gives {demands}."
        return Note(
            "infeasible",
            cause + " The nearest mix is {choice}, where {nearness}.",
            "It is held by {active}.",
            "Ask for less, or widen the choice.",
            "To go there knowingly, pass {allow}.",
            "The error's {attribute} holds that mix.",
            demands="; ".join(demands),
            conflict=list(conflict),
            choice=mix_text(self.choice),
            nearness=nearness,
            active="; ".join(self.active) or None,
            attribute=Python("`best`"),
            allow=Option("allow", waivers) if waivers else None,
            best=self,
        )

    def __repr__(self) -> str:
        needed = {name for each in self.verdicts for name in each.demand.model.inputs}
        derived = {
            name: value
            for name, value in self.mix.items()
            if name in needed and isinstance(self.inputs.get(name), str)
        }
        rows = [("choice", mix_text(self.choice)), ("giving", mix_text(derived))]
        rows += [("objective", f"{self.objective:.5g} = {self.minimize.strip().splitlines()[-1]}")]
        rows += [("held by", "; ".join(self.active)), *(("note", note) for note in self.notes)]
        table = self.to_table()
        verdicts = (*self.verdicts, *self.sibling_verdicts)
        table["confidence"] = [_probability_text(each) for each in verdicts]
        table["asked"] = [percent(each.demand.confidence, 4) for each in verdicts]
        columns = ["model", "role"] if self.sibling_verdicts or not self.is_named else []
        columns = ["result", "demand", "asked", *columns] if self.is_named else columns
        lines = [f"{label:<10} {text}" for label, text in rows if text]
        lines += tabulate(table, [*columns, "prediction", "fractile", "confidence"]).splitlines()
        title = "The mix for" if self.is_met else "The nearest mix to"
        return "\n  ".join(
            [
                f"{title} {'these demands' if self.is_named else self.verdicts[0].demand.wording(False)}",
                *lines,
            ]
        )


def _probability_text(verdict: Verdict) -> str:
    """Give four digits, or two more than the confidence asked for has nines."""
    digits = max(4, 2 - int(np.floor(np.log10(1 - verdict.demand.confidence) + 1e-6)))
    return f"{verdict.confidence:.{digits}g}"


@dataclass(frozen=True, repr=False)
class Front(TabularResult, Generic[Figure]):
    """The best mix for each of several thresholds, the easiest first. It iterates and indexes as its `optima`."""

    optima: tuple[Optimum[Figure], ...]
    #: The result whose threshold varies, and whether that is "at_least" or "at_most".
    result: str
    side: str
    #: The thresholds asked for that no mix reaches.
    unreached: tuple[float, ...] = ()

    def __len__(self) -> int:
        return len(self.optima)

    def __iter__(self) -> Iterator[Optimum[Figure]]:
        return iter(self.optima)

    def __getitem__(self, index: int) -> Optimum[Figure]:
        return self.optima[index]

    @property
    def demand(self) -> Demand:
        """The demand that varies, as the first mix meets it."""
        return self[0].harshest[self.result].demand

    @property
    def model(self) -> Model:
        return next(each.demand.model for each in self[0].verdicts if each.demand.name == self.result)

    @property
    def strength(self) -> Array:
        """The threshold that each mix was chosen for."""
        return np.array([getattr(each.harshest[self.result].demand, self.side) for each in self])

    @property
    def objective(self) -> Array:
        return np.array([each.objective for each in self])

    @property
    def choice(self) -> dict[str, Array]:
        return {name: np.array([each.choice[name] for each in self]) for name in self[0].choice}

    @property
    def findings(self) -> tuple[Note, ...]:
        missed = [
            Note("unreached", "no mix reaches {amount}", amount=self.demand.amount(each))
            for each in self.unreached
        ]
        return (*missed, *dict.fromkeys(note for each in self for note in each.findings))

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(str, self.findings))

    def to_table(self) -> dict[str, list[Any]]:
        choice = {name: column.tolist() for name, column in self.choice.items()}
        before = {self.side: self.strength.tolist(), "objective": self.objective.tolist()}
        after: dict[str, list[Any]] = {}
        for name in self[0].harshest:
            title = f"{name}_confidence" if self[0].is_named else "confidence"
            after[title] = [each.harshest[name].confidence for each in self]
        after["active"] = ["; ".join(each.active) for each in self]
        after["note"] = ["; ".join(each.notes) for each in self]
        return beside({unused(name, choice): column for name, column in before.items()} | choice, after)

    def to_dict(self) -> dict[str, object]:
        return {"optima": [each.to_dict() for each in self], "unreached": list(self.unreached)}

    def __repr__(self) -> str:
        title = f"The best mix for each {self.result}, with {percent(self.demand.confidence, 4)} confidence"
        table = tabulate(self.to_table(), list(self.to_table())[:-2]).splitlines()
        return "\n  ".join([title, *table, *(f"note: {note}" for note in self.notes)])
