"""Find the faults in a lab's tasks before it is handed out."""

import ast
from collections.abc import Sequence
from pathlib import Path

from evallab.coach import worker
from evallab.coach.quiz import load_questions
from evallab.coach.source import PARSE_ERRORS, is_empty_gap, parse_functions, parse_module
from evallab.coach.tasks import Task, find_check_files, list_tasks, read_gap_numbers
from evallab.coach.verdict import Status
from evallab.errors import LabError
lazy from evallab.coach.judge import judge_script


def validate_definitions(lab: Path) -> None:
    """Raise LabError unless the scripts of solution/ and the check files agree. Runs neither."""
    check_files = find_check_files(lab).values()
    for path in (lab / "tests" / "tasks").glob("test_*.py"):
        if path not in check_files:
            raise LabError(f"{path.name} must be named test_NN_NAME.py, with a two-digit NN.")
    tasks = {task.number: task for task in list_tasks(lab)}
    for path in sorted((lab / "solution").rglob("*.py")):
        name = path.relative_to(lab).as_posix()
        try:
            gap_numbers = read_gap_numbers(path)
        except PARSE_ERRORS as error:
            raise LabError(f"{name} is not valid Python: {error}.") from error
        for gap, number in gap_numbers.items():
            if number not in tasks:
                raise LabError(
                    f"{name} marks {gap} as Task {number}, which has no check file. "
                    f"Add tests/tasks/test_{number:02}_NAME.py, or remove the @task line."
                )
            if tasks[number].solution != path:
                raise LabError(
                    f"{name} marks {gap} as Task {number}, but {tasks[number].check.name} has "
                    f'SCRIPT = "{tasks[number].script}". Correct that, or use another number.'
                )
    for task in tasks.values():
        _validate_task(task)


def _validate_task(task: Task) -> None:
    if not task.solution.is_file() or not task.gaps:
        raise LabError(
            f"{task.check.name} needs a function marked @task({task.number}) in "
            f"solution/{task.script}, and there is none."
        )
    load_questions(task)
    if task.is_case_study or task.is_withheld:
        return
    functions = parse_functions(task.solution.read_bytes())
    nodes = list(ast.walk(parse_module(task.check.read_bytes())))
    check_names = {getattr(node, "name", None) or getattr(node, "id", None) for node in nodes}
    for gap in task.gaps:
        if is_empty_gap(functions[gap]):
            raise LabError(f"solution/{task.script} has no answer in {gap}.")
        if f"check_{gap}" not in check_names:
            raise LabError(f"{task.check.name} has no function check_{gap}(gap, rng).")


def validate_references(tasks: Sequence[Task]) -> list[Task]:
    """Raise LabError if a reference fails its check. Return the tasks that cannot be checked."""
    worker.limit_to_one_thread()
    unchecked_tasks = []
    for task in tasks:
        if task.is_case_study or task.is_withheld:
            continue
        verdict = judge_script(task, task.solution, worker.DEFAULT_SEED)
        if verdict.status is Status.NOT_CHECKED:
            unchecked_tasks.append(task)
        elif verdict.status is not Status.PASSED:
            raise LabError(
                f"solution/{task.script} itself fails Task {task.number}, so nothing was written. "
                f"Fix it or {task.check.name}.\n" + " ".join(verdict.message.split())
            )
    return unchecked_tasks
