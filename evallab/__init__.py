"""Provided code for the lab's scripts (`task`, `run`), and the API for your own models."""

# This file must parse on any Python, to print the version message: no annotations, no f-strings.
import sys

if sys.version_info < (3, 15):
    sys.exit(
        "The lab needs Python 3.15 or newer, and this is " + sys.version.split()[0] + ".\n"
        "Install a newer one from python.org, and run the same command with it."
    )

from typing import TYPE_CHECKING

__lazy_modules__ = ["evallab.api", "evallab.cli.script"]  # `lazy from`, in the old syntax

from evallab.api import evaluate, evaluate_estimators
from evallab.cli.script import exit_if_library_missing, exit_if_script_outdated

__all__ = ["evaluate", "evaluate_estimators", "run", "task"]

if TYPE_CHECKING:
    from evallab.cli.script import run
    from evallab.coach.gaps import task
else:

    def __getattr__(name):
        """Import `run` and `task` on first use, after checking that the script's imports can work.

        A script imports them first, so the checks precede its imports of moved modules and NumPy.
        """
        if name not in ("run", "task"):
            raise AttributeError("module 'evallab' has no attribute " + repr(name))
        exit_if_script_outdated(sys._getframe(1).f_globals)
        exit_if_library_missing()
        from evallab.cli.script import run
        from evallab.coach.gaps import task

        return run if name == "run" else task
