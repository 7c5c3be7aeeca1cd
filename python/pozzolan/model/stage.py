"""What a model is made of: plain, immutable records, which a model file mirrors field for field."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Quantity:
    """An input or a result."""

    name: str
    unit: str = ""
    description: str = ""
    #: Where the data reached. For an input this is a limit; a result's limits are `floor` and `cap`.
    range: tuple[float, float] | None = None
    mean: float | None = None
    #: The least physical value. Stray draws are held at it, and a valid result lies above it.
    floor: float | None = None
    #: Other headers that the quantity goes by in tables.
    aliases: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


@dataclass(frozen=True)
class Pole:
    """A divisor of the formula, which must keep `margin` away from zero."""

    divisor: str
    margin: float


@dataclass(frozen=True)
class Caution:
    """A place where a valid answer is known to be doubtful."""

    condition: str
    message: str


@dataclass(frozen=True)
class ModelError:
    """How far tests scatter about the equation.

    At a prediction p, the residual sd is the larger of `rmse` and `cov * |p|`. The variance
    g' `covariance` g is added to its square, g being the slopes of p in `parameters`. The error is a
    lognormal factor of mean 1 with that sd over p as its CoV or, if `additive`, a normal term.
    With `dof`, Student's t takes the normal's place.
    """

    rmse: float = 0.0
    cov: float = 0.0
    dof: float | None = None
    additive: bool = False
    parameters: tuple[str, ...] = ()
    covariance: tuple[tuple[float, ...], ...] = ()


@dataclass(frozen=True)
class Stage:
    """One formula, with its parameters, validity and error.

    Conditions, poles and cautions are formulas over the stage's inputs, its parameters and the names
    that its formula defines. In a chain, a stage's first input takes the result of the stage before.
    """

    formula: str
    inputs: tuple[Quantity, ...]
    output: Quantity = Quantity("result")
    parameters: Mapping[str, float] = field(default_factory=dict)
    #: Parameters that calibration must not move, such as a tree's splits.
    fixed: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    poles: tuple[Pole, ...] = ()
    cautions: tuple[Caution, ...] = ()
    #: The largest valid result.
    cap: float | None = None
    #: What to tell someone whose result is above the cap.
    cap_advice: str = ""
    error: ModelError | None = None
    #: Tested mixes, in the order of `inputs`, whose convex hull an optimiser must stay within.
    tested: tuple[tuple[float, ...], ...] = ()
    name: str = ""
    description: str = ""
    source: str = ""
    #: How the stage was fitted or trained, as JSON data.
    report: Mapping[str, Any] = field(default_factory=dict)
