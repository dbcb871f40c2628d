"""`quiz N [ANSWER ...]`."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from evallab.cli.parser import create_task_parser, require_lab
from evallab.coach.quiz import Question, load_questions, record_answer
from evallab.coach.tasks import find_task
from evallab.errors import LabError
from evallab.text import format_count, wrap_text


def run_quiz(lab: Path | None, argv: Sequence[str]) -> int:
    parser = create_task_parser(
        "quiz", "Answer Task N's questions. They do not affect its verdict."
    )
    parser.add_argument(
        "answers", metavar="ANSWER", nargs="*", help="one letter per question; omit to be asked"
    )
    arguments = parser.parse_args(argv)
    task = find_task(require_lab(lab), arguments.number)
    if not (questions := load_questions(task)):
        raise LabError(f"Task {task.number} has no quiz.")
    letters = _parse_answers(arguments.answers, questions)

    print(wrap_text(f"Task {task.number}, {task.title}"))
    results: list[bool] = []
    for index, question in enumerate(questions):
        print(f"\n{wrap_text(f'{index + 1}. {question.prompt}')}")
        for option_letter, option in question.options.items():
            print(f"  {option_letter}) {wrap_text(option.text, '     ').lstrip()}")
        if letter := letters[index] if letters else _read_answer(question):
            option = question.options[letter]
            record_answer(task, question, option)
            results.append(option.is_correct)
            outcome = "correct" if option.is_correct else "incorrect"
            print(wrap_text(f"Answer {letter} is {outcome}. {option.explanation}", "  "))

    command = f"python3 lab.py quiz {task.number}"
    print(f"\nScore: {sum(results)} of {len(questions)}." if results else "")
    if len(results) < len(questions):
        print(f"To answer, give one letter per question: {command}{' LETTER' * len(questions)}")
    elif not all(results):
        print(f"To try again: {command}")
    return 0


def _parse_answers(answers: Sequence[str], questions: Sequence[Question]) -> str:
    """Return one valid letter per question, from "a b c", "a,b,c" or "abc"; or "" for none."""
    letters = re.sub(r"[\s,]", "", "".join(answers)).lower()
    if answers and len(letters) != len(questions):
        raise LabError(
            f"Expected {format_count(len(questions), 'answer')}, one letter per question; "
            f"got {' '.join(answers)!r}."
        )
    for number, (letter, question) in enumerate(zip(letters, questions, strict=False), 1):
        if letter not in question.options:
            raise LabError(
                f"Question {number} has no option {letter!r}. "
                f"Choose from {', '.join(question.options)}."
            )
    return letters


def _read_answer(question: Question) -> str | None:
    """Prompt until stdin gives a valid letter. Return None at the end of input."""
    choices = ", ".join(question.options)
    while sys.stdin is not None:
        print(f"Your answer ({choices}): ", end="", flush=True)
        line = sys.stdin.readline()
        if not line.endswith("\n") or not sys.stdin.isatty():
            print()  # no newline was echoed
        if not line:
            break
        if (letter := line.strip().lower().removesuffix(")")) in question.options:
            return letter
        print(f"  Type one of the letters {choices}, or press Ctrl-C to stop.")
    return None
