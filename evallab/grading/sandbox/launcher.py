"""Start and stop the processes that run students' code: a fork server, and a worker per check.

The server is restarted after a timeout, a crash or a state change.
"""

import contextlib
import json
import os
import pickle
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from pathlib import Path
from subprocess import PIPE, Popen
from typing import IO

from evallab.coach import worker
from evallab.coach.channel import Channel
from evallab.coach.reference import list_task_imports
from evallab.coach.tasks import Task
from evallab.errors import LabError
from evallab.grading.sandbox import bubblewrap
from evallab.grading.sandbox.protocol import READY, SandboxState, build_server_arguments
from evallab.paths import PACKAGE_DIRECTORY

STARTUP_TIMEOUT_SECONDS = 300


class WorkerLauncher:
    """One thread starts workers, one at a time. Any thread may call `cancel`.

    `list_imports` returns the import statements that a new server runs.
    """

    def __init__(
        self,
        list_imports: Callable[[], list[str]],
        sandboxed: bool,
        worker_user: str | None,
    ) -> None:
        self.list_imports, self.sandboxed = list_imports, sandboxed
        self.temporary_directory = tempfile.TemporaryDirectory(
            prefix="evallab-", ignore_cleanup_errors=True
        )
        self.staging_directory = Path(self.temporary_directory.name, "staging")
        self.scratch_directory = Path(self.temporary_directory.name, "scratch")
        self.scratch_directory.mkdir()
        self.worker_user = worker_user
        if self.worker_user:
            self.scratch_directory.parent.chmod(0o711)
            shutil.chown(self.scratch_directory, self.worker_user)
        self.process: Popen[bytes] | None = None
        self.control: socket.socket | None = None
        self.uses_server = bool(sandboxed or worker_user or worker.START_METHOD == "fork")
        self.cancelled = False

    def start_worker(self, task: Task) -> Channel:
        return self._fork_worker(task.lab) if self.uses_server else self._spawn_worker(task)

    def wait_for_worker(self) -> SandboxState:
        """Wait until a worker whose channel is closed has ended, and discard an unclean server."""
        reply = self._read_reply() if self.uses_server else b""
        state = SandboxState(reply) if reply in SandboxState else SandboxState.MODIFIED
        if state is not SandboxState.CLEAN:
            self._stop_server()
        return state

    @contextlib.contextmanager
    def enforce_timeout(self, timeout_seconds: float) -> Iterator[None]:
        """Kill the server and its worker when the time is up, which ends any blocked read."""
        timer = threading.Timer(0 if self.cancelled else timeout_seconds, self._kill_server)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
        if self.cancelled:
            raise CancelledError

    def cancel(self) -> None:
        self.cancelled = True
        self._kill_server()

    def close(self) -> None:
        self._stop_server()
        self.temporary_directory.cleanup()

    def _fork_worker(self, lab: Path) -> Channel:
        if self.process is None or self.process.poll() is not None:
            self._start_server(lab)
        assert self.control
        # New pipes for each check, so that no worker can read or leave another's messages.
        (request_read, request_write), (reply_read, reply_write) = os.pipe(), os.pipe()
        with contextlib.suppress(OSError):  # a dead server shows as a closed channel
            socket.send_fds(self.control, [b"\0"], [request_read, reply_write])
        os.close(request_read)
        os.close(reply_write)
        channel = Channel.from_descriptors(reply_read, request_write)
        channel.send(pickle.dumps([]))
        return channel

    def _spawn_worker(self, task: Task) -> Channel:
        self.process, channel = worker.spawn_worker(self.scratch_directory)
        channel.send(pickle.dumps(list_task_imports(task)))
        return channel

    def _start_server(self, lab: Path) -> None:
        self._stop_server()
        self.control, server_control = socket.socketpair()
        with tempfile.TemporaryFile() as log:
            with server_control:
                if self.sandboxed:
                    self.process = bubblewrap.start_sandboxed(
                        lab, self.staging_directory, server_control, log
                    )
                else:
                    self.process = _start_unsandboxed(
                        server_control, log, self.scratch_directory, self.worker_user
                    )
            imports = self.list_imports()
            with self.enforce_timeout(STARTUP_TIMEOUT_SECONDS):
                with contextlib.suppress(OSError):
                    self.control.sendall(f"{json.dumps(imports)}\n".encode())
                if self._read_reply() == READY:
                    return
            self._stop_server()
            log.seek(0)
            cause = _extract_error_line(log.read().decode(errors="replace"))
        if self.sandboxed:
            raise LabError(bubblewrap.explain_startup_failure(cause))
        raise LabError(f"The checks could not start: {cause}\nTry: python3 lab.py check")

    def _read_reply(self) -> bytes:
        """Return the server's next line, or b"" if it has ended."""
        assert self.process and self.process.stdout
        return self.process.stdout.readline(100)

    def _kill_server(self) -> None:
        process, descendant_count = self.process, 0
        if process and process.poll() is None:
            descendant_count = worker.kill_descendants(process.pid)
        # With descendants, bwrap exits after the last of them, which is what _stop_server awaits.
        if process and not self.sandboxed:
            process.kill()
        elif process and not descendant_count:
            # Signal the process group: a child that bwrap has just cloned has no parent-death
            # signal yet, and would wait forever for its parent.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def _stop_server(self) -> None:
        self._kill_server()
        if self.process:
            with contextlib.suppress(OSError), self.process:  # closes the pipes, and waits
                self.process = None
        if self.control:
            self.control.close()


def _start_unsandboxed(
    control: socket.socket, log_file: IO[bytes], directory: Path, worker_user: str | None
) -> Popen[bytes]:
    arguments = build_server_arguments(
        [str(PACKAGE_DIRECTORY.parent), *sys.path], sandboxed=False, worker_user=worker_user
    )
    command = [sys.executable, "-P", *arguments]
    return Popen(command, stdin=control.fileno(), stdout=PIPE, stderr=log_file, cwd=directory)


def _extract_error_line(stderr: str) -> str:
    """Return the line that names the error: the last, unless Python's stack dump follows it."""
    lines = stderr.strip().splitlines() or ["the server sent no reply"]
    return next((line for line in lines if line.startswith("Fatal Python error")), lines[-1])
