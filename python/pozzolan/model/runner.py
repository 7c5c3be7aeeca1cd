"""Compiling and running a chain of stages: the part of a model that the core talks to."""

from __future__ import annotations

import gc
import math
import sys
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..caching import cached_property
from ..checks import as_real, finite, is_series, refusal
from ..datatypes import Array, Tabular
from ..errors import InputError, OutsideError, OutsideWarning, warn
from ..formula import Node
from ..notes import Function, Note, Option
from .arrays import PLAIN, Rows, frame_columns, thread_count
from .binding import freed
from .chain import Chain
from .check import Check, Findings
from .deferred import is_deferred, map_blocks
from .equation import require_parameter
from .inputs import bind_inputs
from .labelled import is_labelled
from .outside import Outside, causes, summary
from .program import Outputs, ProgramFamily, compile_program
from .stage import Quantity, Stage

T = TypeVar("T")
R = TypeVar("R", bound="Runner")
#: What a call on one row takes: numbers, by position or in a dict, and options such as `outside` and `wrt`.
Number: TypeAlias = float | Mapping[str, float]
NumberOrOption: TypeAlias = float | Sequence[str] | None
#: The count of rows outside validity, and the inputs of the first few by their row numbers.
Strays: TypeAlias = tuple[int, dict[int, list[float]]]
_MOST_KEPT = 64


class Runner(_core.Callable):
    """Answers calls, explains the rows that it refuses, and keeps each program that it compiles."""

    #: For a model from `with_parameters`: the model that was parsed, and the values that differ from its.
    _origin: tuple[Runner, dict[str, float]] | None = None

    @classmethod
    def from_stages(cls, stages: Iterable[Stage]) -> Self:
        model = cls.__new__(cls)
        model._adopt(stages)
        return model

    def _adopt(self, stages: Iterable[Stage]) -> None:
        self._stages = tuple(stages)
        self._chain = _without_collection(partial(Chain, self._stages))
        self._inputs = tuple(map(sys.intern, self._chain.quantities))
        self._kept: dict[Hashable, Any] = {}
        super().__init__(self._inputs)

    def with_parameters(self, /, **values: float) -> Self:
        """Return a copy with other values for some parameters.

        Making a copy and calling it takes microseconds, so a sampler or an optimiser may do so at each step.
        """
        parsed, earlier = self._origin or (self, {})
        known = parsed._chain.parameters
        for name, value in values.items():
            if name not in known or type(value) is not float or not math.isfinite(value):
                require_parameter(name, known)
                values[name] = _parameter(name, value)
        model = type(self).__new__(type(self))
        model._origin, model._inputs, model._kept = (parsed, earlier | values), self._inputs, {}
        _core.Callable.__init__(model, self._inputs)
        return model

    @cached_property
    def _chain(self) -> Chain:
        assert self._origin
        parsed, values = self._origin
        return parsed._chain.with_parameters(values)

    @property
    def _parsed(self) -> Chain:
        """The chain, for what does not depend on the parameters' values. A copy has it at no cost."""
        return self._origin[0]._chain if self._origin else self._chain

    @cached_property
    def _stages(self) -> tuple[Stage, ...]:
        return tuple(equation.stage for equation in self._chain.equations)

    @property
    def name(self) -> str:
        return " → ".join(stage.name for stage in self._stages if stage.name)

    @property
    def output(self) -> Quantity:
        return self._parsed.equations[-1].stage.output

    if TYPE_CHECKING:  # The core answers the call itself.

        @overload  # type: ignore[no-overload-impl]
        def __call__(self, first: Array, /, *args: ArrayLike, **inputs: ArrayLike | None) -> Array: ...
        @overload
        def __call__(self, /, *args: Number, **inputs: NumberOrOption) -> float: ...
        @overload
        def __call__(self, /, *args: ArrayLike | Tabular, **inputs: ArrayLike | None) -> Array: ...

    def check(self, /, *args: ArrayLike | Tabular, **inputs: ArrayLike) -> Check:
        """Tell which rows are valid, and give the reasons and cautions."""
        parsed = self._origin[0] if self._origin else self
        findings = parsed._keep("findings", lambda: Findings(parsed._chain))

        def outputs(chain: Chain) -> list[Node]:
            own = findings if chain is parsed._chain else Findings(chain)
            return [chain.result(True), *own.words]

        return Check(findings, self._program_for("check", outputs), Rows(self._bind(args, inputs)))

    def _bind(self, args: Sequence[object], inputs: Mapping[str, object]) -> dict[str, Any]:
        return bind_inputs(self._parsed.quantities, args, inputs)

    def _bind_with_parameters(
        self, args: Sequence[object], keywords: Mapping[str, object]
    ) -> tuple[Self, dict[str, Any]]:
        """Return the model in which the parameters among `keywords` are inputs, and all its inputs."""
        known = self._chain.parameters
        parameters = {name: value for name, value in keywords.items() if name in known}
        inputs = {name: value for name, value in keywords.items() if name not in known}
        return with_free_parameters(self, parameters), self._bind(args, inputs) | parameters

    # The core calls the next three.

    def _call(
        self,
        /,
        *args: Any,
        out: Any = None,
        threads: Any = None,
        outside: Any = "nan",
        **inputs: object,
    ) -> Any:
        if (
            len(args) == 1
            and not inputs
            and out is None
            and (columns := frame_columns(args[0], self._inputs))
        ):
            values = self(*columns, threads=threads, outside=outside)
            return sys.modules["pandas"].Series(values, args[0].index, name=self.output.name, copy=False)
        if inputs and not self._parsed.parameters.keys().isdisjoint(inputs):
            free, given = self._bind_with_parameters(args, inputs)
            return free(**given, out=out, threads=threads, outside=outside)
        policy, given = Outside.from_option(outside), self._bind(args, inputs)
        if not _all_usual(given):
            if (interop := interop_for(given)) and (library := interop.library_of(given)):
                return interop.call(self, library, policy, out)
            if out is not None and any(is_deferred(value) or is_labelled(value) for value in given.values()):
                cause = "{out} cannot be filled from DataArrays, or from inputs that are computed later."
                raise InputError("bad_out", cause, "Leave it out.", out=Option("out"))
            if any(map(is_deferred, given.values())):
                thread_count(threads)  # refuse a bad one now
                run = partial(self, threads=threads, outside=outside)
                return map_blocks(run, given, self.output.name)
        rows = Rows(given)
        program = self._program(policy.guarded, rows.constants())
        if out is None:
            return rows.wrap(self._run(program, rows, [rows.empty()], policy, threads)[0], self.output.name)
        if policy.raises:  # before anything is overwritten
            self._run(program, rows, [rows.checked_out(out)], policy, threads, check_only=True)
        self._run(program, rows, [rows.checked_out(out)], policy, threads)
        if hasattr(out, "mask"):
            out.mask = False if rows.mask is None else rows.mask
        return out

    def _program(self, guarded: bool, constant: tuple[bool, ...] | None = None) -> _core.Program:
        key = guarded, constant, "call"
        return self._program_for(key, lambda chain: [chain.result(guarded)], constant, guarded)

    def _gradient_program(
        self, guarded: bool, names: tuple[str, ...], constant: tuple[bool, ...] | None
    ) -> _core.Program:
        def build() -> _core.Program:
            graphs = self._keep((guarded, names), lambda: self._chain.result_and_slopes(guarded, names))
            return compile_program(graphs, self._chain.symbols, constant, guarded)

        return self._keep((guarded, names, constant), build)

    def _report_outside(self, found: Strays, shape: tuple[int, ...], raises: bool) -> None:
        note = outside_note(self, found, shape, raises)
        if raises:
            raise OutsideError(note)
        warn(OutsideWarning(note))

    def _run(
        self,
        program: _core.Program,
        rows: Rows,
        outputs: list[Array],
        outside: Outside,
        threads: object,
        check_only: bool = False,
    ) -> list[Array]:
        values = list(rows.values.values())
        found = _core.evaluate(
            program,
            values,
            outputs,
            rows.mask,
            outside.fill,
            outside.explain,
            check_only,
            thread_count(threads),
        )
        if found:
            self._report_outside(found, rows.shape, outside.raises)
        return outputs

    def _program_for(
        self, key: Hashable, outputs: Outputs, constant: Sequence[bool] | None = None, guarded: bool = False
    ) -> _core.Program:
        """Return the program for `outputs`, which a copy derives from those of the copies before it."""
        program: _core.Program | None = self._kept.get(key)
        if program is not None:
            return program
        if self._origin is None:
            chain = self._chain
            return self._keep(key, lambda: compile_program(outputs(chain), chain.symbols, constant, guarded))
        parsed, values = self._origin
        family = parsed._keep(
            (key, *values), lambda: ProgramFamily(parsed._chain, outputs, constant, guarded)
        )
        program = self._kept[key] = family.at(values)
        return program

    def _keep(self, key: Hashable, build: Callable[[], T]) -> T:
        """Compile on first use, and keep the result."""
        kept: T | None = self._kept.get(key)
        if kept is None:
            if len(self._kept) >= _MOST_KEPT:
                self._kept.clear()
            kept = self._kept.setdefault(key, _without_collection(build))
        return kept


def _without_collection(build: Callable[[], T]) -> T:
    """A large graph is many objects with no cycles. Searching them for garbage can double a compilation."""
    if not gc.isenabled():
        return build()
    gc.disable()
    try:
        return build()
    finally:
        gc.enable()


def _all_usual(given: Mapping[str, object]) -> bool:
    values = given.values()
    return PLAIN.issuperset(map(type, values)) or all(type(x) in PLAIN or is_series(x) for x in values)


def interop_for(given: Mapping[str, object]) -> Any:
    """Import the adapters for PyTorch, JAX and the like, unless all that is `given` is of a usual kind."""
    if _all_usual(given):
        return None
    from .. import interop

    return interop


def _parameter(name: str, value: object) -> float:
    if hasattr(value, "quantile") or np.ndim(as_real(name, value)):
        remedy = (
            "Give an array to the call itself, or an array or a distribution among the inputs of {function}."
        )
        raise refusal("not_one_number", name, "one number", value, remedy, function=Function("propagate"))
    return finite(name, value)


# What the other packages use of a model, beyond what its users see.


def chain_of(model: Runner) -> Chain:
    """Return the model's stages as graphs."""
    return model._chain


def cached(model: Runner, key: Hashable, build: Callable[[], T]) -> T:
    """Return what `build` makes, and keep it with the model under `key`."""
    return model._keep(key, build)


def compile_graphs(model: Runner, outputs: Sequence[Node]) -> _core.Program:
    """Compile lowered graphs over the model's inputs."""
    return compile_program(outputs, model._chain.symbols)


def outside_note(model: Runner, found: Strays, shape: tuple[int, ...], raises: bool) -> Note:
    """Describe the rows that lie outside validity. Unless the call `raises`, it says that they are NaN."""
    count, examples = found
    check = model.check(*np.array(list(examples.values())).T)
    told = causes(check, model._inputs, examples, numbered=len(shape) == 1)
    if count > len(examples):
        told.append(Note("more_causes", "perhaps other causes in later rows"))
    return summary(model.name or "the model", count, math.prod(shape), told, raises)


def program_of(model: Runner, guarded: bool) -> _core.Program:
    """Return the program that a call runs. If `guarded`, it gives NaN outside validity."""
    return model._program(guarded)


def with_free_parameters(model: R, names: Container[str]) -> R:
    """Return the model with those of `names` that are its parameters as further inputs. The result is cached."""
    places = model._chain.parameters
    chosen = tuple([name for name in places if name in names])
    if not chosen:
        return model
    return model._keep(
        ("free", chosen), lambda: model.from_stages(freed(model._stages, {k: places[k] for k in chosen}))
    )
