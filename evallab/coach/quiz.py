"""A task's multiple-choice questions, from tests/tasks/quiz_NN.toml. They affect no verdict."""

import hashlib
from dataclasses import dataclass
from string import ascii_lowercase
lazy import tomllib

from evallab.coach.cache import read_state, write_state
from evallab.coach.tasks import Task
from evallab.errors import LabError


@dataclass(frozen=True)
class Option:
    text: str
    explanation: str
    is_correct: bool


@dataclass(frozen=True)
class Question:
    prompt: str
    options: frozendict[str, Option]  # by letter, in display order


def load_questions(task: Task) -> list[Question]:
    """Return the task's questions, or an empty list if it has no quiz file."""
    path = task.check.with_name(f"quiz_{task.number:02}.toml")
    if not path.exists():
        return []
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))["questions"]
        return [_build_question(**table) for table in tables]
    except (ValueError, KeyError, TypeError) as error:
        raise LabError(
            f"{path.name} is not a valid quiz: {error}.\nEach [[questions]] table needs prompt, "
            "correct and a list named incorrect. Each option needs text and explanation."
        ) from error


def _build_question(
    prompt: str, correct: dict[str, str], incorrect: list[dict[str, str]]
) -> Question:
    options = [Option(**correct, is_correct=True)]
    options += [Option(**table, is_correct=False) for table in incorrect]
    # A hash gives the same order on every run, and one that is independent of correctness.
    options.sort(key=lambda option: hashlib.sha256((prompt + option.text).encode()).digest())
    return Question(prompt, frozendict(zip(ascii_lowercase, options, strict=False)))


def record_answer(task: Task, question: Question, option: Option) -> None:
    """Store the latest answer by its text, so that it stays valid if questions are reordered."""
    write_state(task, "quiz", _read_answers(task) | {question.prompt: option.text})


def format_quiz_score(task: Task) -> str:
    """Return a score such as "quiz 2/3", or "" if no question was answered."""
    if not (answers := _read_answers(task)) or not (questions := load_questions(task)):
        return ""
    correct_count = sum(
        option.is_correct and answers.get(question.prompt) == option.text
        for question in questions
        for option in question.options.values()
    )
    return f"quiz {correct_count}/{len(questions)}"


def _read_answers(task: Task) -> dict[str, object]:
    answers = read_state(task, "quiz")
    return answers if isinstance(answers, dict) else {}
