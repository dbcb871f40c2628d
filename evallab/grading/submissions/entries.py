"""List and read files in directories and zips, without extracting or following symlinks."""

import contextlib
import os
import re
import stat
import tempfile
import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from evallab.errors import LabError

MAX_SCRIPT_BYTES = 2**20
MAX_ZIP_BYTES = 400 * 2**20  # large enough for a zip that includes .venv
MAX_ZIP_ENTRIES = 100_000
MAX_DIRECTORY_DEPTH = 20
CHUNK_BYTES = 2**20
HIDDEN_NAME = re.compile(r"\.[^.]")
IGNORED_NAMES = {"__macosx", "__pycache__", "site-packages"}
EXCLUDED_DIRECTORIES = {"backups", "venv", "env"}  # within one submission
READ_ERRORS = (OSError, ValueError, RuntimeError, EOFError, BadZipFile, zlib.error)


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    parts: tuple[str, ...]
    mode: int
    size: int
    version_key: tuple[float, ...]  # a later version compares greater
    source: str | tuple[ZipFile, ZipInfo]

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def is_directory(self) -> bool:
        return stat.S_ISDIR(self.mode)

    def __str__(self) -> str:
        return "/".join(self.parts)


def is_ignored(parts: Sequence[str]) -> bool:
    return any(HIDDEN_NAME.match(part) or part.lower() in IGNORED_NAMES for part in parts)


def is_excluded(parts: Sequence[str]) -> bool:
    """Return whether a path in a submission is never graded.

    A path traversal is not excluded, so that `validate_zip_entries` rejects it.
    """
    is_in_excluded_directory = any(part.lower() in EXCLUDED_DIRECTORIES for part in parts)
    return is_in_excluded_directory and not is_path_traversal(parts)


def is_in_solution_directory(parts: Sequence[str]) -> bool:
    return any(part.lower() == "solution" for part in parts[:-1])


def iter_directory_entries(
    directory: Path, excluded_directory: Path, parent_parts: tuple[str, ...] = ()
) -> Iterator[Entry]:
    for path in sorted(directory.iterdir()):
        yield from iter_path_entries(path, excluded_directory, parent_parts)


def iter_path_entries(
    path: Path, excluded_directory: Path, parent_parts: tuple[str, ...] = ()
) -> Iterator[Entry]:
    """Yield the entry of `path`, and then those below it."""
    name = path.name
    is_package = name == "evallab" and os.path.lexists(path / "__init__.py")
    is_virtualenv = name.lower() in EXCLUDED_DIRECTORIES and os.path.lexists(path / "pyvenv.cfg")
    if is_package or is_virtualenv or path == excluded_directory or is_ignored([name]):
        return
    parts, metadata = (*parent_parts, name), path.lstat()
    yield Entry(parts, metadata.st_mode, metadata.st_size, (metadata.st_mtime // 1,), str(path))
    if stat.S_ISDIR(metadata.st_mode) and len(parts) < MAX_DIRECTORY_DEPTH:
        with contextlib.suppress(OSError):  # reported later, as missing scripts
            yield from iter_directory_entries(path, excluded_directory, parts)


def iter_zip_entries(archive: ZipFile) -> Iterator[Entry]:
    for info in archive.infolist():
        name = info.filename.replace("\\", "/")
        if not info.flag_bits & 0x800:  # macOS writes UTF-8 without setting the UTF-8 flag
            with contextlib.suppress(UnicodeError):
                name = name.encode("cp437").decode()
        parts = tuple(part for part in name.rstrip("/").split("/") if part != ".")
        mode = stat.S_IFDIR if name.endswith("/") else stat.S_IFREG
        if stat.S_ISLNK(info.external_attr >> 16):
            mode = stat.S_IFLNK
        if parts and (is_path_traversal(parts) or not is_ignored(parts)):
            modified_time = time.mktime((*info.date_time, 0, 0, -1))
            yield Entry(parts, mode, info.file_size, (modified_time,), (archive, info))


def is_path_traversal(parts: Sequence[str]) -> bool:
    return ".." in parts or bool(re.fullmatch(r"|[A-Za-z]:", parts[0]))


def validate_zip_entries(entries: Sequence[Entry]) -> None:
    """Raise LabError on a path traversal, a symlink or a total size above MAX_ZIP_BYTES."""
    for entry in entries:
        if is_path_traversal(entry.parts):
            raise LabError(f"the path {entry} leads out of the zip")
        if stat.S_ISLNK(entry.mode):
            raise LabError(f"{entry} is a symbolic link")
    if sum(entry.size for entry in entries) > MAX_ZIP_BYTES:
        raise LabError(f"it unpacks to over {MAX_ZIP_BYTES >> 20} MB")


def _open_entry(entry: Entry, max_bytes: int) -> IO[bytes]:
    if not stat.S_ISREG(entry.mode):
        raise LabError("it is a symbolic link, or not a regular file")
    if entry.size > max_bytes:
        raise LabError(f"it is too large, at over {max_bytes >> 20} MB")
    if isinstance(entry.source, str):
        return Path(entry.source).open("rb")
    archive, info = entry.source
    if info.flag_bits & 1:
        raise LabError("it needs a password")
    if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # zipfile cannot bound the others
        raise LabError("its compression method is not deflate")
    return archive.open(info)


def read_entry(entry: Entry, max_bytes: int = MAX_SCRIPT_BYTES) -> bytes:
    with _open_entry(entry, max_bytes) as file:
        return file.read(max_bytes)


def open_nested_zip(entry: Entry, exit_stack: contextlib.ExitStack) -> list[Entry]:
    """Return the entries of a zip, which are readable until `exit_stack` closes."""
    temporary_file = exit_stack.enter_context(tempfile.SpooledTemporaryFile(CHUNK_BYTES))  # noqa: SIM115
    entry_count = 0
    with _open_entry(entry, MAX_ZIP_BYTES) as file:
        while chunk := file.read(CHUNK_BYTES):
            temporary_file.write(chunk)
            entry_count += chunk.count(b"PK\x01\x02")  # before ZipFile allocates records
    if entry_count > MAX_ZIP_ENTRIES:
        raise LabError(f"it holds over {MAX_ZIP_ENTRIES:,} files")
    entries = [
        entry for entry in iter_zip_entries(ZipFile(temporary_file)) if not is_excluded(entry.parts)
    ]
    validate_zip_entries(entries)
    return entries


def decode_text(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace")


def format_read_error(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)[:200].rstrip(".")
