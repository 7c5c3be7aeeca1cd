import csv
import io
import os
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from pozzolan.cli import main

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out, newline="")))

    def column(self, title):
        return [float(row[title]) if row[title] else None for row in self.rows]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with the example tables in it."""
    for table in EXAMPLES.glob("*.csv"):
        shutil.copy(table, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def pozzolan(folder, capfd):
    """Run a command line, after writing each keyword's text to the .csv file of that name."""

    def run(line, **tables):
        for name, text in tables.items():
            (folder / f"{name}.csv").write_text(text, encoding="utf-8")
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line.replace("\\", "/") if os.name == "nt" else line))
        return Run(stop.value.code, *capfd.readouterr())

    return run
