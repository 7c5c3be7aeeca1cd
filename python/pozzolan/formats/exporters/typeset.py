"""A model's equations for print, in LaTeX or in MathML."""

import html
import re
import unicodedata
from collections.abc import Iterator
from itertools import count

from ...formula import Node, symbol
from ...formula.graph import apply, replace
from ...formula.notation import PRODUCT, SUM, Form, fenced
from ...formula.printer import Printer, Written, number_text
from ...model import Model
from .writer import graphs, tidy_signs

_GREEK = {unicodedata.name(x).split()[-1].lower().replace("md", "mbd"): x for x in "αβγδεζηθκλμνξρστφχψω"}
#: A part with more nodes than this gets a line of its own if it recurs.
_LARGEST_REPEAT = 7
#: So does one larger than this inside a term, where no line can break.
_LARGEST_INNER = 18
_DEEPEST = 40
_NODES_A_LINE = 24


class _Typesetter(Printer):
    """Writes a model as lines, each a name and the terms of a sum."""

    keeps_parts = True
    #: A number times a name, which needs no sign between them.
    scaled: str

    def __init__(self, model: Model) -> None:
        result, _, names = graphs(model)
        labels = {
            apply("eq", symbol(name), code): apply("eq", symbol(name), symbol(label))
            for name, quantity in model.quantities.items()
            for label, code in quantity.categories
        }
        result, *parts = replace([result, *names], labels)
        image = tidy_signs([result])
        self.result, self.output = image[result], model.output.name
        self.hints = {
            image[node]: name
            for node, name in zip(parts, names.values(), strict=True)
            if node in image and node.args
        }
        super().__init__([self.result])
        self.inner = {arg for node in self.uses if node.op not in ("add", "sub") for arg in node.args}
        self.taken = {*model.inputs}
        self.spare = (f"u_{index}" for index in count(1))
        self.sizes: dict[Node, int] = {}
        self.named: dict[Node, str] = {}

    def equations(self) -> Iterator[tuple[str, list[tuple[str, int]]]]:
        """Yield each left side, and the signed terms on the right with their sizes. The result is first."""
        self.write(self.result)
        self.named.pop(self.result, None)
        for node, name in {self.result: self.fresh(self.output), **self.named}.items():
            terms: list[tuple[str, int]] = []
            while node.op in ("add", "sub") and (not terms or node not in self.named):
                right = self.written[node.args[1]]
                text = right.text if right.precedence > SUM else self.brackets.format(right.text)
                terms.append((self.form(node).template.format("", text), self.sizes.get(node.args[1], 1)))
                node = node.args[0]
            first = self.written[node] if terms or not node.args else self.spelt(node)
            text = self.brackets.format(first.text) if terms and first.precedence < SUM else first.text
            yield self.name(name), [(text, self.sizes.get(node, 1)), *reversed(terms)]

    def fresh(self, wanted: str | None) -> str:
        while wanted is None or wanted in self.taken:
            wanted = next(self.spare)
        self.taken.add(wanted)
        return wanted

    def set_aside(self, node: Node, written: Written) -> str | None:
        size = self.sizes[node] = 1 + sum(self.sizes.get(arg, 1) for arg in node.args)
        large = (self.uses[node] > 1 and size > _LARGEST_REPEAT) or (
            node in self.inner and size > _LARGEST_INNER
        )
        if node is self.result or not (node in self.hints or large or written.depth >= _DEEPEST):
            return None
        self.named[node], self.sizes[node] = self.fresh(self.hints.get(node)), 1
        return self.name(self.named[node])

    def form(self, node: Node) -> Form:
        if node.op == "mul" and node.args[0].number is not None and node.args[1].op == "symbol":
            return Form(self.scaled, PRODUCT)
        return super().form(node)

    def leaf_precedence(self, node: Node) -> int:
        return PRODUCT if node.number and "e" in repr(node.number) else super().leaf_precedence(node)


class _Latex(_Typesetter):
    brackets = r"\left({}\right)"
    language, scaled = "latex", r"{0}\,{1}"

    def name(self, name: str) -> str:
        stem, index = _subscripted(name)
        stem = next((word for word, letter in _GREEK.items() if letter == stem), stem)
        if stem in _GREEK:
            stem = f"\\{stem} "
        elif len(stem) > 1 or not stem.isalpha():
            stem = r"\mathrm{" + re.sub(r"[^\w]", r"\\ ", stem).replace("_", r"\_") + "}"
        return f"{stem.strip()}_{{{index}}}" if index else stem.strip()

    def number(self, value: float) -> str:
        return re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", number_text(value))


class _MathML(_Typesetter):
    brackets = fenced("{}")
    language, scaled = "mathml", "{0}<mspace width='0.2em'></mspace>{1}"

    def name(self, name: str) -> str:
        stem, index = _subscripted(name)
        stem = f"<mi>{html.escape(_GREEK.get(stem, stem))}</mi>"
        return f"<msub>{stem}<mi>{index}</mi></msub>" if index else stem

    def number(self, value: float) -> str:
        digits, _, power = f"{value:.7g}".replace("-", "−").partition("e")
        power = re.sub(r"\+?(−?)0*(\d+)", r"\1\2", power)
        return f"<mn>{digits}</mn>" + (power and f"<mo>×</mo><msup><mn>10</mn><mn>{power}</mn></msup>")


def _subscripted(name: str) -> tuple[str, str]:
    """Split `b4`, `u_12` or `w_c` into a stem and a subscript; leave `fly_ash` whole."""
    match = re.fullmatch(r"([^\W\d_]+)_?([0-9]+)|([A-Za-z])_([a-z]{1,2})", name)
    return (match[1] or match[3], match[2] or match[4]) if match else (name, "")


def latex(model: Model) -> str:
    """Write the equations for math mode, with amsmath's `aligned` if they take several lines."""
    lines = []
    for name, terms in _Latex(model).equations():
        lines.append(f"{name} &= ")
        filled = 0
        for text, size in terms:
            if filled and filled + size > _NODES_A_LINE:
                lines.append(r"&\quad {}")
                filled = 0
            lines[-1] += text
            filled += size
    if len(lines) == 1:
        return lines[0].replace("&= ", "= ", 1)
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def mathml(model: Model) -> list[str]:
    """Write each equation as HTML, with 7 digits. Every term is a `math` element, so that long sums wrap."""
    return [
        " ".join(
            f"<math displaystyle='true'>{text}</math>"
            for text in [f"{name}<mo form='infix'>=</mo>", *(term for term, _ in terms)]
        )
        for name, terms in _MathML(model).equations()
    ]
