"""Time every script and command on a finished lab, as multiples of the import floor.

The floor is measured before and after each group of commands. A command that takes under
SHORT_COMMAND_SECONDS, or that comes near its target, runs three times, and its median counts.
"""

import compileall
import statistics
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from benchmarks.harness import (
    IMPORT_FLOOR_COMMAND,
    create_finished_lab,
    report_result,
    time_command,
)
from evallab.coach.tasks import list_tasks

SHORT_COMMAND_SECONDS = 0.5
NEAR_TARGET_FRACTION = 0.9
ENTRY_POINT = ["-c", "from evallab.cli.main import main; main()"]  # what `evallab` runs


def time_without_verdicts(arguments: str, lab: Path) -> float:
    """Return the seconds of one run that includes its checks, as it does after an edit."""
    for path in lab.glob(".evallab/verdict-*"):
        path.unlink()
    program, *options = arguments.split()
    start = ENTRY_POINT if program == "evallab" else [program]
    return time_command([sys.executable, *start, *options], lab)


def measure_group(
    lab: Path, targets: Mapping[str, float | None], floors: list[float]
) -> dict[str, float]:
    """Report and return each command's floors. Appends a new timing of the floor to `floors`."""
    seconds = {}
    for arguments, target in targets.items():
        timings = [time_without_verdicts(arguments, lab)]
        is_near_target = target and timings[0] > NEAR_TARGET_FRACTION * target * floors[-1]
        if timings[0] < SHORT_COMMAND_SECONDS or is_near_target:
            timings += [time_without_verdicts(arguments, lab) for _ in range(2)]
        seconds[arguments] = statistics.median(timings)
    floors.append(time_command(IMPORT_FLOOR_COMMAND))
    ratios = {name: value / statistics.mean(floors[-2:]) for name, value in seconds.items()}
    for arguments, ratio in ratios.items():
        report_result(arguments.split(" --prevalence")[0], ratio, "floors", targets[arguments])
    return ratios


def measure_one_off_commands(lab: Path, floor: float) -> None:
    """Time the commands whose second run would do less work than their first."""
    with tempfile.TemporaryDirectory() as directory:
        new_lab = Path(directory)
        seconds = time_command([sys.executable, "lab.py", "init", new_lab], lab)
        report_result("lab.py init", seconds / floor, "floors")
        compileall.compile_dir(new_lab / "evallab", quiet=1)
        seconds = time_command([sys.executable, "lab.py", "update", lab], new_lab)
        report_result("lab.py update, from the finished lab", seconds / floor, "floors")
    time_command([sys.executable, "lab.py"], lab)
    seconds = time_command([sys.executable, "lab.py"], lab)
    report_result("lab.py, with cached verdicts", seconds / floor, "floors")
    seconds = time_command([sys.executable, "lab.py", "reset", "2"], lab)
    report_result("lab.py reset 2", seconds / floor, "floors", at_most=0.1)


def main() -> None:
    with create_finished_lab() as lab:
        compileall.compile_dir(lab / "evallab", quiet=1)  # as a user's first runs do
        scripts = {task.number: task.script for task in list_tasks(lab)}
        floors = [time_command(IMPORT_FLOOR_COMMAND)]
        short_commands = ("hint 2", "quiz 2 a b c", "diff 2", "--help")
        pipelines = ("evaluation_pipeline.py", "lab.py run", "lab.py evaluate", "evallab evaluate")
        groups: list[Mapping[str, float | None]] = [
            {scripts[number]: 1.25 for number in range(1, 8)},
            {f"lab.py {arguments}": 0.1 for arguments in short_commands}
            | dict.fromkeys(pipelines, 3)
            | {"lab.py evaluate --cv 5": 6},  # the synthetic table has 1,000 rows
            {scripts[number]: 6 for number in range(9, 17)},  # Task 17 has its own benchmark
            {"lab.py case --student demo": None} | {scripts[number]: 3 for number in range(18, 24)},
            {
                "lab.py sample-size --prevalence 0.1 --half-width 0.05 --roc-auc 0.8": None,
                "lab.py check 2": None,
                "evallab check 2": None,
                "lab.py check": None,
                "-m pytest tests/tasks": None,
            },
        ]
        for targets in groups:
            measure_group(lab, targets, floors)
        checks = dict.fromkeys(f"lab.py check {number}" for number in (8, *range(18, 24)))
        task_8_ratio, *ratios = measure_group(lab, checks, floors).values()
        report_result(
            "the slowest of checks 18-23, over check 8", max(ratios) / task_8_ratio, "x", at_most=1
        )
        measure_one_off_commands(lab, statistics.median(floors))
        report_result("a floor", statistics.median(floors), "s")


if __name__ == "__main__":
    main()
