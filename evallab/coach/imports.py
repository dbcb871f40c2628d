"""Defer the library imports that a check does not use, and preload those that it does."""

import ast
import contextlib
import gc
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
lazy import traceback

from evallab.coach.source import parse_module

LIBRARIES = ("numpy", "scipy", "sklearn", "matplotlib", "evallab")
# What learners often import for themselves. A long-lived process preloads these.
COMMON_IMPORTS = (
    "import matplotlib.pyplot",
    "import scipy.stats",
    "import sklearn.metrics",
    "import sklearn.model_selection",
)


def iter_imports(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, ast.alias, str]]:
    """Yield (module, alias, an equivalent statement) for each name that `nodes` import."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((alias.name, alias, f"import {alias.name}") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            for alias in node.names:
                yield node.module, alias, f"from {node.module} import {alias.name}"


def walk_statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the statements under `node`, at any depth. `ast.walk` also visits each expression."""
    pending = [node]
    for parent in pending:
        yield parent
        for field in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending += getattr(parent, field, ())


def list_library_imports(nodes: Iterable[ast.AST]) -> list[str]:
    return [
        statement
        for module, alias, statement in iter_imports(nodes)
        if module.partition(".")[0] in LIBRARIES and alias.name != "*"
    ]


def map_imported_names(source: bytes) -> dict[str, str]:
    """Return, for each name that a script imports at its top level, a statement that does so."""
    return {
        alias.asname or alias.name: f"{statement} as {alias.asname}" if alias.asname else statement
        for _, alias, statement in iter_imports(parse_module(source).body)
    }


def is_missing_dependency(lab: Path, error: BaseException) -> bool:
    """Return whether `error` calls for an install, and is not a learner's misspelt import."""
    if not isinstance(error, ModuleNotFoundError):
        return False
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    is_in_script = Path(frame.f_code.co_filename).resolve().parent in (lab, lab / "electives")
    return error.name in LIBRARIES or not is_in_script


class ImportPlan(NamedTuple):
    """Only the reference's own imports are lazy. Others are eager, so a misspelt one fails."""

    lazy_modules: frozenset[str]  # the value of the script's `__lazy_modules__`
    added_modules: frozenset[str]  # each has an import that the reference lacks
    library_imports: list[str]  # the statements that import a library's `added_modules`


def plan_imports(source: bytes, reference: bytes) -> ImportPlan:
    known_statements = _list_top_level_imports(reference)
    statements = walk_statements(parse_module(source))
    nodes = [node for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
    modules = {statement: module for module, _, statement in iter_imports(nodes)}
    added_modules = frozenset(modules[each] for each in modules.keys() - known_statements)
    return ImportPlan(
        frozenset(modules.values()) - added_modules,
        added_modules,
        [each for each in list_library_imports(nodes) if modules[each] in added_modules],
    )


@lru_cache(maxsize=64)
def _list_top_level_imports(source: bytes) -> frozenset[str]:
    return frozenset(statement for *_, statement in iter_imports(parse_module(source).body))


def list_required_imports(
    scripts: Mapping[str, Path], module: str, names: Iterable[str]
) -> list[str]:
    """Return the library imports that these functions of a script use, directly or not."""
    required, visited = [], set()
    pending = [(module, name) for name in names]
    while pending:
        module, name = item = pending.pop()
        if item in visited:
            continue
        visited.add(item)
        for node in parse_module(scripts[module].read_bytes()).body:
            if isinstance(node, ast.FunctionDef) and node.name == name:
                children = [child for statement in node.body for child in ast.walk(statement)]
                pending += [(module, child.id) for child in children if isinstance(child, ast.Name)]
            for source_module, alias, statement in iter_imports([node]):
                if (alias.asname or alias.name.partition(".")[0]) != name:
                    continue
                if source_module in scripts:
                    pending.append((source_module, alias.name))
                else:
                    required.append(statement)
    return required


def preload_imports(statements: Iterable[str]) -> None:
    """Run import statements. One that fails is reported later, by the code that needs it."""
    gc.disable()  # imports make many objects and little garbage
    with warnings.catch_warnings(action="ignore"):
        for statement in statements:
            with contextlib.suppress(Exception):
                # Reading the name resolves it, if the module imported it lazily in its turn.
                exec(f"{statement} as imported; imported", {})
    gc.enable()
