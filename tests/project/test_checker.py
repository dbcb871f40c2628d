"""The checker's mechanism, on the fixture course: diagnoses, limits, imports and the cache."""

import json
import subprocess
import sys
import threading
import warnings

import pytest
from fixture_course import DOUBLING, SUMMARIES, make_answer, write_course

from evallab.coach import cache, worker
from evallab.coach.checking import start_check
from evallab.coach.static_checks import run_static_checks
from evallab.coach.tasks import find_task
from evallab.coach.verdict import FailureKind, Location, Status, Verdict

CORRECT = "return np.mean(values**2)"
EMPTY = "raise NotImplementedError"
DEFINITION_LINE, FIRST_BODY_LINE = 7, 9  # of mean_square


@pytest.fixture
def course(tmp_path):
    return write_course(tmp_path / "mon été")


def check_source(course, source, number=1, timeout_seconds=30):
    task = find_task(course, number)
    task.path.write_bytes(source if isinstance(source, bytes) else source.encode())
    if verdict := run_static_checks(task, task.path):
        return verdict
    worker.warm_up([task])
    process = worker.Worker().start_check(task, task.path, timeout_seconds=timeout_seconds)
    return process.wait_for_verdict()


def test_reference_may_start_with_a_future_import(course):
    source = f'"""Summaries."""\nfrom __future__ import annotations\n{SUMMARIES}'
    (course / "solution" / "summaries.py").write_text(source, encoding="utf-8")
    assert check_source(course, source).status is Status.PASSED


def check_body(course, body, **options):
    return check_source(course, make_answer(mean_square=body), **options)


@pytest.mark.parametrize(
    "source",
    [
        SUMMARIES,
        ("\ufeff" + SUMMARIES).replace("\n", "\r\n"),
        SUMMARIES.replace("@task(1)\n", ""),
        make_answer(mean_square=f"{CORRECT}\n{EMPTY}"),
        make_answer(spread="return 1 / 0"),
    ],
    ids=["reference", "BOM and CRLF", "no decorator", "unreachable raise", "other task incorrect"],
)
def test_correct_script_passes(course, source):
    assert check_source(course, source) == Verdict(1, Status.PASSED)


@pytest.mark.parametrize(
    ("body", "mistake", "message"),
    [
        ("return np.sum(values**2)", "sum for mean", "This is the sum."),
        ("print(np.mean(values**2))", "returned None", "returned None"),
        ("return values**2", "wrong shape", "expected one number"),
        ("return str(np.mean(values**2))", "wrong shape", "but got text"),
        ("return 0.0625", "a constant", "constant"),
        ("return 100 * np.mean(values**2)", "a percentage", "percentage"),
        ("return round(np.mean(values**2), 3)", "rounded", "rounded"),
        ("values **= 2\nreturn values.mean()", "changes its arguments", "argument values"),
        ("return np.mean(values**4)", "", "Expected: 0.0625"),
    ],
)
def test_wrong_answer_reports_mistake(course, body, mistake, message):
    verdict = check_body(course, body)
    assert (verdict.failure, verdict.mistake) == (FailureKind.WRONG_ANSWER, mistake)
    line = FIRST_BODY_LINE if verdict.message.startswith("Line ") else DEFINITION_LINE
    assert verdict.location == Location("summaries.py", line, "mean_square")
    assert message in verdict.message


def test_exception_reports_type_and_line(course):
    verdict = check_body(course, "return value")
    assert (verdict.failure, verdict.mistake) == (FailureKind.EXCEPTION, "raises NameError")
    assert verdict.location == Location("summaries.py", FIRST_BODY_LINE, "mean_square")
    assert "name 'value' is not defined" in verdict.message


@pytest.mark.parametrize(
    ("source", "failure", "message"),
    [
        (make_answer(mean_square="return (1"), FailureKind.SYNTAX_ERROR, "on line 9"),
        (SUMMARIES.encode("utf-16"), FailureKind.SYNTAX_ERROR, "UTF-8"),
        (SUMMARIES.encode("utf-16-le"), FailureKind.SYNTAX_ERROR, "UTF-8"),
        (f"{SUMMARIES}# é".encode("cp1252"), FailureKind.SYNTAX_ERROR, "line 22"),
        (SUMMARIES.replace("mean_square", "other"), FailureKind.MISSING_FUNCTION, "mean_square"),
        (f"{SUMMARIES}1 / 0", FailureKind.IMPORT_ERROR, "ZeroDivisionError"),
        (make_answer(mean_square=f"{EMPTY}\n{CORRECT}"), FailureKind.NOT_IMPLEMENTED, "Delete"),
        (make_answer(mean_square=f"values**2\n{EMPTY}"), FailureKind.NOT_IMPLEMENTED, "Delete"),
    ],
    ids=lambda value: value.name if isinstance(value, FailureKind) else "",
)
def test_broken_script_reports_failure_kind(course, source, failure, message):
    verdict = check_source(course, source)
    assert (verdict.status, verdict.failure) == (Status.FAILED, failure)
    assert message in verdict.message


def test_missing_file_is_reported(course):
    verdict = run_static_checks(find_task(course, 1), course / "missing.py")
    assert verdict.failure is FailureKind.MISSING_FILE


def test_empty_gap_is_not_started(course):
    location = Location("summaries.py", FIRST_BODY_LINE, "mean_square")
    assert check_body(course, EMPTY) == Verdict(1, Status.NOT_STARTED, location=location)


@pytest.mark.parametrize(("empty", "filled"), [("lowest", "spread"), ("spread", "lowest")])
def test_partly_filled_task_is_incomplete(course, empty, filled):
    bodies = {"spread": "return np.ptp(values)", empty: EMPTY}
    verdict = check_source(course, make_answer(**bodies), number=2)
    assert (verdict.failure, verdict.location.function) == (FailureKind.INCOMPLETE, empty)
    assert f"{filled} passed" in verdict.message
    assert verdict.passed_gaps == (filled,)


def test_gap_cannot_borrow_empty_gap_of_its_own_task(course):
    verdict = check_source(course, make_answer(lowest=EMPTY), number=2)
    assert (verdict.failure, verdict.passed_gaps) == (FailureKind.NOT_IMPLEMENTED, ())
    assert "calls lowest" in verdict.message


@pytest.mark.parametrize("body", ["return 1", "return 1 / 0", "raise SystemExit"])
def test_gap_after_failed_gap_is_still_checked(course, body):
    source = make_answer(lowest=body, spread="return np.ptp(values)")
    verdict = check_source(course, source, number=2)
    assert (verdict.status, verdict.location.function) == (Status.FAILED, "lowest")
    assert verdict.passed_gaps == ("spread",)


def test_wrong_answer_also_lists_empty_gaps(course):
    verdict = check_source(course, make_answer(lowest="return 1", spread=EMPTY), number=2)
    assert verdict.failure is FailureKind.WRONG_ANSWER
    assert "no code yet in spread" in verdict.message


@pytest.mark.parametrize(
    ("code", "failure"),
    [
        ("while True: pass", FailureKind.TIMEOUT),
        ("while True:\n  try: sum(range(9999))\n  except BaseException: pass", FailureKind.TIMEOUT),
        ("input()", FailureKind.READS_INPUT),
        ("import sys; sys.exit(0)", FailureKind.EXIT),
        ("import os; os._exit(0)", FailureKind.EXIT),
        ("while True: print('x' * 999)", FailureKind.OUTPUT_LIMIT),
        pytest.param(
            "arrays = []\nwhile True: arrays.append(np.ones(10**7))",
            FailureKind.MEMORY_LIMIT,
            marks=pytest.mark.slow,
        ),
        ("np.ones(10**12)", FailureKind.MEMORY_LIMIT),
        ("mean_square(values)", FailureKind.EXCEPTION),
        ("open('output/missing/figure.png', 'w')", FailureKind.WRITE_ERROR),
    ],
)
def test_runtime_failure_is_located_in_gap(course, code, failure):
    timeout_seconds = 0.5 if failure is FailureKind.TIMEOUT else 30
    verdict = check_body(course, f"{code}\n{CORRECT}", timeout_seconds=timeout_seconds)
    assert (verdict.status, verdict.failure) == (Status.FAILED, failure)
    assert verdict.location.function == "mean_square"
    assert verdict.location.line >= FIRST_BODY_LINE


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "failure"),
    [
        ("n = 9; n**n**n", FailureKind.TIMEOUT),
        ("import os; os.kill(os.getpid(), 9)", FailureKind.CRASH),
    ],
)
def test_unresponsive_worker_yields_verdict(course, code, failure):
    timeout_seconds = 0.1 if failure is FailureKind.TIMEOUT else 30
    assert check_body(course, code, timeout_seconds=timeout_seconds).failure is failure


@pytest.mark.parametrize(
    "code",
    [
        "breakpoint()",
        "print('é')",
        pytest.param(
            "import matplotlib.pyplot as plt; plt.plot([1]); plt.show()", marks=pytest.mark.slow
        ),
    ],
)
def test_debugging_code_does_not_change_status(course, code):
    assert check_body(course, f"{code}\n{CORRECT}").status is Status.PASSED
    assert check_body(course, f"{code}\nreturn 0.5").status is Status.FAILED


def test_output_streams_support_file_api(course):
    code = """import io, sys
sys.stdout.reconfigure(encoding="utf-8")
sys.stderr.buffer.write(b"x")
sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8")
print(sys.stdout.fileno(), flush=True)
"""
    assert check_source(course, SUMMARIES + code).status is Status.PASSED


@pytest.mark.parametrize(
    ("module", "failure"),
    [
        ("summaries", FailureKind.USES_REFERENCE),
        ("empty_copy", FailureKind.NOT_IMPLEMENTED),
        ("filled_copy", None),
    ],
)
def test_imported_gap_passes_unless_it_is_the_reference(course, module, failure):
    (course / "summaries.py").rename(course / "empty_copy.py")
    (course / "filled_copy.py").write_text(SUMMARIES)
    assert check_source(course, f"from {module} import mean_square").failure is failure


def test_gap_may_be_a_library_function(course):
    source = "from numpy import min as lowest, ptp as spread"
    assert check_source(course, source, number=2).status is Status.PASSED


def test_elective_imports_helper_from_lab_root(course):
    task = find_task(course, 3)
    digest = cache.compute_digest(task)
    (course / "helper.py").write_text("x = 1")
    assert cache.compute_digest(task) != digest
    assert check_source(course, f"{DOUBLING}import helper", number=3).status is Status.PASSED


def test_helper_in_another_script_is_the_learners_but_its_gaps_are_not(course):
    task, script = find_task(course, 3), course / "summaries.py"
    helper = "def get_factor():\n    return lowest(np.array([2, 3]))\n"
    script.write_text(make_answer(lowest="return 7") + helper)
    source = DOUBLING.replace("2 * ", "get_factor() * ") + "from summaries import get_factor"
    assert check_source(course, source, number=3).status is Status.PASSED
    digest = cache.compute_digest(task)
    script.write_text(SUMMARIES)
    assert cache.compute_digest(task) != digest
    assert check_source(course, source, number=3).failure is FailureKind.IMPORT_ERROR


def test_worker_does_not_fork_while_another_thread_runs(course):
    finished = threading.Event()
    thread = threading.Thread(target=finished.wait)
    thread.start()
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert check_source(course, SUMMARIES).status is Status.PASSED
    finally:
        finished.set()
        thread.join()
    assert not caught


def test_numpy_is_imported_by_warm_up_and_not_before(course):
    code = """import pathlib, sys
from evallab.coach import checking, tasks, worker
assert "numpy" not in sys.modules
worker.warm_up([tasks.find_task(pathlib.Path(sys.argv[1]), 1)])
assert {"numpy", "psutil", "evallab.coach.guard"} <= sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code, course], check=True, timeout=60)


def test_cached_verdict_is_valid_until_script_changes(course):
    task = find_task(course, 1)
    task.path.write_text(make_answer(mean_square="return 1"))
    verdict = start_check(task)()
    assert verdict.failure is FailureKind.WRONG_ANSWER
    assert cache.read_cached_verdict(task) == verdict
    task.path.write_text(SUMMARIES)
    assert cache.read_cached_verdict(task) is None


def test_version_1_state_keeps_hints_and_recomputes_verdict(course):
    task = find_task(course, 1)
    task.path.write_text(SUMMARIES)
    (course / ".evallab").mkdir()
    (course / ".evallab" / "hints-1.json").write_text("2")
    stored = [cache.compute_digest(task), [1, "passed", "", "", ""]]
    (course / ".evallab" / "verdict-1.json").write_text(json.dumps(stored))
    assert cache.read_state(task, "hints") == 2
    assert start_check(task)() == Verdict(1, Status.PASSED)


@pytest.mark.parametrize(
    "data",
    [
        None,
        ["unknown", "", None, None, "", []],
        ["failed", "", None, "unknown", "", []],
        ["failed", "", "a.py:1", None, "", []],
    ],
)
def test_from_json_rejects_malformed_data(data):
    with pytest.raises(ValueError, match=r"not a (valid|serialized)"):
        Verdict.from_json(1, data)
