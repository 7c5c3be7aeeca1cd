"""The arguments and options that several commands share."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..errors import InputError
from .arguments import share, uncertain
from .output import say

if TYPE_CHECKING:
    from ..model import Model

ModelName = Annotated[str, Argument(metavar="MODEL", help="A catalogue name, a model file or a formula.")]
ModelNames = Annotated[
    list[str], Argument(metavar="MODEL...", help="Catalogue names, model files or formulas.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", "--input", metavar="NAME=VALUE", help="An input's value. Repeat it for each input."),
]
UncertainSettings = Annotated[
    list[str] | None,
    Option(
        "--input",
        "--set",
        metavar="NAME=VALUE",
        help='A number, a distribution like "normal(0.45, 0.02)", or a formula of other inputs.',
    ),
]
Parameters = Annotated[
    list[str] | None,
    Option("--parameter", metavar="NAME=NUMBER", help="A parameter of the model or formula."),
]
Scatter = Annotated[
    list[str] | None,
    Option("--scatter", metavar="NAME=SD", help="The sd of an input about its value, or a share of it (3%)."),
]
Correlations = Annotated[
    list[str] | None,
    Option("--correlation", metavar="A,B=R", help="Pearson's correlation between two inputs."),
]
Mixes = Annotated[
    list[str] | None,
    Argument(
        metavar="[TABLE] [NAME=VALUE]...",
        help="A CSV, TSV, xlsx, xls or Parquet file, or - for standard input. One mix needs none.",
    ),
]
Below = Annotated[
    list[str] | None,
    Option(metavar="[RESULT=]STRENGTH", help="A result under this number, or this column, fails."),
]
Above = Annotated[
    list[str] | None,
    Option(metavar="[RESULT=]STRENGTH", help="A result over this number, or this column, fails."),
]
Draws = Annotated[int | None, Option("--draws", "-n", min=1, metavar="N", help="The number of draws.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same result.")]
Extrapolate = Annotated[bool, Option("--extrapolate", help="Answer outside the model's validity too.")]
Plot = Annotated[
    Path | None, Option("--plot", metavar="FILE", help="Draw the result in a .png, .svg or .pdf file.")
]


@dataclass(frozen=True)
class Sampling:
    model_error: Annotated[
        str | None,
        Option(
            metavar="COV",
            help="In place of the model's own error: a CoV, a distribution of the factor, or 'off'.",
        ),
    ] = None
    seed: Seed = 0

    def remark_on(self, *models: "Model", names: Iterable[str] = ()) -> None:
        """Say so if a model is taken as exact, which makes every result look surer than it is."""
        is_exact = [not any(stage.error for stage in each.stages) for each in models]
        if self.model_error is None and any(is_exact):
            named = ", ".join(compress(names, is_exact))
            model = f"The model of {named}" if named else "The model"
            say(f"{model} states no error, so only the inputs' scatter counts. --model-error COV adds one.")

    @property
    def options(self) -> dict[str, Any]:
        if self.model_error is None:
            return {"seed": self.seed}
        if self.model_error.endswith("%"):
            return {"seed": self.seed, "model_error": share(self.model_error, "--model-error")}
        is_off = self.model_error.lower() in ("off", "none", "no", "false", "0")
        error = False if is_off else uncertain(self.model_error, "--model-error")
        if isinstance(error, str):
            raise InputError(
                "bad_model_error",
                "--model-error must be a CoV like 0.15, a distribution or 'off', but is {text!r}.",
                text=error,
            )
        return {"seed": self.seed, "model_error": error}
