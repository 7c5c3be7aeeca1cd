"""The library's messages recommend Python. Here they come to recommend what a command takes."""

import re

_VALUE = r"'(?P<word>\w+)'|(?P<number>[\d.e-]*\d)(?= (?:was|draws|or)\b)"
#: Applied in this order.
_PHRASES = {
    r"check\(\) gives [^,]*, and outside='extrapolate'": "--extrapolate gives",
    r"""outside=["']extrapolate["']""": "--extrapolate",
    r" The error's `best`.*": "",
    r",? or declare Model\(\w+=\.\.\.\)": "",
    r"\bpz\.(reliability|sweep)\b": r"`pozzolan \1`",
    r"\bat=\{'(\w+)': ([\d.]+)\}": r"--set \1=\2",
    r"\bat='(\w+)'": r"--at \1",
    r"\{'(\w+)': \(([\d.]+), ([\d.]+)\)\}": r"\1=\2..\3",
    r"Write \(([^,]+), ([^)]+)\)": r"Write \1..\2",
    r"\binputs=\{'(\w+)': '([^']*)'(?:, \.\.\.)?\}": r"--inputs \1=\2",
    r"\ballow=\['(\w+)', '(\w+)'\]": r"--allow \1 --allow \2",
    r"\ballow=\['(\w+)'\]": r"--allow \1",
    r"\b(optimizer|folds|refine)='?(\w+)'?": r"--option \1=\2",
    r"\bRaise n or rtol\b": "Raise --draws or --rtol",
}
_OPTIONS = {
    "at": "--set",
    "complexity": "--complexity",
    "format": "--from",
    "group": "--group",
    "inputs": "--inputs",
    "model_error": "--model-error",
    "n": "--draws",
    "parameters": "--parameter",
    "ranges": "--range",
    "rtol": "--rtol",
    "seconds": "--seconds",
    "target": "--target",
}


def in_our_words(message: object, command: str) -> str:
    """Return `message` with the options of `command` in place of keyword arguments."""
    options = _OPTIONS | ({"inputs": "--set"} if command in ("sweep", "optimize") else {})
    text = str(message)
    for phrase, ours in _PHRASES.items():
        text = re.sub(phrase, ours, text)

    def option(found: re.Match[str]) -> str:
        return f"{options[found[1]]} {found['word'] or found['number'] or ''}".rstrip()

    # In quotes, NAME=VALUE is the user's own text.
    keyword = rf"""(?<![\w'"-])({"|".join(options)})="""
    return re.sub(rf"{keyword}(?:\{{[^}}]*\}}|{_VALUE}|(?=[\s.,;:)]|$))", option, text)
