"""Each task's check passes correct answers, and identifies the mistake in incorrect ones.

answers/NN.toml holds Task NN's cases. `gaps` gives whole function bodies, and every other gap is
the reference. A correct case has a `name`, and `has_note` if it passes with a note. An incorrect
case has the expected `mistake` label, and optionally a substring of the `message`. The search for
the faulty line runs only for a case with a `fault`, which is a substring of its first line.
"""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

from benchmarks import seeds
from benchmarks.answer_files import judge_bodies
from evallab.coach.checks import Mistake
from evallab.coach.reference import load_check, use_judge_environment
from evallab.coach.scripts import load_script
from evallab.coach.tasks import find_task, list_tasks
from evallab.coach.verdict import Status, Verdict

ROOT = Path(__file__).resolve().parents[2]
CODE_TASKS = [task for task in list_tasks(ROOT) if not task.is_case_study]


def load_cases(kind, id_key):
    return [
        pytest.param(int(path.stem), case, id=f"{path.stem} {case[id_key]}")
        for path in sorted(Path(__file__).with_name("answers").glob("*.toml"))
        for case in tomllib.loads(path.read_text(encoding="utf-8")).get(kind, [])
    ]


@pytest.mark.parametrize("number", [task.number for task in CODE_TASKS])
@pytest.mark.parametrize("seed", [1, 2])
def test_reference_passes_without_note(number, seed):
    assert judge_bodies(find_task(ROOT, number), {}, seed) == Verdict(number, Status.PASSED)


# A worker ignores warnings, and some of these answers divide by zero or misuse scikit-learn.
ignore_answer_warnings = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")


@ignore_answer_warnings
@pytest.mark.parametrize(("number", "case"), load_cases("correct", "name"))
def test_correct_answer_passes(number, case):
    verdict = judge_bodies(find_task(ROOT, number), case["gaps"], 0)
    assert verdict.status is Status.PASSED, str(verdict)
    assert verdict.message[:6] == ("Note: " if case.get("has_note") else "")


@ignore_answer_warnings
@pytest.mark.parametrize(("number", "case"), load_cases("incorrect", "mistake"))
def test_incorrect_answer_reports_mistake(number, case):
    verdict = judge_bodies(find_task(ROOT, number), case["gaps"], 0, locates_fault="fault" in case)
    assert (verdict.status, verdict.mistake) == (Status.FAILED, case["mistake"]), str(verdict)
    assert case.get("message", "") in verdict.message
    assert case.get("fault", "") in verdict.message.partition("\n")[0]
    assert verdict.location.script == find_task(ROOT, number).script
    assert "evallab" not in str(verdict)
    assert not re.search(r"Toy|Spy|Stub|FittedClassifier", str(verdict))


@pytest.mark.parametrize("task", CODE_TASKS, ids=lambda task: task.number)
def test_named_mistakes_fail_under_their_own_names(task):
    with use_judge_environment(ROOT):
        outcomes = [*seeds.iter_implementation_outcomes(task, seed=1)]
        assert [outcome for outcome in outcomes if outcome.fault] == []
        assert seeds.find_uncovered_names(task) == set()


def test_seed_benchmark_detects_mistake_that_passes(monkeypatch):
    task = find_task(ROOT, 4)
    with use_judge_environment(ROOT):
        checks = load_check(task)
        correct = Mistake("correct", "", checks.brier_score)
        monkeypatch.setattr(checks, "MISTAKES", [correct])
        (outcome,) = seeds.iter_implementation_outcomes(task, seed=0)
    assert outcome.fault is seeds.Fault.ACCEPTED


@pytest.mark.parametrize(("extra_misses", "model"), [(30, "chosen"), (1, None), (0, None)])
def test_capstone_recommends_only_significant_saving(extra_misses, model):
    capstone = load_script(find_task(ROOT, 17).solution, "_capstone")
    rows = np.arange(1000)
    misses = {"chosen": 10, "other": 10 + extra_misses, "flag nothing": 100}
    result = capstone.recommend("chosen", {name: 500.0 * (rows < n) for name, n in misses.items()})
    assert result["model"] == model
    assert result["savings"]["other"]["value"] == pytest.approx(extra_misses / 2)
    assert "alternative, other" in result["text"]
