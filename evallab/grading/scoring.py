"""Grade one submission."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from evallab.coach.course import Course
from evallab.coach.tasks import Task
from evallab.coach.updating.detection import migrate_if_outdated
from evallab.coach.verdict import FailureKind, Location, Status, Verdict
from evallab.grading.cases.marking import CaseOwners, grade_answer
from evallab.grading.flags import compute_wrong_answer_digest, find_submission_flags
from evallab.grading.marks import Mark, Outcome
from evallab.grading.sandbox.client import SandboxClient
from evallab.grading.submissions.layouts import Submission
from evallab.grading.submissions.selection import Selection, select_files
from evallab.text import join_with_and


@dataclass(frozen=True)
class GradedSubmission:
    mark: Mark
    verdicts: Mapping[Task, Verdict]
    files: Mapping[str, bytes]  # as submitted, by path relative to the lab


def grade_submission(
    submission: Submission, client: SandboxClient, course: Course, seed: int, owners: CaseOwners
) -> GradedSubmission:
    selection = select_files(submission, list(course.points))
    # Feedback quotes the original files: migration keeps their line numbers.
    files = {name: migrate_if_outdated(content) for name, content in selection.files.items()}
    verdicts, case_flags = {}, list[str]()
    for task in course.points:
        if task.is_case_study:
            verdicts[task], case_flags = grade_answer(
                task, submission.student, selection.answer_files, owners
            )
        else:
            verdict = _check_task(client, task, replace(selection, files=files))
            verdicts[task] = _note_partial_credit(verdict, course)
    outcomes = {
        task.number: Outcome(
            verdict.status,
            _compute_score(task, verdict, course),
            verdict.failure,
            verdict.mistake,
            compute_wrong_answer_digest(task, verdict, files.get(task.script)),
        )
        for task, verdict in verdicts.items()
    }
    passed_tasks = [task for task, verdict in verdicts.items() if verdict.status is Status.PASSED]
    mark = Mark(
        submission.student,
        outcomes,
        selection.notes,
        flags=[*find_submission_flags(passed_tasks, files), *case_flags],
        is_late=submission.is_late,
        attachment_name=submission.attachment_name,
        seed=seed,
        upload_digest=compute_upload_digest(submission, selection),
    )
    return GradedSubmission(mark, verdicts, selection.files)


def compute_upload_digest(submission: Submission, selection: Selection) -> str:
    """Hash the graded files, and Canvas's attachment name, which is new for each upload."""
    files = sorted({**selection.files, **selection.answer_files}.items())
    return hashlib.sha256(repr((submission.attachment_name, files)).encode()).hexdigest()[:20]


def _note_partial_credit(verdict: Verdict, course: Course) -> Verdict:
    if course.partial_credit and verdict.status is Status.FAILED and verdict.passed_gaps:
        note = f"Partial credit for {join_with_and(verdict.passed_gaps)}."
        verdict = replace(verdict, message=f"{verdict.message}\n{note}")
    return verdict


def _compute_score(task: Task, verdict: Verdict, course: Course) -> float:
    if verdict.status is Status.PASSED:
        return course.points[task]
    if not course.partial_credit:
        return 0
    # Rounded as marks.csv shows it, so that a total is the sum of its cells.
    return round(course.points[task] * len(verdict.passed_gaps) / len(task.gaps), 4)


def _check_task(client: SandboxClient, task: Task, selection: Selection) -> Verdict:
    if task.script in selection.files:
        return client.check_task(task, selection.files)
    if task.script in selection.omitted_electives:
        return Verdict(task.number, Status.NOT_STARTED, "Not submitted.", Location(task.script))
    message = f"{task.script} is missing or cannot be read: see the note above."
    return Verdict.from_failure(task, FailureKind.MISSING_FILE, message)
