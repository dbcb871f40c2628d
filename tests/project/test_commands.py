"""Command dispatch, and the commands that need only the standard library."""

import ast
import difflib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from labs import ROOT, edit_solution, run_python

from evallab.cli.exiting import exit_with
from evallab.cli.main import COMMANDS, dispatch_command, needs_libraries
from evallab.coach.reset import build_starter
from evallab.coach.source import (
    PLACEHOLDER,
    find_marked_gaps,
    generate_starter,
    is_empty_gap,
    parse_functions,
)
from evallab.coach.static_checks import run_static_checks
from evallab.coach.tasks import find_task, list_tasks
from evallab.errors import LabError
from evallab.parameters import format_parameter

TASKS = list_tasks(ROOT)


def run_command(lab, *argv):
    return dispatch_command(lab, argv)


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.number)
def test_starter_differs_from_solution_only_in_gaps(task, tmp_path):
    solution, starter = task.solution.read_text(encoding="utf-8"), build_starter(task).decode()
    gap_lines = {
        line
        for gap, _ in find_marked_gaps(solution)
        for line in range(gap.body[0].end_lineno, gap.end_lineno)
    }
    matcher = difflib.SequenceMatcher(None, solution.split("\n"), starter.split("\n"), False)
    for change, first, last, _, _ in matcher.get_opcodes():
        assert change == "equal" or set(range(first, last)) <= gap_lines
    (tmp_path / "starter.py").write_text(starter, encoding="utf-8")
    assert run_static_checks(task, tmp_path / "starter.py").status == "not started"
    assert len(task.hints) == 3
    assert task.lesson


def test_gap_names_are_unique():
    gaps = [gap for task in TASKS for gap in task.gaps]
    assert len(gaps) == len(set(gaps))


def test_each_hint_call_gives_one_more(lab, capsys):
    for count in (1, 2, 3, 3):
        run_command(lab, "hint", "2")
        assert capsys.readouterr().out.count("\nHint ") == count
    with pytest.raises(LabError, match="no Task 99"):
        run_command(lab, "hint", "99")


def test_diff_ignores_the_position_of_steps_and_formatting(lab, capsys):
    path = lab / "calibration_evaluator.py"
    starter = path.read_text(encoding="utf-8")
    code = "errors = y_prob-y_true  # a note\n\n    return float(np.mean(errors ** 2))"
    path.write_text(starter.replace("raise NotImplementedError", code, 1), encoding="utf-8")
    run_command(lab, "diff", "4")
    assert "brier_score is the same as the reference." in capsys.readouterr().out

    code = "errors = y_prob - y_true\n    return float(np.sum(errors**2))"
    path.write_text(starter.replace("raise NotImplementedError", code, 1), encoding="utf-8")
    run_command(lab, "diff", "4")
    lines = capsys.readouterr().out.splitlines()[2:]
    changed_lines = [line for line in lines if line.startswith(("-", "+"))]
    assert [line.split()[:2] for line in changed_lines] == [["-", "return"], ["+", "return"]]


def test_diff_shows_one_tasks_gaps(lab, capsys):
    find_task(lab, 4).path.write_text(edit_solution(4, "errors**2", "abs(errors)"))
    run_command(lab, "diff", "4")
    stdout = capsys.readouterr().out
    assert (
        "-    return float(np.mean(abs(errors)))\n+    return float(np.mean(errors**2))" in stdout
    )
    assert "reliability" not in stdout


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_reset_empties_one_task_and_keeps_every_backup(lab, capsys, newline):
    task, versions = find_task(lab, 4), []
    for note in ("première", "second"):
        versions.append(f"\ufeff{edit_solution(4)}# {note}\n".replace("\n", newline).encode())
        task.path.write_bytes(versions[-1])
        run_command(lab, "reset", "4")
        assert f"calibration_evaluator-{len(versions)}.py" in capsys.readouterr().out
    assert [path.read_bytes() for path in sorted((lab / "backups").iterdir())] == versions
    assert run_static_checks(task, task.path).status == "not started"
    after, before = task.path.read_bytes(), versions[-1]
    assert after.split(b"@task(5)")[1:] == before.split(b"@task(5)")[1:]
    assert after.split(b"@task(4)")[0] == before.split(b"@task(4)")[0]


def test_reset_restores_renamed_gap_and_deleted_file(lab):
    task = find_task(lab, 4)
    task.path.write_text(edit_solution(4, "def brier_score", "def mine"))
    run_command(lab, "reset", "4")
    assert run_static_checks(task, task.path).status == "not started"
    assert "def mine" in task.path.read_text()
    task.path.unlink()
    run_command(lab, "reset", "4")
    assert task.path.read_bytes() == build_starter(task)


def test_reset_of_unparsable_file_requires_all_flag(lab):
    task = find_task(lab, 4)
    task.path.write_text("def broken(")
    with pytest.raises(LabError, match="reset 4 --all"):
        run_command(lab, "reset", "4")
    assert task.path.read_text() == "def broken("
    run_command(lab, "reset", "4", "--all")
    assert task.path.read_bytes() == build_starter(task)
    assert (lab / "backups" / "calibration_evaluator-1.py").read_text() == "def broken("


@pytest.mark.parametrize("line", [1, 20])
def test_commands_report_non_utf_8_file_consistently(lab, capsys, line):
    task, lines = find_task(lab, 4), edit_solution(4).split("\n")
    lines.insert(line - 1, "# R²")
    saved = "\n".join(lines).encode("cp1252")
    task.path.write_bytes(saved)
    assert str(run_static_checks(task, task.path).location) == f"{task.script}:{line}"
    run_command(lab, "hint", "4")
    assert "UTF-8" in capsys.readouterr().out
    for command in ("diff", "reset"):
        with pytest.raises(LabError, match="UTF-8"):
            run_command(lab, command, "4")
    assert task.path.read_bytes() == saved
    task.path.write_bytes(b"# coding: cp1252\n" + saved)
    assert run_static_checks(task, task.path) is None
    assert run_command(lab, "diff", "4") == 0


@pytest.mark.parametrize(
    "source",
    [
        edit_solution(1),
        edit_solution(1, "@task(1)\n", ""),
        edit_solution(1, "def split_data", "def split_rows"),
        "def broken(",
    ],
    ids=["filled", "decorator removed", "gap renamed", "syntax error"],
)
def test_starters_needs_force_to_discard_work(lab, source):
    assert run_command(lab, "starters", "--check") == 0
    (lab / "data_loader.py").write_text(source)
    (lab / "metric_selector.py").unlink()
    with pytest.raises(LabError, match=r"Not as generated: data_loader\.py"):
        run_command(lab, "starters", "--check")
    with pytest.raises(LabError, match=r"(?s)work in data_loader\.py\. .*--force"):
        run_command(lab, "starters")
    assert (lab / "data_loader.py").read_text() == source
    assert not (lab / "metric_selector.py").exists()
    run_command(lab, "starters", "--force")
    assert run_command(lab, "starters", "--check") == 0
    assert (lab / "backups" / "data_loader-1.py").read_text() == source


def test_starters_replaces_script_with_empty_gaps_without_force(lab):
    task = find_task(lab, 1)
    task.path.write_bytes(build_starter(task) + b"# outdated\n")
    run_command(lab, "starters")
    assert task.path.read_bytes() == build_starter(task)


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ("def f():\n    return 42", "def f():\n    {}"),
        (
            "def f(\n    x,\n):\n    # Step 1\n    y = 42  # 42\n    # Step 2\n    return y",
            "def f(\n    x,\n):\n    # Step 1\n    # Step 2\n    {}",
        ),
        ("def f():\n    @cache\n    def g(): return 42\n    return g", "def f():\n    {}"),
        ("def f(é): return 42", "def f(é): {}"),
        ('def f():\n    "Doc."; return 42', 'def f():\n    "Doc."; {}'),
        ('def f():\n\t"Doc."\n\treturn """\n# 42\n"""', 'def f():\n\t"Doc."\n\t{}'),
    ],
    ids=["no docstring", "comments", "decorator", "one line", "semicolon", "tabs and string"],
)
def test_starter_contains_no_part_of_answer(definition, expected):
    starter = generate_starter(f"@task(1)\n{definition}\n")
    assert starter == f"@task(1)\n{expected.format(PLACEHOLDER)}\n"
    assert is_empty_gap(parse_functions(starter)["f"])


def test_init_rejects_nonempty_directory(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(LabError, match="not an empty directory"):
        run_command(ROOT, "init", str(tmp_path))


@pytest.mark.parametrize("command", ["hint 2", "quiz 2", "diff 2", "reset 2", "starters", "--help"])
def test_stdlib_only_command_runs_without_libraries(lab, command):
    result = run_python("-S", lab / "lab.py", *command.split(), cwd=lab.parent)  # no site-packages
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout
    assert not (lab / ".venv").exists()


@pytest.mark.parametrize("command", [name for name in COMMANDS if name != "test"])
def test_command_help_needs_no_library(command):
    assert not needs_libraries([command, "--help"])
    result = run_python("-S", "lab.py", command, "--help", cwd=ROOT)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("usage: ")


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["hnit", "2"], "invalid choice: 'hnit'"),
        (["--json"], "Unrecognized arguments: --json"),
        (["hint", "two"], "invalid int value: 'two'"),
        (["hint", "2"], "There is no lab here"),
        ([], "There is no lab here"),
    ],
)
def test_invalid_command_line_raises_lab_error(argv, message):
    with pytest.raises(LabError, match=message):
        run_command(None, *argv)


def test_parameters_are_formatted_as_flags_only_during_command(monkeypatch):
    def raise_error():
        raise LabError(f"{format_parameter('test_size', '0.3')} {format_parameter('groups')}")

    monkeypatch.setattr("gc.freeze", lambda: None)
    with pytest.raises(SystemExit, match=r"^--test-size 0\.3 --group$"):
        exit_with(raise_error)
    assert format_parameter("test_size") == "test_size"


def test_missing_library_is_named_without_traceback(lab):
    result = run_python("-S", "data_loader.py", cwd=lab)
    assert result.returncode == 1
    first, second = result.stderr.splitlines()
    assert "numpy is not installed" in first
    assert "pip install -r requirements.txt" in second


def find_old_interpreters():
    """Return the Pythons older than 3.15 that the system or pyenv has installed."""
    pyenv_root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    paths = [
        *Path("/usr/bin").glob("python[23].*"),
        *pyenv_root.glob("versions/*/bin/python[23].*"),
    ]
    return {
        path.name: str(path)
        for path in sorted(paths)
        if (match := re.fullmatch(r"python(\d)\.(\d+)", path.name))
        and (int(match[1]), int(match[2])) < (3, 15)
    }


def test_old_python_gets_version_message(lab):
    simulation = "import runpy, sys; sys.version_info = (3, 14); runpy.run_path('lab.py')"
    commands = [[path, "lab.py"] for path in find_old_interpreters().values()]
    for command in [[sys.executable, "-c", simulation], *commands]:
        result = subprocess.run(command, cwd=lab, capture_output=True, text=True, timeout=60)
        assert result.returncode == 1, command
        assert result.stderr.startswith("The lab needs Python 3.15 or newer"), command
    for name in ("lab.py", "evallab/__init__.py"):
        ast.parse((lab / name).read_bytes(), feature_version=(3, 7))


@pytest.mark.parametrize("command", ["evaluate", "run"])
def test_usage_names_the_command(command, capsys):
    with pytest.raises(SystemExit):
        dispatch_command(ROOT, [command, "--help"])
    assert f" {command} [" in capsys.readouterr().out.splitlines()[0]
