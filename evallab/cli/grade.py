"""`grade SUBMISSIONS [options]`."""

from collections.abc import Sequence
from pathlib import Path

from evallab.cli.parser import ArgumentParser, create_parser, require_lab
from evallab.paths import format_relative_path
from evallab.text import format_count, format_single_line, join_with_and
lazy from evallab.coach.worker import limit_to_one_thread
lazy from evallab.grading.gradebooks.output import SavedRun
lazy from evallab.grading.runner import grade_class
lazy from evallab.reporting.terminal import print_table, print_wrapped


def add_grading_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--points", metavar="FILE", type=Path, help="default: tests/tasks/points.toml"
    )
    parser.add_argument("--seed", metavar="N", type=int, help="the seed of the checks' inputs")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, help="the limit for each task")


def run_grade(lab: Path | None, argv: Sequence[str]) -> int:
    parser = create_parser("grade", "Grade a class.")
    parser.add_argument("submissions", metavar="SUBMISSIONS", type=Path, help="a directory or zip")
    parser.add_argument("--output", metavar="DIR", type=Path, help="default: output/marks")
    add_grading_options(parser)
    parser.add_argument(
        "--roster", metavar="FILE", type=Path, help="your LMS's gradebook, or a CSV of students"
    )
    parser.add_argument("--assignment", metavar="NAME", help="the roster's column to fill")
    parser.add_argument(
        "--with-solution", action="store_true", help="add a diff against solution/ to the feedback"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--fresh", action="store_true", help="back up earlier marks, and start anew")
    mode.add_argument(
        "--merge", action="store_true", help="accept a download that looks like another assignment"
    )
    parser.add_argument(
        "--unsandboxed",
        action="store_true",
        help="run without bubblewrap; only for code that you trust",
    )
    arguments = parser.parse_args(argv)
    limit_to_one_thread()  # each core has its own judge and worker
    grade_class(
        require_lab(lab),
        arguments.submissions,
        arguments.output,
        arguments.points,
        seed=arguments.seed,
        timeout=arguments.timeout,
        unsandboxed=arguments.unsandboxed,
        roster_path=arguments.roster,
        assignment=arguments.assignment,
        with_solution=arguments.with_solution,
        fresh=arguments.fresh,
        merge=arguments.merge,
        on_saved=_print_summary,
    )
    return 0


def _print_summary(run: SavedRun) -> None:
    result = run.result
    print_table(
        ["Task", "passed", "failed", "not started"],
        [[f"{task.number} {task.title}", *result.count_statuses(task)] for task in result.points],
    )
    lines = [
        f"Mistake in Task {task.number}: {mistake} ({format_count(count, 'student')})."
        for task, mistake, count in result.find_common_mistakes()[:3]
    ]
    for record in run.graded_records:
        lines += [f"Note on {record.student}: {note}" for note in record.mark.notes]
    if flagged_count := sum(bool(record.flags) for record in result.records):
        lines.append(f"Flagged {format_count(flagged_count, 'student')}: see class.html.")
    lines += [diagnostic.message for diagnostic in run.diagnostics]
    graded_count, seed = len(run.graded_records), run.graded_records[0].mark.seed
    students = format_count(graded_count + run.pending_count, "student")
    lines.append(f"Graded {graded_count} of {students}, with seed {seed}.")
    if run.kept_count:
        lines[-1] += f" Kept the earlier marks of {format_count(run.kept_count, 'other student')}."
    for line in lines:
        print_wrapped(format_single_line(line))
    directory = format_single_line(format_relative_path(run.directory))
    print(f"Saved {join_with_and([*run.file_names, 'feedback/'])} in {directory}")
