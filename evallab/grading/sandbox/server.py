"""A process that imports the libraries once, then forks one worker for each check.

Every worker inherits this process's memory. So it never reads solution/, a check, a student's
source or a result: those pass between the judge and the worker, over pipes of their own.
"""

import contextlib
import gc
import json
import os
import pwd
import signal
import socket
import sys

from evallab.coach.channel import Channel
from evallab.coach.imports import COMMON_IMPORTS, preload_imports
from evallab.coach.worker import WORKER_ENVIRONMENT
from evallab.grading.sandbox.protocol import READY, SandboxState

# Lazy, because NumPy must load after the environment is set, and confinement is for Linux only.
lazy from evallab.coach.guard import serve_check
lazy from evallab.grading.sandbox import confinement
lazy from evallab.grading.sandbox.warm_up import fill_library_caches, use_huge_pages


def serve_workers(sandboxed: bool, worker_user: str | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # process 1 gets only signals that it handles
    if sandboxed:
        confinement.drop_root_privileges()
    account = pwd.getpwnam(worker_user) if worker_user else None
    os.environ.update(WORKER_ENVIRONMENT)
    control, run_worker = socket.socket(fileno=os.dup(0)), serve_check
    preload_imports(COMMON_IMPORTS)  # while the client lists the others
    preload_imports(json.loads(sys.stdin.readline()))
    fill_library_caches()
    gc.freeze()  # or each fork's first collection copies every page
    use_huge_pages()
    if sandboxed:
        confinement.apply_restrictions()
        initial_state = confinement.snapshot_shared_state()
    _write_reply(READY)
    while descriptors := socket.recv_fds(control, 1, 2)[1]:
        if not (child_pid := os.fork()):
            control.close()
            os.setpgid(0, 0)
            if account:  # in the worker alone, so that it cannot signal or read this server
                os.setgroups([])
                os.setgid(account.pw_gid)
                os.setuid(account.pw_uid)
            run_worker(Channel.from_descriptors(*descriptors))
        for descriptor in descriptors:
            os.close(descriptor)
        state = SandboxState.CLEAN
        if not sandboxed:
            os.waitpid(child_pid, 0)
            with contextlib.suppress(OSError):
                os.killpg(child_pid, signal.SIGKILL)  # its descendants
        elif not confinement.wait_and_kill_processes(child_pid):
            state = SandboxState.OUT_OF_MEMORY
        elif confinement.snapshot_shared_state() != initial_state:
            state = SandboxState.MODIFIED
        _write_reply(state.value)


def _write_reply(content: bytes) -> None:
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()
