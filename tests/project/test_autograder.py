"""The Gradescope zip, and its grader in a temporary tree. setup.sh is not run."""

import json
import zipfile

import pytest
from labs import ROOT, edit_solution

from evallab.coach.course import POINTS_FILE
from evallab.errors import LabError
from evallab.grading.autograder import running
from evallab.grading.autograder.building import write_autograder
from evallab.grading.cases.assigning import assign_cases
from evallab.grading.cases.key import write_key


def grade_files(lab, root, files, monkeypatch):
    monkeypatch.setattr(running, "WORKER_USER", None)  # only root can change the user
    write_autograder(lab, root / "autograder.zip")
    with zipfile.ZipFile(root / "autograder.zip") as archive:
        archive.extractall(root / "source")
    users = [{"id": 1, "name": "Student One", "email": "one@example.edu"}]
    (root / "submission_metadata.json").write_text(json.dumps({"users": users}))
    (root / "submission").mkdir()
    for name, text in files.items():
        (root / "submission" / name).write_text(text)
    running.run_autograder(root)
    return json.loads((root / "results/results.json").read_bytes())


def test_zip_has_executable_scripts_and_replaces_only_an_autograder(tmp_path):
    (points := tmp_path / "points.toml").write_text("4 = 3")
    for _ in range(2):
        write_autograder(ROOT, path := tmp_path / "a.zip", points)
    with zipfile.ZipFile(path) as archive:
        for name in ("setup.sh", "run_autograder"):
            assert archive.getinfo(name).external_attr >> 16 & 0o777 == 0o755
        assert archive.read(f"lab/{POINTS_FILE}") == b"4 = 3"
        assert b"numpy==" in archive.read("requirements.txt")
    zipfile.ZipFile(path, "w").close()
    with pytest.raises(LabError, match="is not an autograder"):
        write_autograder(ROOT, path, points)
    with pytest.raises(LabError, match="would be copied"):
        write_autograder(ROOT, ROOT / "docs" / "a.zip", points)


@pytest.mark.slow
def test_results_have_scores_and_defer_an_assigned_case(lab, tmp_path, monkeypatch):
    (lab / POINTS_FILE).write_text("1 = 1\n4 = 1\n5 = 3\n23 = 4\npartial_credit = true")
    (roster := tmp_path / "roster.csv").write_text("name,email\nStudent One,one@example.edu\n")
    write_key(lab, assign_cases(lab, roster))
    files = {"calibration_evaluator.py": edit_solution(4, draw_reliability="pass")}
    results = grade_files(lab, tmp_path, files, monkeypatch)
    assert [(t["number"], t["score"], t["status"], t["visibility"]) for t in results["tests"]] == [
        ("1", 0, "failed", "visible"),
        ("4", 1, "passed", "visible"),
        ("5", 1.5, "failed", "visible"),
        ("23", 0, "failed", "after_published"),
    ]
    assert "Missing: data_loader.py" in results["output"]
    assert {each["output_format"] for each in (results, *results["tests"])} == {"text"}


@pytest.mark.slow
def test_private_task_defers_every_result(lab, tmp_path, monkeypatch):
    lab = lab.rename(tmp_path.resolve() / "private")  # no task is cached for this path
    with (lab / "tests/tasks/test_05_reliability.py").open("a") as file:
        file.write("PRIVATE = True\n")
    (lab / POINTS_FILE).write_text("4 = 1\n5 = 1")
    results = grade_files(lab, tmp_path, {}, monkeypatch)
    assert [test["visibility"] for test in results["tests"]] == ["after_published"] * 2
