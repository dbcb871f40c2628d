"""`diff N`."""

from collections.abc import Sequence
from pathlib import Path

from evallab.cli.parser import create_task_parser, require_lab
from evallab.coach.help import print_diff
from evallab.coach.tasks import find_task


def run_diff(lab: Path | None, argv: Sequence[str]) -> int:
    arguments = create_task_parser("diff", "Compare your Task N with the reference.").parse_args(
        argv
    )
    print_diff(find_task(require_lab(lab), arguments.number))
    return 0
