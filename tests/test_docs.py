"""Every example in the README, the manual, the docstrings and examples/ runs, and prints what it shows.

A page's blocks share their variables and files. `python` and `sh` blocks only have to run. `pycon` blocks are
doctests, and `console` blocks are `$ pozzolan ...` lines, each followed by what a terminal shows. In both,
"..." stands for any text.
"""

import doctest
import importlib
import io
import pkgutil
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

import pozzolan as pz
from pozzolan.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
#: The manual shows our warnings at work, and Dask closes its sockets in its own time.
pytestmark = pytest.mark.filterwarnings("ignore::pozzolan.PozzolanWarning", "ignore::ResourceWarning")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "docs").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("COLUMNS", "110")
    yield tmp_path
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def blocks(page):
    return re.findall(
        r"^```(python|sh|pycon|console)\n(.*?)^```",
        page.read_text(encoding="utf-8"),
        re.MULTILINE | re.DOTALL,
    )


def run_python(code, namespace):
    exec(compile(code, "<the page>", "exec"), namespace)


def run_pycon(code, namespace):
    test = doctest.DocTestParser().get_doctest(code, {}, "the page", None, 0)
    test.globs, report = namespace, []
    doctest.DocTestRunner(optionflags=LOOSELY).run(test, out=report.append, clear_globs=False)
    assert not report, "".join(report)


def run_sh(code, _):
    command = f'pozzolan() {{ {shlex.quote(sys.executable)} -m pozzolan "$@"; }}; '
    for line in code.replace("\\\n", " ").splitlines():
        if line.startswith("pozzolan") and not line.startswith("pozzolan bench"):
            if sys.platform == "win32":
                pytest.skip("the page's commands are written for a POSIX shell")
            done = subprocess.run(["bash", "-c", command + line], capture_output=True, text=True)
            assert done.returncode == 0, f"{line}\n{done.stderr}"


class Stream(io.TextIOBase):
    def __init__(self, screen, is_terminal):
        self.write, self.isatty = screen.write, lambda: is_terminal


def run_console(code, _):
    for example in re.split(r"^\$ ", code.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        line, _, shown = example.partition("\n")
        screen = io.StringIO()
        with (
            redirect_stdout(Stream(screen, True)),
            redirect_stderr(Stream(screen, False)),
            pytest.raises(SystemExit),
        ):
            main(shlex.split(line)[1:])
        printed = screen.getvalue()
        assert doctest.OutputChecker().check_output(shown, printed, LOOSELY), f"$ {line}\n{printed}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_a_pages_examples_run_and_print_what_it_shows(page, folder):
    namespace = {"__name__": "__main__"}
    runners = {"python": run_python, "pycon": run_pycon, "sh": run_sh, "console": run_console}
    for language, code in blocks(page):
        runners[language](code, namespace)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda script: script.name)
def test_an_example_runs_and_shows_something(script, folder, capsys, monkeypatch):
    before = set(folder.rglob("*"))
    monkeypatch.setattr(sys, "argv", [script.name])
    runpy.run_path(f"examples/{script.name}", run_name="__main__")
    assert capsys.readouterr().out or set(folder.rglob("*")) > before


def test_the_docstrings_examples_give_what_they_show():
    names = [
        each.name
        for each in pkgutil.walk_packages(pz.__path__, "pozzolan.")
        if not re.search("__main__|jit", each.name)
    ]
    results = [doctest.testmod(importlib.import_module(name)) for name in ["pozzolan", *names]]
    assert sum(result.attempted for result in results) > 10
    assert sum(result.failed for result in results) == 0


def test_the_api_page_names_everything_public():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    public = [*pz.__all__, *(name for name in dir(pz.Model) if not name.startswith("_"))]
    assert [name for name in public if not re.search(rf"\b{name}\b", page)] == []
