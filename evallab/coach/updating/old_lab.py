"""Read an earlier lab from a directory or a zip file. Nothing in it is written or executed."""

import zipfile
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from evallab.errors import LabError

type Location = Path | zipfile.Path

STATE_DIRECTORY, CASE_DIRECTORY = ".evallab", "case"
MAX_TOTAL_BYTES = 200 * 2**20
MAX_DEPTH = 8
UNCARRIED_NAMES = frozenset(
    {
        "lab.py",
        "evallab",
        "tests",
        "docs",
        "benchmarks",
        "backups",
        "output",
        "dist",
        "submission.zip",
    }
)


@dataclass(frozen=True)
class OldLab:
    files: dict[str, bytes]  # Python files, progress and the case, by relative POSIX path
    skipped: list[str]  # every other file that the lab did not provide


def read_old_lab(path: Path, scripts: Collection[str]) -> OldLab:
    """Read the lab at `path`. Raises LabError unless it has at least one of `scripts`."""
    if not path.exists():
        raise LabError(f"{path} does not exist. Name the old lab's directory or submission.zip.")
    if path.is_dir():
        return _read_files(path, path, scripts)
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_files(zipfile.Path(archive), path, scripts)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise LabError(
            f"{path} is neither a directory nor a readable zip file: {error}."
        ) from error


def _read_files(root: Location, path: Path, scripts: Collection[str]) -> OldLab:
    candidates = [root]
    if not _has_script(root, scripts):  # a zipped or unzipped directory adds one level
        candidates = [child for child in _list_children(root) if _has_script(child, scripts)]
    if len(candidates) != 1:
        raise LabError(
            f"{path} is not a lab: it has no task script, such as {next(iter(scripts))}. "
            "Name the directory that contains the scripts."
        )
    old_lab, remaining_bytes = OldLab({}, []), MAX_TOTAL_BYTES
    for name, location in _iter_files(candidates[0], ()):
        if name.endswith(".py") or name.startswith((f"{STATE_DIRECTORY}/", f"{CASE_DIRECTORY}/")):
            with location.open("rb") as file:
                old_lab.files[name] = file.read(remaining_bytes + 1)
            remaining_bytes -= len(old_lab.files[name])
            if remaining_bytes < 0:
                raise LabError(f"{path} exceeds the limit of {MAX_TOTAL_BYTES >> 20} MB at {name}.")
        else:
            old_lab.skipped.append(name)
    return old_lab


def _has_script(directory: Location, scripts: Collection[str]) -> bool:
    return any((directory / script).is_file() for script in scripts)


def _list_children(directory: Location) -> list[Location]:
    """List a directory, without hidden files or zip entries that could name a path outside it."""
    children: list[Location] = [
        child
        for child in directory.iterdir()
        if (child.name == STATE_DIRECTORY or not child.name.startswith("."))
        and child.name not in ("", "__pycache__", "__MACOSX")
        and not set(child.name) & set("\\:")
    ]
    return sorted(children, key=lambda child: child.name)


def _iter_files(directory: Location, parents: tuple[str, ...]) -> Iterator[tuple[str, Location]]:
    for child in _list_children(directory):
        parts = (*parents, child.name)
        if parts[0] in UNCARRIED_NAMES:
            continue
        if not child.is_dir():
            if child.is_file():
                yield "/".join(parts), child
        elif len(parts) < MAX_DEPTH and not any(
            (child / marker).exists() for marker in ("pyvenv.cfg", "conda-meta", "lab.py")
        ):
            yield from _iter_files(child, parts)
