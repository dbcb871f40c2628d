"""Resolve names in Python source, and edit it without reformatting it."""

import ast
import copy
import io
import re
import tokenize
from collections.abc import Iterable, Iterator
from functools import partial

from evallab.coach.source import PARSE_ERRORS, get_line_span, parse_module

type Import = ast.Import | ast.ImportFrom
type Edit = tuple[ast.stmt | ast.expr, str]

# An unknown encoding declaration raises LookupError.
SOURCE_ERRORS = (*PARSE_ERRORS, LookupError, tokenize.TokenError)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
IMPORTS = (ast.Import, ast.ImportFrom)


def find_comments(source: str) -> dict[int, str]:
    """Return each comment by its zero-based line index."""
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    return {t.start[0] - 1: t.string.rstrip() for t in tokens if t.type == tokenize.COMMENT}


def get_line_range(node: ast.stmt) -> range:
    """Return the zero-based line indices of a statement, decorators included."""
    span = get_line_span(node)
    return range(span.start, span.stop)


def apply_edits(source: str, edits: Iterable[Edit]) -> str:
    """Replace each node with one line of text. Every other statement keeps its line number."""
    lines = source.encode().split(b"\n")  # column offsets count UTF-8 bytes
    for node, text in sorted(edits, key=lambda e: (e[0].lineno, e[0].col_offset), reverse=True):
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        line = lines[first][: node.col_offset] + text.encode() + lines[last][node.end_col_offset :]
        lines[first : last + 1] = [line, *[b""] * (last - first)]
    return b"\n".join(lines).decode()


def get_import_name(alias: ast.alias) -> str:
    """Return the name that an imported item binds."""
    return alias.asname or alias.name.partition(".")[0]


def split_import(node: Import) -> Iterator[tuple[str, str]]:
    """Yield the bound name and a separate import statement for each imported item."""
    for alias in node.names:
        yield get_import_name(alias), ast.unparse(copy.replace(node, names=[alias]))


def find_bindings(node: ast.AST) -> set[str]:
    """Return the names that `node` binds in its enclosing scope."""
    match node:
        case ast.Name(name, ast.Store()):
            return {name}
        case ast.alias():
            return {get_import_name(node)}
        case ast.Lambda() | ast.comprehension():
            return set()
    if isinstance(node, DEFINITIONS):
        return {node.name}
    names = {name for child in ast.iter_child_nodes(node) for name in find_bindings(child)}
    if isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
        names.add(node.name)
    return names


def iter_global_names(
    node: ast.AST, local: frozenset[str] = frozenset(), *, count_imports: bool = True
) -> Iterator[ast.Name]:
    """Yield each name in `node` that resolves to the module scope.

    With `count_imports=False`, also yield the names that a function's own imports bind.
    """
    visit = partial(iter_global_names, count_imports=count_imports)
    if isinstance(node, ast.Name) and node.id not in local:
        yield node
    if isinstance(node, COMPREHENSIONS):
        # Python evaluates the first iterable in the enclosing scope.
        first = node.generators[0]
        yield from visit(first.iter, local)
        local = local.union(*(find_bindings(clause.target) for clause in node.generators))
        for child in (*first.ifs, *ast.iter_child_nodes(node)):
            if child is not first:
                yield from visit(child, local)
        return
    body: set[ast.AST] = set()
    if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
        body.update(node.body if isinstance(node.body, list) else [node.body])
    bound = {name for child in body for name in find_bindings(child)}
    if isinstance(node, FUNCTIONS):
        bound |= {arg.arg for arg in ast.iter_child_nodes(node.args) if isinstance(arg, ast.arg)}
        bound -= {name for n in ast.walk(node) if isinstance(n, ast.Global) for name in n.names}
    if body and not count_imports:
        bound -= {get_import_name(n) for n in ast.walk(node) if isinstance(n, ast.alias)}
    for child in ast.iter_child_nodes(node):
        is_method = isinstance(node, ast.ClassDef) and isinstance(child, FUNCTIONS)
        yield from visit(child, local | bound if child in body and not is_method else local)


def rename_globals(source: str, new_names: dict[str, str]) -> str:
    """Rename module-level names, except where that would change what a name resolves to."""
    if not new_names:
        return source
    tree = parse_module(source)
    identifiers = {name for node in ast.walk(tree) for name in _get_identifiers(node)}
    declared = {name for n in ast.walk(tree) if isinstance(n, ast.Global) for name in n.names}
    nested = {
        name
        for node in tree.body
        if not isinstance(node, (*IMPORTS, *DEFINITIONS, ast.Assign, ast.AnnAssign))
        for name in find_bindings(node)
    }
    # `import a.b` binds `a`, and has no equivalent with an alias.
    nested |= {
        get_import_name(node)
        for node in ast.walk(tree)
        if isinstance(node, ast.alias) and "." in node.name and not node.asname
    }
    new_names = {
        old: new
        for old, new in new_names.items()
        if new not in identifiers and old not in declared | nested
    }
    edits: list[Edit] = [(n, new_names[n.id]) for n in iter_global_names(tree) if n.id in new_names]
    for node in tree.body:
        if isinstance(node, IMPORTS) and find_bindings(node) & new_names.keys():
            aliases = [_rename_alias(alias, new_names) for alias in node.names]
            edits.append((node, ast.unparse(copy.replace(node, names=aliases))))
    lines = apply_edits(source, edits).split("\n")
    for node in tree.body:
        if isinstance(node, DEFINITIONS) and node.name in new_names:
            header = lines[node.lineno - 1]
            lines[node.lineno - 1] = re.sub(
                rf"\b{node.name}\b", new_names[node.name], header, count=1
            )
    return "\n".join(lines)


def _rename_alias(alias: ast.alias, new_names: dict[str, str]) -> ast.alias:
    new_name = new_names.get(alias.asname or alias.name, alias.asname)
    return ast.alias(alias.name, None if new_name == alias.name else new_name)


def _get_identifiers(node: ast.AST) -> set[str]:
    match node:
        case ast.Name(name) | ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name):
            return {name}
        case ast.alias():
            return {get_import_name(node)}
    return set()
