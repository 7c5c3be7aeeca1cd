import csv

import polars as pl
import pytest
from hypothesis import example, given, strategies as st

from pozzolan.tables import write_table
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
