"""points.toml, handouts, private tasks, and the recipe for adding a task."""

import codecs
import re
import runpy
import shutil
import textwrap
import zipfile

import pytest
from labs import ROOT, edit_solution, run_python

from evallab.cli.main import dispatch_command
from evallab.coach.course import POINTS_FILE, Part, read_course
from evallab.coach.init import create_lab
from evallab.coach.judge import judge_script
from evallab.coach.static_checks import run_static_checks
from evallab.coach.status import list_active_tasks
from evallab.coach.tasks import find_task, list_tasks
from evallab.coach.updating.update import update_lab
from evallab.coach.verdict import FailureKind, Status, Verdict
from evallab.errors import LabError
from evallab.grading.gradebooks.feedback import render_details
from evallab.grading.lab_copy import open_lab_copy
from evallab.grading.runner import grade_class
from evallab.grading.students import Student
from evallab.grading.submissions.entries import iter_directory_entries
from evallab.grading.submissions.layouts import Submission
from evallab.grading.submissions.packaging import write_submission
from evallab.grading.submissions.selection import select_files

VERSION_1_POINTS = "".join(f"{number} = 1\n" for number in range(1, 9))
RECIPE = (ROOT / "docs/teaching.md").read_text().partition("## Changing or adding a task")[2]


@pytest.fixture
def source(lab, tmp_path):
    """An instructor's lab, at a path for which no task is cached yet."""
    return lab.rename(tmp_path.resolve() / "source")


def write_handout(source, points=None, **options):
    if points:
        (source / POINTS_FILE).write_text(points)
    diagnostics = create_lab(source, handout := source.with_name("handout"), **options)
    return handout, [diagnostic.code for diagnostic in diagnostics]


def mark_private(lab, number):
    with next((lab / "tests/tasks").glob(f"test_{number:02}_*")).open("a") as file:
        file.write("PRIVATE = True\n")


def apply_recipe(lab):
    """Write the recipe's files where it says, and return its shell commands."""
    *listings, commands = map(textwrap.dedent, re.findall(r"(?s)```\w+\n(.*?) *```", RECIPE))
    names = re.findall(r"`((?:solution/\S+|tests/tasks/(?:test|quiz)_\S+))`", RECIPE)
    for name, listing in zip(names, listings, strict=True):
        (lab / name).write_text(listing)
    with (lab / POINTS_FILE).open("a") as file:
        file.write(re.search(r"Add `(.*?)` to", RECIPE)[1])
    return commands.splitlines()


def test_version_1_points_file_offers_every_other_task(tmp_path):
    (tmp_path / "points.toml").write_text(VERSION_1_POINTS)
    course = read_course(ROOT, tmp_path / "points.toml")
    assert course == read_course(ROOT)
    assert (course.tasks, course.partial_credit) == (list_tasks(ROOT), False)
    assert [course.get_part(find_task(ROOT, number)) for number in (8, 9, 23)] == list(Part)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("optional = 9", "optional = 9"),
        ("optional = [77]", "lists Task 77"),
        ('partial_credit = "yes"', "partial_credit = 'yes'"),
        ("partial-credit = true", "partial_credit = true"),
        ("01 = 2", "two lines for Task 1"),
    ],
)
def test_invalid_option_is_named(tmp_path, line, message):
    (tmp_path / "points.toml").write_text(f"1 = 1\n{line}")
    with pytest.raises(LabError, match=message):
        read_course(ROOT, tmp_path / "points.toml")


def test_progress_and_handout_follow_points(source, capsys):
    handout, _ = write_handout(source, "4 = 1\n16 = 2\noptional = [9]")
    assert [task.number for task in list_tasks(handout)] == [4, 9, 16]
    assert len(list((handout / "electives").iterdir())) == 2
    for lab in (source, handout):
        assert [task.number for task in list_active_tasks(lab)] == [4, 16]
        dispatch_command(lab, [])
        assert "0 of 2 lab tasks passed; 0 of 1 electives.\nNext: start Task 4" in (
            capsys.readouterr().out
        )
    script = (handout / "calibration_evaluator.py").read_text()
    assert (script.count("@task"), script.count("NotImplementedError")) == (1, 1)
    assert "NotImplementedError" not in (handout / "data_loader.py").read_text()
    assert "not part of your course" in (handout / "docs/lessons/05-reliability.md").read_text()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (
            "tests/tasks/test_04_brier_score.py",
            "def check_brier",
            "def check_",
            "no function check",
        ),
        ("tests/tasks/test_04_brier_score.py", "TITLE =", "TITLE = str() +", "literals"),
        ("tests/tasks/test_04_brier_score.py", "TITLE =", "TITLE", "not valid Python"),
        ("tests/tasks/quiz_04.toml", "prompt", "question", "not a valid quiz"),
        ("solution/calibration_evaluator.py", "@task(4)", "@task(61)", "has no check file"),
        ("solution/calibration_evaluator.py", "@task(4)", "@task(9)", "use another number"),
        ("solution/calibration_evaluator.py", "@task(4)", "", r"marked @task\(4\)"),
        ("solution/calibration_evaluator.py", "errors**2", "error**2", "itself fails Task 4"),
    ],
)
def test_init_refuses_a_broken_lab(source, name, old, new, message):
    (source / name).write_text((source / name).read_text().replace(old, new))
    with pytest.raises(LabError, match=message):
        write_handout(source, "4 = 1\noptional = []", run_checks=True)
    assert not source.with_name("handout").exists()


def test_starter_with_provided_code_does_not_supersede_finished_work(source, tmp_path):
    handout, _ = write_handout(source, "4 = 1")
    task, directory = find_task(source, 4), tmp_path / "student"
    (directory / "old").mkdir(parents=True)
    (directory / "old" / task.script).write_bytes(task.solution.read_bytes())
    shutil.copyfile(handout / task.script, directory / task.script)
    submission = Submission(Student("s"), [*iter_directory_entries(directory, handout)])
    assert select_files(submission, [task]).files[task.script] == task.solution.read_bytes()


def test_cases_need_the_case_study(source):
    (source / POINTS_FILE).write_text("4 = 1\noptional = []")
    with pytest.raises(LabError, match="--cases needs Task 23"):
        dispatch_command(source, ["init", str(source / "handout"), "--cases", "roster.csv"])


def test_clash_of_numbers_names_both_files(source):
    (source / "tests/tasks/test_04_mine.py").touch()
    with pytest.raises(LabError, match=r"number 4: test_04_brier_score\.py and test_04_mine\.py"):
        list_tasks(source)


def test_private_task_is_a_starter_alone(source):
    mark_private(source, 4)
    original = find_task(source, 4)
    handout, codes = write_handout(source, "4 = 1\n5 = 1\n8 = 1\noptional = []", run_checks=True)
    assert (codes.count("task_private"), codes.count("task_unchecked")) == (1, 1)
    contents = b"".join(path.read_bytes() for path in handout.rglob("*") if path.is_file())
    for secret in ("np.mean(errors**2)", "def check_brier_score", original.hints[0][:40]):
        assert secret.encode() not in contents
    assert not [*handout.glob("tests/tasks/quiz_04*"), *handout.glob("docs/lessons/figures/04-*")]
    assert len((handout / "docs/lessons/04-brier-score.md").read_text().splitlines()) == 3
    task = find_task(handout, 4)
    assert task.path.read_bytes() == original.path.read_bytes()
    assert run_static_checks(task, task.path).status is Status.NOT_STARTED
    task.path.write_text(edit_solution(4))
    assert run_static_checks(task, task.path).status is Status.NOT_CHECKED
    assert judge_script(find_task(handout, 5), task.path, 0).status is Status.PASSED
    for command in ("hint", "diff", "quiz"):
        with pytest.raises(LabError, match=r"is private|no quiz"):
            dispatch_command(handout, [command, "4"])
    with pytest.raises(LabError, match="Grade in the lab that wrote the handout"):
        grade_class(handout, handout)


def test_copy_of_a_private_answer_is_never_handed_out(source):
    apply_recipe(source)
    mark_private(source, 30)
    solution = find_task(source, 30).solution
    backup = shutil.copyfile(solution, solution.with_suffix(".bak"))
    with pytest.raises(LabError, match=r"specificity\.bak holds the code of specificity"):
        write_handout(source)
    backup.unlink()
    handout, codes = write_handout(source)
    assert "page_removed" in codes
    assert "y_pred" not in (handout / "docs/teaching.md").read_text()


@pytest.mark.slow
def test_private_task_from_handout_to_marks(source):
    mark_private(source, 4)
    handout, _ = write_handout(source, "4 = 1\n5 = 2\npartial_credit = true\noptional = []")
    process = run_python("calibration_methods.py", cwd=handout, PYTHONPATH="")
    assert process.returncode == 1
    assert process.stderr.startswith("Task 4 is private, so there is no reference to borrow.")
    find_task(handout, 4).path.write_text(edit_solution(4, draw_reliability="pass"))
    assert "Task 4: not checked" in run_python("lab.py", "submit", cwd=handout).stdout
    runs = []
    grade_class(source, handout / "submission.zip", unsandboxed=True, on_saved=runs.append)
    assert [record.total for record in runs[0].graded_records] == ["2"]


def test_feedback_on_a_private_task_suggests_no_hint(source):
    mark_private(source, 4)
    tasks = [find_task(source, number) for number in (4, 5)]
    verdicts = {t: Verdict.from_failure(t, FailureKind.WRONG_ANSWER, "Too large.") for t in tasks}
    feedback = render_details([], verdicts, {}).decode()
    assert (feedback.count("Too large."), re.findall(r"hint (\d)", feedback)) == (2, ["5"])


def test_tasks_that_are_left_out_are_reported_once(source):
    (source / POINTS_FILE).write_text(f"{VERSION_1_POINTS}optional = [9]")
    assert write_handout(source)[1] == ["task_dropped"]


@pytest.mark.slow
def test_recipe_in_the_teaching_guide_works(source):
    starters, check, copy, grade = (line.split("#")[0].split() for line in apply_recipe(source))
    assert run_python(*starters[1:], cwd=source).returncode == 0
    assert run_python(*check[1:], cwd=source).stdout.startswith("Task 30: not started")
    assert "Score: " in run_python("lab.py", "quiz", "30", "a", cwd=source).stdout
    shutil.copytree(source / copy[-2], source / copy[-1])
    process = run_python(*grade[1:], "--unsandboxed", cwd=source)
    assert process.returncode == 0, process.stderr
    assert (source / grade[-1] / "feedback/trial.txt").read_text().startswith("trial: 9 of 9")
    assert not (source / "output/marks").exists()  # the class's marks would include the trial


def test_change_to_the_original_lab_is_reported(source):
    with open_lab_copy(source) as copy:
        assert copy.describe_original_changes() == []
        (source / "solution/data_loader.py").write_text("")
        assert [each.code for each in copy.describe_original_changes()] == ["lab_changed"]
        assert (copy.directory / "solution/data_loader.py").read_text()


def test_submit_replaces_only_its_own_zip(lab):
    path, tasks = lab / "submission.zip", [find_task(lab, 1)]
    with zipfile.ZipFile(path, "w") as archive:  # as version 1 wrote it
        archive.writestr("metrics_calculator.py", "")
    assert write_submission(lab, tasks) == write_submission(lab, tasks) == ["data_loader.py"]
    with zipfile.ZipFile(path, "a") as archive:
        archive.write(lab / "lab.py", "mine.py")
    for content in (path.read_bytes(), b"notes"):
        path.write_bytes(content)
        with pytest.raises(LabError, match="not written by submit"):
            dispatch_command(lab, ["submit"])
        assert path.read_bytes() == content


def test_solution_with_byte_order_mark_gives_the_same_starter(source):
    solution = source / "solution" / "data_loader.py"
    solution.write_bytes(codecs.BOM_UTF8 + solution.read_bytes())
    handout, _ = write_handout(source)
    assert (handout / "data_loader.py").read_bytes() == (source / "data_loader.py").read_bytes()


def test_update_keeps_the_provided_script_of_a_dropped_task(source):
    handout, _ = write_handout(source, VERSION_1_POINTS.replace("7 = 1\n", ""))
    provided = (script := handout / "statistical_comparison.py").read_bytes()
    update_lab(handout, source)
    assert script.read_bytes() == provided


def test_renamed_empty_gap_is_reported(lab):
    (lab / "mine.py").write_text(
        "from evallab import task\n@task(1)\ndef renamed(): raise NotImplementedError\n"
    )
    with pytest.raises(LabError, match="renamed is empty"):
        runpy.run_path(str(lab / "mine.py"))["renamed"]()
