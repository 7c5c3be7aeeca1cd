import json

import numpy as np
import polars as pl
import pytest
from pytest import approx

import pozzolan as pz

NLR = pz.models.mortar_nlr


@pytest.fixture
def lab(folder):
    """The example tests, which also lie in sheet.csv as a lab might keep them."""
    lab = pl.read_csv("lab.csv")
    psi = pl.col("strength") / 0.006894757293168
    sheet = lab.select(
        pl.col("mix").alias("Mix"),
        pl.col("w_c").alias("W/C"),
        (pl.col("age") * 24).alias("Age (h)"),
        pl.col("fly_ash").alias("Fly ash (%)"),
        *((psi * share).alias(f"Cube {n} (psi)") for n, share in enumerate((0.97, 1.01, 1.02), 1)),
    )
    text = sheet.write_csv(separator=";", decimal_comma=True)
    means = ";".join(f"{mean:.2f}".replace(".", ",") for mean in sheet.drop("Mix").mean().row(0))
    (folder / "sheet.csv").write_text(f"Mortar tests\n\n{text}M99;0,5;72;0;;;\nMean;{means}\n")
    return lab


def test_describe_gives_the_statistics_of_the_tests_alone(pozzolan, lab):
    rows = {row["column"]: row for row in pozzolan("describe sheet.csv").rows}
    assert (rows["W/C"]["count"], rows["Cube 1 (psi)"]["missing"]) == ("41", "1")
    assert float(rows["Age (h)"]["mean"]) == approx((lab["age"].sum() * 24 + 72) / 41)
    assert pozzolan("describe lab.csv --correlations").column("strength")[1] == approx(
        np.corrcoef(lab["age"], lab["strength"])[0, 1]
    )


def test_evaluate_ranks_models_by_the_library_s_metrics(pozzolan, lab):
    run = pozzolan("evaluate mortar_nlr mortar_mep sheet.csv")
    assert [row["model"] for row in run.rows] == ["mortar_mep", "mortar_nlr"]
    assert run.column("rmse")[1] == approx(pz.metrics(lab["strength"], NLR(lab))["rmse"])
    assert "Left out 2 of 42 rows" in run.err and "row 44: 'Cube 1 (psi)' has no value" in run.err


def test_calibrating_to_a_sheet_equals_calibrating_to_the_clean_tests(pozzolan, lab):
    run = pozzolan("calibrate mortar_nlr sheet.csv --group mix -o lab.json")
    expected = pz.calibrate(NLR, lab, target="strength", group="mix")
    assert pz.load("lab.json").parameters == approx(expected.parameters, rel=1e-6)
    assert run.column("rmse") == approx([scores["rmse"] for scores in expected.report["metrics"].values()])
    assert pozzolan("predict lab.json w_c=0.5 age=28 fly_ash=20").column("prediction") == [
        approx(expected(0.5, 28, 20))
    ]


def test_a_fitted_formula_keeps_the_units_of_its_table(pozzolan):
    run = pozzolan(
        "calibrate 'a * cs**b' t.csv --target split --parameter a=1 --parameter b=1 -o m.json --json",
        t="CS (MPa),Split (MPa)\n"
        + "".join(f"{cs},{0.3 * cs**0.7 + (-1) ** cs * 1e-9}\n" for cs in range(20, 28)),
    )
    assert json.loads(run.out)["parameters"]["b"]["value"] == approx(0.7)
    assert pozzolan("predict m.json u.csv", u="cs (kPa)\n25000\n").column("prediction") == [
        approx(0.3 * 25**0.7)
    ]


def test_training_takes_neither_replicates_nor_row_numbers_for_inputs(pozzolan, lab):
    lab.with_row_index("No").with_columns((pl.col("strength") / 7).alias("Flexural (MPa)")).write_csv(
        "more.csv"
    )
    for table in ("more.csv", "sheet.csv"):
        assert pozzolan(f"train m5p {table} -o tree.json").status == 0
        assert pz.load("tree.json").inputs == ("w_c", "age", "fly_ash")
    assert "the mean of columns" in pozzolan("evaluate tree.json sheet.csv").err
    # The tree learnt hours, and is now given days.
    lab.rename({"age": "Age (days)"}).write_csv("days.csv")
    assert (
        pozzolan("predict tree.json days.csv").column("prediction")
        == pozzolan("predict tree.json sheet.csv").column("prediction")[:-2]
    )


def test_a_model_of_nominal_attributes_reads_their_labels(pozzolan, shared):
    run = pozzolan(f"predict {shared}/formats/weka_m5p_nominal.txt {shared}/formats/concrete_nominal.csv")
    expected = pl.read_csv(shared / "formats/weka_m5p_nominal.pred.csv")
    assert [run.column("prediction")[row] for row in expected["row"][:20]] == approx(
        expected["from_text"][:20].to_list()
    )


@pytest.mark.parametrize(
    ("file", "column", "count", "mean"),
    [
        ("bam_test_report_m01.xlsx", "Druckfestig-keit (σf) (N/mm²)", 3, 52.5532),
        ("boxcrete_2023.csv", "Strength (Mean)", 246, 5046.7893),
        ("geomind_geopolymers.csv", "compressive strength (MPa)", 9, 47.2222),
        ("yeh_long_headers.csv", "Concrete compressive strength(MPa, megapascals)", 1030, 35.8180),
    ],
)
def test_other_laboratories_files_are_described_as_their_sources_say(
    pozzolan, shared, file, column, count, mean
):
    row = next(
        row for row in pozzolan(f"describe {shared}/data/messy/{file}").rows if row["column"] == column
    )
    assert (int(row["count"]), float(row["mean"])) == (count, approx(mean, abs=5e-5))


def test_a_report_shows_labels_as_text_and_no_other_column(pozzolan, folder):
    rows = "".join(f"<script>{age}</script>,0.5,{age},20,{30 + age / 5},secret\n" for age in (7, 14, 28, 56))
    run = pozzolan("report mortar_nlr t.csv -o page.html", t="Mix,W/C,Age,FA,Strength,Client\n" + rows)
    page = (folder / "page.html").read_text(encoding="utf-8")
    assert run.status == 0 and "&lt;script&gt;28" in page and "<script>" not in page and "secret" not in page
    assert pozzolan("report mortar_nlr mixes.csv --scatter w_c=0.02 --below 30 -o page.html").status == 0


@pytest.mark.parametrize(
    ("line", "settings"),
    [
        ("ann --option hidden=2 --option folds=0", {"hidden": 2, "folds": 0}),
        ("m5p --option smoothed=false", {"smoothed": False}),
        ("mep --option functions=add,mul --option generations=2", {"functions": ["add", "mul"]}),
    ],
)
def test_train_takes_the_methods_settings(pozzolan, line, settings):
    used = json.loads(pozzolan(f"train {line} lab.csv --json").out)["settings"]
    assert {name: used[name] for name in settings} == settings


def test_a_mostly_empty_column_does_not_cost_train_its_rows(pozzolan):
    rows = [f"{0.3 + i / 100},{i * 7 % 5 if i < 8 else ''},{60 - i}" for i in range(30)]
    run = pozzolan("train m5p sparse.csv", sparse="\n".join(["w_c,slump,strength", *rows]))
    assert run.column("rows")[0] == 30
    assert "'slump' is mostly empty" in run.err


def test_daily_tests_are_not_taken_for_row_numbers(pozzolan):
    rows = [f"{age},{age},{10 + 2 * age}" for age in range(1, 15)]
    run = pozzolan("train m5p daily.csv --json", daily="\n".join(["Cube,age,strength", *rows]))
    assert "age" in json.loads(run.out)["formula"]
    assert "'Cube' is not taken" in run.err


def test_a_formula_without_parameters_is_told_how_to_name_them(pozzolan):
    run = pozzolan("calibrate A/B**w_c lab.csv")
    assert run.status == 1
    assert "--parameter NAME=START" in run.err
