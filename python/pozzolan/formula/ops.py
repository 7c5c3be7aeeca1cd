"""The operations of the formula language, one record each.

The parser, the derivative, the lowering, the analyses and every export read these records, and keep no lists
of their own. tests/formula/test_ops.py checks each field against the engine's numbers.
"""

import math
import operator
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

from .graph import Node, Operand, apply, where

from .notation import (  # isort: skip
    AND, ATOM, COMPARISON, NOT, OR, POWER, PRODUCT, SIGN, SUM, TERNARY, Form, Spellings, called, fenced, infix,
)  # fmt: skip


class Sign(Enum):
    """How the sign of a result follows from the signs of the arguments."""

    ANY = auto()
    POSITIVE = auto()
    NOT_NEGATIVE = auto()
    #: These three are zero exactly where the argument is.
    SAME = auto()
    OPPOSITE = auto()
    MAGNITUDE = auto()
    SUM = auto()
    DIFFERENCE = auto()
    PRODUCT = auto()
    POWER = auto()
    #: The result is one of the last two arguments; or the larger of them.
    CHOICE = auto()
    LARGER = auto()


class Tail(Enum):
    """What a result may do as one argument goes to infinity."""

    #: Grow no faster than a power, or oscillate.
    POWER = auto()
    LOGARITHM = auto()
    #: Approach a limit as a power does.
    RECIPROCAL = auto()
    #: Approach a limit exponentially.
    SIGMOID = auto()
    #: Grow, or approach a limit, exponentially.
    EXPONENTIAL = auto()


class Kernel(NamedTuple):
    """The function of cpp/simd/ops.hpp that has the operation's name, and gives its value."""

    arity: int
    #: Rough time for a row, in additions. It decides when threads are worth waking.
    cost: int = 1
    #: A long function needs the registers, so it works from slot to slot.
    is_call: bool = False
    #: Whether the first two operands may change places.
    commutes: bool = False
    #: How many of the last operands are always scalars.
    scalars: int = 0
    #: The operands in which a NaN may fail to make the result NaN.
    drops_nan: tuple[int, ...] = ()


#: From the arguments, the quantities at whose zeros something happens.
Places: TypeAlias = Callable[..., Sequence[Node]]


def _nowhere(*args: Node) -> Sequence[Node]:
    return ()


class Operation(NamedTuple):
    #: None if the lowering builds the operation from others.
    kernel: Kernel | None
    #: From the result and the arguments, the slope in each argument. For a choice between the last two
    #: arguments, these are the conditions under which each is chosen.
    partials: Callable[..., Sequence[Operand]]
    sign: Sign
    #: One for each argument.
    tails: tuple[Tail, ...]
    spellings: Spellings
    #: The same function in Python, if IEEE 754 defines it to the last bit.
    exact: Callable[..., float] | None = None
    #: The arguments whose last bit can decide a branch, a domain or a pole.
    delicate: tuple[int, ...] = ()
    #: The domain: these quantities must not be negative.
    edges: Places = _nowhere
    #: Where the value is infinite, where it jumps, where the slope jumps, and where the slope is infinite.
    poles: Places = _nowhere
    jumps: Places = _nowhere
    kinks: Places = _nowhere
    cusps: Places = _nowhere

    @property
    def arity(self) -> int:
        return len(self.tails)


def _function(
    cost: int,
    slope: Callable[[Node, Node], Operand],
    sign: Sign,
    tail: Tail,
    spellings: Spellings,
    **places: Places,
) -> Operation:
    """A long function y = f(x), whose `slope` is written in x and y."""
    plain = Operation(Kernel(1, cost, is_call=True), lambda y, x: [slope(x, y)], sign, (tail,), spellings)
    return plain._replace(delicate=(0,), **places) if places else plain  # type: ignore[arg-type]


def _logarithm(slope: float, spellings: Spellings) -> Operation:
    return _function(
        24, lambda x, y: slope / x, Sign.ANY, Tail.LOGARITHM, spellings, edges=_at_0, poles=_at_0
    )


def _step(sign: Sign, jumps: Places, spellings: Spellings) -> Operation:
    return _function(4, lambda x, y: 0, sign, Tail.POWER, spellings, jumps=jumps)


def _rounding(jumps: Places, spellings: Spellings) -> Operation:
    return _step(Sign.ANY, jumps, spellings)._replace(kernel=Kernel(1))


def _condition(kernel: Kernel, spellings: Spellings) -> Operation:
    return Operation(kernel, lambda y, *args: [0] * len(args), Sign.ANY, _POWERS[: kernel.arity], spellings)


def _comparison(marks: str, names: str, commutes: bool = False) -> Operation:
    plain = _condition(
        Kernel(2, commutes=commutes, drops_nan=(0, 1)), infix(marks, names, COMPARISON, (SUM, SUM))
    )
    return plain._replace(delicate=(0, 1), jumps=_where_equal)


def _extreme(name: str, is_first: Callable[[Node, Node], Node], mark: str, sign: Sign) -> Operation:
    c = Form(f"isnan({{0}}) || {{0}} {mark} {{1}} ? {{0}} : {{1}}", TERNARY, (SIGN, SIGN))  # fmin drops a NaN
    spellings = called(
        name, 2, numpy=f"{name}imum", c=c, torch=f"{name}imum", sympy=name.title(),
        casadi=lambda m, a, b: m.if_else(m.logic_or(a <= b, b < a), getattr(m, f"f{name}")(a, b), math.nan),
    )  # fmt: skip
    return Operation(
        None, lambda y, a, b: _choice(is_first(a, b)), sign, _POWERS[:2], spellings, kinks=_where_equal
    )


def _choice(condition: Node) -> list[Node]:
    return [condition, ~condition]


def _at_0(x: Node) -> list[Node]:
    return [x]


def _at_ones(x: Node) -> list[Node]:
    return [1 - x, 1 + x]


def _at_whole_numbers(x: Node) -> list[Node]:
    return [apply("sin", math.pi * x)]


def _where_equal(a: Node, b: Node) -> list[Node]:
    return [a - b]


def _unless_zero(test: Node, value: Node) -> Node:
    return where(apply("eq", test, 0), 0, value)


def _power_partials(y: Node, base: Node, exponent: Node) -> list[Operand]:
    power, in_exponent = exponent.number, _unless_zero(y, y * apply("log", base))
    if power is None:
        return [_unless_zero(exponent, exponent * base ** (exponent - 1)), in_exponent]
    return [exponent * base ** (power - 1) if power else 0, in_exponent]


def _base_unless(is_safe: Callable[[float], bool]) -> Places:
    return lambda base, exponent: [] if exponent.number is not None and is_safe(exponent.number) else [base]


def _digamma(x: Node) -> Node:
    """Reflect a negative x, step up by 10, and use the asymptotic series in the Bernoulli numbers."""
    start = where(x < 0, 1 - x, x)
    inverse = 1 / (start + 10)
    series: Operand = 0.0
    for coefficient in (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12):
        series = (series + coefficient) * (inverse * inverse)
    positive = apply("log", start + 10) - sum((1 / (start + k) for k in range(10)), 0.5 * inverse + series)
    return where(x < 0, positive - math.pi / apply("tan", math.pi * (x - apply("round", x))), positive)


def _bracketed(name: str, latex: str, left: str, right: str, **others: Any) -> Spellings:
    """Spell a function that print shows as a pair of brackets."""
    return called(name, latex=Form(latex), mathml=Form(fenced("{0}", left, right)), **others)


def _log_spellings(base: int, excel: str) -> Spellings:
    latex, mathml = rf"\log_{{{{{base}}}}}\left({{0}}\right)", f"<msub><mi>log</mi><mn>{base}</mn></msub>"
    return called(
        f"log{base}", excel=excel, latex=latex, mathml=mathml + fenced("{0}"),
        sympy=lambda m, x: m.log(x, base), casadi="log10" if base == 10 else lambda m, x: m.log(x) / math.log(base),
    )  # fmt: skip


def _torch_gamma(torch: Any, x: Any) -> Any:
    """PyTorch has only the logarithm of the magnitude. At a negative whole number, this is 0 times infinity."""
    return torch.lgamma(x).exp() * torch.where(x < 0, torch.sign(x % 2 * (1 - x % 2)), 1)


def _casadi_normal_cdf(casadi: Any, x: Any) -> Any:
    """CasADi has no erfc, so the far tail takes Laplace's continued fraction."""
    fraction = -x
    for k in range(30, 0, -1):
        fraction = k / fraction - x
    tail = casadi.exp(-x * x / 2) / math.sqrt(math.tau) / fraction
    return casadi.if_else(x < -4, tail, (1 + casadi.erf(x / math.sqrt(2))) / 2)


_POWERS = (Tail.POWER,) * 3
_MINUS = Form("-{0}", SIGN, (ATOM,))

# fmt: off
OPERATIONS: dict[str, Operation] = {
    # Arithmetic
    "add": Operation(
        Kernel(2, commutes=True), lambda y, a, b: [1, 1], Sign.SUM, _POWERS[:2],
        infix("+ + + +", "add add Add plus", SUM, (SUM, PRODUCT)), operator.add),
    "sub": Operation(
        Kernel(2), lambda y, a, b: [1, -1], Sign.DIFFERENCE, _POWERS[:2],
        infix("- - - −", "subtract sub - minus", SUM, (SUM, PRODUCT), sympy=lambda m, a, b: a - b), operator.sub),
    "mul": Operation(
        Kernel(2, commutes=True), lambda y, a, b: [b, a], Sign.PRODUCT, _POWERS[:2],
        infix("* * * *", "multiply mul Mul times", PRODUCT, (PRODUCT, SIGN), formula="{0}*{1}",
              latex=Form(r"{0} \cdot {1}", PRODUCT, (PRODUCT, POWER)),
              mathml=Form("{0}<mo form='infix'>·</mo>{1}", PRODUCT, (PRODUCT, POWER))),
        operator.mul),
    "div": Operation(
        Kernel(2, cost=10), lambda y, a, b: [1 / b, -y / b], Sign.PRODUCT, (Tail.POWER, Tail.RECIPROCAL),
        infix("/ / / /", "divide div - rdivide", PRODUCT, (PRODUCT, SIGN), formula="{0}/{1}",
              sympy=lambda m, a, b: a / b, latex=Form(r"\frac{{{0}}}{{{1}}}", POWER),
              mathml=Form("<mfrac><mrow>{0}</mrow><mrow>{1}</mrow></mfrac>", POWER)),
        operator.truediv, delicate=(1,), poles=lambda a, b: [b]),
    "neg": Operation(
        Kernel(1), lambda y, x: [-1], Sign.OPPOSITE, _POWERS[:1],
        Spellings(Form("-{0}", SIGN, (POWER,)), _MINUS, _MINUS, _MINUS, Form("-{0}", SIGN, (PRODUCT,)),
                  Form("<mo form='prefix'>−</mo>{0}", SIGN, (PRODUCT,)),
                  "negative", "neg", lambda m, x: -x, lambda m, x: -x),
        operator.neg),
    "abs": Operation(
        Kernel(1), lambda y, x: [where(x < 0, -1, where(x > 0, 1, 0))], Sign.MAGNITUDE, _POWERS[:1],
        _bracketed("abs", r"\left|{0}\right|", "|", "|", numpy="absolute", c="fabs({0})", sympy="Abs", casadi="fabs"),
        abs, kinks=_at_0),

    # Powers and roots
    "pow": Operation(
        Kernel(2, 90, is_call=True, drops_nan=(0, 1)), _power_partials, Sign.POWER,
        (Tail.RECIPROCAL, Tail.EXPONENTIAL),
        # In Excel a minus sign binds tighter than ^, and ^ groups from the left.
        called("pow", 2, numpy="power", sympy="Pow", casadi="power", formula=Form("{0}**{1}", POWER, (ATOM, SIGN)),
               excel=Form("{0}^{1}", POWER, (ATOM, ATOM)), latex=Form("{{{0}}}^{{{1}}}", POWER, (ATOM,)),
               mathml=Form("<msup><mrow>{0}</mrow><mrow>{1}</mrow></msup>", POWER, (ATOM,))),
        delicate=(0, 1), edges=_base_unless(float.is_integer), poles=_base_unless(lambda power: power >= 0),
        cusps=_base_unless(lambda power: power >= 1)),
    "sqrt": Operation(
        Kernel(1, cost=16), lambda y, x: [0.5 / y], Sign.MAGNITUDE, _POWERS[:1],
        called("sqrt", latex=r"\sqrt{{{0}}}", mathml="<msqrt>{0}</msqrt>"),
        math.sqrt, delicate=(0,), edges=_at_0, cusps=_at_0),
    "cbrt": _function(
        24, lambda x, y: (1 / 3) / (y * y), Sign.SAME, Tail.POWER,
        called("cbrt", excel=Form("SIGN({0})*ABS({0})^(1/3)", PRODUCT), latex=r"\sqrt[3]{{{0}}}",
               mathml="<mroot><mrow>{0}</mrow><mn>3</mn></mroot>",
               torch=lambda m, x: m.copysign(m.abs(x) ** (1 / 3), x), sympy=lambda m, x: m.sign(x) * m.cbrt(m.Abs(x)),
               casadi=lambda m, x: m.copysign(m.fabs(x) ** (1 / 3), x)),
        cusps=_at_0),
    "hypot": Operation(
        Kernel(2, 24, is_call=True, drops_nan=(0, 1)),
        lambda y, a, b: [_unless_zero(y, a / y), _unless_zero(y, b / y)], Sign.NOT_NEGATIVE, _POWERS[:2],
        called("hypot", 2, excel="SQRT(SUMSQ({0},{1}))", sympy=lambda m, a, b: m.sqrt(a**2 + b**2)),
        kinks=lambda a, b: [apply("hypot", a, b)]),

    # Exponentials and logarithms. Excel lacks expm1 and log1p, so a small argument takes their series.
    "exp": _function(24, lambda x, y: y, Sign.POSITIVE, Tail.EXPONENTIAL, called("exp")),
    "expm1": _function(
        32, lambda x, y: apply("exp", x), Sign.SAME, Tail.EXPONENTIAL,
        called("expm1", excel=Form("IF(ABS({0})<1E-4,{0}*(1+{0}*(1/2+{0}/6)),EXP({0})-1)", ATOM, (ATOM,)),
               sympy=lambda m, x: m.exp(x) - 1)),
    "log": _logarithm(1, called("log", title="ln", excel="LN({0})")),
    "log2": _logarithm(math.log2(math.e), _log_spellings(2, "LOG({0},2)")),
    "log10": _logarithm(math.log10(math.e), _log_spellings(10, "LOG10({0})")),
    "log1p": _function(
        32, lambda x, y: 1 / (1 + x), Sign.SAME, Tail.LOGARITHM,
        called("log1p", excel=Form("IF(ABS({0})<1E-4,{0}*(1-{0}*(1/2-{0}/3)),LN(1+{0}))", ATOM, (ATOM,)),
               sympy=lambda m, x: m.log(1 + x)),
        edges=lambda x: [1 + x], poles=lambda x: [1 + x]),

    # Circular and hyperbolic functions
    "sin": _function(24, lambda x, y: apply("cos", x), Sign.ANY, Tail.POWER, called("sin")),
    "cos": _function(24, lambda x, y: -apply("sin", x), Sign.ANY, Tail.POWER, called("cos")),
    "tan": _function(
        32, lambda x, y: 1 + y * y, Sign.ANY, Tail.POWER, called("tan"), poles=lambda x: [apply("cos", x)]),
    "asin": _function(
        48, lambda x, y: 1 / apply("sqrt", (1 - x) * (1 + x)), Sign.SAME, Tail.POWER,
        called("asin", numpy="arcsin", title="arcsin"), edges=_at_ones, cusps=_at_ones),
    "acos": _function(
        48, lambda x, y: -1 / apply("sqrt", (1 - x) * (1 + x)), Sign.NOT_NEGATIVE, Tail.POWER,
        called("acos", numpy="arccos", title="arccos"), edges=_at_ones, cusps=_at_ones),
    "atan": _function(
        32, lambda x, y: 1 / (1 + x * x), Sign.SAME, Tail.RECIPROCAL, called("atan", numpy="arctan", title="arctan")),
    "atan2": Operation(
        Kernel(2, 40, is_call=True),
        lambda y, a, b: [b / (length := apply("hypot", a, b)) / length, -a / length / length],
        Sign.ANY, (Tail.RECIPROCAL, Tail.RECIPROCAL),
        # Excel takes x first, and has no angle for the origin.
        called("atan2", 2, numpy="arctan2",
               excel=Form("IF(AND({0}=0,{1}=0),0,ATAN2({1},{0}))", ATOM, (SUM, SUM))),
        delicate=(0,), jumps=lambda a, b: [a]),
    "sinh": _function(32, lambda x, y: apply("cosh", x), Sign.SAME, Tail.EXPONENTIAL, called("sinh")),
    "cosh": _function(32, lambda x, y: apply("sinh", x), Sign.POSITIVE, Tail.EXPONENTIAL, called("cosh")),
    "tanh": _function(  # a slope of 1 - y² would cancel
        32, lambda x, y: 4 * (tail := apply("exp", -2 * abs(x))) / (1 + tail) ** 2, Sign.SAME, Tail.SIGMOID,
        called("tanh")),

    # Special functions
    "erf": _function(
        64, lambda x, y: 2 / math.sqrt(math.pi) * apply("exp", -(x * x)), Sign.SAME, Tail.SIGMOID,
        called("erf", python="each(math.erf, {0})")),
    "normal_cdf": _function(
        64, lambda x, y: 1 / math.sqrt(math.tau) * apply("exp", -0.5 * (x * x)), Sign.POSITIVE, Tail.SIGMOID,
        called("normal_cdf", numpy="ndtr", title="Φ",
               c=Form("0.5 * erfc(-0.7071067811865476 * {0})", PRODUCT, (ATOM,)),
               python=Form("0.5 * each(math.erfc, -0.7071067811865476 * {0})", PRODUCT, (ATOM,)),
               excel="NORMSDIST({0})", latex=r"\Phi\left({0}\right)", casadi=_casadi_normal_cdf,
               torch=lambda m, x: m.erfc(-x / math.sqrt(2)) / 2, sympy=lambda m, x: m.erfc(-x / m.sqrt(2)) / 2)),
    "gamma": _function(
        120, lambda x, y: y * _digamma(x), Sign.ANY, Tail.EXPONENTIAL,
        called("gamma", title="Γ", c="tgamma({0})", latex=r"\Gamma\left({0}\right)",
               # Excel's own GAMMA has another name in a file than on the screen.
               excel=Form("IF({0}>0,EXP(GAMMALN({0})),IF({0}=INT({0}),NA(),PI()/SIN(PI()*{0})/EXP(GAMMALN(1-{0}))))",
                          ATOM, (ATOM,)),
               python="each(one_gamma, {0})", torch=_torch_gamma, casadi=None),
        poles=lambda x: [where(x < 0, apply("sin", math.pi * x) / math.pi, x)]),

    # Steps. A half rounds to the even neighbour, and a remainder has the sign of its divisor, as in numpy.
    "sign": _step(
        Sign.SAME, _at_0,
        called("sign", title="sgn", c=Form("{0} > 0 ? 1.0 : {0} < 0 ? -1.0 : fabs({0})", TERNARY, (SUM,)),
               torch=lambda m, x: m.where(m.isnan(x), x, m.sign(x)))),
    "floor": _rounding(
        _at_whole_numbers,
        _bracketed("floor", r"\left\lfloor {0}\right\rfloor ", "⌊", "⌋", excel="INT({0})")),
    "ceil": _rounding(
        _at_whole_numbers,
        _bracketed("ceil", r"\left\lceil {0}\right\rceil ", "⌈", "⌉", excel=Form("-INT(-{0})", SIGN, (ATOM,)),
                   sympy="ceiling")),
    "round": _rounding(
        lambda x: [apply("cos", math.pi * x)],
        called("round", numpy="rint", c="rint({0})", casadi=lambda m, x: x - m.remainder(x, 1),
               sympy=lambda m, x: m.floor(x + m.S.Half) - m.Piecewise((1, m.Eq(m.Mod(x, 2), m.S.Half)), (0, True)),
               excel=Form("IF(MOD({0},1)=0.5,2*ROUND({0}/2,0),ROUND({0},0))", ATOM, (PRODUCT,)))),
    "mod": Operation(
        Kernel(2, 24, is_call=True), lambda y, a, b: [1, apply("round", (y - a) / b)], Sign.ANY, _POWERS[:2],
        infix(r"% % \bmod mod", "remainder remainder Mod -", PRODUCT, (PRODUCT, POWER),
              python=Form("np.mod({0}, {1})"),
              casadi=lambda m, a, b: m.if_else(m.sign(b) * (rest := m.fmod(a, b)) < 0, rest + b, rest),
              c=Form("copysign(({0} < 0) != ({1} < 0) && fmod({0}, {1}) != 0"
                     " ? fmod({0}, {1}) + {1} : fmod({0}, {1}), {1})", ATOM, (SUM, PRODUCT)),
              excel=Form("MOD({0},{1})"), latex=Form(r"{0} \bmod {1}", COMPARISON, (POWER, POWER)),
              mathml=Form("{0}<mo form='infix'>mod</mo>{1}", COMPARISON, (POWER, POWER))),
        delicate=(0, 1), edges=lambda a, b: [abs(b)], jumps=lambda a, b: _at_whole_numbers(a / b)),

    # Conditions and choices. Excel's AND and OR would not stop at the first operand that settles the matter.
    "lt": _comparison("< < < &lt;", "less lt Lt lt"),
    "le": _comparison(r"<= <= \le ≤", "less_equal le Le le"),
    "eq": _comparison("== = = =", "equal eq Eq eq", commutes=True),
    "ne": _comparison(r"!= <> \ne ≠", "not_equal ne Ne ne", commutes=True),
    "and": _condition(
        Kernel(2, commutes=True),
        infix(r"and and \land ∧", "logical_and logical_and And logic_and", AND, (AND, NOT),
              python=Form("{0} & {1}", PRODUCT, (PRODUCT, ATOM)), c=Form("{0} && {1}", AND, (AND, COMPARISON)),
              excel=Form("IF({0},{1},FALSE)"))),
    "or": _condition(
        Kernel(2, commutes=True),
        infix(r"or or \lor ∨", "logical_or logical_or Or logic_or", OR, (OR, AND),
              python=Form("{0} | {1}", SUM, (SUM, PRODUCT)), c=Form("{0} || {1}", OR, (COMPARISON, COMPARISON)),
              excel=Form("IF({0},TRUE,{1})"))),
    "not": _condition(
        Kernel(1),
        called("not", formula=Form("not {0}", NOT, (NOT,)), c=Form("!{0}", SIGN, (ATOM,)),
               numpy="logical_not", torch="logical_not", sympy="Not", casadi="logic_not",
               latex=Form(r"\lnot {0}", NOT, (ATOM,)),
               mathml=Form("<mo>¬</mo>{0}", NOT, (ATOM,)))),
    "min": _extreme("min", operator.le, "<", Sign.CHOICE),
    "max": _extreme("max", operator.ge, ">", Sign.LARGER),
    "where": Operation(
        Kernel(3, drops_nan=(0, 1, 2)), lambda y, condition, a, b: [0, *_choice(condition)], Sign.CHOICE, _POWERS,
        called("where", 3, c=Form("{0} ? {1} : {2}", TERNARY, (OR, OR, TERNARY)),
               python="where({0}, {1}, {2})", excel="IF({0},{1},{2})", casadi="if_else",
               sympy=lambda m, condition, a, b: m.Piecewise((a, condition), (b, True)),
               latex=Form(r"\begin{{cases}} {1} & \text{{if }} {0} \\ {2} & \text{{otherwise}} \end{{cases}}", TERNARY),
               mathml=Form("<mrow><mo>{{</mo><mtable><mtr><mtd>{1}</mtd><mtd><mtext>if&#160;</mtext>{0}</mtd></mtr>"
                           "<mtr><mtd>{2}</mtd><mtd><mtext>otherwise</mtext></mtd></mtr></mtable></mrow>", TERNARY))),
}
# fmt: on
