import pytest
from rich.cells import cell_len

from pozzolan.cli.terminal import table_text

NOTE = "a sentence that is too long for a narrow window's last column"
TITLES = ["mix", "Curing time (days)", "mean", "probability", "outside_share", "note"]
ROWS = [["粉煤灰", "28", 35.8, 0.25, 0.0, None], ["B", "7", 26.19038, 1.2e-5, 1.0, NOTE]]


@pytest.mark.parametrize("window", [24, 50, 120])
def test_a_table_fits_its_window_and_loses_nothing(monkeypatch, window):
    monkeypatch.setenv("COLUMNS", str(window))
    text = table_text(TITLES, ROWS)
    assert max(map(cell_len, text.splitlines())) <= window
    assert {"粉煤灰", "35.80", "26.19", "1.2e-05", "(days)"} <= set(text.split())
    assert NOTE in " ".join(text.split())
