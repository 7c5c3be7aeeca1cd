import polars as pl
import pytest
from pytest import approx

from pozzolan.errors import TableError
from pozzolan.tables.headings import Heading

PSI = 0.006894757293168


@pytest.mark.parametrize(
    ("name", "header", "cell", "value"),
    [
        ("w_c", " W / C ", "0.5", 0.5),
        ("w_c", "Water/cement ratio", "0.5", 0.5),
        ("w_c", "w/b (%)", "45", 0.45),
        ("w_c", "w/c", "45%", 0.45),
        ("age", "Curing time (days)", "28", 28),
        ("age", "Age at test (days)", "28", 28),
        ("strength", "Strength (psi at 28 days)", "5000", 5000 * PSI),
        ("age", "AGE_HOURS", "36", 1.5),
        ("age", "Age [h]", "2 days", 2),
        ("age", "Age in weeks", "4", 28),
        ("age", "age", "12 h", 0.5),
        ("fly_ash", "FA %", "20", 20),
        ("fly_ash", "FA", "20", 20),
        ("fly_ash", "% fly-ash replacement", "20", 20),
        ("fly_ash", "Fly ash（wt. %）", "20", 20),
        ("fly_ash", "Fly ash (class F)", "0.5 %", 0.5),
        ("fly_ash", "fly_ash_fraction", "0.2", 20),
        ("strength", "Strength (psi)", '"5,000.0"', 5000 * PSI),
        ("strength", "strength", "5000 psi", 5000 * PSI),
        ("strength", "Compressive Strength (28-day)(kPa)", "30000", 30),
        ("strength", '"Strength, N/mm²"', "30", 30),
    ],
)
def test_a_header_is_matched_and_its_unit_converted(read, name, header, cell, value):
    assert getattr(read(f"mix,{header}\nA,{cell}\n", name), name) == [approx(value, rel=1e-12)]


@pytest.mark.parametrize(
    ("content", "name", "value"),
    [
        ("FA,Fly ash\n35,20", "fly_ash", 20),
        ("Fly ash (kg/m3),Fly ash (%)\n90,20", "fly_ash", 20),
        ("T,Time,Age\n21,10:30,7", "age", 7),
        ("T,Cast date,Test date\n21,2024-02-01,2024-03-01", "age", 29),
        ("X,x\n1,2", "x", 2),
        ("Strength (std),Strength\n2,30", "strength", 30),
    ],
)
def test_the_plainly_better_of_two_columns_is_taken(read, content, name, value):
    assert getattr(read(content, name), name) == [value]


DOUBTS = [
    ("fly_ash\n0.2\n0", "fly_ash", "never exceeds 1", {"units": {"fly_ash": "fraction"}}, 20),
    ("Fly ash (%)\n0.5", "fly_ash", "never exceeds 1", {"units": {"fly_ash": "%"}}, 0.5),
    ("fly_ash\n0.2\n20%", "fly_ash", "never exceeds 1", {"units": {"fly_ash": "fraction"}}, 20),
    ("Fly ash\n50\n120", "fly_ash", "above 100", {"columns": {"fly_ash": "fly_ash/5"}}, 10),
    ("Cement,Ash\n360,40", "fly_ash", "beside masses", {"columns": {"fly_ash": "100*ash/(ash+cement)"}}, 10),
    ("Ash (kg/m³),b\n40,400", "fly_ash", "is in kg/m³", {"columns": {"fly_ash": "100*@1/@2"}}, 10),
    (",Binder (kg/m3),\nmix,slag,ash\nA,10,40", "fly_ash", "is in kg/m³", {"units": {"fly_ash": "%"}}, 40),
    ("FA (%),CA (%)\n40,60", "fly_ash", "fine aggregate", {"columns": {"fly_ash": "FA"}}, 40),
    ("W/C,w/b\n0.5,0.4", "w_c", "'W/C', 'w/b'", {"columns": {"w_c": "w/b"}}, 0.4),
    ("age,age\n7,28", "age", "any of the columns", {"columns": {"age": "@2"}}, 28),
    ("Age (in months)\n3", "age", "is in months", {"columns": {"age": "age*30"}}, 90),
    ("mix,Age\n,months\nA,3", "age", "is in months", {"columns": {"age": "age*30"}}, 90),
    ("Ash (lb per yd3)\n40", "fly_ash", "is in lb", {"columns": {"fly_ash": "ash/4"}}, 10),
    ("Strength (x1000 psi)\n5", "strength", "x1000 psi", {"units": {"strength": "ksi"}}, 5000 * PSI),
    (
        "mix,ash\nA,0.6\nB,0.5\nTotal,1.1",
        "fly_ash",
        "never exceeds 1",
        {"units": {"fly_ash": "fraction"}},
        60,
    ),
    ("Age (moons)\n3", "age", "not a known unit", {"columns": {"age": "age*30"}}, 90),
    ("Strength (kN)\n300", "strength", "is in kN", {"columns": {"strength": "strength/10"}}, 30),
    ("Strength\n5000", "strength", "no unit", {"units": {"strength": "psi"}}, 5000 * PSI),
    ("x;a\n1,234;b", "x", "'1,234' in row 2", {"decimal": ","}, 1.234),
    ("x;a\n1.234;b", "x", "'1.234' in row 2", {"decimal": ","}, 1234),
    ("x\n12 h\n2 days", "x", "mixes units", {"units": {"x": "days"}}, 0.5),
    ("cast,tested\n01/02/2024,01/03/2024", "age", "day or the month", {"dates": "day-first"}, 29),
    ("a,b\n2024-02-01,2024-02-08", "age", "no column for age", {"columns": {"age": "a..b"}}, 7),
]


@pytest.mark.parametrize(("content", "name", "cause", "cure", "value"), DOUBTS)
def test_a_doubt_is_refused_by_name_and_can_be_settled(read, content, name, cause, cure, value):
    with pytest.raises(TableError, match=cause):
        read(content, name)
    assert getattr(read(content, name, **cure), name)[0] == approx(value, rel=1e-12)


def test_a_formula_that_forgets_the_hundred_is_doubted_too(read):
    with pytest.raises(TableError, match="multiply the formula by 100"):
        read("cement,ash\n360,40", "fly_ash", columns={"fly_ash": "ash/(ash+cement)"})


def test_a_formula_of_strengths_in_another_unit_is_doubted_too(read):
    with pytest.raises(TableError, match="Make the formula give MPa"):
        read("a (psi),b (psi)\n5000,5200", "strength", columns={"strength": "(a+b)/2"})


def test_a_formula_says_why_a_row_has_no_value(read):
    table = read("Water (kg),Cement (kg)\n180,400\n180,\n180,0", "w_c", columns={"w_c": "water/cement"})
    assert table.w_c == [0.45, None, None]
    assert table.notes == [None, "'Cement (kg)' has no value", "w_c = water/cement has no value"]


def test_one_slip_in_a_column_of_percentages_is_no_doubt(read):
    assert read("fly_ash\n20\n25\n200", "fly_ash").fly_ash == [20, 25, 200]


def test_other_columns_settle_a_thousands_mark(read):
    assert read("w/c;Strength (psi)\n0,45;5.000", "strength").strength == [approx(5000 * PSI)]


@pytest.mark.parametrize(
    "header",
    [
        "mix,Strength 1,Strength 2,Strength 3",
        "mix,Cube A (MPa),Cube B (MPa),Cube C (MPa)",
        "mix,Strength (MPa),,",
        "mix,Strength (MPa),,\n,1,2,3",
        ",Strength (MPa),,\nmix,S1,S2,S3",
    ],
)
def test_replicates_side_by_side_are_averaged(read, header):
    table = read(f"{header}\nA,30,31,35\nB,40,broken,42\nC,20,22,0\nD,,,\n", "strength")
    assert table.strength == [32, 41, 21, None]


def test_a_stated_mean_is_preferred_and_borrows_the_replicates_unit(read):
    table = read("Strength1 (psi),Strength2 (psi),Strength (Mean)\n4000,9000,5000\n", "strength")
    assert table.strength == [approx(5000 * PSI)]


def test_strengths_at_several_ages_are_not_replicates(read):
    with pytest.raises(TableError, match="no column for strength"):
        read("Strength 1,Strength 3,Strength 7\n10,20,30\n", "strength")


def test_the_account_names_each_column_and_conversion(read):
    account = read("W/C,Age (h),FA %\n0.5,24,20").account
    assert (
        account
        == "w_c: column 'W/C'\nage: column 'Age (h)', converted from hours to days\nfly_ash: column 'FA %'"
    )


def test_parquet_of_any_type_is_read(read, tmp_path):
    frame = pl.DataFrame({"W/C": ["0,5", "?"], "age": [36, None], "FA": [20, 10], "tags": [[1], []]})
    frame = frame.with_columns(pl.duration(hours="age").alias("age"), pl.col("FA").cast(pl.Decimal(4, 1)))
    frame.write_parquet(path := tmp_path / "mixes [1].parquet")
    table = read(path)
    assert (table.w_c, table.age, table.fly_ash) == ([0.5, None], [1.5, None], [20, 10])


@pytest.mark.parametrize(
    ("name", "header", "cell", "value"),
    [
        ("w_c", "Eff. W/C ratio", "0.5", 0.5),
        ("w_c", "Free water/cement", "0.5", 0.5),
        ("w_c", "w_b", "0.5", 0.5),
        ("w_c", "Water to cementitious materials ratio", "0.5", 0.5),
        ("w_c", "W/(C+FA)", "0.5", 0.5),
        ("w_c", "WaterCementRatio", "0.5", 0.5),
        ("age", "Days cured", "28", 28),
        ("age", "Test day", "28", 28),
        ("fly_ash", "Pulverised fuel ash (%)", "20", 20),
        ("fly_ash", "X..Fly.ash", "20", 20),
        ("age", "Age of curing (days)", "28", 28),
        ("age", "Time (min)", "2880", 2),
        ("fly_ash", "Percentage of class F fly ash", "20", 20),
        ("age", "Testing age (day)", "28", 28),
        ("age", "Age of specimen", "28", 28),
        ("age", "Age..hours.", "36", 1.5),
        ("age", "AgeHours", "36", 1.5),
        ("age", "Age - hours", "36", 1.5),
        ("age", "Age-hours", "36", 1.5),
        ("age", "age_h", "36", 1.5),
        ("age", "hours_age", "36", 1.5),
        ("age", "t (h)", "36", 1.5),
        ("age", "t", "36 h", 1.5),
        ("age", "T (curing time)", "28", 28),
        ("fly_ash", "FA/B (%)", "20", 20),
        ("fly_ash", "Fly ash substitution (%)", "20", 20),
        ("fly_ash", "(Fly ash) (%)", "20", 20),
        ("strength", "Comp. Strength (MPa)", "30", 30),
        ("strength", "Comp. str.", "30", 30),
        ("strength", "28-day cube strength", "30", 30),
        ("strength", "Strength.psi", "5000", 5000 * PSI),
        ("strength", "Strength psi 28d", "5000", 5000 * PSI),
        ("strength", "kPa_strength", "30000", 30),
        ("strength", "Strength..kgf.cm2.", "100", 9.80665),
    ],
)
def test_usual_wordings_are_found_with_a_unit_anywhere(read, name, header, cell, value):
    assert getattr(read(f"mix,{header}\nA,{cell}\n", name), name) == [approx(value, rel=1e-12)]


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("strength", "Tensile strength (MPa)"),
        ("strength", "Cement strength (MPa)"),
        ("strength", "Design strength"),
        ("age", "Setting time (h)"),
        ("age", "T (°C)"),
        ("age", "t_d"),
        ("age", "Day"),
        ("fly_ash", "Fly ash fineness (%)"),
        ("fly_ash", "FA (fine aggregate)"),
    ],
)
def test_another_quantity_of_a_like_name_is_not_taken(read, name, header):
    with pytest.raises(TableError, match="no column for"):
        read(f"mix,{header}\nA,20\n", name)


@pytest.mark.parametrize(
    ("title", "name", "unit"),
    [
        ("γ_d", "γ_d", ""),
        ("f_cm", "f_cm", ""),
        ("W_N", "W_N", ""),
        ("Cube D", "Cube D", ""),
        ("load_kN", "load", "kN"),
    ],
)
def test_a_subscript_is_no_unit(title, name, unit):
    assert (Heading(title).name, Heading(title).unit) == (name, unit)


@pytest.mark.parametrize(
    ("content", "name", "value"),
    [
        ("T,Temperature\n28,20", "age", 28),
        ("FA (%),CA (%),Sand (%)\n20,60,40", "fly_ash", 20),
        ("FA (%),CA (%),River sand (%)\n20,60,40", "fly_ash", 20),
        ("Cement,Slag,Fly ash\n70,10,20\n100,0,0", "fly_ash", 20),
        ("Age:,7 d\n\nT,x\n20,1", "age", 7),
        ("Mix,28-day strength\nA,30", "age", 28),
    ],
)
def test_strong_evidence_settles_a_doubt(read, content, name, value):
    assert getattr(read(content, name), name)[0] == value


@pytest.mark.parametrize(
    "content",
    [
        "Water (kg/m3),Cement (kg/m3),Fly ash (kg/m3),Sand (kg/m3)\n200,320,80,700",
        "Free water (g),OPC (g),Ash (g),Slag (g),SP (g)\n20,32,8,0,1",
        "Tap water (g),CEM I 42.5 R (g),Fly ash (g),Fly ash LOI (%),Retarder (g)\n200,320,80,3,1",
        "Mix water (pcy),Type I cement (pcy),Class F fly ash (pcy),Unit weight (pcy)\n200,320,80,4000",
        "Water,Cement,Fly ash\n200 kg,320 kg,80 kg",
        ",Masses (kg),,\nMix,Water,Cement,Ash\nA,200,320,80",
        "Water (kg),Binder (kg),Cement (kg),FA (kg),Sand (kg),CA (kg)\n200,400,320,80,700,1000",
    ],
)
def test_ratios_are_derived_from_masses_in_one_unit(read, content):
    table = read(content, "w_c fly_ash")
    assert (table.w_c, table.fly_ash) == ([0.5], [20])
    assert table.account.count("derived from the masses") == 2


@pytest.mark.parametrize(
    "other",
    [
        "SF/B (%)",
        "Hüttensand (kg)",
        "Glass (%)",
        "Slag grade 100 (kg)",
        "Total SCM (kg)",
        "Added water (kg)",
        "Fly ash 2 (kg)",
    ],
)
def test_nothing_is_derived_beside_what_may_change_the_ratios(read, other):
    with pytest.raises(TableError, match="cannot be derived"):
        read(f"Water (kg),Cement (kg),Fly ash (kg),{other}\n200,320,80,5", "w_c")


@pytest.mark.parametrize("other", ["OPC 43", "PC", "Water"])
def test_ash_with_no_unit_beside_any_mass_with_none_is_a_doubt(read, other):
    with pytest.raises(TableError, match="stands beside masses"):
        read(f"{other},Fly ash\n32,8", "fly_ash")


def test_an_empty_cell_means_what_the_user_says(read):
    text = "Water (kg),Cement (kg),Ash (kg),Age\n200,400,,\n200,320,80,7\n200,400,-,7\n200,400,n/a,7\n"
    assert read(text).fly_ash == [None, 20, None, None]
    table = read(text, blank={"fly_ash": 0, "age": 28})
    assert (table.w_c, table.age, table.fly_ash) == ([0.5, 0.5, 0.5, None], [28, 7, 7, 7], [0, 20, 0, None])
