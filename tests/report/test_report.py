import base64
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest

import pozzolan as pz
from pozzolan.report import write_report
from pozzolan.report.conditions import in_words
from pozzolan.report.markup import figure_text

NLR = pz.models.mortar_nlr
MIXES = {
    "w_c": [0.5, 0.4, 45, 0.6, 0.45, 0.35, 0.55],
    "age": [28, 7, 28, 90, 28, 3, 56],
    "fly_ash": [20, 0, 0, 2, 30, 10, 0],
}
TESTS = MIXES | {"fc": [43.7, 35.0, 30.0, 48.0, np.nan, 38.0, 41.0]}
HOSTILE = "</style></title><script>alert(1)</script><img src=x onerror=alert(1)> $\\frac{ 強度"


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.markup, self.text, self.tags, self.rows, self.in_cell = markup, "", [], [], False
        self.feed(markup)

    def handle_starttag(self, name, attributes):
        self.tags.append((name, dict(attributes)))
        if name == "tr":
            self.rows.append([])
        elif name in ("td", "th"):
            self.rows[-1].append("")
            self.in_cell = True

    def handle_endtag(self, name):
        self.in_cell &= name not in ("td", "th")

    def handle_data(self, text):
        self.text += text
        if self.in_cell:
            self.rows[-1][-1] += text

    def row(self, start):
        return next(row[1:] for row in self.rows if row[0].startswith(start))


@pytest.fixture
def page(tmp_path):
    def written(model, columns, **options):
        write_report(model, columns, tmp_path / "report.html", **options)
        return Page((tmp_path / "report.html").read_text(encoding="utf-8"))

    return written


def test_the_figures_are_the_librarys_own(page):
    report = page(NLR, TESTS, target="fc", below=30, scatter={"w_c": 0.02}, seed=7, source="/home/me/lab.csv")
    rows = pd.DataFrame(TESTS).drop([2, 4])
    assert report.row("Root mean square") == [f"{pz.metrics(rows['fc'], NLR(rows))['rmse']:.3g}"]
    spread = pz.propagate(NLR, {"w_c": pz.Normal(0.5, 0.02), "age": 28, "fly_ash": 20}, below=30, seed=7)
    figures = [33.7, spread.quantile(0.05), spread.quantile(0.95), 100 * spread.probability]
    assert [float(cell) for cell in report.row("1")[4:8]] == pytest.approx(figures, abs=0.15)
    for fact in (
        NLR.stages[0].source,
        "0.24 to 1.2",
        "Seed: 7",
        pz.__version__,
        "under-predicts these tests",
    ):
        assert fact in report.text
    assert "lab.csv" in report.text and "/home/me" not in report.markup


def test_a_row_outside_validity_gets_its_reason_and_no_figure(page):
    report = page(NLR, MIXES, below=30)
    assert report.row("3")[3:] == ["–", "–", "–", "–", "1"]
    assert "w_c = 45 is outside its range" in report.text and "overrates small doses" in report.text
    assert "6 of 7" in report.text


def test_a_page_is_the_same_each_time_and_from_any_kind_of_table(page):
    table = {name: np.array(values, float) for name, values in MIXES.items()}
    assert len({page(NLR, kind(table)).markup for kind in (dict, pd.DataFrame, pl.DataFrame)}) == 1


def test_a_model_shown_with_its_own_tests_leads_with_its_held_out_error(page):
    tests = pd.DataFrame(TESTS).drop([2, 4])
    tests = pd.concat([tests, tests.assign(age=14, fc=tests["fc"] - 2)])
    model = pz.calibrate(NLR, tests, target="fc")
    report, held_out = page(model, tests, target="fc"), model.report["metrics"]["held_out"]
    assert f"{held_out['rmse']:.3g} MPaRMSE with mixes held out" in report.text
    assert f"{figure_text(held_out['r2'], 3)}R² with mixes held out" in report.text
    assert "overstates its accuracy" in report.text
    # The error is given whole, and the cautions on the tested spans are a column.
    row = int(re.search(r"\(row (\d+)\), nine tests in ten", report.text)[1])
    spread = pz.propagate(model, tests.iloc[row - 1][list(MIXES)].to_dict())
    assert f"from {spread.quantile(0.05):.3g} to {spread.quantile(0.95):.3g} MPa" in report.text
    assert "0.35 to 0.6" in report.row("w_c") and "w_c <" not in report.text

    new = tests.assign(w_c=tests["w_c"] + 0.01)
    rmse = pz.metrics(new["fc"], model(new))["rmse"]
    assert f"{rmse:.3g} MPaRMSE on 10 new tests" in page(model, pd.concat([tests, new]), target="fc").text


def test_a_chosen_mix_is_shown_with_its_demands_and_limits(page):
    best = pz.optimize(NLR, "1/w_c", {"w_c": (0.35, 0.6)}, {"age": 28, "fly_ash": 20}, at_least=28)
    report = page(NLR, None, mix=best)
    assert report.row("w_c") == [f"{best.choice['w_c']:.5g}", "ratio", "chosen"]
    assert report.row("strength")[:2] == ["mortar_nlr", "at least 28 MPa"]
    assert "strength ≥ 28" in report.text and "1 of 1" in report.text


def test_a_network_is_summarised_and_a_process_keeps_its_mixes_to_itself(page):
    rng = np.random.default_rng(0)
    tests = {"w_c": rng.uniform(0.3, 0.7, 30), "plant": np.tile(["North", "South"], 15)}
    tests["fc"] = 20 / tests["w_c"] + 5 * (tests["plant"] == "North") + rng.normal(size=30)
    options = {"categories": ["plant"], "folds": 0}
    network = page(pz.train("ann", tests, "fc", hidden=2, **options), tests, target="fc")
    assert "2 logistic units on 2 inputs, with 9 weights" in network.text
    assert network.row("plant") == ["North, South"] * 2 and network.row("2")[1] == "South"
    process = page(pz.train("gp", tests, "fc", **options), {"w_c": [0.5], "plant": ["North"]})
    assert "Gaussian process" in process.text and not {"pre", "math"} & {name for name, _ in process.tags}


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("0 < x < 5", "x is above 0 and below 5"),
        ("x == 0 and (y > -1 or y != z)", "x is 0 and (y is above -1 or not z)"),
        ("abs(x - 15*y**2) < 0.3", "the size of x - 15 × y^2 is below 0.3"),
        ("x >= 0.6*y", "x is at least 0.6 × y"),
    ],
)
def test_a_condition_is_put_in_words(condition, words):
    assert in_words(condition) == words


def test_users_text_stays_text_and_the_page_needs_nothing_else(page):
    labels = dict.fromkeys(("name", "output", "unit", "description", "source"), HOSTILE)
    model = pz.Model("2*x", units={"x": HOSTILE}, cautions={"x > 0": HOSTILE}, error=0.1, **labels)
    table = {"x": range(1, 7), "y": range(2, 14, 2), HOSTILE: HOSTILE}
    report = page(model, table, target="y", title=HOSTILE, notes=[HOSTILE])
    assert report.row("1")[1] == HOSTILE
    assert not {"script", "link", "iframe", "a"} & {name for name, _ in report.tags}
    pictures = [attributes["src"] for name, attributes in report.tags if name == "img"]
    assert len(pictures) >= 3
    for picture in pictures:
        drawing = ElementTree.fromstring(base64.b64decode(picture.removeprefix("data:image/svg+xml;base64,")))
        assert HOSTILE in "".join(drawing.itertext())


@pytest.mark.parametrize(
    ("model", "columns", "says"),
    [
        (NLR, {"w_c": [45], "age": 28, "fly_ash": 0, "fc": 30}, "0 of 1"),
        (NLR, {"w_c": 0.5, "age": 28, "fly_ash": 0, "fc": 30}, "1 of 1"),
        (pz.Model("0*x"), {"x": [1, 2], "fc": [0, 0]}, "states no limits"),
        (pz.Model("x"), {"x": range(1500), "fc": np.nan}, "first 1,000 of 1,500"),
        (pz.models.mortar_m5p.then(pz.models.flexural_hill), TESTS, "goes into flexural_hill"),
    ],
)
def test_an_unusual_table_or_model_still_gets_a_true_page(page, model, columns, says):
    text = page(model, columns, target="fc").text
    assert says in text and not re.search(r"\b(nan|None)\b", text)


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"wc": [0.5], "age": [28], "fly_ash": [0]}, {}, "no column 'w_c'"),
        (MIXES, {"target": "fc"}, "no column 'fc'"),
        (MIXES | {"age": [28, 7]}, {}, "age"),
        (MIXES, {"scatter": {"wc": 0.02}}, "Did you mean 'w_c'"),
        (dict.fromkeys(MIXES, ()), {}, "with rows"),
        (None, {"mix": {"w_c": 0.5}}, "must be a result of pz.optimize"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_file(tmp_path, columns, options, cause):
    with pytest.raises(pz.PozzolanError, match=cause):
        write_report(NLR, columns, tmp_path / "report.html", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_every_picture_and_equation_within_the_pages_width(page, tmp_path):
    probe = """<script>onload = () => document.title = [
        [...document.images].every(each => each.naturalWidth > 0),
        document.querySelector("msup").getBoundingClientRect().height > 0,
        [...document.querySelectorAll("html, .wide, .equation")].every(x => x.scrollWidth <= x.clientWidth),
    ]</script>"""
    terms = " + ".join(f"0.1234567*w_c**{power}*age*fly_ash" for power in range(2, 9))
    model = pz.Model(f"40/(1 + exp(-({terms})))", error=0.1)
    markup = page(model, TESTS, target="fc", below=30).markup
    (tmp_path / "probe.html").write_text(markup.replace("<head>", f"<head>{probe}"), encoding="utf-8")
    flags = [
        "--headless",
        "--no-sandbox",
        "--window-size=1000,800",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    command = ["chromium", *flags, "--dump-dom", (tmp_path / "probe.html").as_uri()]
    assert (
        "<title>true,true,true</title>"
        in subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    )


@pytest.mark.parametrize(("value", "text"), [(999.7, "1000"), (12345.6, "12346"), (-0.12345, "−0.123")])
def test_a_rounded_figure_keeps_its_whole_part(value, text):
    assert figure_text(value, 3) == text
