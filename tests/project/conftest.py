import gc
import os
import subprocess

import pytest
from labs import create_test_lab


@pytest.fixture
def lab(tmp_path):
    """A lab with empty gaps, in a directory whose name has a space and non-ASCII letters."""
    return create_test_lab(tmp_path / "mon été")


@pytest.fixture
def finished_lab(tmp_path):
    return create_test_lab(tmp_path / "lab terminé", finished=True)


@pytest.fixture(scope="session")
def require_sandbox():
    try:
        command = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
        subprocess.run(command, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"bubblewrap does not work here: {error}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a missing browser or sandbox is a failure, so that those tests always run there."""
    report = yield
    if report.skipped and os.environ.get("EVALLAB_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def unfreeze_garbage_collector():
    """Undo the gc.freeze() of an earlier test's `warm_up`.

    gc.get_referrers() skips frozen objects, so Hypothesis would warn that its Random is unused.
    """
    gc.unfreeze()
