"""The two processes of a local check: a judge, and its worker, which runs the learner's code."""

import contextlib
import gc
import json
import multiprocessing
import os
import pickle
import signal
import sys
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Self
lazy import subprocess

lazy import psutil
lazy from threadpoolctl import threadpool_limits

from evallab.coach.channel import Channel
from evallab.coach.imports import COMMON_IMPORTS, preload_imports
from evallab.coach.reference import list_task_imports, load_check
from evallab.coach.tasks import Task
from evallab.coach.verdict import Verdict, describe_stopped_check
from evallab.paths import PACKAGE_DIRECTORY

# Lazy, because they import NumPy.
lazy from evallab.coach.guard import serve_check
lazy from evallab.coach.judge import judge_in_worker, judge_script

CHECK_TIMEOUT_SECONDS = 10.0
IMPORT_TIMEOUT_SECONDS = 60  # for the imports that precede a check's own timeout
DEFAULT_SEED = 0
CHECKER_IMPORTS = ("import evallab.coach.guard", "import evallab.coach.judge")
SPAWN_CODE = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from evallab.coach.guard import serve_standard_streams; serve_standard_streams()"
)
# A fork starts with its parent's imports done. Elsewhere it is unsafe or missing, and a worker
# imports for itself.
START_METHOD = os.environ.get("EVALLAB_START", "fork" if sys.platform == "linux" else "spawn")
SINGLE_THREAD_ENVIRONMENT = frozendict(
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
    # pandas imports pyarrow if it is installed, and its allocator would start a thread.
    JE_ARROW_MALLOC_CONF="background_thread:false",
    MPLBACKEND="agg",
)
# joblib's subprocesses could not import the learner's script or a check's classes.
WORKER_ENVIRONMENT = {**SINGLE_THREAD_ENVIRONMENT, "JOBLIB_MULTIPROCESSING": "0"}

_WARM_TASKS: set[Task] = set()
_SPAWNED_WORKERS: list[subprocess.Popen[bytes]] = []  # a collected Popen warns if still running


def limit_to_one_thread() -> None:
    """Call before importing NumPy: a process cannot fork safely once OpenMP has run threads."""
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)


def warm_up(tasks: Sequence[Task], run_reference: bool = False) -> None:
    """Import what these checks need. `run_reference` also checks solution/, to fill caches."""
    preload_imports([*CHECKER_IMPORTS, *_list_imports(tasks, run_reference)])
    for task in tasks:
        # A fault in the lab's own files is reported by the check that it breaks.
        with contextlib.suppress(Exception):
            load_check(task)
            if run_reference:
                judge_script(task, task.solution, DEFAULT_SEED)
    _WARM_TASKS.update(tasks)
    gc.freeze()  # or each fork's first collection copies every page


def _list_imports(tasks: Sequence[Task], include_common: bool) -> list[str]:
    statements = [*COMMON_IMPORTS] if include_common else []
    for task in tasks:
        with contextlib.suppress(OSError, SyntaxError):  # as in `warm_up`
            statements += list_task_imports(task)
    return list(dict.fromkeys(statements))


def spawn_worker(working_directory: Path | None = None) -> tuple[subprocess.Popen[bytes], Channel]:
    """Start a worker in a new interpreter."""
    search_path = json.dumps([str(PACKAGE_DIRECTORY.parent), *sys.path])
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", SPAWN_CODE, search_path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | WORKER_ENVIRONMENT,
        cwd=working_directory,
    )
    assert process.stdin and process.stdout
    return process, Channel(process.stdout, process.stdin)


def kill_descendants(pid: int) -> int:
    """Kill the descendants of the process `pid`, and return their number."""
    descendants = []
    with contextlib.suppress(psutil.Error):
        descendants = psutil.Process(pid).children(recursive=True)
    for descendant in descendants:
        with contextlib.suppress(psutil.Error):
            descendant.kill()
    return len(descendants)


class Worker:
    """A judge process and its worker. They start at once, and wait for their one check.

    While idle, forked ones check the reference of each of `likely_tasks`. That copies the memory
    pages that such a check writes to, which is otherwise half of its time.
    """

    def __init__(
        self, preloaded_tasks: Sequence[Task] = (), likely_tasks: Sequence[Task] = ()
    ) -> None:
        # A lock that another thread holds during a fork would stay locked in the child.
        self.forked = START_METHOD == "fork" and len(sys._current_frames()) == 1
        context = multiprocessing.get_context("fork" if self.forked else "spawn")
        self.connection, child_connection = context.Pipe()
        self.process = context.Process(  # type: ignore[attr-defined]
            target=_run_judge,
            args=(child_connection, self.connection, preloaded_tasks, likely_tasks, self.forked),
            daemon=True,
        )
        # Otherwise a spawned worker would run the learner's script again, as its main module.
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            self.process.start()
        finally:
            sys.modules["__main__"] = main
        child_connection.close()

    def start_check(
        self,
        task: Task,
        path: Path,
        seed: int = DEFAULT_SEED,
        timeout_seconds: float = CHECK_TIMEOUT_SECONDS,
    ) -> Self:
        self.task, self.timeout_seconds, self.start_time = task, timeout_seconds, time.monotonic()
        with contextlib.suppress(OSError):  # a dead judge is reported by `wait_for_verdict`
            self.connection.send((task, path, seed, timeout_seconds))
        return self

    def is_done(self, wait_seconds: float = 0) -> bool:
        """Wait up to `wait_seconds`, and return whether `wait_for_verdict` would not block."""
        # The worker enforces the timeout. This later deadline is for one that is unresponsive.
        deadline = self.start_time + self.timeout_seconds + IMPORT_TIMEOUT_SECONDS
        remaining = deadline - time.monotonic()
        try:
            ready = self.connection.poll(max(0, min(wait_seconds, remaining)))
        except OSError:  # on Windows, a dead process's pipe raises BrokenPipeError
            return True
        return ready or remaining <= wait_seconds

    def wait_for_verdict(self) -> Verdict:
        """Wait for the verdict, and end the process."""
        with contextlib.closing(self), contextlib.suppress(EOFError, OSError, ValueError):
            self.is_done(wait_seconds=float("inf"))
            if self.connection.poll():
                data = json.loads(self.connection.recv_bytes(100_000))
                return Verdict.from_json(self.task.number, data)
        elapsed_seconds = time.monotonic() - self.start_time
        return Verdict.from_failure(
            self.task, *describe_stopped_check(elapsed_seconds, self.timeout_seconds)
        )

    def close(self) -> None:
        if sys.platform == "win32":  # which has no process groups to signal
            kill_descendants(self.process.pid)
        else:
            with contextlib.suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)  # with its descendants
        self.process.kill()
        self.connection.close()


def _run_judge(
    connection: Connection,
    parent_connection: Connection,
    preloaded_tasks: Sequence[Task],
    likely_tasks: Sequence[Task],
    forked: bool,
) -> None:
    parent_connection.close()  # so that recv raises EOFError if the parent dies
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.setsid()
    if "numpy" in sys.modules and os.environ.get("OMP_NUM_THREADS") != "1":
        threadpool_limits(1)
    limit_to_one_thread()
    # An idle judge starts its worker now, so that a check need not wait for that.
    channel = None
    if preloaded_tasks:
        channel = _start_worker(preloaded_tasks, connection, forked, True, likely_tasks)
    try:
        task, path, seed, timeout_seconds = connection.recv()
        channel = channel or _start_worker([task], connection, forked, False)
        verdict = judge_in_worker(task, path, seed, channel.exchange, timeout_seconds)
        connection.send_bytes(json.dumps(verdict.to_json()).encode())
    finally:
        os._exit(0)  # which closes the channel, and so ends the worker


def _start_worker(
    tasks: Sequence[Task],
    connection: Connection,
    forked: bool,
    is_idle: bool,
    likely_tasks: Sequence[Task] = (),
) -> Channel:
    """Start a worker, with the libraries of `tasks` imported in it and in this process."""
    if not forked:
        process, channel = spawn_worker()
        _SPAWNED_WORKERS.append(process)
        channel.send(pickle.dumps(_list_imports(tasks, is_idle)))
        for task in tasks:
            with contextlib.suppress(Exception):  # as in `warm_up`
                load_check(task)
        preload_imports([*CHECKER_IMPORTS, *_list_imports(tasks, False)] if is_idle else ())
        return channel
    if not _WARM_TASKS.issuperset(tasks):
        warm_up(tasks)
    (request_read, request_write), (reply_read, reply_write) = os.pipe(), os.pipe()
    is_worker = os.fork() == 0
    for descriptor in (request_write, reply_read) if is_worker else (request_read, reply_write):
        os.close(descriptor)
    for task in likely_tasks:
        with contextlib.suppress(Exception):  # as in `warm_up`
            judge_script(task, task.solution, DEFAULT_SEED)
    if is_worker:
        connection.close()  # or the learner's code could send a verdict
        serve_check(Channel.from_descriptors(request_read, reply_write))
    channel = Channel.from_descriptors(reply_read, request_write)
    channel.send(pickle.dumps([]))
    return channel
