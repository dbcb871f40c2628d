"""Find signs of copying for the instructor to review. A flag never changes a mark."""

import ast
import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise

from evallab.coach.source import (
    PARSE_ERRORS,
    generate_starter,
    get_statements,
    parse_functions,
    read_source,
)
from evallab.coach.tasks import Task, format_task_numbers
from evallab.coach.verdict import FailureKind, Status, Verdict
from evallab.grading.marks import Record
from evallab.text import join_with_and

# A token is disclosed if the starter or a hint has it within the same run of this many tokens.
DISCLOSED_RUN_LENGTH = 4
MIN_UNDISCLOSED_TOKENS = 40
# More students than this with one wrong answer share a misconception, not a file.
MAX_SHARING_STUDENTS = 3

type Tokens = tuple[str, ...]


class Body:
    """The code of a gap, without its comments and layout."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self.statements = get_statements(function)

    @cached_property
    def tokens(self) -> Tokens:
        return _split_tokens(ast.unparse(ast.Module(self.statements)))

    @cached_property
    def normalized_tokens(self) -> Tokens:
        """The tokens, with local variables numbered in order of appearance."""
        local_names = {
            node.id
            for statement in self.statements
            for node in ast.walk(statement)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        numbers: dict[str, int] = {}
        return tuple(
            f"${numbers.setdefault(token, len(numbers))}"
            if token in local_names and previous != "."
            else token
            for previous, token in pairwise(("", *self.tokens))
        )

    def is_equivalent(self, other: Body) -> bool:
        # Most code differs in its statements' types, which cost far less to compare than tokens.
        has_same_types = [*map(type, self.statements)] == [*map(type, other.statements)]
        return has_same_types and self.normalized_tokens == other.normalized_tokens


def find_submission_flags(tasks: Sequence[Task], files: Mapping[str, bytes]) -> list[str]:
    """Return the flags that follow from one student's files alone."""
    copied = [task.number for task in tasks if is_copy_of_reference(task, files.get(task.script))]
    return [f"{format_task_numbers(copied)}: same code as solution/"] if copied else []


def is_copy_of_reference(task: Task, source: bytes | None) -> bool:
    """Return whether a long enough task equals the reference, but for layout and local names."""
    if source is None or count_reference_tokens(task) < MIN_UNDISCLOSED_TOKENS:
        return False
    with suppress(*PARSE_ERRORS, KeyError):
        functions = parse_functions(source)
        return all(
            Body(functions[gap]).is_equivalent(body)
            for gap, body in _read_reference_bodies(task).items()
        )
    return False


@cache
def count_reference_tokens(task: Task) -> int:
    """Return how many tokens of the task's reference the starter and the hints do not disclose."""
    return _count_undisclosed_tokens(task, _read_reference_bodies(task).values())


def compute_wrong_answer_digest(task: Task, verdict: Verdict, source: bytes | None) -> str:
    """Return a digest of a failed task's code, or "" for a known mistake or short code."""
    has_known_mistake = verdict.mistake not in ("", FailureKind.WRONG_ANSWER.value)
    is_unusual = verdict.failure is FailureKind.EXCEPTION or (
        verdict.failure is FailureKind.WRONG_ANSWER and not has_known_mistake
    )
    if source is None or verdict.status is not Status.FAILED or not is_unusual:
        return ""
    with suppress(*PARSE_ERRORS, KeyError):
        functions = parse_functions(source)
        bodies = [Body(functions[gap]) for gap in task.gaps]
        if _count_undisclosed_tokens(task, bodies) >= MIN_UNDISCLOSED_TOKENS:
            code = ascii([body.normalized_tokens for body in bodies])
            return hashlib.sha256(code.encode()).hexdigest()[:16]
    return ""


def add_class_flags(records: Sequence[Record]) -> list[Record]:
    """Flag the students who share an unusual wrong answer."""
    groups: dict[tuple[int, str], list[int]] = {}
    for index, record in enumerate(records):
        for number, outcome in record.mark.outcomes.items():
            if outcome.wrong_answer_digest:
                groups.setdefault((number, outcome.wrong_answer_digest), []).append(index)
    flags: list[list[str]] = [[] for _ in records]
    for (number, _), indices in sorted(groups.items()):
        if len(indices) > MAX_SHARING_STUDENTS:
            continue
        for index in indices:
            teammates = records[index].student.teammate_ids
            others = [records[i].student for i in indices if i != index]
            if others := [other for other in others if other.id not in teammates]:
                flags[index].append(f"Task {number}: same wrong answer as {join_with_and(others)}")
    return [replace(r, class_flags=each) for r, each in zip(records, flags, strict=True)]


@cache
def _read_reference_bodies(task: Task) -> dict[str, Body]:
    functions = parse_functions(task.solution.read_bytes())
    return {gap: Body(functions[gap]) for gap in task.gaps}


def _count_undisclosed_tokens(task: Task, bodies: Iterable[Body]) -> int:
    token_count, disclosed_runs = 0, _collect_disclosed_runs(task)
    for body in bodies:
        disclosed_indices = set[int]()
        for start, run in enumerate(_list_runs(body.tokens)):
            if run in disclosed_runs:
                disclosed_indices.update(range(start, start + DISCLOSED_RUN_LENGTH))
        token_count += len(body.tokens) - len(disclosed_indices)
    return token_count


@cache
def _collect_disclosed_runs(task: Task) -> set[Tokens]:
    starter = generate_starter(read_source(task.solution))
    return {run for text in (starter, *task.hints) for run in _list_runs(_split_tokens(text))}


def _list_runs(tokens: Tokens) -> list[Tokens]:
    starts = range(len(tokens) - DISCLOSED_RUN_LENGTH + 1)
    return [tokens[start : start + DISCLOSED_RUN_LENGTH] for start in starts]


def _split_tokens(text: str) -> Tokens:
    """Split code or prose into words and punctuation, without quotes."""
    return tuple(re.findall(r"\w+|[^\w\s'\"]", text))
