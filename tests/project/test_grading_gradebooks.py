"""Merge runs, edits, overrides and rosters. The sandbox is replaced, so no student code runs."""

import csv
import io
import shutil
import zipfile

import pytest
from labs import ROOT, edit_solution
from lms_exports import BLACKBOARD, CANVAS, MOODLE, PLAIN, build_zip, write_download

from evallab.coach.tasks import find_task
from evallab.coach.verdict import FailureKind, Status, Verdict
from evallab.errors import LabError
from evallab.grading import runner
from evallab.grading.gradebooks.class_page import count_totals

SCRIPT = find_task(ROOT, 4).script  # it holds Tasks 4 and 5
BOTH, FIRST, NEITHER = "# passes 4 5", "# passes 4", "# passes"
CANVAS_DOWNLOAD = {
    "onestudent_LATE_11_900_submission.zip": build_zip({SCRIPT: FIRST}),
    f"twostudent_12_901_{SCRIPT}": BOTH,
}


class FakeClient:
    """Passes the tasks whose numbers are in the script's first line, and each gap named "+GAP"."""

    def __init__(self, *arguments, **options):
        self.cancel = self.close = lambda: None

    def check_task(self, task, files):
        is_passed = b"%d" % task.number in files[task.script].split(b"\n")[0]
        passed_gaps = tuple(gap for gap in task.gaps if f"+{gap}".encode() in files[task.script])
        status = Status.PASSED if is_passed else Status.FAILED
        return Verdict(task.number, status, passed_gaps=passed_gaps)


@pytest.fixture
def grade(tmp_path, monkeypatch):
    """Return a function that grades a new download into tmp_path/marks, and returns the run."""
    monkeypatch.setattr(runner, "SandboxClient", FakeClient)

    def grade_download(contents, roster=None, points="4 = 0.5\n5 = 1.5", path="", **options):
        shutil.rmtree(tmp_path / "class", ignore_errors=True)
        (tmp_path / "points.toml").write_text(points)
        if roster:
            options["roster_path"] = tmp_path / "roster.csv"
            options["roster_path"].write_bytes(roster.encode())
        runs, download = [], write_download(tmp_path, contents) / path
        paths = download, tmp_path / "marks", tmp_path / "points.toml"
        runner.grade_class(ROOT, *paths, unsandboxed=True, on_saved=runs.append, **options)
        return runs[0]

    return grade_download


def build_class(**sources):
    return {f"{name}/{SCRIPT}": source for name, source in sources.items()}


def read_text(run, name):
    return (run.directory / name).read_bytes().decode()


def read_column(run, column="total"):
    rows = csv.DictReader(io.StringIO(read_text(run, "marks.csv").removeprefix("\ufeff")))
    return {row["student"]: row[column] for row in rows}


def edit_file(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def get_codes(run):
    return {diagnostic.code for diagnostic in run.diagnostics}


def test_regrade_updates_one_student_and_keeps_the_others(grade):
    feedback = read_text(grade(build_class(a=FIRST, b=BOTH)), "feedback/b.txt")
    run = grade({f"a/lab/{SCRIPT}": BOTH}, path="a")
    assert (read_column(run), run.kept_count) == ({"a": "2", "b": "2"}, 1)
    assert get_codes(run) == {"files_backed_up"}
    assert read_text(run, "feedback/b.txt") == feedback
    assert run.result.count_statuses(find_task(ROOT, 5)) == [2, 0, 0]
    assert [path.name for path in run.directory.glob("backups/*/feedback/*")] == ["a.txt"]


def test_run_that_replaces_no_result_makes_no_backup(grade):
    grade(build_class(a=FIRST, b=BOTH))
    run = grade(build_class(a=f"{FIRST}\n# resubmitted", c=BOTH))
    assert (read_column(run), get_codes(run)) == ({"a": "0.5", "b": "2", "c": "2"}, set())
    assert not (run.directory / "backups").exists()


def test_spreadsheet_edits_survive_repeated_regrades(grade):
    run = grade(build_class(a=NEITHER, b=FIRST, c=FIRST, dropped=BOTH))
    edited = (
        "student;id;task_4;task_5;total;late;flags;Remark\r\n"
        "a;;0;0,75;0;;;sehr schön\r\nb;;0,5;0;1,9;yes;;\r\nc;;0,5;0;0,5;;;\r\n"
        "added;;0,5;1;1,5;;;\r\n"
    ).encode("cp1252")
    (run.directory / "marks.csv").write_bytes(edited)
    for _ in range(2):
        run = grade(build_class(a=FIRST, b=FIRST, c=BOTH))
        assert read_column(run) == {"a": "1.25", "added": "1.5", "b": "1.9", "c": "2"}
        assert read_column(run, "Remark")["a"] == "sehr schön"
        assert read_column(run, "late")["b"] == "yes"
        assert "edit_kept" in get_codes(run)
    assert (run.directory / "backups/1/marks.csv").read_bytes() == edited
    assert read_text(run, "feedback/a.txt").startswith("a: 1.25 of 2\n")
    edit_file(run.directory / "marks.csv", ",0.75,", ",,")
    assert read_column(grade(build_class(c=BOTH)))["a"] == "0.5"


def test_edited_feedback_is_kept_or_backed_up(grade):
    run = grade(build_class(a=FIRST, b=FIRST, c=FIRST))
    for name in "abc":
        edit_file(run.directory / f"feedback/{name}.txt", "Task 4: passed", "Task 4: well done")
    run = grade(build_class(a=FIRST, b=BOTH))
    assert "well done" in read_text(run, "feedback/a.txt")
    assert "well done" in read_text(run, "feedback/c.txt")
    assert "Task 5: passed" in read_text(run, "feedback/b.txt")
    assert "well done" in read_text(run, "backups/1/feedback/b.txt")


def test_fresh_backs_up_and_starts_again(grade):
    marks = read_text(grade(build_class(a=FIRST, b=BOTH)), "marks.csv")
    run = grade(build_class(a=BOTH), fresh=True)
    assert read_column(run) == {"a": "2"}
    assert read_text(run, "backups/1/marks.csv") == marks
    assert [path.name for path in run.directory.glob("feedback/*")] == ["a.txt"]
    assert (run.directory / "backups/1/feedback/b.txt").exists()


def test_other_points_require_the_whole_class(grade):
    grade(build_class(a=FIRST, b=BOTH))
    with pytest.raises(LabError, match="other tasks or points"):
        grade(build_class(a=BOTH), points="4 = 3")
    run = grade(build_class(a=FIRST, b=BOTH), points="4 = 3")
    assert read_column(run) == {"a": "3", "b": "3"}
    assert "task_5" in read_text(run, "backups/1/marks.csv")


@pytest.mark.parametrize("content", ["notes", "student,id,task_4,total\na,,half,0\n"])
def test_unreadable_marks_are_not_replaced(grade, tmp_path, content):
    (tmp_path / "marks").mkdir()
    (tmp_path / "marks/marks.csv").write_text(content)
    with pytest.raises(LabError, match=r"marks\.csv"):
        grade(build_class(a=BOTH))
    assert (tmp_path / "marks/marks.csv").read_text() == content


def test_version_1_output_is_merged(grade, tmp_path):
    (tmp_path / "marks/feedback").mkdir(parents=True)
    (tmp_path / "marks/marks.csv").write_text(
        "student,id,task_4,task_5,total\n"
        "onestudent,11,0.25,0,0.25\ntwostudent,12,0.5,1.5,2\n'=x,13,0.5,0,0.5\n"
    )
    diff = f"--- {SCRIPT}\n+++ solution/{SCRIPT}\n@@ -1 +1 @@\n-a\n \n+the answer\n"
    for name, student, status in (
        ("onestudent_11", "onestudent (11)", "failed"),  # Task 4 was lowered in marks.csv
        ("twostudent_12", "twostudent (12)", "failed"),  # Task 5 was raised
        ("x_13", "=x (13)", "not started"),
    ):
        text = f"{student}: 0.5 of 2\n\nTask 4: passed\n\nTask 5: {status}\n\n{diff}\nSee me.\n"
        (tmp_path / f"marks/feedback/{name}.txt").write_bytes(text.encode())
    download = {f"onestudent_11_900_{SCRIPT}": BOTH, f"twostudent_12_901_{SCRIPT}": NEITHER}
    run = grade(download, roster=PLAIN)
    assert "assignment_uncertain" in get_codes(run)  # =x keeps the earlier marks
    assert read_column(run) == {"'=x": "0.5", "onestudent": "1.75", "twostudent": "1.5"}
    assert read_text(run, "feedback/x_13.txt") == text
    assert "See me." in read_text(run, "backups/1/feedback/onestudent_11.txt")
    exported = zipfile.ZipFile(run.directory / "feedback.zip").read("x_13.txt")
    assert exported.endswith(b"Task 5: not started\n\nSee me.\n")


def test_feedback_has_points_and_no_solution_by_default(grade):
    feedback = read_text(grade(build_class(a=FIRST)), "feedback/a.txt")
    assert f"Task 5, {find_task(ROOT, 5).title}: 0 of 1.5" in feedback
    assert "def brier_score" not in feedback
    run = grade(build_class(a=FIRST), with_solution=True)
    assert "+def brier_score" in read_text(run, "feedback/a.txt")


def test_overrides_apply_to_kept_students_and_can_be_withdrawn(grade):
    run = grade(CANVAS_DOWNLOAD | build_class(c=NEITHER))
    overrides = 'id,task,points,comment\n11,5,1,"Close, but off by one"\nc,task_4,0.5,\n99,4,1,\n'
    (run.directory / "overrides.csv").write_text(overrides)
    for fresh in (False, True):
        run = grade(
            CANVAS_DOWNLOAD | build_class(c=NEITHER) if fresh else build_class(c=NEITHER),
            fresh=fresh,
        )
        assert read_column(run) == {"c": "0.5", "onestudent": "1.5", "twostudent": "2"}
        assert {"override_student_unmatched", "overrides_applied"} <= get_codes(run)
        assert "Close, but off by one" in read_text(run, "feedback/onestudent_11.txt")
        assert read_text(run, "overrides.csv").splitlines() == overrides.splitlines()
    (run.directory / "overrides.csv").unlink()
    run = grade(build_class(c=NEITHER))
    assert read_column(run)["onestudent"] == "0.5"
    assert "Close" not in read_text(run, "feedback/onestudent_11.txt")


@pytest.mark.parametrize(
    "row", ["11,four,1,", "11,4,-1,", "11,4,all,", ",4,1,", "11,4,0,5,text", "11,4,0,5"]
)
def test_invalid_override_is_rejected(grade, tmp_path, row):
    (tmp_path / "marks").mkdir()
    (tmp_path / "marks/overrides.csv").write_text(f"id,task,points,comment\n{row}\n")
    with pytest.raises(LabError, match=r"Line 2 of overrides\.csv"):
        grade(CANVAS_DOWNLOAD)


def test_override_matches_a_name_with_decomposed_accents(grade):
    run = grade(build_class(Twö=NEITHER))
    (run.directory / "overrides.csv").write_bytes("id,task,points\nTwo\u0308,5,1\n".encode())
    assert read_column(grade(build_class(Twö=NEITHER))) == {"Twö": "1"}


def test_canvas_round_trip(grade):
    run = grade(CANVAS_DOWNLOAD | {f"threestudent_99_902_{SCRIPT}": BOTH}, roster=CANVAS)
    expected = CANVAS.replace("s1,Sec A,", "s1,Sec A,0.5").replace('"Sec A",', '"Sec A",0')
    assert read_text(run, "gradebook.csv") == expected
    assert get_codes(run) == {"submission_unmatched", "submission_missing", "student_excused"}
    assert read_column(run, "late")["onestudent"] == "yes"
    assert read_column(run)["Three, Student"] == "0"
    archive = zipfile.ZipFile(run.directory / "feedback.zip")
    assert archive.namelist() == [
        "onestudent_LATE_11_900_submission.zip",
        "twostudent_12_901_calibration_evaluator.txt",
    ]
    nested = zipfile.ZipFile(archive.open(archive.namelist()[0]))
    assert nested.read("feedback.txt").decode() == read_text(run, "feedback/onestudent_11.txt")

    run = grade({f"threestudent_13_903_{SCRIPT}": BOTH})  # the roster is remembered
    assert read_text(run, "gradebook.csv") == expected.replace('"Sec A",0', '"Sec A",2')
    assert "Three, Student" not in read_column(run)


def test_moodle_round_trip(grade):
    download = {
        f"Student One_11_assignsubmission_file_/{SCRIPT}": FIRST,
        f"Student_Twö_12_assignsubmission_file_{SCRIPT}": BOTH,
    }
    run = grade(download, roster=MOODLE)
    expected = MOODLE
    for total in ("0.5", "2", "0"):
        expected = expected.replace(",,2.00", f",{total},2.00", 1)
    assert read_text(run, "gradebook.csv") == expected
    assert read_column(run, "late")["Student One"] == "yes"
    assert zipfile.ZipFile(run.directory / "feedback.zip").namelist() == [
        "Student One_11_assignsubmission_file/feedback.txt",
        "Student Twö_12_assignsubmission_file/feedback.txt",
    ]
    run = grade(download, roster=MOODLE, points="4 = 3")
    assert {"maximum_mismatch", "total_above_maximum"} <= get_codes(run)


def test_blackboard_round_trip(grade):
    run = grade({f"Lab_1_11_attempt_2027-01-05-14-22-11_{SCRIPT}": FIRST}, roster=BLACKBOARD)
    expected = BLACKBOARD.replace("Needs Grading", "0.5").replace('""', '"0"')
    assert read_text(run, "gradebook.csv") == expected
    assert "maximum_mismatch" not in get_codes(run)  # the header states the 2 points


def test_plain_roster_matches_names_and_ids_but_never_guesses(grade):
    contents = {f"{name}/{SCRIPT}": BOTH for name in ("two_student", "13", "Student Three", "One")}
    run = grade(contents, roster=PLAIN)
    assert read_text(run, "gradebook.csv") == (
        "name;id;total\nStudent One;11;0\nStudent Twö;12;2\nStudent Three;13;\n"
    )
    assert {"roster_match_ambiguous", "submission_unmatched"} <= get_codes(run)


def test_plain_roster_gives_the_name_and_id_and_a_renamed_resubmission_replaces_the_row(grade):
    run = grade(build_class(two_student=FIRST, other=BOTH), roster=PLAIN)
    assert read_column(run, "id")["Student Twö"] == "12"
    run = grade({f"two_student/lab/{SCRIPT}": NEITHER}, path="two_student")
    assert read_column(run)["Student Twö"] == "0"
    run = grade({f"12/{SCRIPT}": BOTH})
    expected = {"other": "2", "Student One": "0", "Student Three": "0", "Student Twö": "2"}
    assert read_column(run) == expected
    assert "Student Twö;12;2\n" in read_text(run, "gradebook.csv")
    (run.directory.parent / "roster.csv").unlink()
    assert read_column(grade({f"12/{SCRIPT}": BOTH})) == expected


def test_roster_added_later_keeps_the_rows(grade):
    grade(build_class(two_student=FIRST))
    run = grade(build_class(two_student=BOTH), roster=PLAIN)
    assert read_column(run) == {"Student One": "0", "Student Three": "0", "two_student": "2"}


@pytest.mark.parametrize("identifier", ["s1", "Student One"])
def test_override_matches_any_identifier_of_the_roster(grade, identifier):
    run = grade(CANVAS_DOWNLOAD, roster=CANVAS)
    (run.directory / "overrides.csv").write_text(f"id,task,points\n{identifier},5,1\n")
    assert read_column(grade(CANVAS_DOWNLOAD))["onestudent"] == "1.5"


def test_regrade_uses_the_seed_of_the_class(grade):
    grade(build_class(a=FIRST, b=BOTH, c=BOTH), seed=4721)
    runs = [
        grade(build_class(a=BOTH), seed=0),
        grade(build_class(late=BOTH)),
        grade(build_class(late=BOTH), fresh=True),
    ]
    assert [run.graded_records[0].mark.seed for run in runs] == [0, 4721, 1]


def test_existing_grade_without_submission_is_kept(grade):
    roster = CANVAS.replace('"Sec A",', '"Sec A",1.75')
    assert '"Sec A",1.75' in read_text(grade(CANVAS_DOWNLOAD, roster=roster), "gradebook.csv")


def test_assignment_selects_one_of_several_columns(grade):
    roster = CANVAS.replace("Current Score", "Lab 2 (4102)").replace("(read only)", "2.00")
    with pytest.raises(LabError, match=r"'Lab 1 \(4101\)' and 'Lab 2 \(4102\)'"):
        grade(CANVAS_DOWNLOAD, roster=roster)
    run = grade(CANVAS_DOWNLOAD, roster=roster, assignment="lab 2")
    assert "s1,Sec A,,0.5\n" in read_text(run, "gradebook.csv")
    with pytest.raises(LabError, match="holds the marks of 'Lab 2"):
        grade(CANVAS_DOWNLOAD, roster=roster, assignment="4101")


def test_reference_is_flagged_only_if_long_and_mark_is_unchanged(grade):
    reference = edit_solution(4)
    sources = build_class(copy=f"{BOTH}\n{reference}", short=f"{FIRST}\n{reference}")
    run = grade(sources)
    assert read_column(run, "flags") == {"copy": "Task 5: same code as solution/", "short": ""}
    assert read_column(run)["copy"] == "2"
    assert "same code" not in read_text(run, "feedback/copy.txt")


@pytest.mark.parametrize(
    ("mistake", "student_count", "is_flagged"),
    [("", 2, True), ("", 1, False), ("", 4, False), ("a known mistake", 2, False)],
)
def test_only_unusual_shared_wrong_answer_is_flagged(
    grade, monkeypatch, mistake, student_count, is_flagged
):
    verdict = Verdict(4, Status.FAILED, failure=FailureKind.WRONG_ANSWER, mistake=mistake)
    monkeypatch.setattr(FakeClient, "check_task", lambda *_: verdict)
    body = """
        NAME = sorted(zip(y_prob.tolist(), y_true.tolist()), reverse=True)[1:]
        return sum(abs(a - b) ** 3 for a, b in NAME) / max(len(NAME) - 1, 1)
    """
    for index in range(student_count):  # one run each, with another variable name
        source = edit_solution(4, brier_score=body.replace("NAME", f"pairs{index}"))
        run = grade({f"s{index}/{SCRIPT}": source}, points="4 = 1")
    assert read_column(run, "flags")["s0"] == "Task 4: same wrong answer as s1" * is_flagged


def test_totals_are_binned():
    assert count_totals([0, 2, 2], 2) == [("0", 1), ("1", 0), ("2", 2)]
    assert count_totals([0.5, 1, 2], 2) == [("0 to <1", 1), ("1 to <2", 1), ("2", 1)]
    assert count_totals([95, 100], 100)[-2:] == [("90 to <100", 1), ("100", 1)]


def test_partial_credit_is_an_option_for_the_whole_class(grade):
    sources = build_class(a=f"{FIRST}\n# +reliability_curve", b=BOTH)
    assert read_column(grade(sources)) == {"a": "0.5", "b": "2"}
    points = "4 = 0.5\n5 = 1.5\npartial_credit = true"
    with pytest.raises(LabError, match="other tasks or points"):
        grade(sources, points=points, path="a")
    run = grade(sources, points=points)
    assert read_column(run) == {"a": "1.25", "b": "2"}
    assert "Partial credit for reliability_curve." in read_text(run, "feedback/a.txt")
    assert read_column(grade(sources, points=points, path="b"))["a"] == "1.25"


def build_canvas_download(first_attachment_id, source, names):
    return {f"{n}_{ord(n)}_{first_attachment_id + ord(n)}_{SCRIPT}": source for n in names}


def test_second_lms_assignment_is_refused_unless_merged(grade):
    marks = read_text(run := grade(build_canvas_download(1000, BOTH, "abc")), "marks.csv")
    assert not get_codes(grade(build_canvas_download(1000, BOTH, "ab")))  # a part of the download
    second = build_canvas_download(2000, FIRST, "ab")
    with pytest.raises(LabError, match=r"another assignment.*lacks 1 student graded before \(c "):
        grade(second)
    assert read_text(run, "marks.csv") == marks
    assert read_column(grade(second, merge=True)) == {"a": "0.5", "b": "0.5", "c": "2"}
    assert read_text(run, "backups/1/marks.csv") == marks


def test_second_moodle_assignment_is_detected_by_its_ids(grade):
    grade({f"Student One_11_assignsubmission_file/{SCRIPT}": BOTH})
    run = grade({f"Student Two_12_assignsubmission_file/{SCRIPT}": BOTH})  # a late submission
    assert run.kept_count == 1
    with pytest.raises(LabError, match="other Moodle ids"):
        grade({f"Student One_71_assignsubmission_file/{SCRIPT}": FIRST})


@pytest.mark.parametrize(("names", "is_uncertain"), [("ab", True), ("abc", False)])
def test_mostly_new_work_backs_up_the_replaced_marks(grade, names, is_uncertain):
    run = grade(build_class(a=BOTH, b=BOTH, c=BOTH))
    earlier = {name: read_text(run, name) for name in ("marks.csv", "feedback/a.txt")}
    run = grade(build_class(**dict.fromkeys(names, FIRST)))
    assert ("assignment_uncertain" in get_codes(run)) == is_uncertain
    assert {name: read_text(run, f"backups/1/{name}") for name in earlier} == earlier


def test_second_assignment_graded_one_student_at_a_time_loses_no_marks(grade):
    run = grade(build_class(a=BOTH, b=BOTH, c=BOTH))
    for number, name in enumerate("abc", 1):
        earlier = {path: read_text(run, path) for path in ("marks.csv", f"feedback/{name}.txt")}
        run = grade(build_class(**{name: FIRST}))
        assert {path: read_text(run, f"backups/{number}/{path}") for path in earlier} == earlier


def test_second_lms_assignment_is_refused_if_few_have_submitted(grade):
    grade(build_canvas_download(1000, BOTH, "abcde"))
    with pytest.raises(LabError, match="lacks 3 students"):
        grade(build_canvas_download(2000, FIRST, "ab"))


def test_second_column_of_plain_roster_is_refused_unless_merged(grade):
    grade(CANVAS_DOWNLOAD, roster=PLAIN)
    grade(CANVAS_DOWNLOAD, assignment="lab 1")  # the default column names no assignment
    with pytest.raises(LabError, match="the column 'lab 1'"):
        grade(CANVAS_DOWNLOAD, assignment="lab 2")
    run = grade(CANVAS_DOWNLOAD, assignment="lab 2", merge=True)
    assert read_text(run, "gradebook.csv").startswith("name;id;lab 2\n")


def test_edited_feedback_is_kept_in_a_narrower_terminal(grade, monkeypatch):
    sources = build_class(a=FIRST)  # its note on the missing script takes one line at full width
    run = grade(sources, points="1 = 1\n4 = 1")
    edit_file(run.directory / "feedback/a.txt", "Task 4: passed", "Task 4: well done")
    monkeypatch.setattr("evallab.text.MAX_LINE_WIDTH", 40)
    assert "well done" in read_text(grade(sources, points="1 = 1\n4 = 1"), "feedback/a.txt")


def test_unsandboxed_run_stops_if_its_copy_of_the_lab_changes(grade, monkeypatch, tmp_path):
    class ModifyingClient(FakeClient):
        def check_task(self, task, files):
            assert not task.solution.is_relative_to(ROOT)
            if b"modify" in files[task.script]:
                task.solution.write_bytes(task.solution.read_bytes() + b"\n")
            return super().check_task(task, files)

    monkeypatch.setattr(runner, "SandboxClient", ModifyingClient)
    monkeypatch.setattr(runner, "count_cpus", lambda: 1)
    with pytest.raises(LabError, match=f"copy of solution/{SCRIPT} changed while it graded b"):
        grade(build_class(a=BOTH, b=f"{BOTH} modify", c=BOTH))
    rows = (tmp_path / "marks" / "marks.csv").read_text().splitlines()[1:]
    assert [row.split(",")[0] for row in rows] == ["a"]
