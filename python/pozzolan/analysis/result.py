"""What the results of the analyses have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ..model import Model
from ..notes import PYTHON, Note
from ..presentation import Plottable


class Analysis(Plottable, ABC):
    """The result of `sensitivity`, `shapley` or `reliability` for one case.

    Attributes
    ----------
    n : int
        The draws behind the estimate.
    outside_share : float
        The share of draws that lie outside the model's validity.
    """

    def __init__(self, model: Model, n: int, outside_share: float) -> None:
        self.model, self.n, self.outside_share = model, n, outside_share

    @property
    @abstractmethod
    def findings(self) -> list[Note]:
        """The notes, as data."""

    @property
    def notes(self) -> str:
        """Why the figures are NaN, the cautions that apply, and what else to know of them; or ""."""
        return PYTHON.join(self.findings)

    def _text(self, title: str, rows: Sequence[Sequence[str]]) -> str:
        widths = [max(len(row[k]) for row in rows if len(row) > k) for k in range(max(map(len, rows)))]
        lines = [f"{title}: {self.n:,} draws"]
        lines += ["  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        if self.notes:
            lines.append(f"  note: {self.notes}")
        return "\n".join(lines)


def subject(model: Model) -> str:
    return f"{model.output.name} by {model.name}" if model.name else model.output.name
