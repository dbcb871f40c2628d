"""Grading from end to end: faulty submissions, interruptions, and the sandbox's guards."""

import contextlib
import csv
import os
import signal
import socket
import subprocess
import sys
import textwrap
import time
import zipfile
from dataclasses import replace

import psutil
import pytest
from labs import ROOT, create_test_lab, edit_solution, judge_source, run_python

from evallab.cli.parser import format_flag
from evallab.coach.tasks import find_task
from evallab.coach.verdict import FailureKind, Status
from evallab.errors import LabError
from evallab.grading.runner import grade_class
from evallab.grading.sandbox import bubblewrap
from evallab.grading.sandbox import client as client_module
from evallab.parameters import PARAMETER_FORMATTER

pytestmark = pytest.mark.slow
TASK = find_task(ROOT, 4)
SCRIPT = TASK.script
CORRECT_FILES = {SCRIPT: edit_solution(4).encode()}


def write_class(directory, sources, points="4 = 1"):
    for name, source in sources.items():
        (directory / "class é" / name).mkdir(parents=True)
        (directory / "class é" / name / SCRIPT).write_text(source, encoding="utf-8")
    (directory / "points.toml").write_text(points)
    return [
        "grade",
        directory / "class é",
        "--points",
        directory / "points.toml",
        "--output",
        directory,
    ]


def read_totals(directory):
    rows = csv.DictReader((directory / "marks.csv").read_text(encoding="utf-8-sig").splitlines())
    return {row["student"]: row["total"] for row in rows}


@pytest.fixture(scope="module")
def client(require_sandbox):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INSTRUCTORS_NOTE", "private")
        with contextlib.closing(
            client_module.SandboxClient([TASK], 1, 20, sandboxed=True)
        ) as client:
            assert client.check_task(TASK, CORRECT_FILES).status is Status.PASSED
            yield client


def check_with_code(client, code):
    """Return the verdict on a correct script with `code` appended."""
    source = edit_solution(4) + "import os, sys, time\n" + textwrap.dedent(code)
    return client.check_task(TASK, {SCRIPT: source.encode()})


def test_host_files_and_environment_are_inaccessible(client, tmp_path):
    (tmp_path / "marks.csv").write_text("private")
    hidden = [
        str(path)
        for path in (tmp_path / "marks.csv", ROOT / "lab.py", client.launcher.staging_directory)
    ]
    verdict = check_with_code(
        client,
        f"""
        assert not any(map(os.path.exists, {hidden}))
        assert "INSTRUCTORS_NOTE" not in os.environ
        assert 0 not in (os.getuid(), os.getgid(), *os.getgroups())
        assert "CapEff:\\t0000000000000000" in open("/proc/self/status").read()
        for directory in ("/", "/dev", "/staging/lab", "/lab/evallab", *sys.path):
            assert not os.access(directory, os.W_OK), directory
        """,
    )
    assert verdict.status is Status.PASSED, verdict


def test_network_is_unavailable(client):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        verdict = check_with_code(
            client, f"import socket\nsocket.create_connection({listener.getsockname()})"
        )
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert "OSError" in verdict.message


def test_the_server_cannot_be_signalled_or_read(client):
    initial_process = client.launcher.process
    verdict = check_with_code(
        client, "for n in (2, 9, 15, 19): os.kill(1, n)\nopen('/proc/1/mem', 'rb')"
    )
    assert "PermissionError" in verdict.message
    assert client.launcher.process is initial_process


def test_persistent_kernel_objects_are_denied(client):
    verdict = check_with_code(
        client,
        """
        import ctypes, errno
        libc = ctypes.CDLL(None, use_errno=True)
        for call in (
            lambda: libc.shmget(0, 4096, 0o600),
            lambda: libc.msgget(0, 0o600),
            lambda: libc.semget(0, 1, 0o600),
            lambda: libc.memfd_create(b"a", 0),
            lambda: libc.unshare(0x10000000),
        ):
            assert (call(), ctypes.get_errno()) == (-1, errno.ENOSYS)
        """,
    )
    assert verdict.status is Status.PASSED, verdict


def test_processes_are_limited_and_do_not_outlive_their_task(client):
    verdict = check_with_code(
        client,
        """
        import threading
        if not os.fork():
            os.setsid()
            time.sleep(60)
        threading.stack_size(2**16)
        for _ in range(100):
            threading.Thread(target=time.sleep, args=[60]).start()
        """,
    )
    assert "can't start new thread" in verdict.message
    verdict = check_with_code(client, "import psutil\nassert psutil.pids() == [1, os.getpid()]")
    assert verdict.status is Status.PASSED, verdict


def test_memory_is_limited_for_one_process_and_for_all(client):
    raise_limit = (
        "import resource as r\nr.setrlimit(r.RLIMIT_AS, [r.getrlimit(r.RLIMIT_AS)[1]] * 2)\n"
    )
    assert (
        check_with_code(client, raise_limit + "np.empty(2**32, 'b')").failure
        is FailureKind.MEMORY_LIMIT
    )
    fork_code = "held = np.ones(2**27, 'b')\nfor _ in range(4): os.fork()\ntime.sleep(60)"
    assert check_with_code(client, fork_code).failure is FailureKind.MEMORY_LIMIT


def test_scratch_is_limited_and_reset_between_checks(client):
    verdict = check_with_code(
        client,
        """
        os.setpriority(os.PRIO_PROCESS, 1, 19)
        open("/dev/shm/note", "w").close()
        for name in "abc":
            Path(name).write_bytes(bytes(2**25))
        """,
    )
    assert "No space left" in verdict.message
    verdict = check_with_code(
        client,
        f"""
        assert os.listdir() == os.listdir("/dev/shm") == []
        assert os.nice(0) == {os.nice(0)}
        """,
    )
    assert verdict.status is Status.PASSED, verdict


@pytest.mark.parametrize("directory", ["Path(__file__).parent", "Path('output')"])
def test_writes_to_lab_succeed_and_are_isolated(client, directory):
    verdict = check_with_code(client, f"({directory} / 'debug.log').write_text('x')")
    assert verdict.status is Status.PASSED, verdict
    verdict = check_with_code(
        client, f"assert (os.listdir(), os.listdir('/staging/lab')) == ([], [{SCRIPT!r}])"
    )
    assert verdict.status is Status.PASSED, verdict


def test_previous_submission_is_absent_from_disk_and_memory(client):
    expected = "words of the first student"
    first = {
        SCRIPT: (edit_solution(4) + "import mine").encode(),
        "mine.py": f"1 / {expected!r}".encode(),
    }
    assert "TypeError" in client.check_task(TASK, first).message
    assert expected in check_with_code(client, f"raise ValueError({expected!r})").message
    verdict = check_with_code(
        client,
        f"""
        import ctypes, re
        assert os.listdir("/staging/lab") == [{SCRIPT!r}]
        found = []
        for line in open("/proc/self/maps").readlines():
            if re.search(r" rw-p .* 0 +(\\[heap\\])?$", line):
                low, high = (int(end, 16) for end in line.split()[0].split("-"))
                memory = (ctypes.c_char * (high - low)).from_address(low)
                found += re.findall(rb"words of the [f]irst student|words of [t]his one", memory)
        assert {{len(each) for each in found}} == {{len("words of this one")}}
        """,
    )
    assert verdict.status is Status.PASSED, verdict


def test_stopped_check_hits_client_timeout(client, monkeypatch):
    monkeypatch.setattr(client_module, "GRACE_SECONDS", 0)
    monkeypatch.setattr(client, "timeout_seconds", 1)
    assert check_with_code(client, "os.kill(os.getpid(), 19)").failure is FailureKind.TIMEOUT
    assert client.launcher.process is None


def test_faulty_script_fails_only_its_task(tmp_path, require_sandbox):
    sources = {
        "loop": edit_solution(4, brier_score="while True: pass"),
        "crash": edit_solution(4, brier_score="import os; os.abort()"),
        "exit": edit_solution(4, brier_score="raise SystemExit"),
        "syntax": "def (",
        "wrong": edit_solution(4, brier_score="return float(np.mean(np.abs(y_prob - y_true)))"),
        "visible inputs": edit_solution(
            4,
            brier_score="""
                rng = np.random.default_rng([0, 4])
                seen = [(rng.integers(2, size=n), rng.random(n))[1][0] for n in (7, 30)]
                return np.mean((y_prob - y_true) ** 2) * (len(y_true) < 7 or y_prob[0] in seen)
            """,
        ),
        "right é": "\ufeff" + edit_solution(4) + "print('debug')",
    }
    assert judge_source(tmp_path, 4, sources["visible inputs"]).status is Status.PASSED
    command = write_class(tmp_path, sources, points="3 = 0\n4 = 2.5")
    for name in sources:
        (tmp_path / "class é" / name / "metric_selector.py").write_text(
            edit_solution(3), encoding="utf-8"
        )
    process = run_python("lab.py", *command, "--timeout", 2, "--with-solution", cwd=ROOT)
    assert process.returncode == 0, process.stderr
    assert read_totals(tmp_path) == dict.fromkeys(sources, "0") | {"right é": "2.5"}
    for name, expected in {
        "loop": "timed out after 2 seconds",
        "crash": "crashed Python",
        "exit": "ends the whole program",
        "syntax": "Syntax error",
        "wrong": "-    return float(np.mean(np.abs(y_prob - y_true)))",
    }.items():
        feedback = (tmp_path / "feedback" / f"{name}.txt").read_text(encoding="utf-8")
        assert expected in feedback
        assert "Task 3: passed" in feedback
    assert "absolute error" in (tmp_path / "class.html").read_text(encoding="utf-8")


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_sigint_saves_partial_result_and_preserves_earlier_marks(tmp_path):
    sources = {
        "a": edit_solution(4),
        "b": edit_solution(4, brier_score="import time; time.sleep(99)"),
    }
    command = write_class(tmp_path, sources)
    (tmp_path / "marks.csv").write_text("student,id,task_4,total\nb,,1,1\n")
    command = [sys.executable, "lab.py", *command, "--unsandboxed", "--timeout", "99"]
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True) as process:
        while process.poll() is None and not any(tmp_path.glob(".*/0.txt")):
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(20) == 130
    assert read_totals(tmp_path) == {"a": "1", "b": "1"}
    assert not any(tmp_path.glob(".*/"))


def install_fake_bwrap(directory, monkeypatch, script):
    (directory / "bwrap").write_text(f"#!{sys.executable}\n{script}")
    (directory / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(directory))


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
@pytest.mark.parametrize(
    ("stderr", "apparmor_value", "expected"),
    [
        ("bwrap: setting up uid map: Permission denied", "1", "AppArmor"),
        ("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "1", "AppArmor"),
        ("bwrap: No permissions to create new namespace", "0", "kernel or container"),
        ("bwrap: No permissions to create new namespace", None, "kernel or container"),
        ("bwrap: Unknown option --disable-userns", "1", "too old"),
        ("Fatal Python error: no encodings\nCurrent thread 0x1:", "1", "sandbox requires"),
    ],
)
def test_sandbox_startup_failure_reports_cause_and_writes_no_marks(
    tmp_path, monkeypatch, stderr, apparmor_value, expected
):
    write_class(tmp_path, {"a": edit_solution(4)})
    install_fake_bwrap(tmp_path, monkeypatch, f"raise SystemExit({stderr!r})")
    monkeypatch.setattr(bubblewrap, "APPARMOR_SETTING", tmp_path / "setting")
    if apparmor_value:
        (tmp_path / "setting").write_text(f"{apparmor_value}\n")
    pattern = f"{stderr.splitlines()[0]}\n.*{expected}"
    with PARAMETER_FORMATTER.set(format_flag), pytest.raises(LabError, match=pattern) as raised:
        grade_class(ROOT, tmp_path / "class é", tmp_path / "marks")
    assert "--unsandboxed" in str(raised.value)
    assert "apt install" not in str(raised.value)
    assert not any((tmp_path / "marks").iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
def test_sandbox_startup_failure_leaves_no_orphan_process(tmp_path, monkeypatch):
    write_class(tmp_path, {"a": edit_solution(4)})
    script = f"""
        import os, pathlib, time
        if child_pid := os.fork():
            pathlib.Path({str(tmp_path / "pid")!r}).write_text(str(child_pid))
            os._exit(1)
        os.closerange(0, 1024)
        time.sleep(30)
    """
    install_fake_bwrap(tmp_path, monkeypatch, textwrap.dedent(script))
    with pytest.raises(LabError, match="could not start"):
        grade_class(ROOT, tmp_path / "class é", tmp_path / "marks")
    deadline = time.monotonic() + 10
    with contextlib.suppress(psutil.NoSuchProcess):
        orphan = psutil.Process(int((tmp_path / "pid").read_text()))
        while orphan.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_sandbox_starts_when_python_prefix_is_symlink(tmp_path, monkeypatch, require_sandbox):
    prefix, symlink = sys.base_prefix, tmp_path / "prefix"
    symlink.symlink_to(prefix)
    monkeypatch.setattr(sys, "path", [entry.replace(prefix, str(symlink), 1) for entry in sys.path])
    monkeypatch.setattr(sys, "base_prefix", str(symlink))
    with contextlib.closing(client_module.SandboxClient([TASK], 1, 20, sandboxed=True)) as client:
        assert client.check_task(TASK, CORRECT_FILES).status is Status.PASSED


def test_submit_writes_zip_and_broken_check_aborts_grading(tmp_path):
    lab = create_test_lab(tmp_path / "lab é")
    (lab / SCRIPT).write_text(edit_solution(4) + "import mine", encoding="utf-8")
    (lab / "mine.py").touch()
    process = run_python("lab.py", "submit", cwd=lab)
    assert "Task 1: not started" in process.stdout
    assert "2 of 8 tasks passed" in process.stdout
    with zipfile.ZipFile(lab / "submission.zip") as archive:
        scripts = {find_task(ROOT, number).script for number in range(1, 9)}
        assert set(archive.namelist()) == scripts | {"mine.py"}

    with find_task(lab, 4).check.open("a") as check:
        check.write("del check_brier_score\n")
    (lab / "tests" / "tasks" / "points.toml").write_text("4 = 1")
    with pytest.raises(LabError, match="itself fails Task 4"):
        grade_class(lab, lab / "submission.zip", unsandboxed=True)
    assert not (lab / "output" / "marks" / "marks.csv").exists()


def test_grade_locates_a_fault_only_in_a_private_task(client):
    files = {SCRIPT: edit_solution(4).replace("errors**2", "errors**2 + y_true").encode()}
    public, private = (client.check_task(replace(TASK, is_private=p), files) for p in (False, True))
    assert public.status is private.status is Status.FAILED
    assert private.message.startswith(f"Line {private.location.line}:")
    assert private.message.endswith(public.message) and not public.message.startswith("Line")
