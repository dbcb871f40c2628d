"""The file in which a run records what it wrote, so that the next run can detect edits."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evallab.coach.verdict import FailureKind, Status
from evallab.errors import LabError
from evallab.grading.gradebooks.marks_csv import Cells
from evallab.grading.marks import Mark, Outcome
from evallab.grading.students import Lms, Student
from evallab.parameters import format_parameter

STATE_FILE_NAME = "grading_state.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class StoredRecord:
    mark: Mark
    feedback_name: str
    unedited_cells: Cells
    summary: str
    details_digest: str = ""


@dataclass(frozen=True)
class State:
    records: Sequence[StoredRecord] = ()
    points: Mapping[str, float] = frozendict()  # by column name
    roster_path: str = ""
    assignment: str | None = None
    partial_credit: bool = False


def render_state(state: State) -> bytes:
    return json.dumps({"version": FORMAT_VERSION, **vars(state)}, default=vars).encode() + b"\n"


def read_state(directory: Path) -> State:
    path = directory / STATE_FILE_NAME
    if not path.exists():
        return State()
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields.pop("version")) != FORMAT_VERSION:
            raise ValueError(f"its version is {version}, not {FORMAT_VERSION}")
        records = [
            StoredRecord(**record | {"mark": _parse_mark(record["mark"])})
            for record in fields["records"]
        ]
        if any(Path(record.feedback_name).name != record.feedback_name for record in records):
            raise ValueError("a feedback_name is a path")
        return State(**fields | {"records": records})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise LabError(
            f"Cannot read {path}: {error}.\nDelete it to continue from marks.csv and feedback/, "
            f"or add {format_parameter('fresh')} to back everything up and start again."
        ) from error


def _parse_mark(fields: dict[str, Any]) -> Mark:
    name, student_id, lms, aliases, teammate_ids = fields["student"].values()
    student = Student(name, student_id, Lms(lms), tuple(aliases), tuple(teammate_ids))
    outcomes = {
        int(number): Outcome(Status(status), score, failure and FailureKind(failure), *rest)
        for number, (status, score, failure, *rest) in fields["outcomes"].items()
    }
    fields.update(student=student, outcomes=outcomes)
    return Mark(**fields)
