"""The entry point of lab.py: run a command, in .venv if this interpreter lacks the libraries."""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn
lazy import subprocess
lazy import tomllib
lazy from importlib import metadata

lazy from packaging.requirements import Requirement

from evallab.cli.exiting import exit_with, run_in_foreground
from evallab.cli.main import dispatch_command, needs_libraries
from evallab.errors import LabError

VENV_PYTHON = ".venv/Scripts/python.exe" if os.name == "nt" else ".venv/bin/python"
ACTIVATE_COMMAND = r".venv\Scripts\activate" if os.name == "nt" else "source .venv/bin/activate"
# A header line, then the installed requirements. Written last, so an interrupted install repeats.
STAMP_FILE = ".venv/installed.txt"
# The environment that last met the requirements. Reading their metadata is a fifth of a check.
VERIFIED_ENVIRONMENT_FILE = ".evallab/environment.txt"
LOG_FILE = ".venv-setup.log"


def launch_lab(launcher_path: str) -> NoReturn:
    """Run `sys.argv` on the lab whose lab.py is at `launcher_path`."""
    exit_with(lambda: _run_with_libraries(Path(launcher_path).resolve().parent, sys.argv[1:]))


def select_extras(lab: Path, argv: Sequence[str]) -> list[str]:
    """Return the extras of pyproject.toml that the command needs."""
    runs_project_tests = "test" in argv[:1] and (lab / "tests" / "project").is_dir()
    return ["lab", "test"] if runs_project_tests else ["lab"]


def read_requirements(lab: Path, extras: Sequence[str]) -> list[str]:
    """Return the dependencies in pyproject.toml, followed by those of `extras`."""
    project = tomllib.loads((lab / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    optional = project["optional-dependencies"]
    return [*project["dependencies"], *(line for extra in extras for line in optional[extra])]


def are_requirements_met(requirements: Sequence[str]) -> bool:
    """Return whether this interpreter has a matching version of each requirement."""
    try:
        return all(
            requirement.specifier.contains(metadata.version(requirement.name), prereleases=True)
            for requirement in map(Requirement, requirements)
            if requirement.marker is None or requirement.marker.evaluate()
        )
    except ModuleNotFoundError:  # `packaging` itself, or the subclass PackageNotFoundError
        return False


def describe_environment(lab: Path, extras: Sequence[str]) -> bytes:
    """Return a value that changes with the interpreter, a requirement or an installed version."""
    # An installed library has a directory NAME-VERSION.dist-info.
    distributions = [path.name for entry in sys.path for path in sorted(Path(entry).glob("*-info"))]
    description = ascii((sys.executable, sys.version, extras, distributions))
    return description.encode() + (lab / "pyproject.toml").read_bytes()


def _run_with_libraries(lab: Path, argv: Sequence[str]) -> int:
    if not needs_libraries(argv):
        return dispatch_command(lab, argv)
    extras = select_extras(lab, argv)
    environment, verified_path = describe_environment(lab, extras), lab / VERIFIED_ENVIRONMENT_FILE
    if os.access(verified_path, os.R_OK) and verified_path.read_bytes() == environment:
        return dispatch_command(lab, argv)
    requirements = read_requirements(lab, extras)
    in_venv = Path(sys.prefix).resolve() == (lab / ".venv").resolve()
    stamped_requirements = _read_stamp(lab)
    venv_is_current = stamped_requirements.issuperset(requirements)
    if (in_venv and venv_is_current) or are_requirements_met(requirements):
        with contextlib.suppress(OSError):  # the lab is read-only, or has no state directory yet
            verified_path.write_bytes(environment)
        return dispatch_command(lab, argv)
    if not venv_is_current:
        _install_libraries(lab, extras, create_venv=not (in_venv or stamped_requirements))
        stamp = "\n".join([_format_stamp_header(lab), *requirements])
        (lab / STAMP_FILE).write_text(stamp, encoding="utf-8")
    command = [str(lab / VENV_PYTHON), str(lab / "lab.py"), *argv]
    if os.name != "nt":  # on Windows, execv returns to the shell before the command ends
        os.execv(command[0], command)
    return run_in_foreground(command)


def _format_stamp_header(lab: Path) -> str:
    """A virtual environment is valid for one path and one minor version of Python."""
    return f"Python {sys.version_info.major}.{sys.version_info.minor} in {lab}"


def _read_stamp(lab: Path) -> set[str]:
    """Return the requirements installed in .venv; none if it is missing, incomplete or invalid."""
    if not ((lab / VENV_PYTHON).exists() and (lab / STAMP_FILE).exists()):
        return set()
    header, *requirements = (lab / STAMP_FILE).read_text(encoding="utf-8").split("\n")
    return set(requirements) if header == _format_stamp_header(lab) else set()


def _install_libraries(lab: Path, extras: Sequence[str], create_venv: bool) -> None:
    print("Installing the lab's libraries into .venv. This happens once.", file=sys.stderr)
    if create_venv:
        _run_setup_step(
            lab,
            [sys.executable, "-m", "venv", "--clear", str(lab / ".venv")],
            "Could not create .venv. On Debian or Ubuntu, run `sudo apt install python3-venv`",
        )
    pip_install = [str(lab / VENV_PYTHON), "-m", "pip", "install", "--no-input"]
    _run_setup_step(
        lab,
        [*pip_install, "-r", "requirements.txt", "-e", f".[{','.join(extras)}]"],
        "Could not install the libraries. Check your internet connection",
    )
    (lab / LOG_FILE).unlink()
    print(
        f"Done. To run scripts and pytest directly, first run: {ACTIVATE_COMMAND}\n",
        file=sys.stderr,
    )


def _run_setup_step(lab: Path, command: Sequence[str], failure_message: str) -> None:
    log_path = lab / LOG_FILE
    with log_path.open("wb") as log:
        exit_status = subprocess.call(command, cwd=lab, stdout=log, stderr=log)
    if exit_status:
        lines = log_path.read_text(errors="replace").strip().splitlines() or ["no output"]
        cause = next((line for line in lines if line.lower().startswith("error")), lines[-1])
        raise LabError(f"{failure_message}, and try again.\n{cause[:200]} (more in {LOG_FILE})")
