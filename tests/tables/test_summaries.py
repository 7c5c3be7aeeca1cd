import pytest

from pozzolan.tables import delimited

HEADER = "Mix,W/C,Age,Fly ash (%),Strength (MPa)\n"
TESTS = "A,0.45,7,0,30.2\nB,0.5,28,20,36.4\nC,0.62,28,10,27.9\n"
CUBES = "D1,0.4,28,30,41.0\nD2,0.4,28,30,43.5\nD3,0.4,28,30,42.4\n"


def summaries(table):
    return [row[0] for row, note in zip(table.cells, table.notes, strict=True) if "summary" in (note or "")]


@pytest.mark.parametrize("name", ["Max", "Mean", "SD", "min", "Median", "CoV"])
@pytest.mark.parametrize("layout", ["{tests}{own}", "{own}{tests}", "{own}"])
def test_a_mix_that_is_named_like_a_statistic_is_a_test(read, name, layout):
    own = f"{name},0.35,7,40,38.1\n{name},0.35,28,40,52.3\n{name},0.35,90,40,61\n"
    table = read(HEADER + layout.format(tests=TESTS, own=own))
    assert table.w_c.count(0.35) == 3 and not any(table.notes)
    assert f"{name!r} is taken for a name" in table.account


@pytest.mark.parametrize(
    "row",
    [
        "Mean,0.52,21,10,31.5",
        "Max,0.62,28,20,36.4",
        "MIN,0.45,7,0,27.9",
        "Median,0.5,28,10,30.2",
        "SD,0.087,12.1,10,4.40",
        "SD,0.071,9.9,8.2,3.59",
        "CoV,16.7%,57.7%,100%,14.0%",
        "Mean,,,,33",
        "Mean:,0.4,28,20,33",
        "Total,0.4,28,20,33",
    ],
)
@pytest.mark.parametrize("commas", [False, True])
def test_a_summary_is_no_test(read, row, commas):
    text = f"{HEADER}{TESTS}{row}\n"
    table = read(text.replace(",", ";").replace(".", ",") if commas else text)
    assert summaries(table) == [row.split(",")[0]] and table.w_c == [0.45, 0.5, 0.62, None]


@pytest.mark.parametrize("between", ["\n", "Mean,0.52,21,10,31.5\n"])
def test_a_summary_may_be_of_the_last_group_and_repeat_its_mix(read, between):
    table = read(f"{HEADER}{TESTS}{between}{CUBES}Mean,0.4,28,30,42.3\nSD,0.4,28,30,1.25\n")
    assert summaries(table)[-2:] == ["Mean", "SD"] and table.w_c.count(0.4) == 3


def test_a_summary_counts_the_namesakes_above_it(read):
    table = read(f"{HEADER}{TESTS}Max,0.35,90,40,61\nMean,0.48,38,17.5,38.9\n")
    assert summaries(table) == ["Mean"]


def test_a_name_holds_through_a_long_table(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 2000)
    table = read(HEADER + f"{TESTS}SD,0.35,90,40,61\n" * 150)
    assert table.w_c.count(0.35) == 150
