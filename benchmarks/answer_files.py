"""Judge answers that are stored as function bodies. Every other gap is the reference."""

import io
import tempfile
import textwrap
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path

from evallab.coach.judge import judge_script
from evallab.coach.source import parse_functions
from evallab.coach.tasks import Task
from evallab.coach.verdict import Verdict


def replace_gap_bodies(source: str, bodies: Mapping[str, str]) -> str:
    """Return `source` with the code after each named function's docstring replaced."""
    for name, body in bodies.items():
        function, lines = parse_functions(source)[name], source.split("\n")
        code = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
        lines[function.body[0].end_lineno : function.end_lineno] = [code]
        source = "\n".join(lines)
    return source


def judge_bodies(
    task: Task, bodies: Mapping[str, str], seed: int, locates_fault: bool = False
) -> Verdict:
    """Return the verdict on the gaps in `bodies`, or on all of the reference if it is empty."""
    source = replace_gap_bodies(task.solution.read_text(encoding="utf-8"), bodies)
    with tempfile.TemporaryDirectory() as directory, redirect_stdout(io.StringIO()):
        path = Path(directory) / "answer.py"
        path.write_text(source, encoding="utf-8")
        return judge_script(task, path, seed, bodies.keys(), locates_fault)
