"""Read a function's syntax tree, and replace its nodes temporarily."""

import ast
import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

from evallab.coach.source import get_statements, parse_functions

type Replacements = Mapping[ast.AST, ast.AST]

SKIPPED_FIELDS = ("annotation", "returns", "pattern", "ctx", "op", "ops")


class FunctionTree:
    """A function's definition, with the parent of each node of its body."""

    def __init__(self, definition: ast.FunctionDef) -> None:
        self.definition = definition
        self.parameter_names = [parameter.arg for parameter in definition.args.args]
        self.parents: dict[ast.AST, tuple[ast.AST, str]] = {}  # (parent, field), in source order
        for statement in get_statements(definition):
            self._add_node(statement, definition, "body")

    @classmethod
    def from_source(cls, source: str, name: str) -> Self:
        return cls(copy.deepcopy(parse_functions(source)[name]))

    def _add_node(self, node: ast.AST, parent: ast.AST, field: str) -> None:
        self.parents[node] = parent, field
        for name, value in ast.iter_fields(node):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and name not in SKIPPED_FIELDS:
                    self._add_node(child, node, name)

    def get_statement(self, node: ast.AST) -> ast.stmt:
        return node if isinstance(node, ast.stmt) else self.get_statement(self.parents[node][0])

    def iter_ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yield the nodes that contain `node`, innermost first, without the definition."""
        while node in self.parents and (node := self.parents[node][0]) is not self.definition:
            yield node

    def find_statement(self, line: int) -> ast.stmt | None:
        """Return the innermost statement that spans `line`."""
        for node in reversed(self.parents):
            if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0):
                return node
        return None

    def list_following_statements(self, node: ast.stmt) -> list[ast.stmt]:
        block: list[ast.stmt] = getattr(*self.parents[node])
        return block[block.index(node) + 1 :]

    def is_value(self, node: ast.AST) -> bool:
        """Return whether `node` is an expression that any other expression could replace."""
        return (
            isinstance(node, ast.expr)
            and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
            and not isinstance(node, ast.Starred | ast.Slice)
            and not isinstance(self.parents[node][0], ast.JoinedStr | ast.TemplateStr)
            and not (isinstance(node, ast.Tuple) and self.parents[node][1] == "slice")
        )

    def is_part_of_step(self, node: ast.AST) -> bool:
        """Return whether `node` is the function of a call, or the tuple of an index."""
        field = self.parents[node][1] if node in self.parents else ""
        return field == "func" or (field == "slice" and isinstance(node, ast.Tuple))

    @contextmanager
    def apply_replacements(self, replacements: Replacements) -> Iterator[None]:
        originals = {self.parents[node]: getattr(*self.parents[node]) for node in replacements}
        try:
            for (parent, field), value in originals.items():
                if isinstance(value, list):
                    setattr(parent, field, [replacements.get(item, item) for item in value])
                else:
                    setattr(parent, field, replacements[value])
            yield
        finally:
            for (parent, field), value in originals.items():
                setattr(parent, field, value)


def copy_node[T: ast.AST](node: T, **fields: Any) -> T:
    """Return a shallow copy with these fields replaced. Unlike copy.replace, it takes a µs."""
    copied = type(node).__new__(type(node))
    vars(copied).update(vars(node), **fields)
    return copied


def get_name(node: ast.AST) -> str:
    """Return the name of a variable or attribute, or of the function that a call calls."""
    if isinstance(node, ast.Call):
        return get_name(node.func)
    return getattr(node, "id", "") or getattr(node, "attr", "")


def get_line(node: Any) -> int:
    line: int = getattr(node, "lineno", 0) or get_line(next(ast.iter_child_nodes(node)))
    return line


def parse_expression(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


def build_block(*statements: ast.stmt) -> ast.stmt:
    """Return one statement that runs all of `statements`."""
    return ast.If(ast.Constant(True), list(statements))
