import csv
from decimal import Decimal

import openpyxl
import polars as pl
import pytest
from hypothesis import example, given, strategies as st

from pozzolan.errors import TableError
from pozzolan.tables import write_table, writing
from pozzolan.tables.escaping import escaped, unescaped


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_only_what_a_spreadsheet_would_run_gets_an_apostrophe(tmp_path, kind):
    formulas, others = (
        ["=1+1", "+A1", "-2+3", "@SUM(A1)", "--", "-x"],
        ["-", "-5", "+0,5", "-1e-3", "-5%", "a=b", "'a"],
    )
    write_table(path := tmp_path / "t.csv", ["=title"], [pl.DataFrame({"a": formulas + others}, {"a": kind})])
    cells = [cell for (cell,) in csv.reader(path.read_text(encoding="utf-8").splitlines())]
    assert cells == [f"'{text}" for text in ["=title", *formulas]] + others


@example(texts=[" ", " a"])
@given(st.lists(st.text("'=+-@1.a ,\"", min_size=1, max_size=4), min_size=1, max_size=5))
def test_a_round_trip_changes_no_text(read, tmp_path, texts):
    write_table(path := tmp_path / "t.csv", ["x", "-name"], [pl.DataFrame({"x": 1, "name": texts})])
    table = read(path, "x")
    assert (table.titles[1], [cell for _, cell in table.cells]) == ("-name", texts)
    assert [cell for _, cell in csv.reader(path.read_text(encoding="utf-8").splitlines()[1:])] == [
        *map(escaped, texts)
    ]
    assert [unescaped(escaped(text)) for text in texts] == texts


def test_a_workbook_gets_decimals_as_numbers_and_impossible_times_as_text(tmp_path):
    rows = pl.DataFrame(
        {"a": [Decimal("1.25")], "b": [Decimal("1.2345678901234567")], "c": "2024-03-01 24:00:00"}
    )
    write_table(path := tmp_path / "t.xlsx", rows.columns, [rows])
    assert [*openpyxl.load_workbook(path).active.values][1] == (
        1.25,
        "1.2345678901234567",
        "2024-03-01 24:00:00",
    )


@pytest.mark.parametrize("limit", ["XLSX_ROWS", "MAX_COLUMNS"])
def test_a_workbook_drops_nothing_that_does_not_fit(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(writing, limit, 1)
    with pytest.raises(TableError, match="A workbook holds"):
        write_table(path := tmp_path / "t.xlsx", ["a", "b"], [pl.DataFrame({"a": [1, 2], "b": [3, 4]})])
    assert not path.exists()
