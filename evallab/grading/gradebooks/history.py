"""Read the output of earlier runs, and separate the instructor's edits from what was generated."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evallab.coach.course import Points
from evallab.coach.verdict import Status
from evallab.grading.gradebooks import feedback
from evallab.grading.gradebooks.marks_csv import (
    FIXED_COLUMNS,
    MARKS_FILE_NAME,
    Cells,
    build_unedited_cells,
    index_points,
    parse_student,
    parse_task_column,
    read_marks_csv,
)
from evallab.grading.gradebooks.matching import match_students
from evallab.grading.gradebooks.state import State, StoredRecord, read_state
from evallab.grading.marks import (
    Mark,
    Outcome,
    Record,
    format_points,
    parse_points,
)
from evallab.grading.students import Lms, Student
from evallab.grading.submissions.entries import decode_text


@dataclass(frozen=True)
class History:
    records: Sequence[Record] = ()  # one for each row of marks.csv
    stored: Mapping[str, StoredRecord] = frozendict()  # by feedback file name
    extra_columns: Sequence[str] = ()
    has_other_points: bool = False
    state: State = State()  # noqa: RUF009

    @property
    def students(self) -> list[Student]:
        return [record.student for record in self.records]

    @property
    def plain_students(self) -> dict[str, Student]:
        """The students who were graded from a directory or zip, by its name."""
        return {
            name: student
            for student in self.students
            for name in (student.aliases if student.id else [student.name])
            if student.lms is Lms.NONE or not student.id
        }

    def get_seed(self, default: int) -> int:
        """Return the seed of most of the marks, so that a regrade draws the class's inputs."""
        seeds = Counter(r.mark.seed for r in self.records if r.mark.seed is not None)
        return seeds.most_common(1)[0][0] if seeds else default


def read_history(directory: Path, points: Points, partial_credit: bool) -> History:
    state, path = read_state(directory), directory / MARKS_FILE_NAME
    rows = read_marks_csv(path) if path.exists() else []
    if not rows:
        return History(state=state)
    students = [parse_student(row) for row in rows]
    indices = match_students(students, [stored.mark.student for stored in state.records])
    used_names = [state.records[index].feedback_name for index in indices if index is not None]
    unknown = [student for student, index in zip(students, indices, strict=True) if index is None]
    file_names = iter(feedback.assign_file_names(unknown, used_names))
    has_other_points = bool(state.points) and state.points != index_points(points)
    has_other_points |= state.partial_credit != partial_credit
    records, stored_records = [], {}
    for row, index in zip(rows, indices, strict=True):
        if index is None:
            stored, maximum = _reconstruct_record(row, directory, next(file_names), points)
            has_other_points |= not state.points and (
                {*filter(parse_task_column, row)} != index_points(points).keys()
                or maximum not in (None, parse_points(format_points(sum(points.values()))))
            )
        else:
            stored = state.records[index]
        stored_records[stored.feedback_name] = stored
        records.append(Record(stored.mark, stored.feedback_name, _find_edits(row, stored)))
    extra_columns = [c for c in rows[0] if c not in FIXED_COLUMNS and not parse_task_column(c)]
    return History(records, stored_records, extra_columns, has_other_points, state)


def _find_edits(row: Cells, stored: StoredRecord) -> dict[str, str]:
    edits, task_total = {}, 0.0
    for column, generated in (dict.fromkeys(row, "") | stored.unedited_cells).items():
        cell = row.get(column, generated)
        if parse_task_column(column):
            score = parse_points(cell or generated) or 0
            task_total += score
            if generated and score != parse_points(generated):
                edits[column] = format_points(score)
        elif column not in ("id", "total") and cell != generated:
            edits[column] = cell
    # A total is an edit unless it is the generated one, or the sum of the edited tasks.
    total = parse_points(cell := row.get("total", ""))
    if total is None:
        return edits | {"total": cell} if cell else edits
    unedited_totals = (task_total, parse_points(stored.unedited_cells["total"]) or 0)
    is_edited = not any(math.isclose(total, each, abs_tol=1e-3) for each in unedited_totals)
    return edits | {"total": format_points(total)} if is_edited else edits


def _reconstruct_record(
    row: Cells, directory: Path, feedback_name: str, points: Points
) -> tuple[StoredRecord, float | None]:
    """Recover what was generated for a row that has no stored state, as version 1's have none.

    The verdicts in the feedback file tell a computed score from an edited one. Also return the
    maximum total that the file states.
    """
    path = directory / feedback.FEEDBACK_DIRECTORY / feedback_name
    content = path.read_bytes() if path.is_file() else b""
    text, headline = decode_text(content), feedback.HEADLINE_PATTERN.match(content)
    total, maximum = (
        map(parse_points, map(decode_text, headline.groups())) if headline else [None] * 2
    )
    statuses = {
        int(number): Status(status)
        for number, status in re.findall(r"(?m)^Task (\d+): (passed|failed|not started)", text)
    }
    cells = {n: parse_points(row[c]) or 0 for c in row if (n := parse_task_column(c))}
    scores = {number: cells[number] * (statuses.get(number) is Status.PASSED) for number in cells}
    if total is None or not math.isclose(sum(scores.values()), total, abs_tol=1e-3):
        # The cell of a passed task was edited, or there is no feedback to compare with.
        maxima = {task.number: max_points for task, max_points in points.items()}
        for number, cell in cells.items():
            statuses.setdefault(
                number, Status.PASSED if cell == maxima.get(number) else Status.FAILED
            )
            scores[number] = maxima.get(number, cell) * (statuses[number] is Status.PASSED)
    outcomes = {
        number: Outcome(statuses.get(number, Status.NOT_STARTED), scores.get(number, 0))
        for number in (*cells, *(task.number for task in points))
    }
    is_late = bool(re.search(r"(?m)^(Submitted|Handed in) late\.", text))
    record = Record(Mark(parse_student(row), outcomes, is_late=is_late), feedback_name)
    summary = feedback.render_summary(record, points)
    return StoredRecord(record.mark, feedback_name, build_unedited_cells(record), summary), maximum
