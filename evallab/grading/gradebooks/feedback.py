"""Each student's feedback file: a summary of the points, and then the details."""

import hashlib
import ntpath
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
lazy import difflib

from evallab.coach.course import Points
from evallab.coach.source import read_source
from evallab.coach.tasks import Task
from evallab.coach.verdict import Verdict
from evallab.grading.marks import Record, format_points
from evallab.grading.students import Student
from evallab.grading.submissions.entries import decode_text
from evallab.text import escape_control_characters, format_single_line, wrap_text

MAX_DIFF_LINES, MAX_DIFF_LINE_LENGTH = 400, 300
FEEDBACK_DIRECTORY = "feedback"
HEADLINE_PATTERN = re.compile(rb"\A[^\n]*: (?P<total>\S+) of (?P<maximum>\S+)\r?\n\r?\n")
DIFF_PATTERN = re.compile(
    rb"(?m)^(\r?\n)?--- \S+\r?\n\+\+\+ solution/.*\n([-+@ ].*\n|\(The (rest|diff) is .*\n)*"
)


def assign_file_names(students: Iterable[Student], used_names: Iterable[str] = ()) -> list[str]:
    """Return a portable file name for each student, unique among them and `used_names`."""
    file_names, used_keys = [], {name.casefold() for name in used_names}
    for student in students:
        stem = re.sub(r"[^\w-]+", "_", f"{student.name[:40]} {student.id[:20]}").strip("_-")
        stem = stem or "student"
        file_name, copy_number = f"{stem}.txt", 1
        while file_name.casefold() in used_keys or ntpath.isreserved(file_name):
            copy_number += 1
            file_name = f"{stem}-{copy_number}.txt"
        used_keys.add(file_name.casefold())
        file_names.append(file_name)
    return file_names


def render_summary(record: Record, points: Points) -> str:
    """Return the start of the file, which a later run rewrites if the points change."""
    maximum = format_points(sum(points.values()))
    lines = [f"{format_single_line(record.student)}: {record.total} of {maximum}", ""]
    for task, max_points in points.items():
        score = record.get_score(task.number)
        line = f"Task {task.number}, {task.title}: "
        line += f"{format_points(score)} of {format_points(max_points)}"
        if score != record.mark.outcomes[task.number].score:
            line += ", set by your instructor"
        lines.append(line)
        if (override := record.overrides.get(task.number)) and override.comment:
            lines.append(f"  {format_single_line(override.comment)}")
    return escape_control_characters("\n".join(lines)) + "\n\n"


def render_details(
    notes: Sequence[str], verdicts: Mapping[Task, Verdict], diffed_scripts: Mapping[Task, bytes]
) -> bytes:
    blocks = [
        *(wrap_text(format_single_line(note)) for note in notes),
        *(format_verdict(task, verdict) for task, verdict in verdicts.items()),
        *(_format_diff(task, source) for task, source in diffed_scripts.items()),
    ]
    return escape_control_characters("\n\n".join(blocks) + "\n").encode()


def format_verdict(task: Task, verdict: Verdict) -> str:
    """Leave out the suggestion of `hint` for a private task, whose hints students do not have."""
    if task.is_private and verdict.message:
        return f"{verdict.headline}\n{wrap_text(verdict.message, '  ')}"
    return str(verdict)


def compute_details_digest(details: bytes) -> str:
    """Hash `details` without whitespace, because line breaks depend on the terminal's width."""
    return hashlib.sha256(b"".join(details.split())).hexdigest()[:20]


def replace_summary(content: bytes, old_summary: str, new_summary: str) -> bytes:
    """Update the summary of an existing file, and keep the text that an instructor added."""
    for newline in (b"\n", b"\r\n"):
        old, new = (text.encode().replace(b"\n", newline) for text in (old_summary, new_summary))
        if old in content:
            return content.replace(old, new, 1)
    # Version 1 wrote only the headline. In an edited summary, the instructor's lines follow it.
    return new_summary.encode() + HEADLINE_PATTERN.sub(b"", content)


def remove_solution_diffs(content: bytes) -> bytes:
    return DIFF_PATTERN.sub(b"", content)


def _format_diff(task: Task, source: bytes) -> str:
    submitted = decode_text(source).splitlines()
    reference = read_source(task.solution).splitlines()
    reference_name = f"solution/{task.script}"
    diff = difflib.unified_diff(submitted, reference, task.script, reference_name, lineterm="")
    lines = [line[:MAX_DIFF_LINE_LENGTH] for line in islice(diff, MAX_DIFF_LINES + 1)]
    if len(lines) > MAX_DIFF_LINES:
        lines[-1] = "(The diff is truncated.)"
    return "\n".join(lines) or f"{task.script} is the same as {reference_name}."
