"""Under strain, each feature works or fails cleanly. POZZOLAN_STRAIN=1 adds the cases that need 10 GB or a minute."""

import gc
import itertools
import os
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import pozzolan as pz
from pozzolan.model import program_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc and Linux's resource limits")
IS_HEAVY = os.environ.get("POZZOLAN_STRAIN") == "1"
heavy = pytest.mark.skipif(not IS_HEAVY, reason="set POZZOLAN_STRAIN=1")

NLR = pz.models.mortar_nlr
MIX = {"w_c": pz.Normal(0.45, 0.02), "age": 28, "fly_ash": 20}
EXAMPLES = Path(__file__).parents[1] / "examples"
# What a child interpreter starts with.
PRELUDE = """
import os, resource, signal, sys, threading, time, warnings
import numpy as np, pozzolan as pz

nlr, mix = pz.models.mortar_nlr, {"w_c": pz.Normal(0.45, 0.02), "age": 28, "fly_ash": 20}
slow = pz.Model("sin(" * 150 + "x + y" + ")" * 150)
normals = {"x": pz.Normal(0, 1), "y": pz.Normal(0, 1)}
ages = np.linspace(1, 360, 10**5)

def lab(rows):
    w_c, age, ash = np.random.default_rng(0).uniform([0.3, 3, 0], [0.6, 90, 40], (rows, 3)).T
    return {"w_c": w_c, "age": age, "fly_ash": ash, "strength": nlr(w_c, age, ash) + np.sin(1e4 * age)}

def memory(field):
    [line] = [line for line in open("/proc/self/status") if line.startswith(field)]
    return 1024 * int(line.split()[1])
"""


@pytest.fixture
def child(python):
    return lambda code: python(f"{PRELUDE}\nif True:{code}")


@heavy
@pytest.mark.parametrize("given", ["digits", "np.broadcast_to(np.float32(1), size)", "out"])
def test_arrays_past_two_to_the_31(child, given):
    code = f"""
        size = 2**31 + 1001
        digits, out = np.zeros(size, np.int8), np.zeros(size, np.float32)
        digits[[0, 2**31, -1]] = out[[0, 2**31, -1]] = 3, 5, 7
        x = {given}
        places = [0, 1, 2**31 - 1, 2**31, -1]
        expected = 2 * x[places] + 1
        pz.Model("2*x + 1")(x, out=out)
        print(np.array_equal(out[places], expected), out.min() > 0)
    """
    assert child(code) == "True True"


@heavy
def test_rows_outside_are_counted_and_found_past_two_to_the_32(child):
    code = """
        x = np.zeros(2**32 + 10, np.int8)
        x[2**32 + 5] = 9
        nowhere = np.lib.stride_tricks.as_strided(np.zeros(1), x.shape, (0,))
        try:
            pz.Model("x", ranges={"x": (0, 1)})(x, out=nowhere, outside="raise")
        except pz.OutsideError as error:
            print(error)
    """
    message = child(code)
    assert message.startswith("1 of 4,294,967,306 rows")
    assert f"x = 9 is outside its range of 0 to 1 (row {2**32 + 5})" in message


@heavy
@pytest.mark.parametrize("method", ["sobol", "random", "lhs"])
def test_more_than_two_to_the_32_draws(method):
    n = 2**33 - 5
    result = pz.propagate(
        pz.Model("x"), {"x": pz.Uniform(0, 1)}, n, quantiles=0.3, below=0.9999, method=method
    )
    assert result.n == n
    assert result.outside_share == 0
    errors = result.stderr.to_dict()
    for name, truth in {"mean": 0.5, "std": 12**-0.5, "q30": 0.3, "probability": 0.9999}.items():
        assert abs(result.to_dict()[name] - truth) < 4 * errors[name] < 1e-4


@heavy
@pytest.mark.parametrize(
    ("w_c", "n", "rows"), [("0.45", 10**9, 1), ("np.linspace(0.4, 0.6, 10**6)", 1024, 10**6)]
)
def test_a_billion_draws_take_under_100_megabytes(child, w_c, n, rows):
    code = f"""
        mix["w_c"] = pz.Normal({w_c}, 0.02)
        before = memory("VmRSS")
        result = pz.propagate(nlr, mix, {n}, below=30)
        print(memory("VmHWM") - before, np.isfinite(result.mean).all())
    """
    growth, finite = child(code).split()
    figures = 13  # six estimates, their errors, and the share outside
    assert int(growth) - 8 * figures * rows < 100e6
    assert finite == "True"


def test_every_feature_gives_its_own_bits_among_many_python_threads():
    w_c, age = np.random.default_rng(0).uniform([0.3, 3], [0.6, 90], (60, 2)).T
    tests = {"w_c": w_c, "age": age, "strength": NLR(w_c, age, 20) + np.sin(age)}
    jobs = [
        lambda model: model.gradient(w_c, age, 20)["age"].tolist(),
        lambda model: model.check(w_c * 3, age, 20).notes.tolist(),
        lambda model: pz.propagate(model, MIX | {"age": pz.Gamma(28, 1)}).to_dict(),
        lambda model: pz.propagate(model, MIX | {"age": age}).quantile(0.05).tolist(),
        lambda model: pz.sensitivity(model, MIX, 2**12).to_dict(),
        lambda model: pz.shapley(model, MIX, 2**10).to_dict(),
        lambda model: pz.reliability(model, MIX, 20, rtol=0.1).probability,
        lambda model: (
            pz.optimize(model, "1/w_c", {"w_c": (0.3, 0.6)}, {"age": 28, "fly_ash": 20}, at_least=25).choice
        ),
        lambda model: pz.fit("a * age**b / w_c", tests, "strength", {"a": 1, "b": 0.3}).parameters,
        lambda model: pz.train("mep", tests, "strength", generations=5, folds=0).stages[0].formula,
    ]
    alone, unused = [job(NLR) for job in jobs], NLR.with_parameters()
    with ThreadPoolExecutor(3 * len(jobs)) as pool:
        assert list(pool.map(lambda job: job(unused), 3 * jobs)) == 3 * alone


def test_a_fork_works_while_another_thread_compiles(child):
    code = """
        from pozzolan.model import equation

        lower, inside = equation.lower, threading.Event()

        def stuck(*arguments):
            equation.lower = lower
            inside.set()
            time.sleep(100)

        equation.lower = stuck
        threading.Thread(target=pz.Model("x + 1"), args=[1.0], daemon=True).start()
        inside.wait()
        if os.fork() == 0:
            signal.alarm(20)
            os._exit(pz.Model("x + 2")(1.0) != 3)
        print(os.wait()[1])
    """
    assert child(code) == "0"


def test_a_fork_works_while_other_threads_compute(child):
    code = """
        def figures():
            return pz.Model("sqrt(x) + 1")(ages, threads=2).sum(), pz.propagate(nlr, mix, 2**18, threads=2).mean

        def toil():
            while not done:
                figures()

        expected, done, endings = figures(), False, []
        threads = [threading.Thread(target=toil) for _ in range(2)]
        for thread in threads:
            thread.start()
        for _ in range(10):
            if os.fork() == 0:
                signal.alarm(60)
                os._exit(figures() != expected)
            endings.append(os.wait()[1])
        done = True
        print(set(endings))
    """
    assert child(code) == "{0}"


@pytest.mark.parametrize(
    "work",
    [
        "nlr(0.5, ages, 20)",
        "pz.propagate(slow, normals, 2**36, progress=lambda share: time.sleep(0.001))",
        "pz.sensitivity(slow, normals, 2**30)",
        "pz.train('mep', lab(50), 'strength', generations=10**9)",
    ],
)
def test_python_exits_cleanly_while_a_daemon_thread_computes(child, work):
    code = f"""
        def toil():
            while True:
                {work}

        class Lingering:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)  # long enough for the thread to ask for the GIL

        pz.sensitivity, pz.train
        sys.modules["lingering"] = Lingering()
        threading.Thread(target=toil, daemon=True).start()
        time.sleep(0.2)
        print("leaving")
    """
    assert child(code) == "leaving"


LONG_CALLS = [
    "slow.gradient(np.broadcast_to(1.0, 10**8), 1)",
    "slow.check(np.broadcast_to(np.int8(1), 10**8), 1)",
    "pz.propagate(slow, normals, 2**36, rtol=1e-12)",
    "pz.propagate(slow, {'x': pz.Gamma(ages, 1), 'y': 0})",
    "pz.sensitivity(slow, normals, 2**30)",
    "pz.shapley(slow, normals, 2**30)",
    "pz.reliability(slow, normals, -0.1, rtol=1e-7, n=2**34)",
    "pz.optimize([slow] * 8, 'x', {'x': ages[:200].tolist(), 'y': (0, 1)}, scatter={'x': 1}, at_least=0)",
    "pz.fit('a*age**b/w_c + ' + 'sin(' * 150 + 'c*age' + ')' * 150, tests, 'strength', dict(a=1, b=1, c=1))",
    "pz.calibrate(nlr.then(pz.Model('s + ' + 'sin(' * 150 + 's' + ')' * 150)), tests, 'strength')",
    "pz.train('gep', tests, 'strength', generations=10**9)",
    "pz.train('ann', tests, 'strength', epochs=10**9, hidden=40)",
]


@pytest.mark.parametrize("delay", [0.1, pytest.param(1.5, marks=heavy)])
def test_ctrl_c_stops_every_long_call_within_a_second(child, delay):
    code = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        tests = lab(200_000)
        pz.sensitivity, pz.shapley, pz.reliability, pz.optimize, pz.fit, pz.calibrate, pz.train
        expected = pz.propagate(nlr, mix).mean
        for work in {LONG_CALLS}:
            due = time.monotonic() + {delay}
            threading.Timer({delay}, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                while True:
                    eval(work)
            except KeyboardInterrupt:
                if time.monotonic() - due > 1 or pz.propagate(nlr, mix).mean != expected:
                    print(work, time.monotonic() - due)
        print("all", flush=True)
        os._exit(0)  # Python may exit as interrupted once a KeyboardInterrupt has passed through eval
    """
    assert child(code) == "all"


def test_a_full_disk_leaves_the_old_file_and_no_draft(child, tmp_path):
    names = ["model.json", "scored.csv", "scored.parquet", "scored.xlsx"]
    for name in names:
        (tmp_path / name).write_text("old")
    code = f"""
        import runpy
        os.chdir({str(tmp_path)!r})
        sys.dont_write_bytecode, sys.stderr = True, sys.stdout
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        try:
            nlr.save("model.json")
        except OSError as error:
            print(error)
        for name in {names[1:]}:
            sys.argv[1:] = "predict", "mortar_nlr", {str(EXAMPLES / "mixes.csv")!r}, "-o", name
            try:
                runpy.run_module("pozzolan", run_name="__main__")
            except SystemExit as ending:
                assert ending.code
    """
    said = child(code)
    assert said.count("File too large") == len(names), said
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == dict.fromkeys(names, "old")


def test_a_memory_cap_raises_memory_error_or_does_with_fewer_threads(child):
    code = """
        expected = pz.propagate(nlr, mix, 2**20, threads=1).mean
        resource.setrlimit(resource.RLIMIT_AS, (memory("VmSize") + 40 * 2**20, -1))
        for work in [
            lambda: nlr(0.5, np.broadcast_to(28.0, 10**8), 20),
            lambda: nlr.check(0.5, np.broadcast_to(28.0, 10**8), 20),
            lambda: pz.propagate(nlr, mix, 10**8, keep=True),
            lambda: pz.propagate(nlr, mix, 10**8, quantiles=np.linspace(0.01, 0.99, 5000), threads=2),
        ]:
            try:
                work()
            except MemoryError:
                print("refused", end=" ")
        print(pz.propagate(nlr, mix, 2**20, threads=200).mean == expected)
    """
    assert child(code) == 4 * "refused " + "True"


def test_no_cap_on_memory_lets_a_worker_abort_the_process(child):
    """Under some caps, the threads' stacks could leave too little memory even to throw an exception."""
    code = """
        pz.propagate(nlr, mix, 2**20, threads=1)
        levels, statuses = np.linspace(0.01, 0.99, 5000), set()
        for room in range(40 * 2**20, 48 * 2**20, 2**19):
            if not (process := os.fork()):
                resource.setrlimit(resource.RLIMIT_AS, (memory("VmSize") + room, resource.RLIM_INFINITY))
                try:
                    pz.propagate(nlr, mix, 10**8, quantiles=levels, threads=2)
                except MemoryError:
                    pz.propagate(nlr, mix, 2**20, threads=200)
                    os._exit(0)
                os._exit(1)
            statuses.add(os.waitpid(process, 0)[1])
        print(statuses)
    """
    assert child(code) == "{0}"


def refused(call, *args, **options):
    try:
        call(*args, **options)
    except pz.PozzolanError:
        return
    pytest.fail("It was not refused.")


FACTORS = itertools.count()
# Each with how many times as long as a plain call it takes.
REPEATED = {
    "numbers": (1, lambda x, ages, out: NLR(x, age=28, fly_ash=20)),
    "arrays": (1, lambda x, ages, out: NLR(x, ages, 20, out=out, outside=x)),
    "converted arrays": (1, lambda x, ages, out: NLR(x, ages.astype(">i2"), 20)),
    "a table": (10, lambda x, ages, out: NLR({"w_c": x, "age": ages, "fly_ash": 20})),
    "a gradient": (10, lambda x, ages, out: NLR.gradient(x, ages, 20)),
    "a warning": (100, lambda x, ages, out: NLR(x, ages, 99)),
    "an error": (100, lambda x, ages, out: refused(NLR, x, 28, 99, outside="raise")),
    "propagate": (50, lambda x, ages, out: pz.propagate(NLR, MIX | {"w_c": x, "age": ages}, 64)),
    "a new model": (40, lambda x, ages, out: pz.Model(f"x * {next(FACTORS)}")(ages)),
}


@pytest.mark.parametrize("kind", REPEATED)
def test_calls_in_a_row_leave_nothing_behind(kind, python):
    """The counts are of a whole process, so they are taken in one that no other test has used."""
    python(f"import runpy; runpy.run_path({__file__!r})['assert_nothing_is_left']({kind!r})")


def assert_nothing_is_left(kind):
    cost, call = REPEATED[kind]
    arguments = float("0.5"), np.array([7.0, 28.0]), np.empty(2)
    watched = [*arguments, NLR, NLR._program(True), type(NLR)]
    calls = (10**6 if IS_HEAVY else 20_000) // cost
    program_of(pz.Model("x + 1"), True).body.warm(1e9)  # so that the translator is loaded beforehand

    def state_after(calls):
        for _ in range(calls):
            call(*arguments)
        # Python's cache of attribute look-ups keeps up to 4,096 names.
        (sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache)()
        gc.collect()
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        return [sys.getrefcount(each) for each in watched], sys.getallocatedblocks(), resident

    with warnings.catch_warnings(action="ignore", category=pz.OutsideWarning):
        references, blocks, resident = state_after(calls // 4)
        later_references, later_blocks, later_resident = state_after(calls)
    assert later_references == references
    assert later_blocks - blocks < calls // 2
    assert later_resident - resident < 2**21
