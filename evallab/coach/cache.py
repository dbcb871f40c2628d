"""State in the lab's .evallab directory: cached verdicts, and the count of hints shown."""

import contextlib
import hashlib
import json
from typing import Any

from evallab.coach.imports import plan_imports
from evallab.coach.source import PARSE_ERRORS
from evallab.coach.static_checks import run_static_checks
from evallab.coach.tasks import Task
from evallab.coach.verdict import FailureKind, Verdict


def read_state(task: Task, kind: str) -> Any:
    """Return what was stored, or None. Missing or corrupt state is not an error."""
    try:
        return json.loads((task.lab / ".evallab" / f"{kind}-{task.number}.json").read_bytes())
    except OSError, ValueError:
        return None


def write_state(task: Task, kind: str, value: object) -> None:
    with contextlib.suppress(OSError):  # a read-only lab still works
        (task.lab / ".evallab").mkdir(exist_ok=True)
        (task.lab / ".evallab" / f"{kind}-{task.number}.json").write_text(json.dumps(value))


def compute_digest(task: Task) -> str:
    """Hash the files that a verdict depends on, the learner's own helper modules included."""
    modules = sorted(
        path
        for directory in task.get_helper_directories(task.path)
        for path in directory.glob("*.py")
    )
    added_modules = _list_added_imports(task)
    helpers = [
        path
        for path in modules
        if path.stem in added_modules
        or not (task.lab / "solution" / path.relative_to(task.lab)).exists()
    ]
    digest = hashlib.sha256()
    for path in (task.path, task.solution, task.check, *helpers):
        with contextlib.suppress(OSError):
            digest.update(path.read_bytes() + b"\0")
    return digest.hexdigest()


def _list_added_imports(task: Task) -> frozenset[str]:
    """Return the modules from which the learner imports something that the reference does not."""
    try:
        return plan_imports(task.path.read_bytes(), task.solution.read_bytes()).added_modules
    except (OSError, *PARSE_ERRORS):
        return frozenset()


def read_cached_verdict(task: Task) -> Verdict | None:
    """Return the verdict on the file in its current state, or None if a check must run."""
    if verdict := run_static_checks(task, task.path):
        return verdict
    match read_state(task, "verdict"):
        case [str(digest), data] if digest == compute_digest(task):
            with contextlib.suppress(ValueError):  # another version's format: check again
                return Verdict.from_json(task.number, data)
    return None


def write_cached_verdict(task: Task, digest: str, verdict: Verdict) -> None:
    """Cache a verdict, unless the file has changed or a busy machine could explain it."""
    transient = verdict.failure in (FailureKind.TIMEOUT, FailureKind.CRASH)
    if not transient and digest == compute_digest(task):
        write_state(task, "verdict", [digest, verdict.to_json()])
