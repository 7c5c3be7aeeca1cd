"""Adding each row's probabilistic figures to a data frame, lazily if the frame is lazy."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from .checks import by_name, refusal, require_known
from .datatypes import Array
from .distributions import scattered
from .errors import InputError
from .formula import Formula
from .model import Model, require_model
from .model.arrays import frame_of
from .montecarlo import propagate
from .notes import Function, Option
from .wording import unused

FrameT = TypeVar("FrameT")

_THRESHOLDS = ("below", "above")


def score(
    model: Model | Mapping[str, Model],
    frame: FrameT,
    inputs: Mapping[str, object] | None = None,
    *,
    scatter: Mapping[str, float | str] | None = None,
    prefix: str = "",
    **options: Any,
) -> FrameT:
    """Return `frame` with the figures of `propagate` and a note as further columns.

    Parameters
    ----------
    model : Model, or a dict of them
    frame : pandas, polars or Dask DataFrame, or polars LazyFrame
        A row for each mix. A lazy frame stays lazy. A column such as `w_c_std` is the sd of `w_c`.
    inputs : dict, optional
        What is the same in all rows: numbers, distributions, and formulas of the columns.
    scatter : dict, optional
        For a column, its sd, or a share of its value such as "3%".
    prefix : str
        Goes before the names of the new columns.
    **options
        Those of `propagate`. `below` and `above` may name a column.

    Examples
    --------
    >>> import polars as pl, pozzolan as pz
    >>> mixes = pl.LazyFrame({"w_c": [0.45, 0.5], "fly_ash": [20, 30]})
    >>> scored = pz.score(pz.models.mortar_nlr, mixes, {"age": 28}, scatter={"w_c": 0.02}, below=30)
    >>> round(scored.collect()["probability"][0], 2)
    0.13
    """
    table: Any = frame
    library = type(frame).__module__.partition(".")[0]
    if library not in ("pandas", "polars", "dask") or not hasattr(type(frame), "columns"):
        raise refusal("not_a_table", "frame", "a pandas, polars or Dask data frame", frame)
    if needless := options.keys() & {"across", "client", "keep", "wrt"}:
        cause = "{option} does not apply to rows that are scored a block at a time. Use {function}."
        raise InputError(
            "needless_option", cause, option=Option(min(needless)), function=Function("propagate")
        )
    headers = list(table.collect_schema() if library == "polars" else table.columns)
    scorer = _Scorer(model, headers, inputs, scatter, prefix, options)
    scored: FrameT
    if library == "polars":
        scored = _with_polars(table, scorer, unused("figures", headers))
    elif library == "dask":
        from dask.dataframe.utils import make_meta

        no_rows = make_meta(table)
        scored = table.map_partitions(_with_pandas, scorer, meta=_with_pandas(no_rows, scorer))
    else:
        scored = _with_pandas(table, scorer)
    return scored


class _Scorer:
    """Turns a block of the `columns` that are needed into the new columns."""

    def __init__(
        self,
        model: Model | Mapping[str, Model],
        headers: list[str],
        inputs: object,
        scatter: object,
        prefix: str,
        options: dict[str, Any],
    ) -> None:
        self.model, self.prefix, self.options = model, prefix, options
        self.common = by_name(Option("inputs"), inputs)
        models = list(model.values()) if isinstance(model, Mapping) else [model]
        quantities = {name: x for each in models for name, x in require_model(each).quantities.items()}
        wanted = list(quantities)
        for name, entry in self.common.items():
            if isinstance(entry, str) and not (name in quantities and quantities[name].categories):
                wanted += Formula(entry, [*headers, *self.common]).names
        self.varied = [name for name in dict.fromkeys(wanted) if name in headers and name not in self.common]
        self.scatter = by_name(Option("scatter"), scatter, [*self.varied, *self.common])
        spreads = {name: f"{name}_std" for name in self.varied if name not in self.scatter}
        self.spreads = {name: x for name, x in spreads.items() if x in headers and x not in wanted}
        self.thresholds = {name: options[name] for name in _THRESHOLDS if name in options}
        needed = [*self.varied, *self.spreads.values()]
        for name, threshold in self.thresholds.items():
            limits = threshold.values() if isinstance(threshold, Mapping) else [threshold]
            columns = [limit for limit in limits if isinstance(limit, str)]
            require_known(Option(name), columns, headers)
            needed += columns
        self.columns = list(dict.fromkeys(needed))
        if not self.columns:
            cause = "The frame has no column that the model needs: {needed:list}."
            raise InputError("missing_input", cause, "Rename its columns.", needed=list(quantities))
        #: The new columns, with no rows. Making them refuses a bad option now, and not at the first block.
        self.empty = self(dict.fromkeys(self.columns, np.empty(0)))
        if taken := [name for name in self.empty if name in headers]:
            cause, remedy = (
                "The frame already has the columns {taken:quoted}.",
                "Keep them apart with {option}.",
            )
            raise InputError("name_taken", cause, remedy, taken=taken, option=Option("prefix", "new_"))

    def __call__(self, block: Mapping[str, Array]) -> dict[str, Array]:
        entries = {name: block[name] for name in self.varied} | self.common
        for name, size in (self.scatter | {name: block[x] for name, x in self.spreads.items()}).items():
            entries[name] = scattered(entries[name], size)
        thresholds = {name: _limits(threshold, block) for name, threshold in self.thresholds.items()}
        options: dict[str, Any] = self.options | thresholds
        result = propagate(self.model, entries, **options)
        several = result if isinstance(result, Mapping) else {}
        notes = {f"{name}_note": each.notes for name, each in several.items()} | {"note": result.notes}
        figures = result.to_dict() | {name: np.asarray(texts, object) for name, texts in notes.items()}
        return {self.prefix + name: np.array(np.broadcast_to(x, result.shape)) for name, x in figures.items()}


def _limits(threshold: object, block: Mapping[str, Array]) -> object:
    """Put a block's columns in the place of their names, for one result or for each of several."""
    if isinstance(threshold, Mapping):
        return {result: _limits(limit, block) for result, limit in threshold.items()}
    return block[threshold] if isinstance(threshold, str) else threshold


def _with_pandas(frame: Any, scorer: _Scorer) -> Any:
    scored = frame.assign(**scorer({name: frame[name].to_numpy() for name in scorer.columns}))
    return scored.astype({name: "string" for name, x in scorer.empty.items() if x.dtype == object})


def _with_polars(frame: Any, scorer: _Scorer, spare_name: str) -> Any:
    import polars as pl

    def run(columns: Sequence[pl.Series]) -> pl.Series:
        block = {name: x.to_numpy() for name, x in zip(scorer.columns, columns, strict=True)}
        figures: pl.DataFrame = frame_of(scorer(block), "polars")
        return figures.to_struct()

    dtype = pl.Struct(frame_of(scorer.empty, "polars").schema)
    figures = pl.map_batches(scorer.columns, run, return_dtype=dtype, is_elementwise=True)
    return frame.with_columns(figures.alias(spare_name)).unnest(spare_name)
