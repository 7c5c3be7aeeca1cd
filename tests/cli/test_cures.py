"""Every cure that a table's refusal offers runs when it is pasted, and the first gives the right value."""

import re
import shlex

import openpyxl
import pytest
from pytest import approx

import pozzolan as pz

RIGHT = pz.models.mortar_nlr(0.5, 28, 20)
SOIL = (
    "PL,LL,Clay,Silt,Sand,Organic,Water,Age,C (%),Fly ash,CaO,{},LOI\n30,70,35,40,25,0,90,28,8,10,12,{},5\n"
)
VALUE = r"""'[^']*'|"[^"]*"|\S+=\S+|[.,](?= )|\w+-first|[A-Z@]\S*"""
OPTION = rf"--(?:column|unit|set|target|decimal|dates|sheet|blank) (?:{VALUE})"

#: A table for `predict mortar_nlr`, each of one mix at w/c 0.5, 28 days and 20% of ash.
TABLES = {
    "two columns": "W/C,w/b,Age,FA %\n0.5,0.4,28,20",
    "two of one name": "W/C,Age,Age,FA %\n0.5,28,7,20",
    "a header on two lines": 'W/C,"Age\n(d)","Age\n(h)",FA %\n0.5,28,672,20',
    "one letter": "W/C,T,FA %\n0.5,28,20",
    "beside coarse aggregate": "W/C,Age,FA (%),CA (%)\n0.5,28,20,60",
    "initials of a mass": "W/C,Age,Cement,FA,CA\n0.5,28,320,80,1000",
    "initials of a stated mass": "W/C,Age,Cement (kg),FA (kg),CA (kg)\n0.5,28,320,80,1000",
    "a fraction": "W/C,Age,Fly ash\n0.5,28,0.2",
    "small masses": "W/C,Age,Water,Cement,Fly ash\n0.5,28,20,32,8",
    "small masses by initials": "W/C,Age,C,FA,Sand\n0.5,28,32,8,110",
    "a mineral admixture": "Age,Water (kg),Cement (kg),Ash (kg),Mineral admixture (kg)\n28,200,220,80,100",
    "parts": "W/C,Age,Cement,Fly ash\n0.5,28,2,0.5",
    "masses with no unit": "Age,Water,OPC,Fly Ash\n28,300,480,120",
    "masses in two units": "Age,Water (g),Cement (kg),Ash (kg)\n28,2000,3.2,0.8",
    "water in litres": "Age,Water (l/m3),Cement (kg/m3),Ash (kg/m3)\n28,200,320,80",
    "another binder": 'Age,Water (kg),"Cement, OPC (kg)",Ash (kg),GGBS (kg)\n28,200,280,80,40',
    "a mass that is not known": "Age,Water (kg),Cement (kg),Ash (kg),XR-7 (kg)\n28,200,320,80,3",
    "ash in per cent beside masses": "Age,Water (kg),Cement (kg),Ash (%)\n28,200,320,20",
    "masses by initials": "Age,W (kg/m3),C (kg/m3),Fly ash (kg/m3)\n28,200,320,80",
    "a second water": "Age,Water (kg),Cement (kg),Ash (kg),Added water (kg)\n28,200,320,80,1",
    "small masses of a named cement": "W/C,Age,CEM II/A-L 42.5,Fly ash\n0.5,28,32,8",
    "beside gravel": "W/C,Age,FA,Gravel\n0.5,28,20,60",
    "a replacement": "W/C,Age,Replacement (%)\n0.5,28,20",
    "a binder and an ash": "W/C,Age,Binder (kg),Ash (kg)\n0.5,28,400,80",
    "an unknown unit": "W/C,Age (dys),FA %\n0.5,28,20",
    "a like name": "W/C (mix),Age of loading,Ash used\n0.5,28,20",
    "a slip of the pen": "W/C,Age,Fly-asch\n0.5,28,20",
    "no age": "W/C,FA %\n0.5,20",
    "a decimal mark": "W/C;Age;FA %\n50%;28.000;20",
    "the order of dates": "W/C,Cast,Tested,FA %\n0.5,01/02/2023,01/03/2023,20",
    "two dates of testing": "W/C,Cast date,Test date,Crushed on,FA %\n0.5,2023-02-01,2023-03-01,2023-03-02,20",
}


def cures(message):
    """Yield the sets of options to try: each in turn, with the first of those for the other quantities."""
    offered = {}
    for option in re.findall(OPTION, message):
        flag, value = shlex.split(option.rstrip(",") if "=" in option else option)
        subject = value.partition("=")[0] if "=" in value else flag
        offered.setdefault(subject, []).append(shlex.join([flag, value]))
    assert offered, message
    firsts = {subject: options[0] for subject, options in offered.items()}
    for subject, options in offered.items():
        for option in options:
            yield " ".join((firsts | {subject: option}).values())


def pasted(pozzolan, command, **tables):
    refusal = pozzolan(command, **tables)
    assert refusal.status == 1 and refusal.err.count("Error:") == 1
    runs = [pozzolan(f"{command} {options}") for options in dict.fromkeys(cures(refusal.err))]
    assert [run.err for run in runs if run.status] == [], refusal.err
    return runs


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_cure_for_an_input(pozzolan, table):
    assert pasted(pozzolan, "predict mortar_nlr t.csv", t=table)[0].column("prediction") == [approx(RIGHT)]


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("Strength", "4887.55"),
        ("CS", "33.6985"),
        ("Result at failure (MPa)", "33.6985"),
        ("fc (MPa),fcm (MPa)", "33.6985,9"),
    ],
)
def test_a_cure_for_the_measured_strength(pozzolan, header, cell):
    table = f"W/C,Age,FA %,{header}\n" + f"0.5,28,20,{cell}\n" * 3
    assert pasted(pozzolan, "evaluate mortar_nlr t.csv", t=table)[0].column("rmse") == [approx(0, abs=1e-3)]


def test_a_cure_for_one_letter_in_a_table_of_soils(pozzolan):
    run = pasted(pozzolan, "predict soil_gep t.csv", t=SOIL.format("R (%)", 40))[0]
    assert run.column("prediction") == pozzolan(
        "predict soil_gep u.csv", u=SOIL.format("CaO/SiO2", 0.4)
    ).column("prediction")


def test_a_cure_for_an_age_that_the_strength_s_header_denies(pozzolan):
    table = "W/C,Age,FA %,28-day strength\n" + "0.5,7,20,33.6985\n" * 3
    assert pasted(pozzolan, "evaluate mortar_nlr t.csv", t=table)[0].column("rmse") == [approx(0, abs=1e-3)]


def test_a_cure_for_a_subscript(pozzolan):
    run = pasted(pozzolan, "predict mortar_nlr t.csv --column age=t_h", t="W/C,t_h,FA %\n0.5,672,20")[0]
    assert run.column("prediction") == [approx(RIGHT)]


def test_a_cure_for_cells_in_several_units(pozzolan):
    assert pasted(pozzolan, "predict 2*x t.csv", t="x\n12 h\n2 days")[0].column("prediction") == [1, 4]


def test_a_cure_for_several_sheets(pozzolan):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("June tests")):
        sheet.append(["w/c", "age", "fly ash"])
        sheet.append([0.5, 28, 20])
    book.save("t.xlsx")
    assert pasted(pozzolan, "predict mortar_nlr t.xlsx")[0].column("prediction") == [approx(RIGHT)]


def test_the_cures_in_an_account(pozzolan):
    table = "Mix,W/C,Age,FA %,Strength\nA,0.4,28,,45\nB,0.5,28,20,36\nC,0.6,7,10,21\n#D,0.5,7,10,25\n"
    run = pozzolan("evaluate mortar_nlr t.csv", t=table)
    offered = re.findall(f"{OPTION}|--include-excluded", run.err)
    assert (run.column("rows"), len(offered)) == ([2], 2)
    assert pozzolan(f"evaluate mortar_nlr t.csv {' '.join(offered)}").column("rows") == [4]


@pytest.mark.parametrize(
    "file", ["kaist_mortar_original.csv", "Concrete_Data.xls", "boxcrete_data.csv", "slump_test.data"]
)
def test_a_cure_for_another_laboratory_s_file(pozzolan, shared, file):
    assert pasted(pozzolan, f"evaluate mortar_nlr {shared}/data/{file}")[0].column("rmse")[0] < 20
