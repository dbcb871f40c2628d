"""The code paths of Windows and macOS, as far as any POSIX system can simulate them."""

import errno
import os
import pickle
import signal
import stat
import sys
import time
from types import SimpleNamespace

import psutil
import pytest
from fixture_course import make_answer, write_course

from evallab.cli import exiting
from evallab.cli.main import dispatch_command
from evallab.coach import worker
from evallab.coach.judge import judge_in_worker
from evallab.coach.tasks import find_task
from evallab.coach.verdict import Status
from evallab.reporting import transaction
from evallab.reporting.output_directory import MANIFEST_NAME, OutputDirectory


def wait_until(predicate, timeout_seconds=30):
    deadline = time.monotonic() + timeout_seconds
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("platform", "error", "expected"),
    [
        ("linux", BrokenPipeError(), True),
        ("win32", OSError(errno.EINVAL, "Invalid argument"), True),
        ("win32", OSError(errno.EINVAL, "Invalid argument", "what?.csv"), False),
        ("linux", OSError(errno.EINVAL, "Invalid argument"), False),
    ],
)
def test_closed_pipe_is_recognised(monkeypatch, platform, error, expected):
    monkeypatch.setattr(exiting, "sys", SimpleNamespace(platform=platform))
    assert exiting.is_broken_pipe(error) is expected


def test_lock_waits_for_pending_deletion_but_not_for_a_read_only_directory(tmp_path, monkeypatch):
    errors = [FileExistsError, PermissionError, PermissionError]

    def open_after_errors(*_):
        if errors:
            raise errors.pop(0)
        return 7

    fake_os = SimpleNamespace(open=open_after_errors, O_CREAT=os.O_CREAT, O_EXCL=os.O_EXCL)
    monkeypatch.setattr(transaction, "os", fake_os)
    monkeypatch.setattr(transaction, "LOCK_POLL_SECONDS", 0)
    assert transaction.create_lock_file(tmp_path / "lock", 0) == 7
    errors += [PermissionError] * 100
    with pytest.raises(PermissionError):
        transaction.create_lock_file(tmp_path / "lock", 0)


def test_lock_file_without_a_holder_is_replaced(tmp_path, monkeypatch):
    (tmp_path / "lock").write_bytes(b"stale")
    delays = iter([None])  # a second wait raises StopIteration
    monkeypatch.setattr(transaction, "time", SimpleNamespace(sleep=lambda _: next(delays)))
    os.close(transaction.create_lock_file(tmp_path / "lock", 0))
    assert (tmp_path / "lock").read_bytes() == b""


def test_output_on_a_missing_drive_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(os.path, "lexists", lambda path: False)
    with pytest.raises(FileNotFoundError, match="out"):
        OutputDirectory(tmp_path / "out", "test").check_writable(["a"])


def test_read_only_result_of_the_previous_run_is_removed(tmp_path, monkeypatch):
    directory, unlink = OutputDirectory(tmp_path, "test"), os.unlink

    def unlink_if_writable(path, *, dir_fd=None):
        if not os.stat(path, dir_fd=dir_fd).st_mode & stat.S_IWRITE:
            raise PermissionError(path)
        unlink(path, dir_fd=dir_fd)

    directory.write_files({"old": b""})
    (tmp_path / "old").chmod(stat.S_IREAD)
    monkeypatch.setattr(os, "unlink", unlink_if_writable)
    directory.write_files({"new": b""})
    assert {path.name for path in tmp_path.iterdir()} == {"new", MANIFEST_NAME}


if sys.platform != "win32":  # these send SIGINT to one process

    def test_test_command_lets_an_interrupted_pytest_finish(tmp_path):
        code = "import os, time; os.kill(os.getppid(), 2); time.sleep(0.5); raise SystemExit(5)"
        (tmp_path / "pytest.py").write_text(code)
        assert dispatch_command(tmp_path, ["test"]) == 5

    def test_launcher_lets_an_interrupted_command_finish():
        code = "import os, time; os.kill(os.getppid(), 2); time.sleep(0.5); raise SystemExit(5)"
        handler = signal.getsignal(signal.SIGINT)
        assert exiting.run_in_foreground([sys.executable, "-c", code]) == 5
        assert signal.getsignal(signal.SIGINT) is handler

    @pytest.mark.slow
    def test_interrupt_does_not_fail_a_spawned_worker(tmp_path):
        task = find_task(write_course(tmp_path), 1)
        body = "import os; os.kill(os.getpid(), 2); return np.mean(values**2)"
        task.path.write_text(make_answer(mean_square=body))
        process, channel = worker.spawn_worker()
        with process:
            channel.send(pickle.dumps([]))
            verdict = judge_in_worker(task, task.path, 0, channel.exchange, 30)
        assert verdict.status is Status.PASSED


@pytest.mark.slow
def test_closing_a_judge_on_windows_kills_its_busy_worker(tmp_path, monkeypatch):
    task, marker = find_task(write_course(tmp_path), 1), tmp_path / "started"
    body = f"open({str(marker)!r}, 'w').close(); __import__('time').sleep(100)"
    task.path.write_text(make_answer(mean_square=body))
    judge = worker.Worker().start_check(task, task.path, timeout_seconds=100)
    wait_until(marker.exists)
    (child,) = psutil.Process(judge.process.pid).children()
    monkeypatch.setattr(worker, "sys", SimpleNamespace(platform="win32"))
    judge.close()

    def has_exited():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_exited, timeout_seconds=5)
