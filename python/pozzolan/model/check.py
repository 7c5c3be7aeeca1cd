"""Which rows a model answers for, and why not."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..caching import cached_property
from ..datatypes import Array
from ..formula import Node
from ..formula.graph import apply, where
from ..formula.lowering import all_of
from ..notes import Note
from .arrays import Rows
from .chain import Chain, Link

#: Flags are the bits of a float, which holds this many exactly.
_FLAGS_A_WORD = 52


class Finding(NamedTuple):
    """Something to say of the rows where `applies` holds."""

    applies: Node
    note: Note
    #: Of a row's faults, only those of the least rank are told. A caution has none.
    rank: tuple[int, int] | None
    #: The input of the model that `note` starts by naming, if any.
    subject: str = ""

    @property
    def text(self) -> str:
        return str(self.note)

    def at(self, value: float | None) -> Note:
        """Return the note, with the value of the input that it is about."""
        if value is None or not self.subject:
            return self.note
        named = Note("input_value", "{name} = {value:.7g}", name=self.subject, value=value)
        return Note(self.note.code, self.note.cause, **{**self.note.values, "name": named})


def faults(links: Sequence[Link]) -> list[Finding]:
    """List the ways in which a row can lie outside validity."""
    found = []
    for link in links:
        # The two ends of a range, or the parts of a condition, are neighbours and share one note.
        placed = zip(link.equation.limits, link.limits(), strict=True)
        for _, group in groupby(placed, lambda pair: id(pair[0].cause)):
            (limit, *_), holds = zip(*group, strict=True)
            note, subject = limit.cause, limit.subject
            if subject in link.equation.bindings:
                bound = Note(
                    "bound_input",
                    "{name} = {text:.60}",
                    name=subject,
                    text=link.equation.bindings[subject].text,
                )
                note, subject = Note(note.code, note.cause, **{**note.values, "name": bound}), ""
            if link.position:
                stage = link.equation.stage.name or f"stage {link.position + 1}"
                note, subject = Note("in_stage", "in {stage}, {fault}", stage=stage, fault=note), ""
            found.append(Finding(~all_of(holds), note, (link.position, limit.phase), subject))
    return found


class Findings:
    """All that can be said of a row, packed as flags in `words`."""

    def __init__(self, chain: Chain) -> None:
        links = chain.links()
        self.all = [
            Finding(apply("ne", value, value), Note("missing", "{name} is missing", name=name), (-1, 0))
            for name, value in zip(chain.quantities, chain.symbols, strict=True)
        ]
        self.all += faults(links)
        for link in links:
            for applies, caution in zip(link.cautions(), link.equation.stage.cautions, strict=True):
                self.all.append(Finding(applies, Note("caution", "{message}", **vars(caution)), None))
        flags = [where(each.applies, 2 ** (bit % _FLAGS_A_WORD), 0) for bit, each in enumerate(self.all)]
        starts = range(0, len(flags), _FLAGS_A_WORD)
        self.words = [reduce(Node.__add__, flags[start : start + _FLAGS_A_WORD]) for start in starts]

    def decode(self, words: Sequence[float]) -> list[Finding]:
        """Return a row's first faults or, if it has none, its cautions."""
        flags = sum(int(word) << _FLAGS_A_WORD * place for place, word in enumerate(words))
        found = [each for bit, each in enumerate(self.all) if flags >> bit & 1]
        first = min((each.rank for each in found if each.rank), default=None)
        return [each for each in found if each.rank == first]


class Check:
    """A model's verdict on each row. Text is made when first asked for.

    Attributes
    ----------
    valid : bool or array of bool
    value : float or array
        The result, or NaN where the row is not valid.
    """

    def __init__(self, findings: Findings, program: _core.Program, rows: Rows) -> None:
        self._findings, self._rows = findings, rows
        value, *self._words = outputs = [np.empty(rows.shape) for _ in range(1 + len(findings.words))]
        _core.evaluate(program, list(rows.values.values()), outputs, rows.mask)
        self.value = rows.wrap(value, "value")
        self.valid = rows.wrap(np.asarray(value == value), "valid")

    @cached_property
    def _coding(self) -> tuple[Array, Array | None]:
        if len(self._words) == 1:
            return self._words[0].astype(np.int64), None
        noted = np.flatnonzero(reduce(np.logical_or, self._words))  # sorting is slow, so it skips the others
        flags = [np.append(word.flat[noted], 0) for word in self._words]  # a row of zeros takes code 0
        table, places = np.unique(np.stack(flags, axis=1), axis=0, return_inverse=True)
        codes = np.zeros(self._rows.shape, np.int64)
        codes.flat[noted] = places.reshape(-1)[:-1]
        return codes, table

    @property
    def codes(self) -> Array:
        """One number a row, which `explain` puts in words; 0 where there is nothing to say."""
        return self._coding[0]

    def findings(self, code: int) -> list[Finding]:
        table = self._coding[1]
        return self._findings.decode([code] if table is None else table[code])

    def explain(self, code: int) -> str:
        return "; ".join(finding.text for finding in self.findings(code))

    @cached_property
    def notes(self) -> Any:
        """A string a row: why it is not valid, or else its cautions, or else ""."""
        codes = self.codes.reshape(-1)
        notes = np.full(codes.shape, "", object)
        noted = np.flatnonzero(codes)
        noted = noted[np.argsort(codes[noted], kind="stable")]
        distinct, starts = np.unique(codes[noted], return_index=True)
        for code, rows in zip(distinct.tolist(), np.split(noted, starts[1:]), strict=False):
            found = self.findings(code)
            if not any(finding.subject for finding in found):
                notes[rows] = self.explain(code)
                continue
            columns = [self._texts(finding, rows) for finding in found]
            notes[rows] = list(map("; ".join, zip(*columns, strict=True)))
        return self._labelled(notes.reshape(self._rows.shape))

    def _texts(self, finding: Finding, rows: Array) -> list[str]:
        """A note for each row would be slow, so the values go into text that is worded once."""
        if not finding.subject:
            return [finding.text] * len(rows)
        values = np.broadcast_to(self._rows.values[finding.subject], self._rows.shape).flat[rows]
        name, rest = finding.subject, finding.text.removeprefix(finding.subject)
        return [f"{name} = {value:.7g}{rest}" for value in values.tolist()]

    @property
    def reasons(self) -> Any:
        """A string a row: why it is not valid, or ""."""
        return self._notes_where(~np.asarray(self.valid))

    @property
    def cautions(self) -> Any:
        """A string a row: why its valid answer is doubtful, or ""."""
        return self._notes_where(np.asarray(self.valid))

    def _notes_where(self, chosen: Array) -> Any:
        return self._labelled(np.where(chosen, np.asarray(self.notes, object), ""))

    def _labelled(self, texts: Array) -> Any:
        return self._rows.labels.wrap(texts, "note") if self._rows.labels else texts[()]

    def __repr__(self) -> str:
        if not self._rows.shape:
            verdict = "valid" if self.valid else "not valid"
            return f"<Check: {verdict} ({self.notes})>" if self.notes else f"<Check: {verdict}>"
        return f"<Check: {np.count_nonzero(self.valid):,} of {np.size(self.valid):,} rows are valid>"
