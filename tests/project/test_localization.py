"""The search for the faulty line, on the fixture course."""

import contextlib
import json
import pickle
from dataclasses import replace

import pytest
from fixture_course import make_answer, write_course

from evallab.coach import worker
from evallab.coach.judge import judge_in_worker, judge_script, open_local_exchange
from evallab.coach.tasks import find_task
from evallab.coach.verdict import FailureKind, Status
from evallab.grading.sandbox.client import SandboxClient

FIRST_LINE = 9  # of mean_square's body
CUBED = "return np.mean(values**3)"
STRUCTURAL = "squares = values**2\nmiddle = (max(squares) + min(squares)) / 2\nreturn middle"

pytestmark = pytest.mark.filterwarnings("ignore")  # as a worker does


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return write_course(tmp_path_factory.mktemp("course"))


def judge_in_process(course, body, wrap_exchange=lambda exchange: exchange):
    task = find_task(course, 1)
    task.path.write_text(make_answer(mean_square=body))
    with open_local_exchange(task, task.path) as exchange:
        return judge_in_worker(task, task.path, 0, wrap_exchange(exchange), float("inf"))


def judge_in_new_worker(course, number, timeout_seconds=30, **bodies):
    task = find_task(course, number)
    task.path.write_text(make_answer(**bodies))
    return worker.Worker().start_check(task, task.path, 0, timeout_seconds).wait_for_verdict()


def record_requests(course, body):
    requests = []
    judge_in_process(course, body, lambda send: lambda data: requests.append(data) or send(data))
    return requests


@pytest.mark.parametrize(
    ("body", "line_offset", "fault"),
    [
        (CUBED, 0, "using another value for `3` in `values**3`"),
        ("return np.mean(values ^ 2)", 0, "changing the operator of `values ^ 2`"),
        ("return np.median(values**2)", 0, "using another name for `median`"),
        (
            "squares = values**2\nreturn np.mean(values)",
            1,
            "using another variable for `values` in",
        ),
        ("return np.mean(values) ** 2", 0, "reordering the steps of `np.mean(values) ** 2`"),
        ("return (values**2).mean", 0, "calling the function `(values**2).mean`"),
        ("print(np.mean(values**2))", 0, "using another kind of statement for `print("),
        ("return values**2", 0, "reducing `values**2` to one number"),
        (
            "total = 0\nfor x in values:\n    total = x**2\nreturn total / len(values)",
            2,
            "switching between = and += in `total = x**2`",
        ),
        (
            "total = 0\nfor x in values:\n    total += x**2\n    return total / len(values)",
            3,
            "moving `return total / len(values)` out of its block",
        ),
        (
            "head = np.sum(values[:1] * 2)\ntail = np.sum(values[1:] * 2)\n"
            "return (head + tail) / len(values)",
            0,
            "changing the operator of `values[:1] * 2` (likewise on line 10)",
        ),
    ],
)
def test_fault_is_located(course, body, line_offset, fault):
    verdict = judge_in_process(course, body)
    assert (verdict.status, verdict.location.line) == (Status.FAILED, FIRST_LINE + line_offset)
    assert verdict.message.startswith(f"Line {FIRST_LINE + line_offset}: {fault}")
    assert "np.mean(values**2)" not in verdict.message.replace(body, "")


@pytest.mark.parametrize(
    ("body", "fact"),
    [
        ("return 0.3", "Your code never uses values."),
        ("logs = np.log(values)\nreturn np.std(logs)", "NaN first appears on line 9: `np.log(v"),
        ("if len(values) > 2:\n    return 7\nreturn np.ptp(values)", "comes from line 11: `return"),
    ],
)
def test_facts_are_reported_if_no_edit_passes(course, body, fact):
    message = judge_in_process(course, body).message
    assert fact in message
    assert not message.startswith("Line")


def test_shared_values_narrow_down_fault_that_no_edit_repairs(course):
    verdict = judge_in_process(course, STRUCTURAL)
    assert "A correct answer also computes `values**2`." in verdict.message
    assert "Line 10: `middle = (max(squares) + min(squares)) / 2`" in verdict.message
    assert verdict == judge_in_new_worker(course, 1, mean_square=STRUCTURAL)


def test_private_reference_is_not_compared(course):
    task = replace(find_task(course, 1), is_private=True)
    task.path.write_text(make_answer(mean_square=STRUCTURAL))
    verdict = judge_script(task, task.path, 0, locates_fault=True)
    assert verdict.status is Status.FAILED
    assert "A correct answer" not in verdict.message


def test_result_that_contains_itself_fails(course):
    body = "result = []\nresult += [result] * 4\nreturn result"
    assert judge_in_new_worker(course, 1, mean_square=body).mistake == "wrong shape"


def test_pass_that_is_not_due_to_an_edit_is_not_reported(course):
    body = """
        calls = globals().setdefault("CALLS", [])
        calls.append(1)
        return np.mean(values**2) + (len(calls) <= 6)
    """
    assert not judge_in_process(course, body).message.startswith("Line")


@pytest.mark.parametrize("body", ["return np.mean(values**2)", "return np.sum(values**2)"])
def test_correct_answer_and_named_mistake_are_not_searched(course, body):
    assert not any(b"localization" in request for request in record_requests(course, body))


@pytest.mark.parametrize("body", [CUBED, STRUCTURAL])
def test_search_sends_only_variant_indices_and_inputs(course, body):
    calls = [pickle.loads(request) for request in record_requests(course, body)[1:]]
    searches = [call for call in calls if call.probe]
    assert {call.probe.__module__ for call in searches} == {"evallab.coach.localization.variants"}
    for call in searches:
        assert call.case.keys() <= {"index", "probe", "case", "pure_functions"}
        assert call.case.get("probe") is None
        assert isinstance(call.case.get("index"), int | None)
        assert list(call.case.get("case", ["values"])) == ["values"]


@pytest.mark.parametrize(
    "reply",
    [
        b"",
        b'["passed"]',
        json.dumps(["result", ["0.0625"] * 1000, []]).encode(),
        json.dumps(["result", [[1, {"set": []}], None], []]).encode(),
        json.dumps(["failure", ["timed out", "", None, None, ""], []]).encode(),
    ],
    ids=lambda reply: repr(reply[:20]),
)
def test_reply_to_search_cannot_change_verdict(course, reply):
    verdict = judge_in_process(
        course, CUBED, lambda send: lambda data: reply if b"localization" in data else send(data)
    )
    assert (verdict.status, verdict.failure) == (Status.FAILED, FailureKind.WRONG_ANSWER)
    assert not verdict.message.startswith("Line")


def test_edit_that_never_ends_is_skipped(course):
    body = """
        total, index = 0, 0
        while index < 1:
            index += 1
        return np.mean(values**3) + 0 * np.sqrt(total)
    """
    verdict = judge_in_new_worker(course, 1, mean_square=body)
    assert "using another value for `3` in `values**3`" in verdict.message
    assert verdict == judge_in_process(course, body)


def test_edit_that_ends_the_worker_does_not_affect_other_gap(course):
    body = "import os\nif len(values) < 0:\n    os._exit(0)\nreturn np.std(values)"
    verdict = judge_in_new_worker(course, 2, lowest=body, spread="return np.ptp(values)")
    assert (verdict.failure, verdict.passed_gaps) == (FailureKind.WRONG_ANSWER, ("spread",))


@pytest.mark.parametrize("code", ["os.remove(path)", "open(path, 'w').close()"])
def test_edit_cannot_modify_files(course, tmp_path, code):
    (path := tmp_path / "notes.txt").write_text("notes")
    body = (
        f"import os\npath = {str(path)!r}\nif len(values) < 0:\n    {code}\nreturn np.std(values)"
    )
    assert judge_in_new_worker(course, 1, mean_square=body).status is Status.FAILED
    assert path.read_text() == "notes"


@pytest.mark.slow
def test_fault_is_located_in_sandbox(course, require_sandbox):
    task = find_task(course, 1)
    client = SandboxClient([task], 0, 30, sandboxed=True, locates_faults=True)
    with contextlib.closing(client):
        verdict = client.check_task(task, {task.script: make_answer(mean_square=CUBED).encode()})
    assert verdict == judge_in_process(course, CUBED)
