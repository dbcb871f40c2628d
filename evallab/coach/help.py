"""Hints, and the diff between a learner's gaps and the reference."""

import ast
import sys
from pathlib import Path
lazy import difflib
lazy import tokenize

from evallab.coach.cache import read_state, write_state
from evallab.coach.source import (
    find_comment_indices,
    get_line_span,
    get_statements,
    parse_functions,
)
from evallab.coach.static_checks import run_static_checks
from evallab.coach.tasks import Task
from evallab.errors import LabError
from evallab.paths import format_relative_path
from evallab.text import escape_control_characters, wrap_text

DIFF_COLORS = frozendict({"-": "\033[38;5;166m", "+": "\033[38;5;32m"})  # orange and blue


def print_hints(task: Task) -> None:
    """Print the hints shown so far and one more, and store the new count."""
    _validate_not_withheld(task, "hints")
    stored_count = read_state(task, "hints")
    previous_count = max(stored_count, 0) if isinstance(stored_count, int) else 0
    hint_count = min(previous_count + 1, len(task.hints))
    write_state(task, "hints", hint_count)
    print(f"Task {task.number}, {task.title}, in {task.script}")
    for number, hint in enumerate(task.hints[:hint_count], 1):
        print(f"\nHint {number} of {len(task.hints)}\n{wrap_text(hint, '  ')}")
    if (verdict := run_static_checks(task, task.path)) and verdict.is_unreadable:
        print(f"\n{verdict}")
    if task.lesson:
        print(f"\nLesson: {format_relative_path(task.lesson)}")
    if hint_count < len(task.hints):
        print(f"For another hint: python3 lab.py hint {task.number}")
    elif task.is_case_study:
        print(f"To see an answer to the demonstration case: python3 lab.py diff {task.number}")
    else:
        print(f"To see the reference answer: python3 lab.py diff {task.number}")


def print_diff(task: Task) -> None:
    """Print a unified diff, with full context, of each gap whose code is not the reference's."""
    _validate_not_withheld(task, "reference")
    verdict = run_static_checks(task, task.path)
    if verdict and verdict.is_unreadable:
        raise LabError(
            f"{verdict.message}\nThe reference is in {format_relative_path(task.solution)}."
        )
    use_color = sys.stdout.isatty() and sys.platform != "win32"
    print(f"- yours, in {task.script}\n+ the reference, in solution/{task.script}")
    for gap in task.gaps:
        print()
        for line in map(escape_control_characters, _build_gap_diff(task, gap)):
            color = DIFF_COLORS.get(line[:1]) if use_color else None
            print(f"{color}{line}\033[0m" if color else line)


def _validate_not_withheld(task: Task, missing: str) -> None:
    if task.is_withheld:
        raise LabError(
            f"Task {task.number} is private, so this lab has no {missing} for it. "
            f"Its steps are in {task.script}."
        )


def _build_gap_diff(task: Task, gap: str) -> list[str]:
    actual_lines, actual_code = _read_gap(task.path, gap)
    expected_lines, expected_code = _read_gap(task.solution, gap)
    if actual_code == expected_code:
        return [f"{gap} is the same as the reference."]
    context_size = len(actual_lines) + len(expected_lines)
    diff = difflib.unified_diff(actual_lines, expected_lines, n=context_size, lineterm="")
    return list(diff)[3:]  # without the two file headers and the hunk header


def _read_gap(path: Path, gap: str) -> tuple[list[str], list[str]]:
    """Return the gap's lines without comment lines, and its code with the formatting normalized.

    Comments are left out because the reference interleaves its code with the steps, and a learner
    writes below them.
    """
    with tokenize.open(path) as file:
        source = file.read()
    if (function := parse_functions(source).get(gap)) is None:
        return [], []
    comment_indices = find_comment_indices(source)
    indexed_lines = list(enumerate(source.split("\n")))[get_line_span(function)]
    lines = [line for index, line in indexed_lines if index not in comment_indices]
    nodes = [*function.decorator_list, function.args, *get_statements(function)]
    return lines, [ast.unparse(node) for node in nodes]
