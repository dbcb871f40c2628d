"""Make each file in tests/tasks one pytest test, which reports the coach's verdict."""

from pathlib import Path

import pytest

from evallab.coach import worker
from evallab.coach.checking import iter_verdicts
from evallab.coach.tasks import find_check_files, find_task
from evallab.coach.verdict import Status

LAB = Path(__file__).resolve().parent.parent
CHECKS_DIRECTORY = LAB / "tests" / "tasks"

worker.limit_to_one_thread()


class TaskTest(pytest.Item):
    def runtest(self):
        (verdict,) = iter_verdicts([find_task(LAB, self.parent.number)], fresh=True)
        # A user property reaches the summary from a pytest-xdist worker too.
        summary = verdict.headline if verdict.status == Status.FAILED else str(verdict)
        self.user_properties.append(("verdict", (verdict.task, summary)))
        if verdict.status == Status.NOT_CHECKED or (
            verdict.status == Status.NOT_STARTED and not is_task_path_requested(self.config)
        ):
            pytest.skip(str(verdict))
        if verdict.status in (Status.FAILED, Status.NOT_STARTED):
            pytest.fail(str(verdict), pytrace=False)

    def reportinfo(self):
        return self.path, 0, f"Task {self.parent.number}"


class TaskFile(pytest.File):
    """Not imported here: the checks run in a process of their own, isolated from pytest."""

    def collect(self):
        self.number = next(
            n for n, path in find_check_files(LAB).items() if path == self.path.resolve()
        )
        yield TaskTest.from_parent(self, name=f"task_{self.number}")


def is_task_path_requested(config):
    """Return whether the command line names tests/tasks or a file in it."""
    paths = (config.invocation_params.dir / name.split("::")[0] for name in config.args)
    return any(path.resolve().is_relative_to(CHECKS_DIRECTORY) for path in paths)


def pytest_pycollect_makemodule(module_path, parent):
    if module_path.resolve() in find_check_files(LAB).values():
        return TaskFile.from_parent(parent, path=module_path)
    return None


def pytest_terminal_summary(terminalreporter):
    summaries = dict(
        value
        for reports in terminalreporter.stats.values()
        for report in reports
        for name, value in getattr(report, "user_properties", ())
        if name == "verdict"
    )
    if summaries:
        terminalreporter.section("verdicts")
        for _, summary in sorted(summaries.items()):
            terminalreporter.line(summary)
