"""Print how near each catalogue kernel runs to the hardware's limits: `python benchmarks/limits.py`.

In cache, on one thread, the limit is the busier of the divider and the FMA ports. On 10⁷ rows it is the time
to read as many columns and write a new result, on all threads.
"""

from collections import Counter
from functools import partial

import numpy as np

import pozzolan as pz
from pozzolan.bench.array_peers import valid_rows
from pozzolan.bench.timing import Contender
from pozzolan.formula.tape import assemble, decode

IN_CACHE, IN_MEMORY = 2**13, 10**7
#: What each operation asks of the FMA ports, counted in cpp/simd for AVX-512.
PRODUCTS = {
    "mul": 1,
    "square": 1,
    "fma": 1,
    "fms": 1,
    "fnma": 1,
    "exp": 10,
    "exp2_sum": 7,
    "log2_head": 2,
    "log_tail": 9,
    "cbrt": 16,
}


def nanoseconds(model, columns, **options):
    contender = Contender(partial(model, *columns, **options))
    return min(contender.time() for _ in range(5)) / len(columns[0]) * 1e9


def throughput(step, chains=8, depth=12):
    """Time one instruction, in many chains that do not wait for one another."""
    terms = [f"(x + {k})" for k in range(chains)]
    for level in range(depth):
        terms = [step.format(term, 1 + level / 100) for term in terms]
    model = pz.Model(" + ".join(terms))
    return nanoseconds(model, [np.full(IN_CACHE, 1.5)], threads=1, outside="extrapolate") / (chains * depth)


product, division, root = map(throughput, ["({}*x + {})", "({1}/{0})", "sqrt({})"])
print(f"ns a row: FMA {product:.4f}, division {division:.3f}, square root {root:.3f}")
print(f"{'':24}{'in cache':>9}{'limit':>7}  {'set by':8}{'10⁷ rows':>9}{'limit':>7}")
for name, model in pz.models.items():
    ops = Counter(
        step.op for step in decode(assemble([model._chain.result(True)], model._chain.symbols).code)
    )
    limits = {
        "FMA": product * sum(ops[op] * count for op, count in PRODUCTS.items()),
        "divider": division * ops["div"] + root * ops["sqrt"],
    }
    busier, columns = max(limits, key=limits.get), valid_rows(model, IN_MEMORY)
    cached = nanoseconds(model, valid_rows(model, IN_CACHE), threads=1)
    streamed, copying = nanoseconds(model, columns), nanoseconds(pz.Model("+".join(model.inputs)), columns)
    print(f"{name:24}{cached:9.2f}{limits[busier]:7.2f}  {busier:8}{streamed:9.2f}{copying:7.2f}")
