"""`reset N [--all]`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from evallab.cli.parser import create_task_parser, require_lab
from evallab.coach.case.directory import list_answer_files
from evallab.coach.case.file_names import CASE_DIRECTORY
from evallab.coach.reset import build_starter, clear_gaps, replace_script
from evallab.coach.static_checks import run_static_checks
from evallab.coach.tasks import Task, find_task
from evallab.errors import LabError
from evallab.text import escape_control_characters, join_with_and


def run_reset(lab: Path | None, argv: Sequence[str]) -> int:
    parser = create_task_parser("reset", "Back up your script, then empty Task N's gaps.")
    parser.add_argument("--all", action="store_true", help="reset the whole file")
    arguments = parser.parse_args(argv)
    task = find_task(require_lab(lab), arguments.number)
    if arguments.all or not task.path.exists() or _confirm_reset_if_unreadable(task):
        content, scope = build_starter(task), f"all of {task.script}"
    else:
        content, scope = clear_gaps(task), f"{join_with_and(task.gaps)} in {task.script}"
    changed = replace_script(task, content)
    print(f"Reset {scope}." if changed else f"Nothing to reset: {scope} matched the starter.")
    if task.is_case_study and list_answer_files(task.lab):
        print(f"{CASE_DIRECTORY}/ still holds your answer, which `check` and `submit` use.")
    return 0


def _confirm_reset_if_unreadable(task: Task) -> bool:
    """Return False if the script parses. Otherwise ask to reset all of it, and raise on "no"."""
    verdict = run_static_checks(task, task.path)
    if not (verdict and verdict.is_unreadable):
        return False
    problem = escape_control_characters(f"{verdict}\nSo Task {task.number} cannot be reset alone.")
    if sys.stdin.isatty() and _ask_yes_or_no(f"{problem}\nSave a copy and reset all of it?"):
        return True
    raise LabError(
        f"{problem} Nothing was changed.\n"
        f"To save a copy and reset all of the file: python3 lab.py reset {task.number} --all"
    )


def _ask_yes_or_no(question: str) -> bool:
    try:
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
