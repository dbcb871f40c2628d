"""Mutation operators for calls and their arguments. They read signatures from a trace."""

import ast
from collections.abc import Iterator
from inspect import Parameter, signature

from evallab.coach.localization.syntax import copy_node, get_name, parse_expression
from evallab.coach.localization.tracing import Trace
from evallab.coach.localization.vocabulary import (
    IGNORED_KEYWORDS,
    KEYWORD_KINDS,
    KEYWORD_VALUES,
    REDUCTIONS,
)

POSITIONAL_KINDS = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


def _list_free_parameters(node: ast.Call, trace: Trace) -> list[Parameter]:
    """Return the parameters of the called function that `node` passes no argument for."""
    try:
        parameters = signature(trace.values[node.func]).parameters.values()
    except KeyError, TypeError, ValueError:
        return []
    positional_names = [each.name for each in parameters if each.kind in POSITIONAL_KINDS]
    passed = {*positional_names[: len(node.args)], *(keyword.arg for keyword in node.keywords)}
    return [
        each
        for each in parameters
        if each.kind in (*POSITIONAL_KINDS, Parameter.KEYWORD_ONLY)
        and each.name not in passed | IGNORED_KEYWORDS
    ]


def _add_keywords(node: ast.Call, **values: ast.expr) -> ast.Call:
    keywords = [ast.keyword(name, value) for name, value in values.items()]
    return copy_node(node, keywords=[*node.keywords, *keywords])


def _iter_parameter_prefixes(trace: Trace) -> Iterator[list[ast.expr]]:
    names = trace.tree.parameter_names
    return ([ast.Name(name) for name in names[:count]] for count in range(len(names) + 1))


def _has_raised(node: ast.Call, trace: Trace) -> bool:
    return node.func in trace.values and node not in trace.values


def add_option(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    if not isinstance(node, ast.Call):
        return
    defaults = {each.name: each.default for each in _list_free_parameters(node, trace)}
    if get_name(node) in REDUCTIONS:  # by name, so that calls that did not run get the same edits
        passed = {keyword.arg for keyword in node.keywords}
        defaults = {name: None for name in ("axis", "keepdims", "ddof") if name not in passed}
    for name, default in defaults.items():
        for value in [not default] if isinstance(default, bool) else KEYWORD_VALUES.get(name, ()):
            yield _add_keywords(node, **{name: parse_expression(repr(value))})
    if defaults.keys() >= {"axis", "keepdims"}:
        yield _add_keywords(node, axis=ast.Constant(1), keepdims=ast.Constant(True))


def pass_variable(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    """Pass a variable for a free keyword, or by position if the call raised."""
    if not isinstance(node, ast.Call):
        return
    parameters = _list_free_parameters(node, trace)
    for keyword in (parameter.name for parameter in parameters):
        names = [
            name
            for name in trace.tree.parameter_names
            if name == keyword or name not in trace.read_names
        ]
        names += trace.list_variables(KEYWORD_KINDS[keyword]) if keyword in KEYWORD_KINDS else []
        yield from (
            _add_keywords(node, **{keyword: ast.Name(name)}) for name in dict.fromkeys(names)
        )
    if _has_raised(node, trace) and parameters:
        for name in trace.list_variables():
            for index in range(len(node.args) + 1):
                yield copy_node(node, args=[*node.args[:index], ast.Name(name), *node.args[index:]])


def pass_parameters(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    """Replace the positional arguments of a call that raised with the gap's own."""
    if isinstance(node, ast.Call) and _has_raised(node, trace):
        yield from (copy_node(node, args=names) for names in _iter_parameter_prefixes(trace))


def rename_keyword(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    parent = trace.tree.parents[node][0]
    if isinstance(node, ast.keyword) and isinstance(parent, ast.Call):
        yield from (copy_node(node, arg=each.name) for each in _list_free_parameters(parent, trace))


def pass_by_keyword(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    if isinstance(node, ast.Call) and node.args and _has_raised(node, trace):
        shortened = copy_node(node, args=node.args[:-1])
        names = [each.name for each in _list_free_parameters(shortened, trace)]
        for name in (None, *names):  # None is for **
            yield copy_node(shortened, keywords=[*node.keywords, ast.keyword(name, node.args[-1])])


def add_call(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    if not isinstance(node, ast.expr) or trace.tree.parents[node][1] == "func":
        return
    if trace.classify_node(node) == "function":
        yield from (ast.Call(node, names) for names in _iter_parameter_prefixes(trace))
        yield from (ast.Call(node, [ast.Name(name)]) for name in trace.tree.parameter_names[1:])
    elif isinstance(node, ast.Attribute) and node.attr in REDUCTIONS and node not in trace.values:
        yield ast.Call(node)


def remove_call(node: ast.AST, trace: Trace) -> Iterator[ast.AST]:
    if isinstance(node, ast.Call) and (
        trace.tree.parents[node][1] == "args" or _has_raised(node, trace)
    ):
        yield node.func
