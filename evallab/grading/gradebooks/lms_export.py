"""Return grades to the LMS: gradebook.csv and feedback.zip."""

import math
import re
from collections.abc import Callable, Sequence
from zipfile import ZipInfo

from evallab.coach.course import Points
from evallab.diagnostics import Diagnostic, Severity
from evallab.grading.archives import build_zip
from evallab.grading.gradebooks.assignment import Assignment
from evallab.grading.gradebooks.roster import RosterStudent
from evallab.grading.marks import Record, format_points, parse_points
from evallab.grading.students import Lms
from evallab.text import format_single_line, join_with_and

GRADEBOOK_FILE_NAME, FEEDBACK_ZIP_NAME = "gradebook.csv", "feedback.zip"
EXCUSED_CELLS = ("ex", "excused", "exempt")
WARNINGS = {
    "student_excused": "Excused, and left so in gradebook.csv",
    "existing_grade_kept": "No submission, so the roster's grade is kept in gradebook.csv",
    "existing_grade_replaced": "gradebook.csv replaces the grade that the roster had for",
    "total_not_numeric": "The total in marks.csv is not a number, so gradebook.csv omits it",
    "total_above_maximum": "Above the assignment's maximum, which Moodle's import would skip",
    "grade_locked": "The grade is locked, so Moodle's import will skip it",
}

type RosterRecords = Sequence[tuple[RosterStudent, Record]]


def render_gradebook(
    assignment: Assignment, records: RosterRecords, points: Points
) -> tuple[bytes, list[Diagnostic]]:
    """Return the instructor's export with the totals in its grade column."""
    sheet, column_index = assignment.roster.sheet, assignment.column_index
    values, affected = {}, {code: list[str]() for code in WARNINGS}
    if column_index >= len(sheet.header.cells):
        values = {row.line_number: "" for row in sheet.rows}
        values[sheet.header.line_number] = assignment.header
    decimal_mark = "," if "," in assignment.maximum_cell else "."
    for member, record in records:
        cell, total = member.row.get_cell(column_index), parse_points(record.total)
        is_entered = record.mark.has_submission or record.overrides or record.edits
        if cell.casefold() in EXCUSED_CELLS:
            affected["student_excused"].append(member.name)
        elif cell and not is_entered:
            affected["existing_grade_kept"].append(member.name)
        elif record.total.casefold() in EXCUSED_CELLS and assignment.roster.lms is Lms.CANVAS:
            values[member.row.line_number] = "EX"
        elif total is None:
            affected["total_not_numeric"].append(member.name)
        else:
            values[member.row.line_number] = record.total.replace(".", decimal_mark)
            if parse_points(cell) not in (None, total):
                affected["existing_grade_replaced"].append(f"{member.name} (was {cell})")
            if assignment.maximum is not None and total > assignment.maximum:
                affected["total_above_maximum"].append(member.name)
            if member.row.get_cell(sheet.find_column("gradecanbechanged")).casefold() == "no":
                affected["grade_locked"].append(member.name)
    diagnostics = _check_maximum(assignment, points) + [
        Diagnostic(code, Severity.WARNING, f"{WARNINGS[code]}: {join_with_and(names)}.")
        for code, names in affected.items()
        if names
    ]
    return sheet.replace_cells(column_index, values), diagnostics


def _check_maximum(assignment: Assignment, points: Points) -> list[Diagnostic]:
    lms, max_total = assignment.roster.lms, sum(points.values())
    if lms is Lms.NONE or math.isclose(assignment.maximum or 0, max_total, abs_tol=0.005):
        return []
    stated = (
        "no maximum" if assignment.maximum is None else f"a maximum of {assignment.maximum_cell}"
    )
    message = (
        f"The tasks add up to {format_points(max_total)} points, but {assignment.header!r} has "
        f"{stated} in {lms}. Totals are not rescaled: before you import gradebook.csv, "
        "change the maximum there, or change points.toml and grade again."
    )
    return [Diagnostic("maximum_mismatch", Severity.WARNING, message)]


def render_feedback_zip(
    lms: Lms, records: RosterRecords, read_feedback: Callable[[Record], bytes]
) -> tuple[bytes, list[Diagnostic]]:
    """Return the feedback of each submission, under the name that the LMS expects."""
    files, omitted = {}, []  # a ZipInfo has a fixed timestamp, so equal feedback gives equal bytes
    for member, record in records:
        if not record.mark.has_submission:
            continue
        name, content = _get_entry_name(lms, member, record), read_feedback(record)
        if name is None or not content:
            omitted.append(member.name)
        elif name.endswith(".zip"):
            files[ZipInfo(name)] = build_zip({ZipInfo("feedback.txt"): content})
        else:
            files[ZipInfo(name)] = content
    if not omitted:
        return build_zip(files), []
    message = (
        f"Not in {FEEDBACK_ZIP_NAME}, for lack of a feedback file or of an upload to attach it "
        f"to: {join_with_and(omitted)}."
    )
    return build_zip(files), [Diagnostic("feedback_omitted", Severity.WARNING, message)]


def _get_entry_name(lms: Lms, member: RosterStudent, record: Record) -> str | None:
    if lms is Lms.CANVAS:
        # Canvas shows the file under the upload's name, so feedback on a zip must be a zip.
        attachment_name = record.mark.attachment_name
        if not attachment_name:
            return None
        stem = re.sub(r"[/\\]", "_", format_single_line(attachment_name).rsplit(".", 1)[0])
        return f"{stem}.zip" if attachment_name.lower().endswith(".zip") else f"{stem}.txt"
    if lms is Lms.MOODLE:
        # A group's feedback goes to the group's id.
        is_download_name = record.student.lms is Lms.MOODLE and record.student.id
        recipient = record.student if is_download_name else member
        name = re.sub(r"[_/\\:]", " ", format_single_line(recipient.name))
        return f"{name}_{recipient.id}_assignsubmission_file/feedback.txt"
    return record.feedback_name
