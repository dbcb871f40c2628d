"""Get verdicts on the learner's files."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from evallab.coach import worker
from evallab.coach.cache import compute_digest, read_cached_verdict, write_cached_verdict
from evallab.coach.static_checks import run_static_checks
from evallab.coach.tasks import Task
from evallab.coach.verdict import Verdict
lazy from evallab.coach.case.judging import judge_case_directory


def _get_known_verdict(task: Task, fresh: bool) -> Verdict | None:
    return run_static_checks(task, task.path) if fresh else read_cached_verdict(task)


def start_check(task: Task, fresh: bool = False) -> Callable[[], Verdict]:
    """Start a check in the background, and return a function that waits for its verdict."""
    if task.is_case_study:  # judged when asked for, as the script may yet write its answer
        return lambda: judge_case_directory(task)
    if verdict := _get_known_verdict(task, fresh):
        return lambda: verdict
    digest, process = compute_digest(task), worker.Worker().start_check(task, task.path)

    def wait_for_verdict() -> Verdict:
        verdict = process.wait_for_verdict()
        write_cached_verdict(task, digest, verdict)
        return verdict

    return wait_for_verdict


def iter_verdicts(tasks: Sequence[Task], fresh: bool = False) -> Iterator[Verdict]:
    """Yield each task's verdict in turn, checking as many at a time as there are cores."""
    unchecked_tasks = [
        task for task in tasks if not task.is_case_study and _get_known_verdict(task, fresh) is None
    ]
    if unchecked_tasks and worker.START_METHOD == "fork":
        worker.limit_to_one_thread()
        worker.warm_up(unchecked_tasks)
    pending: deque[Callable[[], Verdict]] = deque()
    for task in tasks:
        pending.append(start_check(task, fresh))
        if len(pending) >= min(os.process_cpu_count() or 1, 8):
            yield pending.popleft()()
    for wait_for_verdict in pending:
        yield wait_for_verdict()
