"""Detect a run that would mix the marks of two assignments in one output directory.

No file name states the assignment, so the evidence is how the students and their files differ.
"""

from collections.abc import Sequence
from pathlib import Path

from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.grading.gradebooks.assignment import DEFAULT_PLAIN_COLUMN
from evallab.grading.gradebooks.destination import Destination
from evallab.grading.gradebooks.history import History
from evallab.grading.gradebooks.marks_csv import MARKS_FILE_NAME
from evallab.grading.gradebooks.matching import match_students
from evallab.grading.marks import Mark
from evallab.grading.students import Lms, Student
from evallab.parameters import format_parameter
from evallab.text import format_count, join_with_and

type Upload = tuple[Student, str]  # with `Mark.upload_digest`


def validate_same_points(history: History, students: Sequence[Student], directory: Path) -> None:
    """Raise LabError if grading `students` would mix totals from two points files."""
    if history.has_other_points and (kept := _list_kept_marks(history, students)):
        raise LabError(
            f"{directory / MARKS_FILE_NAME} was graded with other tasks or points, and has "
            f"{format_count(len(kept), 'student')} that this run would not regrade.\nGive the "
            f"same {format_parameter('points')} as before, grade the whole class, or add "
            f"{format_parameter('fresh')} to back it up and start again."
        )


def check_same_assignment(
    history: History, uploads: Sequence[Upload], destination: Destination
) -> list[Diagnostic]:
    """Raise LabError on strong evidence of another assignment, and warn on weak evidence."""
    students = [student for student, _ in uploads]
    kept = _list_kept_marks(history, students)
    graded_before = [mark for mark in kept if mark.upload_digest]  # not rows added by hand
    old_column, assignment = history.state.assignment, destination.assignment
    if (
        assignment
        and assignment.roster.lms is Lms.NONE
        and old_column not in (None, DEFAULT_PLAIN_COLUMN, assignment.header)
    ):
        evidence, is_strong = f"those went to the column {old_column!r} of the roster", True
    elif _has_new_moodle_ids(history, students):
        evidence = "its students have other Moodle ids, and those differ for each assignment"
        is_strong = True
    elif graded_before and _is_mostly_new_work(history, uploads):
        evidence = f"most of its files are new, and {_describe_kept_marks(graded_before)}"
        # An LMS's download has everyone who has submitted. Directories may be resubmissions.
        is_strong = any(student.lms is not Lms.NONE for student in students)
    elif kept and len(students) > 1 and not history.state.records:  # version 1 stored no digests
        evidence, is_strong = _describe_kept_marks(kept), False
    else:
        return []
    message = (
        f"This download may be for another assignment than the marks in {destination.directory}: "
        f"{evidence}.\nIf it is, choose another {format_parameter('output')}, or add "
        f"{format_parameter('fresh')} to back those marks up and start again."
    )
    if is_strong:
        raise LabError(f"{message} If it is the same assignment, add {format_parameter('merge')}.")
    return [Diagnostic("assignment_uncertain", Severity.WARNING, message)]


def _list_kept_marks(history: History, students: Sequence[Student]) -> list[Mark]:
    """Return the marks of the earlier submitters who are not among `students`."""
    regraded_indices = set(match_students(students, history.students))
    return [
        record.mark
        for index, record in enumerate(history.records)
        if record.mark.has_submission and index not in regraded_indices
    ]


def _describe_kept_marks(marks: Sequence[Mark]) -> str:
    names = [str(mark.student) for mark in marks]
    return (
        f"it lacks {format_count(len(names), 'student')} graded before "
        f"({join_with_and([*names[:5], 'others'] if names[5:] else names)}), "
        "who would keep those marks"
    )


def _is_mostly_new_work(history: History, uploads: Sequence[Upload]) -> bool:
    """Return whether the files differ for two or more of the regraded students, and for most."""
    indices = match_students([student for student, _ in uploads], history.students)
    differs = [
        old_digest != digest
        for index, (_, digest) in zip(indices, uploads, strict=True)
        if index is not None and (old_digest := history.records[index].mark.upload_digest)
    ]
    return sum(differs) >= 2 and 2 * sum(differs) > len(differs)


def _has_new_moodle_ids(history: History, students: Sequence[Student]) -> bool:
    before, after = (
        {student.id: student.name for student in each if student.lms is Lms.MOODLE and student.id}
        for each in (history.students, students)
    )
    return before.keys().isdisjoint(after) and not {*before.values()}.isdisjoint(after.values())
