"""`update OLD_LAB`."""

from collections.abc import Sequence
from pathlib import Path

from evallab.cli.parser import create_parser, require_lab
from evallab.coach.updating.update import update_lab
from evallab.text import format_count, wrap_text


def run_update(lab: Path | None, argv: Sequence[str]) -> int:
    parser = create_parser("update", "Carry your answers and progress into this lab's starters.")
    parser.add_argument(
        "old_lab",
        metavar="OLD_LAB",
        type=Path,
        help="your earlier lab's directory, a submission.zip, or . to update this lab in place",
    )
    arguments = parser.parse_args(argv)
    report = update_lab(require_lab(lab), arguments.old_lab.expanduser())
    sections = {
        "Carried:": report.carried,
        "Not carried:": report.not_carried,
        "Replaced in this lab by the old lab's version:": report.overwritten,
        "Backups of the files that changed:": report.backups,
    }
    for heading, entries in sections.items():
        if entries:
            lines = "\n".join(f"{name}: {description}" for name, description in entries)
            print(heading, wrap_text(lines, "  "), "", sep="\n")
    if report.written:
        print(f"Wrote {format_count(len(report.written), 'file')}. Next: python3 lab.py check")
    else:
        print("No file needed a change.")
    return 0
