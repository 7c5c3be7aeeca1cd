from types import SimpleNamespace

import numpy as np
import pytest
import xlsxwriter

from pozzolan.model.stage import Quantity
from pozzolan.tables import Choices, open_table, select

QUANTITIES = {
    quantity.name: quantity
    for quantity in (
        Quantity("w_c", "ratio", range=(0.24, 1.2), aliases=("w/b", "water/cement", "water/binder")),
        Quantity("age", "days", range=(1, 360), aliases=("t", "time", "days", "curing time", "Prüfalter")),
        Quantity("fly_ash", "% of cement replaced", range=(0, 55), aliases=("FA", "ash")),
        Quantity(
            "strength",
            "MPa",
            range=(3.9, 84),
            aliases=("compressive strength", "concrete compressive strength", "Druckfestigkeit"),
        ),
        Quantity("x"),
    )
}


@pytest.fixture
def read(tmp_path):
    """Read the named quantities from a file, or from the text or bytes of one."""

    def read(content, names="w_c age fly_ash", columns=None, units=None, dates=None, blank=None, **options):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / "table.csv"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        wanted = [QUANTITIES[name] for name in names.split()]
        with open_table(path, wanted, **options) as table:
            choices = Choices(columns or {}, units or {}, dates, blank=blank or {})
            selection = select(table, wanted, choices, target="strength")
            rows, values, notes = selection.load()
            return SimpleNamespace(
                **{
                    name: [None if np.isnan(x) else x for x in column.tolist()]
                    for name, column in values.items()
                },
                notes=[None] * rows.height if notes is None else notes.to_list(),
                cells=rows.select(column.cells for column in table.columns).rows(),
                titles=[column.title for column in table.columns],
                account="\n".join(selection.account),
            )

    return read


@pytest.fixture
def workbook(tmp_path):
    """Write sheets of rows. A cell may be (value, number format or properties). `edit` gets the last sheet."""

    def workbook(edit=None, corner=(0, 0), **sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for row, cells in enumerate(rows, corner[0]):
                    for place, cell in enumerate(cells, corner[1]):
                        value, code = cell if isinstance(cell, tuple) else (cell, None)
                        style = code if isinstance(code, dict) else {"num_format": code}
                        sheet.write(row, place, value, code and book.add_format(style))
            if edit:
                edit(sheet)
        return path

    return workbook
