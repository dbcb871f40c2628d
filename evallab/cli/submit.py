"""`submit`: show the learner's verdicts, and zip their work."""

from collections.abc import Sequence
from pathlib import Path

from evallab.cli.parser import create_parser, require_lab
from evallab.paths import format_relative_path
from evallab.text import escape_control_characters, format_count, join_with_and, wrap_text
lazy from evallab.coach.checking import iter_verdicts
lazy from evallab.coach.course import read_course
lazy from evallab.coach.status import list_active_tasks
lazy from evallab.coach.verdict import Status
lazy from evallab.grading.submissions.layouts import SUBMISSION_FILE_NAME
lazy from evallab.grading.submissions.packaging import validate_replaceable, write_submission


def run_submit(lab: Path | None, argv: Sequence[str]) -> int:
    create_parser("submit", "Make the zip to hand in.").parse_args(argv)
    lab = require_lab(lab)
    validate_replaceable(lab / SUBMISSION_FILE_NAME)  # before the slow checks
    points = read_course(lab).points
    # An optional task whose script was deleted counts as not started.
    tasks = [task for task in list_active_tasks(lab) if task in points or task.path.exists()]
    statuses = []
    for verdict in iter_verdicts(tasks, fresh=True):
        print(verdict, flush=True)
        statuses.append(verdict.status)
    packed = write_submission(lab, tasks)
    summary = f"{statuses.count(Status.PASSED)} of {format_count(len(tasks), 'task')} passed."
    if unchecked_count := statuses.count(Status.NOT_CHECKED):
        summary += f" Only your instructor can check {format_count(unchecked_count, 'task')}."
    print("\n" + wrap_text(f"{summary} Packed {join_with_and(packed)}."))
    if missing := dict.fromkeys(task.script for task in tasks if task.script not in packed):
        print(wrap_text(f"Missing, so not packed: {join_with_and(missing)}."))
    print(escape_control_characters(f"Hand in {format_relative_path(lab / SUBMISSION_FILE_NAME)}"))
    return 0
