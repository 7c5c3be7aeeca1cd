"""The `outside` option: what becomes of rows outside a model's validity."""

import math
import numbers
from typing import Any, NamedTuple

from ..errors import OutsideError, OutsideWarning, PozzolanError, suggestion, warn


class Outside(NamedTuple):
    guarded: bool = True
    fill: float = math.nan
    explain: bool = True
    raises: bool = False

    @staticmethod
    def from_option(option: Any) -> "Outside":
        if isinstance(option, str) and option in _WORDS:
            return _WORDS[option]
        if isinstance(option, numbers.Real) and not isinstance(option, bool):
            return Outside(fill=float(option), explain=False)
        hint = suggestion(str(option), _WORDS)
        raise PozzolanError(
            f"outside must be 'nan', 'raise', 'extrapolate' or a number; got {option!r}.{hint}"
        )


_WORDS = {
    "nan": Outside(),
    "raise": Outside(raises=True),
    "extrapolate": Outside(guarded=False, explain=False),
}


def report(model: str, count: int, rows: int, causes: list[str], raises: bool) -> None:
    """Warn, or raise, that `count` of `rows` rows lie outside validity."""
    which = f"{count:,} of {rows:,} row{'s' * (rows > 1)} {'is' if count == 1 else 'are'}"
    message = (
        f"{which} outside the validity of {model}{'' if raises else ', and so NaN'}: {'; '.join(causes)}. "
        "check() gives each row's reasons, and outside='extrapolate' the bare equation."
    )
    if raises:
        raise OutsideError(message)
    warn(message, OutsideWarning)
