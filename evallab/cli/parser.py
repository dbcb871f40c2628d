"""Argument parsing that all commands share."""

import argparse
from functools import partial
from pathlib import Path
from typing import NoReturn

from evallab.errors import LabError


class ArgumentParser(argparse.ArgumentParser):
    """Raises a two-line LabError for a bad command line, instead of printing the usage."""

    def error(self, message: str) -> NoReturn:
        raise LabError(f"{message[0].upper()}{message[1:]}.\nAdd --help to see the choices.")


def create_parser(command: str, description: str) -> ArgumentParser:
    """Return a parser whose usage line starts with the program's name and `command`."""
    # With a width, argparse does not import shutil, which imports every compression library.
    formatter_class = partial(argparse.HelpFormatter, width=78)
    parser = ArgumentParser(description=description, formatter_class=formatter_class)
    parser.prog = f"{parser.prog} {command}".strip()
    return parser


def create_task_parser(command: str, description: str) -> ArgumentParser:
    """Return a parser whose first argument is `number`."""
    parser = create_parser(command, description)
    parser.add_argument("number", metavar="N", type=int, help="the task's number")
    return parser


def format_flag(name: str, value: str | None = None) -> str:
    """Return the flag for the Python parameter `name`: `--test-size`, or `--test-size 0.3`."""
    flag = "--group" if name == "groups" else "--" + name.replace("_", "-")
    return flag if value is None else f"{flag} {value}"


def require_lab(lab: Path | None) -> Path:
    """Return `lab`, or raise LabError if the command was run outside a lab."""
    if lab is None:
        raise LabError(
            "There is no lab here. Go to your lab's directory, or make one with: evallab init DIR\n"
            "To evaluate your own data, see: evallab evaluate --help"
        )
    return lab
