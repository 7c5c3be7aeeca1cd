"""Formula text to a graph.

The grammar is that of Python's expressions, except that `^` is a power and `lambda` an ordinary name.
"""

import math
import re
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from functools import lru_cache, partial, reduce
from typing import LiteralString, NamedTuple, NoReturn, TypeAlias

from ..errors import FormulaError
from ..notes import Note, nearest
from .graph import Node, apply, as_condition, as_number, constant, symbol, where
from .notation import AND, COMPARISON, NOT, OR, POWER, PRODUCT, SIGN, SUM, TERNARY
from .ops import OPERATIONS

MAX_LENGTH = 200_000
MAX_DEPTH = 200
#: The graphs of texts up to this length are kept for a while.
_LONGEST_KEPT = 2000


class Function(NamedTuple):
    """How to build a call from its arguments. An `arity` of None stands for two or more."""

    arity: int | None
    build: Callable[..., Node]


def _truth(node: Node) -> Node:
    """Undo `as_number`, which every argument has been through."""
    was_condition = node.op == "where" and node is as_number(node.args[0])
    return node.args[0] if was_condition else as_condition(node)


FUNCTIONS: Mapping[str, Function] = {
    **{
        name: Function(operation.arity, partial(apply, name))
        for name, operation in OPERATIONS.items()
        if operation.spellings.formula.template.startswith(f"{name}(")
    },
    "min": Function(None, lambda *args: reduce(partial(apply, "min"), args)),
    "max": Function(None, lambda *args: reduce(partial(apply, "max"), args)),
    "clip": Function(3, lambda x, low, high: apply("min", apply("max", x, low), high)),
    "where": Function(3, lambda condition, a, b: where(_truth(condition), a, b)),
}

_ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "div", "%": "mod", "**": "pow", "^": "pow"}
_COMPARISONS = {"<": "lt", "<=": "le", ">": "lt", ">=": "le", "==": "eq", "!=": "ne"}
_PRECEDENCE = {
    "if": TERNARY,
    "or": OR,
    "and": AND,
    **dict.fromkeys(_COMPARISONS, COMPARISON),
    **dict.fromkeys(("+", "-"), SUM),
    **dict.fromkeys(("*", "/", "%"), PRODUCT),
    **dict.fromkeys(("**", "^"), POWER),
}
KEYWORDS = frozenset({"and", "or", "not", "if", "else"})
_HINTS: dict[str, LiteralString] = {
    ".": "A formula has no attributes: write exp(x), not np.exp(x).",
    "[": "A formula has no indexing: give each input a name, and group with ( ).",
    "&": "Write 'and'.",
    "|": "Write 'or', or abs(x) for a magnitude.",
    "=": "Write == to compare; 'name = ...' must start a line.",
    ",": "A comma only parts a function's arguments: write decimals with a point.",
    "−": "Write the minus sign as -.",
    **dict.fromkeys("×·", "Write a product with *."),
    **dict.fromkeys("²³", "Write a power with **."),
}
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_TOKEN = re.compile(
    rf"""(?P<blank>[^\S\n]+|\\\r?\n|\#[^\n]*)
    |(?P<number>(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?{_DIGITS})?)
    |(?P<name>[^\W\d²³][^\W²³]*)
    |(?P<end>[\n;])
    |(?P<mark>\*\*|[<>=!]=|.)""",
    re.VERBOSE,
)


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


# A rule yields the precedence of an operand that it needs and is sent that operand, so nothing recurses.
_Rule: TypeAlias = Generator[int, Node, Node]


class Formula:
    """A parsed formula: lines of `name = expression`, then the result.

    Attributes
    ----------
    root : Node
        The result, which is a condition if the last line is one.
    names : tuple of str
        The free names, in order of first appearance.
    definitions : dict
        The node of each name that the lines define.

    `declared` names are never taken for a constant, `given` holds definitions made elsewhere, and
    `functions` replaces the table of functions.
    """

    def __init__(
        self,
        text: str,
        declared: Collection[str] = (),
        given: Mapping[str, Node] | None = None,
        functions: Mapping[str, Function] = FUNCTIONS,
    ) -> None:
        if not isinstance(text, str):
            raise FormulaError(
                "not_text",
                "A formula must be text, such as 'a * x**2'; got {kind}.",
                kind=type(text).__name__,
            )
        if len(text) > MAX_LENGTH:
            raise FormulaError(
                "formula_too_long",
                "The formula has {length:,} characters; the limit is {limit:,}.",
                length=len(text),
                limit=MAX_LENGTH,
            )
        is_kept = len(text) <= _LONGEST_KEPT and not given and functions is FUNCTIONS
        parsed = _kept(text, frozenset(declared)) if is_kept else _parsed(text, declared, given, functions)
        self.text = text
        self.root, self.names, definitions = parsed
        self.definitions = dict(definitions)


def _parsed(
    text: str,
    declared: Collection[str],
    given: Mapping[str, Node] | None = None,
    functions: Mapping[str, Function] = FUNCTIONS,
) -> tuple[Node, tuple[str, ...], dict[str, Node]]:
    parser = _Parser(text, declared, dict(given or {}), functions)
    return parser.lines(), tuple(parser.free), parser.definitions


#: Each model that is made from another, as by a fit, a calibration or a chain, reads the same formula again.
_kept = lru_cache(maxsize=32)(_parsed)


class _Parser:
    def __init__(
        self, text: str, declared: Collection[str], given: dict[str, Node], functions: Mapping[str, Function]
    ) -> None:
        self.text = text
        self.declared = declared
        self.definitions = given
        self.functions = functions
        self.free: dict[str, None] = {}
        self.unused: str | None = None  # the last name defined, until it is used
        self.last_number = 0  # how many tokens were ahead of it
        self.ahead = [*self.tokens(), _Token("end", "", len(text))][::-1]

    def fail(self, token: _Token, code: str, *templates: LiteralString, **values: object) -> NoReturn:
        """Raise an error that points at `token`, whose text the templates may use."""
        line_start = self.text.rfind("\n", 0, token.start) + 1
        column = token.start - line_start
        line = self.text[line_start:].partition("\n")[0].replace("\t", " ")
        first = max(0, column - 60)
        raise FormulaError(
            code,
            "{problem} At line {line}, column {column}:\n  {excerpt}\n  {pointer}",
            problem=Note(code, *templates, text=token.text[:40], **values),
            line=self.text.count("\n", 0, token.start) + 1,
            column=column + 1,
            excerpt=line[first : column + 40],
            pointer="^".rjust(column - first + 1),
        )

    def tokens(self) -> Iterator[_Token]:
        opened: list[_Token] = []
        for match in _TOKEN.finditer(self.text):
            text = match[0]
            token = _Token("mark" if text in KEYWORDS else match.lastgroup or "", text, match.start())
            if text == "(":
                opened.append(token)
                if len(opened) > MAX_DEPTH:
                    cause = "Brackets nest past the limit of {limit}: name a part on its own line."
                    self.fail(token, "formula_too_deep", cause, limit=MAX_DEPTH)
            elif text == ")":
                if not opened:
                    self.fail(token, "unpaired_bracket", "This bracket was never opened.")
                opened.pop()
            if token.kind != "blank" and not (opened and text == "\n"):
                yield token
        if opened:
            self.fail(opened[-1], "unpaired_bracket", "This bracket is never closed.")

    def accept(self, text: str) -> bool:
        found = self.ahead[-1].text == text
        if found:
            self.ahead.pop()
        return found

    def unexpected(self, wanted: str) -> NoReturn:
        token = self.ahead[-1]
        remedies = [_HINTS[token.text]] if token.text in _HINTS else []
        if wanted == "an operator" and (token.kind in ("name", "number") or token.text == "("):
            remedies = ["Write a product with *."]
        if token.kind == "end":
            self.fail(token, "unexpected_end", "Expected {wanted}, not the end of the line.", wanted=wanted)
        self.fail(token, "unexpected_text", "Expected {wanted}, not {text!r}.", *remedies, wanted=wanted)

    def more_lines(self) -> bool:
        while len(self.ahead) > 1 and self.ahead[-1].kind == "end":
            self.ahead.pop()
        return len(self.ahead) > 1

    def lines(self) -> Node:
        if not self.more_lines():
            raise FormulaError(
                "empty_formula", "The formula is empty.", "Write an expression, such as 'a * x**2'."
            )
        while True:
            first = self.ahead[-1]
            defines = first.kind == "name" and self.ahead[-2].text == "="
            if defines:
                del self.ahead[-2:]
            value = self.expression()
            if self.ahead[-1].kind != "end":
                self.unexpected("an operator")
            if defines:
                if first.text in self.definitions or first.text in self.free or first.text in self.declared:
                    self.fail(
                        first, "name_taken", "{text!r} already has a meaning.", "Give this value a new name."
                    )
                self.definitions[first.text], self.unused = value, first.text
            elif self.unused and first.text in ("+", "-"):
                remedy = "To continue a line, put ( ) round both."
                self.fail(first, "dropped_line", "This line would drop {name!r}.", remedy, name=self.unused)
            if not self.more_lines():
                return value
            if not defines:
                remedy = "Name this one, or put ( ) round both."
                self.fail(first, "dropped_line", "Only the last line is the result.", remedy)

    def expression(self) -> Node:
        rules = [self.operation(TERNARY)]
        operand: Node | None = None
        while True:
            try:
                wanted = next(rules[-1]) if operand is None else rules[-1].send(operand)
            except StopIteration as finished:
                rules.pop()
                result: Node = finished.value
                if not rules:
                    return result
                operand = result
            else:
                rules.append(self.operation(wanted))
                operand = None

    def operation(self, loosest: int) -> _Rule:
        left = yield from self.operand()
        while (precedence := _PRECEDENCE.get(self.ahead[-1].text, 0)) >= loosest:
            if precedence == COMPARISON:
                left = yield from self.comparisons(as_number(left))
                continue
            token = self.ahead.pop()
            mark = token.text
            if mark == "%" and self.is_per_cent():
                remedy = "Write 0.05 for 5 %, and put a negative divisor in brackets."
                self.fail(token, "per_cent", "In a formula, % is the remainder.", remedy)
            right = yield SIGN if precedence == POWER else precedence + 1
            if mark in _ARITHMETIC:
                left = apply(_ARITHMETIC[mark], as_number(left), as_number(right))
            elif mark != "if":
                left = apply(mark, as_condition(left), as_condition(right))
            elif self.accept("else"):
                left = where(as_condition(right), as_number(left), as_number((yield TERNARY)))
            else:
                self.unexpected("'else'")
        return left

    def is_per_cent(self) -> bool:
        """Whether a % follows a number and comes before no plain divisor, as in `x + 5% - y`."""
        following = self.ahead[-1]
        return (
            self.last_number == len(self.ahead) + 1
            and following.text != "("
            and following.kind in ("mark", "end")
        )

    def comparisons(self, left: Node) -> _Rule:
        links = []
        while self.ahead[-1].text in _COMPARISONS:
            mark = self.ahead.pop().text
            right = as_number((yield SUM))
            links.append(apply(_COMPARISONS[mark], *((right, left) if ">" in mark else (left, right))))
            left = right
        return reduce(Node.__and__, links)

    def operand(self) -> _Rule:
        token = self.ahead[-1]
        if token.kind not in ("name", "number") and token.text not in ("(", "-", "+", "not"):
            self.unexpected("a number, a name or a bracket")
        self.ahead.pop()
        if token.kind == "number":
            if math.isinf(float(token.text)):
                self.fail(token, "number_too_large", "This number is too large: the limit is 1.8e308.")
            self.last_number = len(self.ahead)
            return constant(float(token.text))
        if token.kind == "name":
            return (yield from self.call(token)) if self.accept("(") else self.name(token.text)
        if token.text == "not":
            return ~as_condition((yield NOT))
        if token.text == "(":
            inner = yield TERNARY
            if not self.accept(")"):
                self.unexpected("an operator")
            return inner
        value = as_number((yield SIGN))
        if token.text == "+":
            return value
        return -value if value.number is None else constant(-value.number)

    def name(self, name: str) -> Node:
        if name == self.unused:
            self.unused = None
        if name in self.definitions:
            return self.definitions[name]
        if name == "pi" and name not in self.declared:
            return constant(math.pi)
        self.free[name] = None
        return symbol(name)

    def call(self, name: _Token) -> _Rule:
        function = self.functions.get(name.text)
        if function is None:
            near = nearest("log" if name.text == "ln" else name.text, self.functions)
            templates = "Unknown function {text!r}.", "The functions are {known:list}."
            self.fail(name, "unknown_function", *templates, nearest=near, known=sorted(self.functions))
        args = []
        while not self.accept(")"):
            args.append(as_number((yield TERNARY)))
            if not self.accept(",") and self.ahead[-1].text != ")":
                self.unexpected("an operator")
        if function.arity is None and len(args) < 2:
            self.fail(name, "argument_count", "{text} takes 2 or more arguments, not {n}.", n=len(args))
        if function.arity not in (None, len(args)):
            cause = "{text} takes {arity} argument{arity:plural}, not {n}."
            self.fail(name, "argument_count", cause, arity=function.arity, n=len(args))
        return function.build(*args)
