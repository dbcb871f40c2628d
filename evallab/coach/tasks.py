"""The task list. A task is declared at the top of its file in tests/tasks."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from evallab.coach.source import find_marked_gaps, is_empty_gap, parse_functions, parse_module
from evallab.errors import LabError
from evallab.text import join_with_and

# The directories of a lab that hold answers, and that a worker must not read.
ANSWER_DIRECTORIES = ("solution", "tests/tasks", "tests/project", "docs/lessons")

CASE_STUDY_SCRIPT = "electives/case_study.py"
DECLARED_NAMES = ("TITLE", "SCRIPT", "HINTS", "PRIVATE")


@dataclass(frozen=True)
class Task:
    lab: Path
    number: int
    title: str
    script: str  # relative to the lab, such as "electives/paired_t_test.py"
    hints: tuple[str, ...]
    check: Path
    is_private: bool = False  # handed out as a starter alone

    @property
    def is_elective(self) -> bool:
        return self.script.startswith("electives/")

    @property
    def is_withheld(self) -> bool:
        """Whether the task is private and this lab is a handout, which lacks its reference."""
        if not self.is_private:
            return False
        functions = parse_functions(self.solution.read_bytes())
        return all(is_empty_gap(functions[gap]) for gap in self.gaps)

    @property
    def is_case_study(self) -> bool:
        """Whether the verdict is on the answer files in case/, and not on the script's code."""
        return self.script == CASE_STUDY_SCRIPT

    @property
    def path(self) -> Path:
        return self.lab / self.script

    @cached_property
    def solution(self) -> Path:
        return self.lab / "solution" / self.script

    @property
    def gaps(self) -> list[str]:
        return [
            name
            for name, number in read_gap_numbers(self.solution).items()
            if number == self.number
        ]

    @property
    def lesson(self) -> Path | None:
        lessons = (self.lab / "docs" / "lessons").glob(f"{self.number:02}-*.md")
        return None if self.is_withheld else next(lessons, None)

    def get_helper_directories(self, path: Path) -> list[Path]:
        """Return the import path for the script at `path`: its directory, then the lab's root."""
        return list(path.parents[: 1 + self.is_elective])


@cache
def read_gap_numbers(solution: Path) -> dict[str, int]:
    """Return the task number of each gap in a script of solution/."""
    marked = find_marked_gaps(solution.read_bytes())
    return {function.name: number for function, number in marked}


def find_check_files(lab: Path) -> dict[int, Path]:
    files: dict[int, Path] = {}
    for file in sorted((lab / "tests" / "tasks").glob("test_[0-9][0-9]_*.py")):
        number = int(file.name.split("_")[1])
        if (other := files.setdefault(number, file)) != file:
            raise LabError(
                f"Two tasks have the number {number}: {other.name} and {file.name}, in "
                "tests/tasks. Give one another number, there and in its @task lines."
            )
    return files


@cache
def find_task(lab: Path, number: int) -> Task:
    files = find_check_files(lab)
    if number not in files:
        if min(files) < number < max(files):
            raise LabError(f"There is no Task {number} in this lab.")
        raise LabError(f"There is no Task {number}. Choose from {min(files)} to {max(files)}.")
    check = files[number]
    try:
        # Parsed, not imported: the file imports scikit-learn, which would slow `hint` down.
        declared = {
            name: ast.literal_eval(node.value)
            for node in parse_module(check.read_bytes()).body
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
            for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
            if (name := ast.unparse(target)) in DECLARED_NAMES
        }
    except SyntaxError as error:
        raise LabError(f"{check.name} is not valid Python: {error}.") from error
    except ValueError:  # a value is not a literal
        declared = {}
    match declared:
        case {"TITLE": str(title), "SCRIPT": str(script), "HINTS": [*hints]}:
            is_private = bool(declared.get("PRIVATE"))
            return Task(lab, number, title, script, tuple(hints), check, is_private)
    raise LabError(
        f"{check.name} must set TITLE, SCRIPT and HINTS: two strings and a tuple of strings. "
        "These and PRIVATE must be literals."
    )


def list_tasks(lab: Path) -> list[Task]:
    return [find_task(lab, number) for number in find_check_files(lab)]


def format_task_numbers(numbers: Sequence[int]) -> str:
    """Return 'Task 1' or 'Tasks 1 and 2'."""
    return f"{'Tasks' if len(numbers) > 1 else 'Task'} {join_with_and(numbers)}"


def list_script_tasks(lab: Path, script: str) -> list[Task]:
    numbers = sorted(set(read_gap_numbers(lab / "solution" / script).values()))
    return [find_task(lab, number) for number in numbers]
