"""Every error and warning that Pozzolan raises."""

import sys
import warnings
from collections.abc import Iterable


class PozzolanError(ValueError):
    """Bad input. The message names the cause and the cure."""


class InputError(PozzolanError, TypeError):
    """An input is missing, unknown, or not made of real numbers."""


class FormulaError(PozzolanError):
    """A formula cannot be read. The message points at the place."""


class FormatError(PozzolanError):
    """A model file cannot be read, or cannot be represented exactly."""


class TableError(PozzolanError):
    """A table cannot be read, or can be read in more than one way."""


class OutsideError(PozzolanError):
    """A row lies outside the model's validity."""


class UndefinedError(PozzolanError):
    """A formula has no value for some of the draws."""


class InfeasibleError(PozzolanError):
    """No mix meets the demand. `best` holds the nearest that can be reached."""

    def __init__(self, message: str, best: object = None) -> None:
        super().__init__(message)
        self.best = best


class FitError(PozzolanError):
    """The data cannot determine the model, or the fit did not converge."""


class PozzolanWarning(UserWarning):
    """A result needs a second look."""


class OutsideWarning(PozzolanWarning):
    """Some rows or draws lie outside the model's validity."""


class SamplingWarning(PozzolanWarning):
    """The draws cannot support a statistic, or not to the precision asked for."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the known name nearest to `name`, or "" if none is near."""
    from difflib import get_close_matches

    spellings = {other.lower(): other for other in known}
    near = get_close_matches(name[:100].lower(), spellings, n=1)
    return f" Did you mean '{spellings[near[0]]}'?" if near else ""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the line of the user's code that called into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("pozzolan."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
