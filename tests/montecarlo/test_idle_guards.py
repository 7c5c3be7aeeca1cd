"""A long run leaves out the guards that no draw can reach, and no figure shows it."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_array_equal

import pozzolan as pz
from pozzolan.formula import walk
from pozzolan.formula.graph import apply, symbol
from pozzolan.formula.tape import decode
from pozzolan.montecarlo import idle_guards, plan
from pozzolan.montecarlo.problem import Problem
from pozzolan.montecarlo.run import simulate
from pozzolan.montecarlo.sampling import Sampling

MEP = pz.models.mortar_mep
KINDS = [pz.Normal, pz.LogNormal, lambda mean, sd: pz.Weibull(mean / sd, mean)]


@settings(max_examples=25)
@given(
    st.sampled_from(KINDS),
    st.sampled_from([0.3, 0.45, 0.6]),
    st.sampled_from([2.0, 3.0, 28.0, np.array([3.0, 28.0]), np.array([np.nan, 28.0])]),
    st.sampled_from([0.001, 0.02, 0.1, 0.5]),
)
def test_no_bit_changes(kind, w_c, age, cov):
    problem = Problem(MEP, {"w_c": kind(w_c, cov * w_c), "age": age, "fly_ash": pz.Normal(10, 10 * cov)})
    tables = []
    for long_run in (np.inf, 1):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(plan, "_LONG_RUN", long_run)
            tables.append(simulate(problem, Sampling(0, 0, 2048, (0.001, 0.5))).table)
    assert_array_equal(*tables)


def test_only_the_guards_within_reach_stay():
    def floors(ash):
        inputs = {"w_c": pz.Normal(0.45, 0.01), "age": 28, "fly_ash": pz.Normal(ash, 1)}
        body = plan.plan_for(Problem(pz.models.mortar_nlr, inputs), 2**22, plan.result_outputs).tapes[2]
        return [step.op for step in decode(body.code)].count("at_least")

    assert [floors(ash) for ash in (20, 6, [20, 6], [20, np.nan])] == [0, 1, 1, 1]


@pytest.mark.parametrize(
    "op",
    ["add", "sub", "mul", "div", "fma", "fms", "fnma", "at_least", "at_most", "square", "abs", "neg", "sqrt"],
)
def test_a_check_that_some_value_fails_is_never_idle(op):
    exact = {
        "fma": lambda a, b, c: a * b + c,
        "fms": lambda a, b, c: a * b - c,
        "fnma": lambda a, b, c: c - a * b,
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "div": np.divide,
        "neg": np.negative,
        "at_least": np.maximum,
        "at_most": np.minimum,
    }.get(op) or getattr(np, op)
    u, *names = map(symbol, "uabc"[: 1 + getattr(exact, "nin", 3)])
    value, generator, dropped = apply(op, *names) + 0.0 * u, np.random.default_rng(0), 0
    for _ in range(100):
        rows, limit = generator.uniform(-2, 3, (len(names), 3)), generator.uniform(-3, 3)
        checks = [value < limit, limit < value]
        with np.errstate(invalid="ignore"):
            found = exact(*np.meshgrid(*rows))
        shortcuts = idle_guards.Guards(checks, names, [u]).idle(list(rows), 1000)
        for check, holds in zip(
            idle_guards.without(checks, shortcuts), [found < limit, limit < found], strict=True
        ):
            if u not in walk([check]):
                dropped += 1
                assert holds.all()
    assert dropped
