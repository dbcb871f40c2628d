"""Dispatch a command line, for `python3 lab.py` and for `evallab`.

A command is a function `(lab, argv) -> exit status` in its own module, and a row of COMMANDS.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from evallab.cli.exiting import exit_with
from evallab.cli.parser import ArgumentParser, require_lab
from evallab.paths import find_lab
lazy from evallab.cli.case import run_case
lazy from evallab.cli.check import run_check
lazy from evallab.cli.diff import run_diff
lazy from evallab.cli.evaluate import run_evaluate
lazy from evallab.cli.grade import run_grade
lazy from evallab.cli.gradescope import run_gradescope
lazy from evallab.cli.hint import run_hint
lazy from evallab.cli.init import run_init
lazy from evallab.cli.quiz import run_quiz
lazy from evallab.cli.reset import run_reset
lazy from evallab.cli.run import run_task
lazy from evallab.cli.sample_size import run_sample_size
lazy from evallab.cli.starters import run_starters
lazy from evallab.cli.submit import run_submit
lazy from evallab.cli.test import run_tests
lazy from evallab.cli.update import run_update
lazy from evallab.cli.watch import run_watch
lazy from evallab.coach.status import print_progress

type Handler = Callable[[Path | None, Sequence[str]], int]


class Command(NamedTuple):
    summary: str
    load_handler: Callable[[], Handler]  # a lambda, so that only the chosen module is imported
    stdlib_only: bool = False  # if True, lab.py runs the command without installing libraries


COMMANDS = frozendict(
    {
        "run": Command("run your Task N, or the whole pipeline", lambda: run_task),
        "check": Command("check your tasks; exits 0 only if all pass", lambda: run_check),
        "watch": Command("check each file when you save it", lambda: run_watch),
        "hint": Command("show one more hint for Task N", lambda: run_hint, stdlib_only=True),
        "quiz": Command("answer questions on Task N", lambda: run_quiz, stdlib_only=True),
        "diff": Command("compare Task N with the reference", lambda: run_diff, stdlib_only=True),
        "reset": Command("back up Task N and empty its gaps", lambda: run_reset, stdlib_only=True),
        "case": Command("write your Task 23 case to case/", lambda: run_case, stdlib_only=True),
        "update": Command("copy your work from OLD_LAB", lambda: run_update, stdlib_only=True),
        "evaluate": Command("the finished pipeline, also for your own data", lambda: run_evaluate),
        "sample-size": Command("the rows that a validation study needs", lambda: run_sample_size),
        "submit": Command("make the zip to hand in", lambda: run_submit),
        "grade": Command("grade a class", lambda: run_grade),
        "gradescope": Command("write the autograder zip for Gradescope", lambda: run_gradescope),
        "init": Command("write a new lab for a learner", lambda: run_init),
        "test": Command("run every test; options go to pytest", lambda: run_tests),
        "starters": Command("regenerate the starters", lambda: run_starters, stdlib_only=True),
    }
)


def main(lab: Path | None = None) -> NoReturn:
    """Run `sys.argv` on `lab`, or else on the lab that contains the working directory."""
    exit_with(lambda: dispatch_command(lab or find_lab(Path.cwd()), sys.argv[1:]))


def dispatch_command(lab: Path | None, argv: Sequence[str]) -> int:
    """Run the command that `argv` names, and return its exit status."""
    if not argv:
        print_progress(require_lab(lab))
        return 0
    if argv[0] not in COMMANDS:
        parser = _create_top_level_parser()
        parser.parse_args(argv[:1])  # prints the help, or raises for an unknown command or flag
        parser.error(f"unrecognized arguments: {argv[0]}")
    return COMMANDS[argv[0]].load_handler()(lab, argv[1:])


def needs_libraries(argv: Sequence[str]) -> bool:
    """Return whether this command line needs more than the standard library."""
    if not argv:
        return True
    if argv[0] not in COMMANDS or COMMANDS[argv[0]].stdlib_only:
        return False
    return argv[0] == "test" or argv[-1] not in ("-h", "--help")  # pytest prints `test --help`


def _create_top_level_parser() -> ArgumentParser:
    parser = ArgumentParser(
        usage="%(prog)s [COMMAND] ...",
        description="A lab on evaluating machine-learning models. With no command: your progress.",
    )
    subparsers = parser.add_subparsers(metavar="COMMAND", prog=parser.prog)
    for name, command in COMMANDS.items():
        subparsers.add_parser(name, help=command.summary)
    return parser
