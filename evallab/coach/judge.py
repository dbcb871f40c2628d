"""Decide a verdict. The learner's code runs in a worker, which returns only plain data."""

import json
import pickle
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np

from evallab.coach.channel import MEMORY_LIMIT_BYTES, Assignment
from evallab.coach.checks import UnexplainedFailure
from evallab.coach.failures import Failure, PrivateGapError, describe_exception
from evallab.coach.imports import map_imported_names, plan_imports
from evallab.coach.reference import load_check, use_judge_environment
from evallab.coach.remote import (
    MAX_MESSAGE_LENGTH,
    Exchange,
    RemoteGap,
    RemoteScript,
    WorkerError,
    build_import_reply,
)
from evallab.coach.scripts import CHECK_MODULE, find_reference_scripts
from evallab.coach.session import Session
from evallab.coach.source import parse_functions
from evallab.coach.static_checks import find_empty_gaps
from evallab.coach.tasks import ANSWER_DIRECTORIES, Task, list_tasks, read_gap_numbers
from evallab.coach.transcripts import Transcripts
from evallab.coach.verdict import FailureKind, Location, Status, Verdict
from evallab.text import join_with_and
lazy from evallab.coach.localization.search import locate_fault


def judge_in_worker(
    task: Task,
    path: Path,
    seed: int,
    exchange: Exchange,
    timeout_seconds: float,
    *,
    sandbox_path: Path | None = None,
    writable: bool = False,
    original_lab: Path | None = None,
    memory_limit_bytes: int = MEMORY_LIMIT_BYTES,
    gap_names: Collection[str] = (),
    transcripts: Transcripts | None = None,
    locates_fault: bool = True,
) -> Verdict:
    """Check each filled gap of the file at `path`, and report the first failure.

    sandbox_path  the same file as a sandboxed worker sees it
    writable      whether the worker checks a copy of the lab's directory that holds the file
    original_lab  the lab of which `task.lab` is a copy; its answers are hidden too
    gap_names     if not empty, only these gaps are checked
    transcripts   of earlier passes in the same lab; new ones are added
    locates_fault whether to search for the faulty line after an unexplained failure
    """
    transcripts = {} if transcripts is None else transcripts
    empty_gaps = find_empty_gaps(task, path)
    filled_gaps = [name for name in task.gaps if name not in empty_gaps]
    import_directories = task.get_helper_directories(sandbox_path or path)
    hidden_labs = () if sandbox_path else {task.lab, original_lab or task.lab}
    with use_judge_environment(task.lab):
        try:
            checks = load_check(task)
            gap_checks = {
                name: getattr(checks, f"check_{name}") for name in gap_names or filled_gaps
            }
        except PrivateGapError as error:
            return _build_unchecked_verdict(task, describe_exception(error, None))
        except Exception as error:
            message = f"The check {task.check.name} could not run: {error!r}"
            return Verdict.from_failure(task, FailureKind.BROKEN_CHECK, message)
        assignment = Assignment(
            path=sandbox_path or path,
            script=task.script,
            task_number=task.number,
            import_directories=import_directories,
            reference_names=frozenset(find_reference_scripts(task.lab)),
            replaced_gaps=sorted(read_gap_numbers(task.solution).keys() - filled_gaps),
            imports=plan_imports(path.read_bytes(), task.solution.read_bytes()),
            starter_imports=map_imported_names(task.solution.read_bytes()),
            hidden_directories=[lab / name for lab in hidden_labs for name in ANSWER_DIRECTORIES],
            timeout_seconds=timeout_seconds,
            memory_limit_bytes=memory_limit_bytes,
            copied_directory=import_directories[-1] if writable else None,
        )
        script = RemoteScript(task, assignment, exchange)
        failures, passed_gaps, notes = _check_gaps(
            script, gap_checks, seed, transcripts, path if locates_fault else None
        )
    empty_gaps_message = (
        f"There is no code yet in {join_with_and(empty_gaps)}." if empty_gaps else ""
    )
    # A worker can report any kind of failure, so the lab must confirm this one.
    unchecked = {
        name: failure
        for name, failure in failures.items()
        if failure.kind is FailureKind.PRIVATE_REFERENCE
        and any(each.is_withheld for each in list_tasks(task.lab))
    }
    if unchecked and unchecked == failures:
        verdict = _build_unchecked_verdict(task, next(iter(unchecked.values())), empty_gaps_message)
    elif failures:
        name, failure = next(item for item in failures.items() if item[0] not in unchecked)
        message = _hide_test_doubles(failure.message[:MAX_MESSAGE_LENGTH], checks)
        message = f"{message}\n{empty_gaps_message}".strip()
        verdict = Verdict.from_failure(
            task, failure.kind, message, _get_location(task, path, name, failure)
        )
        verdict = verdict if failure.mistake is None else replace(verdict, mistake=failure.mistake)
    elif empty_gaps:
        message = f"Halfway there: {join_with_and(filled_gaps)} passed. {empty_gaps_message}"
        location = next(iter(empty_gaps.values()))
        verdict = Verdict.from_failure(task, FailureKind.INCOMPLETE, message, location)
    else:
        message = "\n".join(f"Note: {note}" for note in dict.fromkeys(notes))
        verdict = Verdict(task.number, Status.PASSED, message[:MAX_MESSAGE_LENGTH])
    return replace(verdict, passed_gaps=tuple(passed_gaps))


def _check_gaps(
    script: RemoteScript,
    gap_checks: Mapping[str, Callable[..., None]],
    seed: int,
    transcripts: Transcripts,
    searched_path: Path | None,
) -> tuple[dict[str, Failure], list[str], list[str]]:
    """Return the failures by gap, the names of the gaps that passed, and their notes.

    With `searched_path`, the learner's file, an unexplained failure is searched for its fault.
    """

    def create_rng(seed_offset: int = 0) -> np.random.Generator:
        return np.random.default_rng([seed + seed_offset, script.task.number])

    try:
        script.load()
    except WorkerError as error:
        return {"": error.failure}, [], []
    failures: dict[str, Failure] = {}
    passed_gaps, notes, unexplained_gap = [], [], None
    for name, check in gap_checks.items():
        gap = RemoteGap(name, script)
        try:
            gap.run_check(check, create_rng(), transcripts.setdefault((check, seed), []))
        except (Exception, WorkerError) as error:
            failure = _describe_error(error, gap)
            is_exception = failure.kind is FailureKind.EXCEPTION
            if not failures and (is_exception or isinstance(error, UnexplainedFailure)):
                unexplained_gap = gap
            failures[name] = failure
        else:
            passed_gaps.append(name)
            notes += gap.notes
    # Last, so that no edited gap can affect the verdict on another gap.
    if unexplained_gap and searched_path:
        name = unexplained_gap.name
        failures[name] = locate_fault(
            failures[name],
            unexplained_gap,
            searched_path,
            lambda variant, seed_offset: gap_checks[name](variant, create_rng(seed_offset)),
        )
    return failures, passed_gaps, notes


def judge_script(
    task: Task, path: Path, seed: int, gap_names: Collection[str] = (), locates_fault: bool = False
) -> Verdict:
    """Judge a trusted file: exchange the same messages, but in this process and with no limits."""
    with open_local_exchange(task, path) as exchange:
        return judge_in_worker(
            task,
            path,
            seed,
            exchange,
            float("inf"),
            gap_names=gap_names,
            locates_fault=locates_fault,
        )


@contextmanager
def open_local_exchange(task: Task, path: Path) -> Iterator[Exchange]:
    """Yield an exchange with a worker's session that runs in this process."""
    sessions: list[Session] = []

    def exchange(request: bytes) -> bytes:
        if sessions:
            return sessions[0].run_call(request)
        session = Session(
            pickle.loads(request),
            path.read_bytes(),
            lambda message: build_import_reply(task, json.loads(message)[1]),
        )
        sessions.append(exit_stack.enter_context(session))
        return session.load_script()

    with use_judge_environment(task.lab), ExitStack() as exit_stack:
        yield exchange


def _build_unchecked_verdict(task: Task, failure: Failure, note: str = "") -> Verdict:
    message = f"{failure.message}\n{note}".strip()
    return Verdict(task.number, Status.NOT_CHECKED, message, Location(task.script))


def _describe_error(error: BaseException, gap: RemoteGap) -> Failure:
    if isinstance(error, WorkerError):
        return error.failure
    failure = describe_exception(error, gap)
    if isinstance(cause := error.__cause__, WorkerError):
        return failure._replace(line=cause.failure.line, function=cause.failure.function)
    return failure


def _get_location(task: Task, path: Path, gap_name: str, failure: Failure) -> Location | None:
    if failure.line is not None:
        return Location(task.script, failure.line, failure.function)
    function = parse_functions(path.read_bytes()).get(gap_name)
    return Location(task.script, function.lineno, gap_name) if function else None


def _hide_test_doubles(message: str, checks: ModuleType) -> str:
    """Replace the check's own classes, which the learner never saw, in reprs and error texts."""
    for name, value in vars(checks).items():
        if isinstance(value, type) and value.__module__ == CHECK_MODULE:
            placeholder = "<model>" if hasattr(value, "fit") else "<object>"
            pattern = rf"<({CHECK_MODULE}\.)?{name}\b[^<>]{{0,40}}>|\b{name}\b(\([^()]{{0,200}}\))?"
            message = re.sub(pattern, placeholder, message)
    return message
