"""A backward slice: the parts of a function on which its result depends."""

import ast
from collections.abc import Collection, Iterator
from typing import NamedTuple

from evallab.coach.localization.syntax import FunctionTree, get_line

JUMP_TYPES = ast.Return | ast.Break | ast.Continue


class Slice(NamedTuple):
    statements: list[ast.stmt]  # in source order
    boundary: list[ast.AST]  # the matched expressions at which it stopped


def _get_root_name(node: ast.AST) -> str:
    """Return "a" for `a`, `a[i].b` or `a.append(b)`."""
    match node:
        case ast.Attribute(value) | ast.Subscript(value) | ast.Call(ast.Attribute(value)):
            return _get_root_name(value)
    return getattr(node, "id", "")


def _iter_writers(tree: FunctionTree, name: str) -> Iterator[ast.stmt]:
    """Yield each statement that assigns to the variable `name`, or may modify its value."""
    for node, (parent, _) in tree.parents.items():
        is_store = isinstance(getattr(node, "ctx", None), ast.Store)
        if is_store or isinstance(parent, ast.Expr):
            statement = tree.get_statement(node)
            arguments = getattr(node, "args", []) if isinstance(node, ast.Call) else []
            names = map(_get_root_name, [node, *arguments])
            if name in names and not _is_in_comprehension(tree, node):
                yield statement
        elif isinstance(node, ast.FunctionDef) and node.name == name:
            yield from (each for each in ast.walk(node) if isinstance(each, ast.Return))


def _is_in_comprehension(tree: FunctionTree, node: ast.AST) -> bool:
    return any(isinstance(each, ast.comprehension) for each in tree.iter_ancestors(node))


def slice_result(
    tree: FunctionTree, evaluated: Collection[ast.AST], matched: Collection[ast.AST]
) -> Slice:
    """Follow data and control dependencies back from the result, and stop at `matched` nodes.

    It ignores the order of statements, so it may hold too many of them.
    """
    visited: set[ast.AST] = set()
    boundary: list[ast.AST] = []

    def visit_node(node: ast.AST) -> None:
        if node in visited:
            return
        visited.add(node)
        if node in matched:
            boundary.append(node)
            return
        dependencies = [c for c in ast.iter_child_nodes(node) if not isinstance(c, ast.stmt)]
        if isinstance(node, ast.stmt):
            dependencies += tree.iter_ancestors(node)
        elif isinstance(node, ast.Name) and node in evaluated:
            dependencies += _iter_writers(tree, node.id)
        for dependency in dependencies:
            visit_node(dependency)

    for node in tree.parents:
        if isinstance(node, JUMP_TYPES):
            visit_node(node)
    executed = set(map(tree.get_statement, evaluated))
    statements = [node for node in tree.parents if node in visited and node in executed]
    return Slice(
        [node for node in statements if isinstance(node, ast.stmt)],
        sorted((node for node in boundary if node in evaluated), key=get_line),
    )
