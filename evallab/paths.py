"""Locate a lab and its files, and replace a file safely."""

import os
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).resolve().parent
PIPELINE_SCRIPT = "evaluation_pipeline.py"


def find_lab(start: Path) -> Path | None:
    """Return the lab that contains the file or directory `start`, or None."""
    start = start.resolve()
    for directory in (start, *start.parents):
        if (directory / "solution" / PIPELINE_SCRIPT).is_file() and (
            directory / "lab.py"
        ).is_file():
            return directory
    return None


def get_bundled_lab() -> Path:
    """Return the lab that came with this package: the checkout, or the wheel's copy of it."""
    wheel_copy = PACKAGE_DIRECTORY.parent / "evallab_lab"
    return wheel_copy if wheel_copy.is_dir() else PACKAGE_DIRECTORY.parent


def format_relative_path(path: Path) -> str:
    """Return `path` relative to the working directory, or unchanged if it is outside it."""
    cwd = Path.cwd()
    return str(path.relative_to(cwd) if path.is_relative_to(cwd) else path)


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Create or replace one file, so that a failure leaves the old content. The umask applies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        temporary_path.touch(mode)
        temporary_path.write_bytes(content)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
