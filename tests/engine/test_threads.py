import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal

import pozzolan as pz
from pozzolan.machine import cpu_quota

AGES = np.linspace(1, 360, 300_001)
# With `out`, since Windows starts threads of its own for the timer that releases a freed result.
COUNT_THREADS = """
import psutil, numpy as np, pozzolan as pz
threads = psutil.Process().num_threads
long_call = lambda **options: pz.models.mortar_nlr(0.5, np.full(10**6, 28.0), 20, out=np.empty(10**6), **options)
"""


def strengths(threads=None):
    return pz.models.mortar_nlr(0.5, AGES, AGES / 10, threads=threads)


@pytest.mark.parametrize("threads", [2, 7, 1000])
def test_threads_do_not_change_a_bit(threads):
    assert_array_equal(strengths(threads), strengths(1))


def test_many_python_threads_may_share_a_new_model():
    def work(k):
        x = np.arange(k, k + 50_000.0)
        return (
            np.array_equal(model(x, 2.0), x * x + 2)
            and pz.propagate(model, {"x": pz.Normal(0, 1), "y": 2}).mean
        )

    model = pz.Model("x*x + y")
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(work, range(64))) == {work(0)} != {False}


@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"}.intersection(multiprocessing.get_all_start_methods()))
)
def test_a_child_process_can_use_threads(method):
    expected = strengths(2)
    with multiprocessing.get_context(method).Pool(2) as pool:
        result = pool.apply_async(pz.models.mortar_nlr, (0.5, AGES, AGES / 10), {"threads": 3})
        assert_array_equal(result.get(120), expected)


def test_small_inputs_start_no_thread(python):
    code = """
before = threads()
for _ in range(100):
    pz.models.mortar_nlr(0.5, np.full(200, 28.0), 20, threads=4)
small = threads() - before
long_call(threads=4)
print(small, threads() - before)
"""
    assert python(COUNT_THREADS + code) == "0 3"


@pytest.mark.skipif(not hasattr(psutil.Process, "cpu_affinity"), reason="macOS has no affinity")
def test_the_pool_respects_affinity(python):
    code = """
psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])
before = threads()
long_call()
print(threads() - before, pz.info()["threads"])
"""
    assert python(COUNT_THREADS + code, POZZOLAN_THREADS="") == "0 1"


@pytest.mark.parametrize(
    "work",
    [
        "slow(np.broadcast_to(1.0, 10**8))",
        "pz.propagate(slow, {'x': pz.Normal(0, 1)}, n=2**36)",
        "pz.propagate(slow, {'x': pz.Normal(np.zeros(10**5), 1)}, n=2**15)",
        "pz.propagate(slow, {'x': pz.Normal(np.zeros(100), 1)}, n=2**34)",
    ],
)
def test_ctrl_c_stops_long_work_within_a_second(python, work):
    code = f"""
        import signal, threading, time, numpy as np, pozzolan as pz
        slow = pz.Model("sin(" * 150 + "x" + ")" * 150)
        def interrupt():
            global sent
            sent = time.monotonic()
            signal.raise_signal(signal.SIGINT)
        threading.Timer(0.3, interrupt).start()
        try:
            {work}
        except KeyboardInterrupt:
            print(time.monotonic() - sent, slow(0.0))
    """
    seconds, still_works = map(float, python(code).split())
    assert seconds < 1
    assert still_works == 0


def test_the_environment_chooses_the_instruction_set(python):
    plainest = pz.info()["available"][-1]
    assert python("import pozzolan; print(pozzolan.info()['isa'])", POZZOLAN_ISA=plainest) == plainest
    assert "Unset POZZOLAN_ISA" in python(
        "import pozzolan; pozzolan.info()", check=False, POZZOLAN_ISA="sse9"
    )


def test_importing_loads_numpy_and_the_core_alone(python):
    code = """
        import sys, pozzolan as pz
        pz.propagate(pz.models.mortar_nlr, {"w_c": pz.Normal(0.45, 0.02), "age": 28, "fly_ash": 20})
        print({"scipy", "polars", "pandas", "rich", "typer", "matplotlib", "iced_x86"}.intersection(sys.modules))
    """
    assert python(code) == "set()"


@pytest.mark.parametrize(
    ("ours", "openmp", "expected"), [("", "1", "0 1"), ("", "1,4", "0 1"), ("3", "1", "2 3")]
)
def test_the_default_obeys_openmp_unless_our_own_variable_is_set(python, ours, openmp, expected):
    code = """
before = threads()
long_call()
print(threads() - before, pz.info()["threads"])
"""
    assert python(COUNT_THREADS + code, POZZOLAN_THREADS=ours, OMP_NUM_THREADS=openmp) == expected


@pytest.mark.parametrize("imports", ["threadpoolctl, pozzolan", "pozzolan, threadpoolctl"])
def test_the_default_obeys_threadpoolctl_whichever_is_imported_first(python, imports):
    pytest.importorskip("threadpoolctl")
    code = f"""import {imports}
{COUNT_THREADS}
before, default = threads(), pz.info()["threads"]
with threadpoolctl.threadpool_limits(1):
    long_call()
    [ours] = [each for each in threadpoolctl.threadpool_info() if each["internal_api"] == "pozzolan"]
    print(threads() - before, pz.info()["threads"], ours["num_threads"])
print(pz.info()["threads"] == default)
"""
    assert python(code, POZZOLAN_THREADS="", OMP_NUM_THREADS="").split() == ["0", "1", "1", "True"]


@pytest.mark.skipif(os.name != "posix", reason="names files as only Linux's cgroups do")
@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, np.inf),
        ("0::/a/b:c", {"a/cpu.max": "200000 100000", "a/b:c/cpu.max": "400000 100000"}, 2),
        (
            "5:cpuset:/\n3:cpu,cpuacct:/docker/1",
            {"cpu/cpu.cfs_quota_us": "50", "cpu/cpu.cfs_period_us": "100"},
            0.5,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, np.inf),
        ("", {}, np.inf),
    ],
)
def test_a_cgroups_quota_is_read_in_both_versions(tmp_path, membership, files, quota):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(str(tmp_path / "membership"), str(tmp_path)) == quota


def test_a_quota_caps_the_default(monkeypatch):
    from pozzolan import machine

    before = pz.info()["threads"]
    with monkeypatch.context() as patch:
        patch.setattr(machine, "_QUOTA", 0.5)
        machine._limit_threads(64)
        capped = pz.info()["threads"]
    machine._limit_threads(before)
    assert capped == int(os.environ.get("POZZOLAN_THREADS") or 1)
