"""`gradescope FILE.zip [options]`."""

from collections.abc import Sequence
from pathlib import Path

from evallab.cli.grade import add_grading_options
from evallab.cli.parser import create_parser, require_lab
from evallab.text import escape_control_characters, format_count, wrap_text
lazy from evallab.grading.autograder.building import write_autograder
lazy from evallab.grading.cases.key import KEY_FILE_NAME
lazy from evallab.grading.marks import format_points


def run_gradescope(lab: Path | None, argv: Sequence[str]) -> int:
    parser = create_parser("gradescope", "Write the autograder zip for Gradescope.")
    parser.add_argument("path", metavar="FILE.zip", type=Path, help="where to write it")
    add_grading_options(parser)
    arguments = parser.parse_args(argv)
    lab = require_lab(lab)
    course = write_autograder(
        lab, arguments.path, arguments.points, seed=arguments.seed, timeout=arguments.timeout
    )
    message = (
        f"It grades {format_count(len(course.points), 'task')}: set the assignment's autograder "
        f"points to {format_points(sum(course.points.values()))}. It holds the answers, so upload "
        "it to Gradescope alone."
    )
    if any(task.is_case_study for task in course.points):
        cases = "assigned" if (lab / KEY_FILE_NAME).exists() else "practice"
        message += f" It scores {cases} cases. Write it again after each init --cases."
    print(escape_control_characters(f"Wrote {arguments.path}"), wrap_text(message), sep="\n")
    return 0
