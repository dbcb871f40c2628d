"""Mutation operators that add a missing step around an expression."""

import ast
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from evallab.coach.localization.syntax import copy_node, parse_expression
from evallab.coach.localization.tracing import Trace


def add_index(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    is_array = trace.classify_node(node) in ("array", "table", "mask")
    if isinstance(node, ast.Name | ast.Attribute) and trace.tree.is_value(node) and is_array:
        for name in trace.list_variables():
            if _is_index(trace.variables[name]):
                yield ast.Subscript(node, ast.Name(name))


def use_as_index(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    if isinstance(node, ast.Name | ast.Call) and _is_index(trace.values.get(node)):
        for name in trace.list_variables("array"):
            yield ast.Subscript(ast.Name(name), node)


def _is_index(value: object) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biu" and value.ndim < 2
    return isinstance(value, int)


def add_operand(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    """Combine an expression with one more variable, or divide it by a variable's length."""
    if not isinstance(node, ast.Name | ast.BinOp | ast.Call | ast.Compare):
        return
    kind = trace.classify_node(node) if trace.tree.is_value(node) else ""
    if kind == "mask":
        yield from (ast.BinOp(node, ast.BitAnd(), ast.Name(n)) for n in trace.list_variables(kind))
    elif kind in ("number", "array", "table"):
        for name in trace.list_variables("number"):
            for operator in (ast.Add(), ast.Mult(), ast.Div(), ast.Sub()):
                yield ast.BinOp(node, operator, ast.Name(name))
        for name in trace.list_variables("array", "mask"):
            yield ast.BinOp(node, ast.Div(), ast.Call(ast.Name("len"), [ast.Name(name)]))


def wrap_expression(
    template: str, kinds: list[str], node: ast.AST, trace: Trace
) -> Iterator[ast.AST]:
    """Put `node` for the `_` in `template`, if its value is of one of `kinds`."""
    if not trace.tree.is_value(node) or isinstance(node, ast.Constant):
        return
    if trace.classify_node(node) in kinds:
        yield _fill_template(_parse_template(template), node)


@cache
def _parse_template(template: str) -> ast.expr:
    return parse_expression(template.replace("np.", "__import__('numpy')."))


def _fill_template(template: Any, node: ast.AST) -> Any:
    if isinstance(template, list):
        return [_fill_template(item, node) for item in template]
    if isinstance(template, ast.Name) and template.id == "_":
        return node
    if not isinstance(template, ast.expr):
        return template
    fields = {name: _fill_template(value, node) for name, value in ast.iter_fields(template)}
    return copy_node(template, **fields)
