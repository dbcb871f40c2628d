"""The results of grading, for one student and for a class."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evallab.coach.course import Points
from evallab.coach.tasks import Task
from evallab.coach.verdict import FailureKind, Status
from evallab.grading.students import Student
from evallab.text import format_single_line

MAX_COMMON_MISTAKES = 15


class Outcome(NamedTuple):
    """A task's result without its message, so that a large class stays small in memory."""

    status: Status
    score: float
    failure: FailureKind | None = None
    mistake: str = ""
    wrong_answer_digest: str = ""  # of an unusual wrong answer, to compare between students


@dataclass(frozen=True)
class Mark:
    """What `grade` computed for a student, before overrides and edits."""

    student: Student
    outcomes: Mapping[int, Outcome]  # by task number
    notes: Sequence[str] = ()
    flags: Sequence[str] = ()  # those that need no comparison with another student
    is_late: bool = False
    has_submission: bool = True
    attachment_name: str = ""
    seed: int | None = None
    upload_digest: str = ""  # tells a new upload from the one graded before


class Override(NamedTuple):
    points: float | None  # None for a comment alone
    comment: str


@dataclass(frozen=True)
class Record:
    """A student's row of marks.csv, and their feedback file."""

    mark: Mark
    feedback_name: str
    edits: Mapping[str, str] = frozendict()  # cells that the instructor changed, by column
    overrides: Mapping[int, Override] = frozendict()  # by task number
    class_flags: Sequence[str] = ()

    @property
    def student(self) -> Student:
        return self.mark.student

    @property
    def flags(self) -> list[str]:
        return [*self.mark.flags, *self.class_flags]

    def get_unedited_score(self, number: int) -> float:
        override = self.overrides.get(number)
        if override and override.points is not None:
            return override.points
        return self.mark.outcomes[number].score

    def get_score(self, number: int) -> float:
        edited_score = parse_points(self.edits.get(format_task_column(number), ""))
        return self.get_unedited_score(number) if edited_score is None else edited_score

    @property
    def total(self) -> str:
        """The total's cell, which an edit may have made a word such as EX."""
        computed_total = sum(map(self.get_score, self.mark.outcomes))
        return self.edits.get("total", format_points(computed_total))


@dataclass(frozen=True)
class ClassResult:
    records: Sequence[Record]  # from this run and from earlier ones
    points: Points

    @property
    def submitted_marks(self) -> list[Mark]:
        return [record.mark for record in self.records if record.mark.has_submission]

    def count_statuses(self, task: Task) -> list[int]:
        """Return how many submissions passed, failed and did not start `task`."""
        statuses = [mark.outcomes[task.number].status for mark in self.submitted_marks]
        return [
            statuses.count(status) for status in (Status.PASSED, Status.FAILED, Status.NOT_STARTED)
        ]

    def find_common_mistakes(self) -> list[tuple[Task, str, int]]:
        """Return (task, mistake, student count), the most frequent first."""
        # A missing file is not a misconception, and the notes already report it.
        counts = Counter(
            (task, format_single_line(outcome.mistake))
            for task in self.points
            for outcome in (mark.outcomes[task.number] for mark in self.submitted_marks)
            if outcome.status is Status.FAILED
            and outcome.mistake
            and outcome.failure is not FailureKind.MISSING_FILE
        )
        return [(*key, count) for key, count in counts.most_common(MAX_COMMON_MISTAKES)]


def format_task_column(number: int) -> str:
    return f"task_{number}"


def format_points(points: float) -> str:
    """Return `points` to at most four decimals, with no exponent or trailing zeros."""
    return f"{points:.4f}".rstrip("0").removesuffix(".")


def parse_points(cell: str) -> float | None:
    """Return the number in `cell`, with either decimal mark, or None if it holds none."""
    text = unicodedata.normalize("NFKC", cell).strip().replace(",", ".")
    is_number = re.fullmatch(r"[+-]?(\d{1,9}(\.\d*)?|\.\d+)([eE][+-]?0?\d)?", text)
    return float(text) if is_number else None
