"""Record what each expression of a function evaluates to in one call."""

import ast
import builtins
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Number
from types import CodeType, FrameType, FunctionType, LazyImportType, ModuleType
from typing import Any

import numpy as np

from evallab.coach.localization.execution import compile_function, enforce_limits, monitor_loops
from evallab.coach.localization.syntax import FunctionTree, Replacements

MAX_TRACED_ITERATIONS = 300_000
RECORDER_NAME = "_record_value"
UNKNOWN = object()  # the value of an expression that the call did not evaluate


def classify_value(value: object) -> str:
    """Return "bool", "number", "mask", "array", "table", "function", or the type's name."""
    if isinstance(value, bool | np.bool_):
        return "bool"
    if isinstance(value, Number):
        return "number"
    if isinstance(value, np.ndarray):
        return "table" if value.ndim > 1 else "mask" if value.dtype == bool else "array"
    if isinstance(value, list | tuple | range):
        return "array"
    return "function" if callable(value) else type(value).__name__


@dataclass
class Trace:
    """What one call of the unedited function did."""

    tree: FunctionTree
    namespace: dict[str, Any]
    # Each expression's last value, in the order of those evaluations.
    values: dict[ast.AST, Any] = field(default_factory=dict)
    variables: dict[str, Any] = field(default_factory=dict)  # each local variable's last value
    failed_statement: ast.stmt | None = None  # that raised an exception
    iteration_count: int = 0

    @cached_property
    def statements(self) -> set[ast.stmt | None]:
        """The statements that started to run."""
        return {*map(self.tree.get_statement, self.values), self.failed_statement}

    @cached_property
    def read_names(self) -> set[str]:
        return {node.id for node in self.values if isinstance(node, ast.Name)}

    def classify_node(self, node: ast.AST) -> str:
        variable = self.variables.get(node.id, UNKNOWN) if isinstance(node, ast.Name) else UNKNOWN
        return classify_value(self.values.get(node, variable))

    def is_data_variable(self, node: ast.AST) -> bool:
        """Return whether `node` reads a variable that is not a global function or module."""
        if not (isinstance(node, ast.Name) and self.tree.is_value(node)):
            return False
        value = self.namespace.get(node.id, getattr(builtins, node.id, None))
        is_code = callable(value) or isinstance(value, ModuleType | LazyImportType)
        return node.id in self.variables or not is_code

    def list_variables(self, *kinds: str) -> list[str]:
        """Return the variables of these kinds, or all of them. The unread ones come first."""
        names = [
            name
            for name, value in self.variables.items()
            if not kinds or classify_value(value) in kinds
        ]
        return sorted(names, key=self.read_names.__contains__)


def instrument_function(
    tree: FunctionTree, namespace: dict[str, Any], record: Callable[[ast.AST, Any], None]
) -> FunctionType:
    """Return a copy of the function that calls `record(node, value)` for each expression."""
    nodes: list[Any] = [node for node in tree.parents if tree.is_value(node)]

    def pass_value(index: int, value: Any) -> Any:
        record(nodes[index], value)
        return value

    recorders: Replacements = {
        node: ast.Call(ast.Name(RECORDER_NAME), [ast.Constant(index), node])
        for index, node in enumerate(nodes)
    }
    namespace[RECORDER_NAME] = pass_value
    return compile_function(tree, recorders, namespace)


def trace_call(
    tree: FunctionTree, namespace: dict[str, Any], call: Callable[[FunctionType], object]
) -> Trace:
    """Pass `call` a copy of the function that records the value of each expression."""
    trace, frames = Trace(tree, namespace), dict[CodeType, FrameType]()

    def record_value(node: ast.AST, value: Any) -> None:
        frame = sys._getframe(2)
        frames[frame.f_code] = frame
        trace.values.pop(node, None)  # so that the keys are in order of evaluation
        trace.values[node] = value

    function = instrument_function(tree, namespace, record_value)
    monitor_loops(function.__code__)
    with enforce_limits(MAX_TRACED_ITERATIONS) as limits:
        try:
            call(function)
        except BaseException as error:
            for frame, line in traceback.walk_tb(error.__traceback__):
                if frame.f_code is function.__code__ or frame.f_code in frames:
                    trace.failed_statement = tree.find_statement(line)
    trace.iteration_count = MAX_TRACED_ITERATIONS - limits.remaining_iterations
    # A comprehension's variables have left the frame by now.
    local_names = {name for code in frames for name in (*code.co_varnames, *code.co_cellvars)}
    for node, value in trace.values.items():
        if isinstance(node, ast.Name) and node.id in local_names:
            trace.variables[node.id] = value
    for frame in frames.values():
        trace.variables |= frame.f_locals
    return trace
