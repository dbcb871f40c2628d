"""Restrictions that the server applies inside the sandbox, and cleanup after each check."""

import contextlib
import ctypes
import errno
import os
import platform
import resource
import shutil
import signal
import struct
import time
from pathlib import Path

import psutil

from evallab.grading.sandbox.bubblewrap import NOBODY_ID, SCRATCH_BYTES, SCRATCH_DIRECTORY

MAX_PROCESSES = 64  # including threads
MAX_MEMORY_BYTES = 3 * 2**30  # summed over all processes
MEMORY_POLL_SECONDS = 0.05
# From the kernel's linux/prctl.h, linux/audit.h, linux/sched.h and asm/unistd.h.
PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_SECCOMP, CLONE_NEWUSER = 1, 4, 22, 0x10000000
ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
CLONE_SYSCALL = (56, 220)
DENIED_SYSCALLS = {
    # Namespaces do not cover every kind of socket, nor the instructor's keyring.
    "socket": (41, 198),
    "io_uring_setup": (425, 425),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # These create objects that outlive a process, or hold memory that no process is charged for.
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "mq_open": (240, 180),
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    # A new user namespace. A filter cannot read clone3's flags, and libc falls back on clone.
    "unshare": (272, 97),
    "clone3": (435, 435),
}


def _call_prctl(option: int, value: int, address: int = 0) -> None:
    arguments = map(ctypes.c_ulong, (value, address, 0, 0))
    if ctypes.CDLL(None, use_errno=True).prctl(option, *arguments):
        raise OSError(ctypes.get_errno(), f"prctl {option} failed")


def drop_root_privileges() -> None:
    if os.getpid() != 1:
        # Outside a PID namespace, wait_and_kill_processes would kill all of the user's processes.
        raise RuntimeError(f"the server must be process 1 of a sandbox; got {os.getpid()}")
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY_ID)
        os.setuid(NOBODY_ID)
        _call_prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # a change of user clears it


def apply_restrictions() -> None:
    """Set the limits that every check inherits. None of this can be undone."""
    for entry in Path(SCRATCH_DIRECTORY).iterdir():
        shutil.rmtree(entry)  # Matplotlib's cache, which is in memory by now
    for resource_id, limit in {
        resource.RLIMIT_NPROC: MAX_PROCESSES,
        resource.RLIMIT_AS: psutil.Process().memory_info().vms + MAX_MEMORY_BYTES,
        resource.RLIMIT_FSIZE: SCRATCH_BYTES,
        resource.RLIMIT_NOFILE: 256,
        resource.RLIMIT_CORE: 0,
    }.items():
        hard_limit = resource.getrlimit(resource_id)[1]
        resource.setrlimit(resource_id, (limit if hard_limit < 0 else min(limit, hard_limit),) * 2)
    _call_prctl(PR_SET_DUMPABLE, 0)  # denies checks access to this memory and these pipes
    _install_seccomp_filter()


def _install_seccomp_filter() -> None:
    if platform.machine() not in ARCHITECTURES:
        raise RuntimeError(f"the sandbox supports x86_64 and aarch64, not {platform.machine()}")
    architecture_index, audit_arch = ARCHITECTURES[platform.machine()]
    # Opcodes, from linux/filter.h.
    load, jump_if_equal, jump_if_at_least, jump_if_set, return_value = 0x20, 0x15, 0x35, 0x45, 0x06
    deny, allow = (return_value, 0, 0, 0x50000 | errno.ENOSYS), (return_value, 0, 0, 0x7FFF0000)
    # A BPF instruction is (opcode, jump offset if true, jump offset if false, operand).
    instructions = [(load, 0, 0, 4), (jump_if_equal, 1, 0, audit_arch), deny]
    instructions += [(load, 0, 0, 0), (jump_if_at_least, 0, 1, 2**30), deny]  # the x32 ABI
    for numbers in DENIED_SYSCALLS.values():
        instructions += [(jump_if_equal, 0, 1, numbers[architecture_index]), deny]
    instructions += [
        (jump_if_equal, 0, 3, CLONE_SYSCALL[architecture_index]),
        (load, 0, 0, 16),
        (jump_if_set, 0, 1, CLONE_NEWUSER),
    ]
    instructions += [deny, allow]
    code = ctypes.create_string_buffer(
        b"".join(struct.pack("HBBI", *instruction) for instruction in instructions)
    )
    program = ctypes.create_string_buffer(
        struct.pack("HP", len(instructions), ctypes.addressof(code))
    )
    _call_prctl(PR_SET_SECCOMP, 2, ctypes.addressof(program))


def snapshot_shared_state() -> object:
    """Return the state that one check could pass to the next: process settings and scratch."""
    process, scratch = psutil.Process(), Path(SCRATCH_DIRECTORY)
    settings = process.nice(), process.ionice(), process.cpu_affinity(), os.sched_getscheduler(0)
    limits = Path("/proc/self/limits").read_text()
    return settings, limits, scratch.stat().st_ctime_ns, any(scratch.iterdir())


def wait_and_kill_processes(child_pid: int) -> bool:
    """Wait for the check, then kill all others. Return whether memory stayed in the limit."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])  # so that it can be waited for
    used_bytes = 0
    next_poll_time = time.monotonic() + MEMORY_POLL_SECONDS
    while used_bytes <= MAX_MEMORY_BYTES and not os.waitpid(child_pid, os.WNOHANG)[0]:
        if (wait_seconds := next_poll_time - time.monotonic()) > 0:
            signal.sigtimedwait([signal.SIGCHLD], wait_seconds)
            continue
        used_bytes, next_poll_time = 0, time.monotonic() + MEMORY_POLL_SECONDS
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error):
                used_bytes += psutil.Process(pid).memory_info().rss
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-1, 0x40000000)  # __WALL: includes children created by clone
    return used_bytes <= MAX_MEMORY_BYTES
