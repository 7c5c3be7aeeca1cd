import csv
import io

import pytest
from hypothesis import given, strategies as st

from pozzolan.errors import TableError
from pozzolan.tables import delimited

CLEAN = "Mix,W/C,Age (days),Fly ash (%),Remarks\nA,0.45,28,20,Müller\nB,0.5,7,0,20 °C\nC,0.4,90,12.5,\n"
BODY = CLEAN.split("\n", 1)[1]

SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("Müller", '"Müller"'),
    "old line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "separator declared": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Mortar trials; spring, 2025\n\n" + CLEAN,
    "details above": "Operator:,Lab 2\nBatch,12\nDate,2025-01-31\n" + CLEAN,
    "groups above": "Sample,Design,,,Other\n" + CLEAN,
    "units below": "Mix,W/C,Age,Fly ash,Remarks\n,[-],days,%,\n" + BODY,
    "blank rows": CLEAN.replace("\nB", "\n\n  \n,,,,\nB") + ",,,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace(BODY, BODY.replace("\n", ",\n")),
    "notes below": CLEAN + "\nTested wet\nChecked by:,Lab 2\n",
    "a footnote": CLEAN + "* cured under water,,,,\n",
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    table = read(content)
    assert (table.w_c, table.age, table.fly_ash) == ([0.45, 0.5, 0.4], [28, 7, 90], [20, 0, 12.5])
    assert [(row[0], *row[4:]) for row in table.cells] == [("A", "Müller"), ("B", "20 °C"), ("C", None)]
    assert table.notes == [None] * 3


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("kg/m³", "cp1252"),
        ("béton à “prise” – año", "cp1252"),
        ("Зола уноса", "cp1251"),
        ("フライアッシュ 強度", "cp932"),
    ],
)
def test_letters_survive_a_windows_encoding(read, text, encoding):
    assert read(CLEAN.replace("20 °C", "x").replace("Müller", text).encode(encoding)).cells[0][4] == text


def test_an_encoding_can_be_given(read):
    assert read("x,a\n1,粉煤灰\n".encode("gbk"), "x", encoding="gbk").cells == [("1", "粉煤灰")]


def test_one_column_of_decimal_commas_is_one_column(read):
    assert read("strength\n30,5\n41\n28,25\n", "strength").strength == [30.5, 41, 28.25]


def test_a_row_that_cannot_be_read_stays_and_says_why(read):
    table = read(CLEAN + "D,about 0.4,,inf,\nE,0,45,28,20,\nMean,0.45,42,11,\nF,,,,\n")
    assert [row[0] for row in table.cells] == ["A", "B", "C", "D", "E", "Mean", "F"]
    assert table.w_c[3:] == [None] * 4
    assert table.notes[3] == (
        "'W/C' is 'about 0.4', not a number; 'Age (days)' has no value; 'Fly ash (%)' is 'inf', not a number"
    )
    assert "6 cells and the header 5" in table.notes[4]
    assert "summary row" in table.notes[5]


def test_the_first_table_is_not_lost_to_a_wider_one_below(read):
    assert read("x,a,,\n1,2,,\n\nx,a,b,c\n3,4,5,6\n", "x").x == [1, None, 3]


def test_a_first_row_beside_an_unnamed_column_is_kept(read):
    assert read(",w_c,age\nA,lost,\nB,0.5,7\n", "w_c").w_c == [None, 0.5]


def test_a_first_row_with_no_values_is_not_taken_for_a_header(read):
    table = read("mix,w_c,age,fly_ash\nA,n/a,-,lost\nB,0.5,7,20\n")
    assert table.w_c == [None, 0.5]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("0.5,28,20\n0.4,7,0\n", "no header row"),
        (CLEAN + 'D,0.4,7,0,"open\nE,0.4,7,0,\n', "Row 5 .* quote"),
        (bytes(range(256)) * 9, "not a table"),
        (b"PK\x03\x04 cut off", "not a workbook, or is damaged"),
        (b"PAR1 cut off", "Cannot read"),
        ("Mix,A,B\nw/c,0.4,0.5\nage,7,28\nfly ash,0,20\n", "not one row a test"),
        ("w/c,fly ash,7 days,28 days\n0.4,20,30,41\n", "not one row a test"),
    ],
)
def test_a_file_that_is_no_table_of_tests_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(TableError, match=cause):
        read(content)


def test_a_header_can_be_pointed_at(read):
    assert read("x\n1\n\nx\n2\n3\n", "x", header_row=4).x == [2, 3]


@given(
    rows=st.lists(st.lists(st.text('ab1 ,"\n', max_size=4), min_size=0, max_size=3), max_size=12),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    stray=st.sampled_from(["", '9,4" cube\n']),
    block=st.sampled_from([1, 7, 30, 1 << 20]),
)
def test_cells_are_the_same_wherever_the_blocks_are_cut(read, rows, quoting, stray, block):
    text = io.StringIO()
    csv.writer(text, quoting=quoting, lineterminator="\n").writerows(
        [[str(at), *row] for at, row in enumerate(rows)]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK", block)
        table = read(f"x,a,b,c\n{stray}{text.getvalue()}", "x")
    expected = [
        (str(at), *(cell or None for cell in row), *[None] * (3 - len(row))) for at, row in enumerate(rows)
    ]
    assert table.cells == [("9", '4" cube', None, None)] * bool(stray) + expected


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 2000)
    monkeypatch.setattr(delimited, "MAX_KEPT", 0)


@pytest.mark.usefixtures("small_blocks")
class TestTheEndOfALongFileCountsAsMuchAsItsStart:
    def test_it_settles_the_decimal_mark(self, read):
        assert read("x;a\n" + "1.234;a\n" * 900 + "1.234,5;a\n", "x").x[0] == 1234
        assert read("x;a\n" + "1,234;a\n" * 900 + "0,5;a\n", "x").x[0] == 1.234

    def test_it_settles_the_order_of_dates(self, read):
        assert (
            read("cast,tested\n" + "01/02/2024,01/03/2024\n" * 900 + "01/02/2024,01/30/2024\n", "age").age[0]
            == 1
        )

    def test_it_raises_a_doubt(self, read):
        with pytest.raises(TableError, match="never exceeds 1"):
            read("fly_ash,a\n" + "0,a\n" * 900 + "0.2,a\n", "fly_ash")

    def test_it_clears_a_doubt(self, read):
        assert read("fly_ash,a\n" + "0.5,a\n" * 900 + "20,a\n", "fly_ash").fly_ash[0] == 0.5

    def test_its_bad_cells_and_notes_are_handled(self, read):
        table = read(
            "x,a\n" + "1,a\n" * 900 + "\n" * 3000 + "one,a\n2,a,b\n3,a\n\nThe end\n" + "\n" * 3000, "x"
        )
        assert table.x[899:] == [1, None, None, 3]
        assert "Rows from 3906 on" in table.account

    def test_it_may_repeat_the_header_but_another_table_is_not_read_as_this_one(self, read):
        table = read("age,ash\n" + "7,20\n" * 900 + "age,ash\n28,20\n\nash,age\n20,28\n", "age fly_ash")
        assert table.age[899:] == [7, None, 28, None, None]
        assert table.notes[-1] == "row 905 starts another table, with other columns"

    def test_it_settles_the_encoding(self, read):
        assert read(("x,a\n" + "1,a\n" * 20_000 + "2,Müller\n").encode("cp1252"), "x").cells[-1] == (
            "2",
            "Müller",
        )


def test_a_cure_is_worded_for_python(read):
    with pytest.raises(TableError, match="Leave out sheet=") as refusal:
        read(CLEAN, sheet="a")
    assert refusal.value.code == "no_sheets"


def test_odd_rows_among_regular_ones_keep_their_places(read):
    rows = ["1,a", '2,4" cube', "", "3,b,over", '4,"two\n5;6\nlines"', '7,"c,d"', "8,e"]
    table = read("x,a\n" + "\n".join(rows), "x")
    assert table.x == [1, 2, None, 4, 7, 8]
    assert [cell for _, cell in table.cells] == ["a", '4" cube', "b", "two\n5;6\nlines", "c,d", "e"]
    with pytest.raises(TableError, match=r"Row 9 .* never closed"):
        read("x,a\n" + "\n".join([*rows, '9,"open', "10,f"]), "x")


def test_times_of_day_count_in_an_age(read):
    rows = ["2024-03-01 06:00,2024-03-02T18:00:00.5", "1.3.2024 6:00:00,2.3.2024", "2024-03-01 06:00,soon"]
    assert read("cast,tested\n" + "\n".join(rows), "age").age == [1.5, 0.75, None]
