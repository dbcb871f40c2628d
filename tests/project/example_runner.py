"""Run the docs' commands in finished labs, forked from a server with the libraries loaded."""

import gc
import json
import os
import runpy
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue

# Lazy, because a server runs this file and must import its own lab's evallab.
lazy from labs import create_test_lab

PRELOADED_MODULES = (
    "sklearn.ensemble sklearn.calibration sklearn.datasets sklearn.naive_bayes sklearn.frozen "
    "matplotlib.figure matplotlib.backends.backend_agg matplotlib.backends.backend_svg "
    "pandas jinja2 rich.progress"
)
COMMAND_TIMEOUT_SECONDS = 240


def parse_command(command):
    program, *arguments = shlex.split(command, comments=True)
    assert program == "python3", f"Only python3 can be run from a console block: {command}"
    assert not {"watch", "reset", "submit"} & set(arguments[:2]), f"Use an sh block: {command}"
    return arguments


def disable_figure_rendering():
    """Make every saved figure blank: no page quotes one, and layout and rendering are slow."""
    import_module("matplotlib.figure").Figure.draw = lambda figure, renderer: None


def serve_commands():
    """Read one JSON argument list per line of stdin; write one JSON [exit status, output]."""
    if sys.platform == "linux":  # elsewhere, a fork after these imports is not safe
        for library in PRELOADED_MODULES.split():
            import_module(library)
        disable_figure_rendering()
        gc.freeze()
    log_path = Path.cwd().with_suffix(".log")
    for line in sys.stdin:
        with log_path.open("wb") as file:
            if sys.platform != "linux":
                streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
                status = subprocess.call(
                    [sys.executable, *json.loads(line)], timeout=COMMAND_TIMEOUT_SECONDS, **streams
                )
            elif child_pid := os.fork():
                status = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
            else:
                run_in_child(json.loads(line), file)
        print(json.dumps([status, log_path.read_text(encoding="utf-8")]), flush=True)


def run_in_child(arguments, file):
    """In a forked child, do what `python3 ARGUMENTS >file 2>&1` would, and exit."""
    import_module("signal").alarm(COMMAND_TIMEOUT_SECONDS)
    for source, stream in ((os.open(os.devnull, os.O_RDONLY), 0), (file.fileno(), 1), (1, 2)):
        os.dup2(source, stream)
    if arguments[0].startswith("-") and arguments[0] != "-c":
        os.execv(sys.executable, [sys.executable, *arguments])
    if arguments[0] == "-c":
        sys.argv[:], sys.path[0] = ["-c", *arguments[2:]], ""
        exec(arguments[1], {"__name__": "__main__"})
    else:
        sys.argv[:], sys.path[0] = arguments, str(Path(arguments[0]).resolve().parent)
        runpy.run_path(str(Path(arguments[0]).resolve()), run_name="__main__")
    sys.exit()


def run_jobs(jobs, directory, worker_count=1):
    """Return each job's last exit status and output. Each worker has its own lab."""
    labs = [create_test_lab(directory / f"lab{index}", True) for index in range(worker_count)]
    environment = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONIOENCODING": "utf-8"}
    job_queue, results = SimpleQueue(), {}
    for job in [*jobs, *[None] * worker_count]:
        job_queue.put(job)

    def run_worker(lab):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, __file__]
        with subprocess.Popen(command, cwd=lab, env=os.environ | environment, **pipes) as server:
            for job in iter(job_queue.get, None):
                for step in job:
                    print(json.dumps(parse_command(step)), file=server.stdin, flush=True)
                    results[job] = json.loads(server.stdout.readline())

    with ThreadPoolExecutor(worker_count) as pool:
        list(pool.map(run_worker, labs))
    return results


if __name__ == "__main__":
    serve_commands()
