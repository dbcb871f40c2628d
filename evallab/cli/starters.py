"""`starters [--check | --force]`."""

from collections.abc import Sequence
from pathlib import Path

from evallab.cli.parser import create_parser, require_lab
from evallab.coach.reset import build_starter, has_filled_gap, list_stale_starters, replace_script
from evallab.errors import LabError
from evallab.text import join_with_and


def run_starters(lab: Path | None, argv: Sequence[str]) -> int:
    parser = create_parser("starters", "Regenerate the starters from solution/.")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="only say whether they are current")
    mode.add_argument("--force", action="store_true", help="empty filled gaps too, after a backup")
    arguments = parser.parse_args(argv)
    stale_tasks = list_stale_starters(require_lab(lab))
    if not stale_tasks:
        print("The starters match solution/.")
        return 0
    stale_scripts = join_with_and(task.script for task in stale_tasks)
    if arguments.check:
        raise LabError(f"Not as generated: {stale_scripts}.\nRun: python3 lab.py starters")
    filled_scripts = [task.script for task in stale_tasks if has_filled_gap(task)]
    if filled_scripts and not arguments.force:
        raise LabError(
            f"This would discard the work in {join_with_and(filled_scripts)}. "
            "Nothing was changed.\n"
            "To save copies in backups/ and empty every gap: python3 lab.py starters --force"
        )
    for task in stale_tasks:
        replace_script(task, build_starter(task))
    print(f"Wrote {stale_scripts}.")
    return 0
