"""Every example in the README, the manual, the docstrings and examples/ runs."""

import doctest
import importlib
import pkgutil
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pozzolan as pz

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
#: The manual shows our warnings at work, and Dask closes its sockets in its own time.
pytestmark = pytest.mark.filterwarnings("ignore::pozzolan.PozzolanWarning", "ignore::ResourceWarning")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "docs").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    yield tmp_path
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def blocks(page):
    return re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_a_pages_examples_run(page, folder):
    namespace = {"__name__": "__main__"}
    command = f'pozzolan() {{ {shlex.quote(sys.executable)} -m pozzolan "$@"; }}; '
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("pozzolan") and not line.startswith("pozzolan bench"):
                done = subprocess.run(["bash", "-c", command + line], capture_output=True, text=True)
                assert done.returncode == 0, f"{line}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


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
        if not re.search("__main__|native", each.name)
    ]
    results = [doctest.testmod(importlib.import_module(name)) for name in ["pozzolan", *names]]
    assert sum(result.attempted for result in results) > 10
    assert sum(result.failed for result in results) == 0


def test_the_api_page_names_everything_public():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    public = [*pz.__all__, *(name for name in dir(pz.Model) if not name.startswith("_"))]
    assert [name for name in public if not re.search(rf"\b{name}\b", page)] == []
