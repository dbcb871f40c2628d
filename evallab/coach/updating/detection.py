"""Detect version 1 files, whose imports would fail, without executing them."""

import re
from collections.abc import Container, Sequence
from pathlib import Path

lazy from evallab.coach.updating.migration import migrate_file

# Only a file that may name an internal module is parsed, so a current script costs one search.
INTERNAL_IMPORT = re.compile(rb"\bevallab(\.(?!learner\b|evaluate\b)| +(?!import run, task\s))")


def migrate_if_outdated(content: bytes) -> bytes:
    """Return `migrate_file(content)`, without importing the migration for a current script."""
    return migrate_file(content) if INTERNAL_IMPORT.search(content) else content


def find_outdated_file(
    path: Path, directories: Sequence[Path], excluded_names: Container[str] = ()
) -> Path | None:
    """Return a version 1 file among `path` and the modules in `directories` that it imports."""
    pending, seen = [path], {path}
    while pending:
        file = pending.pop()
        try:
            content = file.read_bytes()
        except OSError:
            continue
        if migrate_if_outdated(content) != content:
            return file
        names = re.findall(rb"(?m)^[ \t]*(?:from|import) +(\w+)", content)
        modules = {directory / f"{n.decode()}.py" for directory in directories for n in names}
        pending += [
            module for module in sorted(modules - seen) if module.name not in excluded_names
        ]
        seen |= modules
    return None


def format_outdated_message(file: Path) -> str:
    return (
        f"{file.name} was written for version 1 of the lab, and imports modules that have moved.\n"
        "To migrate it and keep your work, run in the lab's directory: python3 lab.py update ."
    )
