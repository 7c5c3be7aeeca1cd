from pathlib import Path

import pytest
from pytest import approx

import pozzolan as pz

NLR = pz.models.mortar_nlr
OPTIMIZE = (
    "optimize mortar_nlr --minimize 1/w_c --choose w_c=0.3..0.7 age=28 --set fly_ash=20 --scatter w_c=0.02"
)


def test_optimize_gives_the_library_s_mix(pozzolan):
    best = pz.optimize(
        NLR, "1/w_c", {"w_c": (0.3, 0.7)}, {"age": 28, "fly_ash": 20}, at_least=25, scatter={"w_c": 0.02}
    )
    run = pozzolan(f"{OPTIMIZE} --at-least 25")
    assert run.column("w_c") + run.column("confidence_by_mortar_mep") == [
        best.choice["w_c"],
        best.siblings["mortar_mep"],
    ]
    front = pozzolan(f"{OPTIMIZE} --at-least 25,30").column("w_c")
    assert front[0] == approx(best.choice["w_c"], rel=1e-3) and front[1] < front[0]


def test_a_sweep_says_what_it_held_and_why_a_point_has_no_result(pozzolan):
    run = pozzolan("sweep mortar_nlr --over age=7,400 w_c=0.5")
    assert run.column("strength") == [NLR(0.5, 7, 6.77), None]
    assert "outside" in run.rows[1]["note"] and "fly_ash is held at 6.77, the mean" in run.err


@pytest.mark.parametrize(
    "line",
    [
        "score mortar_nlr w_c=0.5 age=28 fly_ash=20 --below 30",
        "sensitivity mortar_nlr w_c=0.5 age=28 fly_ash=20 --scatter w_c=0.02",
        "reliability mortar_nlr w_c=0.5 age=28 fly_ash=20 --scatter w_c=0.02 --below 25",
        f"{OPTIMIZE} --at-least 25",
        "sweep mortar_nlr age",
        "evaluate mortar_nlr lab.csv",
        "describe lab.csv --correlations",
    ],
)
def test_a_result_can_be_drawn(pozzolan, folder, line):
    run = pozzolan(f"{line} --plot picture.svg")
    assert run.rows and b"<svg" in (folder / "picture.svg").read_bytes()


_CHEAPEST = "optimize mortar_nlr --minimize 1/w_c age=28 fly_ash=0 --at-least 20"


@pytest.mark.parametrize(
    "typed",
    [
        "--choose w_c=0.35-0.6 --confidence 90% --model-error 15%",
        "--choose 'w_c=(0.35, 0.6)' --confidence 0.9 --model-error 0.15",
        "--choose 'w_c=35e-2 to 6e-1' --confidence 0.9 --model-error 0.15",
    ],
)
def test_ranges_and_shares_are_read_as_people_type_them(pozzolan, typed):
    plain = pozzolan(f"{_CHEAPEST} --choose w_c=0.35..0.6 --confidence 0.9 --model-error 0.15")
    assert pozzolan(f"{_CHEAPEST} {typed}").rows == plain.rows


def test_two_values_do_not_pass_for_a_range_in_silence(pozzolan):
    run = pozzolan(f"{_CHEAPEST} --choose w_c=0.35,0.6")
    assert run.column("w_c") == [0.35]
    assert "write 0.35..0.6" in run.err


def test_a_sweep_takes_a_bare_range_or_list(pozzolan):
    run = pozzolan("sweep mortar_nlr w_c=0.4-0.5 age=7,28,90 fly_ash=20 --points 2")
    assert sorted(zip(run.column("w_c"), run.column("age"), strict=True)) == [
        (w_c, age) for w_c in (0.4, 0.5) for age in (7, 28, 90)
    ]
    assert "decimal point" in pozzolan("sweep mortar_nlr age w_c=0,5").err


AGES = "--result early:age=7 --result late:age=28 --at-least early=18 --at-least late=25"
TWO_AGES = f"optimize mortar_nlr --minimize 1/w_c --choose w_c=0.35..0.6 --step w_c=0.01 fly_ash=20 {AGES}"
SPECIFICATION = Path(__file__).resolve().parents[2] / "examples" / "two_ages.toml"


def test_several_demands_give_the_library_s_mix(pozzolan):
    ages = {"early": NLR.with_inputs(age=7), "late": NLR.with_inputs(age=28)}
    demands = {"at_least": {"early": 18, "late": 25}, "confidence": {"early": 0.9}, "beta": {"late": 2.5}}
    best = pz.optimize(ages, "1/w_c", {"w_c": (0.35, 0.6)}, {"fly_ash": 20}, step={"w_c": 0.01}, **demands)
    run = pozzolan(f"{TWO_AGES} --confidence early=90% --beta late=2.5")
    assert run.column("w_c") + run.column("late_confidence") == [best.choice["w_c"], best.confidence["late"]]


def test_a_specification_runs_as_it_does_in_python_and_options_replace_its_entries(pozzolan):
    keywords = pz.read_specification(SPECIFICATION)
    assert pozzolan(f"optimize {SPECIFICATION}").column("objective") == [pz.optimize(**keywords).objective]
    run = pozzolan(f"optimize {SPECIFICATION} --at-least late=25,27 water=230 --beta early=1")
    assert run.column("at_least") == [25, 27] and "water" not in run.rows[0]
    assert 0.8413 < run.column("early_confidence")[0] < 0.9


def test_a_specification_s_one_confidence_holds_for_the_results_that_an_option_leaves(pozzolan, folder):
    text = SPECIFICATION.read_text(encoding="utf-8").replace("confidence = 0.9\n", "")
    (folder / "sure.toml").write_text(f"confidence = 0.999\n{text}", encoding="utf-8")
    run = pozzolan("optimize sure.toml --confidence early=0.6")
    best = pz.optimize(**pz.read_specification(SPECIFICATION) | {"confidence": {"early": 0.6, "late": 0.999}})
    assert run.column("objective") == [best.objective] and run.column("late_confidence")[0] >= 0.999


def test_several_demands_can_be_drawn_and_written_up(pozzolan, folder):
    run = pozzolan(f"{TWO_AGES} --plot mix.svg --report mix.html")
    assert run.rows and "early" in (folder / "mix.html").read_text(encoding="utf-8")
    assert b"<svg" in (folder / "mix.svg").read_bytes()


def test_suggest_takes_a_space_or_a_table(pozzolan):
    problem = "suggest mortar_nlr --minimize 1/w_c age=28 --at-least 35 --count 2"
    assert len(pozzolan(f"{problem} --choose w_c=0.35..0.6 fly_ash=20").rows) == 2
    table = "Mix;W/C;Fly ash (%)\nA;0,35;20\nB;0,47;20\nC;0,9;20\n"
    assert pozzolan(f"{problem} --candidates offer.csv", offer=table).rows[0]["Mix"] == "B"


def test_a_sweep_gives_a_column_for_each_result(pozzolan):
    run = pozzolan("sweep mortar_nlr w_c=0.4,0.5 fly_ash=20 --result early:age=7 --result late:age=28")
    assert run.column("late") == NLR([0.4, 0.5], 28, 20).tolist()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{OPTIMIZE} --at-least 30 --at-least 10", "both 30 and 10"),
        (OPTIMIZE, "Give it a threshold with --at-least or --at-most"),
        ("optimize mortar_nlr --at-least 30", "--minimize is missing"),
        ("optimize --minimize x", "There is no model"),
        ("optimize missing.toml", "missing.toml"),
        (f"optimize {SPECIFICATION} mortar_mep", "names its models"),
        (f"{TWO_AGES} --report mix.txt", "End its name with .html"),
        (f"{TWO_AGES} mortar_mep", "has no model"),
        ("optimize mortar_nlr --result a=mortar_mep", "belongs to none"),
        (f"{TWO_AGES} --at-most early=19", "No mix on offer surely gives 18 <= early <= 19"),
    ],
)
def test_a_bad_problem_names_its_cause(pozzolan, line, message):
    run = pozzolan(line)
    assert run.status and message in run.err


def test_a_search_does_not_load_the_translator(python):
    code = """
        import os, sys
        from pozzolan.cli import main
        words = "optimize mortar_nlr --minimize 1/w_c --at-least 25 --choose w_c=0.35..0.6 --scatter w_c=0.02"
        os.environ.pop("POZZOLAN_JIT", None)
        try:
            main([*words.split(), "age=28", "fly_ash=20"])
        except SystemExit as stop:
            assert not stop.code
        assert "iced_x86" not in sys.modules
    """
    python(code)
