"""`hint N`."""

from collections.abc import Sequence
from pathlib import Path

from evallab.cli.parser import create_task_parser, require_lab
from evallab.coach.help import print_hints
from evallab.coach.tasks import find_task


def run_hint(lab: Path | None, argv: Sequence[str]) -> int:
    arguments = create_task_parser("hint", "Show one more hint for Task N.").parse_args(argv)
    print_hints(find_task(require_lab(lab), arguments.number))
    return 0
