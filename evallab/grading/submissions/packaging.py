"""Write the zip that a learner submits."""

from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile

from evallab.coach.case.directory import list_answer_files
from evallab.coach.case.file_names import ANSWER_FILES
from evallab.coach.tasks import Task
from evallab.errors import LabError
from evallab.grading.archives import build_zip, is_replaceable
from evallab.grading.submissions.entries import (
    is_excluded,
    is_in_solution_directory,
    iter_directory_entries,
)
from evallab.grading.submissions.layouts import SUBMISSION_FILE_NAME
from evallab.grading.submissions.selection import read_imported_scripts, read_script_with_helpers
from evallab.grading.submissions.versions import index_copies
from evallab.paths import format_relative_path, write_atomically

# What ZipFile.writestr sets. Archivers add the file's type, or use the attributes of MS-DOS.
PACKED_ATTRIBUTES = 0o600 << 16


def validate_replaceable(path: Path) -> None:
    """Raise LabError if `path` exists, unless its members show that `submit` wrote it."""
    if not is_replaceable(path, _is_written_by_submit):
        raise LabError(
            f"{format_relative_path(path)} was not written by submit, or has changed since, so it "
            "was not replaced. Move or rename it, and submit again."
        )


def _is_written_by_submit(archive: ZipFile) -> bool:
    return bool(archive.filelist) and all(
        member.external_attr == PACKED_ATTRIBUTES
        and (member.filename.endswith(".py") or member.filename.rpartition("/")[2] in ANSWER_FILES)
        for member in archive.filelist
    )


def write_submission(lab: Path, tasks: Sequence[Task]) -> list[str]:
    """Zip the tasks' scripts, their helper modules and any case answer. Return their paths."""
    entries = [
        entry
        for entry in iter_directory_entries(lab, excluded_directory=lab / "output")
        if not is_excluded(entry.parts) and not is_in_solution_directory(entry.parts)
    ]
    entries_by_path = {str(entry): entry for entry in entries}
    files: dict[str, bytes] = {}
    for task in tasks:
        if script := entries_by_path.get(task.script):
            files |= read_script_with_helpers(task, script, entries)
    files |= read_imported_scripts(files, lab, entries, index_copies(lab, entries))
    files |= {
        path.relative_to(lab).as_posix(): path.read_bytes() for path in list_answer_files(lab)
    }
    if not files:
        raise LabError("None of the lab's scripts is here. For a fresh one: python3 lab.py reset 1")
    validate_replaceable(lab / SUBMISSION_FILE_NAME)
    write_atomically(lab / SUBMISSION_FILE_NAME, build_zip(files))
    return list(files)
