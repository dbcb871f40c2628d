"""A worker's main function, which enforces a check's limits on time, memory, output and files."""

import builtins
import faulthandler
import gc
import io
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn
lazy import shutil
lazy import tempfile

import psutil

from evallab.coach.channel import MEMORY_LIMIT_BYTES, Assignment, Channel
from evallab.coach.failures import Failure, locate_failure
from evallab.coach.imports import preload_imports
from evallab.coach.session import Session, encode_failure
from evallab.coach.verdict import FailureKind, format_timeout_message

OUTPUT_LIMIT_BYTES = 20_000_000  # far more than debug prints in every loop of a correct answer
_STREAMS: list[io.TextIOWrapper] = []  # keeps them open if the learner's code replaces them


def serve_standard_streams() -> NoReturn:
    """Be a spawned worker, whose channel is its stdin and stdout."""
    # Ctrl-C reaches each process of the console, and must not become the learner's exception.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    serve_check(Channel.from_descriptors(os.dup(0), os.dup(1)))


def serve_check(channel: Channel) -> NoReturn:
    """Run the judge's calls on one script, and exit when the judge closes `channel`."""
    original_exit, channel_lock = os._exit, threading.RLock()

    def fetch_code(request: bytes) -> bytes:
        with channel_lock:
            channel.send(request)
            return channel.receive()

    def send_and_exit(failure: Failure) -> NoReturn:
        channel_lock.acquire()
        channel.send(encode_failure(failure))
        original_exit(0)

    try:
        _redirect_standard_descriptors()
        preload_imports(pickle.loads(channel.receive()))
        assignment = _copy_if_requested(pickle.loads(channel.receive()))
        source = assignment.path.read_bytes()
        # Before the timeout starts: on a slow disk, scikit-learn's import alone could exceed it.
        preload_imports(assignment.imports.library_imports)
        gc.freeze()  # or the first collection in a fork copies every page
        _install_limits(assignment, send_and_exit)
        with Session(assignment, source, fetch_code) as session:
            reply = session.load_script()
            while True:
                with channel_lock:
                    channel.send(reply)
                reply = session.run_call(channel.receive())
    finally:
        original_exit(0)


def _redirect_standard_descriptors() -> None:
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null_descriptor, descriptor)


def _copy_if_requested(assignment: Assignment) -> Assignment:
    """Copy `copied_directory` into the working directory, and enter the copy."""
    if (original := assignment.copied_directory) is None:
        return assignment
    copy = shutil.copytree(original, Path(tempfile.mkdtemp(dir=Path.cwd()), "lab"))
    (copy / "output").mkdir(exist_ok=True)
    os.chdir(copy)
    path, *directories = (
        copy / each.relative_to(original)
        for each in (assignment.path, *assignment.import_directories)
    )
    return assignment._replace(path=path, import_directories=directories)


def _install_limits(assignment: Assignment, send_and_exit: Callable[[Failure], NoReturn]) -> None:
    timeout_seconds, main_thread_id = assignment.timeout_seconds, threading.get_ident()
    hidden_prefixes = tuple(
        f"{os.path.realpath(directory)}{os.sep}" for directory in assignment.hidden_directories
    )

    def abort_check(kind: FailureKind, message: str) -> NoReturn:
        # Not an exception, which the learner's `except:` could catch.
        frames = traceback.walk_stack(sys._current_frames()[main_thread_id])
        send_and_exit(locate_failure(Failure(kind, message), assignment.path, frames))

    def reject_hidden_files(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        if os.path.realpath(os.fsdecode(arguments[0])).startswith(hidden_prefixes):
            message = "Your code reads the reference or the checks. Compute the result yourself."
            abort_check(FailureKind.USES_REFERENCE, message)

    class LimitedOutput(io.FileIO):
        byte_count = 0

        def write(self, data: Any) -> int:
            self.byte_count += len(data)
            if self.byte_count > OUTPUT_LIMIT_BYTES:
                message = "Your code prints without end. Does a loop never stop?"
                abort_check(FailureKind.OUTPUT_LIMIT, message)
            return len(data)

    def reject_input(*_: object) -> NoReturn:
        message = "Your code calls input(), but nobody types during a check."
        abort_check(FailureKind.READS_INPUT, message)

    def reject_exit(*_: object) -> NoReturn:
        message = "Your code ends the whole program with os._exit(). Use `return` instead."
        abort_check(FailureKind.EXIT, message)

    def enforce_limits() -> None:
        deadline = time.monotonic() + timeout_seconds
        while time.monotonic() < deadline:
            time.sleep(0.05)
            if process.memory_info().rss > initial_memory.rss + assignment.memory_limit_bytes:
                limit = f"{assignment.memory_limit_bytes / 2**30:g} GB"
                message = f"Your code used over {limit} of memory. Does a list never stop growing?"
                abort_check(FailureKind.MEMORY_LIMIT, message)
        abort_check(FailureKind.TIMEOUT, format_timeout_message(timeout_seconds))

    process = psutil.Process()
    initial_memory = process.memory_info()
    if sys.platform == "linux":  # one huge array would be filled before the next poll of memory
        hard_limit = process.rlimit(psutil.RLIMIT_AS)[1]
        if (
            hard_limit == psutil.RLIM_INFINITY
            or hard_limit > initial_memory.vms + 3 * MEMORY_LIMIT_BYTES
        ):
            process.rlimit(
                psutil.RLIMIT_AS, (initial_memory.vms + 3 * MEMORY_LIMIT_BYTES, hard_limit)
            )
    # Real streams, with `buffer` and `reconfigure`.
    _STREAMS[:] = [
        io.TextIOWrapper(
            io.BufferedWriter(LimitedOutput(descriptor, "w", closefd=False)), "utf-8", "replace"
        )
        for descriptor in (1, 2)
    ]
    sys.stdout, sys.stderr = _STREAMS
    builtins.input, os._exit = reject_input, reject_exit  # type: ignore[assignment]
    os.environ.update(PYTHONBREAKPOINT="0", MPLBACKEND="agg")
    sys.breakpointhook = sys.__breakpointhook__
    if "matplotlib" in sys.modules:
        sys.modules["matplotlib"].use("agg")  # so that plt.show() does nothing
    warnings.simplefilter("ignore")
    threading.Thread(target=enforce_limits, daemon=True).start()
    # For a computation that never releases the GIL, such as 9**9**9.
    faulthandler.dump_traceback_later(timeout_seconds + 1, exit=True, file=2)
    if hidden_prefixes:
        sys.addaudithook(reject_hidden_files)
