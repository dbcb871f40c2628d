"""Start the check server under bubblewrap, with only the paths that a check needs mounted."""

import contextlib
import json
import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path
from socket import socket
from subprocess import PIPE, Popen
from typing import IO

from evallab.coach.tasks import ANSWER_DIRECTORIES
from evallab.errors import LabError
from evallab.grading.sandbox.protocol import build_server_arguments
from evallab.parameters import format_parameter
from evallab.paths import PACKAGE_DIRECTORY

NOBODY_ID = 65534
STAGING_DIRECTORY = "/staging"
SCRATCH_DIRECTORY, SCRATCH_BYTES = "/scratch", 64 * 2**20
SYSTEM_PATHS = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"),
    # For the libraries as Debian packages them.
    *("/etc/alternatives", "/etc/matplotlibrc", "/usr/share/matplotlib", "/usr/share/fonts"),
    "/usr/share/zoneinfo",
)
INSTALL_HINT = "Install bubblewrap 0.8 or newer (sudo apt install bubblewrap) on Linux or WSL 2."
APPARMOR_SETTING = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


def find_bwrap() -> str:
    executable = shutil.which("bwrap") if sys.platform == "linux" else None
    if executable is None:
        raise LabError(
            "Students' code needs a sandbox, and bwrap was not found.\n"
            f"{INSTALL_HINT} {_format_trust_hint()}"
        )
    return executable


def explain_startup_failure(cause: str) -> str:
    """Return a message with `cause`, a line of the sandbox's stderr, and any known fix."""
    if "Unknown option" in cause:
        hint = "This bubblewrap is too old. Upgrade it to 0.8 or newer."
    elif not re.match(r"bwrap: .*(namespace|[ug]id.map|loopback|not permitted)", cause):
        hint = "See docs/grading.md for what the sandbox requires."
    elif APPARMOR_SETTING.exists() and APPARMOR_SETTING.read_text().strip() == "1":
        hint = (
            "AppArmor restricts user namespaces (kernel.apparmor_restrict_unprivileged_userns = 1, "
            "the default on Ubuntu 24.04). Add the profile for bwrap given in docs/grading.md."
        )
    else:
        hint = "The kernel or container must allow this user to create user namespaces."
    return f"The sandbox could not start: {cause}\n{hint} {_format_trust_hint()}"


def _format_trust_hint() -> str:
    return f"For code that you trust, set {format_parameter('unsandboxed')}."


def validate_not_mounted(path: Path) -> None:
    """Raise LabError if students' code could read `path`, which must be resolved."""
    if any(path.is_relative_to(Path(source).resolve()) for source in list_mounts().values()):
        raise LabError(f"Students' code could read {path}. Use a different directory.")


def list_library_paths() -> list[str]:
    """Return the search path without the lab, the working directory or other projects."""
    return [
        os.path.realpath(entry)
        for entry in sys.path
        if Path(entry).name in ("site-packages", "dist-packages")
        or Path(entry).resolve().is_relative_to((_resolve_prefix() / sys.platlibdir).resolve())
    ]


def list_mounts() -> dict[str, str]:
    """Return the paths that students' code can read, as {sandbox path: host path}."""
    # Not the whole prefix, which can be a home directory or the lab.
    python_paths = [
        _resolve_interpreter(),
        *(str(_resolve_prefix() / name) for name in ("lib", "lib64")),
    ]
    paths = {
        path: path
        for path in (*SYSTEM_PATHS, *python_paths, *list_library_paths())
        if Path(path).exists()
    }
    return paths | {"/lab/evallab": str(PACKAGE_DIRECTORY)}


def list_masked_directories(lab: Path) -> list[str]:
    """Return the sandbox paths at which a mount would expose answers, as a wheel's lab does."""
    labs = [lab, *(Path(path, "evallab_lab") for path in list_library_paths())]
    directories = {(each / name).resolve() for each in labs for name in ANSWER_DIRECTORIES}
    return sorted(
        {
            str(destination / directory.relative_to(Path(source).resolve()))
            for destination, source in list_mounts().items()
            for directory in directories
            if directory.is_dir() and directory.is_relative_to(Path(source).resolve())
        }
    )


def _resolve_prefix() -> Path:
    # The interpreter runs by its real path and finds the standard library relative to that path,
    # so a prefix that is a symbolic link, as under pyenv, must be mounted at its target.
    return Path(sys.base_prefix).resolve()


def _resolve_interpreter() -> str:
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


def _build_bwrap_arguments(lab: Path, staging_directory: Path) -> list[str]:
    arguments = [find_bwrap(), "--unshare-all", "--unshare-user", "--die-with-parent"]
    arguments += ["--new-session", "--as-pid-1", "--cap-drop", "ALL", "--hostname", "sandbox"]
    arguments += ["--clearenv"]
    for name in ("HOME", "TMPDIR"):
        arguments += ["--setenv", name, SCRATCH_DIRECTORY]
    # A relocated Python needs this to find libpython.
    arguments += ["--setenv", "LD_LIBRARY_PATH", str(_resolve_prefix() / "lib")]
    if sysconfig.get_config_var("WITH_MIMALLOC"):
        # Its heap is contiguous, so `use_huge_pages` covers it. The default allocator's is not.
        arguments += ["--setenv", "PYTHONMALLOC", "mimalloc"]
    mounts = list_mounts() | {STAGING_DIRECTORY: str(staging_directory)}
    for destination, source in mounts.items():
        arguments += ["--dir", str(Path(destination).parent), "--ro-bind", source, destination]
    for directory in list_masked_directories(lab):
        arguments += ["--tmpfs", directory, "--remount-ro", directory]
    arguments += ["--dir", "/dev", "--symlink", SCRATCH_DIRECTORY, "/dev/shm", "--proc", "/proc"]
    for device in ("/dev/null", "/dev/zero", "/dev/urandom"):
        arguments += ["--dev-bind", device, device]
    arguments += ["--perms", "1777", "--size", str(SCRATCH_BYTES), "--tmpfs", SCRATCH_DIRECTORY]
    return [*arguments, "--chdir", SCRATCH_DIRECTORY, "--remount-ro", "/"]


def start_sandboxed(
    lab: Path, staging_directory: Path, control: socket, log_file: IO[bytes]
) -> Popen[bytes]:
    bwrap_arguments = _build_bwrap_arguments(lab, staging_directory)
    search_path = ["/lab", *list_library_paths()]
    # Not -I, which would ignore PYTHONMALLOC. The environment holds only what is set above.
    server = [_resolve_interpreter(), "-P", "-S", "-B", "-X", "utf8"]
    server += build_server_arguments(search_path, sandboxed=True)

    def start_process(*options: object, pass_fds: tuple[int, ...] = ()) -> Popen[bytes]:
        command = [*bwrap_arguments, *map(str, options), *server]
        # In a session of its own, so that Ctrl-C is not mistaken for a student's crash.
        return Popen(
            command,
            stdin=control.fileno(),
            stdout=PIPE,
            stderr=log_file,
            pass_fds=pass_fds,
            start_new_session=True,
        )

    if os.geteuid():
        return start_process("--uid", NOBODY_ID, "--gid", NOBODY_ID, "--disable-userns")
    # Root mapped to another UID still owns the devices and is exempt from RLIMIT_NPROC. So map
    # each host UID to itself, and let the server switch to nobody.
    (info_read_fd, info_write_fd), (block_read_fd, block_write_fd) = os.pipe(), os.pipe()
    with os.fdopen(info_read_fd) as info_pipe, os.fdopen(block_write_fd, "w"):
        try:
            capabilities = ("--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID")
            pipes = ("--info-fd", info_write_fd, "--userns-block-fd", block_read_fd)
            process = start_process(*capabilities, *pipes, pass_fds=(info_write_fd, block_read_fd))
        finally:
            os.close(info_write_fd)
            os.close(block_read_fd)
        if sandbox_info := info_pipe.read():
            _write_identity_maps(json.loads(sandbox_info)["child-pid"])
    return process


def _write_identity_maps(child_pid: int) -> None:
    for name in ("uid_map", "gid_map"):
        ranges = map(str.split, Path("/proc/self", name).read_text().splitlines())
        identity_map = "".join(f"{first} {first} {count}\n" for first, _, count in ranges)
        with contextlib.suppress(OSError):  # the server then reports the failure
            Path(f"/proc/{child_pid}", name).write_text(identity_map)
