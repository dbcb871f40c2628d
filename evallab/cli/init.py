"""`init DIR [--cases ROSTER]`."""

from collections.abc import Sequence
from pathlib import Path

from evallab.cli.parser import create_parser, require_lab
from evallab.errors import LabError
from evallab.paths import get_bundled_lab
from evallab.text import escape_control_characters, format_count, wrap_text
lazy from evallab.coach.course import POINTS_FILE, read_course
lazy from evallab.coach.init import create_lab
lazy from evallab.grading.cases.assigning import assign_cases, write_case_handout
lazy from evallab.grading.cases.key import KEY_FILE_NAME


def run_init(lab: Path | None, argv: Sequence[str]) -> int:
    parser = create_parser("init", "Write a learner's lab into a new or empty directory.")
    parser.add_argument("directory", metavar="DIR", type=Path, help="where to write it")
    parser.add_argument(
        "--cases", metavar="ROSTER", type=Path, help="assign each student a secret Task 23 case"
    )
    arguments = parser.parse_args(argv)
    directory = arguments.directory.resolve()
    if arguments.cases and not any(t.is_case_study for t in read_course(require_lab(lab)).tasks):
        raise LabError(f"--cases needs Task 23, which {POINTS_FILE} leaves out. Add: 23 = 8")
    key = assign_cases(require_lab(lab), arguments.cases) if arguments.cases else None
    # The current lab takes precedence, so that the copy includes an instructor's changes.
    for diagnostic in create_lab(lab or get_bundled_lab(), directory, run_checks=lab is not None):
        print(wrap_text(diagnostic.message))
    print(escape_control_characters(f"Wrote the lab to {directory}"))
    if lab and key:
        write_case_handout(lab, key, directory)
        message = (
            f"It holds {format_count(len(key.cases), 'case')}. Only {lab / KEY_FILE_NAME} can "
            "score them: back it up, and never hand it out. Task 23 counts if it has a line in "
            f"{POINTS_FILE}."
        )
        print(wrap_text(message))
    print("To begin, go there and run: python3 lab.py")
    return 0
