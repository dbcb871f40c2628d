"""Grade the submission in Gradescope's /autograder tree. This process must be root."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from evallab.coach.course import Course, read_course
from evallab.coach.tasks import Task
from evallab.coach.verdict import Status
from evallab.grading.cases.marking import find_case_owners
from evallab.grading.gradebooks.feedback import format_verdict
from evallab.grading.sandbox.client import SandboxClient
from evallab.grading.scoring import GradedSubmission, grade_submission
from evallab.grading.students import Student
from evallab.grading.submissions.entries import is_excluded, iter_directory_entries
from evallab.grading.submissions.gradescope import build_students
from evallab.grading.submissions.layouts import Submission
from evallab.paths import write_atomically
from evallab.reporting.encoding import encode_json
from evallab.text import format_single_line

SETTINGS_FILE_NAME, LAB_DIRECTORY_NAME = "settings.json", "lab"  # in the zip
WORKER_USER = "nobody"
MEMORY_LIMIT_BYTES = 2**28  # for a check, so that all processes fit in the default 768 MB


@dataclass(frozen=True)
class Settings:
    seed: int
    timeout_seconds: float


def verify_autograder(root: Path) -> None:
    """Raise LabError unless each reference passes, run as a student's code would be."""
    lab = root / "source" / LAB_DIRECTORY_NAME
    with closing(_create_client(read_course(lab), _read_settings(root))) as client:
        client.verify_references()


def run_autograder(root: Path) -> Sequence[str]:
    """Write results/results.json, and return the flags, which the student must not see."""
    lab = root / "source" / LAB_DIRECTORY_NAME
    course, settings = read_course(lab), _read_settings(root)
    students = _read_students(root / "submission_metadata.json")
    entries = iter_directory_entries(root / "submission", excluded_directory=root / "results")
    submission = Submission(students[0], [each for each in entries if not is_excluded(each.parts)])
    owners = find_case_owners(lab, students)
    with closing(_create_client(course, settings)) as client:
        graded = grade_submission(submission, client, course, settings.seed, owners)
    results = _build_results(course, graded, has_assigned_cases=owners.key is not None)
    write_atomically(root / "results" / "results.json", encode_json(results))
    return graded.mark.flags


def _read_settings(root: Path) -> Settings:
    return Settings(**json.loads((root / "source" / SETTINGS_FILE_NAME).read_bytes()))


def _create_client(course: Course, settings: Settings) -> SandboxClient:
    tasks = [task for task in course.points if not task.is_case_study]
    return SandboxClient(
        tasks,
        settings.seed,
        settings.timeout_seconds,
        sandboxed=False,
        worker_user=WORKER_USER,
        memory_limit_bytes=MEMORY_LIMIT_BYTES,
        locates_faults=True,
    )


def _read_students(path: Path) -> list[Student]:
    """Return the submitters. An instructor's test submission has none, and gets a placeholder."""
    return build_students(json.loads(path.read_bytes()).get("users") or [{}])


def _build_results(
    course: Course, graded: GradedSubmission, has_assigned_cases: bool
) -> dict[str, object]:
    # A visible verdict would let a student search for the answer by resubmitting. Any task's
    # message could also quote a private reference, which its worker can import.
    has_private_task = any(task.is_private for task in course.tasks)

    def is_deferred(task: Task) -> bool:
        return has_private_task or (task.is_case_study and has_assigned_cases)

    lines = [*map(format_single_line, graded.mark.notes)]
    if any(map(is_deferred, course.points)):
        lines.append("Some results are shown only when your instructor publishes the grades.")
    tests = [
        {
            "number": str(task.number),
            "name": task.title,
            "score": graded.mark.outcomes[task.number].score,
            "max_score": course.points[task],
            "status": "passed" if verdict.status is Status.PASSED else "failed",
            "output": format_verdict(task, verdict),
            "output_format": "text",
            "visibility": "after_published" if is_deferred(task) else "visible",
        }
        for task, verdict in graded.verdicts.items()
    ]
    return {
        "output": "\n".join(lines),
        "output_format": "text",
        "stdout_visibility": "hidden",
        "tests": tests,
    }
