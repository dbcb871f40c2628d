"""Measure the save-to-verdict latency of `watch` against a cold pytest run of the same task."""

import statistics
import subprocess
import sys
import time

from benchmarks.harness import create_finished_lab, report_result, time_command
from evallab.coach.tasks import find_task

SAVE_INTERVAL_SECONDS = 3


def main() -> None:
    with create_finished_lab() as lab:
        tasks = [find_task(lab, number) for number in range(1, 9)]
        pytest_seconds = {
            task: statistics.median(
                time_command([sys.executable, "-m", "pytest", task.check], lab) for _ in range(3)
            )
            for task in tasks
        }
        command = [sys.executable, "lab.py", "watch"]
        with subprocess.Popen(command, cwd=lab, stdout=subprocess.PIPE, text=True) as process:

            def wait_for_line(prefix: str) -> None:
                next(line for line in process.stdout or () if line.startswith(prefix))

            try:
                wait_for_line("Watching")
                for task in tasks:
                    latencies = []
                    for save_index in range(3):
                        time.sleep(SAVE_INTERVAL_SECONDS)
                        text = task.path.read_text(encoding="utf-8") + f"# save {save_index}\n"
                        start = time.perf_counter()
                        task.path.write_text(text, encoding="utf-8")
                        wait_for_line(f"Task {task.number}: passed")
                        latencies.append(time.perf_counter() - start)
                        wait_for_line("Watching")
                    latency = statistics.median(latencies)
                    label = (
                        f"watch, Task {task.number} ({1000 * latency:.0f} ms), against cold pytest"
                    )
                    target = 10 if task.number < 8 else None
                    report_result(
                        label, pytest_seconds[task] / latency, "x faster", at_least=target
                    )
            finally:
                process.terminate()


if __name__ == "__main__":
    main()
