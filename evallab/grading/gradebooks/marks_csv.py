"""The format of marks.csv."""

import re
from collections.abc import Sequence
from pathlib import Path

from evallab.coach.course import Points
from evallab.errors import LabError
from evallab.grading.gradebooks.sheet import get_column_names, normalize_column_name, read_sheet
from evallab.grading.marks import Record, format_points, format_task_column, parse_points
from evallab.grading.students import Student
from evallab.parameters import format_parameter
from evallab.reporting.encoding import encode_csv, escape_cell

MARKS_FILE_NAME = "marks.csv"
FIXED_COLUMNS = ("student", "id", "total", "late", "flags")

type Cells = dict[str, str]  # by column name


def build_unedited_cells(record: Record) -> Cells:
    """Return the row without the instructor's edits, except that the total adds edited tasks."""
    numbers = record.mark.outcomes
    return {
        "student": escape_cell(record.student.name),
        "id": escape_cell(record.student.id),
        **{format_task_column(n): format_points(record.get_unedited_score(n)) for n in numbers},
        "total": format_points(sum(map(record.get_score, numbers))),
        "late": "yes" if record.mark.is_late else "",
        "flags": escape_cell("; ".join(record.flags)),
    }


def render_marks_csv(
    records: Sequence[Record], points: Points, extra_columns: Sequence[str] = ()
) -> bytes:
    columns = [*FIXED_COLUMNS[:2], *index_points(points), *FIXED_COLUMNS[2:], *extra_columns]
    rows = ({**build_unedited_cells(record), **record.edits} for record in records)
    return encode_csv([columns, *([row.get(column, "") for column in columns] for row in rows)])


def read_marks_csv(path: Path) -> list[Cells]:
    """Return the rows, as any version or a spreadsheet saved them. All have the same keys."""
    hint = f"To back it up and start again, add {format_parameter('fresh')}."
    sheet = read_sheet(path, lambda rows: {"student", "id"} <= get_column_names(rows[0]), hint)
    columns: dict[str, int] = {}
    for index in range(sheet.column_count):
        name = sheet.header.get_cell(index)
        if normalize_column_name(name) in FIXED_COLUMNS or parse_task_column(name.lower()):
            name = name.lower()
        if name and name not in columns:
            columns[name] = index
        elif name or any(row.get_cell(index) for row in sheet.rows):
            columns[f"{name} ({index + 1})".strip()] = index  # a repeated or empty header
    rows = [{name: row.get_cell(index) for name, index in columns.items()} for row in sheet.rows]
    for row, cells in zip(sheet.rows, rows, strict=True):
        for column, cell in cells.items():
            if parse_task_column(column) and cell and parse_points(cell) is None:
                raise LabError(
                    f"Line {row.line_number} of {path} has {cell!r} for {column}. "
                    "Write a number there, or leave it empty for the computed score."
                )
    return rows


def index_points(points: Points) -> dict[str, float]:
    """Return each task's maximum by its column."""
    return {format_task_column(task.number): max_points for task, max_points in points.items()}


def parse_task_column(column: str) -> int | None:
    match = re.fullmatch(r"task_(\d{1,4})", column)
    return int(match[1]) if match else None


def parse_student(cells: Cells) -> Student:
    """Return the row's student, without the apostrophes that `escape_cell` added."""
    name, student_id = (
        re.sub(r"(^|;)'(?=[ \"]*[=+@-])", r"\1", cells[c]) for c in FIXED_COLUMNS[:2]
    )
    return Student(name, student_id)
