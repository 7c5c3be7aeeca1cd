import json
import re

import pytest

import pozzolan as pz
from pozzolan.cli.app import COMMANDS


@pytest.mark.parametrize("name", [command.__name__.replace("_", "-") for command in COMMANDS])
def test_every_command_is_listed_and_its_help_has_an_example(pozzolan, name):
    assert re.search(rf"^  {name} ", pozzolan("--help").out, re.MULTILINE)
    assert re.search(rf"Examples?:\n +pozzolan {name}\b", pozzolan(f"{name} --help").out)


EXAMPLES = [
    example
    for command in COMMANDS
    for example in re.findall(r"^ +pozzolan (.*)", command.__doc__.replace("\\\n", ""), re.MULTILINE)
    if not example.startswith(("bench", "train gep"))  # these take their time on purpose
]


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_examples_in_the_help_work(pozzolan, example):
    if re.match(r"\S+ lab.json", example):
        pozzolan("calibrate mortar_nlr lab.csv --group mix -o lab.json")
    run = pozzolan(example)
    assert run.status == 0 and (run.out or "Wrote" in run.err)


def test_models_lists_the_catalogue_and_shows_one(pozzolan):
    assert [row["name"] for row in pozzolan("models").rows] == list(pz.models)
    assert "reconstruction" in pozzolan("models mortar_m5p").out
    assert pz.formats.loads(pozzolan("models soil_gep --json").out) == pz.models.soil_gep


@pytest.mark.parametrize(("file", "language"), [("m.c", "c"), ("m.py", "python"), ("m.tex", "latex")])
def test_convert_writes_the_language_of_the_extension(pozzolan, folder, file, language):
    pozzolan(f"convert mortar_nlr -o {file}")
    assert (folder / file).read_text(encoding="utf-8").strip() == pz.models.mortar_nlr.export(
        language
    ).strip()


def test_convert_makes_a_model_file_of_a_formula(pozzolan):
    pozzolan("convert 'a / 7**w_c' --parameter a=98 --range w_c=0.3..1 -o m.json")
    assert json.loads(pozzolan("predict m.json w_c=1 --json").out)[0]["prediction"] == pytest.approx(14)
    assert "outside its range" in pozzolan("predict m.json w_c=2").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict mortar_nrl mixes.csv", "Did you mean 'mortar_nlr'"),
        ("predict gone.json mixes.csv", "no model file gone.json"),
        ("predict mixes.csv mortar_nlr", "mixes.csv"),
        ("predict mortar_nlr gone.csv", "no file gone.csv"),
        ("predict mortar_nlr", "w_c=… age=… fly_ash=…"),
        ("predict mortar_nlr wc=0.5", "Did you mean 'w_c'"),
        ("predict mortar_nlr w_c=0,5", "decimal point"),
        ("predict mortar_nlr w_c=45 age=28 fly_ash=20", "w_c = 45 is outside .* --extrapolate"),
        ("predict 'log(x)' x=-1", "no result"),
        ("predict mortar_nlr mixes.csv --set age", "NAME=VALUE"),
        ("predict mortar_nlr mixes.csv --set age=7 --set age=28", "both 7 and 28"),
        ("predict mortar_nlr mixes.csv --column age=Days_cured", "no column 'Days_cured'"),
        ("predict mortar_nlr mixes.csv --column 'age=2*(mix'", r"\("),
        ("predict mortar_nlr mixes.csv --unit age=furlongs", "furlongs"),
        ("predict mortar_nlr mixes.csv --encoding klingon", "klingon"),
        ("predict mortar_nlr mixes.csv --sheet 2", "not a workbook"),
        ("predict mortar_nlr mixes.csv -o out.docx", r"\.xlsx"),
        ("predict mortar_nlr mixes.csv -o gone/out.csv", "no folder"),
        ("predict soil_gep mixes.csv", "no column for plastic_limit"),
        ("score 1*x 'x=nromal(0, 1)'", "Did you mean 'normal'"),
        ("score 1*x 'x=normal(0)'", r"normal\(mean, sd\)"),
        ("score 1*x 'x=normal(0, -1)'", r"x=normal\(0, -1\)"),
        ("score 1*x 'x=normal(__import__(\"os\").getpid(), 1)'", "plain numbers"),
        ("score mortar_nlr mixes.csv --scatter w_c=-1", "-1"),
        ("score mortar_nlr mixes.csv --quantiles 5", "between 0 and 1"),
        ("evaluate mortar_nlr mixes.csv", "no column for strength.* --target"),
        ("evaluate mortar_nlr soil_gep lab.csv", "one by one"),
        ("evaluate flexural_hill splitting_hill lab.csv", "flexural_strength and splitting_strength"),
        ("calibrate mortar_nlr lab.csv -o lab.xlsx", r"\.json"),
        ("calibrate mortar_nlr lab.csv --group batch", "no column 'batch'"),
        ("convert mortar_nlr -o m.docx", "--to"),
        ("sensitivity mortar_nlr w_c=45 age=28 fly_ash=20", "w_c = 45 .* --extrapolate gives"),
        ("reliability 1*x 'x=normal(0, 1)' --scatter x=1 --below 0", "both --scatter and"),
        (
            "optimize mortar_nlr --minimize 1/w_c --choose w_c=0.4..0.6 age=7 fly_ash=0 --at-least 80",
            "No mix .* choice\\.$",
        ),
        ("optimize mortar_nlr --minimize 1/w_c --choose w_c=0.6..0.4 age=7 fly_ash=0 --at-least 9", "w_c"),
        ("score mortar_nlr mixes.csv --seed 1 --seed 2", "--seed is given 2 times"),
        ("score mortar_nlr mixes.csv --below 30 --below 10", "--below is given as both 30 and 10"),
        ("sweep mortar_nlr agee", "Did you mean 'age'"),
        ("sweep 'x*y' x=0..1", "no mean for y.* --set"),
        ("sweep mortar_nlr age --plot age.doc", r"\.png"),
        ("report mortar_nlr lab.csv -o lab.pdf", r"\.html"),
    ],
)
def test_bad_input_gets_one_message_and_no_results(pozzolan, line, message):
    run = pozzolan(line)
    assert (run.status, run.out, run.err.count("Error:")) == (1, "", 1)
    assert re.search(message, run.err.split("Error:")[1])


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("predict mixes.csv mortar_nlr", "MODEL first"),
        ("sweep 2*x x", "as in --over x=0..10."),
        ("sweep 'x*y' x=0..1", "as in --set y=1."),
        ("sweep mortar_nlr age=28..7", "with the lower end first"),
        ("sensitivity 'where(x>9,1,0)' 'x=normal(0,1)'", "`pozzolan reliability`"),
        ("score 'log(x)' 'x=normal(1,1)'", "use a lognormal one."),
        ("score 1/x 'x=normal(1,1)'", "truncate the input."),
        (
            "reliability x*y 'x=normal(0,1)' 'y=normal(0,1)' --below -3 --rtol 1e-5 -n 9000",
            "--rtol 1e-05 was not met",
        ),
        (
            "optimize lab.json --minimize 1/w_c --choose w_c=0.4..0.5 age=7 fly_ash=55 --at-least 9",
            "--allow untested",
        ),
        ("train ann lab.csv --preset paper --option hidden=20", "--option optimizer=lm"),
        ("predict either.csv mixes.csv", "--from gplearn or --from formula. Do that in `pozzolan convert"),
        ("predict 'a*n' a=2 n=", "'n='"),
        ("predict 'n= a +* 2' mixes.csv", "n= a +* 2"),
    ],
)
def test_a_hint_is_what_to_type_here_and_never_python(pozzolan, line, hint):
    if "lab.json" in line:
        pozzolan("calibrate mortar_nlr lab.csv -o lab.json")
    said = pozzolan(line, either="log(age)").err
    assert hint in said
    assert not re.search(r"pz\.|Model\(|[{}]|=['\[]\w", said)


def test_an_import_s_inputs_are_renamed_in_order_or_by_name(pozzolan):
    for inputs in ("w_c,age", "X1=age,X0=w_c"):
        assert pozzolan(f"convert tree.csv --inputs {inputs} -o m.json", tree="div(X1, X0)").status == 0
        assert pozzolan("predict m.json w_c=0.5 age=7").column("prediction") == [14]


def test_an_excel_formula_comes_with_the_cell_of_each_input(pozzolan):
    run = pozzolan("convert mortar_nlr --to excel --at F5")
    assert "COUNT(A5,B5,C5)" in run.out
    assert "w_c from A5, age from B5, fly_ash from C5" in run.err


def test_an_instruction_set_that_the_processor_lacks_gets_one_message(python):
    told = python("from pozzolan.cli import main; main(['models'])", check=False, POZZOLAN_ISA="sse9")
    assert told.startswith("Error: This processor cannot run the instruction set 'sse9'.")
    assert "\n" not in told


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train gp lab.csv --trend own.json -o own.json", "never overwritten"),
        ("models mortar_nlr -o model.xlsx", "end model.xlsx with .json"),
        ("score own.toml lab.csv", "is a specification"),
        ("cross-validate mortar_nlr lab.csv --inputs age", "takes no --inputs"),
        ("cross-validate m5p lab.csv --parameter a=1", "takes no --parameter"),
    ],
)
def test_what_would_be_lost_or_ignored_is_refused(pozzolan, folder, line, cause):
    (folder / "own.toml").write_text('minimize = "cost"', encoding="utf-8")
    pozzolan("convert mortar_nlr -o own.json")
    run = pozzolan(line)
    assert run.status == 1 and cause in run.err
