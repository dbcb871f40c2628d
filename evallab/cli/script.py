"""The entry point of a task script, `evallab.run`, and the checks that precede its imports."""

import sys
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from evallab.cli.exiting import exit_with, format_missing_library
from evallab.coach.updating.detection import find_outdated_file, format_outdated_message
from evallab.errors import LabError
from evallab.paths import PIPELINE_SCRIPT
from evallab.text import escape_control_characters
lazy from evallab.coach.running import run_script_main


def run(main: Callable[[Path], None]) -> NoReturn:
    """Call `main` with its output directory, print the verdicts on the script's tasks, and exit."""
    exit_with(lambda: _run_main(main))


def _run_main(main: Callable[[Path], None]) -> int:
    script = Path(main.__code__.co_filename).resolve()
    if sys.argv[1:] and script.name != PIPELINE_SCRIPT:
        raise LabError(f"{script.name} takes no options. Those belong to {PIPELINE_SCRIPT}.")
    return 0 if run_script_main(script, main) else 1


def exit_if_library_missing() -> None:
    """Exit with the install command unless the libraries that task scripts import are installed."""
    for library in ("numpy", "scipy", "sklearn", "matplotlib"):
        if find_spec(library) is None:
            sys.exit(format_missing_library(library))


def exit_if_script_outdated(importer: Mapping[str, object]) -> None:
    """Exit with the update command if the module with globals `importer` is a version 1 script."""
    if isinstance(file := importer.get("__file__"), str):
        path = Path(file)
        directories = [path.parent] if importer.get("__name__") == "__main__" else []
        if outdated := find_outdated_file(path, directories):
            sys.exit(escape_control_characters(format_outdated_message(outdated)))
