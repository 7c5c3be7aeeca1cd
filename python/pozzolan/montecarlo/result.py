"""What `propagate` returns."""

from __future__ import annotations

import math
from operator import attrgetter
from typing import Any, cast

import numpy as np

from ..caching import cached_property
from ..datatypes import Array
from ..errors import PozzolanError
from ..model import Model
from ..model.arrays import frame_of
from ..notes import Note, Option
from ..presentation import Plottable
from . import causes
from .diagnostics import STRAY_SHARE
from .figures import Figure, Statistics
from .gradient import Gradient
from .graph import MISSING, USABLE
from .problem import Problem
from .results import Figures, Results
from .row_notes import RowNotes
from .sampling import Sampling

_ROWS_SHOWN = 8
#: A smaller share of undefined draws changes no figure that the default accuracy resolves.
_UNDEFINED_TO_NOTE = 1e-8
_VALUES, _ERRORS = attrgetter("values"), attrgetter("errors")


class Propagation(Statistics[Figure], Plottable):
    """The distribution of a model's result, with the sampling error of each figure in `stderr`."""

    def __init__(self, problem: Problem, sampling: Sampling, results: Results[Array]) -> None:
        problem.own_arrays()  # the notes, for one, are found when they are first read
        super().__init__(problem, sampling, results, _VALUES)

    @property
    def stderr(self) -> Statistics[Figure]:
        return Statistics(self._problem, self._sampling, self._results, _ERRORS)

    @property
    def gradient(self) -> Gradient[Figure]:
        """The slopes of the figures in the inputs of `wrt`."""
        problem, sampling, results = self._problem, self._sampling, self._results
        if not sampling.wrt:
            raise PozzolanError(
                "no_slopes", "No slopes were asked for.", "Name the inputs in {wrt}.", wrt=Option("wrt")
            )

        def statistics(figures: Figures[Array]) -> Statistics[Figure]:
            return Statistics(problem, sampling, Results(results.table, results.levels), lambda _: figures)

        pairs = dict(zip(sampling.wrt, results.slopes, strict=True))
        return Gradient(
            {name: statistics(values) for name, (values, _) in pairs.items()},
            {name: statistics(errors) for name, (_, errors) in pairs.items()},
        )

    def resample(self, row: int, draws: int, level: float, keep: bool = False) -> Results[Array]:
        """Run one row again from the same seed, by plain Monte Carlo, with the quantile at `level`."""
        return self._repeat(np.array([row]), draws, level, keep)

    @property
    def model(self) -> Model:
        return self._problem.model

    @property
    def shape(self) -> tuple[int, ...]:
        return self._problem.shape

    @property
    def levels(self) -> tuple[float, ...]:
        """The probabilities whose quantiles were asked for."""
        return self._sampling.levels

    @property
    def below(self) -> Figure | None:
        return cast("Figure | None", self._problem.below)

    @property
    def above(self) -> Figure | None:
        return cast("Figure | None", self._problem.above)

    @property
    def n(self) -> int | Array:
        """The draws a row: each row's own number, unless `n` fixed it."""
        if not (self._sampling.adaptive or self._sampling.tolerance):
            return self._sampling.draws
        draws = self._results.draws.astype(int)
        return draws.reshape(self.shape) if self.shape else int(draws[0])

    @property
    def converged(self) -> bool | Array:
        """False where the stated accuracy, or `rtol`, was not reached."""
        met = self._results.converged == 1
        return met.reshape(self.shape) if self.shape else bool(met[0])

    @property
    def outside_share(self) -> Figure:
        """The share of draws that lay outside the model's validity, before model error."""
        return self._shaped(1 - self._results.shares[0])

    @property
    def probability_bound(self) -> Figure | None:
        """A bound that the probability is under, with about 95% confidence, even if its estimate is 0."""
        if self.probability is None:
            return None
        results = self._results
        return self._shaped(np.minimum(results.values.probability + 2 * results.errors.probability, 1))

    @property
    def samples(self) -> Array:
        """Every draw's result, along the last axis. In a batch, a row that `rtol` stopped ends in NaN."""
        if (samples := self._results.samples) is None:
            raise PozzolanError(
                "samples_not_kept", "The samples were not kept.", "Pass {keep}.", keep=Option("keep", True)
            )
        return samples[:, : np.max(self.n, initial=1)].reshape(*self.shape, -1) if samples.size else samples

    @cached_property
    def input_samples(self) -> dict[str, Array]:
        """The draws of each input that go with `samples`, before any guard."""
        return causes.input_draws(self._problem, self._sampling, self.samples.shape[-1])

    @cached_property
    def findings(self) -> RowNotes:
        """The notes as data: `findings[findings.codes[row]]` lists those of a row."""
        problem, results, values = self._problem, self._results, self._results.values
        check = causes.check_medians(problem)
        valid, usable = np.asarray(check.valid), results.status == USABLE
        undefined = usable & np.isnan(values.table).all(axis=0)
        # A row that is undefined only at its medians is judged by its draws.
        has_limits = problem.model.limits != (f"{problem.model.output.name} is defined",)
        notes = RowNotes(check, ~(usable & ~valid & (problem.guarded or not has_limits)))
        notes.add((results.status == MISSING) & valid, Note("missing_parameter", "a parameter is missing"))
        strays = np.flatnonzero(usable & ~undefined & (1 - results.shares[0] > STRAY_SHARE))
        if len(strays):
            for cause, shares in zip(*causes.stray_causes(problem, self._sampling, strays), strict=True):
                note = Note("stray_draws", "in some draws, {cause}", cause=cause)
                notes.add(strays[shares > STRAY_SHARE / 4], note)
        notes.add(undefined, Note("undefined_draws", "the formula is undefined for some draws"))
        text = "the formula is undefined for a few draws, which count as failures"
        notes.add(~undefined & (results.undefined > _UNDEFINED_TO_NOTE), Note("few_undefined_draws", text))
        notes.add(
            usable & ~undefined & np.isnan(values.mean), Note("no_moments", "the mean and std do not exist")
        )
        notes.add(np.isnan(values.std) & ~np.isnan(values.mean), Note("no_moments", "the std does not exist"))
        missed = "rtol was not met" if self._sampling.tolerance else "the stated accuracy was not reached"
        notes.add(results.converged == 0, Note("not_converged", "{missed}", missed=missed))
        no_hits = np.flatnonzero(usable & (values.probability == 0) & (results.errors.probability > 0))
        bounds = np.minimum(2 * results.errors.probability[no_hits], 1)
        if self._sampling.adaptive and self.shape:  # few distinct notes
            bounds = 10 ** np.ceil(np.log10(bounds))
        for bound in sorted(set(bounds.tolist())):  # np.unique would import numpy.ma
            text = "no draw crossed the threshold, so the probability is under {bound:.2g}"
            notes.add(no_hits[bounds == bound], Note("no_draw_below", text, bound=bound))
        return notes

    @cached_property
    def notes(self) -> str | Array:
        """A string a row: why it is NaN, its cautions, and what else to know of its figures; or ""."""
        texts = self.findings.worded()
        return texts.reshape(self.shape) if self.shape else str(texts[0])

    def to_dict(self) -> dict[str, Any]:
        """Return every figure by name; a standard error's ends in `_stderr`."""
        errors = {f"{name}_stderr": error for name, error in self.stderr.to_dict().items()}
        return super().to_dict() | {"outside_share": self.outside_share, "n": self.n} | errors

    def to_frame(self) -> Any:
        """Return each row's figures and `note`, in the kind of data frame that the inputs came from."""
        return self.frame_of(self.to_dict(), {"note": self.notes})

    def frame_of(self, figures: dict[str, Any], notes: dict[str, Any] | None = None) -> Any:
        """Return any figures and notes of these rows as a frame."""
        cells = figures | {name: np.asarray(texts, object) for name, texts in (notes or {}).items()}
        columns = {name: np.broadcast_to(value, self.shape).flatten() for name, value in cells.items()}
        index, library = self._problem.index, self._problem.library
        return frame_of(
            columns, library, index if index is not None and self.shape == (len(index),) else None
        )

    def __repr__(self) -> str:
        output, draws = self.model.output, int(np.max(self.n, initial=0))
        title = f"{output.label} by {self.model.name}" if self.model.name else output.label
        figures = Statistics.to_dict(self)
        if self.shape:
            shown = min(self._problem.rows, _ROWS_SHOWN)
            columns = {**figures, "outside_share": self.outside_share}
            lines = ["".join(f"{name:>14}" for name in columns)]
            lines += [
                "".join(f"{np.ravel(column)[row]:>14.5g}" for column in columns.values())
                for row in range(shown)
            ]
            taken = f"up to {draws:,}" if np.ndim(self.n) else f"{draws:,}"
            if self._problem.rows > shown:
                lines.append(f"  ... and {self._problem.rows - shown:,} more rows")
            return "\n".join([f"{title}: {self._problem.rows:,} rows, {taken} draws a row", *lines])
        errors = self.stderr.to_dict()
        texts = {name: with_error(float(value), float(errors[name])) for name, value in figures.items()}
        if (text := texts.pop("probability", None)) is not None:
            no_hits = self.probability == 0 and errors["probability"] > 0
            ends = [
                f"{sign} {end:g}" for sign, end in (("<", self.below), (">", self.above)) if end is not None
            ]
            texts[f"P({' or '.join(ends)})"] = f"< {self.probability_bound:.2g}" if no_hits else text
        texts["outside"] = f"{self.outside_share:.2%} of the draws"
        if self.notes:
            texts["note"] = str(self.notes)
        return "\n".join(
            [f"{title}: {draws:,} draws", *(f"  {name:<12} {text}" for name, text in texts.items())]
        )


def with_error(value: float, error: float) -> str:
    """Write `value ± error`, to the second digit of the error."""
    if not (math.isfinite(value) and 0 < error < math.inf):
        return f"{value:.10g}"
    places = 1 - math.floor(math.log10(error))
    if -6 <= places <= 10 or (places <= 12 and abs(value) >= 0.1):
        return f"{value:.{max(places, 0)}f} ± {error:.{max(places, 0)}f}"
    digits = min(max(math.floor(math.log10(abs(value) or error)) + places, 0), 15)
    return f"{value:.{digits}e} ± {error:.1e}"
