"""Notes in the command line's words: a remedy names the flags of the command that is running."""

from collections.abc import Mapping

from ..notes import Function, Option, Term, Wording
from ..system import quoted

#: The flags that may stand for a keyword, best first. A keyword such as `model_error` is `--model-error` too.
_FLAGS = {
    "at": ("--set",),
    "columns": ("--column",),
    "densities": ("--density",),
    "format": ("--from",),
    "inputs": ("--set",),
    "n": ("--draws",),
    "parameters": ("--parameter",),
    "ranges": ("--range",),
    "units": ("--unit",),
}
#: The commands that stand for a function of another name.
_COMMANDS = {
    "propagate": "score",
    "compare": "evaluate",
    "fit": "calibrate",
    "front": "optimize",
    "load": "convert",
}


class CommandWording(Wording):
    def __init__(self) -> None:
        #: The running command's flags, each with whether it may be repeated.
        self.flags: Mapping[str, bool] = {}

    def spell(self, term: Term) -> str | None:
        if isinstance(term, Function):
            return f"`pozzolan {_COMMANDS.get(term.name, term.name.replace('_', '-'))}`"
        if not isinstance(term, Option):
            return None
        name, value = term
        if name == "outside" and value == "extrapolate":
            name, value = "extrapolate", True
        own = "--" + name.replace("_", "-")
        flags = [flag for flag in (own, *_FLAGS.get(name, ())) if flag in self.flags]
        if flags:
            return self._with_value(flags[0], value)
        if "--option" in self.flags and isinstance(value, str | int | float):
            return self._with_value("--option", {name: value})
        return None

    def _with_value(self, flag: str, value: object) -> str:
        if value is ... or value is True:
            return flag
        if isinstance(value, Mapping):
            words = [f"{name}={_typed(each)}" for name, each in value.items()]
        else:
            words = list(map(_typed, value)) if isinstance(value, list) else [_typed(value)]
        if not self.flags[flag]:
            words = [",".join(words)]
        return " ".join(f"{flag} {quoted(word)}" for word in words)


def _typed(value: object) -> str:
    """Write a range as LOW..HIGH, and a list with commas."""
    if isinstance(value, tuple | list):
        return (".." if isinstance(value, tuple) else ",").join(map(_typed, value))
    return f"{value:.12g}" if isinstance(value, float) else str(value)


WORDING = CommandWording()
