"""Read overrides.csv, in which the instructor sets a task's points. `grade` never writes it."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from evallab.coach.course import Points
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.grading.gradebooks.matching import match_members
from evallab.grading.gradebooks.roster import Roster
from evallab.grading.gradebooks.sheet import drop_decimal_zero, get_column_names, read_sheet
from evallab.grading.marks import Override, Record, format_points, format_task_column, parse_points
from evallab.grading.students import Student
from evallab.reporting.encoding import escape_cell
from evallab.text import join_with_and

OVERRIDES_FILE_NAME = "overrides.csv"
COLUMNS = ("id", "task", "points", "comment")
FORMAT_HINT = f"Expected the columns {', '.join(COLUMNS)}, and rows such as: 11,4,0.5,Right method"


class OverrideRow(NamedTuple):
    line_number: int
    student_id: str
    task_number: int
    override: Override


def read_overrides(path: Path, points: Points) -> tuple[list[OverrideRow], list[Diagnostic]]:
    if not path.exists() or not path.stat().st_size:
        return [], []
    sheet = read_sheet(path, lambda rows: {*COLUMNS[:3]} <= get_column_names(rows[0]), FORMAT_HINT)
    maxima = {task.number: max_points for task, max_points in points.items()}
    overrides, diagnostics = [], []
    for row in sheet.rows:
        student_id, task, cell, comment = (row.get_cell(sheet.find_column(c)) for c in COLUMNS)
        location = f"Line {row.line_number} of {path.name}"
        number = parse_points(task.lower().removeprefix("task").lstrip("_ "))
        score = parse_points(cell)
        if any(row.cells[len(sheet.header.cells) :]):
            raise LabError(
                f"{location} has more values than columns. "
                f"Quote any value that contains {sheet.delimiter!r}."
            )
        if sheet.delimiter == "," and cell.isdecimal() and comment.isdecimal():
            raise LabError(
                f"{location} has {cell} for points and {comment} for comment. "
                f"For a fraction, write {cell}.{comment}; otherwise add a word to the comment."
            )
        if not student_id:
            raise LabError(f"{location} has no id.\n{FORMAT_HINT}")
        if number is None or not number.is_integer():
            raise LabError(f"{location} has {task!r} for task, not a task's number.\n{FORMAT_HINT}")
        if (score is None and (cell or not comment)) or (score or 0) < 0:
            raise LabError(f"{location} has {cell!r} for points, not a number of 0 or more.")
        if (number := int(number)) not in maxima:
            message = f"{location} was not applied: Task {number} is not graded."
            diagnostics.append(Diagnostic("override_task_unknown", Severity.WARNING, message))
            continue
        if (score or 0) > maxima[number]:
            message = (
                f"{location} gives {cell} points for Task {number}, "
                f"which is worth {format_points(maxima[number])}. It was applied."
            )
            diagnostics.append(Diagnostic("override_above_maximum", Severity.WARNING, message))
        student_id = drop_decimal_zero(student_id)
        overrides.append(OverrideRow(row.line_number, student_id, number, Override(score, comment)))
    return overrides, diagnostics


def apply_overrides(
    records: Sequence[Record],
    rows: Sequence[OverrideRow],
    roster: Roster | None,
    links: Mapping[int, str],
) -> tuple[list[Record], list[Diagnostic]]:
    """Match each row by the id in marks.csv, or else by the name, or else through `roster`.

    `links` has the feedback name of each roster index. An override replaces an edited cell.
    """
    records, diagnostics = list(records), []

    def add_warning(code: str, row: OverrideRow, text: str) -> None:
        message = f"Line {row.line_number} of {OVERRIDES_FILE_NAME} {text}."
        diagnostics.append(Diagnostic(code, Severity.WARNING, message))

    def normalize_key(text: str) -> str:
        return unicodedata.normalize("NFC", escape_cell(text)).casefold().lstrip("0")

    ids = [normalize_key(record.student.id) for record in records]
    names = [normalize_key(record.student.name) for record in records]
    feedback_names = [record.feedback_name for record in records]
    students = [Student(row.student_id) for row in rows]
    matches = match_members(roster.lms, roster.students, students) if roster else [[]] * len(rows)
    for row, member_indices in zip(rows, matches, strict=True):
        key = normalize_key(row.student_id)
        keys = ids if key and key in ids else names
        if key not in keys and member_indices and member_indices[0] in links:
            key, keys = links[member_indices[0]], feedback_names
        if (count := keys.count(key)) != 1:
            text = f"was not applied: {count} students have the id or name {row.student_id!r}"
            add_warning("override_student_unmatched", row, text)
            continue
        record = records[index := keys.index(key)]
        edits, column = dict(record.edits), format_task_column(row.task_number)
        if row.task_number in record.overrides:
            text = "replaces an earlier line for that student and task"
            add_warning("override_repeated", row, text)
        edit = None if row.override.points is None else edits.pop(column, None)
        if edit and parse_points(edit) != row.override.points:
            text = f"replaces the {edit} that you wrote in marks.csv for {record.student}"
            add_warning("override_replaces_edit", row, text)
        overrides = {**record.overrides, row.task_number: row.override}
        records[index] = replace(record, edits=edits, overrides=overrides)
    # Always reported, since the file may have been written for earlier work.
    if students := [record.student for record in records if record.overrides]:
        message = f"Applied {OVERRIDES_FILE_NAME} to {join_with_and(students)}."
        diagnostics.append(Diagnostic("overrides_applied", Severity.INFO, message))
    return records, diagnostics
