"""A tape's runs of arithmetic, each as values that are assigned once."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from ..graph import CONDITIONS
from ..instructions import KERNELS
from ..tape import NOWHERE, Step


class Value:
    """An operation on other values; or the "slot", "scalar" or "literal" that `number` tells."""

    __slots__ = ("args", "number", "op", "vector")

    def __init__(self, op: str, *args: Value, number: float = 0, vector: int = 0) -> None:
        self.op, self.args, self.number = op, args, number
        #: Which of the vectors that go through the loop together it belongs to.
        self.vector = vector

    @property
    def is_constant(self) -> bool:
        return self.op in ("scalar", "literal")

    @property
    def is_condition(self) -> bool:
        return self.op in CONDITIONS or self.op == "to_condition"


def segments(steps: Sequence[Step], columns: int, outputs: int) -> Iterator[int | list[Value]]:
    """Yield each call's place in the tape, and between calls the values to compute, in order.

    A "store" among those writes its argument to a slot, and a "watch" gives it to the probe.
    """
    runs = [list(run) for _, run in groupby(range(len(steps)), lambda at: KERNELS[steps[at].op].is_call)]
    needed = set(range(columns, columns + outputs))
    needed_after = []
    for run in reversed(runs):
        needed_after.append(set(needed))
        for step in (steps[at] for at in reversed(run)):
            needed.discard(step.target)
            needed.update(slot for place, slot in zip(step.form, step.operands, strict=True) if place == "v")
    for run, needed in zip(runs, reversed(needed_after), strict=True):
        if KERNELS[steps[run[0]].op].is_call:
            yield from run
        else:
            yield _Segment(steps, run, needed).values


def whole(steps: Sequence[Step], output: int) -> list[Value]:
    """Return a tape of one output as one run of values, its calls among them."""
    return _Segment(steps, list(range(len(steps))), {output}).values


def interleaved(values: Sequence[Value], vectors: int) -> list[Value]:
    """Do the work of several vectors side by side, so that one's long chains hide another's."""
    copies: dict[Value, list[Value]] = {}
    for value in values:
        for arg in value.args:
            if arg not in copies:
                copies[arg] = [
                    arg if arg.is_constant else Value(arg.op, number=arg.number, vector=k)
                    for k in range(vectors)
                ]
        copies[value] = [
            Value(value.op, *(copies[arg][k] for arg in value.args), number=value.number, vector=k)
            for k in range(vectors)
        ]
    return [copy for value in values for copy in copies[value]]


def pressure(values: Sequence[Value]) -> int:
    """Count the most numbers, other than constants, that are alive at once."""
    alive: set[Value] = set()
    most = 0
    for value in reversed(values):
        alive.discard(value)
        alive.update(arg for arg in value.args if not arg.is_constant and not arg.is_condition)
        most = max(most, len(alive))
    return most


class _Segment:
    def __init__(self, steps: Sequence[Step], run: list[int], needed: set[int]) -> None:
        self.values: list[Value] = []
        self.literals: dict[float, Value] = {}
        known: dict[tuple[str, int], Value] = {}
        if run[0]:  # a call leaves its result in its slot
            known["a", 0] = known["v", steps[run[0] - 1].target] = Value(
                "slot", number=steps[run[0] - 1].target
            )
        last_write = {steps[at].target: at for at in run}
        for at in run:
            op, form, target, operands = steps[at]
            args = [
                known.setdefault((place, number), Value("slot" if place == "v" else "scalar", number=number))
                for place, number in zip(form, operands, strict=True)
            ]
            result = known["a", 0] = self.expand(op, *args)
            if target != NOWHERE:
                known["v", target] = result
                if target in needed and last_write[target] == at:
                    self.add(
                        "store",
                        self.add("from_condition", result) if result.is_condition else result,
                        number=target,
                    )

    def add(self, op: str, *args: Value, number: float = 0) -> Value:
        self.values.append(Value(op, *args, number=number))
        return self.values[-1]

    def literal(self, number: float) -> Value:
        return self.literals.setdefault(number, Value("literal", number=number))

    def condition(self, value: Value) -> Value:
        return value if value.is_condition else self.add("to_condition", value)

    def expand(self, op: str, *args: Value) -> Value:
        """Spell an operation in those that are one instruction, as cpp/simd/ops.hpp does."""
        x = args[0]
        match op:
            case "copy":
                return x
            case "watch":
                self.add("watch", args[1])
                return x
            case "square":
                return self.add("mul", x, x)
            case "neg" | "abs":
                return self.add("flip" if op == "neg" else "clear", self.literal(-0.0), x)
            case "half_power":
                root = self.expand("abs", self.add("sqrt", x))
                return self.add(
                    "where", self.add("eq", x, self.literal(-math.inf)), self.literal(math.inf), root
                )
            case "within":
                return self.add("and_le", self.add("le", args[1], x), x, args[2])
            case "and_within":
                return self.add("and_le", self.expand("and_le", x, args[2], args[1]), args[1], args[3])
            case "and" | "or" | "not":
                return self.add(op, *map(self.condition, args))
            case "where" | "and_lt" | "and_le":
                return self.add(op, self.condition(x), *args[1:])
            case _:
                return self.add(op, *args)
