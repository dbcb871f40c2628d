"""Run a task script's `main`, with the checks of its tasks in the background."""

import sys
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path

from evallab.coach.checking import start_check
from evallab.coach.gaps import BORROWED_GAPS, UNCALLED_GAPS
from evallab.coach.imports import is_missing_dependency
from evallab.coach.scripts import find_reference_scripts
from evallab.coach.static_checks import find_empty_gaps
from evallab.coach.tasks import Task, list_script_tasks
from evallab.coach.verdict import FailureKind, Status, Verdict
from evallab.errors import LabError
from evallab.paths import find_lab, format_relative_path
from evallab.text import escape_control_characters, join_with_and, wrap_text
lazy from evallab.coach.case.judging import describe_crashed_script

# For each task in the script or its imports, a function that waits for the verdict.
_CHECKS: dict[Task, Callable[[], Verdict]] = {}


def get_task_statuses() -> dict[int, str]:
    """Return a `Status` or "reference" for each task that the learner's code ran for."""
    return {
        task.number: _get_task_status(task) for task in _CHECKS if _was_learner_code_called(task)
    }


def _get_task_status(task: Task) -> str:
    verdict = _CHECKS[task]()
    # In a half-filled task, all that was written is right and the rest was borrowed.
    return "reference" if verdict.failure is FailureKind.INCOMPLETE else verdict.status


def _was_learner_code_called(task: Task) -> bool:
    if _CHECKS[task]().status == Status.NOT_STARTED:
        return False
    gaps = {(task.number, name) for name in task.gaps}
    return bool(gaps - UNCALLED_GAPS - BORROWED_GAPS)


def run_script_main(script: Path, main: Callable[[Path], None]) -> bool:
    """Call `main` with its output directory, and print the verdicts. Return False if it raised."""
    lab = find_lab(script)
    if lab is None:
        raise LabError(f"{script.name} runs only inside its lab, beside lab.py and solution/.")
    script_tasks = _list_learner_tasks(lab, script)
    # Started first, so that the checks run concurrently and fork before `main` starts threads.
    for path in sorted({script, *_find_imported_scripts(lab)}):
        _CHECKS.update({task: cache(start_check(task)) for task in _list_learner_tasks(lab, path)})
    succeeded = True
    try:
        main(lab / "output" / (script.stem if script.parent.name == "electives" else ""))
    except Exception as error:
        has_failed_task = Status.FAILED in get_task_statuses().values()
        is_environment_error = isinstance(error, LabError | OSError) or is_missing_dependency(
            lab, error
        )
        if is_environment_error and not has_failed_task:
            raise
        print_script_traceback(lab, error)
        succeeded = False
    _print_verdicts(script_tasks, succeeded)
    return succeeded


def _find_imported_scripts(lab: Path) -> set[Path]:
    """Return the files of the imported modules that are named like a script of solution/."""
    stems = find_reference_scripts(lab)
    modules = [
        module for name, module in sys.modules.copy().items() if name.split(".")[-1] in stems
    ]
    return {Path(file).resolve() for module in modules if (file := getattr(module, "__file__", ""))}


def _list_learner_tasks(lab: Path, path: Path) -> list[Task]:
    """Return the tasks in the script at `path`; none if it is in solution/ or outside `lab`."""
    script = path.relative_to(lab).as_posix() if path.is_relative_to(lab) else "?"
    return list_script_tasks(lab, script) if (lab / "solution" / script).is_file() else []


def print_script_traceback(lab: Path, error: Exception) -> None:
    """Print the traceback of `error`, keeping only the frames in the lab's scripts."""
    script_directories = {
        root / sub for root in (lab, lab / "solution") for sub in ("", "electives")
    }
    lines = ["", "The script stopped with an error."]
    for frame in traceback.extract_tb(error.__traceback__)[-30:]:
        path = Path(frame.filename).resolve()
        if path.parent in script_directories and path.is_file() and path.name != "lab.py":
            lines += [
                f"  {format_relative_path(path)}:{frame.lineno}  {frame.name}",
                f"    {frame.line}",
            ]
    sys.stdout.flush()
    print(
        escape_control_characters("\n".join([*lines, f"{type(error).__name__}: {error}"])),
        file=sys.stderr,
    )


def _print_verdicts(script_tasks: list[Task], succeeded: bool) -> None:
    if _CHECKS:
        print()
    tasks = sorted(_CHECKS, key=lambda task: task.number)
    borrowed = [task for task in tasks if task.number in {number for number, _ in BORROWED_GAPS}]
    if borrowed and (gaps := [*find_empty_gaps(borrowed[0], borrowed[0].path).values()]):
        numbers = join_with_and(task.number for task in borrowed)
        print(
            f"Borrowed the reference for Task{'s' * (len(borrowed) > 1)} {numbers}. "
            f"Next, edit {gaps[0].script}:{gaps[0].line}"
        )
    for task in tasks:
        if (
            task not in script_tasks
            and _was_learner_code_called(task)
            and _get_task_status(task) == Status.FAILED
        ):
            warning = (
                f"Do not trust the numbers above: they use your Task {task.number}, which fails."
            )
            print(wrap_text(warning), _CHECKS[task](), sep="\n")
    for task in script_tasks:
        has_no_new_answer = task.is_case_study and not succeeded
        print(describe_crashed_script(task) if has_no_new_answer else _CHECKS[task]())
