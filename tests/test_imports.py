"""Imports point one way, from the commands down to the formula compiler, and packages keep to their own."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pozzolan

ROOT = Path(pozzolan.__file__).parent
#: A part may import those of the lines above its own.
LAYERS = """
_core caching datatypes wording
notes system
errors
checks
files formula machine progress presentation
model
catalogue distributions interop
montecarlo
analysis formats scoring
design tables
learning
bench estimators plots
report
cli
__init__ __main__
"""
LEVEL = {part: level for level, line in enumerate(LAYERS.splitlines()) for part in line.split()}
#: `result.plot()`, `model.export()` and a call on another library's arrays import only when they are used.
CONVENIENCES = {("presentation", "plots"), ("model", "formats"), ("model", "interop")}
#: Each file's syntax tree, by its module's path: ("model", "chain"), or ("model", "__init__").
TREES = {
    path.relative_to(ROOT).with_suffix("").parts: ast.parse(path.read_bytes()) for path in ROOT.rglob("*.py")
}


def file_of(name):
    """Return the file that a dotted name inside the package comes from."""
    parts = tuple(name.split(".")[1:])
    if parts[:1] == ("_core",):
        return ("_core",)
    prefixes = (parts[:end] for end in range(len(parts), -1, -1))
    return next(file for prefix in prefixes for file in (prefix, (*prefix, "__init__")) if file in TREES)


def imports(file):
    """Yield each file of the package that `file` imports, and the name that it takes, conveniences aside."""
    tree, package = TREES[file], ".".join(["pozzolan", *file[:-1]])
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    deferred = {node for function in functions for node in ast.walk(function)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in names:
            if name.split(".")[0] == "pozzolan":
                source = file_of(name)
                if not (node in deferred and (file[0], source[0]) in CONVENIENCES):
                    yield source, name.split(".")[-1]


def test_no_part_imports_one_that_is_built_on_it():
    wrong = {
        f"{'/'.join(file)} imports {source[0]}"
        for file in TREES
        for source, _ in imports(file)
        if source[0] != file[0]
        and LEVEL[source[0]] >= LEVEL[file[0]]
        and not (source[0] == "__init__" and file[0] in ("cli", "bench"))  # they use it as its users do
    }
    assert not wrong


def test_no_files_import_each_other_in_a_circle():
    TopologicalSorter({file: {source for source, _ in imports(file)} for file in TREES}).prepare()


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name != "_core"


def defined_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Attribute | ast.Name) and isinstance(node.ctx, ast.Store):
            yield getattr(node, "attr", None) or node.id


def test_no_package_uses_the_private_names_of_another():
    homes = {}
    for file, tree in TREES.items():
        for name in filter(is_private, defined_names(tree)):
            homes.setdefault(name, set()).add(file[0])
    wrong = set()
    for file, tree in TREES.items():
        attributes = [node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
        foreign = [name for name in attributes if file[0] not in homes.get(name, {file[0]})]
        foreign += [name for source, name in imports(file) if source[0] != file[0] and is_private(name)]
        wrong |= {f"{'/'.join(file)} uses {name}" for name in foreign}
    assert not wrong
