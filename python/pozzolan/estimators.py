"""The four trainers as scikit-learn regressors, for its pipelines, searches and cross-validation.

A setting left at None takes the value of the preset. `pozzolan.train` describes them all, and is the way to
a model that states its error.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .datatypes import Floats
from .errors import PozzolanError
from .learning.calibration.assembly import input_ranges
from .learning.data.dataset import Dataset
from .learning.training.trainer import Trainer
from .model import Model

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data
except ImportError as error:
    raise ImportError("pozzolan.estimators needs scikit-learn: pip install 'pozzolan[sklearn]'.") from error

__all__ = ["ANNRegressor", "GEPRegressor", "M5PRegressor", "MEPRegressor"]


@dataclass(kw_only=True, repr=False, eq=False)
class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """After `fit`, `formula_` is the equation, and `model_` a `Model` of it with the data's ranges."""

    _method: ClassVar[str]
    preset: str | None = None
    threads: int | None = None
    increasing: Sequence[str] | None = None
    decreasing: Sequence[str] | None = None
    default_shape: bool | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, y = validate_data(self, X, y, dtype=np.float64, order="F", y_numeric=True, ensure_min_samples=2)
        options = {name: value for name, value in self.get_params().items() if value is not None}
        if "random_state" in self.get_params():
            state = options.pop("random_state", None)
            is_seed = isinstance(state, int | np.integer)
            options["seed"] = state if is_seed else check_random_state(state).randint(2**31 - 1)
        rows = np.arange(len(x))
        data = Dataset(self._input_names(), "the target", x, np.asarray(y, np.float64), rows, rows)
        data.require_formula_names()
        equation = Trainer(self._method, **options).learn(data).chosen
        self.formula_ = equation.with_numbers()
        self.model_ = Model(
            equation.formula, equation.parameters, inputs=data.inputs, ranges=input_ranges(data)
        )
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Evaluate the bare equation: like any regressor, this extrapolates."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        predicted: Floats = self.model_.predict(X, outside="extrapolate", threads=self.threads)
        return predicted

    def _input_names(self) -> tuple[str, ...]:
        """The columns' own names if a formula can hold them all, and otherwise x0, x1 and so on."""
        numbered = tuple(f"x{index}" for index in range(self.n_features_in_))
        try:
            return Model("0", inputs=tuple(getattr(self, "feature_names_in_", numbered))).inputs
        except PozzolanError:
            return numbered


@dataclass(kw_only=True, repr=False, eq=False)
class _SeededRegressor(_Regressor):
    random_state: int | np.random.RandomState | None = 0
    seconds: float | None = None
    restarts: int | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class _EvolvedRegressor(_SeededRegressor):
    functions: Sequence[str] | None = None
    population: int | None = None
    generations: int | None = None
    constants: int | None = None
    tournament: int | None = None
    mutation: float | None = None
    crossover: float | None = None
    refine: bool | None = None
    max_nodes: int | None = None
    penalty: float | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class GEPRegressor(_EvolvedRegressor):
    """Gene Expression Programming."""

    _method = "gep"
    genes: int | None = None
    head: int | None = None
    transposition: float | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class MEPRegressor(_EvolvedRegressor):
    """Multi Expression Programming."""

    _method = "mep"
    subpopulations: int | None = None
    code_length: int | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class M5PRegressor(_Regressor):
    """An M5' model tree, as Weka's M5P grows it."""

    _method = "m5p"
    min_rows: int | None = None
    pruned: bool | None = None
    smoothed: bool | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class ANNRegressor(_SeededRegressor):
    """A network with one hidden layer of logistic units."""

    _method = "ann"
    hidden: int | None = None
    optimizer: str | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    momentum: float | None = None
