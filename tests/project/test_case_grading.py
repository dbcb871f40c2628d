"""Assigned cases: `init --cases`, the student's side, and `grade` with no sandbox."""

import csv
import json
import shutil
import zipfile
from dataclasses import replace

import pytest
from case_answers import build_best_answer, save_answer
from labs import create_test_lab
from lms_exports import BLACKBOARD, CANVAS, MOODLE

from evallab.cli.main import dispatch_command
from evallab.coach.case.answers import Claim
from evallab.coach.case.directory import read_manifest
from evallab.coach.case.identity import DEMONSTRATION_CASE_ID, compute_practice_case_id
from evallab.coach.case.judging import judge_case_directory
from evallab.coach.tasks import find_task
from evallab.coach.verdict import Status
from evallab.errors import LabError
from evallab.grading import runner
from evallab.grading.cases.assigning import assign_cases, index_case_ids
from evallab.grading.cases.key import read_key, write_key
from evallab.grading.cases.marking import find_case_owners
from evallab.grading.students import Lms, Student

ROSTER = "name,id,email\nStudent One,uid-one,one@example.org\nRoster Two,uid-two,\n"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """Return the instructor's lab, and the handout that it wrote for ROSTER."""
    directory = tmp_path_factory.mktemp("course")
    lab = create_test_lab(directory / "instructor")
    (directory / "roster.csv").write_text(ROSTER)
    handout = directory / "handout"
    dispatch_command(lab, ["init", str(handout), "--cases", str(directory / "roster.csv")])
    return lab, handout


@pytest.fixture
def grade(tmp_path, monkeypatch):
    """Return a function that grades Task 23 of tmp_path/class, where there is no bwrap."""
    monkeypatch.setenv("PATH", "")
    (tmp_path / "points.toml").write_text("23 = 4")

    def grade_answers(lab, answers):
        for name, answer in answers.items():
            save_answer(tmp_path / "class" / name / "case", answer)
        runner.grade_class(lab, tmp_path / "class", tmp_path / "marks", tmp_path / "points.toml")
        with (tmp_path / "marks" / "marks.csv").open(encoding="utf-8-sig") as file:
            return {row["student"]: (row["total"], row["flags"]) for row in csv.DictReader(file)}

    return grade_answers


def build_assigned_answers(lab):
    key = read_key(lab)
    return [build_best_answer(case.case_id, key.compute_seed(case.case_id)) for case in key.cases]


def assign_roster(lab, text):
    (lab / "roster.csv").write_text(text, encoding="utf-8")
    return assign_cases(lab, lab / "roster.csv")


def test_handout_reveals_no_key_roster_or_outcome(course):
    lab, handout = course
    key = read_key(lab)
    contents = [path.read_bytes() + bytes(path) for path in handout.rglob("*") if path.is_file()]
    archives = sorted(handout.glob("cases/*.case"))
    assert len(archives) == 2
    for path in archives:
        with zipfile.ZipFile(path) as archive:
            contents += [archive.read(name) for name in archive.namelist()]
            assert b"complication" not in archive.read("new_patients.csv")
            assert {info.date_time[0] for info in archive.infolist()} == {1980}
    seeds = [key.compute_seed(case.case_id) for case in key.cases]
    for secret in (key.secret, *seeds, "uid-one", "one@example", "Roster Two"):
        assert not any(secret.encode() in content for content in contents), secret
    assert not (handout / "benchmarks").exists()


def test_student_gets_form_check_and_submission_is_scored(course, grade, tmp_path, capsys):
    lab, handout = course[0], shutil.copytree(course[1], tmp_path / "student")
    for argv, message in ((["case"], "--student"), (["case", "--student", "x"], "No case was")):
        with pytest.raises(LabError, match=message):
            dispatch_command(handout, argv)
    dispatch_command(handout, ["case", "--student", "One@Example.org"])
    answer = build_assigned_answers(lab)[0]
    assert read_manifest(handout).case_id == answer.case_id
    verdicts = set()
    for each in (replace(answer, claim=Claim(5, 0, 9)), answer):
        save_answer(handout / "case", each)
        verdicts.add(judge_case_directory(find_task(handout, 23)))
    (verdict,) = verdicts
    assert verdict.status is Status.NOT_CHECKED and "Only the form" in verdict.message
    dispatch_command(handout, [])
    assert "Only your instructor can check Task 23." in capsys.readouterr().out

    dispatch_command(handout, ["submit"])
    (tmp_path / "class").mkdir()
    shutil.copy(handout / "submission.zip", tmp_path / "class" / "uid-one.zip")
    assert grade(lab, {}) == {"uid-one": ("4", "")}


def test_other_cases_fail_and_are_flagged(course, grade):
    first, second = build_assigned_answers(course[0])
    answers = {
        "uid-one": replace(second, case_id=first.case_id),  # copied, with the IDs replaced
        "Roster Two": first,
        "unknown": second,
        "practised": build_best_answer(compute_practice_case_id("practised")),
    }
    assert grade(course[0], answers) == {
        "uid-one": ("0", ""),
        "Roster Two": ("0", "Task 23: another student's case (Student One)"),
        "unknown": (
            "4",
            "Task 23: scored on the case of Roster Two; check that it is this student's",
        ),
        "practised": ("0", "Task 23: answers an unassigned case"),
    }


def test_practice_cases_are_graded_without_key(lab, grade, tmp_path):
    own = build_best_answer(compute_practice_case_id("s1"))
    save_answer(tmp_path / "class" / "s4", own)
    (tmp_path / "class" / "s4" / "claim.json").write_text("{")
    assert grade(lab, {"s1": own, "s2": own, "s3": build_best_answer(DEMONSTRATION_CASE_ID)}) == {
        "s1": ("4", ""),
        "s2": ("0", "Task 23: another student's case (s1)"),
        "s3": ("0", "Task 23: answers the demonstration case"),
        "s4": ("0", ""),
    }
    assert "not valid JSON" in (tmp_path / "marks" / "feedback" / "s4.txt").read_text()


def test_assigned_answer_without_key_stops_grading(course, lab, grade):
    answers = dict(zip(("a", "b"), build_assigned_answers(course[0]), strict=True))
    with pytest.raises(LabError, match=r"no case-key\.json"):
        grade(lab, answers)


def test_later_roster_keeps_cases(tmp_path):
    write_key(tmp_path, first := assign_roster(tmp_path, ROSTER))
    second = assign_roster(tmp_path, "name,email\nNew,new@example.org\nOne,one@example.org\n")
    assert second.secret == first.secret
    assert [case.case_id for case in second.cases[:2]] == [case.case_id for case in first.cases]
    assert len(second.cases) == 3


@pytest.mark.parametrize(
    ("roster", "typed_id", "student"),
    [
        (CANVAS, "s002", Student("twostudent", "12", Lms.CANVAS)),
        (BLACKBOARD, "s002", Student("12", "12", Lms.BLACKBOARD)),
        (MOODLE, "student twö", Student("Student Twö", "977", Lms.MOODLE)),  # another assignment
    ],
    ids=["canvas", "blackboard", "moodle"],
)
def test_typed_id_and_submission_denote_same_case(roster, typed_id, student, tmp_path):
    write_key(tmp_path, key := assign_roster(tmp_path, roster))
    owners = find_case_owners(tmp_path, [student])
    assert owners.case_ids[student] == {index_case_ids(key)[typed_id]} == {key.cases[1].case_id}


def test_student_without_unique_id_is_refused(tmp_path):
    with pytest.raises(LabError, match="Student One has no ID"):
        assign_roster(tmp_path, MOODLE.replace("Twö", "One"))


def test_unusable_key_names_its_cause(tmp_path):
    write_key(tmp_path, assign_roster(tmp_path, ROSTER))
    path = tmp_path / "case-key.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"simulator_version": 0}))
    with pytest.raises(LabError, match="simulator version 0"):
        read_key(tmp_path)
    path.write_text("[]")
    with pytest.raises(LabError, match="damaged"):
        read_key(tmp_path)
