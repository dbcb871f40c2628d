"""The quiz command, and the questions of every task."""

import io
from collections import Counter

import pytest
from labs import ROOT

from evallab.cli.main import dispatch_command
from evallab.coach.quiz import format_quiz_score, load_questions
from evallab.coach.tasks import find_task, list_tasks
from evallab.errors import LabError

QUESTIONS = [question for task in list_tasks(ROOT) for question in load_questions(task)]


def list_letters(task, is_correct):
    return [
        next(
            letter for letter, option in question.options.items() if option.is_correct == is_correct
        )
        for question in load_questions(task)
    ]


@pytest.mark.parametrize("task", list_tasks(ROOT), ids=lambda task: str(task.number))
def test_task_has_questions_with_distinct_explanations(task):
    questions = load_questions(task)
    assert len({question.prompt for question in questions}) == len(questions) >= 3
    for question in questions:
        options = question.options.values()
        assert len({option.text for option in options}) == len(options) >= 3
        assert len({option.explanation for option in options} - {""}) == len(options)


def test_position_and_length_do_not_predict_the_correct_option():
    strategy_scores = Counter()
    for question in QUESTIONS:
        options = list(question.options.values())
        by_length = sorted(options, key=lambda option: len(option.text))
        for index in (0, 1, -1):
            strategy_scores["position", index] += options[index].is_correct
            strategy_scores["length", index] += by_length[index].is_correct
    # Guessing among three options scores 1/3, with a standard deviation of about 0.06.
    assert max(strategy_scores.values()) / len(QUESTIONS) < 0.45, strategy_scores


def test_answers_are_explained_and_scored_without_changing_the_verdict(lab, capsys):
    task = find_task(lab, 2)
    letters = [list_letters(task, False)[0], *list_letters(task, True)[1:]]
    assert dispatch_command(lab, ["quiz", "2", *letters]) == 0
    output = " ".join(capsys.readouterr().out.split())
    for letter, question in zip(letters, load_questions(task), strict=True):
        for option_letter, option in question.options.items():
            assert (option.explanation in output) == (option_letter == letter)
    assert "Score: 2 of 3." in output
    dispatch_command(lab, [])
    (row,) = [line for line in capsys.readouterr().out.splitlines() if "quiz 2/3" in line]
    assert task.script in row and "not started" in row

    dispatch_command(lab, ["quiz", "2", ",".join(list_letters(task, True)).upper()])
    assert format_quiz_score(task) == "quiz 3/3"


def test_stdin_answers_are_kept_and_invalid_lines_are_asked_again(lab, capsys, monkeypatch):
    task = find_task(lab, 1)
    monkeypatch.setattr("sys.stdin", io.StringIO(f"z\n\n{list_letters(task, True)[0]}\n"))
    assert dispatch_command(lab, ["quiz", "1"]) == 0
    assert capsys.readouterr().out.count("Type one of") == 2
    assert format_quiz_score(task) == "quiz 1/3"


@pytest.mark.parametrize("stdin", [io.StringIO(), None], ids=["empty", "closed"])
def test_without_input_all_questions_are_listed(lab, capsys, monkeypatch, stdin):
    monkeypatch.setattr("sys.stdin", stdin)
    assert dispatch_command(lab, ["quiz", "1"]) == 0
    output, task = " ".join(capsys.readouterr().out.split()), find_task(lab, 1)
    assert all(question.prompt in output for question in load_questions(task))
    assert "quiz 1 LETTER LETTER LETTER" in output
    assert format_quiz_score(task) == ""


@pytest.mark.parametrize(
    ("answers", "message"), [("a b", "Expected 3 answers"), ("a b z", "3 has no option 'z'")]
)
def test_invalid_answers_store_nothing(lab, answers, message):
    with pytest.raises(LabError, match=message):
        dispatch_command(lab, ["quiz", "1", *answers.split()])
    assert format_quiz_score(find_task(lab, 1)) == ""


@pytest.mark.parametrize("content", ["[[questions", "", '[[questions]]\nprompt = "Why?"'])
def test_malformed_quiz_file_is_named(lab, content):
    (lab / "tests" / "tasks" / "quiz_01.toml").write_text(content)
    with pytest.raises(LabError, match=r"quiz_01\.toml is not a valid quiz"):
        dispatch_command(lab, ["quiz", "1"])


def test_task_without_quiz_file_is_reported(lab):
    (lab / "tests" / "tasks" / "quiz_01.toml").unlink()
    with pytest.raises(LabError, match="Task 1 has no quiz"):
        dispatch_command(lab, ["quiz", "1"])
