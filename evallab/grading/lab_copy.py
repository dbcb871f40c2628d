"""A private copy of the references and checks, for grading code that could modify them."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evallab.coach.init import copy_directory
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.grading.students import Student
from evallab.paths import PACKAGE_DIRECTORY
from evallab.text import join_with_and

GRADING_DIRECTORIES = ("solution", "tests/tasks")

type Snapshot = dict[Path, tuple[int, ...]]


class LabCopy:
    def __init__(self, original: Path, directory: Path) -> None:
        self.original, self.directory = original, directory
        self._original_snapshot = self._snapshot_original()
        copy_grading_files(original, directory)
        self._snapshot = _take_snapshot([directory])

    def validate_unchanged(self, student: Student) -> None:
        """Raise LabError if the copy was modified. No verdict since the last call is then valid."""
        if paths := _list_changes(self._snapshot, _take_snapshot([self.directory])):
            names = join_with_and(path.relative_to(self.directory).as_posix() for path in paths[:3])
            raise LabError(
                f"Grading stopped: its private copy of {names} changed while it graded "
                f"{student}. That submission, or one graded at the same time, may be the cause. "
                "No mark from after the change was saved. Grade the remaining students in the "
                "sandbox, or one at a time."
            )

    def describe_original_changes(self) -> list[Diagnostic]:
        """Warn of a change to the lab itself, which the next run would copy."""
        if not (paths := _list_changes(self._original_snapshot, self._snapshot_original())):
            return []
        message = (
            f"{join_with_and(paths[:3])} changed while students' code ran without a sandbox. "
            "Unless that was you, restore the lab and grade again."
        )
        return [Diagnostic("lab_changed", Severity.WARNING, message)]

    def _snapshot_original(self) -> Snapshot:
        return _take_snapshot(
            [PACKAGE_DIRECTORY, *map(self.original.joinpath, GRADING_DIRECTORIES)]
        )


@contextmanager
def open_lab_copy(lab: Path) -> Iterator[LabCopy]:
    with tempfile.TemporaryDirectory(prefix="evallab-", ignore_cleanup_errors=True) as directory:
        yield LabCopy(lab, Path(directory).resolve())


def copy_grading_files(lab: Path, destination: Path) -> None:
    for name in GRADING_DIRECTORIES:
        copy_directory(lab / name, destination / name)


def _take_snapshot(directories: Iterable[Path]) -> Snapshot:
    """On POSIX, st_ctime_ns also reveals a file that was modified and then restored."""
    snapshot: Snapshot = {}
    for directory in directories:
        for parent, subdirectories, names in directory.walk():
            subdirectories[:] = [name for name in subdirectories if name != "__pycache__"]
            for path in map(parent.joinpath, names):
                with suppress(OSError):  # deleted since it was listed
                    status = os.lstat(path)
                    snapshot[path] = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return snapshot


def _list_changes(before: Snapshot, after: Snapshot) -> list[Path]:
    return sorted({path for path, _ in before.items() ^ after.items()})
