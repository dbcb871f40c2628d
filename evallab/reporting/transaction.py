"""Replace several files of a directory together: a reader finds old files or new, never both.

1. Write the commit file, then the new files, into a staging directory.
2. Move the old files into the staging directory.
3. Move the commit file out of it. This one rename decides the outcome.
4. Move the new files out of it.

`finish_transaction` undoes step 2 or completes step 4. It runs after any exception, and at the
start of the next transaction if the process was killed.
"""

import contextlib
import os
import shutil
import signal
import stat
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

STAGING_DIRECTORY_NAME = ".evallab-staging"
LOCK_POLL_SECONDS, MAX_LOCK_DENIALS = 0.05, 20
DEFERRED_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


@contextlib.contextmanager
def open_transaction(directory: Path) -> Iterator[None]:
    """Lock the existing `directory` against other runs, and defer signals, until the block ends."""
    with _lock_directory(directory), _defer_signals():
        finish_transaction(directory)
        try:
            yield
        finally:
            finish_transaction(directory)


def commit_files(
    directory: Path,
    files: Mapping[str, bytes | Path],
    removed_names: Iterable[str],
    commit_file: tuple[str, bytes],
) -> None:
    """Do steps 1 to 3, inside `open_transaction`. A Path in `files` is copied."""
    staging, (commit_name, commit_content) = directory / STAGING_DIRECTORY_NAME, commit_file
    staging.mkdir()
    (staging / "commit").write_bytes(commit_content)
    for name, content in files.items():
        path = staging / "new" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.read_bytes() if isinstance(content, Path) else content)
    for name in removed_names:
        move_file(directory / name, staging / "old" / name)
    (staging / "commit").replace(directory / commit_name)


def finish_transaction(directory: Path) -> None:
    staging = directory / STAGING_DIRECTORY_NAME
    if not staging.is_dir():
        return
    is_committed = not (staging / "commit").exists()
    source = staging / ("new" if is_committed else "old")
    for path in sorted(source.rglob("*")):
        destination = directory / path.relative_to(source)
        if not path.is_dir() and not os.path.lexists(destination):
            move_file(path, destination)
    # The commit file goes last: without it, the files left in new/ would count as committed.
    shutil.rmtree(staging / "new", ignore_errors=True)
    shutil.rmtree(staging, onexc=_remove_read_only)


def _remove_read_only(function: object, path: str, error: BaseException) -> None:
    """Windows moves a read-only file, but does not delete it."""
    if function is not os.unlink:
        raise error
    Path(path).chmod(stat.S_IWRITE)
    Path(path).unlink()


def move_file(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    source.move(destination)


@contextlib.contextmanager
def _defer_signals() -> Iterator[None]:
    numbers = [getattr(signal, name) for name in DEFERRED_SIGNALS if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        numbers = []  # only the main thread can set a handler
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in numbers
        if signal.getsignal(number) is not None  # None: set outside Python, so not restorable
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in received:
            signal.raise_signal(number)


def create_lock_file(path: Path, flags: int) -> int:
    """Wait until `path` can be created, and return its descriptor."""
    denial_count = 0
    while True:
        try:
            return os.open(path, os.O_CREAT | os.O_EXCL | flags)
        except FileExistsError:
            denial_count = 0
            # Windows denies this open while the file has a holder. A power failure leaves none.
            with contextlib.suppress(OSError):
                path.open("rb").close()
                path.unlink()
        except PermissionError:  # Windows also raises it while the last holder's file is deleted
            if (denial_count := denial_count + 1) > MAX_LOCK_DENIALS:
                raise
        time.sleep(LOCK_POLL_SECONDS)


@contextlib.contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Hold a lock that the operating system releases if the process dies."""
    with contextlib.ExitStack() as stack:
        if sys.platform == "win32":
            stack.callback(os.close, create_lock_file(directory / ".evallab-lock", os.O_TEMPORARY))
        else:
            import fcntl

            descriptor = os.open(directory, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            with contextlib.suppress(OSError):  # some network file systems have no locks
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
