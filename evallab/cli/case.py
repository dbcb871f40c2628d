"""`case [--student ID]`."""

import getpass
from collections.abc import Sequence
from pathlib import Path

from evallab.cli.parser import create_parser, require_lab
from evallab.coach.case.directory import (
    CASE_COMMAND,
    list_answer_files,
    read_manifest,
    write_case_files,
)
from evallab.coach.case.file_names import CASE_DIRECTORY
from evallab.coach.case.handout import has_case_index, load_student_case
from evallab.coach.case.identity import DEMONSTRATION_CASE_ID, DEMONSTRATION_STUDENT
from evallab.coach.case.rendering import render_case
from evallab.errors import LabError
from evallab.paths import format_relative_path
from evallab.text import join_with_and, wrap_text


def run_case(lab: Path | None, argv: Sequence[str]) -> int:
    parser = create_parser("case", "Write your Task 23 case to case/. Your answers are kept.")
    parser.add_argument(
        "--student",
        metavar="ID",
        help=f"your ID in the course, or {DEMONSTRATION_STUDENT} for the case that solution/ "
        "answers; default: your login name",
    )
    student_id = parser.parse_args(argv).student
    lab = require_lab(lab)
    if student_id is None:
        student_id = _get_login_name(lab)
    files = load_student_case(lab, student_id)
    backups = write_case_files(lab, files, back_up=not _has_unedited_demonstration(lab))
    directory = format_relative_path(lab / CASE_DIRECTORY)
    lines = [f"Wrote case {read_manifest(lab).case_id}, for the ID {student_id}, to {directory}/."]
    if backups:
        lines.append(f"The replaced files are in {format_relative_path(backups[0].parent)}/.")
    if answer_files := list_answer_files(lab):
        lines.append(f"Left your {join_with_and(path.name for path in answer_files)} unchanged.")
    lines.append(f"Read {directory}/brief.md, then fill in electives/case_study.py.")
    print(wrap_text("\n".join(lines)))
    return 0


def _has_unedited_demonstration(lab: Path) -> bool:
    """Return whether case/ is as a first run of the script leaves it, which needs no backup."""
    try:
        return read_manifest(lab).case_id == DEMONSTRATION_CASE_ID and all(
            (lab / CASE_DIRECTORY / name).read_bytes() == content
            for name, content in render_case(DEMONSTRATION_CASE_ID).items()
        )
    except LabError, OSError:
        return False


def _get_login_name(lab: Path) -> str:
    if has_case_index(lab):
        raise LabError(f"Your instructor assigned the cases by student ID. Run: {CASE_COMMAND}")
    try:
        return getpass.getuser()
    except OSError:
        raise LabError(f"Your login name is not available. Run: {CASE_COMMAND}") from None
