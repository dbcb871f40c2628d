"""The command line and the control messages of the fork server.

Its stdin is a socket, which first carries a JSON line of import statements. The server answers
READY on stdout. Each later message is one byte with the two pipes of a `Channel` attached: the
server forks a worker for them, and writes a `SandboxState` when that worker has ended.
"""

import json
from enum import Enum

READY = b"ready\n"
BOOTSTRAP_CODE = (
    "import json, sys; sys.path[:], *arguments = json.loads(sys.argv[1]); "
    "from evallab.grading.sandbox.server import serve_workers; serve_workers(*arguments)"
)


class SandboxState(Enum):
    """The state after a check. Only a CLEAN server is reused."""

    CLEAN = b"clean\n"
    MODIFIED = b"modified\n"
    OUT_OF_MEMORY = b"out of memory\n"


def build_server_arguments(
    search_path: list[str], *, sandboxed: bool, worker_user: str | None = None
) -> list[str]:
    """Return the interpreter arguments that run the server with `search_path` as sys.path."""
    return ["-c", BOOTSTRAP_CODE, json.dumps([search_path, sandboxed, worker_user])]
