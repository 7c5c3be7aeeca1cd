"""The headline cases here and in another Python, timed in turn: `platforms.py wine python.exe`."""

import subprocess
import sys
from contextlib import ExitStack
from functools import partial

import pozzolan as pz
from pozzolan.bench import HEADLINE_MODELS
from pozzolan.bench.array_peers import valid_rows
from pozzolan.bench.sampling_peers import Case, scattered_rows
from pozzolan.bench.timing import Contender, duration_text

ROUNDS = 5
#: The other platform may take this many times as long.
TARGET = 1.25


def arrays(case, rows):
    return partial(case.model, *valid_rows(case.model, rows))


def draws(case, count):
    inputs = dict(zip(case.model.inputs, map(pz.Normal, case.means, case.sds), strict=True))
    return partial(pz.propagate, case.model, inputs, count, below=case.below)


def uncertain_rows(case, rows):
    return partial(pz.propagate, case.model, scattered_rows(case, rows)[1], below=case.below)


CASES = {
    f"{name}, {size:,} {unit}": partial(kind, Case.of(pz.models[name]), size)
    for name in HEADLINE_MODELS
    for kind, size, unit in [
        (arrays, 10**4, "rows"),
        (arrays, 10**7, "rows"),
        (draws, 2**22, "draws"),
        (uncertain_rows, 10**5, "uncertain rows"),
    ]
}


def serve():
    """Answer each case's name on standard input with the seconds that it takes."""
    current = None
    for line in sys.stdin:
        if line != current:
            current, contender = line, Contender(CASES[line.strip()]())
        print(contender.time(), flush=True)


def seconds(server, label):
    print(label, file=server.stdin, flush=True)
    return float(server.stdout.readline())


def compare(other):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        servers = [
            stack.enter_context(subprocess.Popen([*python, __file__], **pipes))
            for python in ([sys.executable], other)
        ]
        print(f"{'':36}{'here':>10}{'there':>10}  ratio")
        for label in CASES:
            rounds = [[seconds(server, label) for server in servers] for _ in range(ROUNDS)]
            here, there = map(min, zip(*rounds, strict=True))
            verdict = "" if there <= TARGET * here else f"  over {TARGET}"
            times = f"{duration_text(here):>10}{duration_text(there):>10}"
            print(f"{label:36}{times}{there / here:7.2f}{verdict}", flush=True)


if __name__ == "__main__":
    compare(sys.argv[1:]) if sys.argv[1:] else serve()
