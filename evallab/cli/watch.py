"""`watch`."""

from collections.abc import Sequence
from pathlib import Path

from evallab.cli.parser import create_parser, require_lab
lazy from evallab.coach.watch import watch_lab


def run_watch(lab: Path | None, argv: Sequence[str]) -> int:
    create_parser("watch", "Check each file when you save it.").parse_args(argv)
    watch_lab(require_lab(lab))
    return 0
