import json
import os
from datetime import datetime
from pathlib import Path

import openpyxl
import polars as pl
import pyarrow.parquet as pq
import pytest
from pytest import approx

import pozzolan as pz
from pozzolan.tables import delimited, parquet, writing

NLR = pz.models.mortar_nlr


def test_one_mix_needs_no_file(pozzolan):
    assert pozzolan("predict mortar_nlr w_c=0.5 --set age=28 --input fly_ash=20").column("prediction") == [
        approx(33.698477)
    ]
    assert json.loads(pozzolan("predict 'a*x**2' x=3 --parameter a=2 --json").out) == [
        {"x": 3, "prediction": 18, "note": None}
    ]


def test_every_row_comes_out_with_its_own_cells_and_a_result_or_a_reason(pozzolan):
    table = 'id,W/C,Age,FA %\n007,0.50,28 days,20\n"a, b",45,28,20\n=1+1,0.5,soon,20\n,0.5,28,0.2\n'
    run = pozzolan("predict mortar_nlr t.csv", t=table)
    assert [
        line.lstrip("'").startswith(own + ",")
        for line, own in zip(run.out.splitlines(), table.splitlines(), strict=True)
    ] == [True] * 5
    assert run.column("prediction") == [NLR(0.5, 28, 20), None, None, NLR(0.5, 28, 0.2)]
    notes = [row["note"] for row in run.rows]
    assert notes[:3] == [
        "",
        "w_c is outside its range of 0.24 to 1.2",
        "'Age' is 'soon', not an amount in days",
    ]
    assert "small doses" in notes[3] and "is it a fraction" in notes[3]
    assert "fly_ash: column 'FA %'" in run.err and "2 of 4 rows have no result" in run.err


def test_extrapolating_gives_the_bare_equation_and_keeps_the_reason(pozzolan):
    last = pozzolan("predict mortar_nlr mixes.csv --extrapolate").rows[-1]
    assert float(last["prediction"]) == NLR(0.45, 28, 70, outside="extrapolate")
    assert "outside" in last["note"]


def test_set_and_column_settle_what_the_headers_do_not(pozzolan):
    run = pozzolan(
        "predict mortar_nlr t.csv --set age=28 --column 'w_c=water/(cement+ash)' --column fly_ash=P",
        t="Water (kg),Cement (kg),Ash (kg),P,Age\n200,320,80,20,7\n",
    )
    assert run.column("prediction") == [NLR(0.5, 28, 20)]
    assert "'Age' is not used" in run.err


def test_a_column_with_a_result_s_name_is_kept(pozzolan):
    row = pozzolan("predict 2*x t.csv", t="x,note,prediction\n1,mine,5\n").rows[0]
    assert row == {"x": "1", "note_input": "mine", "prediction_input": "5", "prediction": "2.0", "note": ""}


def test_the_reconstructed_tree_says_so(pozzolan):
    for line in ("predict mortar_m5p mixes.csv", "predict mortar_m5p w_c=0.5 age=7 fly_ash=0"):
        assert "reconstruction" in pozzolan(line).err


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("rows", ["", "007,0.5,28,20\n008,0.4,lost,0\n"])
def test_what_is_written_reads_back(pozzolan, suffix, rows):
    first = pozzolan("predict mortar_nlr t.csv", t="id,w_c,age,fly_ash\n" + rows)
    assert pozzolan(f"predict mortar_nlr t.csv -o out{suffix}").status == 0
    again = pozzolan(f"predict mortar_nlr out{suffix}")
    assert [(row["id"], row["age"], row["prediction"]) for row in again.rows] == [
        (row["id"], row["age"], row["prediction"]) for row in first.rows
    ]


def test_text_stays_text_in_a_workbook_and_numbers_are_numbers(pozzolan):
    texts = [
        "=1+1",
        "{=A1}",
        "<b>bold</b>",
        "<r><t>x</t></r>",
        "http://example.org",
        "007",
        "1E5",
        "12345678901234567890",
    ]
    table = "=title;x;day\n" + "".join(f"{text};0,50;2024-03-01\n" for text in texts)
    pozzolan("predict 2*x t.csv -o out.xlsx", t=table)
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["A"]] == [
        (text, "s", None) for text in ["=title", *texts]
    ]
    assert [cell.value for cell in sheet[2][1:4]] == [0.5, datetime(2024, 3, 1), 1]
    assert sheet["B2"].number_format == "0.00"


def test_a_workbook_s_cells_keep_their_types(pozzolan):
    book = openpyxl.Workbook()
    for row in (["w/c", "age", "FA", "id"], [0.5, 28, 0.2, "12"]):
        book.active.append(row)
    book.active["C2"].number_format = "0%"
    book.save("in.xlsx")
    pozzolan("predict mortar_nlr in.xlsx -o out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet[2]] == [0.5, 28, 0.2, "12", approx(33.698477), None]
    assert sheet["C2"].number_format == "0%"


def test_parquet_gets_numbers_only_where_nothing_is_lost(pozzolan):
    pozzolan("predict 2*x t.csv -o out.parquet", t="x,count,label,code\n0.50,1,1.9,01\n0.425,,1.10,02\n")
    assert pl.read_parquet("out.parquet").row(1) == (0.425, None, "1.10", "02", 0.85, None)


def test_parquet_keeps_its_types_and_can_go_to_any_format(pozzolan):
    frame = pl.DataFrame(
        {"x": pl.Series([1, None], dtype=pl.Int8), "tags": [["a"], None], "when": [datetime(2024, 3, 1)] * 2}
    )
    frame.write_parquet("in.parquet")
    for suffix in writing.WRITERS:
        assert pozzolan(f"predict 2*x in.parquet -o out{suffix}").status == 0
    assert (
        pl.read_parquet("out.parquet").drop("note").equals(frame.with_columns(prediction=2.0 * pl.col("x")))
    )


@pytest.mark.parametrize(
    "command", ["predict mortar_mep", "score mortar_mep --scatter w_c=0.02 --below 30 -n 64"]
)
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_results_do_not_depend_on_the_batches(pozzolan, monkeypatch, command, suffix):
    lines = [f"{0.2 + row / 997:.3f},{row % 40},{row % 60 / 2}" for row in range(400)]
    lines[390:392] = ["0.5,?,20", "0.5,12 days,20"]
    pozzolan(
        f"predict age t.csv -o mixes{suffix}".replace("predict age", "predict 1*age"),
        t="\n".join(["w_c,age,fly_ash", *lines]),
    )
    whole = pozzolan(f"{command} mixes{suffix}")
    monkeypatch.setattr(delimited, "BLOCK", 1500)
    monkeypatch.setattr(parquet, "batch_rows", lambda _: 37)
    monkeypatch.setattr(delimited, "MAX_KEPT", 0)
    assert len(whole.rows) == 400
    assert pozzolan(f"{command} mixes{suffix}") == whole


@pytest.mark.parametrize("output", ["", "-o out.csv", "-o out.xlsx", "-o out.parquet"])
def test_a_late_refusal_leaves_no_output_and_spares_an_old_one(pozzolan, folder, monkeypatch, output):
    monkeypatch.setattr(delimited, "BLOCK", 500)
    old = {folder / f"out{suffix}": b"old" for suffix in writing.WRITERS}
    for path, content in old.items():
        path.write_bytes(content)
    run = pozzolan(f"predict 2*x t.csv {output}", t="x,a\n" + "1,a\n" * 1000 + '2,"open\n')
    assert (run.status, run.out) == (1, "")
    assert {path: path.read_bytes() for path in old} == old


@pytest.mark.parametrize("suffix", list(writing.WRITERS))
def test_a_failure_while_writing_leaves_no_file(folder, suffix):
    def batches():
        yield pl.DataFrame({"x": [1.0]})
        raise pz.TableError("late", "It is late.")

    before = set(folder.iterdir())
    with pytest.raises(pz.TableError, match="late"):
        writing.write_table(f"out{suffix}", ["x"], batches())
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize("target", ["mixes.csv", "./mixes.csv", "link.csv"])
def test_the_input_is_never_overwritten(pozzolan, folder, target):
    (os.link if os.name == "nt" else os.symlink)("mixes.csv", "link.csv")
    before = (folder / "mixes.csv").read_bytes()
    run = pozzolan(f"predict mortar_nlr mixes.csv -o {target}")
    assert (run.status, (folder / "mixes.csv").read_bytes()) == (1, before)
    assert "never overwritten" in run.err


def test_one_mix_may_be_given_by_its_masses(pozzolan):
    run = pozzolan("predict mortar_nlr w_c=water/binder binder=320+ash ash=80 water=200 fly_ash=80/4 age=28")
    assert run.column("w_c") == [0.5]
    assert run.column("prediction") == [pytest.approx(33.698477)]


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("w_c=water/400", "names 'water', which is unknown"),
        ("w_c=2*b b=w_c/2", "form a cycle"),
        ("w_c=1/0", "no finite value"),
        ("w_c=0.5 water=200", "'water' is none of"),
        ("'w_c=normal(0.5, 0.02)'", "pozzolan score"),
    ],
)
def test_a_mix_that_cannot_be_worked_out_is_refused(pozzolan, typed, message):
    assert message in pozzolan(f"predict mortar_nlr age=28 fly_ash=20 {typed}").err


def test_text_that_would_run_as_a_formula_is_escaped_and_reads_back(pozzolan):
    pozzolan("predict 2*x t.csv -o out.csv", t="=name,x\n=1+1,-1\n@a,2\n-,3\n")
    first = Path("out.csv").read_text(encoding="utf-8")
    assert first == "'=name,x,prediction,note\n'=1+1,-1,-2.0,\n'@a,2,4.0,\n-,3,6.0,\n"
    assert json.loads(pozzolan("predict 2*x out.csv --json").out)[0]["=name"] == "=1+1"
    assert "\n'=cmd," in pozzolan("describe t.csv", t="=cmd,x\n1,2\n3,5\n").out


def test_excluded_rows_are_predicted_like_the_rest(pozzolan):
    assert pozzolan("predict 2*x t.csv", t="mix,x\nA,1\n#B,2\nC,3\n").column("prediction") == [2, 4, 6]


def test_a_binary_column_can_go_to_json(pozzolan):
    pl.DataFrame({"x": [1], "raw": [b"\xff"], "nested": [[b"a"]]}).write_parquet("t.parquet")
    assert json.loads(pozzolan("predict 2*x t.parquet --json").out)[0]["prediction"] == 2


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b[:-9], lambda b: b[:60] + bytes(len(b) - 120) + b[-60:]]
)
def test_a_damaged_file_gives_one_message(pozzolan, suffix, damage):
    pozzolan(f"predict mortar_nlr mixes.csv -o t{suffix}")
    Path(f"t{suffix}").write_bytes(damage(Path(f"t{suffix}").read_bytes()))
    run = pozzolan(f"predict mortar_nlr t{suffix}")
    assert (run.status, run.out, len(run.err.splitlines())) == (1, "", 1) and "damaged" in run.err


@pytest.mark.parametrize(
    "line",
    [
        "predict mortar_nlr mixes.csv -o gone/a.csv",
        "train m5p lab.csv -o gone/a.json",
        "calibrate mortar_nlr lab.csv -o gone/a.json",
        "report mortar_nlr lab.csv -o gone/a.html",
        "evaluate mortar_nlr lab.csv --plot gone/a.png",
        "convert mortar_nlr -o gone/a.json",
    ],
)
def test_a_destination_is_checked_before_any_work(pozzolan, line):
    run = pozzolan(line)
    assert run.status == 1 and run.err.startswith("Error: Cannot write gone")


@pytest.mark.parametrize(
    "options",
    [
        "--sheet 1 --sheet 2",
        "--target a --target b",
        "--target strength --column strength=age",
        "--blank age=1 --blank @3=2",
    ],
)
def test_a_second_value_for_one_setting_is_refused(pozzolan, options):
    assert "Keep one" in pozzolan(f"evaluate mortar_nlr lab.csv {options}").err


def test_an_absent_material_needs_no_description(pozzolan):
    header, row = "PL,LL,Clay,Silt,Sand,Organic,Water,Age,Cement,Fly ash", "30,70,35,40,25,0,90,28,8,0"
    full = pozzolan("predict soil_gep t.csv", t=f"{header},CaO,CaO/SiO2,LOI\n{row},0,0,0\n{row},,,\n")
    bare = pozzolan("predict soil_gep t.csv", t=f"{header}\n{row}\n{row}\n")
    assert full.column("prediction") == bare.column("prediction") != [None, None]


def test_notes_in_a_parquet_file_are_plain_text(pozzolan, folder):
    mixes = pl.DataFrame(
        {"w_c": [0.5, None, 9], "plant": pl.Series(["a", "b", "a"], dtype=pl.Enum(["b", "a"]))}
    )
    mixes.write_parquet(folder / "in.parquet")
    line = "predict mortar_nlr in.parquet age=28 fly_ash=20"
    pozzolan(f"{line} -o out.parquet")
    written = pl.read_parquet(folder / "out.parquet")
    assert written.schema == {**mixes.schema, "prediction": pl.Float64, "note": pl.String}
    notes = [row["note"] or None for row in pozzolan(line).rows]
    assert written["note"].to_list() == pq.read_table(folder / "out.parquet")["note"].to_pylist() == notes
