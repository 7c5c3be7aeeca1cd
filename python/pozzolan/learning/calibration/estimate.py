"""What a fit or a calibration finds, before a model is made of it."""

from dataclasses import dataclass

from ...datatypes import Floats
from ..data.dataset import Dataset
from ..metrics import scored
from ..uncertainty.local import LocalError
from .parametric import ParametricFormula


@dataclass(frozen=True)
class Estimate:
    parametric: ParametricFormula
    values: Floats
    error: LocalError
    #: The prediction for each test that it was fitted to, and that without the test's fold if there is one.
    fitted: Floats
    held_out: Floats | None

    @property
    def parameters(self) -> dict[str, float]:
        return self.parametric.named(self.values)

    def metrics(self, data: Dataset) -> dict[str, object]:
        sets = {"training": self.fitted, "held_out": self.held_out}
        return {name: scored(data.y, each).to_dict() for name, each in sets.items() if each is not None}

    def predict(self, tests: Dataset) -> Floats:
        return self.parametric(tests.x, self.values)[0]

    def predictions_and_ranks(self, tests: Dataset) -> tuple[Floats, Floats]:
        predicted, slopes = self.parametric(tests.x, self.values)
        return predicted, self.error.ranks(tests, predicted, slopes)
