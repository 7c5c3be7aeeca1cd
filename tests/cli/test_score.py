import json

import numpy as np
import polars as pl
import pytest
from pytest import approx

import pozzolan as pz
from pozzolan.cli.figures import deserved
from pozzolan.tables import results

NLR = pz.models.mortar_nlr


def test_the_main_job_gives_the_library_s_figures(pozzolan):
    run = pozzolan("score mortar_nlr mixes.csv --scatter w_c=0.02 --below 30")
    _, w_c, age, fly_ash = (column.to_numpy()[:-1] for column in pl.read_csv("mixes.csv"))
    figures = pz.propagate(
        NLR, {"w_c": pz.Normal(w_c, 0.02), "age": age, "fly_ash": fly_ash}, below=30
    ).to_dict()
    titles = ["mean", "std", "q05", "q50", "q95", "probability", "outside_share"]
    assert list(run.rows[0])[4:] == [*titles, "note"]
    for title in titles:
        assert run.column(title)[:-1] == figures[title].tolist()
    assert run.column("mean")[-1] is None and "outside its range" in run.rows[-1]["note"]


def test_a_distribution_can_be_typed(pozzolan):
    line = "score mortar_nlr --input 'w_c=normal(0.45, 0.02)' age=28 fly_ash=20 --json"
    assert json.loads(pozzolan(line).out)[0]["q05"] == approx(27.6, abs=0.05)
    assert json.loads(pozzolan(f"{line} --model-error off").out)[0]["q05"] == approx(34.6, abs=0.05)


@pytest.mark.parametrize(
    ("options", "mean", "std"),
    [
        ("'x=Uniform(low=0, high=6)' y=0", 3, 3**0.5),
        ("'x=normal(0, 1).truncate(12, 13)' y=0", 12.082211, 0.081654),
        ("'x=empirical([1, 3])' y=x", 4, 2),
        ("'x=normal(0, 1)' 'y=normal(0, 1)' --correlation x,y=0.5", 0, 3**0.5),
        ("x=50 y=0 --scatter x=2%", 50, 1),
    ],
)
def test_inputs_mean_what_they_do_in_python(pozzolan, options, mean, std):
    run = pozzolan(f"score x+y {options} --rtol 1e-4")
    assert run.column("mean") + run.column("std") == approx([mean, std], abs=2e-3)


def test_each_row_can_have_its_own_scatter_and_threshold(pozzolan):
    table = "x,x (SD),Spec\n10,1,10\n10,2,12\n10,-1,10\n10,,10\n"
    run = pozzolan("score 1*x t.csv --below spec --quantiles 0.025", t=table)
    assert run.column("q2.5")[:2] == approx([8.04, 6.08], abs=0.05)
    assert run.column("probability") == [approx(0.5, abs=0.01), approx(0.841, abs=0.01), None, None]
    assert [row["note"] for row in run.rows[2:]] == ["a scatter is negative", "'x (SD)' has no value"]


def test_a_scatter_column_is_in_the_unit_of_its_input(pozzolan):
    hours = pozzolan(
        "score mortar_nlr t.csv w_c=0.5 fly_ash=20 --model-error off", t="Age (h),age_std\n672,24\n"
    )
    days = pozzolan("score mortar_nlr t.csv w_c=0.5 fly_ash=20 --model-error off", t="age,age_std\n28,1\n")
    assert hours.column("std") == approx(days.column("std"))


def test_a_table_that_gives_no_input_still_gets_a_result_a_row(pozzolan):
    run = pozzolan("score 1*x t.csv 'x=normal(5, 1)'", t="mix,n\nA,1\nB,2\n")
    assert np.allclose(run.column("mean"), [5, 5], atol=0.01) and len(run.rows) == 2


@pytest.mark.parametrize(
    ("model", "sheet", "clean"),
    [
        ("mortar_nlr", "w/c,FA,Cast,Tested\n0.5,20,2025-03-01,2025-03-29", "w_c,fly_ash,age\n0.5,20,28"),
        ("flexural_hill", "Cube 1,Cube 2\n29,31", "strength\n30"),
    ],
)
def test_dates_and_replicates_are_not_taken_for_a_scatter(pozzolan, model, sheet, clean):
    stds = [pozzolan(f"score {model} t.csv", t=table).column("std") for table in (sheet, clean)]
    assert stds[0] == stds[1]


def test_a_model_with_no_error_is_said_to_be_taken_as_exact(pozzolan):
    assert "states no error" in pozzolan("score 96/7**w_c mixes.csv --below 30").err
    assert "states no error" not in pozzolan("score 96/7**w_c mixes.csv --model-error 0.1").err
    assert "states no error" not in pozzolan("score mortar_nlr mixes.csv").err


def test_the_readmes_command_gives_the_true_figures_and_their_errors(pozzolan):
    run = pozzolan("score mortar_nlr mixes.csv --scatter w_c=0.02 --below 30 --stderr")
    [row] = [row for row in run.rows if "FA20" in row.values()]
    assert float(row["probability"]) == approx(0.1293, abs=1e-4)
    assert float(row["q05"]) == approx(27.56, abs=0.01)
    assert 0 < float(row["probability_stderr"]) < 1e-3


def test_a_far_quantile_of_a_table_is_right(pozzolan):
    run = pozzolan(
        "score mortar_nlr one.csv --scatter w_c=0.02 --quantiles 0.0001", one="w_c,age,fly_ash\n0.45,28,20\n"
    )
    assert run.column("q0.01") == approx([19.58], abs=0.02)


def test_no_warning_is_dropped_for_a_table(pozzolan):
    run = pozzolan("score mortar_nlr mixes.csv --quantiles 0.0001 --draws 1024")
    assert "Warning: Too few draws reach the 0.0001 quantile" in run.err


def test_several_demands_get_their_own_columns_and_a_joint_probability(pozzolan):
    line = "x mixes.csv --result low --result high --below low=least --above high=8 --scatter x=1"
    table = "x,least\n5,3\n6,3\n"
    run = pozzolan(f"score 1*{line}", mixes=table)
    assert run.column("low_probability") == approx([0.02275, 0.00135], rel=0.03)
    assert run.column("probability") == approx([0.0241, 0.0241], rel=0.03)
    assert pozzolan(f"reliability 1*{line}").column("beta") == approx([1.976, 1.976], abs=0.015)


def test_reliability_takes_a_table(pozzolan):
    run = pozzolan("reliability 1*x rows.csv --scatter x=1 --below 0", rows="name,x\na,3\nb,10\nc,\n")
    assert run.column("beta") == [approx(3, abs=0.01), approx(10, abs=0.01), None]


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (27.5612, 0.0004, "27.56"),
        (27.5612, 0.3, "27.6"),
        (0.12934, 0.002, "0.129"),
        (2.137e-6, 3e-8, "2.14e-06"),
        (0.9999981, 2e-7, "0.9999981"),
        (1523.4, 20, "1523"),
        (0, 6e-11, "< 2e-10"),
    ],
)
def test_a_terminal_shows_the_digits_that_a_figure_deserves(value, error, text):
    assert deserved(value, error) == text


@pytest.mark.parametrize(
    "line",
    [
        "score {} --below limit",
        "reliability {} --below 25",
        "score {} --result a:age=7 --result b --below b=30",
    ],
)
def test_rows_that_repeat_a_mix_get_what_they_would_alone(pozzolan, monkeypatch, line):
    mixes = [
        "0.45,28,20,0.02,30",
        "0.45,28,20,0.03,30",
        "0.45,28,20,0.02,35",
        "9,28,20,0.02,30",
        ",7,0,-1,30",
    ]
    table = "w_c,age,fly_ash,w_c_std,limit\n" + "\n".join(mixes * 2 + mixes[::-1])
    line = line.format("mortar_nlr t.csv")
    alone = pozzolan(line, t=table).rows
    monkeypatch.setattr(results, "ROWS_SAMPLED", 10)
    assert pozzolan(line).rows == alone


def test_the_result_that_states_no_error_is_named(pozzolan):
    run = pozzolan("score mortar_nlr w_c=0.5 age=28 fly_ash=20 --result a --result flow=200*w_c")
    assert "The model of flow states no error" in run.err
