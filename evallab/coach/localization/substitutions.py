"""Mutation operators that use another variable or string, from those that a trace saw."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from evallab.coach.localization.syntax import get_name, parse_expression
from evallab.coach.localization.tracing import Trace, classify_value
from evallab.coach.localization.vocabulary import KEYWORD_VALUES


def use_similar_variable(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    if trace.is_data_variable(node):
        names = trace.list_variables(trace.classify_node(node))
        yield from (ast.Name(name) for name in names if name != get_name(node))


def use_other_variable(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    if trace.is_data_variable(node):
        tried = {get_name(node), *trace.list_variables(trace.classify_node(node))}
        yield from (ast.Name(name) for name in trace.list_variables() if name not in tried)


def assign_parameter(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    """Replace an assigned value with a parameter, to blame a definition and not its uses."""
    match trace.tree.parents[node]:
        case ast.Assign([ast.Name(target)]), "value":
            reads = [
                each for each in trace.values if isinstance(each, ast.Name) and each.id == target
            ]
            names = trace.list_variables(trace.classify_node(node)) if len(reads) > 1 else []
            yield from (ast.Name(name) for name in names if name in trace.tree.parameter_names)


def unquote_name(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    match node:
        case ast.Constant(str(text)) if trace.tree.is_value(node):
            if text in trace.variables:
                yield ast.Name(text)
            elif re.fullmatch(r"\w*\{\w+\}\w*", text):
                yield parse_expression(f"f{text!r}")


def vary_constant(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    """Replace a constant with a variable of its kind, or an option's with any parameter."""
    if isinstance(node, ast.Constant) and trace.tree.is_value(node):
        names = trace.list_variables(classify_value(node.value))
        if isinstance(trace.tree.parents[node][0], ast.keyword):
            names += trace.tree.parameter_names
        yield from map(ast.Name, dict.fromkeys(names))


def replace_default(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    """Replace a number that is a parameter's default, or 1 from it, with that parameter."""
    if not (isinstance(node, ast.Constant) and type(node.value) in (int, float)):
        return
    defaults = trace.tree.definition.args.defaults
    for name, default in zip(trace.tree.parameter_names[::-1], defaults[::-1], strict=False):
        if isinstance(default, ast.Constant) and isinstance(default.value, int | float):
            for offset in (0, -1, 1) if isinstance(default.value, int) else (0,):
                if node.value == default.value + offset:
                    yield parse_expression(f"{name} + {offset}")


def compare_with_none(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    """Replace the truth value of a number, which is false for 0, with a test for None."""
    parent, field = trace.tree.parents[node]
    is_tested = field == "test" or isinstance(getattr(parent, "op", None), ast.Not | ast.And)
    is_number = trace.classify_node(node) in ("number", "NoneType")
    if isinstance(node, ast.Name) and is_tested and is_number:
        yield ast.Compare(node, [ast.IsNot()], [ast.Constant(None)])


def replace_expression(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    is_compound = isinstance(node, ast.Call | ast.Subscript | ast.BinOp | ast.Attribute)
    if is_compound and (kind := trace.classify_node(node)) != "function":
        yield from map(ast.Name, trace.list_variables(kind))


def use_other_string(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    if not (isinstance(node, ast.Constant) and isinstance(text := node.value, str)):
        return
    parent, definition = trace.tree.parents[node][0], trace.tree.definition
    candidates: list[Any] = [text.lower(), text.upper()]
    candidates += KEYWORD_VALUES.get(getattr(parent, "arg", ""), ())
    candidates += re.findall(r'"([\w ]+)"', ast.get_docstring(definition) or "")
    constants = [each.value for each in trace.tree.parents if isinstance(each, ast.Constant)]
    candidates += [value for value in constants if isinstance(value, str) and len(value) < 30]
    for value in trace.variables.values():
        candidates += [key for key in value if type(key) is str] if type(value) is dict else []
    yield from (ast.Constant(each) for each in dict.fromkeys(map(str, candidates)) if each != text)
