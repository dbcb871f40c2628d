"""Start here: `python3 lab.py` shows your progress, and `python3 lab.py --help` every command.

If this Python lacks the lab's libraries, they are installed once into .venv, beside this file.
"""

# Importing evallab stops an old Python with a version message, so this file must parse on one.
from evallab.cli.bootstrap import launch_lab

if __name__ == "__main__":
    launch_lab(__file__)
