import pickle

import numpy as np
import pytest
from pytest import approx

import pozzolan as pz

NLR = pz.models.mortar_nlr
PSI = 0.006894757293168
CLEAN = {
    "mix": np.repeat(list("ABCDEF"), 2),
    "w_c": np.repeat([0.4, 0.45, 0.5, 0.55, 0.6, 0.35], 2),
    "age": np.tile([7.0, 28], 6),
    "fly_ash": np.repeat([0.0, 10, 20, 5, 12.5, 10], 2),
}
CLEAN["strength"] = NLR(CLEAN) * np.random.default_rng(0).normal(1.2, 0.04, 12)


@pytest.fixture
def sheet(tmp_path):
    """The clean tests as a lab keeps them. Each mass of ash would pass for a percentage."""
    lines = ["Trials", "Mix;No;Water (kg);Cement (kg);Fly ash (kg);Age (h);Cube 1 (psi);Cube 2 (psi)"]
    for row, (mix, w_c, age, ash, strength) in enumerate(zip(*CLEAN.values(), strict=True), 1):
        cubes = f"{strength / PSI - 9};{strength / PSI + 9}"
        lines.append(
            f"{mix};{row};{200 * w_c};{200 - 2 * ash};{2 * ash};{24 * age};{cubes}".replace(".", ",")
        )
    (path := tmp_path / "sheet.csv").write_text("\n".join(lines))
    return path


def test_columns_have_plain_names_and_the_usual_ones_the_catalogue_s_units(sheet):
    tests = pickle.loads(pickle.dumps(pz.read_tests(sheet)))
    assert set(dict(tests)) == {
        "mix",
        "no",
        "water",
        "cement",
        "fly_ash",
        "age",
        "strength",
        "cube_1",
        "cube_2",
    }
    assert (tests["age"], tests["strength"]) == (approx(CLEAN["age"]), approx(CLEAN["strength"]))
    assert (tests.units["fly_ash"], tests.rows[0], len(tests), tests["mix"][2]) == ("kg", 3, 12, "B")


@pytest.mark.parametrize("model", [None, NLR])
@pytest.mark.parametrize(
    "use",
    [
        NLR,
        lambda table: NLR(table, age=3),
        lambda table: NLR.check(table).value,
        lambda table: (
            pz.propagate(
                NLR, table if not isinstance(table, dict) else {name: table[name] for name in NLR.inputs}
            ).mean
        ),
        lambda table: pz.compare({"nlr": NLR}, table, "strength").to_table()["rmse"],
        lambda table: pz.calibrate(NLR, table, target="strength", group="mix")(0.5, 28, 20),
    ],
)
def test_a_model_finds_its_own_inputs_in_its_own_units(sheet, model, use):
    assert use(pz.read_tests(sheet, model)) == approx(use(CLEAN), rel=1e-5)


@pytest.mark.parametrize("target", ["strength", "Cube 1 (psi)"])
def test_training_takes_the_default_inputs_and_the_file_s_units(sheet, target):
    tests = pz.read_tests(sheet)
    with pytest.warns(pz.PozzolanWarning):
        tree = pz.train("m5p", tests, target=target, folds=0)
    assert {name: each.unit for name, each in tree.quantities.items()} == {
        "water": "kg",
        "cement": "kg",
        "fly_ash": "kg",
        "age": "days",
    }
    assert np.isfinite(tree(tests)).all()


def test_a_doubt_waits_for_a_model_and_its_cure_is_a_keyword(tmp_path):
    (path := tmp_path / "t.csv").write_text("W/C,Age,Cement,Ash\n0.5,28,32,8\n0.5,28,40,\n")
    tests = pz.read_tests(path)
    with pytest.raises(pz.TableError, match=r"columns=\{'fly_ash': '100\*ash/\(cement\+ash\)'\}"):
        NLR(tests)
    tests = pz.read_tests(path, columns={"fly_ash": "100*ash/(cement+ash)"}, blank={"fly_ash": 0})
    assert NLR(tests) == approx(NLR(0.5, 28, [20, 0]))


def test_a_blank_mass_and_a_fixed_age_serve_a_later_model(tmp_path):
    (path := tmp_path / "t.csv").write_text("W/C,Cement (kg),Ash (kg)\n0.5,32,8\n0.5,40,\n")
    assert NLR(pz.read_tests(path, blank={"fly_ash": 0}, at={"age": 7})) == approx(NLR(0.5, 7, [20, 0]))


def test_excluded_tests_are_left_out_with_a_warning(tmp_path):
    (path := tmp_path / "t.csv").write_text("Mix,Y (psi)\nA,5000\n#B,10\nC,6000\n")
    with pytest.warns(pz.PozzolanWarning) as warned:
        assert pz.read_tests(path, target="Y")["strength"] == approx([5000 * PSI, 6000 * PSI])
    assert "include_excluded=True" in str(warned[-1].message)
    assert len(pz.read_tests(path, include_excluded=True)) == 3


@pytest.mark.parametrize(
    "options",
    [
        {"columns": "age"},
        {"units": {"agee": "h"}},
        {"blank": {"age": "x"}},
        {"dates": "dmy"},
        {"header_row": 0},
    ],
)
def test_a_bad_keyword_is_refused(sheet, options):
    with pytest.raises(pz.InputError, match=next(iter(options))):
        pz.read_tests(sheet, **options)


def test_a_report_finds_them_too(sheet, tmp_path):
    pz.report.write_report(NLR, pz.read_tests(sheet), page := tmp_path / "page.html", target="strength")
    assert "12.5" in page.read_text(encoding="utf-8")
