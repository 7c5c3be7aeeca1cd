"""What there is to choose from: ranges, ranges in steps, and lists of values."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction

import numpy as np

from ..checks import as_real, by_name, interval, positive, refusal
from ..datatypes import Array, Range
from ..errors import InfeasibleError, InputError, PozzolanError
from ..notes import Note, Option

#: A choice has this many significant digits, so that what is printed is what was checked.
DIGITS = 5
#: Lists that make no more combinations than this are tried in full. With steps, a search does well sooner.
_MOST_COMBINATIONS, _MOST_COMBINATIONS_OF_STEPS = 2**16, 2**12
#: The share of a survey's values that lie at each end of a range, where optima often do.
_AT_EACH_END = 0.1
#: A value that is within this many steps of a multiple counts as one.
_ON_STEP = 1e-9
_POWERS_OF_TEN = 10.0 ** np.arange(309)


def range_or_values(name: str, given: object) -> Range | Array:
    """Read a tuple of two as a range, and anything else as a list of values."""
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    values = np.asarray(as_real(name, listed), float)
    if isinstance(given, tuple) and values.shape == (2,) and not np.isnan(values).any():
        return interval(name, given)
    if values.ndim != 1 or not len(values) or not np.isfinite(values).all():
        raise refusal("bad_values", name, "a range (low, high) or a list of finite values", given)
    return values


def _fraction(step: float) -> tuple[float, float]:
    """Write a step as it was typed, so that 35 steps of 0.01 are 0.35 and not 0.35000000000000003."""
    typed = Fraction(repr(step))
    return (typed.numerator, typed.denominator) if max(typed.as_integer_ratio()) < 2**53 else (step, 1)


def _multiples(name: str, offered: Range | Array, step: float) -> Range | Array:
    """Narrow a range to the first and last multiples of `step` in it, or a list to its multiples."""
    if isinstance(offered, tuple):
        counts = np.ceil(offered[0] / step - _ON_STEP), np.floor(offered[1] / step + _ON_STEP)
        numerator, denominator = _fraction(step)
        if counts[0] <= counts[1]:
            return float(counts[0] * numerator / denominator), float(counts[1] * numerator / denominator)
    elif (kept := np.abs(offered / step - np.rint(offered / step)) <= _ON_STEP).any():
        return np.asarray(offered[kept])
    raise InputError(
        "no_multiple",
        "No value on offer for {name!r}, from {low:g} to {high:g}, is a multiple of its step of {step:g}.",
        "Use a smaller step, or offer more values.",
        name=name,
        low=min(offered),
        high=max(offered),
        step=step,
    )


class SearchSpace:
    """The box of choices. A point has a coordinate for each name: its value, or its place in a list.

    `limits` holds the ranges that a choice cannot leave, each with its source.

    Attributes
    ----------
    step : array
        For each coordinate, the distance between its values: 1 in a list, and 0 where there is no step.
    listed, discrete, continuous : array of bool
        Which coordinates are lists; which are lists or have steps; and which can take any value in a range.
    """

    def __init__(
        self, choose: Mapping[str, object], step: object, limits: Iterable[tuple[str, Range, str]]
    ) -> None:
        if not choose:
            raise InputError(
                "nothing_chosen",
                "choose is empty.",
                "Give a range or a list, as in {example}.",
                example=Option("choose", {"w_c": (0.35, 0.6)}),
            )
        options = {name: range_or_values(name, given) for name, given in choose.items()}
        for name, (low, high), cause in limits:
            if isinstance(offered := options.get(name), tuple):
                if offered[0] > high or offered[1] < low:
                    raise InfeasibleError(
                        "choice_outside_range",
                        "{name!r} is to be chosen from {offered[0]:g} to {offered[1]:g}, wholly outside "
                        "{source}, {limit[0]:g} to {limit[1]:g}.",
                        "Check its unit, or move the range.",
                        name=name,
                        offered=offered,
                        source=cause,
                        limit=(low, high),
                    )
                options[name] = max(offered[0], low), min(offered[1], high)
        steps = {
            name: positive(Note("step_of", "The step of {name!r}", name=name), size)
            for name, size in by_name(Option("step"), step, options).items()
        }
        options |= {name: _multiples(name, options[name], size) for name, size in steps.items()}
        self.names = tuple(options)
        self.lists = {name: np.unique(each) for name, each in options.items() if not isinstance(each, tuple)}
        ends = [(0, len(self.lists[name]) - 1) if name in self.lists else options[name] for name in options]
        self.low, self.high = np.array(ends, float).T
        for name in np.array(self.names)[~np.isfinite(self.high - self.low)].tolist():
            raise PozzolanError(
                "endless_range", "The range of {name!r} has no end.", "Give bounds.", name=name
            )
        self.listed = np.array([name in self.lists for name in self.names])
        self.step = np.where(self.listed, 1.0, [steps.get(name, 0.0) for name in self.names])
        self.discrete = self.step > 0
        self.continuous = ~self.discrete & (self.high > self.low)
        self._step_fractions = np.array([_fraction(size or 1) for size in self.step.tolist()]).T
        self.span = np.where(self.high > self.low, self.high - self.low, 1.0)
        self._sizes = np.rint((self.high - self.low) / np.where(self.discrete, self.step, np.inf)) + 1
        most = _MOST_COMBINATIONS_OF_STEPS if (self.discrete & ~self.listed).any() else _MOST_COMBINATIONS
        #: Whether a survey lists every point.
        self.is_small = not self.continuous.any() and math.prod(self._sizes.tolist()) <= most

    def values(self, points: Array) -> dict[str, Array]:
        return {
            name: self.lists[name][column.astype(int)] if name in self.lists else column
            for name, column in zip(self.names, points.T, strict=True)
        }

    def points(self, values: Mapping[str, Array]) -> Array:
        """Undo `values`. A value that its list does not have gives NaN."""
        columns = [values[name] for name in self.names]
        for k, name in enumerate(self.names):
            if name in self.lists:
                places = np.searchsorted(self.lists[name], columns[k])
                columns[k] = np.where(np.isin(columns[k], self.lists[name]), places, np.nan)
        return np.column_stack(columns)

    def snap(self, points: Array, digits: int | Array = DIGITS) -> Array:
        """Round points to their steps or else to `digits`, and bring them into the box or onto a near end."""
        points = np.minimum(np.maximum(points, self.low), self.high)
        size = np.minimum(np.maximum(np.abs(points), 1e-9 * self.span), 10 * self.span)
        places = digits - 1 - np.floor(np.log10(size)).astype(int)
        # Only whole powers of ten are exact.
        up, down = _POWERS_OF_TEN.take(places, mode="clip"), _POWERS_OF_TEN.take(-places, mode="clip")
        rounded = np.rint(points * up / down) * down / up + 0.0
        for end, sign in ((self.low, 1), (self.high, -1)):
            rounded = np.where(
                sign * (rounded - end) <= 2e-4 * np.minimum(np.abs(end), self.span), end, rounded
            )
        return np.where(self.discrete, self.on_steps(points), rounded) if self.discrete.any() else rounded

    def on_steps(self, points: Array, coordinates: int | slice = slice(None)) -> Array:
        """Round points, or the values of one of their coordinates, to the steps."""
        numerators, denominators = self._step_fractions[:, coordinates]
        return np.asarray(np.rint(points * denominators / numerators) * numerators / denominators + 0.0)

    def survey(self, count: int, random: np.random.Generator, digits: int = DIGITS) -> Array:
        """Spread `count` points over the box, its faces and its corners; or list every point, if few."""
        sizes = self._sizes
        if self.is_small:
            return self.snap(self.low + np.indices(sizes.astype(int)).reshape(len(sizes), -1).T * self.step)
        strata = np.tile(np.arange(count)[:, None] + 0.5, len(sizes))
        shares = random.permuted(strata, axis=0) / count
        stretched = (shares - _AT_EACH_END) / (1 - 2 * _AT_EACH_END) * self.span
        return self.snap(self.low + np.where(self.listed, shares * sizes - 0.5, stretched), digits)

    def distance(self, points: Array, others: Array, zero_is_far: bool = True) -> Array:
        """Measure in spans. Two values of a list count as far apart, and so do a dose and a dose of 0."""
        farthest: Array = np.zeros(())
        for k, is_listed in enumerate(self.listed.tolist()):
            own, other = points[..., k], others[..., k]
            differ = own != other if is_listed else zero_is_far and (own == 0) != (other == 0)
            farthest = np.maximum(farthest, np.abs(own - other) / self.span[k] + differ)
        return farthest

    def cells(self, points: Array) -> Array:
        """Cut each range of the box into five, and return a number that tells each point's cell."""
        places = np.where(self.listed, points, np.floor(5 * (points - self.low) / self.span)) - (points == 0)
        return np.asarray((places * np.pi ** (np.arange(len(self.names)) / 3)).sum(axis=-1))

    def neighbours(self, point: Array) -> Array:
        """Take a small step each way along each coordinate, and one that drops any trace of a dose."""
        small = 2e-3 * np.minimum(np.abs(point), self.span) + 1e-9 * self.span
        steps = np.diag(np.where(self.discrete, self.step, small))
        traceless = np.where((self.low == 0) & (point < 2e-3 * self.span), 0, point)
        return self.snap(np.vstack([point + steps, point - steps, traceless]))

    def ends_reached(self, point: Array) -> list[str]:
        return [
            f"{name} {'>=' if value == low else '<='} {value:g}"
            for name, value, low, high in zip(self.names, point, self.low, self.high, strict=True)
            if name not in self.lists and value in (low, high) and low < high
        ]
