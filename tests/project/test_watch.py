"""`watch`, through a pipe."""

import os
import subprocess
import sys
import threading
import time

import psutil
import pytest
from fixture_course import SUMMARIES, make_answer, write_course

from evallab.paths import PACKAGE_DIRECTORY

WATCH_CODE = "import pathlib, evallab.coach.watch as watch; watch.watch_lab(pathlib.Path.cwd())"


@pytest.mark.slow
@pytest.mark.parametrize(
    "start_method", ["fork", "spawn"] if sys.platform == "linux" else ["spawn"]
)
def test_watch_checks_each_save_and_leaves_no_process(tmp_path, start_method):
    lab = write_course(tmp_path)
    script, temporary_file = lab / "summaries.py", lab / "draft.tmp"
    environment = os.environ | {
        "EVALLAB_START": start_method,
        "PYTHONPATH": str(PACKAGE_DIRECTORY.parent),
    }
    with psutil.Popen(
        [sys.executable, "-c", WATCH_CODE],
        cwd=lab,
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
    ) as watch:
        kill_timer = threading.Timer(120, watch.kill)
        kill_timer.start()

        def read_line_starting_with(prefix):
            return next(line for line in watch.stdout if line.startswith(prefix))

        try:
            read_line_starting_with("Watching")
            temporary_file.write_text(make_answer(mean_square="return np.sum(values**2)"))
            temporary_file.replace(script)
            assert read_line_starting_with("Task 1").startswith("Task 1: failed")
            assert "This is the sum." in read_line_starting_with("")

            script.write_text(make_answer(mean_square="while True: pass"))
            time.sleep(0.3)
            original_stat = script.stat()
            script.write_text(SUMMARIES)
            os.utime(
                script, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns)
            )  # simulate a coarse mtime
            assert read_line_starting_with("Task 1") == "Task 1: passed\n"
            assert read_line_starting_with("Progress").startswith("Progress: 2 of 2")

            script.unlink()
            assert read_line_starting_with("Task 1").startswith("Task 1: failed")
            script.write_text(make_answer(mean_square="while True: pass"))
            time.sleep(0.3)
            children = watch.children(recursive=True)
        finally:
            watch.terminate()
            kill_timer.cancel()
    assert children
    alive = psutil.wait_procs(children, timeout=2 if start_method == "fork" else 15)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")
def test_sigint_during_fork_stops_watch(lab):
    code = (
        "import os, pathlib, signal; from evallab.coach.watch import watch_lab;"
        "os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT));"
        "watch_lab(pathlib.Path.cwd())"
    )
    result = subprocess.run([sys.executable, "-c", code], cwd=lab, capture_output=True, timeout=60)
    assert result.stderr.strip() == b"Stopped watching."
