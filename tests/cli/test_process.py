"""What shows only in a process of its own: pipes, a terminal, and what is imported."""

import os
import shlex
import subprocess
import sys
from unittest.mock import ANY

import polars as pl
import pytest

COMMAND = [sys.executable, "-m", "pozzolan"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal and signals")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")


def test_a_table_can_be_piped_in_and_out_under_any_locale():
    table = "mix;x\nMüller;1,5\n".encode("utf-16")
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run = subprocess.run([*COMMAND, "predict", "2*x", "-"], input=table, capture_output=True, env=locale)
    assert run.stdout.decode() == 'mix,x,prediction,note\nMüller,"1,5",3.0,\n'


def test_short_results_are_utf8_too_whatever_the_code_page(folder):
    (folder / "t.csv").write_text("x,σ\n1,2\n2,4\n3,7\n", encoding="utf-8")
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    run = subprocess.run([*COMMAND, "describe", "t.csv"], capture_output=True, env=narrow, check=True)
    assert "\nσ," in run.stdout.decode() and b"\r" not in run.stdout


def test_the_null_device_takes_a_result_and_shows_nothing(folder):
    run = subprocess.run([*COMMAND, "predict", "2*x", "x=1", "-o", os.devnull], capture_output=True)
    assert (run.returncode, run.stdout) == (0, b"")


def test_standard_input_is_not_overwritten_either(folder):
    with (folder / "mixes.csv").open() as mixes:
        run = subprocess.run(
            [*COMMAND, "predict", "mortar_nlr", "-", "-o", "mixes.csv"], stdin=mixes, capture_output=True
        )
    cause = b"open in another program" if os.name == "nt" else b"never overwritten"
    assert run.returncode == 1 and cause in run.stderr


def test_a_reader_that_stops_early_causes_no_complaint(folder):
    (folder / "long.csv").write_text("x\n" + "1\n" * 200_000)
    with subprocess.Popen(
        [*COMMAND, "predict", "2*x", "long.csv"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        assert run.stdout.readline() == b"x,prediction,note\n"
        run.stdout.close()
        assert run.stderr.read() == b"x: column 'x'\n"


@posix
def test_a_terminal_gets_a_table_in_which_cells_are_only_text(folder):
    (folder / "t.csv").write_text("name,x\n[red]A\x1b[2J,1.23456789\n")
    screen, terminal = os.openpty()
    subprocess.run(
        [*COMMAND, "predict", "2*x", "t.csv"], stdout=terminal, env=os.environ | {"TERM": "dumb"}, check=True
    )
    shown = os.read(screen, 4096).decode()
    os.close(screen), os.close(terminal)
    assert shown.split() == ["name", "x", "prediction", "note", "[red]A", "[2J", "1.23456789", "2.469"]


@pytest.mark.parametrize(
    "line",
    ["--help", "predict mortar_nlr w_c=0.5 age=28 fly_ash=20", "score mortar_nlr w_c=0.5 age=28 fly_ash=20"],
)
def test_help_and_one_mix_load_nothing_heavy(line):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *line.split()],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {entry.split("|")[-1].strip() for entry in run.stderr.splitlines()}
    assert "typer" in loaded and not loaded & {"polars", "scipy", "matplotlib", "pandas"}


def shell(line):
    command = shlex.join(COMMAND)
    return subprocess.run(line.replace("pozzolan", command), shell=True, capture_output=True, text=True)


@posix
@pytest.mark.parametrize("redirection", [">&-", pytest.param("> /dev/full", marks=linux)])
def test_standard_output_that_cannot_be_written_gives_one_message(folder, redirection):
    run = shell(f"pozzolan predict '2*age' mixes.csv {redirection}")
    assert (run.returncode, run.stderr.count("Error"), "Traceback" in run.stderr) == (1, 1, False)


@posix
def test_output_to_a_device_is_added_to_a_log(folder):
    (folder / "log.txt").write_text("old\n")
    shell("pozzolan predict '2*x' x=1 -o /dev/stdout >> log.txt")
    assert (folder / "log.txt").read_text() == "old\nx,prediction,note\n1.0,2.0,\n"


def test_parquet_with_a_damaged_page_gives_one_message(folder):
    pl.DataFrame({"x": [0.5 * row for row in range(40)]}).write_parquet(
        "t.parquet", compression="uncompressed"
    )
    content = (folder / "t.parquet").read_bytes()
    # The page's header counts its values: 40 is written as 0x50, and now it claims 26.
    (folder / "t.parquet").write_bytes(content.replace(b"\x2c\x15\x50", b"\x2c\x15\x34", 1))
    run = subprocess.run([*COMMAND, "predict", "2*x", "t.parquet"], capture_output=True, text=True)
    assert run.returncode == 1
    assert [line for line in run.stderr.splitlines() if not line.startswith("x: ")] == [ANY]
    assert "may be damaged" in run.stderr
