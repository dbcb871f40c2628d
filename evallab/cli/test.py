"""`test`: run pytest, slow tests included."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from evallab.cli.exiting import run_in_foreground
from evallab.cli.parser import require_lab


def run_tests(lab: Path | None, argv: Sequence[str]) -> int:
    lab = require_lab(lab)
    if find_spec("pytest") is None:  # `pip install evallab` does not install it
        raise ModuleNotFoundError(name="pytest")
    command = [sys.executable, "-m", "pytest", "-m", ""]
    if (lab / "tests" / "project").is_dir() and find_spec("xdist"):
        # By file, so that a module's fixtures are built once. `-n 0` in argv runs serially.
        command += ["--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]
    return run_in_foreground([*command, *argv], lab)
