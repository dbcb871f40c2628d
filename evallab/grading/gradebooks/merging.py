"""Merge a run's marks with the earlier records and with the roster."""

from collections.abc import Sequence
from dataclasses import replace

from evallab.coach.course import Points
from evallab.coach.verdict import Status
from evallab.diagnostics import Diagnostic, Severity
from evallab.grading.gradebooks.feedback import assign_file_names
from evallab.grading.gradebooks.marks_csv import (
    build_unedited_cells,
    index_points,
    parse_task_column,
)
from evallab.grading.gradebooks.matching import match_members, match_students
from evallab.grading.gradebooks.roster import Roster
from evallab.grading.marks import Mark, Outcome, Record
from evallab.grading.students import Student
from evallab.text import format_count, join_with_and

NO_SUBMISSION_NOTE = "Nothing was handed in."

type RosterLinks = dict[int, str]  # feedback name by roster index, where exactly one record matches


def merge_marks(earlier: Sequence[Record], marks: Sequence[Mark], points: Points) -> list[Record]:
    """Return a record for each of `marks`, in order, and then the earlier records that remain."""
    students = [mark.student for mark in marks]
    indices = match_students(students, [record.student for record in earlier])
    new_students = [each for each, index in zip(students, indices, strict=True) if index is None]
    file_names = iter(assign_file_names(new_students, (r.feedback_name for r in earlier)))
    records = [
        Record(mark, next(file_names)) if index is None else replace(earlier[index], mark=mark)
        for mark, index in zip(marks, indices, strict=True)
    ]
    regraded_indices = set(indices)
    records += [record for index, record in enumerate(earlier) if index not in regraded_indices]
    return [_restrict_to_tasks(record, points) for record in records]


def _restrict_to_tasks(record: Record, points: Points) -> Record:
    """Drop the results and edits of tasks that no longer count, and add the tasks that are new."""
    not_started, columns = Outcome(Status.NOT_STARTED, 0), index_points(points)
    outcomes = {task.number: record.mark.outcomes.get(task.number, not_started) for task in points}
    edits = {
        c: cell for c, cell in record.edits.items() if c in columns or not parse_task_column(c)
    }
    return replace(record, mark=replace(record.mark, outcomes=outcomes), edits=edits)


def merge_roster(
    records: Sequence[Record], roster: Roster, pending: Sequence[Student], points: Points
) -> tuple[list[Record], RosterLinks, list[Diagnostic]]:
    """Add a placeholder record for each student without a submission, until they have one.

    `pending` are the submissions that an interruption left ungraded.
    """
    by_name = {record.feedback_name: record for record in records}
    matched_names: dict[int, list[str]] = {}
    unmatched = []
    matches = match_members(roster.lms, roster.students, [record.student for record in records])
    for record, indices in zip(records, matches, strict=True):
        for index in indices:
            matched_names.setdefault(index, []).append(record.feedback_name)
        if not indices and record.mark.has_submission:
            unmatched.append(record.student)
    pending_indices = set().union(*match_members(roster.lms, roster.students, pending))
    links, diagnostics, absent = {}, [], {}
    for index, member in enumerate(roster.students):
        names = [name for name in matched_names.get(index, ()) if name in by_name]
        submitted = [name for name in names if by_name[name].mark.has_submission]
        if len(submitted) > 1:
            message = (
                f"{join_with_and(by_name[name].student for name in submitted)} all match "
                f"{member.name}, who gets no grade in gradebook.csv. Delete all but one of those "
                "rows from marks.csv, and those submissions."
            )
            diagnostics.append(Diagnostic("roster_match_ambiguous", Severity.WARNING, message))
        elif submitted:
            record = by_name[submitted[0]]
            placeholders = [by_name.pop(name) for name in names if name not in submitted]
            edits = {c: cell for each in (*placeholders, record) for c, cell in each.edits.items()}
            mark = replace(record.mark, is_late=record.mark.is_late or member.is_late)
            by_name[submitted[0]] = replace(record, mark=mark, edits=edits)
            links[index] = submitted[0]
        elif index in pending_indices:
            continue
        elif names:
            links[index] = names[0]
        else:
            absent[index] = Student(member.name, member.id, roster.lms)
    for index, name in zip(absent, assign_file_names(absent.values(), by_name), strict=True):
        mark = Mark(absent[index], {}, [NO_SUBMISSION_NOTE], has_submission=False)
        by_name[name], links[index] = _restrict_to_tasks(Record(mark, name), points), name
    if unmatched:
        message = f"Not on the roster, so not in gradebook.csv: {join_with_and(unmatched)}."
        diagnostics.append(Diagnostic("submission_unmatched", Severity.WARNING, message))
    linked_marks = (by_name[name].mark for name in links.values())
    if missing := [mark.student for mark in linked_marks if not mark.has_submission]:
        students = format_count(len(missing), "student")
        message = f"No submission from {students}: {join_with_and(missing)}."
        diagnostics.append(Diagnostic("submission_missing", Severity.WARNING, message))
    return list(by_name.values()), links, diagnostics


def describe_kept_edits(records: Sequence[Record]) -> list[Diagnostic]:
    """Report each edited score of `records` that differs from the computed one."""
    diagnostics = []
    for record in records:
        computed = build_unedited_cells(record)
        differences = [
            f"{column} is {cell}, not the computed {computed[column]}"
            for column, cell in record.edits.items()
            if (column == "total" or parse_task_column(column)) and cell != computed[column]
        ]
        if differences:
            message = f"Kept your edit for {record.student}: {join_with_and(differences)}."
            diagnostics.append(Diagnostic("edit_kept", Severity.WARNING, message))
    return diagnostics
