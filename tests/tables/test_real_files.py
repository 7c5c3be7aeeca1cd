"""Files from other laboratories, against the readings in their SOURCES.md."""

from statistics import fmean

import pytest
from pytest import approx

from pozzolan.errors import TableError


@pytest.mark.parametrize(
    ("file", "shape", "count", "mean"),
    [
        ("messy/bam_test_report_m01.xlsx", (7, 12), 3, 52.5532),
        ("messy/boxcrete_2023.csv", (268, 19), 246, 5046.7893 * 0.006894757293),
        ("messy/geomind_geopolymers.csv", (10, 30), 9, 47.2222),
        ("messy/yeh_long_headers.csv", (1030, 9), 1030, 35.8180),
        ("Concrete_Data.xls", (1030, 9), 1030, 35.8178),
        ("nfrac.xlsx", (534, 14), 534, 41.7341),
        ("slump_test.data", (103, 11), 103, 36.0394),
        ("kaist_mortar_original.csv", (12, 12), 12, 56.6025),
    ],
)
def test_the_strengths_are_found(read, shared, file, shape, count, mean):
    table = read(shared / "data" / file, "strength")
    strengths = [value for value in table.strength if value is not None]
    assert (len(table.cells), len(table.titles)) == shape
    assert (len(strengths), fmean(strengths)) == (count, approx(mean, abs=5e-5))


def test_a_report_form_gives_its_age_and_its_row_of_means_is_no_test(read, shared):
    table = read(shared / "data/messy/bam_test_report_m01.xlsx", "age strength")
    assert table.age[:6] == [28] * 6
    assert "summary row" in table.notes[6]


@pytest.mark.parametrize(
    "file",
    [
        "messy/boxcrete_2023.csv",
        "messy/yeh_long_headers.csv",
        "yeh_concrete.csv",
        "kaist_concrete_original.csv",
    ],
)
def test_fly_ash_by_mass_does_not_pass_for_a_percentage(read, shared, file):
    with pytest.raises(TableError, match="For masses"):
        read(shared / "data" / file, "fly_ash")


@pytest.mark.parametrize("sheet", [None, "Compression"])
def test_a_lab_book_is_refused(read, shared, sheet):
    with pytest.raises(TableError, match="one row a test"):
        read(shared / "data/messy/aerated_concrete.xlsx", "age strength", sheet=sheet)
