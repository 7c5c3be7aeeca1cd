"""A lowered graph to a tape: instructions in order, over as few slots as will do."""

from collections.abc import Sequence
from typing import NamedTuple

from .graph import Node, apply, walk
from .instructions import INSTRUCTIONS, KERNELS, OPCODES

#: An instruction is its opcode, the slot to store the result in, and four operands.
WIDTH = 6
NOWHERE = -1


class Tape(NamedTuple):
    """Slots number the columns, then the outputs, then the temporaries.

    Scalars number those given at run time, then `constants`. Each use of a constant has its own number, so
    formulas that differ only in their constants have the same `code`, and share a fused kernel.
    """

    code: list[int]
    constants: list[float]
    columns: int
    scalars: int
    outputs: int
    slots: int
    cost: int


class Step(NamedTuple):
    op: str
    form: str
    target: int
    operands: Sequence[int]


def decode(code: Sequence[int]) -> list[Step]:
    steps = []
    for start in range(0, len(code), WIDTH):
        op, form = INSTRUCTIONS[code[start]]
        steps.append(Step(op, form, code[start + 1], code[start + 2 : start + 2 + len(form)]))
    return steps


def assemble(outputs: Sequence[Node], columns: Sequence[Node], scalars: Sequence[Node] = ()) -> Tape:
    """Compute `outputs` from `columns` and `scalars`, which may be any nodes."""
    slot = {node: index for index, node in enumerate(columns)}
    scalar = {node: index for index, node in enumerate(scalars)}
    given = slot.keys() | scalar.keys()
    targets: dict[Node, int] = {}
    for index, node in enumerate(outputs):
        while node in given or node.op == "const" or node in targets:
            node = apply("copy", node)
        targets[node] = len(columns) + index
    order = _schedule(list(targets), given)

    last_use = {arg: position for position, node in enumerate(order) for arg in node.args}
    first_temporary = slots = len(columns) + len(outputs)
    free: list[int] = []
    code: list[int] = []
    constants: list[float] = []
    for position, node in enumerate(order):
        kernel = KERNELS[node.op]
        held = order[position - 1] if position and not kernel.is_call else None
        places = []
        for arg in node.args:
            if arg is held:
                places.append(("a", 0))
                held = None
            elif arg in slot:
                places.append(("v", slot[arg]))
            elif arg in scalar:
                places.append(("s", scalar[arg]))
            else:
                assert arg.number is not None, f"{arg} was not given"
                places.append(("s", len(scalars) + len(constants)))
                constants.append(arg.number)
        if kernel.commutes and places[0][0] > places[1][0]:
            places[:2] = places[1], places[0]
        for arg in dict.fromkeys(node.args):
            if last_use[arg] == position and slot.get(arg, NOWHERE) >= first_temporary:
                free.append(slot[arg])

        if node in targets:
            slot[node] = targets[node]
        elif kernel.is_call or last_use[node] > position + 1 or not _takes_held(order[position + 1], node):
            slot[node] = free.pop() if free else slots
            slots = max(slots, slot[node] + 1)
        form, operands = zip(*places, strict=True)
        code += [OPCODES[node.op, "".join(form)], slot.get(node, NOWHERE), *operands, 0, 0, 0][:WIDTH]
    cost = sum(KERNELS[node.op].cost for node in order)
    return Tape(code, constants, len(columns), len(scalars), len(outputs), slots, cost)


def _takes_held(node: Node, held: Node) -> bool:
    return not KERNELS[node.op].is_call and node.args.count(held) == 1


def _schedule(outputs: list[Node], given: set[Node]) -> list[Node]:
    """Order the work so that the argument that needs most slots comes first (Sethi and Ullman's order)."""
    need: dict[Node, int] = {}
    work: dict[Node, list[Node]] = {}
    for node in walk(outputs, lambda node: () if node in given else node.args):
        if node.args and node not in given:
            work[node] = sorted([arg for arg in node.args if arg in work], key=need.__getitem__, reverse=True)
            need[node] = max([need[arg] + rank for rank, arg in enumerate(work[node])], default=1)
    return _calls_together(walk(outputs, work.__getitem__), work)


def _calls_together(order: list[Node], work: dict[Node, list[Node]]) -> list[Node]:
    """Make each call as early as it can be, and the arithmetic as late, so that arithmetic runs unbroken."""
    depth: dict[Node, int] = {}
    for node in order:
        depth[node] = max([depth[arg] for arg in work[node]], default=0) + KERNELS[node.op].is_call
    # Calls take the odd turns, and arithmetic the even ones.
    turn = dict.fromkeys(order, 2 * max(depth.values()))
    for node in reversed(order):
        is_call = KERNELS[node.op].is_call
        if is_call:
            turn[node] = 2 * depth[node] - 1
        for arg in work[node]:
            turn[arg] = min(turn[arg], turn[node] - is_call)
    return sorted(order, key=turn.__getitem__)


def hoisted(outputs: Sequence[Node], fixed: Sequence[Node]) -> list[Node]:
    """Find the largest parts of `outputs` that depend on nothing but `fixed` and constants."""
    invariant = set(fixed)
    parts: dict[Node, None] = {}
    for node in walk(outputs):
        variables = [arg for arg in node.args if arg.op != "const"]
        # A kernel must do its own watching, to report on it.
        if node.args and node.op != "watch" and all(arg in invariant for arg in variables):
            invariant.add(node)
        else:
            parts.update((arg, None) for arg in variables if arg in invariant)
    parts.update((node, None) for node in outputs if node in invariant)
    return list(parts)
