"""`split`, `cross-validate` and `drop-one`: judging on mixes that were held out."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import numpy as np
from typer import Argument, Option

import pozzolan as pz

from ..errors import InputError
from ..notes import Option as Keyword
from . import arguments
from .learning import COVERAGE, HEADLINES, Group, Starts, is_to_fit, show_comparison
from .options import Plot, Seed
from .output import Output, draw, say
from .reading import TableName, Tests
from .training import Categories, Inputs, Method, MethodName

if TYPE_CHECKING:
    from ..tables.measured import Measured

Seconds = Annotated[float | None, Option(metavar="N", help="Stop each fold's search after this long.")]


def split(
    source: TableName,
    group: Group = None,
    shares: Annotated[
        str | None, Option(metavar="A,B,C", help="The three sets' shares: 0.7,0.15,0.15.")
    ] = None,
    folds: Annotated[int | None, Option("--folds", "-k", metavar="K", help="Number K folds instead.")] = None,
    seed: Seed = 0,
    *,
    output: Output,
    tests: Tests,
) -> None:
    """Add a column that puts each test in the training, testing or validating set, with no mix parted.

    Examples:
      pozzolan split lab.csv --group mix -o sets.csv
      pozzolan split lab.csv --folds 5
    """
    from ..learning.data.dataset import as_dataset
    from ..learning.data.splits import fold_numbers
    from ..model import Quantity
    from ..tables.extending import extended_titles, labelled_rows
    from ..tables.measured import read_for_training

    if shares and folds is not None:
        cause = "Give {shares} or {folds}, not both."
        raise InputError("sets_and_folds", cause, shares=Keyword("shares"), folds=Keyword("folds"))
    output.check(source)
    # The table stays open, since its rows are put out again.
    with tests.opener(source, tests.include_excluded)([Quantity("strength")]) as table:
        choices = tests.choices(arguments.pairs(tests.settings), tests.target)
        read = read_for_training(lambda _: nullcontext(table), choices, [], group)
        data = as_dataset(read.columns, read.target.name, read.inputs, read.group)
        if folds is None:
            title, sets = "set", pz.split(data, seed=seed, **arguments.given(shares=_shares(shares)))
            labels, codes = list[object](sets._fields), np.zeros(len(data), np.intp)
            codes[sets.testing], codes[sets.validating] = 1, 2
        else:
            title, codes = "fold", fold_numbers(data.groups, folds, seed)
            labels = [*range(1, folds + 1)]
        header, suffix = extended_titles(table, [title]), output.check(height=table.height)
        say(*read.findings, f"Split {len(data):,} tests of {data.groups.max() + 1:,} mixes.")
        output.batches(header, labelled_rows(read.selection, read.rows[data.rows], codes, labels, suffix))


def _shares(text: str | None) -> list[float] | None:
    return [arguments.share(part, "--shares") for part in text.split(",")] if text else None


def cross_validate(
    name: Annotated[
        str,
        Argument(
            metavar="MODEL", help="A model to calibrate, a formula to fit, or gp, gep, mep, m5p or ann."
        ),
    ],
    source: TableName,
    group: Group = None,
    folds: Annotated[
        int | None, Option("--folds", "-k", metavar="K", help="By default 20, or one a mix.")
    ] = None,
    parameters: Starts = None,
    inputs: Inputs = None,
    categories: Categories = None,
    seconds: Seconds = None,
    seed: Seed = 0,
    each: Annotated[
        bool, Option("--each", help="Give each test's prediction instead of the metrics.")
    ] = False,
    plot: Plot = None,
    coverage_plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw how well the stated error holds.")
    ] = None,
    *,
    output: Output,
    tests: Tests,
) -> None:
    """Learn without each fold of mixes in turn, and judge the predictions and their intervals.

    Examples:
      pozzolan cross-validate mortar_nlr lab.csv --group mix
      pozzolan cross-validate gp lab.csv --folds 5 --coverage-plot coverage.png
    """
    for picture in (plot, coverage_plot):
        output.check(source, name, plot=picture)
    method: str | pz.Model = name
    if name in get_args(Method):
        _refuse_unused(name, parameters=parameters)
        read = tests.read_for_training(source, inputs, group, categories)
        options = _training_options(read, seconds)
    else:
        _refuse_unused(name, inputs=inputs, categories=categories, seconds=seconds)
        method = arguments.load_model(name, parameters)
        options = {"parameters": method.parameters} if is_to_fit(name, method) else {}
        read = tests.read(source, [method], group)
    result = pz.cross_validate(
        method, read.columns, read.target.name, group=read.group, k=folds, seed=seed, **options
    )
    say(f"Held out {result.rows:,} tests of {result.mixes:,} mixes.")
    if each:
        output.columns(result.to_table() | {"row": read.rows[result.positions].tolist()})
    else:
        scores = {"rows": result.rows, **result, "si_band": result.si_band}
        output.records(
            [{key: scores[key] for key in ((*HEADLINES, *COVERAGE) if output.is_terminal else scores)}]
        )
    draw(result, plot)
    draw(result, coverage_plot, kind="coverage")


def drop_one(
    method: MethodName,
    source: TableName,
    group: Group = None,
    folds: Annotated[int, Option("--folds", "-k", metavar="K", help="The number of folds.")] = 5,
    inputs: Inputs = None,
    categories: Categories = None,
    seconds: Seconds = None,
    seed: Seed = 0,
    plot: Plot = None,
    *,
    output: Output,
    tests: Tests,
) -> None:
    """Cross-validate a method without each input in turn. The input that matters most comes last.

    Example:
      pozzolan drop-one gp lab.csv --group mix --plot inputs.png
    """
    output.check(source, plot=plot)
    read = tests.read_for_training(source, inputs, group, categories)
    options = _training_options(read, seconds)
    result = pz.drop_one(
        method, read.columns, read.target.name, group=read.group, k=folds, seed=seed, **options
    )
    show_comparison(result, output)
    draw(result, plot, kind="ranking")


def _refuse_unused(name: str, **options: object) -> None:
    if given := [Keyword(option) for option in arguments.given(**options)]:
        raise InputError(
            "needless_option", "{name} takes no {given:list}.", "Leave that out.", name=name, given=given
        )


def _training_options(read: "Measured", seconds: float | None) -> dict[str, Any]:
    return arguments.given(inputs=read.inputs, categories=read.categories or None, seconds=seconds)


COMMANDS = (split, cross_validate, drop_one)
