"""Read the students of a Canvas gradebook, Moodle worksheet, Blackboard export or plain CSV."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evallab.errors import LabError
from evallab.grading.gradebooks.sheet import (
    Row,
    Sheet,
    drop_decimal_zero,
    get_column_names,
    read_sheet,
)
from evallab.grading.students import Lms

ID_COLUMNS = (
    *("id", "studentid", "sid", "studentnumber", "idnumber", "userid", "sisuserid"),
    *("username", "login", "sisloginid", "email", "emailaddress"),
)
NAME_COLUMNS = ("student", "name", "fullname", "studentname")
FIRST_NAME_COLUMNS, LAST_NAME_COLUMNS = ("firstname", "givenname"), ("lastname", "surname")
MIN_MOODLE_COLUMNS = 7
FORMAT_HINT = (
    "Expected a Canvas gradebook, a Moodle grading worksheet, a Blackboard export, "
    "or a CSV file with a column named id, email or name."
)


@dataclass(frozen=True)
class RosterStudent:
    name: str
    id: str  # unique and never empty; the name, in a plain CSV file with no id column
    aliases: Sequence[str]  # the other identifiers: SIS id, login, email address
    group: str
    is_late: bool
    row: Row


@dataclass(frozen=True)
class Roster:
    lms: Lms
    students: Sequence[RosterStudent]
    sheet: Sheet


def read_roster(path: Path) -> Roster:
    """Read the roster at `path`. Raises LabError if it has no students, or repeats an id."""
    sheet = read_sheet(path, lambda rows: _detect_lms(rows) is not None, FORMAT_HINT)
    lms = _detect_lms([sheet.header, *sheet.rows]) or Lms.NONE
    students: dict[str, RosterStudent] = {}
    for row in sheet.rows:
        if (student := _parse_student(sheet, lms, row)) is None:
            continue
        if duplicate := students.get(student.id.casefold()):
            raise LabError(
                f"Lines {duplicate.row.line_number} and {row.line_number} of {path} both identify "
                f"a student as {student.id!r}. Each student needs one row, with a unique id."
            )
        students[student.id.casefold()] = student
    if not students:
        raise LabError(f"{path} lists no students.\n{FORMAT_HINT}")
    return Roster(lms, list(students.values()), sheet)


def find_points_possible(rows: Sequence[Row]) -> Row | None:
    """Return the row of a Canvas gradebook that has each assignment's maximum."""
    return next((row for row in rows[:5] if "pointspossible" in get_column_names(row)), None)


def _detect_lms(rows: Sequence[Row]) -> Lms | None:
    """Return the format whose header is `rows[0]`, or None if that row is not a header."""
    header, names = rows[0], get_column_names(rows[0])
    if "id" in names and find_points_possible(rows[1:]):
        return Lms.CANVAS
    if "username" in names and any(re.search(r"\] *\|\d+", cell) for cell in header.cells):
        return Lms.BLACKBOARD
    if {"identifier", "grade", "maximumgrade"} <= names:
        return Lms.MOODLE
    # Moodle translates its headers, and the word "Participant" before each id.
    matches = [re.fullmatch(r"(\D{3,})\d+", row.get_cell(0)) for row in rows[1:3] if any(row.cells)]
    has_participants = bool(matches) and all(matches) and not names & {"name", "student", "email"}
    is_wide = sum(map(bool, header.cells)) >= MIN_MOODLE_COLUMNS
    if has_participants and (is_wide or {"identifier", "grade"} <= names):
        return Lms.MOODLE
    return Lms.NONE if names & {*ID_COLUMNS, *NAME_COLUMNS, *LAST_NAME_COLUMNS} else None


def _parse_student(sheet: Sheet, lms: Lms, row: Row) -> RosterStudent | None:
    def get_cell(*keys: str) -> str:
        return " ".join(row.get_cell(sheet.find_column(*keys)).split())

    first_name, last_name = get_cell(*FIRST_NAME_COLUMNS), get_cell(*LAST_NAME_COLUMNS)
    if first_name and last_name:
        name = f"{first_name} {last_name}"
    else:
        name = get_cell(*NAME_COLUMNS) or last_name or first_name
    identifiers = [drop_decimal_zero(cell) for key in ID_COLUMNS if (cell := get_cell(key))]
    match lms:
        case Lms.CANVAS:  # the rows for posting policy and points possible have no ID
            student_id = get_cell("id")
        case Lms.BLACKBOARD:
            student_id = get_cell("username")
        case Lms.MOODLE:
            match = re.fullmatch(r"\D+(\d+)", get_cell("identifier") or row.get_cell(0))
            student_id = match[1] if match else ""
            # With anonymous marking, the worksheet has no name column.
            is_anonymous = sheet.find_column("status") == 1
            name = name or row.get_cell(0 if is_anonymous else 1)
        case _:
            student_id = identifiers[0] if identifiers else name
    if not any(map(str.isalnum, student_id)):
        return None
    student_id = drop_decimal_zero(student_id)
    aliases = [each for each in identifiers if each != student_id]
    is_late = lms is Lms.MOODLE and bool(re.search(r"\blate\b", get_cell("status")))
    return RosterStudent(name or student_id, student_id, aliases, get_cell("group"), is_late, row)
