"""Select and read the files of one submission that are graded."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from evallab.coach.case.file_names import ANSWER_FILES
from evallab.coach.tasks import Task
from evallab.errors import LabError
from evallab.grading.submissions.entries import (
    READ_ERRORS,
    Entry,
    decode_text,
    format_read_error,
    open_nested_zip,
    read_entry,
    validate_zip_entries,
)
from evallab.grading.submissions.layouts import Submission
from evallab.grading.submissions.versions import (
    COPY_SUFFIX,
    Copies,
    describe_choices,
    drop_reference_copies,
    index_copies,
    index_scripts,
    normalize_name,
    select_version,
)
from evallab.text import join_with_and

MAX_NESTED_ZIPS, MAX_HELPER_MODULES, MAX_NOTE_LENGTH = 20, 100, 1000
MAX_MODULE_DEPTH, MAX_MODULE_NAME_LENGTH = 5, 59  # they bound the length of a staged path


@dataclass(frozen=True)
class Selection:
    files: dict[str, bytes]  # by path relative to the lab
    notes: list[str]
    omitted_electives: list[str]  # scripts
    answer_files: Mapping[str, bytes] = frozendict()  # of the case study, by file name


def select_files(submission: Submission, tasks: Sequence[Task]) -> Selection:
    """Read the latest version of each task's script, and note every irregularity."""
    notes = ["Submitted late."] if submission.is_late else []
    zips = [e for e in submission.entries if len(e.parts) == 1 and e.name.lower().endswith(".zip")]
    if submission.student.id and len({normalize_name(entry.name) for entry in zips}) > 1:
        notes.append(
            f"These zips have the same id, so count as one student's: {join_with_and(zips)}."
        )
    try:
        validate_zip_entries([e for e in submission.entries if not isinstance(e.source, str)])
    except LabError as error:
        return Selection({}, [*notes, f"The submission was refused: {error}."], [])
    lab = tasks[0].lab
    files: dict[str, bytes] = {}
    scripts = {task.script: task for task in tasks if not task.is_case_study}
    with ExitStack() as exit_stack:
        entries = drop_reference_copies(_expand_zips(submission.entries, exit_stack, notes), lab)
        copies = index_copies(lab, entries)
        choices = {
            script: choice
            for script, task in scripts.items()
            if (choice := select_version(task, copies))
        }
        notes += describe_choices(list(choices.values()))
        for choice in choices.values():
            try:
                files |= read_script_with_helpers(choice.task, choice.selected, entries)
            except LabError as error:
                notes.append(str(error))
        files |= read_imported_scripts(files, lab, entries, copies)
        has_case_study = any(task.is_case_study for task in tasks)
        answer_files = _read_answer_files(entries, notes) if has_case_study else {}
    missing = [script for script in scripts if script not in choices]
    omitted_electives = [script for script in missing if scripts[script].is_elective and entries]
    known_names = {
        *index_scripts(lab),
        *ANSWER_FILES,
        *(path.rpartition("/")[2] for path in files),
    }
    file_entries = (entry for entry in entries if not entry.is_directory)
    unknown = [entry for entry in file_entries if normalize_name(entry.name) not in known_names]
    # `submit` omits an elective that was not started, but an unknown file may be that work.
    if missing and (unknown or missing != omitted_electives):
        notes.append(f"Missing: {join_with_and(missing)}. The lab's own solution/ does not count.")
        if unknown:
            notes[-1] += f" Also submitted: {join_with_and(unknown[:5])}."
    notes = [note[:MAX_NOTE_LENGTH] for note in dict.fromkeys(notes)]
    return Selection(files, notes, omitted_electives, answer_files)


def _read_answer_files(entries: Sequence[Entry], notes: list[str]) -> dict[str, bytes]:
    """Return the latest version of each answer file. `entries` are sorted from the oldest."""
    latest = {normalize_name(entry.name).lower(): entry for entry in entries}
    files: dict[str, bytes] = {}
    for name in ANSWER_FILES:
        try:
            if name in latest:
                files[name] = read_entry(latest[name])
        except READ_ERRORS as error:
            notes.append(f"{latest[name]} cannot be read: {format_read_error(error)}.")
    return files


def read_script_with_helpers(
    task: Task, script: Entry, entries: Sequence[Entry]
) -> dict[str, bytes]:
    """Return a script, and the learner's own modules that it imports."""
    modules_by_package = _index_helper_modules(task, script, entries)
    files: dict[str, bytes] = {}
    pending = {task.script: script}
    while pending and len(files) <= MAX_HELPER_MODULES:
        relative_path, entry = pending.popitem()
        try:
            files[relative_path] = read_entry(entry)
        except READ_ERRORS as error:
            raise LabError(f"{entry} cannot be read: {format_read_error(error)}.") from error
        if modules_by_package:
            for name in _find_imported_names(files[relative_path]):
                pending |= modules_by_package.pop(name, {})
    return files


def read_imported_scripts(
    files: Mapping[str, bytes], lab: Path, entries: Sequence[Entry], copies: Copies
) -> dict[str, bytes]:
    """Return the other task scripts that `files` import, which may hold the learner's helpers."""
    unread = {
        name.removesuffix(".py"): task
        for name, task in index_scripts(lab).items()
        if copies[task.script] and task.script not in files
    }
    imported: dict[str, bytes] = {}
    pending = list(files.values())
    while pending and unread:
        for name in _find_imported_names(pending.pop()):
            if name in unread and (choice := select_version(unread.pop(name), copies)):
                with suppress(LabError):  # the check reports the import that fails
                    new_files = read_script_with_helpers(choice.task, choice.selected, entries)
                    imported |= new_files
                    pending += new_files.values()
    return imported


def _find_imported_names(content: bytes) -> list[str]:
    """Return every word of the lines that may import. The file need not be valid Python."""
    lines = decode_text(content).splitlines()
    return re.findall(r"\w+", " ".join(line for line in lines if "import" in line))


def _index_helper_modules(
    task: Task, script: Entry, entries: Sequence[Entry]
) -> dict[str, dict[str, Entry]]:
    """Return the modules that `script` could import, as {top-level name: {lab path: entry}}."""
    import_roots = {script.parts[:-1]: task.script.split("/")[:-1]}
    if task.is_elective and script.parts[-2:-1] == ("electives",):
        import_roots[script.parts[:-2]] = []
    reserved_names = {"evallab", *(name.removesuffix(".py") for name in index_scripts(task.lab))}
    modules_by_package: dict[str, dict[str, Entry]] = {}
    for (directory, lab_directory), entry in product(import_roots.items(), entries):
        name = normalize_name(entry.name)
        if entry.parts[: len(directory)] != directory or not name.endswith(".py"):
            continue
        module = (*entry.parts[len(directory) : -1], name.removesuffix(".py"))
        if (
            module[0] not in reserved_names
            and len(module) <= MAX_MODULE_DEPTH
            and all(part.isidentifier() and len(part) <= MAX_MODULE_NAME_LENGTH for part in module)
        ):
            relative_path = "/".join([*lab_directory, *module]) + ".py"
            modules_by_package.setdefault(module[0], {})[relative_path] = entry
    return modules_by_package


def _expand_zips(entries: Sequence[Entry], exit_stack: ExitStack, notes: list[str]) -> list[Entry]:
    """Return the entries with each zip replaced by its contents, the oldest first."""
    pending, expanded, zip_count = list(entries), [], 0
    while pending:
        entry = pending.pop()
        copy_match = COPY_SUFFIX.search(entry.name)
        copy_number = int(copy_match[1] or copy_match[2]) if copy_match else 0
        entry = replace(entry, version_key=(*entry.version_key, copy_number))
        if entry.is_directory or not entry.name.lower().endswith(".zip"):
            expanded.append(entry)
        elif (zip_count := zip_count + 1) > MAX_NESTED_ZIPS:
            notes.append(f"Only {MAX_NESTED_ZIPS} of the zips were opened.")
        else:
            try:
                pending += [
                    replace(
                        nested_entry,
                        parts=entry.parts + nested_entry.parts,
                        version_key=entry.version_key + nested_entry.version_key,
                    )
                    for nested_entry in open_nested_zip(entry, exit_stack)
                ]
            except READ_ERRORS as error:
                notes.append(f"{entry} was refused: {format_read_error(error)}.")
    return sorted(expanded, key=lambda entry: (entry.version_key, -len(entry.parts), entry.parts))
