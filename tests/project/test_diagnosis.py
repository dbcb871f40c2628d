"""Feedback on wrong answers that no check names."""

import numpy as np
import pytest
from labs import ROOT

from benchmarks.answer_files import judge_bodies
from evallab.coach.checks import CheckFailure, Gap, compare
from evallab.coach.judge import judge_script
from evallab.coach.tasks import find_task
from evallab.coach.verdict import FailureKind

CASES = [
    {"a": np.array(a), "b": np.array(b), "weight": weight}
    for a, b, weight in (
        ([3.0, 1.5], [0.25, 4.0], 2.5),
        ([1.0, 7.5, 2.25], [5.0, 0.5, 3.0], 0.3),
        ([4.5, 2.0, 9.0, 1.0], [1.0, 3.5, 0.75, 2.0], 1.75),
    )
]


def compute_total(a, b, weight):
    return np.sum(weight * a - b**2)


def compute_terms(a, b, weight):
    return weight * a - b**2


def get_failure(function, reference):
    with pytest.raises(CheckFailure) as failure:
        compare(Gap("gap", function), reference, CASES)
    return failure.value.args


@pytest.mark.parametrize(
    ("function", "name", "text"),
    [
        (lambda *case: -compute_total(*case), "sign reversed", "sign reversed"),
        (lambda *case: 1 - compute_total(*case), "complement", "1 minus"),
        (lambda *case: 1 / compute_total(*case), "reciprocal", "inverted"),
        (lambda *case: compute_total(*case) / 3, "wrong factor", "1/3 times"),
        (lambda *case: compute_total(*case) + 2, "wrong offset", "2 plus"),
        (lambda *case: compute_terms(*case).mean(), "extra division", "number of rows"),
        (lambda a, b, weight: compute_total(b, a, weight), "arguments swapped", "a and b"),
        (
            lambda a, b, weight: compute_total(a, a, weight),
            "wrong argument",
            "a used in place of b",
        ),
        (lambda a, b, weight: compute_total(a, b, weight - 1), "argument changed", "weight - 1"),
        (compute_terms, "wrong shape", "The sum of your values"),
        (lambda *case: compute_terms(*case).sum, "wrong shape", "expected one number"),
        (lambda a, b, weight: np.sum(weight * a - b**3), "", "not the expected one"),
    ],
)
def test_wrong_number_is_related_to_expected_one(function, name, text):
    actual_name, message = get_failure(function, compute_total)
    assert actual_name == name
    assert text in message


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (lambda *case: compute_terms(*case)[::-1], "reverse order"),
        (lambda *case: compute_terms(*case)[:1], "Only the first value"),
        (lambda *case: compute_terms(*case)[1:], "first value is missing"),
        (lambda *case: compute_terms(*case).astype(int), "whole number"),
    ],
)
def test_wrong_array_is_related_to_expected_one(function, text):
    assert text in get_failure(function, compute_terms)[1]


def test_wrong_entry_is_named():
    def summarize(a, b, weight):
        return {"low": a.min(), "high": a.max(), "total": b.sum()}

    name, message = get_failure(lambda *c: summarize(*c) | {"high": c[0].min()}, summarize)
    assert name == "wrong high"
    assert "The difference is in high. Your high is the expected low." in message


def test_random_results_get_no_diagnosis():
    rng = np.random.default_rng(0)
    for _ in range(50):
        assert get_failure(lambda *_: rng.normal(), compute_total)[0] == ""
        assert get_failure(lambda a, *_: rng.normal(size=len(a)), compute_terms)[0] == ""


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("return mean(y_prob)", "write np.mean"),
        ("return y_porb", "Did you mean y_prob?"),
        ("return y_prob.maen()", "Did you mean mean?"),
        ("scores = {'a': 1}\nreturn scores['b']", "The keys of scores are ['a']"),
        ("return y_prob[2]", "Index 2 does not exist"),
        ("return y_prob.mean * 2", "Call it"),
        ("return y_prob.sort()[0]", "is None"),
        ("return y_prob[1:] + np.ones(3) + np.ones(4)", "shapes (3,) and (4,)"),
        ("return np.maximum(y_prob, y_true, 1, 2)", "too many arguments"),
        ("import nmupy", "There is no module nmupy. Did you mean numpy?"),
    ],
)
def test_exception_is_restated(body, text):
    verdict = judge_bodies(find_task(ROOT, 4), {"brier_score": body}, 0)
    assert text in verdict.message.partition("\n")[0]


def test_error_inside_library_is_not_blamed_on_syntax_of_calling_line():
    body = "return np.average(y_prob, weights=np.apply_along_axis(3, 0, y_true))"
    verdict = judge_bodies(find_task(ROOT, 4), {"brier_score": body}, 0)
    assert "An argument of this call must be a function" in verdict.message


@pytest.mark.parametrize(
    ("number", "statement"),
    [(4, "import numpy as np"), (1, "from sklearn.model_selection import train_test_split")],
)
def test_removed_import_is_given_back(tmp_path, number, statement):
    task, path = find_task(ROOT, number), tmp_path / "answer.py"
    path.write_text(task.solution.read_text(encoding="utf-8").replace(statement, ""), "utf-8")
    assert f"at the top of the file: {statement}\n" in judge_script(task, path, 0).message


def test_misspelt_import_names_its_line(tmp_path):
    task, path = find_task(ROOT, 4), tmp_path / "answer.py"
    path.write_text("\nimport nmupy\n" + task.solution.read_text(encoding="utf-8"), "utf-8")
    verdict = judge_script(task, path, 0)
    assert (verdict.failure, verdict.location.line) == (FailureKind.IMPORT_ERROR, 2)
    assert "Line:  import nmupy" in verdict.message
