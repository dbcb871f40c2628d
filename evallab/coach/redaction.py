"""Remove from a copy of a lab the tasks that were dropped, and the answers to private tasks."""

import ast
import re
from collections.abc import Sequence
from pathlib import Path

from evallab.coach.course import POINTS_FILE, Course
from evallab.coach.imports import iter_imports
from evallab.coach.source import (
    generate_starter,
    get_statements,
    parse_functions,
    parse_module,
    read_source,
)
from evallab.coach.tasks import Task, format_task_numbers, list_tasks
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError

PRIVATE_CHECK = """\
# This task is private: its check is with your instructor.
TITLE = {task.title!r}
SCRIPT = {task.script!r}
HINTS = ()
PRIVATE = True
"""
# Shorter code, such as `return a / b`, occurs in unrelated files by chance.
MIN_SEARCHED_CHARACTERS = 30


def redact_handout(handout: Path, source_lab: Path, course: Course) -> list[Diagnostic]:
    """Edit `handout`, a copy of `source_lab` that has no starters yet, to fit `course`."""
    needed_scripts = _find_needed_scripts(source_lab, course.tasks)
    diagnostics, removed_numbers = [], []
    for task in list_tasks(source_lab):
        if task not in course.tasks and task.script not in needed_scripts:
            _remove_task(handout, task)
            removed_numbers.append(task.number)
        elif task not in course.tasks:
            _provide_task(handout, task)
            message = f"Task {task.number} is not in points.toml, so its code is provided."
            diagnostics.append(Diagnostic("task_dropped", Severity.INFO, message))
        elif task.is_private:
            _withhold_task(handout, task)
            message = f"Task {task.number} is private, and is handed out as a starter alone."
            diagnostics.append(Diagnostic("task_private", Severity.INFO, message))
    if removed_numbers:
        message = f"Not in points.toml, and left out: {format_task_numbers(removed_numbers)}."
        diagnostics.append(Diagnostic("task_dropped", Severity.INFO, message))
    private_tasks = [t for t in list_tasks(source_lab) if t.is_private and not t.is_withheld]
    return diagnostics + _remove_quoted_answers(handout, private_tasks)


def _find_needed_scripts(lab: Path, tasks: Sequence[Task]) -> set[str]:
    """Return the scripts of `tasks`, those outside electives/, and all that any of them import."""
    scripts = {task.solution.stem: task.script for task in list_tasks(lab)}
    needed = {task.script for task in list_tasks(lab) if task in tasks or not task.is_elective}
    pending = [*(task.check for task in tasks), *(lab / "solution" / name for name in needed)]
    while pending:
        for module, _, _ in iter_imports(ast.walk(parse_module(pending.pop().read_bytes()))):
            if module in scripts and scripts[module] not in needed:
                needed.add(scripts[module])
                pending.append(lab / "solution" / scripts[module])
    return needed


def _remove_task(handout: Path, task: Task) -> None:
    _remove_check_files(handout, task)
    (handout / "solution" / task.script).unlink(missing_ok=True)
    _replace_lesson(handout, task, "This task is not part of your course.")


def _provide_task(handout: Path, task: Task) -> None:
    """Remove the task's check, and turn its gaps into provided code."""
    _remove_check_files(handout, task)
    solution = handout / "solution" / task.script
    if task.is_private:
        raise LabError(
            f"Task {task.number} is private and is not in {POINTS_FILE}, but the course needs "
            f"{task.script}. List the task there, or remove PRIVATE from {task.check.name}."
        )
    source = read_source(solution)
    source = re.sub(rf"(?m)^@task\( *{task.number} *\).*\n", "", source)
    solution.write_text(source, encoding="utf-8", newline="\n")
    if task.lesson:
        title, _, text = task.lesson.read_text(encoding="utf-8").partition("\n")
        note = (
            f"**Task {task.number} is not part of your course.** Its code is provided in "
            f"`{task.script}`, and the `lab.py` commands that take its number do not apply."
        )
        lesson = handout / task.lesson.relative_to(task.lab)
        lesson.write_text(f"{title}\n\n{note}\n{text}", encoding="utf-8")


def _withhold_task(handout: Path, task: Task) -> None:
    _remove_check_files(handout, task)
    check = handout / task.check.relative_to(task.lab)
    check.write_text(PRIVATE_CHECK.format(task=task), encoding="utf-8")
    solution = handout / "solution" / task.script
    source = generate_starter(read_source(solution), task.number)
    solution.write_text(source, encoding="utf-8", newline="\n")
    _replace_lesson(handout, task, f"This task has no lesson. Its steps are in `{task.script}`.")


def _remove_check_files(handout: Path, task: Task) -> None:
    for pattern in (f"*test_{task.number:02}_*", f"*quiz_{task.number:02}.*"):
        for path in (handout / "tests" / "tasks").glob(pattern):
            path.unlink()


def _replace_lesson(handout: Path, task: Task, text: str) -> None:
    """Keep a page at the lesson's path, because other lessons link to it."""
    for path in (handout / "docs" / "lessons").rglob(f"{task.number:02}-*.*"):
        if path.suffix == ".md":
            path.write_text(f"# {task.number}. {task.title}\n\n{text}\n", encoding="utf-8")
        else:
            path.unlink()


def _remove_quoted_answers(handout: Path, tasks: Sequence[Task]) -> list[Diagnostic]:
    """Empty each page of docs/ that quotes a private gap. Raises LabError for any other file."""
    answers = {
        (task, gap): lines
        for task in tasks
        for gap in task.gaps
        if len("".join(lines := _list_code_lines(task, gap))) >= MIN_SEARCHED_CHARACTERS
    }
    if not answers:
        return []
    diagnostics = []
    for path in sorted(filter(Path.is_file, handout.rglob("*"))):
        name = path.relative_to(handout).as_posix()
        text = "".join(path.read_text(encoding="utf-8", errors="replace").split())
        quoted = (key for key, lines in answers.items() if all(line in text for line in lines))
        if (match := next(quoted, None)) is None:
            continue
        task, gap = match
        cause = f"{name} holds the code of {gap}, of private Task {task.number}"
        if not (name.startswith("docs/") and path.suffix == ".md"):
            raise LabError(f"{cause}. Remove it from there, or the handout would give the answer.")
        path.write_text("This page is not part of your course.\n", encoding="utf-8")
        diagnostics.append(Diagnostic("page_removed", Severity.WARNING, f"{cause}: left out."))
    return diagnostics


def _list_code_lines(task: Task, gap: str) -> list[str]:
    """Return the lines of the gap's reference, without whitespace or comment lines."""
    source = read_source(task.solution)
    return [
        "".join(line.split())
        for statement in get_statements(parse_functions(source)[gap])
        for line in (ast.get_source_segment(source, statement) or "").splitlines()
        if not line.lstrip().startswith("#")
    ]
