"""The judge's view of solution/ and tests/tasks, and the copy of solution/ for a worker."""

import ast
import copy
import marshal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from types import CodeType, ModuleType

from evallab.coach.imports import (
    list_library_imports,
    list_required_imports,
    plan_imports,
)
from evallab.coach.scripts import (
    CHECK_MODULE,
    find_reference_scripts,
    load_script,
    use_script_modules,
)
from evallab.coach.source import find_marked_gaps, is_empty_gap, parse_module
from evallab.coach.tasks import Task

STUB_BODY = "from evallab.coach.failures import {error}\nraise {error}({gap!r})"

_LOCK = threading.RLock()
_SHARED_CONTEXT = ExitStack()
_user_count = 0


def list_task_imports(task: Task) -> list[str]:
    """Return the import statements that the task's check and its reference gaps need."""
    scripts = find_reference_scripts(task.lab)
    return [
        *list_library_imports(parse_module(task.check.read_bytes()).body),
        *list_required_imports(scripts, task.solution.stem, task.gaps),
    ]


@contextmanager
def use_judge_environment(lab: Path) -> Iterator[None]:
    """Resolve the scripts' names to solution/, and ignore the warnings that mistakes cause.

    Both settings are process-wide, so the first thread to enter sets them and the last resets them.
    """
    global _user_count
    with _LOCK:
        if not _user_count:
            scripts = find_reference_scripts(lab)
            _SHARED_CONTEXT.enter_context(warnings.catch_warnings(action="ignore"))
            _SHARED_CONTEXT.enter_context(
                use_script_modules(scripts, lambda name: _compile_reference(scripts[name]))
            )
        _user_count += 1
    try:
        yield
    finally:
        with _LOCK:
            _user_count -= 1
            if not _user_count:
                _SHARED_CONTEXT.close()


def load_check(task: Task) -> ModuleType:
    """Return the task's check module, which is loaded again only if it or its script changes."""
    with _LOCK, use_judge_environment(task.lab):
        return _load_check(task.check, task.check.read_bytes(), task.solution.read_bytes())


@lru_cache(maxsize=64)
def _load_check(path: Path, *_sources: bytes) -> ModuleType:
    try:
        return load_script(path, CHECK_MODULE)
    finally:
        # cloudpickle sends the functions and classes of an unregistered module by value.
        sys.modules.pop(CHECK_MODULE, None)


def build_worker_copy(task: Task, path: Path) -> bytes:
    """Return the marshalled code of the script at `path`, without the bodies of `task`'s gaps."""
    removed_gaps = tuple(task.gaps) if path == task.solution else ()
    return marshal.dumps(_compile(path.read_bytes(), f"<{path.name}>", removed_gaps))


def _compile_reference(path: Path) -> CodeType:
    return _compile(path.read_bytes(), str(path), ())


@lru_cache(maxsize=128)
def _compile(source: bytes, filename: str, removed_gaps: tuple[str, ...]) -> CodeType:
    body = list(parse_module(source).body)
    errors = {f.name: "PrivateGapError" for f, _ in find_marked_gaps(source) if is_empty_gap(f)}
    errors |= dict.fromkeys(removed_gaps, "RemovedGapError")
    for index, node in enumerate(body):
        if isinstance(node, ast.FunctionDef) and node.name in errors:
            body[index] = stub = copy.copy(node)
            stub.body = ast.parse(STUB_BODY.format(error=errors[node.name], gap=node.name)).body
    lazy_modules = plan_imports(source, source).lazy_modules
    # After the docstring and any __future__ import, which must come first.
    index = sum(1 for _ in takewhile(_is_preamble, body))
    body[index:index] = ast.parse(f"__lazy_modules__ = {sorted(lazy_modules)}").body
    return compile(ast.Module(body, []), filename, "exec", dont_inherit=True)


def _is_preamble(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or (isinstance(node, ast.ImportFrom) and node.module == "__future__")
