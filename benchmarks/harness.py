"""Shared benchmark functions: timing, peak memory, peer environments and result reporting."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
IMPORT_FLOOR_COMMAND = [
    sys.executable,
    "-c",
    "import sklearn.ensemble, sklearn.calibration, matplotlib.pyplot",
]
MISSED_TARGETS: list[str] = []

# Timed commands cache their bytecode, as they do for users. Some containers switch that off.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

Command = Sequence[str | Path]


def time_command(command: Command, cwd: Path = ROOT) -> float:
    """Return the wall time of one run, which must succeed."""
    start = time.perf_counter()
    process = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{process.stdout}{process.stderr}")
    return time.perf_counter() - start


def ensure_peer_python(name: str, *requirements: str, python_version: str | None = None) -> Path:
    """Return the interpreter of a peer's virtual environment, creating it on first use.

    `python_version`, such as "3.14", selects an interpreter on PATH in place of the running one.
    """
    environment_directory = ROOT / "benchmarks" / ".peers" / name
    python = environment_directory / "bin" / "python"
    if not (environment_directory / "installed").exists():
        base_python = shutil.which(f"python{python_version}") if python_version else sys.executable
        if base_python is None:
            raise RuntimeError(f"The peer {name} needs python{python_version} on PATH.")
        time_command([base_python, "-m", "venv", "--clear", environment_directory])
        time_command([python, "-m", "pip", "install", *requirements])
        (environment_directory / "installed").touch()
    return python


def report_result(
    label: str, value: float, unit: str, at_most: float | None = None, at_least: float | None = None
) -> None:
    """Print a result with its target, and add `label` to MISSED_TARGETS if it misses."""
    target = ""
    if at_most is not None:
        target = f"at most {at_most:g}"
    elif at_least is not None:
        target = f"at least {at_least:g}"
    if (at_most is not None and value > at_most) or (at_least is not None and value < at_least):
        target += "  MISSED"
        MISSED_TARGETS.append(label)
    print(
        f"{label:<62}{value:>9.{2 if value < 100 and isinstance(value, float) else 0}f} "
        f"{unit:<9}{target}",
        flush=True,
    )


def measure_peak_megabytes(command: Command, cwd: Path = ROOT) -> float:
    """Return the peak resident set size of one run, on Linux."""
    # Use a small intermediate process, because a child inherits its parent's ru_maxrss.
    code = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    return float(subprocess.check_output([sys.executable, "-c", code, *command], cwd=cwd))


@contextlib.contextmanager
def create_finished_lab() -> Iterator[Path]:
    """Yield a learner's lab in which every gap is filled."""
    with tempfile.TemporaryDirectory() as directory:
        lab = Path(directory).resolve()
        time_command([sys.executable, "lab.py", "init", lab])
        shutil.copytree(ROOT / "solution", lab, dirs_exist_ok=True)
        yield lab
