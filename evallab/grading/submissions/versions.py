"""Select the copy of a script to grade, when a submission has several, and describe the choice."""

import ast
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from evallab.coach.source import PARSE_ERRORS, is_empty_gap, parse_functions, read_source
from evallab.coach.tasks import Task, list_tasks, read_gap_numbers
from evallab.grading.submissions.entries import (
    READ_ERRORS,
    Entry,
    decode_text,
    is_in_solution_directory,
    read_entry,
)
from evallab.text import join_with_and

# Matches the copy number in data_loader-1.py or lab (2).zip.
COPY_SUFFIX = re.compile(r"(?:-(\d{1,9})| ?\((\d{1,9})\))(?=\.\w+$)")
MAX_COMPARED_VERSIONS, MAX_SEARCHED_MODULES = 50, 500

type Copies = Mapping[str, Sequence[Entry]]  # by `Task.script`, from lowest precedence to highest


@dataclass(frozen=True)
class VersionChoice:
    task: Task
    selected: Entry
    superseded: Sequence[Entry]
    newer_starters: Sequence[Entry]  # passed over, because no gap in them is filled
    renamed: Sequence[Entry]  # passed over, because `selected` has the script's name


@lru_cache(maxsize=4096)  # called for each file and each script
def normalize_name(name: str) -> str:
    return COPY_SUFFIX.sub("", name.removesuffix(".txt"))  # Notepad saves data_loader.py.txt


@cache
def index_scripts(lab: Path) -> dict[str, Task]:
    """Return a task of each script of the lab, by the script's file name."""
    return {_get_file_name(task): task for task in list_tasks(lab)}


def drop_reference_copies(entries: Sequence[Entry], lab: Path) -> list[Entry]:
    """Remove each solution/ that is the lab's own, and keep one that holds the student's work."""
    scripts, paths = index_scripts(lab), {entry.parts for entry in entries}
    directories: dict[tuple[str, ...], list[Entry]] = {}
    for entry in entries:
        if "solution" in entry.parts[:-1]:
            directories.setdefault(entry.parts[: entry.parts.index("solution")], []).append(entry)

    def is_modified(entry: Entry) -> bool:
        reference = read_source(scripts[entry.name].solution)
        return _read_text(entry).splitlines() != reference.splitlines()

    dropped_paths = {
        entry.parts
        for parent, members in directories.items()
        if any((*parent, name) in paths for name in ("lab.py", *scripts))
        or not any(is_modified(each) for each in members if each.name in scripts)
        for entry in members
    }
    return [entry for entry in entries if entry.parts not in dropped_paths]


def index_copies(lab: Path, entries: Sequence[Entry]) -> Copies:
    """Find each script in `entries`, which are sorted from oldest to newest.

    In order of precedence, a copy is outside any directory named Solution, has the script's name,
    and is the newest. A file of another name is a copy if it defines all of the script's gaps.
    """
    scripts = index_scripts(lab)
    modules = [e for e in entries if normalize_name(e.name).lower().endswith(".py")]
    copies: dict[str, list[Entry]] = {task.script: [] for task in scripts.values()}
    for entry in modules[-MAX_SEARCHED_MODULES:]:
        if normalize_name(entry.name) not in scripts and "@task(" in (text := _read_text(entry)):
            for task in scripts.values():
                has_gaps = all(f"def {gap}(" in text for gap in read_gap_numbers(task.solution))
                if has_gaps and not _has_script_name(task, entry):
                    copies[task.script].append(entry)
    scripts_by_key = {name.lower(): task.script for name, task in scripts.items()}
    for entry in modules:
        if script := scripts_by_key.get(normalize_name(entry.name).lower()):
            copies[script].append(entry)
    for each in copies.values():
        each.sort(key=lambda entry: not is_in_solution_directory(entry.parts))
    return copies


def select_version(task: Task, copies: Copies) -> VersionChoice | None:
    """Select the copy of highest precedence that has a filled gap, if any has."""
    if not (candidates := copies[task.script][-MAX_COMPARED_VERSIONS:]):
        return None
    if index := len(candidates) - 1:
        started_indices = (i for i in range(index, -1, -1) if not _is_starter(task, candidates[i]))
        index = next(started_indices, index)
    selected, older = candidates[index], candidates[:index]
    renamed = [
        e for e in older if _has_script_name(task, selected) and not _has_script_name(task, e)
    ]
    superseded = [entry for entry in older if entry not in renamed]
    return VersionChoice(task, selected, superseded, candidates[index + 1 :], renamed)


def describe_choices(choices: Sequence[VersionChoice]) -> list[str]:
    """Return one note for each kind of irregularity, however many scripts it affects."""
    notes = []
    if resubmitted := [choice for choice in choices if choice.superseded]:
        version_count = 1 + max(len(choice.superseded) for choice in resubmitted)
        latest = _format_locations([choice.selected for choice in resubmitted])
        older = _format_locations([entry for choice in resubmitted for entry in choice.superseded])
        subject = f"{len(resubmitted)} scripts have up to"
        subject = subject if resubmitted[1:] else f"{resubmitted[0].task.script} has"
        notes.append(
            f"{subject} {version_count} versions. The latest, {latest}, was graded, "
            f"and not {older}."
        )
    if starters := [entry for choice in choices for entry in choice.newer_starters]:
        notes.append(f"Not graded, as no gap in it is filled: {_format_locations(starters)}.")
    if in_solution := [c.selected for c in choices if is_in_solution_directory(c.selected.parts)]:
        notes.append(f"Graded {_format_locations(in_solution)}, the only copy of the work.")
    for choice in choices:
        script = choice.task.script
        if choice.renamed:
            ignored = join_with_and(choice.renamed[-5:])
            notes.append(f"Not graded, as {script} is there too: {ignored}.")
        if not choice.superseded and choice.selected.name != _get_file_name(choice.task):
            notes.append(f"{script} was renamed: {choice.selected} was graded instead.")
    return notes


def _format_locations(entries: Sequence[Entry]) -> str:
    """Name one file by its path, and several by the directories or zips that hold them."""
    if len(entries) == 1:
        return str(entries[0])
    locations = (
        "/".join(entry.parts[:-1]).removesuffix("/electives") or entry.name for entry in entries
    )
    return join_with_and(list(dict.fromkeys(locations))[-7:])


def _read_text(entry: Entry) -> str:
    with suppress(*READ_ERRORS):  # reported if the entry is selected
        return decode_text(read_entry(entry))
    return ""


def _is_starter(task: Task, entry: Entry) -> bool:
    with suppress(*PARSE_ERRORS):
        functions = parse_functions(_read_text(entry))
        # A dropped task's gaps are provided with their code, and without @task.
        reference = parse_functions(task.solution.read_bytes())
        return all(
            is_empty_gap(function := functions.get(gap))
            or (function is not None and _is_provided(function, reference[gap]))
            for gap in read_gap_numbers(task.solution)
        )
    return False


def _is_provided(function: ast.FunctionDef, reference: ast.FunctionDef) -> bool:
    actual, expected = ([*map(ast.dump, each.body)] for each in (function, reference))
    return actual == expected and len(function.decorator_list) < len(reference.decorator_list)


def _get_file_name(task: Task) -> str:
    return task.script.rpartition("/")[2]


def _has_script_name(task: Task, entry: Entry) -> bool:
    return normalize_name(entry.name).lower() == _get_file_name(task).lower()
