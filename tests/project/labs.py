"""Build scripts and labs for the tests, from solution/ and never from the learner's files."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

from evallab.coach.init import create_lab
from evallab.coach.judge import judge_script
from evallab.coach.source import parse_functions
from evallab.coach.static_checks import run_static_checks
from evallab.coach.tasks import find_task, list_tasks

ROOT = Path(__file__).resolve().parents[2]


def edit_solution(number, *edits, **bodies):
    """Return a task's solution, after (old, new) text edits and with gaps' bodies replaced."""
    source = find_task(ROOT, number).solution.read_text(encoding="utf-8")
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in source, old
        source = source.replace(old, new)
    for gap, body in bodies.items():
        function, lines = parse_functions(source)[gap], source.split("\n")
        code = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
        lines[function.body[0].end_lineno : function.end_lineno] = [code]
        source = "\n".join(lines)
    return source


def judge_source(directory, number, source, seed=0):
    """Return the verdict on trusted `source`, computed in this process to save a worker's start."""
    task, path = find_task(ROOT, number), directory / "answer.py"
    path.write_bytes(source if isinstance(source, bytes) else source.encode())
    return run_static_checks(task, path) or judge_script(task, path, seed)


def create_test_lab(directory, finished=False):
    """Write a learner's lab, with every gap empty or every gap filled."""
    create_lab(ROOT, directory)
    for task in list_tasks(directory.resolve()) if finished else ():
        task.path.write_bytes(task.solution.read_bytes())
    return directory.resolve()


def run_python(*arguments, cwd, **environment):
    """Run Python in a subprocess with no stdin, and return the CompletedProcess."""
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONIOENCODING": "utf-8"} | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=300,
    )
