"""The Model class: the face of a chain of stages."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..caching import cached_property
from ..checks import as_real, by_name, number, refusal, require_known, text, texts
from ..datatypes import Array, Range, Tabular
from ..errors import FormatError, InputError, PozzolanError
from ..notes import Option, Python
from .arrays import Rows, column_names
from .binding import with_inputs
from .bounds import Bounds
from .chain import Chain
from .declare import declare_error, declare_inputs, follow, part_of
from .deferred import is_deferred
from .outside import Outside
from .runner import Number, NumberOrOption, Runner, interop_for
from .stage import Caution, ModelError, Pole, Quantity, Stage

#: In characters of the formulas.
_LONGEST_TYPESET = 1000


class Model(Runner):
    """An equation, with what is known of where it holds and how well. Models are immutable.

    Call it with numbers, arrays or a table; inputs go by name, or in the order of `inputs`. A call also takes
    `out=` (an array to fill), `threads=` and `outside=`, which tells what a row outside validity gives:
    "nan" (with a warning), "raise", "extrapolate" (the bare equation) or a number. A parameter may be given by
    name too, as a number or an array, for that call alone.

    Parameters
    ----------
    formula : str
        An expression, optionally after lines of `name = expression`. It is parsed, never executed.
    parameters : dict, optional
        Named constants.
    inputs : sequence of str, optional
        The inputs in positional order, unused ones too. By default, the other names as they appear.
    ranges, units, floors : dict, optional
        By input: the valid (low, high); the unit; and the least physical value, at which draws are held.
    conditions : sequence of str, optional
        Comparisons that a valid row meets.
    poles : dict, optional
        Divisors in the formula, each with the distance that it must keep from 0.
    cautions : dict, optional
        Comparisons, each with a sentence on why an answer is doubtful where it holds.
    floor, cap : float, optional
        A valid result is above `floor` and at most `cap`.
    error : float or ModelError, optional
        The scatter of tests about the equation; a number is its coefficient of variation.
    name, output, unit, description, source : str, optional
        Labels: `output` and `unit` are the result's.

    Examples
    --------
    >>> beam = Model("a * load / width**2", parameters={"a": 1.5}, ranges={"width": (0.1, 1)})
    >>> beam(load=2, width=0.5)
    12.0
    """

    def __init__(
        self,
        formula: str,
        parameters: Mapping[str, float] | None = None,
        *,
        inputs: Sequence[str] | None = None,
        ranges: Mapping[str, Range] | None = None,
        units: Mapping[str, str] | None = None,
        floors: Mapping[str, float] | None = None,
        conditions: Sequence[str] = (),
        poles: Mapping[str, float] | None = None,
        cautions: Mapping[str, str] | None = None,
        floor: float | None = None,
        cap: float | None = None,
        error: float | ModelError | None = None,
        name: str = "",
        output: str = "result",
        unit: str = "",
        description: str = "",
        source: str = "",
    ) -> None:
        values = {key: number(key, x) for key, x in by_name(Option("parameters"), parameters).items()}
        poles, cautions = by_name(Option("poles"), poles), by_name(Option("cautions"), cautions)
        floor = None if floor is None else number(Option("floor"), floor)
        stage = Stage(
            formula,
            declare_inputs(formula, values, inputs, ranges, units, floors),
            Quantity(text(Option("output"), output), text(Option("unit"), unit), floor=floor),
            values,
            conditions=texts(Option("conditions"), () if conditions is None else conditions),
            poles=tuple(Pole(key, number(part_of("margin", key), x)) for key, x in poles.items()),
            cautions=tuple(Caution(key, text(part_of("message", key), x)) for key, x in cautions.items()),
            cap=None if cap is None else number(Option("cap"), cap),
            error=declare_error(error),
            name=text(Option("name"), name),
            description=text(Option("description"), description),
            source=text(Option("source"), source),
        )
        self._adopt([stage])

    @classmethod
    def from_function(
        cls, function: Callable[..., object], parameters: Mapping[str, float] | None = None, **options: Any
    ) -> Model:
        """Trace a function of numpy operations into a model.

        Arguments with a number as their default become parameters. The options are those of `Model`.
        """
        from ..interop.tracing import from_function

        return from_function(cls, function, parameters, **options)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self).from_stages, (self._stages,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._stages == other._stages

    def __hash__(self) -> int:
        return hash(tuple(stage.formula for stage in self._stages))

    def __dask_tokenize__(self) -> str:
        return repr(self._stages)

    def __repr__(self) -> str:
        from .display import describe

        return describe(self.name, self._inputs, self._stages)

    def _repr_latex_(self) -> str | None:
        """Typeset the equation for a notebook, unless it is too long to read."""
        is_short = sum(len(stage.formula) for stage in self._stages) <= _LONGEST_TYPESET
        return f"$${self.export('latex')}$$" if is_short else None

    def _repr_html_(self) -> str | None:
        from html import escape

        from ..formats.exporters.typeset import mathml

        if self._repr_latex_() is None:
            return None
        equations = "".join(f"<p>{line}</p>" for line in mathml(self))
        return f"{equations}<pre>{escape(repr(self))}</pre>"

    @property
    def stages(self) -> tuple[Stage, ...]:
        return self._stages

    @property
    def inputs(self) -> tuple[str, ...]:
        return self._inputs

    @property
    def quantities(self) -> dict[str, Quantity]:
        """Each input's unit, range and mean."""
        return dict(self._chain.quantities)

    @property
    def parameters(self) -> dict[str, float]:
        return self._chain.values()

    @property
    def description(self) -> str:
        return " ".join(stage.description for stage in self._stages if stage.description)

    @property
    def report(self) -> Mapping[str, Any]:
        """How the model was fitted or trained: settings, metrics and parameter intervals."""
        return next((stage.report for stage in reversed(self._stages) if stage.report), {})

    @cached_property
    def bounds(self) -> Bounds:
        """Each input's (low, high), by position as optimisers take them, or by name."""
        return Bounds.of(self._stages, self._inputs)

    @property
    def limits(self) -> tuple[str, ...]:
        """What each column of `margins` measures."""
        return tuple(limit.name for equation in self._chain.equations for limit in equation.limits)

    def predict(self, X: ArrayLike | Tabular, **options: ArrayLike | None) -> Array:
        """Evaluate an (n, k) array whose columns are the inputs in order, or a table by its column names."""
        if type(X) is np.ndarray and X.shape[1:] == (len(self._inputs),):
            return self(*[X[:, k] for k in range(X.shape[1])], **options)
        names = column_names(X)
        if names is not None and any(isinstance(name, str) for name in names):
            return self(X, **options)
        is_regular = isinstance(X, np.ndarray) or names is not None
        is_foreign = is_deferred(X) or ((interop := interop_for({"X": X})) and interop.library_of({"X": X}))
        array = cast(Array, X) if is_foreign else np.asanyarray(X if is_regular else as_real("X", X))
        if tuple(array.shape[1:]) != (len(self._inputs),):
            wanted, remedy = "of shape (n, {count}), with columns {names:list}", "For one row, pass [row]."
            raise refusal(
                "bad_matrix", "X", wanted, array.shape, remedy, count=len(self._inputs), names=self._inputs
            )
        array = np.asarray(array) if isinstance(array, np.matrix) else array
        return self(*[array[:, k] for k in range(array.shape[1])], **options)

    def margins(self, /, *args: ArrayLike | Tabular, **inputs: ArrayLike) -> Array:
        """Return one finite column for each of `limits`, along the last axis. A valid row has none below 0."""
        if args and not inputs and isinstance(args[0], float | int):
            found = _core.on_numbers(self._program_for("margins", Chain.margins), args)
            if found:
                return np.array(found)
        given = self._bind(args, inputs)
        if (interop := interop_for(given)) and (library := interop.library_of(given)):
            return cast(Array, interop.margins(self, library))
        rows = Rows(given)
        program = self._program_for("margins", Chain.margins)
        margins = np.empty((program.body.outputs, *rows.shape))
        _core.evaluate(
            program, list(rows.values.values()), [margins[k, ...] for k in range(len(margins))], rows.mask
        )
        margins = margins.transpose(*range(1, margins.ndim), 0)
        return rows.labels.along("limit", self.limits).wrap(margins, "margin") if rows.labels else margins

    @overload
    def error_std(self, /, *args: Number, **inputs: float | str) -> float: ...
    @overload
    def error_std(self, /, *args: ArrayLike | Tabular, **inputs: ArrayLike) -> Array: ...
    def error_std(self, /, *args: Any, **inputs: Any) -> Any:
        """Return the sd of tests about the equation, for valid and invalid rows alike.

        In a chain, it is that of the last stage that states an error, and NaN if none does. For an error with
        degrees of freedom, it is the scale of Student's t.
        """
        rows = Rows(self._bind(args, inputs))
        program = self._program_for("error", lambda chain: [chain.error_sd()])
        [sd] = self._run(program, rows, [rows.empty()], Outside.from_option("extrapolate"), None)
        return rows.wrap(sd, "error_std")

    @overload
    def value_and_error_std(self, /, *args: Number, **inputs: float | str) -> tuple[float, float]: ...
    @overload
    def value_and_error_std(
        self, /, *args: ArrayLike | Tabular, **inputs: ArrayLike
    ) -> tuple[Array, Array]: ...
    def value_and_error_std(self, /, *args: Any, **inputs: Any) -> tuple[Any, Any]:
        """Return the result and `error_std` in one pass, since the error depends on the result.

        It takes `outside=` and `threads=` as a call does. A row outside validity has an sd of NaN, or of 0 if
        `outside` is a number.
        """
        outside, threads = Outside.from_option(inputs.pop("outside", "nan")), inputs.pop("threads", None)
        rows, guarded = Rows(self._bind(args, inputs)), outside.guarded
        program = self._program_for(
            ("value and error", guarded), lambda chain: chain.result_and_error_sd(guarded), None, guarded
        )
        value, sd = self._run(program, rows, rows.several_empty(2), outside, threads)
        return rows.wrap(value, self.output.name), rows.wrap(sd, "error_std")

    @overload
    def gradient(self, /, *args: Number, **inputs: NumberOrOption) -> dict[str, float]: ...
    @overload
    def gradient(self, /, *args: ArrayLike | Tabular, **inputs: ArrayLike | None) -> dict[str, Array]: ...
    def gradient(self, /, *args: Any, **inputs: Any) -> Any:
        """Return the exact slope in each input. See `value_and_gradient`."""
        return self.value_and_gradient(*args, **inputs)[1]

    @overload
    def value_and_gradient(
        self, /, *args: Number, **inputs: NumberOrOption
    ) -> tuple[float, dict[str, float]]: ...
    @overload
    def value_and_gradient(
        self, /, *args: ArrayLike | Tabular, **inputs: ArrayLike | None
    ) -> tuple[Array, dict[str, Array]]: ...
    def value_and_gradient(self, /, *args: Any, **inputs: Any) -> tuple[Any, dict[str, Any]]:
        """Return the result and its exact slopes, in one pass.

        `wrt=` chooses the slopes: "inputs" (the default), "parameters", or a list of names of either.
        A row outside validity has NaN slopes, or 0 if `outside` is a number.
        """
        if args and not inputs and isinstance(args[0], float | int):  # the call of an optimiser's inner loop
            found = _core.on_numbers(self._gradient_program(True, self._inputs, None), args)
            if found and not math.isnan(found[0]):
                return found[0], dict(zip(self._inputs, found[1:], strict=True))
        names = self._slope_names("inputs" if "wrt" in self._inputs else inputs.pop("wrt", "inputs"))
        if not self._chain.parameters.keys().isdisjoint(inputs):
            options = {name: inputs.pop(name) for name in ("outside", "threads") if name in inputs}
            free, given = self._bind_with_parameters(args, inputs)
            return free.value_and_gradient(**given, **options, wrt=names)
        outside, threads = Outside.from_option(inputs.pop("outside", "nan")), inputs.pop("threads", None)
        given = self._bind(args, inputs)
        if (interop := interop_for(given)) and (library := interop.library_of(given)):
            return cast(tuple[Any, dict[str, Any]], interop.value_and_gradient(self, library, outside, names))
        rows = Rows(given)
        program = self._gradient_program(outside.guarded, names, rows.constants())
        value, *slopes = self._run(program, rows, rows.several_empty(1 + len(names)), outside, threads)
        named = {name: rows.wrap(slope, name) for name, slope in zip(names, slopes, strict=True)}
        return rows.wrap(value, self.output.name), named

    def then(self, following: Model, into: str | None = None) -> Model:
        """Feed this model's result to `following`: to its only input, or to the one named by `into`."""
        following = require_model(following)
        return Model.from_stages(
            [*self._stages, *follow(self.output, following.stages, following.inputs, into)]
        )

    def with_inputs(self, /, **entries: float | str) -> Model:
        """Return a model in which some inputs are set to a number, or to a formula of other names.

        Those names become inputs. The ranges, cautions and error still apply to the inputs that were set.

        Examples
        --------
        >>> abrams = Model("96.5 / 7**w_c * age / (4 + 0.85 * age)")
        >>> abrams.with_inputs(age=28, w_c="water / cement").inputs
        ('water', 'cement')
        """
        return Model.from_stages(with_inputs(self._stages, self._chain.quantities, entries))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model as JSON, which `pz.load` reads."""
        from ..files import replacing
        from .file import to_json

        with replacing(path) as draft:
            draft.write_text(to_json(self._stages), encoding="utf-8")

    def export(self, language: str, **options: Any) -> str:
        """Write the model as "c", "python", "excel" or "latex". All but LaTeX check its validity."""
        from ..formats import export

        return export(self, language, **options)

    def register(self, connection: Any, name: str, *, outside: str | float = "nan") -> None:
        """Let a DuckDB connection's queries call the model, as `name`. A row with no result is null."""
        from .sql import register

        Outside.from_option(outside)  # refuse a bad one now
        register(connection, name, partial(self, outside=outside), list(self._chain.quantities.values()))

    def low_level_callable(self, outside: str | float = "nan") -> Any:
        """Return the model as a scipy.LowLevelCallable: `double f(int n, double* x, void* user_data)`.

        Its `function` is a ctypes function, which numba can call too, and `user_data` the pointer to pass
        it. Each keeps the model alive. A wrong count, or a null `user_data`, gives NaN. So does a row outside
        validity, unless `outside` is a number, or "extrapolate" for the bare equation.
        """
        from .embedding import low_level_callable

        return low_level_callable(self, outside)

    def _slope_names(self, wrt: object) -> tuple[str, ...]:
        if isinstance(wrt, str) and wrt in ("inputs", "parameters"):
            return self._inputs if wrt == "inputs" else tuple(self._chain.parameters)
        names = tuple(dict.fromkeys(texts(Option("wrt"), wrt)))
        require_known(Option("wrt"), names, (*self._inputs, *self._chain.parameters))
        return names


def require_model(model: object) -> Model:
    if not isinstance(model, Model):
        cause, remedy = "Expected a Model, not {kind}.", "Wrap a formula in {wrap}."
        raise InputError(
            "not_a_model", cause, remedy, kind=type(model).__name__, wrap=Python("pz.Model(...)")
        )
    return model


def from_json(text: str) -> Model:
    from .file import read_stages

    stages = read_stages(text)
    try:
        return Model.from_stages(stages)
    except PozzolanError as error:
        cause = "The model file does not hold a sound model. {fault}"
        raise FormatError("unsound_model", cause, fault=error.note) from error
