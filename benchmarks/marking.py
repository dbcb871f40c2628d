"""Time `grade` and `check` against nbgrader, on the same exercises and cores.

Run `python -m benchmarks.marking`. nbgrader gets each student's scripts as the cells of a notebook,
and its tests call the lab's own checks, so both do the same work and must give the same marks.
It runs without a sandbox, one process a core, on the first few students. Its time for the class is
extrapolated from those, with its start-up counted once.
"""

import contextlib
import csv
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks.flags import draw_honest_answers, write_submission
from benchmarks.harness import (
    IMPORT_FLOOR_COMMAND,
    MISSED_TARGETS,
    ROOT,
    create_finished_lab,
    ensure_peer_python,
    report_result,
    time_command,
)
from evallab.coach.source import generate_starter
from evallab.coach.tasks import Task, find_task
from evallab.coach.worker import SINGLE_THREAD_ENVIRONMENT
from evallab.grading.runner import DEFAULT_GRADING_SEED, count_cpus

TARGET_SPEEDUP = 20
TASKS = [find_task(ROOT, number) for number in range(1, 9)]
SCRIPTS = list(dict.fromkeys(task.script for task in TASKS))
MUTATIONS = {
    "data_loader.py": ("stratify=y", "stratify=None"),
    "metrics_calculator.py": ("ratio(tp, tp + fp)", "ratio(tp, tp + fn)"),
    "metric_selector.py": ('"screening": "recall"', '"screening": "precision"'),
    "calibration_evaluator.py": ("errors**2", "np.abs(errors)"),
    "calibration_methods.py": ("method=method", 'method="isotonic"'),
    "statistical_comparison.py": ("2 * binom.cdf", "binom.cdf"),
    "evaluation_pipeline.py": ("(test.X)[:, 1]", "(test.X)[:, 0]"),
}
SETUP = f"""import sys, warnings
warnings.simplefilter("ignore")  # nbgrader fails a cell that writes to stderr
sys.path[:0] = [{str(ROOT / "solution")!r}, {str(ROOT / "tests" / "tasks")!r}]
answers = dict()
"""


def write_varied_class(directory: Path, student_count: int) -> list[Path]:
    """Write a class that answers each gap in one of five styles, with random one-token errors."""
    rng = random.Random(0)
    students = [directory / f"student{number:04}" for number in range(student_count)]
    for student in students:
        write_submission(student, draw_honest_answers(rng))
    return students


def write_reference_class(directory: Path, student_count: int) -> list[Path]:
    """Write a class whose scripts are 60% right, 25% wrong and 15% not started, and all differ."""
    rng = random.Random(0)
    students = [directory / f"student{number:04}" for number in range(student_count)]
    for student in students:
        student.mkdir(parents=True)
        for script in SCRIPTS:
            reference = (ROOT / "solution" / script).read_text(encoding="utf-8")
            assert MUTATIONS[script][0] in reference, script
            variants = reference, reference.replace(*MUTATIONS[script]), generate_starter(reference)
            (source,) = rng.choices(variants, (60, 25, 15))
            (student / script).write_text(f"{source}\nAUTHOR = {student.name!r}\n", "utf-8")
    return students


def measure_grade(submissions: Path, output: Path) -> tuple[float, float]:
    """Return the seconds that grading took, and the peak resident MB of grade and its servers."""
    command = [sys.executable, "lab.py", "grade", str(submissions), "--output", str(output)]
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            host = psutil.Process(process.pid)
            servers = [server for bwrap in host.children() for server in bwrap.children()]
            peak = max(peak, sum(each.memory_info().rss for each in (host, *servers)))
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.5)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, peak / 2**20


def build_nbgrader_command() -> list[str]:
    """Return the start of a command that runs in nbgrader's environment, with this evallab."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    requirements = ("nbgrader==0.9.6", "ipykernel", *project["dependencies"])
    bin_directory = ensure_peer_python("nbgrader", *requirements).parent
    # One thread a process, as in evallab's workers: more would only contend for the cores.
    variables = {"PATH": f"{bin_directory}:{os.environ['PATH']}", "PYTHONPATH": ROOT}
    variables |= SINGLE_THREAD_ENVIRONMENT
    return ["env", *(f"{name}={value}" for name, value in variables.items()), "nbgrader"]


def build_answer_cell(directory: Path, tasks: Sequence[Task]) -> str:
    source = (directory / tasks[0].script).read_text(encoding="utf-8").split("\nif __name__ ==")[0]
    return source + "".join(f"\nanswers[{gap!r}] = {gap}" for task in tasks for gap in task.gaps)


def build_test_code(task: Task) -> list[str]:
    return [
        f"import numpy as np, {task.check.stem} as checks",
        "from evallab.coach.checks import Gap",
        f"for name in {task.gaps}:",
        f"    rng = np.random.default_rng([{DEFAULT_GRADING_SEED}, {task.number}])",
        "    getattr(checks, 'check_' + name)(Gap(name, answers[name]), rng)",
    ]


def write_notebook(path: Path, directory: Path, tasks: Sequence[Task]) -> None:
    def build_cell(name: str, source: str, role: str) -> dict[str, object]:
        roles = {each: each == role for each in ("solution", "grade", "locked", "task")}
        grading_metadata = {"grade_id": name, "schema_version": 3, **roles}
        metadata = {"nbgrader": grading_metadata | ({"points": 1} if role == "grade" else {})}
        empty_cell: dict[str, object] = {
            "cell_type": "code",
            "execution_count": None,
            "outputs": [],
        }
        return empty_cell | {"id": name, "metadata": metadata, "source": source}

    cells = [build_cell("setup", SETUP, "locked")]
    for script in dict.fromkeys(task.script for task in tasks):
        script_tasks = [task for task in tasks if task.script == script]
        cells.append(
            build_cell(Path(script).stem, build_answer_cell(directory, script_tasks), "solution")
        )
    for task in tasks:
        cells.append(build_cell(f"task_{task.number}", "\n".join(build_test_code(task)), "grade"))
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": kernel, "cells": cells})
    )


def time_on_all_cpus(work: Callable[[int], object]) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(count_cpus()) as pool:
        list(pool.map(work, range(count_cpus())))
    return time.perf_counter() - start


def run_nbgrader(
    directory: Path, students: Sequence[Path], class_size: int
) -> tuple[float, list[float]]:
    """Return the seconds extrapolated to `class_size` submissions, and the marks of `students`."""
    nbgrader = build_nbgrader_command()
    courses = [directory / str(core) for core in range(count_cpus())]  # each needs its own database
    for core, course in enumerate(courses):
        write_notebook(course / "source/lab/lab.ipynb", ROOT / "solution", TASKS)
        for student in students[core :: count_cpus()]:
            write_notebook(course / "submitted" / student.name / "lab/lab.ipynb", student, TASKS)

    def time_nbgrader(*arguments: str) -> float:
        return time_on_all_cpus(lambda core: time_command([*nbgrader, *arguments], courses[core]))

    time_nbgrader("generate_assignment", "lab")
    # Untimed, so that the libraries' bytecode and Matplotlib's font cache exist.
    time_command([*nbgrader, "validate", "source/lab/lab.ipynb"], courses[0])
    elapsed_seconds = time_nbgrader("autograde", "lab")
    startup_seconds = time_nbgrader("autograde", "lab")  # which skips the graded submissions
    time_nbgrader("export")
    scores: dict[str, float] = {}
    for course in courses:
        scores |= read_column(course / "grades.csv", "student_id", "score")
    seconds_per_student = (elapsed_seconds - startup_seconds) / len(students)
    class_seconds = startup_seconds + class_size * seconds_per_student
    return class_seconds, [scores[student.name] for student in students]


def read_column(path: Path, key: str, value: str) -> dict[str, float]:
    rows = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
    return {row[key]: float(row[value]) for row in rows}


def benchmark_grade(
    write_class: Callable[[Path, int], list[Path]],
    student_count: int = 200,
    students_per_cpu: int = 5,
) -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        students = write_class(directory / "class", student_count)
        write_class(directory / "few", student_count // 10)
        _, small_class_mb = measure_grade(directory / "few", directory / "few-marks")
        elapsed_seconds, large_class_mb = measure_grade(directory / "class", directory / "marks")
        floor = statistics.median(time_command(IMPORT_FLOOR_COMMAND) for _ in range(3))
        totals = read_column(directory / "marks" / "marks.csv", "student", "total")
        label = write_class.__name__.removeprefix("write_").replace("_", " ")
        print(f"Grading Tasks 1-8 for a {label} of {student_count}, on {count_cpus()} CPUs")
        report_result("  evallab", elapsed_seconds, "s")
        report_result(
            "  a submission", elapsed_seconds / student_count / floor, "floors", at_most=0.3
        )
        report_result("  memory of grade and its servers", large_class_mb, "MB")
        memory_ratio = large_class_mb / small_class_mb
        report_result("  over that for a tenth of the class", memory_ratio, "x", at_most=1.05)
        peer_students = students[: students_per_cpu * count_cpus()]
        peer_seconds, scores = run_nbgrader(directory / "peer", peer_students, student_count)
    if scores != (expected := [totals[student.name] for student in peer_students]):
        raise RuntimeError(f"nbgrader gave the marks {scores}; expected {expected}.")
    report_result(f"  nbgrader autograde, from {len(peer_students)} of them", peer_seconds, "s")
    report_result("  speed-up", peer_seconds / elapsed_seconds, "x", at_least=TARGET_SPEEDUP)


def benchmark_check(task: Task, repeats: int = 7) -> None:
    own_command = [sys.executable, "lab.py", "check", str(task.number)]
    peer_command = [*build_nbgrader_command(), "validate", "answer.ipynb"]
    with create_finished_lab() as lab, tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_notebook(directory / "answer.ipynb", lab, [task])
        # Untimed runs write each tool's bytecode, and lab.py's record of its environment.
        for _ in range(2):
            time_command(own_command, lab)
        process = subprocess.run(peer_command, cwd=directory, capture_output=True, text=True)
        if "Success" not in process.stdout:  # nbgrader exits 0 on a failure too
            raise RuntimeError(f"{peer_command} did not pass:\n{process.stdout}{process.stderr}")
        rounds = [
            (time_command(own_command, lab), time_command(peer_command, directory))
            for _ in range(repeats)
        ]
    own_seconds, peer_seconds = map(statistics.median, zip(*rounds, strict=True))
    print(f"A cold check of Task {task.number}")
    report_result(f"  lab.py check {task.number}", own_seconds, "s")
    report_result("  nbgrader validate", peer_seconds, "s")
    report_result("  speed-up", peer_seconds / own_seconds, "x", at_least=TARGET_SPEEDUP)


if __name__ == "__main__":
    benchmark_check(TASKS[1])
    benchmark_check(TASKS[3])
    benchmark_grade(write_reference_class)
    benchmark_grade(write_varied_class)
    sys.exit(bool(MISSED_TARGETS))
