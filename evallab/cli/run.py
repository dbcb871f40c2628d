"""`run [N] [options]`: run a learner's script in this process, as `python3 SCRIPT` would."""

import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

from evallab.cli.parser import require_lab
from evallab.coach.imports import is_missing_dependency
from evallab.coach.static_checks import run_static_checks
from evallab.coach.tasks import find_task
from evallab.errors import LabError
from evallab.paths import PIPELINE_SCRIPT
lazy from evallab.cli.evaluate_options import parse_pipeline_options
lazy from evallab.coach.running import print_script_traceback

PIPELINE_TASK_NUMBER = 8


def run_task(lab: Path | None, argv: Sequence[str]) -> int:
    lab = require_lab(lab)
    number = PIPELINE_TASK_NUMBER
    if argv and not argv[0].startswith("-"):
        if not argv[0].isdecimal():
            raise LabError(f"run takes a task's number, such as 2, not {argv[0]!r}.")
        number, argv = int(argv[0]), argv[1:]
    task = find_task(lab, number)
    if task.script == PIPELINE_SCRIPT:
        parse_pipeline_options(argv, "run [N]")  # reports a bad option before the slow imports
    verdict = run_static_checks(task, task.path)
    if verdict and verdict.is_unreadable:
        print(verdict)
        return 1
    sys.argv[1:] = argv
    sys.path.insert(0, str(task.path.parent))
    try:
        runpy.run_path(str(task.path), run_name="__main__")
    except Exception as error:  # raised at import time, before `evallab.run` could catch it
        if is_missing_dependency(lab, error):
            raise
        print_script_traceback(lab, error)
        return 1
    return 0
