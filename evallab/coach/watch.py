"""`watch`: a verdict on every save. It polls the files, so it needs no file events."""

import contextlib
import signal
import sys
import threading
import time
from pathlib import Path

from rich.console import Console
from rich.text import Text

from evallab.coach import worker
from evallab.coach.cache import compute_digest, write_cached_verdict
from evallab.coach.case.directory import list_answer_files
from evallab.coach.checking import iter_verdicts, start_check
from evallab.coach.course import Course, read_course
from evallab.coach.static_checks import run_static_checks
from evallab.coach.status import format_progress
from evallab.coach.tasks import Task
from evallab.coach.verdict import Status, Verdict

POLL_INTERVAL_SECONDS = 0.015
IDLE_WORKER_COUNT = 2  # a script holds up to two tasks
SAVE_TIMEOUT_SECONDS = 0.4  # for an editor that empties or moves a file in order to save it
STYLES = {Status.PASSED: "bold dodger_blue2", Status.FAILED: "bold dark_orange3"}

Snapshot = dict[Path, tuple[int, bytes]]


def watch_lab(lab: Path) -> None:
    """Check each script when it is saved, until SIGINT or SIGTERM."""
    course, console = read_course(lab), Console(highlight=False, soft_wrap=True)
    tasks = course.tasks
    code_tasks = [task for task in tasks if not (task.is_case_study or task.is_withheld)]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    worker.limit_to_one_thread()
    idle_workers: list[worker.Worker] = []
    running: dict[Task, worker.Worker] = {}
    digests: dict[Task, str] = {}  # of the files that each running check reads

    def close_workers() -> None:
        for process in (*idle_workers, *running.values()):
            process.close()

    def add_idle_workers(recent_tasks: list[Task]) -> None:
        while len(idle_workers) < IDLE_WORKER_COUNT:
            likely_tasks = [task for task in recent_tasks if task in code_tasks]
            idle_workers.append(worker.Worker(code_tasks, likely_tasks[:IDLE_WORKER_COUNT]))

    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as cleanup:
        cleanup.callback(close_workers)
        if console.is_terminal:
            print("Warming up...")
        previous = _take_snapshot(tasks)
        if worker.START_METHOD == "fork":
            worker.warm_up(code_tasks, run_reference=True)
        verdicts = dict(zip(tasks, iter_verdicts(tasks), strict=True))
        # A flag, because Python discards a KeyboardInterrupt that arrives during a fork.
        stop_requested = threading.Event()
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: stop_requested.set())
        displayed_tasks = [task for task in tasks if verdicts[task].status == Status.FAILED][:1]
        add_idle_workers(displayed_tasks)
        _print_verdicts(console, course, verdicts, displayed_tasks, running, updated_tasks=[])
        while not stop_requested.is_set():
            updated_tasks, saved_tasks = [], []
            if (current := _take_snapshot(tasks)) != previous:
                current = _wait_for_save(tasks, previous, current)
                changed = {
                    path
                    for path in current.keys() | previous.keys()
                    if current.get(path) != previous.get(path)
                }
                # A file that is no task's script may be a helper that any of them imports.
                saved_tasks = [task for task in tasks if _is_affected(task, changed)]
                saved_tasks = saved_tasks or [
                    task for task in tasks if verdicts[task].status in STYLES
                ]
                previous, displayed_tasks = current, saved_tasks
            for task in saved_tasks:
                if task in running:  # its verdict would be about an older version
                    running.pop(task).close()
                verdict = run_static_checks(task, task.path)
                if task.is_case_study and not (verdict and verdict.is_unreadable):
                    verdict = start_check(task)()
                if verdict:
                    verdicts[task] = verdict
                    updated_tasks.append(task)
                else:
                    process = idle_workers.pop() if idle_workers else worker.Worker()
                    running[task] = process.start_check(task, task.path)
            digests |= {task: compute_digest(task) for task in saved_tasks if task in running}
            if not running and not updated_tasks:
                add_idle_workers(displayed_tasks)
                time.sleep(POLL_INTERVAL_SECONDS)
            checked_tasks = []
            for task, process in list(running.items()):
                if (
                    process.is_done(POLL_INTERVAL_SECONDS / len(running))
                    and _take_snapshot(tasks) == previous
                ):
                    verdicts[task] = running.pop(task).wait_for_verdict()
                    checked_tasks.append(task)
                    break  # print it before waiting for another
            updated_tasks += checked_tasks
            if updated_tasks or saved_tasks:
                _print_verdicts(console, course, verdicts, displayed_tasks, running, updated_tasks)
            for task in checked_tasks:
                write_cached_verdict(task, digests.pop(task), verdicts[task])
    print("\nStopped watching.", file=sys.stderr)


def _is_affected(task: Task, changed: set[Path]) -> bool:
    has_changed_answer = task.is_case_study and any(path.suffix != ".py" for path in changed)
    return task.path in changed or has_changed_answer


def _take_snapshot(tasks: list[Task]) -> Snapshot:
    """Read every script and answer file. A network drive's mtime alone can be too coarse."""
    files = {}
    directories = {task.path.parent for task in tasks}
    scripts = [path for directory in directories for path in directory.glob("[!.]*.py")]
    for path in (*scripts, *list_answer_files(tasks[0].lab)):
        with contextlib.suppress(OSError):
            files[path] = (path.stat().st_mtime_ns, path.read_bytes())
    return files


def _wait_for_save(tasks: list[Task], previous: Snapshot, current: Snapshot) -> Snapshot:
    """Return a snapshot once it is stable, and no script is missing or empty in mid-save."""
    expected = [task.path for task in tasks if previous.get(task.path, (0, b""))[1]]
    deadline = time.monotonic() + SAVE_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.002)
        current, before = _take_snapshot(tasks), current
        if current == before and all(current.get(path, (0, b""))[1] for path in expected):
            break
    return current


def _print_verdicts(
    console: Console,
    course: Course,
    verdicts: dict[Task, Verdict],
    displayed_tasks: list[Task],
    running: dict[Task, worker.Worker],
    updated_tasks: list[Task],
) -> None:
    """Redraw a terminal's whole screen. Other output gets only the new verdicts."""
    if not console.is_terminal:
        lines = [str(verdicts[task]) for task in updated_tasks]
        lines += [] if running else [format_progress(course, verdicts), "Watching for saves.", ""]
        print(*lines, sep="\n", end="\n" if lines else "", flush=True)
        return
    screen = Text()
    for task in displayed_tasks:
        if task in running:
            screen.append(f"Task {task.number}: checking...\n\n", "bold")
            continue
        verdict = verdicts[task]
        screen.append(verdict.headline, STYLES.get(verdict.status, "bold"))
        screen.append(f"{str(verdict).removeprefix(verdict.headline)}\n\n")
    screen.append("" if running else f"{format_progress(course, verdicts)}\n\n")
    screen.append("Save a script to check it. Ctrl-C stops watching.", "dim")
    console.clear()
    console.print(screen)
