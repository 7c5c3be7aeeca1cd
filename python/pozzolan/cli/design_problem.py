"""A design problem as the command line gives it: in a specification file, in options, or in both."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..errors import InputError
from . import arguments
from .options import Correlations, Parameters, Sampling, Scatter, UncertainSettings
from .output import say
from .results import Results, model_files, named_models, per_result

if TYPE_CHECKING:
    from ..model import Model

#: It is None if not given, so that a specification's own seed holds.
OptionalSeed = Annotated[int | None, Option(min=0, metavar="N", help="The same seed gives the same result.")]
ProblemWords = Annotated[
    list[str] | None,
    Argument(
        metavar="MODEL... | FILE.toml", help="Catalogue names, model files or formulas; or a specification."
    ),
]


@dataclass(frozen=True)
class ProblemOptions(Sampling):
    minimize: Annotated[str | None, Option(metavar="FORMULA", help="What to make least, such as a cost.")] = (
        None
    )
    choose: Annotated[
        list[str] | None,
        Option(metavar="NAME=LOW..HIGH", help="A quantity to choose, from a range or a list (7,28)."),
    ] = None
    step: Annotated[
        list[str] | None, Option(metavar="NAME=STEP", help="Choose this quantity in multiples of a step.")
    ] = None
    results: Results = None
    at_least: Annotated[
        list[str] | None,
        Option(
            metavar="[RESULT=]VALUE",
            help="The strength to reach. A range or a list gives the best mix for each.",
        ),
    ] = None
    at_most: Annotated[
        list[str] | None, Option(metavar="[RESULT=]VALUE", help="The value that a result must stay under.")
    ] = None
    confidence: Annotated[
        list[str] | None,
        Option(
            metavar="[RESULT=]P",
            help="The probability of meeting each demand. For `optimize`, 0.95 by default.",
        ),
    ] = None
    beta: Annotated[
        list[str] | None,
        Option(metavar="[RESULT=]BETA", help="A reliability index, in place of --confidence."),
    ] = None
    settings: UncertainSettings = None
    scatter: Scatter = None
    subject_to: Annotated[
        list[str] | None, Option(metavar="CONDITION", help='A further condition, like "cement + ash >= 300".')
    ] = None
    densities: Annotated[
        list[str] | None,
        Option("--density", metavar="NAME=KG/M3", help="A material's density. Together they must fill 1 m³."),
    ] = None
    air: Annotated[str | None, Option(metavar="SHARE", help="The air's share of that volume, like 2%.")] = (
        None
    )
    allow: Annotated[
        list[str] | None,
        Option(metavar="WHAT", help="Let the search go into cautions, cliffs or untested mixes."),
    ] = None
    correlation: Correlations = None
    parameters: Parameters = None
    seed: OptionalSeed = None  # type: ignore[assignment]

    def read(self, words: Sequence[str] | None, needed: Collection[str]) -> tuple[dict[str, Any], list[str]]:
        """Return the keywords of the library's function, and the files that they were read from."""
        typed = [
            word
            for word in words or ()
            if re.match(r"\w+=(?!=)", word) and "\n" not in word and not arguments.is_file(word)
        ]
        files = [word for word in words or () if word.lower().endswith(".toml")]
        names = [word for word in words or () if word not in typed and word not in files]
        keywords, sources = _read_specification(files)
        keywords["model"] = self._models(names, keywords.get("model"))
        self._add_demands(keywords)
        by_name: dict[str, Mapping[Any, Any]] = {
            "choose": {
                name: offered(text, name, keywords["model"])
                for name, text in arguments.pairs(self.choose).items()
            },
            "inputs": arguments.uncertain_inputs([*typed, *(self.settings or ())]),
            "step": arguments.numbers(self.step),
            "scatter": arguments.scatters(self.scatter),
            "densities": arguments.numbers(self.densities),
            "correlation": arguments.correlations(self.correlation) or {},
        }
        _warn_of_pairs(by_name["choose"])
        _merge(keywords, by_name)
        for key, more in (("subject_to", self.subject_to), ("allow", self.allow)):
            if more:
                own = keywords.get(key, [])
                keywords[key] = [*(own if isinstance(own, list) else [own]), *more]
        air = None if self.air is None else arguments.share(self.air, "--air")
        keywords |= arguments.given(minimize=self.minimize, air=air, **self.options)
        for key in needed:
            if key not in keywords:
                cause, remedy = "--{key} is missing.", "Give it, or a specification that has it."
                raise InputError("missing_option", cause, remedy, key=key)
        if "model_error" not in keywords:
            self.remark_on(*all_models(keywords["model"]))
        return keywords, [*names, *files, *sources, *model_files(self.results)]

    def _models(self, names: Sequence[str], specified: object) -> object:
        if specified is not None and (names or self.parameters):
            cause = "The specification names its models, so no MODEL or --parameter can be given too."
            raise InputError("models_twice", cause, "Change them in the file.")
        models = [arguments.load_model(name, self.parameters) for name in names] or specified
        if not self.results:
            if not models:
                raise InputError("no_model", "There is no model.", "Give MODEL, --result or a specification.")
            return models
        shared = [] if isinstance(models, dict) or models is None else all_models(models)
        results = named_models(self.results, shared[0] if len(shared) == 1 else None)
        if len(shared) > 1 or (shared and len(model_files(self.results)) == len(results)):
            cause, remedy = (
                "A MODEL belongs to none of the results.",
                "Name it, as in --result strength=MODEL.",
            )
            raise InputError("model_without_result", cause, remedy)
        return models | results if isinstance(models, dict) else results

    def _add_demands(self, keywords: dict[str, Any]) -> None:
        names = keywords["model"] if isinstance(keywords["model"], dict) else ()
        confidence = per_result(self.confidence, "--confidence", names, arguments.share, is_shared=True)
        beta = per_result(self.beta, "--beta", names, arguments.number, is_shared=True)
        # A specification's one number goes on holding for the other results.
        for key in ("confidence", "beta"):
            if names and isinstance(keywords.get(key), int | float):
                keywords[key] = dict.fromkeys(names, keywords[key])
        for given, other in ((confidence, "beta"), (beta, "confidence")):
            if isinstance(given, dict) and isinstance(keywords.get(other), dict):
                keywords[other] = {name: each for name, each in keywords[other].items() if name not in given}
            elif given is not None:
                keywords.pop(other, None)
        at_least = per_result(self.at_least, "--at-least", names, _threshold)
        at_most = per_result(self.at_most, "--at-most", names, _threshold)
        for key, value in arguments.given(
            at_least=at_least, at_most=at_most, confidence=confidence, beta=beta
        ).items():
            own = keywords.get(key)
            keywords[key] = own | value if isinstance(own, dict) and isinstance(value, dict) else value


def all_models(given: Any) -> list["Model"]:
    """List one model, or those of a list or a dict."""
    return (
        list(given.values()) if isinstance(given, Mapping) else given if isinstance(given, list) else [given]
    )


def offered(text: str, name: str, models: object) -> object:
    """Read a range or a list of numbers or, for a category, a list of labels."""
    if any(name in each.inputs and each.quantities[name].categories for each in all_models(models)):
        return [label.strip() for label in text.split(",")]
    return arguments.span_or_list(text, name)


def _read_specification(files: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    if not files:
        return {}, []
    if len(files) > 1:
        raise InputError("given_twice", "{files:quoted} are all specifications.", "Keep one.", files=files)
    from ..design.specification import read_with_sources

    return read_with_sources(files[0])


def _threshold(text: str, flag: str) -> object:
    values = arguments.span_or_list(text, flag)
    return values if len(values) > 1 else values[0]


def _warn_of_pairs(choices: Mapping[str, Any]) -> None:
    for name, values in choices.items():
        if isinstance(values, list) and len(values) == 2 and isinstance(values[0], float):
            low, high = sorted(values)
            say(f"{name} is {low:g} or {high:g}. For anything between them, write {low:g}..{high:g}.")


def _merge(keywords: dict[str, Any], options: Mapping[str, Mapping[Any, Any]]) -> None:
    """Add entries by name. To set what the specification chooses takes it out of the choice, and the reverse."""
    for key, others in (("inputs", ("choose", "step")), ("choose", ("inputs",))):
        for other in keywords.keys() & others:
            keywords[other] = {
                name: each for name, each in keywords[other].items() if name not in options[key]
            }
    for key, entries in options.items():
        if entries:
            keywords[key] = {**keywords.get(key, {}), **entries}
