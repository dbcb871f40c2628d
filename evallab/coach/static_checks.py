"""The verdicts that follow from a script's text, without running it."""

from importlib.util import decode_source
from pathlib import Path

from evallab.coach.scripts import find_reference_scripts
from evallab.coach.source import get_statements, is_empty_gap, parse_functions
from evallab.coach.tasks import Task
from evallab.coach.updating.detection import find_outdated_file, format_outdated_message
from evallab.coach.verdict import FailureKind, Location, Status, Verdict
from evallab.text import join_with_and


def run_static_checks(task: Task, path: Path) -> Verdict | None:
    """Return the verdict on a missing, unparsable, outdated, not started or private script."""
    try:
        source = path.read_bytes()
    except OSError as error:
        message = (
            f"{task.script} cannot be read: {error.strerror}. If you renamed it, give it its name "
            f"back. For a fresh copy: python3 lab.py reset {task.number}"
        )
        return Verdict.from_failure(task, FailureKind.MISSING_FILE, message)
    try:
        # Before parsing: the parser accepts invalid bytes in a comment, but `python FILE` does not.
        decode_source(source)
    except (SyntaxError, ValueError, LookupError) as error:
        offset = error.start if isinstance(error, UnicodeDecodeError) else 0
        return _describe_encoding_error(task, source, offset)
    if b"\0" in source:  # UTF-16 without a byte-order mark
        return _describe_encoding_error(task, source, source.index(b"\0"))
    try:
        empty_gaps = _locate_empty_gaps(task, source)
    except SyntaxError as error:
        code = (error.text or "").strip()[:120]
        return _describe_syntax_error(task, error.lineno or 1, error.msg, code)
    except (ValueError, RecursionError, MemoryError) as error:
        return _describe_syntax_error(task, 1, str(error))
    # A check uses the reference for every other task script, so only helper files are followed.
    reference_names = {f"{name}.py" for name in find_reference_scripts(task.lab)}
    if outdated := find_outdated_file(path, task.get_helper_directories(path), reference_names):
        return Verdict.from_failure(task, FailureKind.OUTDATED, format_outdated_message(outdated))
    if list(empty_gaps) == task.gaps:
        return Verdict(task.number, Status.NOT_STARTED, location=empty_gaps[task.gaps[0]])
    if task.is_withheld and not task.is_case_study:
        message = "This task is private: only your instructor can check it."
        if empty_gaps:
            message += f"\nThere is no code yet in {join_with_and(empty_gaps)}."
        location = next(iter(empty_gaps.values()), Location(task.script))
        return Verdict(task.number, Status.NOT_CHECKED, message, location)
    return None


def _describe_encoding_error(task: Task, source: bytes, offset: int) -> Verdict:
    cause = "it is not saved as UTF-8, which your editor's Save As can fix"
    return _describe_syntax_error(task, 1 + source.count(b"\n", 0, offset), cause)


def _describe_syntax_error(task: Task, line: int, cause: str, code: str = "") -> Verdict:
    message = f"Syntax error on line {line}, so Python cannot read the file: {cause}."
    message += f"\n  {code}" if code else ""
    location = Location(task.script, line)
    return Verdict.from_failure(task, FailureKind.SYNTAX_ERROR, message, location)


def find_empty_gaps(task: Task, path: Path) -> dict[str, Location]:
    """Return the location of each untouched gap of the task, by name."""
    return _locate_empty_gaps(task, path.read_bytes())


def _locate_empty_gaps(task: Task, source: bytes) -> dict[str, Location]:
    functions = parse_functions(source)
    return {
        name: Location(task.script, get_statements(functions[name])[0].lineno, name)
        for name in task.gaps
        if is_empty_gap(functions.get(name))
    }


def is_started(task: Task) -> bool:
    verdict = run_static_checks(task, task.path)
    return verdict is None or verdict.status != Status.NOT_STARTED
