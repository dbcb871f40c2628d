"""Judge submissions in this process, with their code in the workers of a `WorkerLauncher`."""

import contextlib
import shutil
import sys
import threading
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from evallab.coach import worker
from evallab.coach.channel import MEMORY_LIMIT_BYTES
from evallab.coach.imports import LIBRARIES
from evallab.coach.judge import judge_in_worker, judge_script
from evallab.coach.static_checks import run_static_checks
from evallab.coach.tasks import Task
from evallab.coach.transcripts import Transcripts
from evallab.coach.verdict import FailureKind, Status, Verdict
from evallab.errors import LabError
from evallab.grading.sandbox import bubblewrap
from evallab.grading.sandbox.launcher import WorkerLauncher
from evallab.grading.sandbox.protocol import SandboxState
from evallab.parameters import format_parameter

GRACE_SECONDS = 5 if worker.START_METHOD == "fork" else 70  # beyond the worker's own deadlines
_WARM_UP_LOCK = threading.Lock()


class SandboxClient:
    """One thread calls `check_task`. Any thread may call `cancel`.

    Without a sandbox, `worker_user` names the POSIX user that runs students' code. This process
    must then be root, and the lab's answers must be unreadable to that user.
    `original_lab` is the lab of which the tasks' lab is a copy.
    `locates_faults` enables the search for a faulty line in every task. Otherwise it runs only in
    a private task, which a student cannot check.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        seed: int,
        timeout_seconds: float,
        sandboxed: bool,
        worker_user: str | None = None,
        original_lab: Path | None = None,
        memory_limit_bytes: int = MEMORY_LIMIT_BYTES,
        locates_faults: bool = False,
    ) -> None:
        self.tasks = tasks
        self.original_lab = original_lab
        self.memory_limit_bytes = memory_limit_bytes
        self.locates_faults = locates_faults
        self.seed = seed
        self.timeout_seconds = timeout_seconds
        self.launcher = WorkerLauncher(
            self._list_imports, sandboxed, None if sandboxed else worker_user
        )
        self.staged_files: Mapping[str, bytes] | None = None
        self.transcripts: Transcripts = {}
        self.references_verified = False

    def verify_references(self) -> None:
        """Raise LabError if any task's reference fails. Later calls do nothing."""
        for task in () if self.references_verified else self.tasks:
            self._verify_reference(task)
        self.references_verified = True

    def check_task(self, task: Task, files: Mapping[str, bytes]) -> Verdict:
        self.verify_references()
        verdict = self._request_verdict(task, files)
        # Retry with a writable copy only after a failed write: the copy modifies the scratch
        # directory, which forces a server restart.
        if verdict.failure is FailureKind.WRITE_ERROR:
            verdict = self._request_verdict(task, files, writable=True)
        if verdict.failure in (FailureKind.CRASH, FailureKind.BROKEN_CHECK):
            self._verify_reference(task)
        return verdict

    def cancel(self) -> None:
        self.launcher.cancel()

    def close(self) -> None:
        self.launcher.close()

    def _list_imports(self) -> list[str]:
        with _WARM_UP_LOCK:
            return _list_warm_imports(tuple(self.tasks), self.seed)

    def _verify_reference(self, task: Task) -> None:
        """Raise LabError if the reference fails, which means a broken check or machine."""
        verdict = self._request_verdict(task, {task.script: task.solution.read_bytes()})
        if verdict.status is not Status.PASSED:
            raise LabError(
                f"solution/{task.script} itself fails Task {task.number} with seed {self.seed}, so "
                f"grading stopped. Fix it or {task.check.name}, "
                f"or raise {format_parameter('timeout')}.\n" + " ".join(verdict.message.split())
            )

    def _request_verdict(
        self, task: Task, files: Mapping[str, bytes], writable: bool = False
    ) -> Verdict:
        if files is not self.staged_files:
            self._stage_files(files)
        path = self.launcher.staging_directory / "lab" / task.script
        if verdict := run_static_checks(task, path):
            return verdict
        sandbox_path = Path(bubblewrap.STAGING_DIRECTORY, "lab", task.script)
        channel = self.launcher.start_worker(task)
        with self.launcher.enforce_timeout(self.timeout_seconds + GRACE_SECONDS):
            with contextlib.closing(channel):
                verdict = judge_in_worker(
                    task,
                    path,
                    self.seed,
                    channel.exchange,
                    self.timeout_seconds,
                    sandbox_path=sandbox_path if self.launcher.sandboxed else None,
                    writable=writable,
                    original_lab=self.original_lab,
                    memory_limit_bytes=self.memory_limit_bytes,
                    transcripts=self.transcripts,
                    locates_fault=self.locates_faults or task.is_private,
                )
            state = self.launcher.wait_for_worker()
        if state is SandboxState.OUT_OF_MEMORY:
            message = "Your code's processes used too much memory."
            return Verdict.from_failure(task, FailureKind.MEMORY_LIMIT, message)
        return verdict

    def _stage_files(self, files: Mapping[str, bytes]) -> None:
        staging_directory = self.launcher.staging_directory
        if (lab := staging_directory / "lab").exists():
            shutil.rmtree(lab)
        lab.mkdir(parents=True)
        for name, content in files.items():
            (lab / name).parent.mkdir(parents=True, exist_ok=True)
            (lab / name).write_bytes(content)
        for path in (staging_directory, *staging_directory.rglob("*")):
            path.chmod(0o755)  # overrides the umask; the parent directory is private
        self.staged_files = files


@cache
def _list_warm_imports(tasks: tuple[Task, ...], seed: int) -> list[str]:
    """Check the reference here, which caches the expected values, and list the modules it used."""
    for task in tasks:
        judge_script(task, task.solution, seed)
    return [
        f"import {name}"
        for name in sys.modules.copy()
        if name.partition(".")[0] in LIBRARIES and not name.startswith("evallab.grading")
    ]
