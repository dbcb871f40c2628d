"""Run an edited function in the worker, with bounded loops and no effect on files."""

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from types import CodeType, FunctionType
from typing import Any

from evallab.coach.localization.syntax import FunctionTree, Replacements, copy_node
from evallab.coach.source import get_statements

MONITORING_TOOL_ID = 4  # sys.monitoring reserves 0, 1, 2 and 5
WRITE_FLAGS = os.O_WRONLY | os.O_RDWR
# Prefixes of audit events. An edit may turn a harmless call into one that destroys a file.
DENIED_EVENTS = (
    *("os.ch", "os.exec", "os.fork", "os.kill", "os.link", "os.mkdir", "os.posix_spawn"),
    *("os.remove", "os.rename", "os.rmdir", "os.spawn", "os.symlink", "os.system", "os.truncate"),
    *("shutil.", "socket.", "subprocess.", "_posixsubprocess.", "_winapi.CreateProcess"),
)


class IterationLimitError(BaseException):
    """The function's loops ran too many iterations."""


@dataclass
class _Limits:
    remaining_iterations: int = 0
    is_active: bool = False


@cache  # an audit hook cannot be removed
def _install_hooks() -> _Limits:
    limits = _Limits()

    def count_iteration(*_: object) -> None:
        limits.remaining_iterations -= 1
        if limits.is_active and limits.remaining_iterations < 0:
            raise IterationLimitError

    def deny_side_effects(event: str, arguments: tuple[Any, ...]) -> None:
        if limits.is_active and (
            event.startswith(DENIED_EVENTS) or (event == "open" and arguments[2] & WRITE_FLAGS)
        ):
            raise PermissionError(f"An edited gap may not cause the audit event {event}.")

    sys.monitoring.use_tool_id(MONITORING_TOOL_ID, "evallab")
    sys.monitoring.register_callback(
        MONITORING_TOOL_ID, sys.monitoring.events.JUMP, count_iteration
    )
    sys.addaudithook(deny_side_effects)
    return limits


@contextmanager
def enforce_limits(max_iterations: int) -> Iterator[_Limits]:
    """Deny side effects, and bound the loops of the code that `monitor_loops` was given."""
    limits = _install_hooks()
    limits.remaining_iterations, limits.is_active = max_iterations, True
    try:
        yield limits
    finally:
        limits.is_active = False


def monitor_loops(code: CodeType) -> None:
    """Count the iterations of `code`. Only a worker may call this, since it installs hooks."""
    _install_hooks()
    sys.monitoring.set_local_events(MONITORING_TOOL_ID, code, sys.monitoring.events.JUMP)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            monitor_loops(constant)


def compile_function(
    tree: FunctionTree, replacements: Replacements, namespace: dict[str, Any]
) -> FunctionType:
    """Return the function with `replacements` applied, undecorated, with `namespace` as globals."""
    for node in replacements.values():
        ast.fix_missing_locations(node)
    with tree.apply_replacements(replacements):
        body = get_statements(tree.definition)
        definition = copy_node(tree.definition, body=body, decorator_list=[], returns=None)
        code = compile(ast.Module([definition]), namespace["__file__"], "exec", dont_inherit=True)
    definitions: dict[str, FunctionType] = {}
    exec(code, namespace, definitions)
    return definitions[definition.name]
