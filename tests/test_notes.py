"""Errors, warnings and notes are data, which each front end words for its own users."""

import ast
import os
import pickle
import re
from pathlib import Path
from string import Formatter

import pytest

import pozzolan as pz
from pozzolan import errors
from pozzolan.cli.wording import CommandWording
from pozzolan.notes import Function, Note, Option, Python

ROOT = Path(pz.__file__).parent
KINDS = {"Note", *(name for name in vars(errors) if name.endswith(("Error", "Warning")))}


def calls():
    """Yield each place in the source that makes a note, an error or a warning from a code and templates."""
    for path in sorted(ROOT.rglob("*.py")):
        if path.name == "errors.py":
            continue
        for function in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(function, ast.FunctionDef):
                for call in calls_in(function):
                    yield f"{path.relative_to(ROOT)}:{call.lineno}", call


def calls_in(function):
    """Put each text that was assigned to a name, such as `cause`, in the place of that name."""
    texts = {}
    nodes = [node for node in ast.walk(function) if isinstance(node, ast.Assign | ast.Call)]
    for node in sorted(nodes, key=lambda node: node.lineno):
        if isinstance(node, ast.Assign):
            names, values = (getattr(side, "elts", [side]) for side in (node.targets[0], node.value))
            for name, value in zip(names, values, strict=False):
                is_text = isinstance(value, ast.Constant | ast.JoinedStr)
                texts[getattr(name, "id", "")] = value if is_text else name
        elif getattr(node.func, "id", "") in KINDS:
            for part in node.keywords:
                part.value = texts.get(getattr(part.value, "id", None), part.value)
            node.args[1:] = [texts.get(getattr(part, "id", None), part) for part in node.args[1:]]
            yield node


def faults(call):
    is_text = isinstance(call.args[0], ast.Constant | ast.JoinedStr)
    if len(call.args) == 1 and is_text:
        yield "it has no code"
    if isinstance(call.args[0], ast.Constant) and not re.fullmatch(r"[a-z][a-z0-9_]*", call.args[0].value):
        yield "its code is not in snake_case"
    given = {keyword.arg for keyword in call.keywords}
    for template in call.args[1:]:
        if any(keyword.value is template for keyword in call.keywords):
            yield "a template is one of its own values"
        if any(isinstance(part, ast.JoinedStr) for part in ast.walk(template)):
            yield "a template is an f-string, so braces in a user's text would be read as fields"
        elif isinstance(template, ast.Constant):
            fields = {
                re.split(r"[.[]", field)[0] for _, field, _, _ in Formatter().parse(template.value) if field
            }
            if None not in given and fields - given:
                yield f"it has no value for {fields - given}"
            if re.search(r"(?<![\w-])--[a-z]", template.value) and not call.in_cli:
                yield "it names a flag, which Python users do not have"


def test_every_message_has_a_code_and_a_value_for_each_field():
    found = list(calls())
    for place, call in found:
        call.in_cli = place.startswith("cli")
    assert len(found) > 200
    assert [f"{place}: {fault}" for place, call in found for fault in faults(call)] == []


def on_command_line(note, *flags, repeated=()):
    wording = CommandWording()
    wording.flags = dict.fromkeys(flags, False) | dict.fromkeys(repeated, True)
    return wording.word(note)


def test_each_front_end_spells_a_remedy_in_its_own_way():
    note = Note(
        "short",
        "It is short.",
        "Pass {n}.",
        "Or use {function} with {ranges}.",
        "Or declare {poles}.",
        n=Option("n", 100),
        function=Function("propagate"),
        ranges=Option("ranges", {"w c": (0.3, 0.6), "age": (1, 90)}),
        poles=Python("Model(poles=...)"),
    )
    assert str(note) == (
        "It is short. Pass n=100. Or use pz.propagate with ranges={'w c': (0.3, 0.6), 'age': (1, 90)}. "
        "Or declare Model(poles=...)."
    )
    spaced = '"w c=0.3..0.6"' if os.name == "nt" else "'w c=0.3..0.6'"
    assert on_command_line(note, "--draws", repeated=["--range"]) == (
        f"It is short. Pass --draws 100. Or use `pozzolan score` with --range {spaced} --range age=1..90."
    )
    assert on_command_line(note) == "It is short."


@pytest.mark.parametrize("text", ["n= a +* 2", "{n} outside='extrapolate'", "{0.__class__}"])
def test_a_users_own_text_is_never_reworded(text):
    note = Note("unread", "Cannot read {text}.", text=text)
    assert str(note) == on_command_line(note, "--draws", "--extrapolate") == f"Cannot read {text}."


def test_an_error_tells_a_program_its_code_and_values_in_any_process():
    with pytest.raises(pz.InputError) as caught:
        pz.models.mortar_nlr(w_c=0.5, agee=28, fly_ash=20)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (type(error), error.code, error.values["nearest"]) == (pz.InputError, "unknown_input", "age")
    assert str(error) == str(caught.value)


def test_an_error_keeps_its_words_on_its_way_out_of_a_polars_query():
    import polars as pl

    strength = pz.models.mortar_nlr(pl.col("w_c"), 28, 20, outside="raise")
    with pytest.raises(pz.OutsideError, match="w_c = 45 is outside its range"):
        pl.DataFrame({"w_c": [45.0]}).select(strength)
