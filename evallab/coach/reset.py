"""Restore starters and empty gaps. A script is backed up before it is replaced."""

import codecs
import itertools
from pathlib import Path

from evallab.coach.source import (
    PARSE_ERRORS,
    find_marked_gaps,
    generate_starter,
    get_line_span,
    is_empty_gap,
    parse_functions,
    read_source,
)
from evallab.coach.tasks import Task, list_tasks, read_gap_numbers
from evallab.paths import format_relative_path


def build_starter(task: Task) -> bytes:
    return generate_starter(read_source(task.solution)).encode()


def list_stale_starters(lab: Path) -> list[Task]:
    """Return one task for each script that is missing or differs from its generated starter."""
    return [
        task
        for task in {task.script: task for task in list_tasks(lab)}.values()
        if not task.path.exists()
        or task.path.read_bytes().replace(b"\r\n", b"\n") != build_starter(task)
    ]


def has_filled_gap(task: Task) -> bool:
    """Return whether any gap in the task's script has code. A script that does not parse may."""
    if not task.path.exists():
        return False
    source = task.path.read_bytes()
    try:
        functions = parse_functions(source)
    except PARSE_ERRORS:
        return True
    # A learner may have removed a gap's decorator, or renamed the gap.
    gaps = [functions[name] for name in read_gap_numbers(task.solution) if name in functions]
    gaps += [function for function, _ in find_marked_gaps(source)]
    return not all(map(is_empty_gap, gaps))


def clear_gaps(task: Task) -> bytes:
    """Return the learner's script with this task's gaps as in the starter, and no other change."""
    source, starter = task.path.read_bytes(), build_starter(task)
    newline = b"\r\n" if b"\r\n" in source else b"\n"
    bom = codecs.BOM_UTF8 if source.startswith(codecs.BOM_UTF8) else b""
    source = source.removeprefix(bom)
    for gap in task.gaps:
        starter_span = get_line_span(parse_functions(starter)[gap])
        gap_lines = [line + newline for line in starter.splitlines()[starter_span]]
        lines, functions = source.splitlines(keepends=True), parse_functions(source)
        if gap in functions:
            lines[get_line_span(functions[gap])] = gap_lines
        elif "main" in functions:  # the gap was deleted or renamed
            index = get_line_span(functions["main"]).start
            lines[index:index] = [*gap_lines, newline * 2]
        else:
            lines += [newline * 2, *gap_lines]
        source = b"".join(lines)
    return bom + source


def replace_script(task: Task, content: bytes) -> bool:
    """Write the task's script, after backing up one that differs. Return whether it changed."""
    if task.path.exists():
        if task.path.read_bytes() == content:
            return False
        backup = back_up_file(task.lab, task.path)
        print(f"Saved your {task.script} as {format_relative_path(backup)}.")
    task.path.parent.mkdir(exist_ok=True)
    task.path.write_bytes(content)
    return True


def back_up_file(lab: Path, path: Path) -> Path:
    """Copy `path` to backups/STEM-N.SUFFIX, with the lowest unused N, and return the copy."""
    return write_backup(lab, path, path.read_bytes())


def write_backup(lab: Path, path: Path, content: bytes) -> Path:
    """Write `content` to a new backup that is named after `path`, and return the backup."""
    backup_directory = lab / "backups"
    backup_directory.mkdir(exist_ok=True)
    candidates = (backup_directory / f"{path.stem}-{n}{path.suffix}" for n in itertools.count(1))
    backup = next(candidate for candidate in candidates if not candidate.exists())
    with backup.open("xb") as file:
        file.write(content)
    return backup
