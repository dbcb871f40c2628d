"""`python -m evallab.cli.autograder verify|grade ROOT`, which the autograder's scripts run."""

import argparse
from pathlib import Path

from evallab.cli.exiting import exit_with
from evallab.coach.worker import limit_to_one_thread
from evallab.text import format_single_line
lazy from evallab.grading.autograder.running import run_autograder, verify_autograder


def run_action() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["verify", "grade"])
    parser.add_argument("root", type=Path)
    arguments = parser.parse_args()
    limit_to_one_thread()  # a container sees all of its host's cores, but may use only part of one
    if arguments.action == "verify":
        verify_autograder(arguments.root)
    else:
        for flag in run_autograder(arguments.root):
            print(f"Flag: {format_single_line(flag)}")
    return 0


if __name__ == "__main__":
    exit_with(run_action)
