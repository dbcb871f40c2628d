"""Find the roster's column that receives the totals."""

import re
from dataclasses import dataclass

from evallab.errors import LabError
from evallab.grading.gradebooks.roster import Roster, find_points_possible
from evallab.grading.gradebooks.sheet import normalize_column_name
from evallab.grading.marks import parse_points
from evallab.grading.students import Lms
from evallab.parameters import format_parameter
from evallab.text import join_with_and

HEADER_PATTERNS = {
    Lms.CANVAS: r"(?P<title>.*) \((?P<id>\d+)\)",
    Lms.BLACKBOARD: (
        r"(?P<title>.*?) *\[[^\[\d]*(?P<maximum>\d+(?:[.,]\d+)?)?[^\[]*\] *\|(?P<id>\d+)"
    ),
}
DEFAULT_PLAIN_COLUMN = "total"


@dataclass(frozen=True)
class Assignment:
    roster: Roster
    header: str
    column_index: int  # past the last column, if a plain CSV file needs a new one
    maximum_cell: str = ""  # empty if the roster states no maximum
    aliases: tuple[str, ...] = ()  # the title and the number in a Canvas or Blackboard header

    @property
    def names(self) -> tuple[str, ...]:
        return self.header, *self.aliases

    @property
    def maximum(self) -> float | None:
        return parse_points(self.maximum_cell)


def find_assignment(roster: Roster, name: str | None) -> Assignment:
    """Return the assignment that `name` denotes, or the only one if `name` is None."""
    sheet, assignments = roster.sheet, _list_assignments(roster)
    if roster.lms is Lms.NONE:
        name = name or DEFAULT_PLAIN_COLUMN
    elif roster.lms is Lms.MOODLE and name is None and sheet.find_column("grade") is not None:
        name = "grade"
    matches = assignments
    if name is not None:
        key = normalize_column_name(name)
        matches = [each for each in assignments if name in each.names] or [
            each for each in assignments if key in map(normalize_column_name, each.names)
        ]
    if len(matches) == 1:
        return matches[0]
    if name and roster.lms is Lms.NONE and not matches:
        return Assignment(roster, name, sheet.column_count)
    if not assignments:
        raise LabError(
            f"{sheet.path} has no assignment. Create one in {roster.lms}, and export it again."
        )
    headers = [repr(each.header) for each in matches or assignments]
    problem = f"{len(matches)} columns for {name!r}" if name else "several possible grade columns"
    raise LabError(
        f"{sheet.path} has {problem}. Name one with {format_parameter('assignment')}.\n"
        f"The candidates are {join_with_and(headers)}."
    )


def parse_assignment_id(header: str) -> str | None:
    """Return the number by which Canvas or Blackboard identifies a grade column."""
    matches = (re.fullmatch(pattern, header, re.DOTALL) for pattern in HEADER_PATTERNS.values())
    return next((match["id"] for match in matches if match), None)


def _list_assignments(roster: Roster) -> list[Assignment]:
    """Return each column that could hold a grade."""
    assignments, points_row = [], find_points_possible(roster.sheet.rows)
    for index, header in enumerate(map(str.strip, roster.sheet.header.cells)):
        if roster.lms is Lms.NONE:
            assignments.append(Assignment(roster, header, index))
        elif roster.lms is Lms.MOODLE:
            # The maximum follows the grade, in any language.
            maximum_index = roster.sheet.find_column("maximumgrade")
            row = roster.students[0].row
            maximum = row.get_cell(index + 1 if maximum_index is None else maximum_index)
            assignments.append(Assignment(roster, header, index, maximum))
        elif match := re.fullmatch(HEADER_PATTERNS[roster.lms], header, re.DOTALL):
            maximum = points_row.get_cell(index) if points_row else match["maximum"] or ""
            aliases = match["title"], match["id"]
            assignments.append(Assignment(roster, header, index, maximum, aliases))
    return assignments
