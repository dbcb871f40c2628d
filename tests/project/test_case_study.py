"""Task 23 as a learner meets it: the simulator, the scorer, `case` and `check 23`."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from case_answers import build_best_answer, save_answer
from labs import ROOT, run_python

from benchmarks.cases import SHORTCUTS, SOUND_ANALYSES, iter_answers
from evallab.cli.main import dispatch_command
from evallab.coach.case.answers import Answer, Claim, read_answer
from evallab.coach.case.diagnosis import EXPLANATIONS, Cause, diagnose_failure
from evallab.coach.case.hospital import Trap, draw_hospital
from evallab.coach.case.identity import DEMONSTRATION_CASE_ID, compute_practice_case_id
from evallab.coach.case.judging import (
    MALFORMED_ANSWER,
    NO_ANSWER,
    OTHER_CASE,
    format_score,
    judge_case_directory,
)
from evallab.coach.case.patients import simulate_new_patients, simulate_training_rows
from evallab.coach.case.rendering import render_case
from evallab.coach.case.scoring import score_answer
from evallab.coach.scripts import load_script
from evallab.coach.status import list_active_tasks
from evallab.coach.tasks import find_task
from evallab.coach.verdict import Status
from evallab.coach.watch import _is_affected, _take_snapshot
from evallab.errors import LabError
from evallab.learner import load_case, write_answer

DEMONSTRATION = draw_hospital(DEMONSTRATION_CASE_ID)
BEST_ANSWER = build_best_answer(DEMONSTRATION_CASE_ID)


def find_student(traps):
    """Return the first ID whose practice case has exactly these traps."""
    ids = (f"student-{number}" for number in range(1000))
    return next(i for i in ids if draw_hospital(compute_practice_case_id(i)).traps == traps)


def judge_lab(lab):
    return judge_case_directory(find_task(lab, 23))


def test_case_is_pinned_across_machines():
    """If this fails after a deliberate change, increase SIMULATOR_VERSION as well."""
    files = render_case(DEMONSTRATION_CASE_ID)
    digest = hashlib.sha256(files["training.csv"] + files["new_patients.csv"]).hexdigest()
    assert digest[:16] == "3c8293e448060b57"


def test_student_id_ignores_case_and_spacing():
    assert compute_practice_case_id(" Zoe\u0301  A ") == compute_practice_case_id("zoé a")
    assert compute_practice_case_id("s1") != compute_practice_case_id("s2")
    with pytest.raises(LabError, match="not blank"):
        compute_practice_case_id("  ")


def test_traps_and_column_names_vary():
    hospitals = [draw_hospital(str(seed)) for seed in range(200)]
    assert len({hospital.traps for hospital in hospitals}) == 10  # any two or three of four
    leaks = {hospital.leak_feature.name for hospital in hospitals if Trap.LEAKAGE in hospital.traps}
    assert leaks == {hospital.distractor_feature.name for hospital in hospitals}


def test_outcomes_follow_hidden_risks():
    rows = {row.patient_number: row for row in simulate_training_rows(DEMONSTRATION)}.values()
    risk, y = np.array([(row.risk, row.outcome) for row in rows if row.outcome is not None]).T
    for is_selected in (risk < 0.1, risk >= 0.1):
        variance = np.sum((risk * (1 - risk))[is_selected])
        assert abs(np.sum((y - risk)[is_selected])) < 3 * np.sqrt(variance)


def test_score_matches_simulated_outcomes():
    risks = np.array([patient.risk for patient in simulate_new_patients(DEMONSTRATION)])
    y = np.random.default_rng(0).random((2000, len(risks))) < risks
    costs = np.where(BEST_ANSWER.decisions, ~y, DEMONSTRATION.cost_ratio * y)
    score = score_answer(DEMONSTRATION, BEST_ANSWER)
    assert score.true_cost == score.best_cost == pytest.approx(costs.mean(), rel=0.01)
    expected_error = costs.std() / np.sqrt(DEMONSTRATION.current_patient_count)
    assert score.standard_error == pytest.approx(expected_error, rel=0.01)
    patient_count = len({row.patient_number for row in simulate_training_rows(DEMONSTRATION)})
    expected_error = costs.std() / np.sqrt(patient_count)
    assert score.pooled_standard_error == pytest.approx(expected_error, rel=0.01)


@pytest.mark.parametrize(
    "traps", [{Trap.LEAKAGE, Trap.REPEATED_PATIENTS}, {Trap.DRIFT, Trap.RARE_OUTCOME}]
)
def test_sound_analyses_pass_and_shortcuts_are_named(traps, tmp_path):
    case_id = compute_practice_case_id(find_student(traps))
    hospital = draw_hospital(case_id)
    for analysis, answer in iter_answers(case_id, tmp_path, SOUND_ANALYSES + SHORTCUTS):
        score = score_answer(hospital, answer)
        assert score.passed == (analysis in SOUND_ANALYSES), analysis.label
        if analysis in SHORTCUTS:
            assert diagnose_failure(hospital, answer, score) is analysis.cause


def test_row_level_interval_fails_and_drift_corrected_interval_passes(tmp_path):
    """These are the widest interval that must fail, and the narrowest that must pass."""
    labels = ("variant: corrects the drift", "row-level interval, cross-validated")
    analyses = [each for each in SOUND_ANALYSES + SHORTCUTS if each.label in labels]
    (_, corrected), (_, row_level) = iter_answers(DEMONSTRATION_CASE_ID, tmp_path, analyses)
    assert score_answer(DEMONSTRATION, corrected).passed
    score = score_answer(DEMONSTRATION, row_level)
    assert score.has_good_decisions
    assert not score.passed
    assert diagnose_failure(DEMONSTRATION, row_level, score) is Cause.ROW_LEVEL_INTERVAL


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"claim": Claim(0.33, 0, 1)}, Cause.WIDE_INTERVAL),
        ({"claim": Claim(0.33, 0.329, 0.331)}, Cause.NARROW_INTERVAL),
        ({"claim": Claim(0.33, 0.31, 0.35)}, Cause.ROW_LEVEL_INTERVAL),
        ({"claim": Claim(0.8, 0.75, 0.85)}, Cause.DISTANT_CLAIM),
        ({"claim": Claim(330, 280, 380)}, Cause.WRONG_UNIT),
        ({"decisions": (False,) * 1000}, Cause.TREATS_TOO_FEW),
        ({"decisions": (True,) * 1000}, Cause.TREATS_TOO_MANY),
        ({"decisions": BEST_ANSWER.decisions[::-1]}, Cause.UNRELATED_DECISIONS),
        ({"decisions": tuple(not d for d in BEST_ANSWER.decisions)}, Cause.UNRELATED_DECISIONS),
    ],
)
def test_failure_is_named_without_revealing_true_cost(changes, cause):
    answer = replace(BEST_ANSWER, claim=Claim(0.35, 0.3, 0.4))
    answer = replace(answer, **changes)
    score = score_answer(DEMONSTRATION, answer)
    assert not score.passed
    assert diagnose_failure(DEMONSTRATION, answer, score) is cause
    assert f"{score.true_cost:.3f}" not in format_score(score)


@pytest.mark.parametrize(("offset", "is_outside"), [(0.04, False), (0.06, True), (-0.06, True)])
def test_passing_interval_that_misses_true_cost_is_explained(offset, is_outside):
    cost = BEST_ANSWER.claim.cost + offset
    answer = replace(BEST_ANSWER, claim=Claim(cost, cost - 0.05, cost + 0.05))
    score = score_answer(DEMONSTRATION, answer)
    assert score.passed
    assert ("outside your interval" in format_score(score)) == is_outside


def test_every_cause_is_explained():
    assert set(EXPLANATIONS) == set(Cause)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda table: table.to_csv().encode(),
        lambda table: table[::-1].to_csv(index=False, sep=";", lineterminator="\r\n").encode(),
        lambda table: table.astype({"decision": bool}).to_csv(index=False).encode("utf-8-sig"),
        lambda table: table.astype({"decision": float}).to_csv(sep="\t").encode("utf-16"),
        lambda table: table.rename(columns=str.upper).to_csv(index=False, quoting=1).encode(),
    ],
)
def test_decisions_are_read_as_other_tools_save_them(rewrite, tmp_path):
    save_answer(tmp_path, BEST_ANSWER)
    path = tmp_path / "decisions.csv"
    path.write_bytes(rewrite(pd.read_csv(path)))
    assert read_answer(tmp_path) == BEST_ANSWER


@pytest.mark.parametrize(
    ("name", "edit", "expected"),
    [
        ("decisions.csv", lambda text: "", "decisions.csv is empty"),
        ("decisions.csv", lambda text: text + "x" * 10**6, "larger than the limit"),
        ("decisions.csv", lambda text: text.replace("decision", "y"), "column named decision"),
        ("decisions.csv", lambda text: text.rsplit("P", 1)[0], "1 patient missing.*-01000"),
        ("decisions.csv", lambda text: text + text.split("\n")[1], "more than once"),
        ("decisions.csv", lambda text: text.replace("-00007", "-09"), "not in new_patients"),
        ("decisions.csv", lambda text: text.replace(",1\n", ",0.7\n", 1), "1 or 0; got '0.7'"),
        ("decisions.csv", lambda text: text.replace(",1\n", ",\n", 1), "1 or 0; got ''"),
        ("decisions.csv", lambda text: text.replace("P", "Q"), "no ID from new_patients"),
        ("claim.json", lambda text: text[:-2], "not valid JSON"),
        ("claim.json", lambda text: "[" * 10**5, "not valid JSON"),
        ("claim.json", lambda text: "[]", 'no key "case"'),
        ("claim.json", lambda text: text.replace("low", "lo"), 'no key "low"'),
        ("claim.json", lambda text: text.replace("}", ', "cost": NaN}'), "got NaN"),
        ("claim.json", lambda text: text.replace("}", ', "cost": "0.3"}'), "without quotes"),
        ("claim.json", lambda text: text.replace("}", ', "low": 5}'), "low <= cost <= high"),
        ("claim.json", lambda text: text.replace("}", ', "case": "a"}'), "is for case 'a'"),
    ],
)
def test_malformed_answer_names_its_cause(name, edit, expected, tmp_path):
    save_answer(tmp_path, BEST_ANSWER)
    (tmp_path / name).write_text(edit((tmp_path / name).read_text()))
    with pytest.raises(LabError, match=expected):
        read_answer(tmp_path)


def test_case_keeps_answers_and_backs_up_edits(lab):
    first_id = find_student({Trap.LEAKAGE, Trap.DRIFT})
    assert judge_lab(lab).status is Status.NOT_STARTED
    dispatch_command(lab, ["case", "--student", first_id])
    answer = build_best_answer(compute_practice_case_id(first_id))
    save_answer(lab / "case", answer)
    assert judge_lab(lab).status is Status.PASSED
    assert 23 in [task.number for task in list_active_tasks(lab)]

    (lab / "case" / "brief.md").write_text("my notes")
    dispatch_command(lab, ["case", "--student", first_id])
    assert [path.read_text() for path in (lab / "backups").iterdir()] == ["my notes"]
    dispatch_command(lab, ["case", "--student", find_student({Trap.LEAKAGE, Trap.RARE_OUTCOME})])
    dispatch_command(lab, ["reset", "23"])
    assert read_answer(lab / "case") == answer
    assert judge_lab(lab).mistake == OTHER_CASE
    (lab / "case" / "claim.json").unlink()
    assert judge_lab(lab).mistake == MALFORMED_ANSWER


def test_practice_case_of_another_simulator_version_is_not_scored(lab):
    dispatch_command(lab, ["case", "--student", "demo"])
    save_answer(lab / "case", BEST_ANSWER)
    path = lab / "case" / "case.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"simulator_version": 1}))
    assert "another version of the lab" in judge_lab(lab).message
    dispatch_command(lab, ["case", "--student", "demo"])
    assert judge_lab(lab).status is Status.PASSED


@pytest.mark.parametrize(("optional_numbers", "is_cited"), [([20], True), ([18], False)])
def test_feedback_cites_only_lessons_of_the_course(optional_numbers, is_cited, lab):
    (lab / "tests/tasks/points.toml").write_text(f"23 = 1\noptional = {optional_numbers}\n")
    dispatch_command(lab, ["case", "--student", "demo"])
    save_answer(lab / "case", replace(BEST_ANSWER, claim=Claim(0.33, 0, 1)))
    verdict = judge_lab(lab)
    assert verdict.mistake == Cause.WIDE_INTERVAL
    assert ("Lesson 20 explains this." in verdict.message) == is_cited
    assert verdict.message.lower().count("lesson") == is_cited


def test_reset_reports_a_remaining_answer(lab, capsys):
    dispatch_command(lab, ["reset", "23"])
    assert "still holds your answer" not in capsys.readouterr().out
    save_answer(lab / "case", BEST_ANSWER)
    dispatch_command(lab, ["reset", "23"])
    assert "case/ still holds your answer" in capsys.readouterr().out


def test_last_hint_says_that_diff_answers_the_demonstration(lab, capsys):
    for _ in find_task(lab, 23).hints:
        dispatch_command(lab, ["hint", "23"])
    assert capsys.readouterr().out.endswith("demonstration case: python3 lab.py diff 23\n")


def test_watch_notices_a_new_answer(lab):
    tasks = [find_task(lab, number) for number in (16, 23)]
    previous = _take_snapshot(tasks)
    save_answer(lab / "case", BEST_ANSWER)
    changed = _take_snapshot(tasks).keys() - previous.keys()
    assert [_is_affected(task, changed) for task in tasks] == [False, True]


def test_worked_answer_fits_only_the_demonstration(lab):
    analyze = load_script(ROOT / "solution/electives/case_study.py", "_case_study").analyze_case
    write_answer(load_case(lab), analyze)
    assert judge_lab(lab).status is Status.PASSED
    dispatch_command(lab, ["case", "--student", find_student({Trap.LEAKAGE, Trap.DRIFT})])
    assert not (lab / "backups").exists()
    case = load_case(lab)
    with pytest.raises(SystemExit, match="--student demo"):
        analyze(case)
    with pytest.raises(KeyError):  # without its guard, it asks for columns that this case lacks
        analyze(replace(case, case_id=DEMONSTRATION_CASE_ID))


def test_write_answer_rejects_bad_results_and_backs_up_another_case(lab):
    case, claim = load_case(lab), Claim(0.3, 0.2, 0.4)
    with pytest.raises(LabError, match="must return the decisions and a Claim"):
        write_answer(case, lambda case: np.ones(1000))
    with pytest.raises(LabError, match=r"got shape \(900,\)"):
        write_answer(case, lambda case: (np.ones(900), claim))
    save_answer(lab / "case", build_best_answer("0123456789"))
    for _ in range(2):
        write_answer(case, lambda case: (np.ones(1000, bool), claim))
    assert read_answer(lab / "case") == Answer(case.case_id, (True,) * 1000, claim)
    assert json.loads((lab / "backups" / "claim-1.json").read_bytes())["case"] == "0123456789"
    assert len(list((lab / "backups").iterdir())) == 2


@pytest.mark.slow
def test_starter_borrows_nothing_and_script_reports_its_new_answer(lab):
    result = run_python("lab.py", "run", 23, cwd=lab)
    assert (result.returncode, result.stderr) == (0, "")
    assert "Task 23: not started" in result.stdout
    assert not (lab / "case" / "decisions.csv").exists()
    task = find_task(lab, 23)
    task.path.write_bytes(task.solution.read_bytes())
    assert "Task 23: passed" in run_python("lab.py", "run", 23, cwd=lab).stdout


@pytest.mark.slow
def test_crashed_script_fails_and_does_not_report_an_earlier_answer(lab):
    task = find_task(lab, 23)
    task.path.write_text(task.path.read_text().replace("raise NotImplementedError", "1 / 0"))
    verdict = judge_lab(lab)
    assert (verdict.status, verdict.mistake) == (Status.FAILED, NO_ANSWER)
    for has_earlier_answer in (False, True):
        result = run_python("lab.py", "run", 23, cwd=lab)
        assert "ZeroDivisionError" in result.stderr
        assert "Task 23: failed" in result.stdout
        assert "stopped before it wrote an answer" in result.stdout
        assert ("earlier answer" in result.stdout) == has_earlier_answer
        save_answer(lab / "case", BEST_ANSWER)
    assert judge_lab(lab).status is Status.PASSED
