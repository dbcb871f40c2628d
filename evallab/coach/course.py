"""Read points.toml, which defines the course: the graded tasks, and the optional ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any
lazy import tomllib

from evallab.coach.tasks import Task, find_task, list_tasks
from evallab.errors import LabError

POINTS_FILE = "tests/tasks/points.toml"
JUDGEMENT_TASK_NUMBERS = range(18, 24)
FORMAT_HINT = (
    "Each line should be a task's number and its points, such as: 2 = 1.5\n"
    "The options are: partial_credit = true, and optional = [9, 10]"
)

type Points = Mapping[Task, float]


class Part(StrEnum):
    """A part of the course. The value is its heading in the progress table."""

    LAB = "The lab"
    ELECTIVES = "Electives"
    JUDGEMENT = "Judgement"


@dataclass(frozen=True)
class Course:
    points: Points  # of the graded tasks, in order of number
    optional_tasks: Sequence[Task]
    partial_credit: bool = False

    @property
    def tasks(self) -> list[Task]:
        """The graded tasks, and then the optional ones."""
        return [*self.points, *self.optional_tasks]

    def get_part(self, task: Task) -> Part:
        if task in self.points:
            return Part.LAB
        return Part.JUDGEMENT if task.number in JUDGEMENT_TASK_NUMBERS else Part.ELECTIVES


def read_course(lab: Path, path: Path | None = None) -> Course:
    """Read `path`, or else the lab's points.toml. Raises LabError if it is invalid."""
    path = path or lab / POINTS_FILE
    table = _read_table(path)
    optional_numbers = table.pop("optional", None)
    if type(partial_credit := table.pop("partial_credit", False)) is not bool:
        raise LabError(f"{path} has partial_credit = {partial_credit!r}.\n{FORMAT_HINT}")
    if not table:
        raise LabError(f"{path} names no task.\n{FORMAT_HINT}")
    for key, value in table.items():
        if not key.isdecimal() or type(value) not in (int, float) or not 0 <= value < 10**6:
            raise LabError(f"{path} has {key} = {value!r}.\n{FORMAT_HINT}")
    points: dict[Task, float] = {}
    for key in sorted(table, key=int):
        if (task := _find_listed_task(lab, int(key), path)) in points:
            raise LabError(f"{path} has two lines for Task {task.number}. Delete one.")
        points[task] = table[key]
    if optional_numbers is None:
        offered = [task for task in list_tasks(lab) if task.is_elective]
    elif isinstance(optional_numbers, list) and all(type(n) is int for n in optional_numbers):
        offered = [_find_listed_task(lab, number, path) for number in sorted({*optional_numbers})]
    else:
        raise LabError(f"{path} has optional = {optional_numbers!r}.\n{FORMAT_HINT}")
    return Course(points, [task for task in offered if task not in points], partial_credit)


def _read_table(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeError as error:
        raise LabError(
            f"{path} is not saved as UTF-8. Save it again with that encoding."
        ) from error
    except tomllib.TOMLDecodeError as error:
        raise LabError(f"Cannot read {path}: {error}.\n{FORMAT_HINT}") from error


def _find_listed_task(lab: Path, number: int, path: Path) -> Task:
    try:
        return find_task(lab, number)
    except LabError as error:
        raise LabError(f"{path} lists Task {number}. {error}") from None
