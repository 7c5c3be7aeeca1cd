"""Write the C++ that the build derives from the formula compiler: `generate.py FOLDER`."""

import math
import sys
from importlib.util import find_spec
from pathlib import Path
from statistics import NormalDist
from types import ModuleType
from typing import NamedTuple

import numpy as np

PACKAGE = Path(__file__).resolve().parents[1] / "python" / "pozzolan"

# These two packages import the core, which does not exist yet. The modules used here do not need it.
for package, folder in (("pozzolan", PACKAGE), ("pozzolan.model", PACKAGE / "model")):
    sys.modules[package] = ModuleType(package)
    sys.modules[package].__path__ = [str(folder)]
# Nor may an editable install stand in for them.
sys.meta_path[:] = [finder for finder in sys.meta_path if "Redirecting" not in type(finder).__name__]

from pozzolan.formula import lowering  # noqa: E402
from pozzolan.formula.instructions import INSTRUCTIONS, KERNELS, PIECEWISE_CUBICS, TABLE_OPERATIONS  # noqa: E402
from pozzolan.formula.screening import screened  # noqa: E402
from pozzolan.formula.tape import WIDTH, Tape, assemble, decode  # noqa: E402
from pozzolan.model.chain import Chain  # noqa: E402
from pozzolan.model.file import read_stages  # noqa: E402

SOBOL_DIMENSIONS = 1024
# A kernel takes its constants as data, so any number may stand in for those that the core would compute.
lowering.engine_value = lambda node: 0.7


def function(op: str) -> str:
    return f"{op}_" if op in ("and", "or", "not") else op


def vectors_for(op: str) -> str:
    """How many vectors a long function takes at a time: enough to hide its latency, if they fit the registers."""
    if op in ("exp", "exp_scaled", "exp2_sum", "log2_head", "log_tail"):  # tables keep these short
        return "kRegisters / 8"
    return "kRegisters / 4" if KERNELS[op].cost <= 24 else "4"


def cases(calls: bool) -> str:
    """Write the `switch` of the long functions, or that of the interpreter."""
    lines = []
    for opcode, (op, form) in enumerate(INSTRUCTIONS):
        if KERNELS[op].is_call != calls:
            continue
        read = {
            k: f"{'SLOT' if place == 'v' else 'SCALAR'}({k})" for k, place in enumerate(form) if place != "a"
        }
        if op in TABLE_OPERATIONS:
            read[1] = "TABLE(1).numbers" if op in PIECEWISE_CUBICS else "TABLE(1)"
        if op in PIECEWISE_CUBICS:
            body = f"{op}(slots[step.target], rows, {', '.join(read.values())});"
        elif calls:
            body = f"CALL({vectors_for(op)}, {op}, {', '.join(read.values())});"
        else:
            operands = [f"x{k}.at<1>(i * kLanes)" if k in read else "held[i]" for k in range(len(form))]
            body = "".join(f"const auto x{k} = {source}; " for k, source in read.items())
            body += f"HOLD({function(op)}({', '.join(operands)}));"
        lines.append(f"case {opcode}: {{ {body} break; }}")
    return "\n".join(lines)


def cases_on_numbers() -> str:
    return "\n".join(
        f"case {opcode}: return ON_NUMBERS({op}({', '.join(f'x[{k}]' for k in range(len(form)))}));"
        for opcode, (op, form) in enumerate(INSTRUCTIONS)
        if KERNELS[op].is_call and op not in (*TABLE_OPERATIONS, *PIECEWISE_CUBICS)
    )


def catalogue_tapes() -> list[Tape]:
    tapes = {}
    for file in sorted((PACKAGE / "catalogue").glob("*.json")):
        chain = Chain(read_stages(file.read_text(encoding="utf-8")))
        guarded, bare = [chain.result(True)], [chain.result(False)]
        for outputs in (guarded, bare, screened(guarded) or guarded):
            tape = assemble(outputs, chain.symbols)
            tapes[tuple(tape.code)] = tape
    return list(tapes.values())


class Statement(NamedTuple):
    name: str
    op: str
    arguments: list[str]
    stage: int


def statements(tape: Tape) -> tuple[list[Statement], str]:
    """Name each step's result, and return the output's name too.

    Each long function starts a stage, unless it has the arguments of another. Arithmetic runs as early as it can.
    """
    names = {k: f"x{k}" for k in range(tape.columns)}
    found: dict[str, Statement] = {}
    stages: dict[tuple[str, ...], int] = {}
    for index, (op, form, target, operands) in enumerate(decode(tape.code)):
        arguments = [
            f"t{index - 1}" if place == "a" else names[k] if place == "v" else f"R(s[{k}])"
            for place, k in zip(form, operands, strict=True)
        ]
        if KERNELS[op].is_call:
            stage = stages.setdefault(tuple(arguments), len(stages))
        else:
            stage = max([found[each].stage for each in arguments if each in found], default=0)
        names[target] = f"t{index}"
        found[names[target]] = Statement(names[target], op, arguments, stage)
    return list(found.values()), names[tape.columns]


def fused_formula(name: str, tape: Tape) -> str:
    """Write a Formula of cpp/engine/fused.cpp. Its slots are the columns, the output, and what stages pass on."""
    steps, output = statements(tape)
    stage_of = {step.name: step.stage for step in steps}
    passed_on = [x for step in steps for x in step.arguments if stage_of.get(x, step.stage) < step.stage]
    stored = dict.fromkeys([*(f"x{k}" for k in range(tape.columns)), output, *passed_on])
    slots = {each: k for k, each in enumerate(stored)}
    stages = [""] * (stage_of[output] + 1)  # with no `const`, which keeps GCC's vectors out of registers
    for result, op, arguments, stage in steps:
        values = [f"read({slots[x]})" if x in slots and stage_of.get(x) != stage else x for x in arguments]
        stages[stage] += f"      auto {result} = {function(op)}({', '.join(values)});\n"
        if result in slots:
            stages[stage] += f"      write({slots[result]}, R({result}));\n"
    body = "".join(
        f"    if constexpr (Stage == {k} || Stage == kAllStages) {{\n{lines}    }}\n"
        for k, lines in enumerate(stages)
    )
    is_screened = any(step.op == "watch" for step in steps)
    is_arithmetic = not any(KERNELS[step.op].is_call for step in steps)
    # Many columns leave no registers for more vectors.
    vectors = "2" if is_arithmetic or tape.columns > 4 else "kRegisters / 8"
    return f"""struct {name} {{
  static constexpr int columns = {tape.columns}, slots = {len(slots)}, constants = {len(tape.constants)};
  static constexpr int stages = {len(stages)}, vectors = {vectors};
  static constexpr bool is_screened = {int(is_screened)}, is_arithmetic = {int(is_arithmetic)};
  template <int Stage, class R>
  POZZOLAN_INLINE static void run(auto read, auto write, const double* s, [[maybe_unused]] Watch& watch) {{
{body}  }}
}};"""


def fused_kernels(tapes: list[Tape]) -> str:
    formulas = [fused_formula(f"Formula{index}", tape) for index, tape in enumerate(tapes)]
    entries = [f"{{run_fused<Formula{index}>, run_fused_row<Formula{index}>}}" for index in range(len(tapes))]
    return "\n".join([*formulas, f"constexpr Fused kFused[] = {braces(entries)};"])


def fused_code(tapes: list[Tape]) -> str:
    lines = []
    for index, tape in enumerate(tapes):
        rows = [[*row[:2], braces(row[2:])] for row in np.reshape(tape.code, (-1, WIDTH))]
        lines.append(f"constexpr Instruction kCode{index}[] = {braces(map(braces, rows))};")
    entries = [f"{{{tape.columns}, kCode{index}}}" for index, tape in enumerate(tapes)]
    return "\n".join([*lines, f"constexpr FusedCode kFusedCode[] = {braces(entries)};"])


def sobol_directions() -> str:
    """Extend Joe and Kuo's initial numbers to 32 a dimension, each with its bits reversed."""
    scipy = Path(find_spec("scipy").origin).parent
    with np.load(scipy / "stats" / "_sobol_direction_numbers.npz") as data:
        polynomials, initial = (
            data["poly"][:SOBOL_DIMENSIONS].tolist(),
            data["vinit"][:SOBOL_DIMENSIONS].tolist(),
        )
    rows = []
    for polynomial, numbers in zip(polynomials, initial, strict=True):
        degree = polynomial.bit_length() - 1
        m = numbers[:degree] or [1] * 32
        while len(m) < 32:
            following = m[-degree]
            for back in range(1, degree + 1):
                following ^= (polynomial >> (degree - back) & 1) * m[-back] << back
            m.append(following)
        rows.append(braces(int(f"{number:0{k + 1}b}"[::-1], 2) for k, number in enumerate(m)))
    return ",\n".join(rows)


def interpolant(quantile, points, probabilities) -> str:
    """Write the coefficients of polynomials, one a line, through the quantiles at each column of `points`.

    Rounded quantiles and plain arithmetic give every build the same table, whatever its libraries.
    """
    terms = [np.array([round(quantile(p) * 2**36) / 2**36 for p in each]) for each in probabilities.tolist()]
    degree = len(terms) - 1
    # Newton's divided differences, and then his form of the polynomial multiplied out.
    for order in range(1, degree + 1):
        for k in range(degree, order - 1, -1):
            terms[k] = (terms[k] - terms[k - 1]) / (points[k] - points[k - order])
    for order in range(degree - 1, -1, -1):
        for k in range(order, degree):
            terms[k] = terms[k] - points[order] * terms[k + 1]
    return ",\n".join(", ".join(map(float.hex, line)) for line in np.transpose(terms).tolist())


def tail_cubics(quantile) -> str:
    """Fit a cubic in p to each 64th of an octave of probability, from 2^-63 on, near Chebyshev's points."""
    octaves, cells = np.divmod(np.arange(4096), 64)
    points = np.array([np.ldexp(64 + cells + k / 128, octaves - 69) for k in (5, 40, 88, 123)])
    return interpolant(quantile, points, np.minimum(points, 0.75))  # no draw falls in the cells beyond


def eighths(quantile) -> list[str]:
    """Fit a polynomial to each eighth of probability but the first and the last: see sampling/sobol.cpp."""
    fits = []
    for eighth, terms in enumerate((12, 9, 8, 8, 9, 11), start=1):
        nodes = np.round(1.5 + np.cos((np.arange(terms)[:, None] + 0.5) * np.pi / terms) / 2, 3)
        fits.append(braces([interpolant(quantile, nodes, (eighth + nodes - 1) / 8)]))
    return fits


def quantile_tables() -> str:
    normal = NormalDist().inv_cdf

    def gumbel(p: float) -> float:
        return math.log(-math.log1p(-p))

    tables = {
        "kNormalQuantiles[]": [tail_cubics(lambda p: normal(p) if p < 0.5 else 0)],
        "kGumbelQuantiles[]": [tail_cubics(gumbel), tail_cubics(lambda p: math.log(-math.log(p)))],
        "kNormalEighths[][12]": eighths(normal),
        "kGumbelEighths[][12]": eighths(gumbel),
    }
    return "\n".join(
        f"alignas(64) extern const double {name} = {braces(parts)};" for name, parts in tables.items()
    )


def braces(items) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tapes = catalogue_tapes()
    for name, text in {
        "instructions.inc": cases(calls=False),
        "calls.inc": cases(calls=True),
        "fused_kernels.inc": fused_kernels(tapes),
        "fused_code.inc": fused_code(tapes),
        "on_numbers.inc": cases_on_numbers(),
        "normal_quantiles.inc": quantile_tables(),
        "sobol_directions.inc": sobol_directions(),
    }.items():
        file, text = folder / name, f"// Written by tools/generate.py.\n{text}\n"
        if not file.exists() or file.read_text() != text:  # spare the compiler
            file.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
