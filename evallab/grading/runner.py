"""Grade a class, with one sandbox for each CPU."""

import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

from evallab.coach import worker
from evallab.coach.case.file_names import ANSWER_FILES
from evallab.coach.course import Course, read_course
from evallab.coach.tasks import find_task, list_tasks
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.grading.cases.marking import CaseOwners, find_case_owners
from evallab.grading.gradebooks import output
from evallab.grading.gradebooks.continuity import (
    Upload,
    check_same_assignment,
    validate_same_points,
)
from evallab.grading.gradebooks.destination import Destination, add_roster
from evallab.grading.gradebooks.feedback import render_details
from evallab.grading.gradebooks.identification import identify_submissions
from evallab.grading.lab_copy import open_lab_copy
from evallab.grading.marks import Mark
from evallab.grading.sandbox import bubblewrap
from evallab.grading.sandbox.client import SandboxClient
from evallab.grading.scoring import (
    GradedSubmission,
    compute_upload_digest,
    grade_submission,
)
from evallab.grading.submissions.layouts import Download, Submission, find_submissions
from evallab.grading.submissions.selection import select_files
from evallab.parameters import format_parameter
from evallab.progress import track_progress
from evallab.text import format_count

DEFAULT_GRADING_SEED = worker.DEFAULT_SEED + 1  # not the inputs that learners have seen
MAX_TIMEOUT_SECONDS = 86_400


def grade_class(
    lab: Path,
    submissions_path: Path,
    output_directory: Path | None = None,
    points_path: Path | None = None,
    *,
    seed: int | None = None,
    timeout: float | None = None,
    unsandboxed: bool = False,
    roster_path: Path | None = None,
    assignment: str | None = None,
    with_solution: bool = False,
    fresh: bool = False,
    merge: bool = False,
    on_saved: Callable[[output.SavedRun], None] | None = None,
) -> None:
    """Grade each submission, and merge the marks into `output_directory`.

    After an interruption or an error, the students graded so far are saved before it propagates.
    In either case `on_saved` receives what was saved. `merge` accepts a download that looks like
    another assignment's.
    """
    timeout = worker.CHECK_TIMEOUT_SECONDS if timeout is None else timeout
    validate_settings(seed or 0, timeout)
    course = read_course(lab, points_path)
    validate_gradable(course)
    points = course.points
    output_directory = (output_directory or lab / "output" / "marks").resolve()
    runs_code = any(not task.is_case_study for task in points)
    if runs_code and not unsandboxed:
        bubblewrap.find_bwrap()
        bubblewrap.validate_not_mounted(submissions_path.resolve())
        bubblewrap.validate_not_mounted(output_directory)
    destination = Destination(output_directory, points, fresh, with_solution, course.partial_credit)
    history = destination.read_history()
    seed = history.get_seed(DEFAULT_GRADING_SEED) if seed is None else seed
    destination = add_roster(destination, history.state, roster_path, assignment)
    with ExitStack() as exit_stack:
        script_names = {*(task.path.name for task in list_tasks(lab)), *ANSWER_FILES}
        download = find_submissions(
            submissions_path, script_names, output_directory, exit_stack, history.plain_students
        )
        submissions = identify_submissions(download.submissions, destination.assignment, history)
        validate_same_points(history, [each.student for each in submissions], output_directory)
        diagnostics = []
        if history.records and not merge:
            uploads = _list_uploads(submissions, course)
            diagnostics += check_same_assignment(history, uploads, destination)
        owners = CaseOwners(None, {}, {})
        if any(task.is_case_study for task in points):
            owners = find_case_owners(lab, [each.student for each in submissions])
        output.prepare_output_directory(destination)
        draft_directory = Path(
            exit_stack.enter_context(tempfile.TemporaryDirectory(prefix=".", dir=output_directory))
        )
        lab_copy = exit_stack.enter_context(open_lab_copy(lab)) if unsandboxed else None
        course = _copy_course(course, lab_copy.directory) if lab_copy else course
        code_tasks = [task for task in course.points if not task.is_case_study]
        clients = [
            exit_stack.enter_context(
                closing(
                    SandboxClient(
                        code_tasks, seed, timeout, sandboxed=not unsandboxed, original_lab=lab
                    )
                )
            )
            for _ in range(min(count_cpus(), len(submissions)))
        ]
        graded: dict[int, tuple[Mark, Path]] = {}

        def grade_and_store(index: int, client: SandboxClient) -> None:
            try:
                result = grade_submission(submissions[index], client, course, seed, owners)
                details = _render_details(result, course, with_solution)
            finally:  # a change is also the cause of any error
                if lab_copy:
                    lab_copy.validate_unchanged(submissions[index].student)
            (draft_path := draft_directory / f"{index}.txt").write_bytes(details)
            graded[index] = result.mark, draft_path

        try:
            _run_in_parallel(grade_and_store, len(submissions), clients)
        finally:
            pending = [each.student for i, each in enumerate(submissions) if i not in graded]
            # With other points, a partial run would leave totals that cannot be compared.
            if pending and history.has_other_points:
                destination = replace(destination, fresh=True)
            if graded:
                diagnostics += _describe_download(download, len(pending))
                diagnostics += lab_copy.describe_original_changes() if lab_copy else []
                marks = [graded[index] for index in sorted(graded)]
                saved_run = output.save_run(destination, marks, pending, diagnostics)
                if on_saved:
                    on_saved(saved_run)


def count_cpus() -> int:
    return os.process_cpu_count() or 1


def validate_gradable(course: Course) -> None:
    for task in course.points:
        if task.is_withheld and not task.is_case_study:
            raise LabError(
                f"Task {task.number} is private, and this lab is a handout without its reference. "
                "Grade in the lab that wrote the handout."
            )


def validate_settings(seed: int, timeout: float) -> None:
    if seed < 0:
        raise LabError(f"{format_parameter('seed')} must be 0 or more, not {seed}.")
    if not 0 < timeout <= MAX_TIMEOUT_SECONDS:
        raise LabError(
            f"{format_parameter('timeout')} must be above 0 and at most {MAX_TIMEOUT_SECONDS} "
            f"seconds, not {timeout:g}."
        )


def _describe_download(download: Download, pending_count: int) -> list[Diagnostic]:
    messages = [
        ("file_unassigned", f"Not graded, as it is in no student's directory or zip: {path}")
        for path in download.unassigned_files
    ]
    messages += [
        (
            "class_directory_assumed",
            f"Treated {name} as the class's directory, not as one student's.",
        )
        for name in download.assumed_class_directories
    ]
    if pending_count:
        submissions = format_count(pending_count, "submission")
        messages.append(("grading_stopped", f"Grading was stopped with {submissions} left."))
    return [Diagnostic(code, Severity.WARNING, message) for code, message in messages]


def _copy_course(course: Course, lab: Path) -> Course:
    """Return `course` with the tasks of `lab`. The case study stays with its key."""
    points = {
        task if task.is_case_study else find_task(lab, task.number): max_points
        for task, max_points in course.points.items()
    }
    return replace(course, points=points)


def _render_details(graded: GradedSubmission, course: Course, with_solution: bool) -> bytes:
    tasks = {task.script: task for task in course.points if with_solution}
    diffed_scripts = {task: graded.files[s] for s, task in tasks.items() if s in graded.files}
    return render_details(graded.mark.notes, graded.verdicts, diffed_scripts)


def _list_uploads(submissions: Sequence[Submission], course: Course) -> list[Upload]:
    return [
        (each.student, compute_upload_digest(each, select_files(each, list(course.points))))
        for each in submissions
    ]


def _run_in_parallel(
    function: Callable[[int, SandboxClient], None], count: int, clients: Sequence[SandboxClient]
) -> None:
    """Call `function` with each index below `count`, and with a client that is idle."""
    idle_clients: SimpleQueue[SandboxClient] = SimpleQueue()
    for client in clients:
        idle_clients.put(client)

    def run_with_client(index: int) -> None:
        client = idle_clients.get()
        try:
            function(index, client)
        finally:
            idle_clients.put(client)

    pool = ThreadPoolExecutor(len(clients))
    try:
        # The context carries the caller's parameter formatter to errors raised in the threads.
        futures = [pool.submit(copy_context().run, run_with_client, i) for i in range(count)]
        for future in track_progress(as_completed(futures), "Grading", len(futures)):
            future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for client in clients:
            client.cancel()
        pool.shutdown()
