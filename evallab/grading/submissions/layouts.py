"""Assign files to students, in a directory of submissions or the download of an LMS."""

import re
import stat
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import ZipFile

from evallab.coach.case.file_names import ANSWER_FILES, CASE_DIRECTORY
from evallab.errors import LabError
from evallab.grading.students import Lms, Student
from evallab.grading.submissions.entries import (
    READ_ERRORS,
    Entry,
    format_read_error,
    is_excluded,
    is_in_solution_directory,
    is_path_traversal,
    iter_directory_entries,
    iter_path_entries,
    iter_zip_entries,
)
from evallab.grading.submissions.gradescope import METADATA_FILE_NAME, read_submitters
from evallab.grading.submissions.lms_names import LmsName, parse_lms_names

SUBMISSION_FILE_NAME = "submission.zip"
# Directory names that denote a version of one submission, not a student.
VERSION_PATTERN = r"(v|ver|version|try|attempt|draft|old|new|final|copy)[\W_]*\d{0,2}(\.zip)?"
LAB_DIRECTORIES = {"electives", "solution", "backups"}


@dataclass(frozen=True)
class Submission:
    student: Student
    entries: list[Entry]
    is_late: bool = False
    attachment_name: str = ""  # of the latest upload, as Canvas's download names it


@dataclass(frozen=True)
class Download:
    submissions: list[Submission]  # sorted by name
    unassigned_files: Sequence[str] = ()
    assumed_class_directories: Sequence[str] = ()  # stripped by a heuristic, so the user is told


def find_submissions(
    path: Path,
    script_names: Collection[str],
    excluded_directory: Path,
    exit_stack: ExitStack,
    known_names: Collection[str] = (),
) -> Download:
    """List the submissions at `path`. Entries are readable until `exit_stack` closes.

    `known_names` are the students, graded earlier, who were named after a directory or zip.
    """
    absolute_path = path.resolve()
    try:
        own_entries = _list_student_entries(absolute_path, excluded_directory, known_names)
        if own_entries and not path.is_dir() and path.suffix.lower() != ".zip":
            return _group_by_student(own_entries)
        if path.is_dir():
            entries = list(iter_directory_entries(absolute_path, excluded_directory))
        else:
            entries = list(iter_zip_entries(exit_stack.enter_context(ZipFile(path))))
    except READ_ERRORS as error:
        raise LabError(
            f"Cannot read {path}: {format_read_error(error)}.\n"
            "Expected a directory or zip of submissions."
        ) from error
    download = _read_layout(entries, script_names, absolute_path.name.removesuffix(".zip"))
    # The name of a class's download can resemble a student's, as CS_101_2027_lab.zip does.
    students = [submission.student for submission in download.submissions]
    is_class = any(student.id for student in students) or _count_students(map(str, students)) > 1
    if own_entries and not is_class:
        return _group_by_student(own_entries)
    if not students:
        raise LabError(
            f"There are no submissions in {path}.\nExpected a directory or zip for each student, "
            "or a download from Canvas, Moodle, Blackboard or Gradescope."
        )
    return download


def _list_student_entries(
    path: Path, excluded_directory: Path, known_names: Collection[str]
) -> list[Entry]:
    """If `path` is named as one student's part of a download, list it as that download would."""

    def parse_names(paths: Iterable[Path]) -> dict[str, LmsName]:
        entries = (next(iter_path_entries(each, excluded_directory), None) for each in paths)
        return parse_lms_names([*filter(None, entries)])

    def is_known(candidate: Path) -> bool:
        return unicodedata.normalize("NFC", candidate.name.removesuffix(".zip")) in known_names

    # A script is one upload of several, so the student's other files are listed with it.
    is_whole = path.is_dir() or path.suffix.lower() == ".zip"
    if name := parse_names([path]).get(path.name):
        names = parse_names(path.parent.iterdir())  # the siblings resolve an ambiguous name
        name = names.get(path.name, name)
        return [
            entry
            for text, other in names.items()
            if (other.name, other.id) == (name.name, name.id)
            if text == path.name or not is_whole or not other.file
            for entry in iter_path_entries(path.parent / text, excluded_directory)
        ]
    if is_known(path):
        return list(iter_path_entries(path, excluded_directory))
    is_submitted_zip = path.name == SUBMISSION_FILE_NAME
    if parse_names([path.parent]) or (is_submitted_zip and is_known(path.parent)):
        if is_whole:
            return list(iter_path_entries(path, excluded_directory, (path.parent.name,)))
        return list(iter_path_entries(path.parent, excluded_directory))
    return []


def _read_layout(entries: list[Entry], script_names: Collection[str], name: str) -> Download:
    if download := _read_gradescope_export(entries):
        return download
    entries, class_directories = _strip_class_directories(entries, script_names)
    if _is_single_submission(entries, script_names):
        entries = [
            e for e in entries if e.name != SUBMISSION_FILE_NAME and not is_excluded(e.parts)
        ]
        return Download([Submission(Student(name), entries)], [], class_directories)
    return replace(_group_by_student(entries), assumed_class_directories=class_directories)


def _read_gradescope_export(entries: Sequence[Entry]) -> Download | None:
    depth = int(len({entry.parts[0] for entry in entries}) == 1)  # assignment_ID_export/
    metadata = next((e for e in entries if e.parts[depth:] == (METADATA_FILE_NAME,)), None)
    if metadata is None:
        return None
    submitters = read_submitters(metadata)
    nested_entries = [
        replace(entry, parts=entry.parts[depth:])
        for entry in entries
        if len(entry.parts) > depth and entry is not metadata
    ]
    download, submissions = _group_by_student(nested_entries), []
    for submission in download.submissions:
        students = submitters.get(submission.student.name, ())
        submissions += [replace(submission, student=s) for s in students] or [submission]
    return replace(download, submissions=sorted(submissions, key=lambda s: s.student.sort_key))


def _strip_class_directories(
    entries: list[Entry], script_names: Collection[str]
) -> tuple[list[Entry], list[str]]:
    """Remove the parent directories that zipping a directory of submissions adds.

    Also return the names of those that no file name from an LMS confirmed.
    """
    assumed = []
    while len({entry.parts[0] for entry in entries}) == 1 and not parse_lms_names(entries):
        has_lms_names = bool(parse_lms_names(entries, 1))
        student_count = _count_students(_find_submission_names(entries, script_names, 1))
        if _has_scripts(entries, script_names, 1) or not (has_lms_names or student_count > 1):
            break
        if not has_lms_names:
            assumed.append(entries[0].parts[0])
        entries = [replace(e, parts=e.parts[1:]) for e in entries if len(e.parts) > 1]
    return entries, assumed


def _count_students(names: Iterable[str]) -> int:
    return sum(
        not re.fullmatch(VERSION_PATTERN, name.lower()) and name.lower() not in LAB_DIRECTORIES
        for name in names
    )


def _is_single_submission(entries: Sequence[Entry], script_names: Collection[str]) -> bool:
    return (
        any(entry.name in script_names and _get_lab_depth(entry) == 0 for entry in entries)
        and _find_submission_names(entries, script_names, 0) <= {SUBMISSION_FILE_NAME}
        and not parse_lms_names(entries)
    )


def _find_submission_names(
    entries: Sequence[Entry], script_names: Collection[str], depth: int
) -> set[str]:
    """Return the path components at `depth` that are zips, or contain a script or a zip."""
    return {
        entry.parts[depth]
        for entry in entries
        if (entry.name in script_names and _get_lab_depth(entry) > depth)
        or (entry.name.lower().endswith(".zip") and len(entry.parts) > depth)
        if entry.parts[depth].lower() not in LAB_DIRECTORIES
        and not is_excluded(entry.parts[depth + 1 :])
        and not is_in_solution_directory(entry.parts[depth + 1 :])
    }


def _get_lab_depth(entry: Entry) -> int:
    """Return how many leading components of a script's or answer file's path locate its lab."""
    subdirectory = CASE_DIRECTORY if entry.name in ANSWER_FILES else "electives"
    return len(entry.parts) - 1 - (entry.parts[-2:-1] == (subdirectory,))


def _has_scripts(entries: Sequence[Entry], script_names: Collection[str], depth: int) -> bool:
    return any(entry.name in script_names and len(entry.parts) == depth + 1 for entry in entries)


def _group_by_student(entries: Sequence[Entry]) -> Download:
    submissions: dict[Student, Submission] = {}
    unassigned_files, lms_names = [], parse_lms_names(entries)
    versions = {text: name.version for text, name in lms_names.items()}
    for entry in sorted(entries, key=lambda entry: versions.get(entry.parts[0], 0)):
        first_part, *nested_parts = entry.parts
        name = lms_names.get(first_part) or _parse_plain_name(entry)
        if name is None:
            unassigned_files.append(str(entry))
            continue
        student = Student(unicodedata.normalize("NFC", name.name), name.id, name.lms)
        submission = submissions.setdefault(student, Submission(student, []))
        if name.is_late:
            submission = replace(submission, is_late=True)
        if name.lms is Lms.CANVAS and name.version:
            submission = replace(submission, attachment_name=first_part)
        submissions[student] = submission
        parts = (name.file, *nested_parts) if name.file else tuple(nested_parts)
        is_receipt = name.lms is Lms.BLACKBOARD and not parts
        if not is_excluded(parts) and not is_receipt:
            version_key = (name.version, *entry.version_key)
            submission.entries.append(
                replace(entry, parts=parts or (first_part,), version_key=version_key)
            )
    return Download(
        sorted(submissions.values(), key=lambda s: s.student.sort_key), unassigned_files
    )


def _parse_plain_name(entry: Entry) -> LmsName | None:
    """Name the student after a top-level zip or directory. Return None for a loose file."""
    first_part, is_nested = entry.parts[0], len(entry.parts) > 1
    if not is_nested and first_part.lower().endswith(".zip"):
        return LmsName(Lms.NONE, first_part[:-4], file=first_part)
    if (is_nested or not stat.S_ISREG(entry.mode)) and not is_path_traversal([first_part]):
        return LmsName(Lms.NONE, first_part)
    return None
