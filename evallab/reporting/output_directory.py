"""Write results without losing a user's file.

A manifest in the directory records the SHA-256 digest of each file that evallab wrote. A file is
replaced or removed only while it still has that digest.
"""

import contextlib
import errno
import hashlib
import itertools
import json
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from evallab.errors import LabError
from evallab.parameters import format_parameter
from evallab.paths import format_relative_path
from evallab.reporting.transaction import commit_files, move_file, open_transaction
from evallab.text import join_with_and

MANIFEST_NAME = ".evallab-manifest.json"
BACKUP_DIRECTORY_NAME = "backups"


class ManifestEntry(NamedTuple):
    sha256: str
    writer: str


@dataclass(frozen=True)
class OutputDirectory:
    """A directory as one writer uses it. A name is a relative path with forward slashes.

    Attributes
    ----------
    path : Path
        The directory. `write_files` creates it.
    writer : str
        Identifies a set of files, such as "report". A write removes the files of the same
        writer's previous write that it does not replace.
    input_paths : collection of Path
        The files that this run read. They are never replaced, removed or moved.
    backup_names : collection of str
        Files to move into backups/N/, instead of raising an error, unless the manifest shows
        them to be unchanged. Version 1 wrote no manifest, so its files belong here.
    forced_backup_names : collection of str
        Those of `backup_names` to move even if they are unchanged.
    """

    path: Path
    writer: str
    input_paths: Collection[Path] = ()
    backup_names: Collection[str] = ()
    forced_backup_names: Collection[str] = ()

    def check_writable(self, names: Iterable[str]) -> None:
        """Raise LabError or OSError if `write_files` would fail for `names`. Call it early."""
        ancestor = next(filter(os.path.lexists, (self.path, *self.path.parents)), None)
        if ancestor is None:  # on Windows, a drive or a share that is not connected
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self.path))
        if not ancestor.is_dir():
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), str(ancestor))
        if not os.access(ancestor, os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(ancestor))
        if ancestor == self.path:
            with open_transaction(self.path):
                self._check_conflicts(names, read_manifest(self.path))

    def write_files(self, files: Mapping[str, bytes | Path]) -> Path | None:
        """Write all of `files` or none. Return the backup directory, if one was needed."""
        self.path.mkdir(parents=True, exist_ok=True)
        digests = {name: _compute_digest(content) for name, content in files.items()}
        with open_transaction(self.path):
            manifest = read_manifest(self.path)
            # Nothing is lost by adopting a file that already has the new content.
            entries = {name: ManifestEntry(digest, self.writer) for name, digest in digests.items()}
            manifest |= {
                name: entry for name, entry in entries.items() if self._has_digest(name, entry)
            }
            self._check_conflicts(files, manifest)
            previous = [name for name, entry in manifest.items() if entry.writer == self.writer]
            present = [
                name
                for name in dict.fromkeys([*files, *previous, *self.backup_names])
                if os.path.lexists(self.path / name) and not self._is_input(name)
            ]
            removed = [
                name
                for name in present
                if name not in self.forced_backup_names
                and self._has_digest(name, manifest.get(name))
            ]
            backed_up = [n for n in present if n in self.backup_names and n not in removed]
            vacated = {*removed, *backed_up}
            retained = {
                name: entry
                for name, entry in manifest.items()
                if name not in vacated and (self.path / name).exists()
            }
            backup_directory = self._create_backup_directory(backed_up) if backed_up else None
            encoded = _encode_manifest(retained | entries)
            with contextlib.ExitStack() as rollback:
                if backup_directory:
                    rollback.callback(_remove_empty_directories, backup_directory)
                    for name in backed_up:
                        move_file(self.path / name, backup_directory / name)
                        rollback.callback(move_file, backup_directory / name, self.path / name)
                commit_files(self.path, files, removed, (MANIFEST_NAME, encoded))
                rollback.pop_all()
        return backup_directory

    def list_unchanged_files(self) -> list[str]:
        """Return this writer's files that nobody has changed since it wrote them."""
        return [
            name
            for name, entry in read_manifest(self.path).items()
            if entry.writer == self.writer and self._has_digest(name, entry)
        ]

    def _check_conflicts(self, names: Iterable[str], manifest: Mapping[str, ManifestEntry]) -> None:
        conflicts = []
        for name in names:
            path = self.path / name
            if path.parent.exists() and not path.parent.is_dir():
                conflicts.append(f"{format_relative_path(path.parent)} (not a directory)")
            elif not os.path.lexists(path):
                continue
            elif self._is_input(name):
                conflicts.append(f"{format_relative_path(path)} (an input of this run)")
            elif self._has_digest(name, manifest.get(name)):
                path.open("ab").close()  # fails if it is read-only, or locked by a spreadsheet
            elif name not in self.backup_names:
                cause = "changed since evallab wrote it" if name in manifest else "not evallab's"
                conflicts.append(f"{format_relative_path(path)} ({cause})")
        if conflicts:
            is_single = len(conflicts) == 1
            shown = conflicts if len(conflicts) <= 4 else [*conflicts[:3], "others"]
            raise LabError(
                f"The results would overwrite your file{'' if is_single else 's'} "
                f"{join_with_and(shown)}.\nMove {'it' if is_single else 'them'}, or choose "
                f"another directory with {format_parameter('directory')}."
            )

    def _has_digest(self, name: str, entry: ManifestEntry | None) -> bool:
        path = self.path / name
        if entry is None or not path.is_file(follow_symlinks=False):
            return False
        return _compute_digest(path) == entry.sha256

    def _is_input(self, name: str) -> bool:
        path = self.path / name
        return path.exists() and any(p.exists() and path.samefile(p) for p in self.input_paths)

    def _create_backup_directory(self, names: Collection[str]) -> Path:
        paths = (self.path / BACKUP_DIRECTORY_NAME / str(index) for index in itertools.count(1))
        path = next(path for path in paths if not any(os.path.lexists(path / n) for n in names))
        path.mkdir(parents=True, exist_ok=True)
        return path


def read_manifest(directory: Path) -> dict[str, ManifestEntry]:
    """Return the entries by file name; none if the manifest is missing or damaged."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        entries = json.loads((directory / MANIFEST_NAME).read_bytes())["files"]
        return {
            name: ManifestEntry(**entry)
            for name, entry in entries.items()
            if not Path(name).anchor and ".." not in Path(name).parts
        }
    return {}


def describe_backup(backup_directory: Path) -> str:
    return (
        f"Moved earlier files to {format_relative_path(backup_directory)}, "
        "in case they hold changes of yours."
    )


def _encode_manifest(entries: Mapping[str, ManifestEntry]) -> bytes:
    files = {name: entries[name]._asdict() for name in sorted(entries)}
    return json.dumps({"format_version": 1, "files": files}, indent=1).encode() + b"\n"


def _compute_digest(content: bytes | Path) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _remove_empty_directories(backup_directory: Path) -> None:
    paths = sorted(backup_directory.rglob("*/"), reverse=True)
    for path in (*paths, backup_directory, backup_directory.parent):
        with contextlib.suppress(OSError):
            path.rmdir()
