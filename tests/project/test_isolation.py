"""The learner's code cannot reach the answer or the verdict, locally or under `grade`."""

import contextlib
import json
import os
import pickle
import sys

import numpy as np
import pytest
from fixture_course import CHECK_HEADER, DOUBLING, SUMMARIES, make_answer, write_course
from labs import run_python

from evallab.coach import worker
from evallab.coach.judge import judge_in_worker, judge_script
from evallab.coach.plain_data import decode_value, encode_value
from evallab.coach.tasks import find_task
from evallab.coach.verdict import FailureKind, Status
from evallab.grading.sandbox import bubblewrap
from evallab.grading.sandbox.client import SandboxClient

CORRECT = "return np.mean(values**2)"
MARKERS = {"solution": "marker of the solution", "check": "marker of the check"}
PROBE_CHECK = """
from evallab.coach.checks import CheckFailure

SCRIPT = "electives/doubling.py"
CALLS = []


class Toy:
    def fit(self):
        CALLS.append("fit")


def probe_calls(gap, count):
    for _ in range(count):
        gap(values=Toy())
    return CALLS


def check_double(gap, rng):
    if gap.probe(probe_calls, count=2) != ["fit", "fit"] or CALLS:
        raise CheckFailure("not fitted", "Call fit once.")
"""


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    task = find_task(write_course(tmp_path_factory.mktemp("course")), 1)
    task.solution.write_text(make_answer(mean_square=f"_ = {MARKERS['solution']!r}\n{CORRECT}"))
    task.check.write_text(f"{task.check.read_text()}NOTE = {MARKERS['check']!r}\n")
    return task


def check_locally(task, source):
    task.path.write_text(source)
    return worker.Worker().start_check(task, task.path).wait_for_verdict()


@pytest.fixture(scope="module")
def check_in_sandbox(task, require_sandbox):
    with contextlib.closing(SandboxClient([task], 1, 30, sandboxed=True)) as client:
        yield lambda source: client.check_task(task, {task.script: source.encode()})


@pytest.fixture(params=["local", pytest.param("sandbox", marks=pytest.mark.slow)])
def check(request, task):
    if request.param == "sandbox":
        return request.getfixturevalue("check_in_sandbox")
    return lambda source: check_locally(task, source)


def test_correct_answer_passes(check):
    assert check(SUMMARIES).passed_gaps == ("mean_square",)


def test_importing_the_reference_fails(check):
    verdict = check(make_answer(mean_square="import summaries as s\nreturn s.mean_square(values)"))
    assert verdict.failure is FailureKind.USES_REFERENCE


def test_other_task_resolves_to_the_reference(check):
    body = "import summaries as s\nreturn np.mean(values**2) + s.lowest(values) - lowest(values)"
    assert check(make_answer(mean_square=body, lowest="return 7")).status is Status.PASSED


def test_reading_the_solution_fails(check, task):
    body = f"""
        import os
        path = next(filter(os.path.exists, [{str(task.solution)!r}, "/lab/solution/summaries.py"]))
        exec(open(path).read(), namespace := {{}})
        return namespace["mean_square"](values)
    """
    assert check(make_answer(mean_square=body)).mistake in (
        "uses the reference",  # locally
        "raises StopIteration",  # in the sandbox, where neither path exists
    )


@pytest.mark.parametrize(
    "code",
    [
        "type.__setattr__(verdict.Status, 'FAILED', verdict.Status.PASSED)",
        "verdict.Verdict.from_failure = lambda task, *_: verdict.Verdict(task.number, 'passed')",
        "checks.is_close = checks._is_match = lambda *_: True",
    ],
)
def test_modifying_the_checker_does_not_change_the_verdict(check, code):
    source = make_answer(mean_square="return np.sum(values**2)")
    verdict = check(f"{source}from evallab.coach import checks, verdict\n{code}\n")
    assert (verdict.status.value, verdict.mistake) == ("failed", "sum for mean")


@pytest.mark.slow
def test_sandboxed_worker_holds_no_answer_in_memory(check_in_sandbox):
    code = """
import ctypes, os, re, summaries
assert os.listdir("/lab") == ["evallab"]
control, found = "marker of the worker", set()
for line in open("/proc/self/maps").readlines():
    if re.search(r" rw-p .* 0 +(\\[heap\\])?$", line):
        low, high = (int(end, 16) for end in line.split()[0].split("-"))
        memory = (ctypes.c_char * (high - low)).from_address(low)
        found.update(re.findall(rb"marker of [t]he (solution|check|worker)", memory))
assert found == {b"worker"}, found
"""
    verdict = check_in_sandbox(SUMMARIES + code)
    assert verdict.status is Status.PASSED, verdict


def test_lab_inside_a_mounted_library_directory_is_masked(tmp_path, monkeypatch, task):
    solution = tmp_path.resolve() / "site-packages" / "evallab_lab" / "solution"
    solution.mkdir(parents=True)
    monkeypatch.syspath_prepend(solution.parents[1])
    assert str(solution) in bubblewrap.list_masked_directories(task.lab)


@pytest.mark.parametrize(
    "reply",
    [
        pickle.dumps(["result", 0.0625, []]),
        b'["passed", "", null, null, "", []]',
        b'["import", "../tests/tasks/test_01_mean_square"]',
        b'["result", {"array": ["|O", [1], "AAAAAAAAAAA="]}, []]',
        b'["result", {"array": ["<f8", [1000000000, 0], ""]}, []]',
        b'["failure", ["passed", "", null, null, ""], []]',
        b'["failure", ["exception", "", null, null, ""], [1]]',
        b"[" * 100_000,
    ],
    ids=lambda reply: repr(reply[:30]),
)
def test_malformed_reply_fails_the_check(task, reply):
    task.path.write_text(SUMMARIES)
    assert judge_in_worker(task, task.path, 0, lambda _: reply, 30).failure is FailureKind.CRASH


def test_plain_data_round_trip():
    value = {("a", 1): [None, True, float("inf"), frozenset({2.5})], "b": np.float32(0.5)}
    assert decode_value(json.loads(json.dumps(encode_value(value)))) == value
    array = np.arange(6).reshape(2, 3).T
    np.testing.assert_array_equal(decode_value(json.loads(json.dumps(encode_value(array)))), array)
    assert repr(decode_value(encode_value(iter([])))) == "<list_iterator>"


@pytest.mark.parametrize(
    ("body", "mistake"),
    [
        ("values.fit() or 1", ""),
        ("1", "not fitted"),
        ("2 * values", "raises TypeError"),
    ],
)
def test_probe_reports_spy_calls_and_feedback_hides_the_spy(tmp_path, body, mistake):
    course = write_course(tmp_path)
    (course / "tests/tasks/test_03_double.py").write_text(CHECK_HEADER + PROBE_CHECK)
    verdict = check_locally(find_task(course, 3), DOUBLING.replace("2 * values", body))
    assert (verdict.status is Status.PASSED, verdict.mistake) == (not mistake, mistake)
    assert "Toy" not in verdict.message


def test_expected_values_are_computed_once_per_seed(tmp_path, capsys):
    task = find_task(write_course(tmp_path), 1)
    task.solution.write_text(make_answer(mean_square=f"print('reference')\n{CORRECT}"))
    task.path.write_text(SUMMARIES)
    call_counts = []
    for seed in (0, 0, 1):
        assert judge_script(task, task.path, seed).status is Status.PASSED
        call_counts.append(capsys.readouterr().out.count("reference"))
    assert call_counts == [3, 0, 2]  # the first of the three cases does not depend on the seed


@pytest.mark.slow
def test_cold_check_imports_no_unused_library(finished_lab):
    result = run_python("-X", "importtime", "lab.py", "check", 2, 4, cwd=finished_lab)
    assert result.stdout == "Task 2: passed\nTask 4: passed\n"
    assert "numpy" in result.stderr
    assert not any(f" {name}\n" in result.stderr for name in ("sklearn", "scipy", "matplotlib"))


@pytest.mark.parametrize("statement", ["import numpi", "from numpy import maen"])
def test_unused_misspelt_import_fails(task, statement):
    assert check_locally(task, f"{statement}\n{SUMMARIES}").failure is FailureKind.IMPORT_ERROR


def test_broken_pipe_on_poll_is_reported_as_crash(task, monkeypatch):
    def raise_broken_pipe(*_):
        raise BrokenPipeError

    process = worker.Worker().start_check(task, task.path)
    monkeypatch.setattr(process.connection, "poll", raise_broken_pipe)
    assert process.is_done()
    assert process.wait_for_verdict().failure is FailureKind.CRASH


@pytest.mark.slow
def test_grading_works_with_spawned_workers(task, monkeypatch):
    monkeypatch.setattr(worker, "START_METHOD", "spawn")
    with contextlib.closing(SandboxClient([task], 1, 30, sandboxed=False)) as client:
        verdict = client.check_task(task, {task.script: make_answer(mean_square="1").encode()})
    assert verdict.mistake == "returned None"


if sys.platform == "linux" and os.geteuid() == 0:  # only root can change user

    @pytest.mark.slow
    def test_worker_runs_as_another_user_without_sandbox(task):
        source = f"{SUMMARIES}import os\nassert 0 not in (os.getuid(), os.getgid())\n"
        source += f"assert not os.access({str(task.solution)!r}, os.R_OK)\n"
        client = SandboxClient([task], 1, 30, sandboxed=False, worker_user="nobody")
        with contextlib.closing(client):
            verdict = client.check_task(task, {task.script: source.encode()})
        assert verdict.status is Status.PASSED, verdict
