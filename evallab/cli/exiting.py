"""Convert a command's result or exception into an exit status and a message."""

import errno
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn
lazy import signal
lazy import subprocess

from evallab.cli.parser import format_flag
from evallab.errors import LabError
from evallab.parameters import PARAMETER_FORMATTER
from evallab.text import escape_control_characters

# A shell reports 128 plus the signal's number.
SIGINT_EXIT_STATUS = 130
SIGPIPE_EXIT_STATUS = 141


def exit_with(command: Callable[[], int]) -> NoReturn:
    """Call `command`, and exit with its status. A user's error prints no traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # for consoles with a legacy code page
    status: int | str
    try:
        with PARAMETER_FORMATTER.set(format_flag):
            status = command()
        sys.stdout.flush()
    except LabError as error:
        status = escape_control_characters(str(error))
    except ModuleNotFoundError as error:
        status = format_missing_library(error.name)
    except OSError as error:
        filename = error.filename2 or error.filename or "a file"
        status = escape_control_characters(f"Cannot use {filename}: {error.strerror or error}.")
        if is_broken_pipe(error):  # the reader closed it, as `| head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            status = SIGPIPE_EXIT_STATUS
    except KeyboardInterrupt:
        print("\nStopped.", file=sys.stderr)
        status = SIGINT_EXIT_STATUS
    gc.freeze()  # skips the garbage collection of the libraries' objects at shutdown
    sys.exit(status)


def is_broken_pipe(error: OSError) -> bool:
    """Return whether a write to a closed pipe raised `error`. Windows reports that as EINVAL."""
    is_invalid_write = error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and is_invalid_write)


def format_missing_library(name: str | None) -> str:
    return (
        f"The library {name} is not installed for this Python.\n"
        "In the lab's directory, run: python3 -m pip install -r requirements.txt"
    )


def run_in_foreground(command: Sequence[str], cwd: Path | None = None) -> int:
    """Run `command`, and leave Ctrl-C to it: `subprocess.call` would kill it during cleanup."""
    # A handler, because the child would inherit SIG_IGN.
    previous_handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.call(command, cwd=cwd)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
