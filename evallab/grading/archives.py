"""Build zips, and recognize one that an earlier run wrote."""

import io
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo


def build_zip[Name: (str, ZipInfo)](files: Mapping[Name, bytes], comment: bytes = b"") -> bytes:
    """Return a zip of `files`. A member that is named by a string gets the current time."""
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.comment = comment
        for name, content in files.items():
            archive.writestr(name, content, ZIP_DEFLATED)
    return buffer.getvalue()


def is_replaceable(path: Path, is_own_archive: Callable[[ZipFile], bool]) -> bool:
    """Return whether nothing exists at `path`, or a zip for which `is_own_archive` holds."""
    try:
        with ZipFile(path) as archive:
            return is_own_archive(archive)
    except OSError, BadZipFile:
        return not os.path.lexists(path)
