"""A model's result along one input, or over two."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, overload

import numpy as np

from .. import _core
from ..caching import cached_property
from ..checks import by_name, choice, share, texts, whole
from ..datatypes import Array, Value
from ..errors import InputError, OutsideError, PozzolanError
from ..formula import symbol
from ..model import Model, Quantity, cached, chain_of, require_model, with_free_parameters
from ..model.arrays import thread_count
from ..model.outside import Outside
from ..model.program import compile_program
from ..montecarlo import Propagation
from ..montecarlo.joint import simulate_each
from ..montecarlo.run import simulate
from ..montecarlo.sampling import Sampling
from ..notes import Note, Option
from ..presentation import TabularResult, tabulate
from ..wording import beside
from .categories import is_category, label_of, mix_text, numbers_offered, with_labels_as_numbers
from .mixes import MixFamily
from .parameters import named_parameters
from .problem import quantities_of, read_results
from .space import range_or_values

Axes: TypeAlias = str | Sequence[str] | Mapping[str, object]
MOST_POINTS = 10**7
_ROWS_SHOWN = 11


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(TabularResult):
    """A result over a grid. Each array has an axis for each of `names`."""

    model: Model
    #: The values of what was varied, and those at which the rest were held.
    axes: dict[str, Array]
    at: dict[str, Any]
    value: Array
    valid: Array
    #: The share of results that lie from `low` to `high`. All three are None without a band.
    band: float | None
    low: Array | None
    high: Array | None
    #: What the notes are found from: the model's inputs, and the run that gave the band.
    _inputs: Sequence[Value]
    _run: Propagation[Array] | None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.axes)

    @cached_property
    def notes(self) -> Array:
        """A string a point: why it is not valid, or its cautions, or ""."""
        own = np.asarray(self.model.check(*self._inputs).notes, object)
        return np.where(self.valid, own if self._run is None else self._run.notes, own)

    @property
    def cautioned(self) -> Array:
        return np.asarray(self.valid & (self.notes != ""))

    def to_table(self) -> dict[str, list[Any]]:
        """A row for each point."""
        return self._table([np.arange(size) for size in self.value.shape])

    def _table(self, places: Sequence[Array]) -> dict[str, list[Any]]:
        """Tabulate the points that lie at some `places` along each axis."""
        grid, result = np.meshgrid(*places, indexing="ij"), self.model.output.name
        table = {
            name: axis[at.ravel()].tolist() for (name, axis), at in zip(self.axes.items(), grid, strict=True)
        }
        figures = {"prediction" if result in table else result: self.value}
        if self.low is not None and self.high is not None:
            figures |= {"low": self.low, "high": self.high}
        figures["note"] = self.notes
        table = beside(table, {name: each[tuple(grid)].ravel().tolist() for name, each in figures.items()})
        for name in self.axes:
            if is_category(quantity := self.model.quantities.get(name)):
                table[name] = [label_of(quantity, value) for value in table[name]]
        return table

    def to_dict(self) -> dict[str, object]:
        names = "axes at value valid notes band low high"
        return {name: getattr(self, name) for name in names.split()}

    def __repr__(self) -> str:
        title = f"{self.model.output.label} over {' and '.join(self.axes)}"
        title += f", at {mix_text(self.at)}" if self.at else ""
        title += f", with a {100 * self.band:g}% band" if self.band else ""
        most = _ROWS_SHOWN if len(self.axes) == 1 else 3
        shown = self._table(
            [np.unique(np.linspace(0, size - 1, most).round().astype(int)) for size in self.value.shape]
        )
        lines = tabulate(shown, list(shown)[:-1]).splitlines()
        for kind, rows in {"not valid": ~self.valid, "doubtful": self.cautioned}.items():
            if rows.any():
                lines.append(
                    f"{rows.sum():,} of {rows.size:,} points are {kind}; the first: {self.notes[rows][0]}"
                )
        return "\n  ".join([title, *lines])


class Sweeps(TabularResult, dict[str, Sweep]):
    """The sweeps of several results over one grid, by name."""

    @property
    def axes(self) -> dict[str, Array]:
        return next(iter(self.values())).axes

    @property
    def at(self) -> dict[str, Any]:
        return next(iter(self.values())).at

    def to_table(self) -> dict[str, list[Any]]:
        """A row for each point, with the columns of each result."""
        table: dict[str, list[Any]] = {}
        for name, own in self.items():
            columns, count = list(own.to_table().items()), len(own.axes)
            (_, values), *others = columns[count:]
            figures = {name: values} | {f"{name}_{title}": column for title, column in others}
            table = beside(table or dict(columns[:count]), figures)
        return table

    def to_dict(self) -> dict[str, object]:
        return {name: own.to_dict() for name, own in self.items()}

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {own!r}" for name, own in self.items())


@overload
def sweep(model: Model, over: Axes, at: Mapping[str, object] | None = ..., **options: Any) -> Sweep: ...
@overload
def sweep(
    model: Mapping[str, Model], over: Axes, at: Mapping[str, object] | None = ..., **options: Any
) -> Sweeps: ...
def sweep(
    model: Model | Mapping[str, Model],
    over: Axes,
    at: Mapping[str, object] | None = None,
    *,
    points: int | None = None,
    band: float | bool | None = None,
    scatter: Mapping[str, float | str] | None = None,
    outside: str | float = "nan",
    model_error: object = True,
    correlation: object = None,
    n: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    **unknown: object,
) -> Sweep | Sweeps:
    """Vary one input or two, and hold the rest.

    Parameters
    ----------
    model : Model, or a dict of models by the names of their results
    over : str, two of them, or dict
        Inputs to take through their ranges; or by name, a range `(low, high)` or a list of values.
    at : dict, optional
        The rest, by name: a number, a distribution or a formula. An input left out is at the data's mean.
    points : int, optional
        How many values a range has: by default 101 for one input, and 51 each for two.
    band : float or bool, optional
        The central share of results to bound with `low` and `high`; True is 0.9. By default there is a band
        if anything is given a scatter, a distribution or a `model_error` of its own.
    scatter : dict, optional
        As for `optimize`.
    outside : "nan", "raise", "extrapolate" or a number
        What a point outside validity gives. `notes` has the reason, so there is no warning.
    model_error, correlation, n, seed, threads
        For the band, as for `propagate`.

    Examples
    --------
    >>> import pozzolan as pz
    >>> pz.sweep(pz.models.mortar_nlr, {"age": [7, 28]}, at={"w_c": 0.5, "fly_ash": 20}).value.round(1)
    array([24.1, 33.7])
    """
    is_named = isinstance(model, Mapping)
    results = read_results(model if is_named else require_model(model))
    models, quantities = {name: each for name, [each] in results.items()}, quantities_of(results)
    policy, axes = Outside.from_option(outside), _axes(list(models.values()), quantities, over, points)
    for name in unknown:
        raise InputError(
            "unknown_option",
            "sweep has no option {name!r}.",
            "The value of an input goes in {at}.",
            name=name,
            at=Option("at"),
        )
    given = held_inputs(quantities, at, axes)
    if parameters := named_parameters(list(models.values()), axes, given):
        models = {name: with_free_parameters(each, parameters) for name, each in models.items()}
        quantities = quantities_of({name: [each] for name, each in models.items()})
    mixes = MixFamily(axes, given, scatter)
    mixes.refuse_unused(quantities)
    grid = dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij", sparse=True), strict=True))
    shape = tuple(map(len, axes.values()))
    planned = mixes.on_grid(grid)
    held = {
        name: label_of(quantities.get(name), float(np.ravel(planned[name])[0]))
        for name in mixes.names
        if not mixes.depends(name, axes)
    }
    if band is None:
        band = bool(mixes.random) or not isinstance(model_error, bool)
    band = None if band is False else 0.9 if band is True else share(Option("band"), band)

    inputs = {name: planned[name] for name in quantities}
    checked = _values(models, inputs, shape, True, threads)
    values = checked if policy.guarded else _values(models, inputs, shape, False, threads)
    validity = {name: each == each for name, each in checked.items()}
    for name, own in models.items():
        if policy.explain and not validity[name].any():
            raise OutsideError(
                "no_valid_point",
                "No point of the sweep is valid: {reasons}.",
                "Change {at} or the range, or pass {bare} for the bare equation.",
                reasons=own.check(*(np.ravel(inputs[each])[0] for each in own.inputs)).notes,
                at=Option("at"),
                bare=Option("outside", "extrapolate"),
            )
        if policy.raises and not validity[name].all():
            own(*(np.broadcast_to(inputs[each], shape) for each in own.inputs), outside="raise")

    runs: dict[str, Propagation[Array]] = {}
    levels = ((1 - band) / 2, (1 + band) / 2) if band else ()
    if band:
        options = {"correlation": correlation, "model_error": model_error, "guarded": policy.guarded}
        sampling = Sampling.checked("sobol", seed, n, levels)
        runs = _propagate(models, mixes, grid, options, sampling, thread_count(threads))

    def swept(name: str, own: Model) -> Sweep:
        valid, run = validity[name], runs.get(name)
        figures = [
            values[name],
            *(np.array(np.broadcast_to(runs[name].quantile(each), shape)) for each in levels),
        ]
        # The value is NaN there already.
        for figure in figures[math.isnan(policy.fill) :] if policy.guarded else ():
            np.copyto(figure, policy.fill, where=~valid)
        value, low, high = figures if band else (figures[0], None, None)
        return Sweep(
            own, axes, held, value, valid, band, low, high, [inputs[each] for each in own.inputs], run
        )

    sweeps = Sweeps({name: swept(name, own) for name, own in models.items()})
    return sweeps if is_named else sweeps.popitem()[1]


def _values(
    models: Mapping[str, Model],
    inputs: Mapping[str, Value],
    shape: tuple[int, ...],
    guarded: bool,
    threads: int | None,
) -> dict[str, Array]:
    """Evaluate the models over a grid, as one graph. If `guarded`, a point outside validity is NaN."""
    values = {name: np.empty(shape) for name in models}
    (name, first), *others = models.items()
    if not others:  # its own call may have a fused kernel
        own = [inputs[each] for each in first.inputs]
        first(*own, out=values[name], outside=math.nan if guarded else "extrapolate", threads=threads)
        return values
    is_held = tuple(np.ndim(each) == 0 for each in inputs.values())

    def build() -> _core.Program:
        graphs = [chain_of(each).result(guarded) for each in models.values()]
        return compile_program(graphs, list(map(symbol, inputs)), is_held)

    program = cached(first, (_values, guarded, is_held, *others), build)
    _core.evaluate(program, list(inputs.values()), list(values.values()), threads=thread_count(threads))
    return values


def _propagate(
    models: Mapping[str, Model],
    mixes: MixFamily,
    grid: Mapping[str, Array],
    options: Mapping[str, Any],
    sampling: Sampling,
    threads: int,
) -> dict[str, Propagation[Array]]:
    (name, first), *others = models.items()
    if not others:
        problem = mixes.problem(first, (), grid, **options)
        return {
            name: Propagation(problem, sampling, simulate(problem, sampling, threads=threads, moments=0.0))
        }
    joint = mixes.joint_problem(models, (), grid, **options)
    found = simulate_each(joint, sampling, threads=threads, moments=0.0)
    return {name: Propagation(joint.member(name), sampling, results) for name, results in found.items()}


def held_inputs(quantities: Mapping[str, Quantity], at: object, varied: Iterable[str]) -> dict[str, object]:
    """Return what `at` gives for all but the `varied`, and the data's means for the inputs that it leaves out."""
    means = {name: None if each.categories else each.mean for name, each in quantities.items()}
    held = means | with_labels_as_numbers(by_name(Option("at"), at), quantities)
    for name in varied:
        held.pop(name, None)
    if missing := [name for name, value in held.items() if value is None]:
        raise InputError(
            "no_mean",
            "The model has no mean for {names:list}.",
            "Give a value, as in {at}.",
            names=missing,
            at=Option("at", {missing[0]: 1.0}),
        )
    return held


def _axes(
    models: Sequence[Model], quantities: Mapping[str, Quantity], over: object, points: int | None
) -> dict[str, Array]:
    if not isinstance(over, Mapping):
        over = dict.fromkeys(texts(Option("over"), over))
    if len(over) not in (1, 2):
        raise PozzolanError("sweep_axes", "A sweep is over one input or two; got {count}.", count=len(over))
    size = (101, 51)[len(over) - 1] if points is None else whole(Option("points"), points, 2, MOST_POINTS)
    axes = {}
    for name, given in over.items():
        if given is None:
            choice(Option("over"), name, quantities)
            lows, highs = zip(*(each.bounds[name] for each in models if name in each.inputs), strict=True)
            given = max(lows), min(highs)
        axis = range_or_values(name, numbers_offered(quantities.get(name), given))
        if isinstance(axis, tuple) and not math.isfinite(axis[1] - axis[0]):
            raise PozzolanError(
                "endless_range",
                "{name!r} has no finite range.",
                "Give one, as in {over}.",
                name=name,
                over=Option("over", {name: (0, 10)}),
            )
        axes[name] = np.linspace(*axis, size) if isinstance(axis, tuple) else axis
    whole(Note("sweep_size", "The number of points"), math.prod(map(len, axes.values())), 1, MOST_POINTS)
    return axes
