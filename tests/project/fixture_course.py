"""A course of three small tasks that need only NumPy, for testing the checker itself."""

import shutil
from pathlib import Path

from benchmarks.answer_files import replace_gap_bodies
from evallab.coach.source import generate_starter
from evallab.paths import PIPELINE_SCRIPT

# Task 1 has one gap. Task 2, in the same script, has two.
SUMMARIES = '''\
import numpy as np

from evallab import task


@task(1)
def mean_square(values):
    """Return the mean of the squared values."""
    return np.mean(values**2)


@task(2)
def lowest(values):
    """Return the minimum."""
    return values.min()


@task(2)
def spread(values):
    """Return the maximum minus the minimum."""
    return values.max() - lowest(values)
'''
DOUBLING = '''\
from evallab import task


@task(3)
def double(values):
    """Return twice each value."""
    return 2 * values
'''
SOLUTIONS = {"summaries.py": SUMMARIES, "electives/doubling.py": DOUBLING}

CHECK_HEADER = """\
import numpy as np

from evallab.coach.checks import Mistake, compare

TITLE = "A task"
HINTS = ("A hint.",)


def make_cases(rng):
    return [{"values": v} for v in (np.array([0.25, -0.25]), rng.random(3), rng.random(5))]

"""
CHECKS = {
    "test_01_mean_square.py": """
from summaries import mean_square

SCRIPT = "summaries.py"
SUM = Mistake("sum for mean", "This is the sum.", lambda values: np.sum(values**2))


def check_mean_square(gap, rng):
    compare(gap, mean_square, make_cases(rng), [SUM])
""",
    "test_02_spread.py": """
from summaries import lowest, spread

SCRIPT = "summaries.py"


def check_lowest(gap, rng):
    compare(gap, lowest, make_cases(rng))


def check_spread(gap, rng):
    compare(gap, spread, make_cases(rng))
""",
    "test_03_double.py": """
from doubling import double

SCRIPT = "electives/doubling.py"


def check_double(gap, rng):
    compare(gap, double, make_cases(rng))
""",
}


def write_course(directory):
    """Write the course with every gap empty, and return its resolved path."""
    files = {f"solution/{PIPELINE_SCRIPT}": ""}  # find_lab requires this file, and lab.py
    files["tests/tasks/points.toml"] = "1 = 1\n2 = 1\n"
    for script, source in SOLUTIONS.items():
        files |= {f"solution/{script}": source, script: generate_starter(source)}
    files |= {f"tests/tasks/{name}": CHECK_HEADER + source for name, source in CHECKS.items()}
    for name, source in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(source, encoding="utf-8")
    shutil.copy(Path(__file__).resolve().parents[2] / "lab.py", directory)
    return directory.resolve()


def make_answer(**bodies):
    """Return summaries.py with these gap bodies, and the reference in every other gap."""
    return replace_gap_bodies(SUMMARIES, bodies)
