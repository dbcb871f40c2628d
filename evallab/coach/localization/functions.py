"""Mutation operators that use another function, method or field."""

import ast
import builtins
import dataclasses
import sys
from collections.abc import Iterator
from difflib import get_close_matches
from inspect import unwrap
from types import FunctionType, ModuleType

from evallab.coach.localization.syntax import copy_node, get_name, parse_expression
from evallab.coach.localization.tracing import UNKNOWN, Trace
from evallab.coach.localization.vocabulary import NAME_FAMILIES


def _list_fields(value: object) -> list[str]:
    """Return the names of a record's fields and properties."""
    if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
        names = [name for name in dir(value) if not name.startswith("_")]
        return [name for name in names if not callable(getattr(type(value), name, None))]
    return []


def use_similar_name(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    if not isinstance(node, ast.Name | ast.Attribute) or trace.is_data_variable(node):
        return
    written = get_name(node)
    names = [name for family in NAME_FAMILIES if written in family for name in family]
    owner = trace.values.get(node.value, UNKNOWN) if isinstance(node, ast.Attribute) else None
    if isinstance(node, ast.Attribute) and owner is not UNKNOWN:
        names += _list_fields(owner)
        names += [] if hasattr(owner, written) else get_close_matches(written, dir(owner))
    elif isinstance(function := trace.values.get(node), FunctionType):
        names += _list_functions_like(function, trace)
    for name in dict.fromkeys(names):
        if name == written:
            continue
        if isinstance(node, ast.Attribute) and (owner is UNKNOWN or hasattr(owner, name)):
            yield copy_node(node, attr=name)
        elif owner is None or isinstance(owner, ModuleType):
            yield from _find_function(name, trace.values.get(node), trace)


def _list_functions_like(function: FunctionType, trace: Trace) -> list[str]:
    """Return the gap's other functions that take as many arguments as `function`."""
    return [
        node.id
        for node, value in trace.values.items()
        if isinstance(node, ast.Name)
        and isinstance(value, FunctionType)
        and unwrap(value).__code__.co_argcount == unwrap(function).__code__.co_argcount
    ]


def _find_function(name: str, sibling: object, trace: Trace) -> Iterator[ast.expr]:
    """Yield an expression for `name` in the script, in NumPy, or in the package of `sibling`."""
    if name in trace.namespace or hasattr(builtins, name):
        yield ast.Name(name)
        return
    package = ".".join(str(getattr(sibling, "__module__", "")).split(".")[:2])
    for module_name in dict.fromkeys(["numpy", package]):
        if name in vars(sys.modules.get(module_name, sys)):
            yield parse_expression(f"__import__({module_name!r}, fromlist='_').{name}")


def measure_length(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    """Replace a reduction of an array, such as its sum, with its length."""
    match node:
        case ast.Call(ast.Attribute(array, name), []) | ast.Call(ast.Attribute(_, name), [array]):
            if name in ("sum", "any", "count_nonzero"):
                yield ast.Call(ast.Name("len"), [array])


def select_field(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    if isinstance(node, ast.expr) and not isinstance(trace.tree.parents[node][0], ast.Attribute):
        yield from (ast.Attribute(node, name) for name in _list_fields(trace.values.get(node)))
