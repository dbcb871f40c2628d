"""Grading that runs no student code: layouts, unsafe zips, points, and output files."""

import csv
import io
import os
import stat
import zipfile
from contextlib import ExitStack

import pytest
from labs import ROOT, edit_solution
from lms_exports import build_zip, write_download

from evallab.cli.main import dispatch_command
from evallab.coach.case.file_names import ANSWER_FILES
from evallab.coach.course import read_course
from evallab.coach.source import generate_starter
from evallab.coach.tasks import find_task
from evallab.coach.verdict import FailureKind, Location, Status, Verdict
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.grading.gradebooks.class_page import render_class_page
from evallab.grading.gradebooks.feedback import assign_file_names, render_details, render_summary
from evallab.grading.gradebooks.marks_csv import render_marks_csv
from evallab.grading.marks import ClassResult, Mark, Outcome, Record
from evallab.grading.runner import grade_class
from evallab.grading.students import Student
from evallab.grading.submissions import entries
from evallab.grading.submissions.layouts import find_submissions
from evallab.grading.submissions.selection import Selection, select_files

TASK = find_task(ROOT, 1)
SCRIPT = TASK.script


def read_download(path):
    """Return {student: (files, notes)}, and the unassigned files."""
    with ExitStack() as exit_stack:
        download = find_submissions(path, {SCRIPT, *ANSWER_FILES}, path / "marks", exit_stack)
        selections = {
            str(each.student): select_files(each, [TASK]) for each in download.submissions
        }
    results = {name: (each.files, " ".join(each.notes)) for name, each in selections.items()}
    return results, download.unassigned_files


# fmt: off
LAYOUTS = {
    "directories and zips": (["Student 1", "Stüdent 2"], {
        f"Student 1/code/evallab/{SCRIPT}": "1",
        "Student 1/code/evallab/evallab/__init__.py": "",
        f"Student 1/code/evallab/solution/{SCRIPT}": "no",
        f"Student 1/code/evallab/backups/1/{SCRIPT}": "no",
        f"Student 1/.venv/{SCRIPT}": "no",
        f"__MACOSX/Student 1/{SCRIPT}": "no",
        "Stüdent 2.zip": build_zip({f"lab\\{SCRIPT}": "2", f"lab/solution/{SCRIPT}": "no"}),
    }),
    "inside a parent directory": (["a", "b"], {f"all/a/{SCRIPT}": "1", f"all/b/lab/{SCRIPT}": "2"}),
    "a class of one": (["a"], {f"a/lab/{SCRIPT}": "1"}),
    "one student's own files": (["class"], {
        SCRIPT: "1", "docs/notes.md": "", f"solution/{SCRIPT}": "no",
    }),
    "one student's files with a case answer": (["class"], {
        SCRIPT: "1", "case/claim.json": "", "case/decisions.csv": "",
    }),
    "electives alone": (["class"], {f"electives/{SCRIPT}": "1", "case/claim.json": ""}),
    "a student named case": (["a", "case"], {f"all/a/{SCRIPT}": "1", f"all/case/{SCRIPT}": "2"}),
    "named as an excluded directory is": (["Backups", "Env"], {
        f"Backups/{SCRIPT}": "1", f"Env/{SCRIPT}": "2", f"Env/env/{SCRIPT}": "no",
    }),
    "so named, inside a parent directory": (["a", "Env"], {
        f"all/a/{SCRIPT}": "1", f"all/Env/{SCRIPT}": "2",
    }),
    "dated, and not Canvas": (["x_2027_01_a", "x_2027_02_b", "y_2027_11_c", "y_2027_11_d"], {
        "x_2027_01_a.zip": build_zip({SCRIPT: "1"}), "x_2027_02_b.zip": build_zip({SCRIPT: "2"}),
        "y_2027_11_c.zip": build_zip({SCRIPT: "3"}), "y_2027_11_d.zip": build_zip({SCRIPT: "4"}),
    }),
    "Canvas": (["student (11)", "student (12)"], {
        f"student_11_900_{SCRIPT}": "1",
        "student_LATE_12_901_submission.zip": build_zip({SCRIPT: "2"}),
    }),
    "anonymous Canvas": (["anon (11)", "anon (x7Yq)"], {
        f"anon_11_900_{SCRIPT}": "1",
        f"LATE_anon_x7Yq_{SCRIPT}": "2",
    }),
    "Moodle": (["Student 1 (5)", "Student 1 (6)", "Student 2 (7)"], {
        f"Student 1_5_assignsubmission_file_/{SCRIPT}": "1",
        "Student 1_6_assignsubmission_file/lab.zip": build_zip({f"lab/{SCRIPT}": "2"}),
        f"Student 2_7_assignsubmission_file_{SCRIPT}": "3",
    }),
    "Canvas groups and numbered files": (["a (11)", "b (12)", "team_1 (13)", "team_2 (14)"], {
        f"a_11_900_{SCRIPT}": "1",
        "b_12_901_20270105_lab.zip": build_zip({SCRIPT: "2"}),
        f"team_1_13_902_{SCRIPT}": "3",
        f"team_2_LATE_14_903_{SCRIPT}": "4",
    }),
    "only Canvas groups": (["team_1 (11)", "team_1 (12)"], {
        f"team_1_11_900_{SCRIPT}": "1", "team_1_12_901_lab.zip": build_zip({SCRIPT: "2"}),
    }),
    "Moodle groups": (["Default group", "team_1 (5)"], {
        f"Default group_assignsubmission_file/{SCRIPT}": "1",
        f"team_1_5_assignsubmission_file/{SCRIPT}": "2",
    }),
    "Blackboard": (["1001", "1002"], {
        f"Lab_1_1001_attempt_2027-01-05-14-22-11_{SCRIPT}": "1",
        "Lab_1_1002_attempt_2027-01-05-14-22-12_submission.zip": build_zip({SCRIPT: "2"}),
    }),
    "Blackboard with receipts": (["Student One (s_1)", "Student Two (s_2)"], {
        "Lab_1_s_1_attempt_2027-01-05-14-22-11.txt": "Name: Student One (s_1)\n",
        f"Lab_1_s_1_attempt_2027-01-05-14-22-11_{SCRIPT}": "1",
        "Lab_1_s_2_attempt_2027-01-05-14-22-12.txt": "Name: Student Two (s_2)\n",
        f"Lab_1_s_2_attempt_2027-01-05-14-22-12_{SCRIPT}": "2",
    }),
    "Gradescope": (["Student 1 (007)", "Student 2 (s2@example.edu)"], {
        "assignment_5_export/submission_metadata.yml": (
            "submission_9:\n  :submitters:\n  - :name: Student 1\n    :sid: 007\n"
            "  :created_at: 2027-01-05 14:22:11.000000000 Z\n"
            "submission_8:\n  :submitters:\n  - :name: Student 2\n    :email: s2@example.edu\n"
        ),
        f"assignment_5_export/submission_9/{SCRIPT}": "1",
        f"assignment_5_export/submission_8/{SCRIPT}": "2",
    }),
    "work in a directory named Solution": (["a", "b"], {
        f"a/Solution/{SCRIPT}": "1", "b.zip": build_zip({f"lab/solution/{SCRIPT}": "2"}),
    }),
}
# fmt: on


@pytest.mark.parametrize("as_zip", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_assigns_each_script_to_its_student(tmp_path, layout, as_zip):
    names, contents = LAYOUTS[layout]
    selections, unassigned_files = read_download(write_download(tmp_path, contents, as_zip))
    expected = {name: {SCRIPT: b"%d" % number} for number, name in enumerate(names, 1)}
    assert {name: actual for name, (actual, _) in selections.items()} == expected
    assert not unassigned_files
    assert not any("versions" in notes for _, notes in selections.values())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"s_1_99_{SCRIPT}", "s_1_100_data_loader-1.py"),
        ("s_1_99_data_loader-1.py", f"s_1_100_{SCRIPT}"),
        (f"s/{SCRIPT}", "s/data_loader (1).py"),
        (f"s/old/{SCRIPT}", f"s/{SCRIPT}"),
        (f"s/v1/{SCRIPT}", f"s/v2/{SCRIPT}"),
    ],
)
def test_latest_version_is_selected_and_noted(tmp_path, old, new):
    ((actual, notes),) = read_download(write_download(tmp_path, {new: "new", old: "old"}))[
        0
    ].values()
    assert actual == {SCRIPT: b"new"}
    assert "2 versions" in notes
    assert new.endswith(notes.split("The latest, ")[1].split(",")[0])


def test_modification_time_takes_precedence_over_copy_number(tmp_path):
    path = write_download(tmp_path, {f"s/{SCRIPT}": "new", "s/data_loader-1.py": "old"})
    os.utime(path / "s" / SCRIPT)
    assert read_download(path)[0]["s"][0] == {SCRIPT: b"new"}


STARTER = generate_starter(edit_solution(1))


@pytest.mark.parametrize(
    ("work", "starter"),
    [
        (SCRIPT, f"original/{SCRIPT}"),
        (f"Solution/{SCRIPT}", SCRIPT),
        ("task1.py", SCRIPT),
        (SCRIPT, "data_loader (1).py"),
    ],
)
def test_newer_starter_does_not_replace_work(tmp_path, work, starter):
    path = write_download(tmp_path, {f"s/{work}": edit_solution(1), f"s/{starter}": STARTER})
    os.utime(path / "s" / starter)
    write_download(tmp_path, {f"other/{SCRIPT}": ""})
    files, notes = read_download(path)[0]["s"]
    assert files == {SCRIPT: edit_solution(1).encode()}
    assert f"no gap in it is filled: {starter}" in notes


@pytest.mark.parametrize("sibling", [SCRIPT, "lab.py"])
def test_solution_directory_of_another_lab_version_is_not_graded(tmp_path, sibling):
    contents = {f"s/solution/{SCRIPT}": edit_solution(1) + "# older", f"s/{sibling}": ""}
    files, _ = read_download(write_download(tmp_path, contents))[0]["s"]
    assert files == ({SCRIPT: b""} if sibling == SCRIPT else {})


def test_resubmitted_zip_gets_one_note(tmp_path):
    tasks = [find_task(ROOT, number) for number in range(1, 9)]
    archive = build_zip({task.script: "" for task in tasks})
    contents = {"s_1_90_submission.zip": archive, "s_1_91_submission-1.zip": archive}
    with ExitStack() as exit_stack:
        path = write_download(tmp_path, contents)
        (submission,) = find_submissions(path, {SCRIPT}, tmp_path, exit_stack).submissions
        assert select_files(submission, tasks).notes == [
            "7 scripts have up to 2 versions. "
            "The latest, submission-1.zip, was graded, and not submission.zip."
        ]


def test_canvas_text_and_link_entries_are_students(tmp_path):
    contents = {"a_11_text.html": "", "team_1_LATE_12_link.html": ""}
    selections, unassigned_files = read_download(write_download(tmp_path, contents))
    assert (list(selections), unassigned_files) == (["a (11)", "team_1 (12)"], [])


@pytest.mark.parametrize(
    ("entry", "selected"),
    [
        ("s_11_900_submission.zip", ""),
        (f"s_11_900_{SCRIPT}", ""),
        ("s_11_assignsubmission_file/submission.zip", ""),
        (f"s_11_assignsubmission_file/{SCRIPT}", ""),
        (f"s_11_assignsubmission_file_/{SCRIPT}", "s_11_assignsubmission_file_"),
    ],
)
def test_single_file_of_download_keeps_identity(tmp_path, entry, selected):
    content = build_zip({f"lab/{SCRIPT}": "1"}) if entry.endswith(".zip") else "1"
    path = write_download(tmp_path, {entry: content, f"t_12_901_{SCRIPT}": "2"})
    assert read_download(path / (selected or entry))[0] == {"s (11)": ({SCRIPT: b"1"}, "")}


def test_class_zip_with_canvas_like_name_is_a_class(tmp_path):
    path = write_download(tmp_path, {f"a/{SCRIPT}": "1", f"b/{SCRIPT}": "2"}, as_zip=True)
    assert list(read_download(path.rename(tmp_path / "CS_101_2027_lab.zip"))[0]) == ["a", "b"]


def test_irregular_files_are_reported(tmp_path):
    contents = {
        "renamed/task1.py": edit_solution(1),
        f"reference only/solution/{SCRIPT}": edit_solution(1),
        f"copied/{SCRIPT}": "",
        "copied/final.py": edit_solution(1),
        "notebook/lab.ipynb": "{}",
        "corrupt.zip": "not a zip",
        f"huge/{SCRIPT}": "#" * (entries.MAX_SCRIPT_BYTES + 1),
        f"late_LATE_1_2_{SCRIPT}": "",
        "Student 9.rar": "",
    }
    selections, unassigned_files = read_download(write_download(tmp_path, contents))
    assert selections["renamed"] == (
        {SCRIPT: edit_solution(1).encode()},
        f"{SCRIPT} was renamed: task1.py was graded instead.",
    )
    assert selections["copied"] == (
        {SCRIPT: b""},
        f"Not graded, as {SCRIPT} is there too: final.py.",
    )
    assert selections["late (1)"][1] == "Submitted late."
    for name, expected in {
        "reference only": f"Missing: {SCRIPT}",
        "notebook": "lab.ipynb",
        "corrupt": "not a zip",
        "huge": "too large",
    }.items():
        assert selections[name][0] == {}
        assert expected in selections[name][1]
    assert unassigned_files == ["Student 9.rar"]


def test_only_imported_helpers_are_selected(tmp_path):
    contents = {
        f"s/{SCRIPT}": "import evallab, metric_selector\nfrom mine import f",
        "s/mine.py": "from tools.more import f",
        "s/tools/more.py": "",
        "s/unused.py": "",
        "s/evallab/coach/judge.py": "",
        "s/metric_selector.py": "",
    }
    assert set(read_download(write_download(tmp_path, contents))[0]["s"][0]) == {
        SCRIPT,
        "mine.py",
        "tools/more.py",
        "metric_selector.py",  # it may hold a helper that the student added
    }


def test_ambiguous_student_assignment_is_reported(tmp_path, capsys):
    contents = {
        "x_2027_11_a.zip": build_zip({SCRIPT: "1"}),
        "x_2027_12_b.zip": build_zip({"b.py": ""}),
    }
    assert (
        "one student's: a.zip and b.zip"
        in read_download(write_download(tmp_path, contents))[0]["x (2027)"][1]
    )
    path = write_download(tmp_path, LAYOUTS["inside a parent directory"][1], as_zip=True)
    (tmp_path / "p").write_text("16 = 1")  # nobody submitted this elective, so no code runs
    options = ["--points", tmp_path / "p", "--output", tmp_path / "marks", "--unsandboxed"]
    assert dispatch_command(ROOT, ["grade", *map(str, (path, *options))]) == 0
    assert "Treated all as the class's directory" in capsys.readouterr().out


def test_elective_imports_root_helpers_and_is_optional(tmp_path):
    elective = find_task(ROOT, 16)
    contents = {
        f"a/lab/{elective.script}": "import mine, near",
        "a/lab/electives/near.py": "",
        "a/lab/mine.py": "",
        f"b/{SCRIPT}": "",
        "c/regression.ipynb": "",
        f"d/{elective.script}": "#" * (entries.MAX_SCRIPT_BYTES + 1),
        "e.zip": "not a zip",
    }
    with ExitStack() as exit_stack:
        download = find_submissions(
            write_download(tmp_path, contents), {SCRIPT}, tmp_path, exit_stack
        )
        a, b, c, *unreadable = (select_files(each, [elective]) for each in download.submissions)
    assert set(a.files) == {elective.script, "electives/near.py", "mine.py"}
    assert b == Selection({}, [], [elective.script])
    assert "regression.ipynb" in c.notes[0]
    assert [selection.omitted_electives for selection in unreadable] == [[], []]


def build_symlink_info(name):
    info = zipfile.ZipInfo(name)
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    return info


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("../out.py", "", "leads out"),
        (".venv/../../out.py", "", "leads out"),
        ("/out.py", "", "leads out"),
        ("C:\\out.py", "", "leads out"),
        (build_symlink_info("mine.py"), "elsewhere", "is a symbolic link"),
        ("zeros", bytes(2**21), "unpacks to over"),
    ],
    ids=range(6),
)
def test_unsafe_zip_rejects_only_its_submission(tmp_path, monkeypatch, name, content, expected):
    monkeypatch.setattr(entries, "MAX_ZIP_BYTES", 2**20)
    contents = {"a.zip": build_zip({SCRIPT: "1", name: content}), f"b/{SCRIPT}": "2"}
    selections, _ = read_download(write_download(tmp_path, contents))
    assert selections["a"][0] == {}
    assert expected in selections["a"][1]
    assert selections["b"] == ({SCRIPT: b"2"}, "")


def test_path_traversal_in_download_rejects_only_its_submission(tmp_path):
    contents = {"a/../../x": "", f"a/{SCRIPT}": "", "../y": "", f"b/{SCRIPT}": "2"}
    selections, unassigned_files = read_download(
        write_download(
            tmp_path, contents | {build_symlink_info("b/.venv/python"): "x"}, as_zip=True
        )
    )
    assert selections["a"][0] == {}
    assert "refused" in selections["a"][1]
    assert selections["b"] == ({SCRIPT: b"2"}, "")
    assert unassigned_files == ["../y"]


def test_deep_nesting_and_bzip2_are_rejected(tmp_path):
    nested = build_zip({SCRIPT: "1"})
    for _ in range(25):
        nested = build_zip({"again.zip": nested})
    contents = {"a.zip": nested, "b.zip": build_zip({SCRIPT: "1"}, zipfile.ZIP_BZIP2)}
    selections, _ = read_download(write_download(tmp_path, contents))
    assert "Only 20" in selections["a"][1]
    assert "deflate" in selections["b"][1]


@pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")
def test_symlinks_in_directory_are_not_followed(tmp_path):
    path = write_download(tmp_path, {f"a/{SCRIPT}": "1", "b/notes.txt": ""})
    (path / "b" / SCRIPT).symlink_to(path / "a" / SCRIPT)
    (path / "c").symlink_to(path / "a")
    selections, _ = read_download(path)
    assert selections["b"][0] == selections["c"][0] == {}
    assert "link" in selections["b"][1]


def test_points_may_be_fractions_in_any_order(tmp_path):
    (tmp_path / "p").write_bytes(b"\xef\xbb\xbf4 = 0.5\r\n1 = 2\r\n")
    selections = read_course(ROOT, tmp_path / "p").points
    assert [(task.number, max_points) for task, max_points in selections.items()] == [
        (1, 2),
        (4, 0.5),
    ]


@pytest.mark.parametrize("text", ["", "1: 1", "one = 1", "1 = -1", "1 = nan", "1 = true", "99 = 1"])
def test_invalid_points_are_rejected(tmp_path, text):
    (tmp_path / "p").write_text(text)
    with pytest.raises(LabError, match=r"2 = 1\.5|no Task 99"):
        read_course(ROOT, tmp_path / "p")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"seed": -1}, "seed must"),
        ({"timeout": float("nan")}, "timeout must"),
        ({}, "no submissions"),
    ],
)
def test_invalid_arguments_write_nothing(tmp_path, options, expected):
    with pytest.raises(LabError, match=expected):
        grade_class(ROOT, tmp_path, tmp_path / "marks", unsandboxed=True, **options)
    assert not any(tmp_path.iterdir())


def test_grade_without_bwrap_reports_install_hint(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(LabError, match=r"apt install bubblewrap.*WSL.*unsandboxed"):
        grade_class(ROOT, tmp_path, tmp_path / "marks")


def build_record(name, mistake="", notes=(), flags=()):
    outcome = Outcome(Status.FAILED, 0, FailureKind.WRONG_ANSWER, mistake)
    return Record(Mark(Student(name), {1: outcome}, notes, flags), "a.txt")


def test_marks_csv_escapes_formulas():
    names = ["=1+1", "+1", "-1", "@a", "\t=1", "a;=1", "Stüdent, 1\n"]
    text = render_marks_csv([*map(build_record, names)], {TASK: 1}).decode("utf-8-sig")
    header, *rows = csv.reader(io.StringIO(text))
    assert header == ["student", "id", "task_1", "total", "late", "flags"]
    assert [row[0] for row in rows] == ["'=1+1", "'+1", "'-1", "'@a", "'=1", "a;'=1", "Stüdent, 1"]


def test_student_text_is_escaped_in_page_and_feedback():
    markup = "<script>\x1b[2J\udc80"
    record = build_record(markup, markup, [markup], [markup])
    diagnostics = [Diagnostic("file_unassigned", Severity.WARNING, markup)]
    page = render_class_page(ClassResult([record], {TASK: 1}), diagnostics)
    assert b"<script>" not in page
    assert page.count(b"&lt;script&gt;") == 8
    verdict = Verdict(1, Status.FAILED, markup, Location(markup))
    feedback = render_summary(record, {TASK: 1}).encode()
    feedback += render_details([markup], {TASK: verdict}, {TASK: b"\x1b[2J\n" * 999})
    assert b"\x1b" not in page + feedback
    assert feedback.endswith(b"(The diff is truncated.)\n")


def test_feedback_file_names_are_portable_and_unique():
    file_names = assign_file_names(Student(name) for name in ("a b", "A/B", "..", "é" * 300))
    assert file_names == ["a_b.txt", "A_B-2.txt", "student.txt", "é" * 40 + ".txt"]


def test_feedback_file_name_is_not_a_windows_device():
    assert assign_file_names([Student("Con"), Student("Con", "11")]) == ["Con-2.txt", "Con_11.txt"]
