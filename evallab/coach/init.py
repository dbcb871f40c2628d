"""Create a learner's lab: a self-contained directory that needs only Python."""

import shutil
import tempfile
from pathlib import Path

from evallab.coach.course import read_course
from evallab.coach.redaction import redact_handout
from evallab.coach.source import generate_starter, read_source
from evallab.coach.tasks import find_task, list_tasks
from evallab.coach.validation import validate_definitions, validate_references
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.paths import PACKAGE_DIRECTORY

COPIED_DIRECTORIES = ("solution", "tests/tasks", "docs")
COPIED_FILES = (
    "lab.py",
    "tests/conftest.py",
    "pyproject.toml",
    "pytest.ini",
    "requirements.txt",
    "LICENSE",
    ".gitignore",
)


def create_lab(source_lab: Path, directory: Path, *, run_checks: bool = False) -> list[Diagnostic]:
    """Copy the course of `source_lab` and this package into `directory`, with every gap empty.

    Raises LabError, and writes nothing, if a task is wrongly defined or, with `run_checks`, if a
    reference fails its check.
    """
    directory = directory.resolve()
    if directory.exists() and (directory.is_file() or any(directory.iterdir())):
        raise LabError(f"{directory} is not an empty directory. Name a new or empty one.")
    validate_not_copied(source_lab, directory)
    validate_definitions(source_lab)
    course = read_course(source_lab)
    with tempfile.TemporaryDirectory(prefix="evallab-") as temporary_directory:
        handout = Path(temporary_directory).resolve()
        _copy_lab(source_lab, handout)
        diagnostics = redact_handout(handout, source_lab, course)
        _write_starters(handout, {task.script for task in list_tasks(source_lab)})
        if run_checks:
            # A private task can be checked only in the source, and the others must work without it.
            tasks = [t if t.is_private else find_task(handout, t.number) for t in course.tasks]
            for task in validate_references(tasks):
                message = (
                    f"Students cannot check Task {task.number}, which uses a private task's "
                    "reference. grade still marks it."
                )
                diagnostics.append(Diagnostic("task_unchecked", Severity.WARNING, message))
        directory.mkdir(parents=True, exist_ok=True)
        for path in handout.iterdir():
            shutil.move(path, directory)
    return diagnostics


def validate_not_copied(lab: Path, path: Path) -> None:
    """Raise LabError if a handout of `lab` would include `path`, which must be resolved."""
    sources = [PACKAGE_DIRECTORY, *(lab / name for name in COPIED_DIRECTORIES)]
    if any(map(path.is_relative_to, sources)):
        raise LabError(f"{path} is inside a directory that would be copied. Name another.")


def copy_directory(source: Path, destination: Path) -> None:
    # copyfile drops permissions, so the copy of a read-only installation is writable.
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(source, destination, ignore=ignore, copy_function=shutil.copyfile)


def _write_starters(handout: Path, scripts: set[str]) -> None:
    (handout / "electives").mkdir()
    for script in scripts:
        if (solution := handout / "solution" / script).exists():
            starter = generate_starter(read_source(solution))
            (handout / script).write_bytes(starter.encode())


def _copy_lab(source_lab: Path, directory: Path) -> None:
    for name in COPIED_DIRECTORIES:
        copy_directory(source_lab / name, directory / name)
    copy_directory(PACKAGE_DIRECTORY, directory / "evallab")
    for name in COPIED_FILES:
        shutil.copyfile(source_lab / name, directory / name)
    shutil.copyfile(PACKAGE_DIRECTORY / "coach" / "learner_readme.md", directory / "README.md")
    (directory / "output").mkdir()
    (directory / "output" / ".gitkeep").touch()
