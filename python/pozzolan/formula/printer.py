"""Graphs as text, with no more brackets than they need: in any language, and back to a formula."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import count, zip_longest
from typing import NamedTuple

from .graph import Node, walk
from .notation import ATOM, SIGN, Form
from .ops import OPERATIONS
from .parser import MAX_DEPTH

_LONGEST_REPEAT = 24


class Written(NamedTuple):
    text: str
    precedence: int = ATOM
    depth: int = 0


class Printer:
    """Writes the graphs under `roots`. Each language overrides the methods that follow `spelt`."""

    #: The field of `Spellings` to use.
    language: str
    brackets = "({})"
    #: Whether the text of a part is kept after its only use. A long sum would keep each of its partial sums.
    keeps_parts = False

    def __init__(self, roots: Iterable[Node]) -> None:
        roots = list(roots)
        self.written: dict[Node, Written] = {}
        #: How many times each node's text is needed.
        self.uses = Counter(roots)
        for node in walk(roots):
            for index, arg in enumerate(node.args):
                self.uses[arg] += self.form(node).template.count(f"{{{index}}}") or 1

    def write(self, root: Node) -> Written:
        for node in walk([root], lambda node: () if node in self.written else node.args):
            if node in self.written:
                continue
            if not node.args:
                text = self.name(str(node.value)) if node.number is None else self.number(node.number)
                self.written[node] = Written(text, self.leaf_precedence(node))
                continue
            whole = self.spelt(node)
            name = self.set_aside(node, whole)
            self.written[node] = whole if name is None else Written(name)
            for arg in node.args:
                if self.uses[arg] == 1 and not self.keeps_parts:
                    del self.written[arg]
        return self.written[root]

    def spelt(self, node: Node) -> Written:
        """Write one operation, whose operands are written already."""
        template, precedence, needs = self.form(node)
        texts, depths = [], []
        for arg, needed in zip_longest(node.args, needs):
            text, reached, depth = self.written[arg]
            is_bracketed = reached < (needed or 0)
            texts.append(self.brackets.format(text) if is_bracketed else text)
            depths.append(depth + self.nesting(template, is_bracketed))
        return Written(template.format(*texts), precedence, max(depths))

    def form(self, node: Node) -> Form:
        form: Form = getattr(OPERATIONS[node.op].spellings, self.language)
        return form

    def leaf_precedence(self, node: Node) -> int:
        return SIGN if node.number is not None and repr(node.number).startswith("-") else ATOM

    def nesting(self, template: str, is_bracketed: bool) -> int:
        """How much deeper a form puts an operand."""
        return 1

    def name(self, name: str) -> str:
        return name

    def number(self, value: float) -> str:
        return number_text(value)

    def set_aside(self, node: Node, written: Written) -> str | None:
        """Perhaps give a part a line of its own, and return what then stands for it."""
        raise NotImplementedError


class _FormulaPrinter(Printer):
    language = "formula"

    def __init__(self, root: Node) -> None:
        super().__init__([root])
        taken = {node.value for node in self.uses}
        self.spare = (name for index in count(1) if (name := f"t{index}") not in taken)
        self.root = root
        self.lines: list[str] = []

    def nesting(self, template: str, is_bracketed: bool) -> int:
        return template.count("(") + is_bracketed

    def set_aside(self, node: Node, written: Written) -> str | None:
        recurs = self.uses[node] > 1 and len(written.text) > _LONGEST_REPEAT
        if node is self.root or not (recurs or written.depth >= MAX_DEPTH // 2):
            return None
        name = next(self.spare)
        self.lines.append(f"{name} = {written.text}")
        return name


def to_text(root: Node) -> str:
    """Write `root` as a formula that parses to it. A long part that recurs, or a deep one, gets its own line."""
    printer = _FormulaPrinter(root)
    result = printer.write(root).text
    return "\n".join([*printer.lines, result])


def number_text(value: float) -> str:
    """Spell a number in the fewest digits that read back exactly."""
    if not math.isfinite(value):
        return "(0/0)" if math.isnan(value) else f"({math.copysign(1, value):g}/0)"
    return repr(float(value)).removesuffix(".0")
