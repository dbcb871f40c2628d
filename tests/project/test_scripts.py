"""The scripts, `check` and pytest, run as a learner runs them."""

import json
import re

import pytest
from labs import edit_solution, run_python

pytestmark = pytest.mark.slow
SWAP_FP_AND_FN = (
    "tn, fp, fn, tp = confusion_counts(y_true",
    "tn, fn, fp, tp = confusion_counts(y_true",
)


def test_starter_uses_reference_and_runs_from_any_directory(lab, tmp_path):
    result = run_python(lab / "calibration_evaluator.py", cwd=tmp_path, PYTHONIOENCODING="cp437")
    assert (result.returncode, result.stderr) == (0, "")
    borrowed, *verdicts = result.stdout.splitlines()[-3:]
    line = re.fullmatch(r"Borrowed .* Tasks 1, 4 and 5\. Next, edit data_loader.py:(\d+)", borrowed)
    assert (
        "NotImplementedError" in (lab / "data_loader.py").read_text().split("\n")[int(line[1]) - 1]
    )
    assert [verdict[:19] for verdict in verdicts] == ["Task 4: not started", "Task 5: not started"]
    assert (lab / "output" / "task5_reliability.png").exists()


def test_reference_gap_calls_learners_other_gap(lab):
    source = edit_solution(
        2, confusion_counts="return 1, 1, 1, 97", compute_metrics="raise NotImplementedError"
    )
    (lab / "metrics_calculator.py").write_text(source)
    result = run_python("lab.py", "run", 2, cwd=lab)
    assert re.search(r"accuracy +0.980", result.stdout)
    assert "Task 2: failed" in result.stdout


def test_exception_in_gap_prints_only_script_frames(lab):
    (lab / "data_loader.py").write_text(edit_solution(1, split_data="return undefined_name"))
    result = run_python("data_loader.py", cwd=lab)
    assert result.returncode == 1
    assert re.search(r"data_loader.py:\d+  split_data", result.stderr)
    assert "NameError" in result.stderr
    assert "evallab" not in result.stderr
    assert "Task 1: failed" in result.stdout


def test_misspelt_import_names_line_and_gives_no_install_hint(lab):
    (lab / "data_loader.py").write_text("import nmupy\n" + edit_solution(1))
    result = run_python("lab.py", "run", "1", cwd=lab)
    assert result.returncode == 1
    assert "data_loader.py:1" in result.stderr
    assert "pip" not in result.stderr


def test_results_from_failed_task_carry_warning(lab):
    (lab / "data_loader.py").write_text(edit_solution(1))
    (lab / "metrics_calculator.py").write_text(edit_solution(2, *SWAP_FP_AND_FN))
    result = run_python("lab.py", "run", "--models", "logistic", cwd=lab)
    assert "they use your Task 2, which fails" in result.stdout
    results = json.loads((lab / "output" / "results.json").read_text())
    assert [results["tasks"][task] for task in "123"] == ["passed", "failed", "reference"]
    assert "Do not trust" in (lab / "output" / "report.html").read_text(encoding="utf-8")


def test_evaluate_ignores_the_learners_edits(lab):
    (lab / "metrics_calculator.py").write_text("def broken(")
    assert run_python("lab.py", "evaluate", "--models", "logistic", cwd=lab).returncode == 0
    result = run_python("lab.py", "run", 3, cwd=lab)
    assert result.returncode == 1
    assert "metrics_calculator.py" in result.stderr
    assert "Traceback" not in result.stderr


def test_mistake_fails_one_task_with_same_message_in_pytest(finished_lab):
    (finished_lab / "metrics_calculator.py").write_text(edit_solution(2, *SWAP_FP_AND_FN))
    result = run_python("lab.py", "check", *range(1, 9), "--json", cwd=finished_lab)
    tasks = json.loads(result.stdout)["tasks"]
    assert [task["task"] for task in tasks if task["status"] != "passed"] == [2]
    assert result.returncode == 1
    run_python("lab.py", "run", 23, cwd=finished_lab)  # Task 23 is judged on the files it writes
    pytest_result = run_python("-m", "pytest", cwd=finished_lab)
    assert " ".join(tasks[1]["message"].split()) in " ".join(pytest_result.stdout.split())
    assert re.search(r"1 failed, \d+ passed in", pytest_result.stdout)


def test_pytest_skips_unstarted_tasks_unless_selected(lab):
    default_result = run_python("-m", "pytest", cwd=lab)
    assert default_result.returncode == 0
    assert "Task 8: not started" in default_result.stdout
    assert run_python("-m", "pytest", "tests/tasks/test_01_split.py", cwd=lab).returncode == 1
    check_result = run_python("lab.py", "check", cwd=lab)
    assert (check_result.returncode, check_result.stdout.count("not started")) == (1, 8)


def test_progress_reflects_current_file_content(lab):
    for source, passed, step in (
        (edit_solution(1), 1, "start Task 2"),
        (edit_solution(1, "=y, ", "=None, "), 0, "fix Task 1"),
    ):
        (lab / "data_loader.py").write_text(source)
        stdout = run_python("lab.py", cwd=lab).stdout
        assert f"Progress: {passed} of 8 lab tasks passed" in stdout
        assert f"Next: {step}" in stdout


def test_script_runs_with_spawn_start_method(finished_lab):
    result = run_python("metrics_calculator.py", cwd=finished_lab, EVALLAB_START="spawn")
    assert result.stdout.endswith("\nTask 2: passed\n")
    assert result.stdout.count("always say healthy") == 1
