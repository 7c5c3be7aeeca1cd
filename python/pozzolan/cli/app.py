"""The list of commands, and how a function becomes one."""

import dataclasses
import inspect
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ..errors import InputError
from ..machine import __version__
from . import analysis, catalogue, design, learning, report, scoring, training, validation
from .wording import WORDING

COMMANDS: list[Callable[..., None]] = [
    command
    for subject in (scoring, analysis, design, learning, validation, training, report, catalogue)
    for command in subject.COMMANDS
]


class _Command(TyperCommand):
    def parse_args(self, context: Any, arguments: list[str]) -> list[str]:
        """Refuse a second value for a setting, where the parser would keep the last."""
        *_, given = self.make_parser(context).parse_args(list(arguments))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and not getattr(option, "is_flag", True):
                cause = "{flag} is given {count} times."
                raise InputError("given_twice", cause, "Keep one.", flag=option.opts[0], count=count)
        return super().parse_args(context, arguments)


def _flattened(function: Callable[..., None]) -> Callable[..., None]:
    """Give `function` an option for each field of a dataclass that it takes, so that commands share them."""
    own = inspect.signature(function).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation for each in own if dataclasses.is_dataclass(each.annotation)
    }

    def command(context: typer.Context, **values: object) -> None:
        WORDING.flags = {flag: each.multiple for each in context.command.params for flag in each.opts}
        for name, group in groups.items():
            values[name] = group(
                **{field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            )
        function(**values)

    shared = [each for group in groups.values() for each in inspect.signature(group).parameters.values()]
    flat = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared) if each.name not in groups]
    flat.append(inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context))
    command.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in flat}
    return command


def _version(asked: bool) -> None:
    if asked:
        print(f"pozzolan {__version__}")
        raise typer.Exit


def _top(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Strength of fly-ash mortar and stabilised soil: what a mix will reach, how surely, and which to use.

    MODEL is a catalogue name, a model file or a formula. TABLE is a CSV, TSV, xlsx, xls or Parquet file, or -
    for standard input. Each command's --help has examples.

    \b
    Example:
      pozzolan score mortar_nlr mixes.csv --scatter w_c=0.02 --below 30
    """


def build(only: Sequence[str] = ()) -> typer.Typer:
    """Return the application. It starts sooner with `only` the command that is about to run."""
    app = typer.Typer(
        callback=_top,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    commands = {function.__name__.replace("_", "-"): function for function in COMMANDS}
    for name in [name for name in commands if name in only] or commands:
        function = commands[name]
        text = re.sub(r"^Examples?:", "\b\n\\g<0>", inspect.getdoc(function) or "", flags=re.MULTILINE)
        app.command(name, cls=_Command, help=text, short_help=text.splitlines()[0])(_flattened(function))
    return app
