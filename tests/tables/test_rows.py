"""Rows that are damaged or excluded, and what other programs write."""

import io

import numpy as np
import pytest

from pozzolan.errors import TableError
from pozzolan.tables import delimited

HEADER = "Mix,Slag,W/C,Age,Slump,Remarks\n"
SOUND = "A,0,0.4,28,90,good\nZ,10,0.6,7,140,\n"


@pytest.mark.parametrize(
    "other",
    ["", 'Y,0,0.5,3,80,"wet, cold"\n', 'Y,0,0.5,3,80,4" cube\n'],
    ids=["plain", "quoted", "irregular"],
)
@pytest.mark.parametrize(
    ("row", "is_sound"),
    [
        ("B,20,0.45,28,120", True),
        ("B,20,0.45,28,n/a", True),
        ("B,20,0.45,28,,", True),
        ("B,0.45,28,120", False),
        ("B,0.45,28,120,", False),
        ("B,0.45,28,120,good", False),
        ("B,20,0,45,28,120,good", False),
        ("B,20,0,45,28,120.5,", False),
    ],
)
def test_a_row_is_sound_only_if_it_lacks_nothing_but_remarks(read, other, row, is_sound):
    table = read(f"{HEADER}{row}\n\n{SOUND}{other}", "w_c age")
    assert table.age[:3] == [28 if is_sound else None, 28, 7]
    assert is_sound or "cells and the header 6" in table.notes[0]


@pytest.mark.parametrize(
    ("last", "rows", "ages"),
    [
        ("Slump", "1,7,\n2,28", [7, None]),
        ("Slump", "1,7", [None]),
        ("Slump", "1,7\n2,28", [7, 28]),
        ("Notes", "1,7,\n2,28", [7, 28]),
    ],
)
def test_an_empty_last_column_is_judged_by_its_header(read, last, rows, ages):
    assert read(f"x,age,{last}\n{rows}\n", "age").age == ages


@pytest.mark.parametrize("between", ["", "C,0,0.5,28,100,ok\n"])
def test_ditto_marks_that_swallow_rows_give_no_number(read, between):
    table = read(f'{HEADER}{SOUND}B,0,0.45,28,90,"\n{between}D,0,0.55,7,90,"\nE,0,0.5,3,80,\n', "age")
    assert table.age == [28, 7, None, 3]
    assert "stray quote" in table.notes[2]


def test_a_quote_inside_a_remark_costs_only_the_rows_that_it_swallows(read):
    rows = 'B,0,0.45,14,90,"good" finish\nC,0,0.5,56,90,"wet\nD,0,0.5,90,90,4" cube\n'
    assert read(HEADER + rows + SOUND, "age").age == [14, None, 28, 7]


def test_a_remark_may_have_several_lines(read):
    assert read(f'{HEADER}{SOUND}B,0,0.45,28,90,"wet, cold,\nand 2, not 3, cubes"\n', "age").age == [
        28,
        7,
        28,
    ]


@pytest.mark.parametrize(
    ("names", "kept"),
    [
        ("A #B C", [1, 3]),
        ("#A #B C", [3]),
        ("1 #2 3", [1, 3]),
        ("#1 #2 #3", [1, 2, 3]),
        ("#A #B #C", [1, 2, 3]),
        ("Control #1 #2", [1, 2, 3]),
        ("A #N/A C", [1, 2, 3]),
        ("#1 ##2 #3", [1, 3]),
        ("1a #2 3", [1, 3]),
        (" # ", [1, 3]),
    ],
)
def test_a_hash_excludes_a_test_unless_it_is_part_of_a_name(read, names, kept):
    text = "Mix,x\n" + "".join(f"{name},{x}\n" for x, name in enumerate(names.split(" "), 1))
    assert [x for x in read(text, "x", include_excluded=False).x if x] == kept
    assert read(text, "x").x == [1, 2, 3]


def test_a_number_behind_a_hash_can_be_included(read):
    assert read("x,a\n1,2\n# 0.5,2\n#3,2\n", "x").x == [1, 0.5, 3]
    assert read("# x a\n1 2\n# 0.5 2\n3 2\n", "x").x == [1, 0.5, 3]


@pytest.mark.parametrize("block", [16, 1 << 20])
def test_a_table_goes_on_when_its_header_returns(read, monkeypatch, block):
    monkeypatch.setattr(delimited, "BLOCK", block)
    text = "x,age,a\n1,7,0\n2,7,0\n\nage,x\n7,9\n\nx,age,a\n3,7,0\nage,a,x\n7,0,9\n"
    assert read(text, "x age").x == [1, 2, None, None, None, 3, None, None]


@pytest.mark.parametrize(("header", "age"), [("X,AGE,Flow", 3), ("x,Age (h),Slump", None)])
def test_a_later_header_counts_only_where_it_changes_a_column_that_is_read(read, header, age):
    assert read(f"x,Age,Slump\n1,7,90\n{header}\n2,3,500\n", "x age").age == [7, None, age]


@pytest.mark.parametrize(
    "text", ["44\n21\nCL\n1650\n310.5\n38\n", "44,21,1650,7\n38,NP,1710,ML\n51,19,1590,8\n"]
)
def test_a_word_among_the_numbers_is_no_header(read, text):
    with pytest.raises(TableError, match="no header row"):
        read(text, "")


@pytest.mark.parametrize(
    "text",
    [
        '"w_c"\t"age"\n"1"\t0.4\t28\n"2"\t0.5\tNA\n',
        '"w_c" "age"\n"1" 0.4 28\n"2" 0.5 NA\n',
        '"w_c","age"\n"a",0.4,28\n"b",0.5,NA\n',
        "w_c age\n1 0.4 28\n2 0.5 NA\n",
        "w_c\tage\n3\t0.4\t28\n7\t0.5\tNA\n",
        '"","w_c","age"\n"1",0.4,28\n"2",0.5,NA\n',
        '"";"W.C";"Age..days."\n"1";0,4;28\n"2";0,5;NA\n',
        "   w_c  age\n1  0.4   28\n2  0.5   NA\n",
    ],
)
def test_what_r_writes_is_read(read, text):
    table = read(text, "w_c age")
    assert (table.w_c, table.age) == ([0.4, 0.5], [28, None])


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
@pytest.mark.parametrize("spelling", ["%.18e", "%8.3f"])
@pytest.mark.parametrize("header", ["w_c{}age", "w_c age", "w_c, age"])
def test_what_numpy_writes_is_read(read, separator, spelling, header):
    np.savetxt(
        text := io.StringIO(),
        [[0.4, 28], [0.5, np.nan]],
        spelling,
        separator,
        header=header.format(separator),
    )
    table = read(text.getvalue(), "w_c age")
    assert (table.titles, table.w_c, table.age) == (["w_c", "age"], [0.4, 0.5], [28, None])


def test_spaces_in_one_column_do_not_part_it(read):
    assert read("Curing time\n28 days\n7 d\n", "age").age == [28, 7]


def test_decimal_commas_between_commas_are_not_taken_for_row_names(read):
    assert read("age,strength\n1,10,5\n2,14,3\n", "age strength").age == [None, None]
