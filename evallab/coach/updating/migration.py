"""Rewrite version 1 imports of evallab's internal modules as imports of `evallab.learner`.

A renamed import keeps its old name as an alias, and every statement keeps its line number. So the
rest of a file runs unchanged, and feedback on a migrated submission names the student's lines.
"""

import ast
import copy
import io
import tokenize
from dataclasses import dataclass
from functools import cache
from importlib.util import decode_source

from evallab.coach.imports import walk_statements
from evallab.coach.source import parse_module
from evallab.coach.updating.syntax import (
    IMPORTS,
    SOURCE_ERRORS,
    Edit,
    Import,
    apply_edits,
    find_bindings,
    get_import_name,
    iter_global_names,
)
from evallab.paths import PACKAGE_DIRECTORY

LEARNER_MODULE = "evallab.learner"
# What the version 1 scripts import, by module.
VERSION_1_IMPORTS = frozendict(
    {
        "evallab.arguments": "read_options",
        "evallab.arrays": "Features Floats Folds Integers Labels Probabilities",
        "evallab.coach.running": "whose_code",
        "evallab.data.dataset": "Dataset",
        "evallab.data.models": "Classifier make_model",
        "evallab.data.predictions": "Predictions",
        "evallab.data.sources": "breast_cancer own_data own_predictions synthetic",
        "evallab.data.split": "hold_out",
        "evallab.data.thresholds": "pick_thresholds shortened",
        "evallab.data.training": "fit_models",
        "evallab.options": "Options",
        "evallab.progress": "progress",
        "evallab.report.figures": "COLOURS GREY canvas draw_bin_counts draw_confusion "
        "draw_precision_recall draw_roc draw_thresholds legend_below",
        "evallab.report.output": "save",
        "evallab.report.panels": "plates",
        "evallab.report.results": "Results",
        "evallab.report.summary": "print_summary",
        "evallab.report.terminal": "p_value print_table say",
        "evallab.stats.counts": "count",
        "evallab.stats.ranking": "rank",
    }
)
RENAMED = frozendict(
    COLOURS="COLORS",
    canvas="create_figure",
    count="count_confusion",
    legend_below="draw_legend_below",
    p_value="format_p_value",
    progress="track_progress",
    read_options="parse_options",
    save="save_output",
    say="print_wrapped",
    shortened="shorten_threshold",
    synthetic="build_synthetic_dataset",
    whose_code="get_task_statuses",
)
# These have no successor with the same signature. Only the provided main() functions called them.
REMOVED = frozenset({"breast_cancer", "own_data", "own_predictions", "plates", "print_summary"})
# The name in evallab.learner, or None, by version 1 qualified name.
SUCCESSORS = frozendict(
    (f"{module}.{name}", None if name in REMOVED else RENAMED.get(name, name))
    for module, names in VERSION_1_IMPORTS.items()
    for name in names.split()
)
REMOVED_MODULES = ("evallab.data.", "evallab.report.", "evallab.home.", "evallab.coach.memory.")


@dataclass(frozen=True)
class Migration:
    source: str
    # The qualified name of each item that evallab no longer has, by the expression that named it.
    unresolved: dict[str, str]


def migrate_file(content: bytes) -> bytes:
    """Return a file with its imports migrated, or unchanged if it is current or does not parse."""
    try:
        source = decode_source(content)
        migrated = migrate_source(source).source
    except SOURCE_ERRORS:
        return content
    if migrated == source:
        return content
    encoding, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
    return migrated.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode(encoding)


def migrate_source(source: str) -> Migration:
    """Migrate the imports of `source`, and remove those that have no successor."""
    tree = parse_module(source)
    imports = [node for node in walk_statements(tree) if isinstance(node, IMPORTS)]
    imported = {
        alias: name
        for node in imports
        for alias in node.names
        if (name := _get_qualified_name(node, alias)).partition(".")[0] == "evallab"
    }
    roots = {
        get_import_name(alias): "evallab" if not alias.asname and name == alias.name else name
        for alias, name in imported.items()
    }
    attributes = _find_module_attributes(tree, roots)
    missing = {node: name for node, name in attributes.items() if not _is_available(name)}
    unresolved = {
        ast.unparse(node): name for node, name in missing.items() if not SUCCESSORS.get(name)
    }
    edits: list[Edit] = []
    for node, name in missing.items():
        if successor := SUCCESSORS.get(name):
            root = ast.unparse(node).partition(".")[0]
            prefix = root if roots[root] in VERSION_1_IMPORTS else f"{root}.learner"
            edits.append((node, f"{prefix}.{successor}"))
    stale_modules = {name.rpartition(".")[0] for name in missing.values() if name in SUCCESSORS}
    is_outdated = any(map(_is_version_1_name, [*imported.values(), *attributes.values()]))
    for statement in imports:
        replacements = {}
        for alias in statement.names:
            if (name := imported.get(alias, "")) and name != "evallab":
                replacement = _migrate_alias(alias, name, stale_modules)
                if replacement == "":
                    unresolved[get_import_name(alias)] = name
                if replacement is not None:
                    replacements[alias] = replacement
        if replacements:
            kept = [alias for alias in statement.names if alias not in replacements]
            parts = [ast.unparse(copy.replace(statement, names=kept))] if kept else []
            edits.append(
                (statement, "; ".join([*parts, *filter(None, replacements.values())]) or "pass")
            )
    return Migration(apply_edits(source, edits) if is_outdated else source, unresolved)


def _migrate_alias(alias: ast.alias, name: str, stale_modules: set[str]) -> str | None:
    """Return the import that replaces `alias`: "" to remove it, or None to keep it."""
    bound, module = get_import_name(alias), name.rpartition(".")[0]
    if alias.name == "*" and module in VERSION_1_IMPORTS:
        names = VERSION_1_IMPORTS[module].split()
        parts = [_migrate_alias(ast.alias(n), f"{module}.{n}", set()) for n in names]
        current_names = sorted((_read_module_names(module) or set()) - set(names))
        if public_names := [n for n in current_names if not n.startswith("_")]:
            parts.insert(0, f"from {module} import {', '.join(public_names)}")
        return "; ".join(filter(None, parts))
    if name in SUCCESSORS:
        if (successor := SUCCESSORS[name]) is None:
            return ""
        statement = f"from {LEARNER_MODULE} import {successor}"
        return statement if bound == successor else f"{statement} as {bound}"
    if name in stale_modules or (name in VERSION_1_IMPORTS and not _is_available(name)):
        if bound != "evallab":
            return f"import {LEARNER_MODULE} as {bound}"
        return f"import {LEARNER_MODULE}" + (f", {name}" if _is_available(name) else "")
    if any(other.startswith(f"{name}.") for other in stale_modules) and bound != "evallab":
        return f"import evallab as {bound}"  # a package, as in `from evallab import report`
    return None if _is_available(name.removesuffix(".*")) else ""


def _get_qualified_name(node: Import, alias: ast.alias) -> str:
    if isinstance(node, ast.Import):
        return alias.name
    return f"{'.' * node.level}{node.module}.{alias.name}"


def _find_module_attributes(tree: ast.Module, roots: dict[str, str]) -> dict[ast.Attribute, str]:
    """Return the qualified name of each expression such as `evallab.report.output.save`."""
    prefixes = tuple(f"{name}." for name in roots.values())
    if not any(f"{module}.".startswith(prefixes) for module in VERSION_1_IMPORTS):
        return {}  # no root is a module, as in the provided scripts
    # A function's own import of a module binds a local name, which must not count as shadowing.
    unshadowed = {n for n in iter_global_names(tree, count_imports=False) if n.id in roots}
    found = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            path, root = [node.attr], node.value
            while isinstance(root, ast.Attribute):
                path, root = [root.attr, *path], root.value
            if isinstance(root, ast.Name) and root in unshadowed:
                name = ".".join([roots[root.id], *path])
                if name.rpartition(".")[0] in VERSION_1_IMPORTS:
                    found[node] = name
    return found


def _is_version_1_name(name: str) -> bool:
    if name.endswith(".*") and (names := VERSION_1_IMPORTS.get(name[:-2])):
        return any(_is_version_1_name(name[:-1] + each) for each in names.split())
    is_known = name in SUCCESSORS or name in VERSION_1_IMPORTS
    return f"{name}.".startswith(REMOVED_MODULES) or (is_known and not _is_available(name))


@cache
def _is_available(name: str) -> bool:
    """Return whether evallab has this module or attribute, without importing any library."""
    module, _, attribute = name.rpartition(".")
    return _read_module_names(name) is not None or attribute in (_read_module_names(module) or ())


@cache
def _read_module_names(module: str) -> set[str] | None:
    path = PACKAGE_DIRECTORY.joinpath(*module.split(".")[1:])
    for file in (path / "__init__.py", path.with_name(f"{path.name}.py")):
        if file.is_file():
            return find_bindings(parse_module(file.read_bytes()))
    return None
