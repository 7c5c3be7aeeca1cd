"""Commands on large files. Each side is a whole process, start-up included, as a user runs it."""

import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest

import pozzolan as pz

ROWS = 10**7
PANDAS = """
import sys, pandas
mixes = pandas.read_csv(sys.argv[1])
w, t, ash = (mixes[name].to_numpy() for name in ("w_c", "age", "fly_ash"))
mixes["prediction"] = 7.681 * w**-0.759 * t**0.235 + 0.62 * w**-0.872 * t**0.273 * ash**0.208
mixes.to_csv(sys.argv[2], index=False)
"""
#: What an expert writes for one file whose faults are known. None of it checks a unit, a limit or a row.
READ = """
import sys, polars as pl
source, result = sys.argv[1:]
if source.endswith(".csv"):
    mixes = pl.scan_csv(source, null_values=["n/a", "lost"], truncate_ragged_lines=True)
else:
    mixes = pl.read_excel(source).lazy() if source.endswith(".xlsx") else pl.scan_parquet(source)
w, t, ash = map(pl.col, ("w_c", "age", "fly_ash"))
prediction = 7.681 * w**-0.759 * t**0.235 + 0.62 * w**-0.872 * t**0.273 * ash**0.208
"""
SCRIPTS = {
    "predict mortar_nlr": """
mixes = mixes.with_columns(prediction=prediction)
mixes.sink_csv(result) if result.endswith(".csv") else mixes.sink_parquet(result)
""",
    "evaluate mortar_nlr": """
error = prediction - pl.col("strength")
mixes.select(rmse=(error**2).mean().sqrt(), mae=error.abs().mean(), mbe=error.mean()).sink_csv(result)
""",
    "describe": """
numbers = mixes.select(pl.selectors.numeric()).collect()
pl.concat([numbers.select(pl.all().skew()), numbers.select(pl.all().kurtosis())])
numbers.describe().write_csv(result)
""",
    "split --group mix": """
share = pl.col("mix").hash(0) % 100
sets = pl.when(share < 70).then(pl.lit("training")).when(share < 85).then(pl.lit("testing"))
mixes.with_columns(set=sets.otherwise(pl.lit("validating"))).sink_csv(result)
""",
}
POLARS = "import sys, polars; polars.read_parquet(sys.argv[1]).write_parquet(sys.argv[2])"
POLARS_STREAMING = "import sys, polars; polars.scan_parquet(sys.argv[1]).sink_parquet(sys.argv[2])"


#: The peers, the target and the number of rounds.
RACES = {
    ".csv": ({"pandas with numpy": PANDAS}, 5, 1),
    ".parquet": ({"polars copying": POLARS, "polars streaming": POLARS_STREAMING}, 1 / 1.5, 7),
}


def write_mixes(path, rows, rounded=True):
    random = np.random.default_rng(0)
    mixes = pl.DataFrame(
        {
            "w_c": random.uniform(0.3, 0.7, rows),
            "age": random.choice([3, 7, 14, 28, 56, 90], rows),
            "fly_ash": random.uniform(0, 40, rows),
        }
    )
    if rounded:
        mixes = mixes.with_columns(pl.col("w_c").round(3), pl.col("fly_ash").round(1))
    (mixes.write_csv if path.suffix == ".csv" else mixes.write_parquet)(path)
    return path


def write_tests(path, rows, kind):
    """Write a laboratory's records: few distinct mixes, and "text", "wide" or "faulty" beside them."""
    random, row = np.random.default_rng(1), pl.int_range(rows, eager=True)
    choices = {"w_c": np.arange(36, 60) / 100, "age": [3, 7, 28, 90], "fly_ash": [0, 10, 20, 30]}
    mixes = {name: random.choice(values, rows) for name, values in choices.items()}
    strength = pz.models.mortar_nlr(**mixes) * random.normal(1, 0.1, rows)
    tests = pl.DataFrame(mixes | {"strength": strength.round(1)})
    if kind == "text":
        remarks = pl.Series([None, "ok", "cracked, capped again"])[random.integers(0, 3, rows)]
        tests = tests.with_columns(
            sample="S-" + row.cast(str), mix="M" + (row // 6).cast(str), remarks=remarks
        )
    elif kind == "wide":
        tests = tests.hstack(pl.DataFrame(random.uniform(0, 100, (rows, 300)).round(2)))
    elif kind == "faulty":
        words = pl.Series(["n/a", "lost", None])[random.integers(0, 3, rows)]
        for name in ("w_c", "age", "strength"):
            tests = tests.with_columns(
                tests[name].cast(str).zip_with(pl.Series(random.random(rows) > 0.15), words)
            )
    getattr(tests, {".csv": "write_csv", ".xlsx": "write_excel", ".parquet": "write_parquet"}[path.suffix])(
        path
    )
    return path


def python(*arguments, result=None):
    """Return a function that runs Python, onto a `result` that is not there yet."""

    def run():
        if result:
            result.unlink(missing_ok=True)
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    return run


@pytest.mark.parametrize(("suffix", "rounded"), [(".csv", True), (".parquet", True), (".parquet", False)])
def test_predict_a_large_file(race, tmp_path, suffix, rounded):
    peers, target, rounds = RACES[suffix]
    mixes, result = write_mixes(tmp_path / f"mixes{suffix}", ROWS, rounded), tmp_path / f"result{suffix}"
    ours = python("-m", "pozzolan", "predict", "mortar_nlr", mixes, "-o", result, result=result)
    theirs = {name: python("-c", code, mixes, result, result=result) for name, code in peers.items()}
    case = f"10⁷ rows of {suffix}, {'rounded' if rounded else 'all digits'}"
    race("pozzolan predict", case, ours, theirs, target=target, rounds=rounds)


def test_score_a_large_file(race, tmp_path):
    mixes, result = write_mixes(tmp_path / "mixes.parquet", ROWS), tmp_path / "result.parquet"
    ours, predict = (
        python("-m", "pozzolan", command, "mortar_nlr", mixes, *options, "-o", result, result=result)
        for command, *options in (["score", "--scatter", "w_c=0.02", "--below", "30"], ["predict"])
    )
    race("pozzolan score", "10⁷ rows of .parquet", ours, {"our own predict": predict}, target=1 / 5, rounds=3)


def test_predict_a_workbook(race, tmp_path):
    mixes, result = tmp_path / "mixes.xlsx", tmp_path / "result.csv"
    pl.read_csv(write_mixes(tmp_path / "mixes.csv", 100_000)).write_excel(mixes)
    ours = python("-m", "pozzolan", "predict", "mortar_nlr", mixes, "-o", result, result=result)
    pandas = python("-c", PANDAS.replace("read_csv", "read_excel"), mixes, result, result=result)
    race(
        "pozzolan predict", "10⁵ rows of .xlsx", ours, {"pandas with openpyxl": pandas}, target=1.5, rounds=3
    )


@pytest.mark.parametrize(
    ("command", "rows", "kind", "suffix"),
    [
        ("predict mortar_nlr", 40, "text", ".csv"),
        ("predict mortar_nlr", 10**6, "text", ".csv"),
        ("predict mortar_nlr", 10**6, "faulty", ".csv"),
        ("predict mortar_nlr", 20_000, "wide", ".csv"),
        ("predict mortar_nlr", 10**6, "text", ".parquet"),
        ("predict mortar_nlr", 50_000, "wide", ".parquet"),
        ("predict mortar_nlr", 30_000, "text", ".xlsx"),
        ("evaluate mortar_nlr", 10**6, "text", ".csv"),
        ("describe", 10**6, "text", ".csv"),
        ("split --group mix", 10**6, "text", ".csv"),
    ],
)
def test_a_command_beside_a_script_that_checks_nothing(race, tmp_path, command, rows, kind, suffix):
    tests = write_tests(tmp_path / f"tests{suffix}", rows, kind)
    result = tmp_path / ("result.parquet" if suffix == ".parquet" else "result.csv")
    ours = python("-m", "pozzolan", *command.split(), tests, "-o", result, result=result)
    script = python("-c", READ + SCRIPTS[command], tests, result, result=result)
    case = f"{command.split()[0]}, {rows:,} {kind} rows of {suffix}"
    race("Lab files", case, ours, {"polars": script}, rounds=3)


def test_read_tests(race, tmp_path):
    path = write_tests(tmp_path / "tests.csv", 10**6, "text")
    peers = {"polars, to numpy": lambda: [column.to_numpy() for column in pl.read_csv(path)]}
    race("Python calls", "read_tests, 10⁶ text rows of .csv", lambda: pz.read_tests(path), peers, rounds=3)


def test_score_a_frame(race, tmp_path):
    mixes, nlr = pl.read_parquet(write_mixes(tmp_path / "mixes.parquet", 300_000)), pz.models.mortar_nlr
    inputs = {name: mixes[name].to_numpy() for name in mixes.columns}
    inputs["w_c"] = pz.Normal(inputs["w_c"], 0.02)
    race(
        "Python calls",
        "score, 3 × 10⁵ rows of polars",
        lambda: pz.score(nlr, mixes, scatter={"w_c": 0.02}, below=30),
        {"propagate on its arrays": lambda: pz.propagate(nlr, inputs, below=30)},
        rounds=3,
    )


@pytest.mark.parametrize("command", ["predict mortar_nlr", "evaluate mortar_nlr"])
def test_time_is_linear_in_the_columns(race, tmp_path, command):
    def run(width, repeats):
        others = np.random.default_rng(0).uniform(20, 50, (40, width)).round(1)
        mixes = pl.read_csv(write_mixes(path := tmp_path / f"{width}.csv", 40))
        mixes.hstack(pl.DataFrame(others).rename({"column_0": "strength"})).write_csv(path)
        once = python("-m", "pozzolan", *command.split(), path)
        return lambda: [once() for _ in range(repeats)]

    quarters = {"4,000 columns, four times": run(4000, 4)}
    race(f"pozzolan {command.split()[0]}", "16,000 columns", run(16_000, 1), quarters, target=0.9, rounds=1)


@pytest.mark.parametrize(
    "arguments",
    [
        "--help",
        "predict mortar_nlr w_c=0.5 age=28 fly_ash=20",
        "score mortar_nlr w_c=0.5 age=28 fly_ash=20 --scatter w_c=0.02",
    ],
)
def test_start_up(race, arguments):
    limit = {"the limit": lambda: time.sleep(0.4)}
    race("Start-up", arguments.split()[0], python("-m", "pozzolan", *arguments.split()), limit, target=1)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_memory_does_not_grow_with_the_file(tmp_path, suffix):
    report = "import atexit, sys\n"
    report += "atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr))\n"
    report += "import pozzolan.__main__"
    peaks = []
    for rows in (ROWS, 3 * ROWS):
        mixes = write_mixes(tmp_path / f"mixes{suffix}", rows)
        command = [sys.executable, "-c", report, "predict", "mortar_nlr", mixes]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
            run.stdout.read(1 << 20)
            time.sleep(4)  # the worst case: a reader that stalls, so that every buffer fills
            while run.stdout.read(1 << 24):
                pass
            peaks.append(int(run.stderr.read().split(b"VmHWM:")[1].split()[0]) // 1024)
        assert run.returncode == 0
    print(f"Peak memory on {suffix}: {peaks[0]} MB for 10⁷ rows, {peaks[1]} MB for 3 × 10⁷")
    assert peaks[1] < 1.25 * peaks[0]
