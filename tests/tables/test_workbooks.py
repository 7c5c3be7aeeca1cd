from datetime import date, datetime, time

import openpyxl
import pytest
import xlsxwriter
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from pozzolan.errors import TableError

HEADER = ["w/c", "age", "fly ash"]


@pytest.mark.parametrize("corner", [(0, 0), (3, 27)])
def test_a_cell_shown_as_a_percentage_is_one(read, workbook, corner):
    rows = [HEADER, [0.5, 28, (0.07, "0%")], [0.5, 28, (0.005, "0.0 %")], [0.5, 28, (20, '0"%"')]]
    table = read(workbook(corner=corner, Mixes=rows))
    assert table.fly_ash == [7, 0.5, 20]
    assert [row[2] for row in table.cells] == ["7%", "0.5%", "20%"]


def test_cells_keep_every_digit_and_their_text(read, workbook):
    def edit(sheet):
        sheet.write_formula("D2", "=1/0", None, "#DIV/0!")

    rows = [
        ["x", "id", "day", "error", "tiny"],
        [1 / 3, "007", (date(2024, 3, 1), "dd/mm/yy"), None, 1e-12, (time(10, 30), "hh:mm")],
    ]
    table = read(workbook(edit, Mixes=rows), "x")
    assert table.x == [1 / 3]
    assert table.cells == [("0.3333333333333333", "007", "2024-03-01", "#DIV/0!", "1e-12", "10:30:00")]


def test_only_numbers_typed_as_text_can_have_a_thousands_mark(read, workbook):
    assert read(workbook(Mixes=[["x"], [1.234], ["1.234"], ["0,5"]]), "x").x == [1.234, 1234, 0.5]


def test_a_cell_merged_downwards_holds_for_each_row(read, workbook):
    def edit(sheet):
        sheet.merge_range("A2:A3", 0.5)

    table = read(workbook(edit, Mixes=[HEADER, [None, 7, 20], [None, 28, 20], [None, 90, 20]]))
    assert table.w_c == [0.5, 0.5, None]


def test_a_formula_that_gives_no_strength_is_no_test(read, workbook):
    def edit(sheet):
        sheet.write_formula("B3", "=C3*0.1", None, 0)

    rows = [["mix", "Strength"], ["A", 30], ["B", None], ["C", 0], ["D", -1]]
    assert read(workbook(edit, Tests=rows), "strength").strength == [30, None, 0, None]


def test_a_form_may_state_the_age_above_its_table(read, workbook):
    rows = [["Age:", None, 36, "h"], [], ["w/c", "fly ash"], [0.5, 20], [0.4, 0]]
    assert read(workbook(Form=rows)).age == [1.5, 1.5]


def test_the_sheet_with_the_columns_is_found(read, workbook):
    table = read(workbook(Notes=[["Item", "Price"], ["Sand", 3]], Empty=[], Mixes=[HEADER, [0.5, 28, 20]]))
    assert table.w_c == [0.5]
    assert "Sheet 'Mixes'" in table.account


def test_two_likely_sheets_are_a_doubt(read, workbook):
    path = workbook(May=[HEADER, [0.5, 28, 20]], June=[HEADER, [0.4, 28, 20]])
    with pytest.raises(TableError, match="'May', 'June'"):
        read(path)
    assert read(path, sheet="june").w_c == read(path, sheet="2").w_c == [0.4]
    with pytest.raises(TableError, match="no sheet 'July'"):
        read(path, sheet="July")


def test_a_stray_cell_in_the_far_corner_is_refused_at_once(read, workbook):
    with pytest.raises(TableError, match="stray cells"):
        read(workbook(lambda sheet: sheet.write("XFD1048576", 1), Mixes=[HEADER, [0.5, 28, 20]]))


def test_a_chart_sheet_is_passed_over(read, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "charted.xlsx") as book:
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=Mixes!$A$2:$A$3"})
        book.add_chartsheet("Chart").set_chart(chart)
        book.add_worksheet("Mixes").write_column("A1", ["x", 1, 2])
    assert read(path, "x").x == [1, 2]


@pytest.mark.parametrize(
    ("stored", "code", "shown", "days"),
    [
        (36, '0" h"', "36 h", 1.5),
        (36, r"0\ \h", "36 h", 1.5),
        (4, 'General" weeks"', "4 weeks", 28),
        (2, '0" days";-0;"none"', "2 days", 2),
        (1.5, "[h]:mm", "36 h", 1.5),
        (0.75, 46, "18 h", 0.75),
        (1.5, "[mm]:ss", "36 h", 1.5),
        (7, 'd "days"', "168 h", 7),
        (7, '[>=48]0" h";0" d"', "7 d", 7),
        (72, '[>=48]0" h";0" d"', "72 h", 3),
        (28000, "0,", "28", 28),
        (28, "_-* #,##0.00_-;-* #,##0.00_-", "28", 28),
        (28, "[Red]0.0E+00", "28", 28),
        (28, "#,##0.00 [$€-407]", "28", 28),
        (3, '0" Mon."', "3 Mon.", None),
        (7, '"<"0', "<7", None),
        (0.75, "hh:mm", "18:00:00", None),
    ],
)
def test_a_number_means_what_its_format_shows(read, workbook, stored, code, shown, days):
    table = read(workbook(Mixes=[["Age", "x"], [(stored, code), 1], [7, 1]]), "age")
    assert (table.cells[0][0], table.age) == (shown, [days, 7])


def test_a_format_may_shorten_a_number_to_suit_its_unit(read, workbook):
    rows = [["Strength"], [(5200, '0.0," ksi"')], [(5200, '#,##0" psi"')]]
    assert read(workbook(Tests=rows), "strength").strength == pytest.approx([35.85274] * 2)


def test_units_in_formats_count_as_units_in_cells(read, workbook):
    with pytest.raises(TableError, match="mixes units"):
        read(workbook(Mixes=[["x"], [(12, '0" h"')], [(2, '0" d"')]]), "x")


def write_with_openpyxl(path, parts):
    book = openpyxl.Workbook()
    runs = [
        TextBlock(InlineFont(vertAlign=font.get("raised"), strike=font.get("struck")), text)
        for text, font in parts
    ]
    for row in (["age", "x"], [CellRichText(runs), 1], [28, 1]):
        book.active.append(row)
    book.save(path)


def write_with_xlsxwriter(path, parts):
    with xlsxwriter.Workbook(path) as book:
        sheet, runs = book.add_worksheet(), []
        for text, font in parts:
            script = 1 if font.get("raised") else 0
            runs += [book.add_format({"font_script": script, "font_strikeout": font.get("struck")}), text]
        for at, row in enumerate([["age", "x"], [None, 1], [28, 1]]):
            sheet.write_row(at, 0, row)
        sheet.write_rich_string("A2", *runs)


def write_with_xlwt(path, parts):
    xlwt = pytest.importorskip("xlwt")
    book = xlwt.Workbook()
    sheet, runs = book.add_sheet("Tests"), []
    for text, font in parts:
        runs.append((text, xlwt.Font()))
        runs[-1][1].escapement, runs[-1][1].struck_out = int("raised" in font), "struck" in font
    for row, place, cell in (0, 0, "age"), (0, 1, "x"), (1, 1, 1), (2, 0, 28), (2, 1, 1):
        sheet.write(row, place, cell)
    sheet.write_rich_text(1, 0, runs)
    book.save(path)


@pytest.mark.parametrize("write", [write_with_openpyxl, write_with_xlsxwriter, write_with_xlwt])
@pytest.mark.parametrize(
    ("parts", "shown", "age"),
    [
        ([("7", {}), ("1", {"raised": "superscript"})], "7¹", None),
        ([("7", {}), ("h", {"raised": "superscript"})], "7ʰ", None),
        ([("7", {"struck": True}), ("14", {})], "14", 14),
    ],
)
def test_the_parts_of_a_cell_do_not_run_together(read, tmp_path, write, parts, shown, age):
    write(path := tmp_path / "book", parts)
    table = read(path, "age")
    assert (table.cells[0][0], table.age) == (shown, [age, 28])


def test_a_footnote_mark_in_a_header_is_no_part_of_it(read):
    table = read("Age¹ (h),Strength (N/mm²)ᵃ\n36,30\n", "age strength")
    assert (table.age, table.strength) == ([1.5], [30])


def test_formulas_that_were_never_calculated_are_refused_where_they_are_needed(read, workbook, tmp_path):
    rows = [["w/c", "age", "fly ash"], [0.5, 28, "=10*2"], [0.5, 7, "=10*2"]]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(uncached := tmp_path / "uncached.xlsx")
    for path in (workbook(Mixes=rows), uncached):
        with pytest.raises(TableError, match=r"'fly ash' has formulas that were never calculated.* row 2"):
            read(path)
        assert read(path, "w_c age").age == [28, 7]


def test_a_calculated_zero_is_a_zero(read, workbook):
    def edit(sheet):
        sheet.write_formula("C2", "=0*2", None, 0)
        sheet.write_formula("C3", "=10*2", None, 20)

    assert read(workbook(edit, Mixes=[HEADER, [0.5, 28], [0.5, 7]])).fly_ash == [0, 20]


STRUCK = {"font_strikeout": True}


def test_what_is_hidden_or_struck_out_is_excluded_only_on_request(read, workbook):
    def edit(sheet):
        sheet.set_row(2, None, None, {"hidden": True})

    rows = [
        ["Mix", "Cube 1", "Cube 2"],
        ["A", 30, 32],
        ["B", 40, 42],
        [("C", STRUCK), 50, 52],
        ["D", (10, STRUCK), 62],
        ["E", (10, STRUCK), (12, STRUCK)],
    ]
    path = workbook(edit, Tests=rows)
    table = read(path, "strength")
    assert table.strength == [31, 41, 51, 36, 11] and "3 hidden or struck-out rows" in table.account
    table = read(path, "strength", include_excluded=False)
    assert table.strength == [31, None, None, 62, None]
    assert table.notes[1:3] == ["it is hidden or filtered out", "it is struck out"]


def test_a_struck_name_excludes_its_test_but_a_struck_remark_does_not(read, workbook):
    rows = [["No", "Mix", "x", "Notes"], [1, ("A", STRUCK), 5, "ok"], [2, "B", 6, ("old", STRUCK)]]
    assert read(workbook(Tests=rows), "x", include_excluded=False).x == [None, 6]


def test_a_binder_that_was_never_calculated_is_not_taken_for_none(read, workbook):
    rows = [["Water (kg)", "Cement (kg)", "Slag (kg)"], [200, 320, "=400-320"]]
    with pytest.raises(TableError, match="also has 'Slag"):
        read(workbook(Mixes=rows), "w_c")


def test_an_old_workbook_s_formats_are_read_too(read, tmp_path):
    xlwt = pytest.importorskip("xlwt")
    book = xlwt.Workbook()
    sheet = book.add_sheet("Mixes")
    for place, title in enumerate(HEADER):
        sheet.write(0, place, title)
    sheet.write_merge(1, 4, 0, 0, 1 / 3)
    for row in range(1, 5):
        sheet.write(row, 1, 1.5, xlwt.easyxf("font: struck_out on" if row == 4 else "", "[h]:mm"))
        sheet.write(row, 2, 0.2, xlwt.easyxf("", "0%"))
    sheet.row(3).hidden = True
    book.save(path := tmp_path / "old.xls")
    table = read(path, include_excluded=False)
    assert (table.w_c[:2], table.age, table.fly_ash[:2]) == ([1 / 3] * 2, [1.5, 1.5, None, None], [20] * 2)


def test_a_sheet_of_many_chunks_keeps_its_rows_in_place(read, workbook):
    def edit(sheet):
        sheet.set_row(7000, None, None, {"hidden": True})

    table = read(
        workbook(edit, Tests=[["x", "a"], *([row, "a"] for row in range(1, 8000))]),
        "x",
        include_excluded=False,
    )
    assert table.x == [None if row == 7000 else row for row in range(1, 8000)]


def test_a_point_in_a_number_that_is_stored_as_text_may_be_for_thousands(read, workbook):
    with pytest.raises(TableError, match="thousands mark"):
        read(workbook(Mixes=[["x", "a"], ["1.400", 0.5], [800, 0.5]]), "x")
    assert read(workbook(Mixes=[["x", "a"], ["1.400", "0.5"]]), "x").x == [1.4]


@pytest.mark.parametrize("options", [{}, {"date_1904": True}, {"constant_memory": True}])
def test_dates_truths_and_texts_read_as_they_are_shown(read, tmp_path, options):
    cells = {
        "2024-03-01": (date(2024, 3, 1), 14),
        "2024-03-02": (date(2024, 3, 2), 31),  # as Japanese Excel writes a date
        "2024-03-01 10:30:05": (datetime(2024, 3, 1, 10, 30, 5), "[$-409]D MMM YY, h:mm AM/PM;@"),
        "10:30:00": (time(10, 30), 20),
        "-3": (-3, "dd/mm/yy"),
        "true": (True, None),
        "NULL": ("NULL", 14),
        " a\rb & <c> _x000D_": (" a\rb & <c> _x000D_", None),
    }
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx", options) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "cell"])
        for row, (value, code) in enumerate(cells.values(), 1):
            sheet.write(row, 0, row)
            sheet.write(row, 1, value, code and book.add_format({"num_format": code}))
    assert [cell for _, cell in read(path, "x").cells] == list(cells)


def test_an_old_workbook_has_dates_truths_and_errors_too(read, tmp_path):
    xlwt = pytest.importorskip("xlwt")
    book = xlwt.Workbook()
    sheet = book.add_sheet("Mixes")
    for place, (title, cell) in enumerate({"x": 1, "ok": True}.items()):
        sheet.write(0, place, title)
        sheet.write(1, place, cell)
    sheet.write(1, 2, date(2024, 3, 1), xlwt.easyxf("", "D-MMM-YY"))
    sheet.row(1).set_cell_error(3, "#DIV/0!")
    book.save(path := tmp_path / "old.xls")
    assert read(path, "x").cells == [("1", "true", "2024-03-01", "#DIV/0!")]


def test_a_stray_cell_on_another_sheet_does_no_harm(read, workbook):
    path = workbook(lambda sheet: sheet.write("XFD1048576", 1), Mixes=[HEADER, [0.5, 28, 20]], Notes=[["a"]])
    assert read(path).w_c == [0.5]
