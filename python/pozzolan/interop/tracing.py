"""A Python function of numpy operations as a formula: it is called once, with graphs in place of arrays."""

import inspect
import math
import numbers
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any, LiteralString, NoReturn, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .. import checks
from ..errors import FormulaError, PozzolanError
from ..formula import Formula, Node, constant, substitute, symbol, to_text
from ..formula.compounds import COMPOUNDS
from ..formula.graph import CONDITIONS, apply, as_condition, as_number, where
from ..formula.ops import OPERATIONS
from ..model import Model
from ..notes import Note, Option

M = TypeVar("M", bound=Model)

_OPS = {operation.spellings.numpy: op for op, operation in OPERATIONS.items()}
#: The ufuncs of numpy and scipy.special that are a short formula in `x` and `y`.
_FORMULAS = {
    **COMPOUNDS,
    **{f"arc{name}": COMPOUNDS[f"a{name}"] for name in ("sinh", "cosh", "tanh")},
    "positive": "x",
    "square": "x**2",
    "reciprocal": "1/x",
    "float_power": "x**y",
    "exp2": "2**x",
    "exp10": "10**x",
    "greater": "x > y",
    "greater_equal": "x >= y",
    "logical_xor": "(x != 0) != (y != 0)",
    "heaviside": "where(x == 0, y, x > 0)",
    "floor_divide": "round((x - x % y)/y)",
    "logaddexp": "where(x > y, x + log1p(exp(y - x)), y + log1p(exp(x - y)))",
    "expit": "1/(1 + exp(-x))",
    "logit": "log(x/(1 - x))",
    **dict.fromkeys(("radians", "deg2rad"), "x*(pi/180)"),
    **dict.fromkeys(("degrees", "rad2deg"), "x*(180/pi)"),
}
#: What ufuncs mean when all their arguments are conditions.
_ON_CONDITIONS = {
    "bitwise_and": "and",
    "bitwise_or": "or",
    "invert": "not",
    "add": "or",
    "bitwise_xor": "xor",
}
_TRIAL_ROWS = 32


class _UntraceableError(TypeError):
    def __init__(self, code: str, cause: LiteralString, *remedies: LiteralString, **values: object) -> None:
        self.note = Note(code, cause, *remedies, **values)


def _refuse(name: str) -> NoReturn:
    raise _UntraceableError(
        "unknown_operation",
        "It uses {name}, which a formula does not have.",
        "A formula works on one row at a time, with numpy's elementwise functions.",
        name=name,
    )


class Tracer(NDArrayOperatorsMixin):
    """Stands for an array, and records what numpy is asked to do with it."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        in_place = options.get("out", [None])[0] is operands[0]  # as in `x += 1`, which then rebinds x
        if method != "__call__" or len(options) > in_place:
            _refuse(
                f"{ufunc.__name__}.{method}"
                if method != "__call__"
                else f"{ufunc.__name__}({min(options)}=...)"
            )
        if any(np.iterable(each) for each in operands):  # such as weights times one input
            boxed = [np.array(each, object) for each in operands]
            return np.frompyfunc(partial(_elementwise, ufunc.__name__), len(operands), 1)(*boxed)
        return _elementwise(ufunc.__name__, *operands)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, options: Any
    ) -> "Tracer":
        if function not in _FUNCTIONS:
            _refuse(f"numpy.{function.__name__}")
        return Tracer(_FUNCTIONS[function](*args, **options))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("clip", "round"):
            return partial(getattr(np, name), self)
        if name in _OPS or name in _FORMULAS:  # numpy asks this of each item in an array of objects
            return partial(_elementwise, name, self)
        _refuse(f".{name}")

    def astype(self, dtype: Any) -> "Tracer":
        return (
            Tracer(as_number(self.node))
            if np.dtype(dtype) == float
            else _refuse(f".astype({np.dtype(dtype)})")
        )

    def __round__(self, decimals: int = 0) -> "Tracer":
        return Tracer(_round(self, decimals))

    def __bool__(self) -> NoReturn:
        raise _UntraceableError(
            "python_branch",
            "It lets an input decide a Python branch: if, while, and, or, min, max or a chained comparison.",
            "Use np.where, &, |, np.minimum or np.maximum.",
        )

    def __float__(self) -> NoReturn:
        names = inspect.stack(0)[1].frame.f_code.co_names
        from_math = [f"math.{name}" for name in names if callable(getattr(math, name, None))]
        raise _UntraceableError(
            "plain_number",
            "It turns an input into plain numbers, as {culprits:list} would.",
            "Use numpy's functions on the input as it is.",
            culprits=[*from_math, "float() or np.asarray(x, float)"],
        )

    __int__ = __float__


def _node(value: object) -> Node:
    if isinstance(value, np.ndarray) and value.shape == ():
        value = value.item()
    if isinstance(value, Tracer):
        return value.node
    if isinstance(value, bool | np.bool_):
        return apply("ne", float(value), 0)
    if not isinstance(value, numbers.Real):
        cause = "It has {kind} where a formula needs one real number for each row."
        raise _UntraceableError(
            "not_a_number", cause, kind="None" if value is None else f"a {type(value).__name__}"
        )
    return constant(float(value))


def _number(value: object) -> Node:
    return constant(value) if isinstance(value, bool) else as_number(_node(value))


def _elementwise(name: str, *operands: object) -> Tracer:
    nodes = list(map(_node, operands))
    op = _OPS.get(name)
    if all(node.op in CONDITIONS for node in nodes):
        op = _ON_CONDITIONS.get(name, op)
    if op in ("and", "or", "not"):
        return Tracer(apply(op, *map(as_condition, nodes)))
    arguments = list(map(_number, operands))
    if op in OPERATIONS:
        return Tracer(apply(op, *arguments))
    text = _FORMULAS.get("logical_xor" if op == "xor" else name) or _refuse(name)
    return Tracer(substitute([Formula(text).root], dict(zip("xy", arguments, strict=False)))[0])


def _where(condition: object, chosen: object, otherwise: object) -> Node:
    return where(as_condition(_node(condition)), _number(chosen), _number(otherwise))


def _select(condlist: Sequence[object], choicelist: Sequence[object], default: object = 0) -> Node:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = Tracer(_where(condition, choice, default))
    return _node(default)


def _clip(
    x: object, a_min: object = None, a_max: object = None, *, min: object = None, max: object = None
) -> Node:
    clipped = _number(x)
    for op, bound in ("max", a_min), ("max", min), ("min", a_max), ("min", max):
        clipped = clipped if bound is None else apply(op, clipped, _number(bound))
    return clipped


def _round(x: object, decimals: int = 0) -> Node:
    scale = 10.0 ** abs(decimals)
    if decimals > 0:
        return apply("round", _number(x) * scale) / scale
    return apply("round", _number(x) / scale) * scale if decimals else apply("round", _number(x))


def _interp(x: object, xp: Any, fp: Any, left: object = None, right: object = None) -> Node:
    at, knots = _number(x), [(_number(a), _number(b)) for a, b in zip(xp, fp, strict=True)]
    value = where(at <= knots[-1][0], knots[-1][1], knots[-1][1] if right is None else _number(right))
    for (x0, y0), (x1, y1) in reversed(list(pairwise(knots))):
        value = where(at < x1, y0 + (y1 - y0) / (x1 - x0) * (at - x0), value)
    return where(at < knots[0][0], knots[0][1] if left is None else _number(left), value)


_FUNCTIONS: dict[Callable[..., Any], Callable[..., Node]] = {
    np.where: _where,
    np.select: _select,
    np.clip: _clip,
    np.round: _round,
    np.around: _round,
    np.interp: _interp,
    np.polyval: lambda p, x: reduce(lambda total, term: total * _number(x) + term, map(_number, p)),
    np.zeros_like: lambda like, dtype=float: constant(0),
    np.ones_like: lambda like, dtype=float: constant(1),
    np.full_like: lambda like, fill_value, dtype=float: _number(fill_value),
}


def from_function(
    kind: type[M], function: Callable[..., Any], parameters: Mapping[str, float] | None = None, **options: Any
) -> M:
    """See `Model.from_function`."""
    if not callable(function):
        raise checks.refusal("not_a_function", Option("function"), "a Python function", function)
    name = getattr(function, "__name__", type(function).__name__)
    arguments = _arguments(function, name)
    stated = checks.texts(Option("inputs"), options.get("inputs") or ())
    defaults = {
        key: each.default for key, each in arguments.items() if _is_number(each.default) and key not in stated
    }
    parameters = defaults | checks.by_name(Option("parameters"), parameters, arguments)
    required = [
        key for key, each in arguments.items() if each.default is each.empty and key not in parameters
    ]
    traced = [key for key in arguments if key in (*required, *parameters, *stated)]

    def run(values: Mapping[str, object]) -> Any:
        by_position = [
            values.get(key, each.default)
            for key, each in arguments.items()
            if each.kind is each.POSITIONAL_ONLY
        ]
        return function(
            *by_position, **{key: values[key] for key in list(arguments)[len(by_position) :] if key in values}
        )

    root = _trace(name, partial(run, {key: Tracer(symbol(key)) for key in traced}))
    labels: dict[str, Any] = {"name": name if name.isidentifier() else "", "inputs": required}
    model = kind(to_text(root), parameters, **(labels | options))
    _verify(model, name, run)
    return model


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _arguments(function: Callable[..., Any], name: str) -> dict[str, inspect.Parameter]:
    try:
        every = inspect.signature(function).parameters
    except ValueError:
        every = inspect.signature(lambda *args: None).parameters
    if any(each.kind is each.VAR_POSITIONAL for each in every.values()):
        cause, remedy = "{function} does not name its inputs.", "Wrap it, as in lambda w_c, age: f(w_c, age)."
        raise FormulaError("unnamed_inputs", cause, remedy, function=name)
    return {key: each for key, each in every.items() if each.kind is not each.VAR_KEYWORD}


def _trace(name: str, call: Callable[[], object]) -> Node:
    try:
        return _number(call())
    except (TypeError, ValueError, IndexError, AttributeError) as error:
        lines = [
            frame.line for frame in traceback.extract_tb(error.__traceback__) if _is_users(frame.filename)
        ]
        fault = error.note if isinstance(error, _UntraceableError | PozzolanError) else _failure(error)
        raise FormulaError(
            fault.code,
            "Cannot trace {function}. {fault}",
            "The line is: {line}",
            function=name,
            fault=fault,
            line=next(filter(None, reversed(lines)), None),
        ) from error


def _failure(error: Exception) -> Note:
    remedy = "Each input must be an argument of its own, not an item that is taken by its position."
    return Note("function_failed", "It failed with: {text}.", remedy, text=str(error))


def _is_users(file: str) -> bool:
    return not file.startswith((np.__path__[0], __file__.rpartition("interop")[0]))


def _verify(model: Model, name: str, run: Callable[[Mapping[str, object]], Any]) -> None:
    """Compare the formula with the function on arrays. They differ if it draws random numbers or mixes rows."""
    generator = np.random.default_rng(0)
    columns = {}
    for key, (low, high) in model.bounds.items():
        low = low if math.isfinite(low) else min(0.1, high - 2)
        columns[key] = generator.uniform(low, high if math.isfinite(high) else low + 2, _TRIAL_ROWS)
    ours = model(**columns, outside="extrapolate")
    with np.errstate(all="ignore"):
        try:
            theirs = np.broadcast_to(
                run({key: x.copy() for key, x in columns.items()} | model.parameters), _TRIAL_ROWS
            )
        except (TypeError, ValueError):  # it takes one row at a time
            rows = [{key: x[row] for key, x in columns.items()} for row in range(_TRIAL_ROWS)]
            theirs = np.array([run(row | model.parameters) for row in rows])
        differs = ~np.isclose(ours, theirs, rtol=1e-6, atol=1e-12) & np.isfinite(ours) & np.isfinite(theirs)
    if differs.mean() > 0.25:  # rounding alone can move a few rows, across a step or near a pole
        raise FormulaError(
            "trace_differs",
            "The formula traced from {function} does not give the numbers that {function} gives.",
            "Each row's result must depend on that row's inputs alone, and not on chance or on the inputs' type.",
            function=name,
        )
