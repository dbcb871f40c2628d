"""Test that each check gives the same verdicts on every seed.

`python -m benchmarks.seeds [N ...] [--seeds COUNT]` takes those tasks alone. On each seed:

1. Every `Mistake` that a check passes to `compare` must fail under its own name, and every `also`
   form must pass. Their implementations stand in for the gap.
2. Every answer in tests/project/answers must get its stored verdict, and the reference must pass.

Each other name in a check file (a `Symptom`, a `CheckFailure`, an entry of `raises`) has no
implementation, so it needs an answer in tests/project/answers.
"""

import argparse
import ast
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.answer_files import judge_bodies
from benchmarks.harness import ROOT, report_result
from evallab.coach.call_cache import call_cached
from evallab.coach.checks import CheckFailure, Gap, Symptom, compare
from evallab.coach.reference import load_check, use_judge_environment
from evallab.coach.tasks import Task, list_tasks
from evallab.coach.verdict import Status

SEED_COUNT = 50


class Fault(StrEnum):
    ACCEPTED = "Mistakes that pass"
    REJECTED = "Correct answers that fail, or get the wrong note"
    MISNAMED = "Mistakes that fail under another name"


class Outcome(NamedTuple):
    label: str
    is_correct_answer: bool
    fault: Fault | None
    detail: str = ""


def load_answers(task: Task) -> dict[str, list[dict[str, Any]]]:
    path = ROOT / "tests" / "project" / "answers" / f"{task.number:02}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


def record_comparisons(task: Task, gap_name: str, seed: int) -> list[partial[Any]]:
    """Return the check's calls of `compare`, each as a function that takes the gap."""
    comparisons: list[partial[Any]] = []

    def record_call(
        gap: Gap, reference: Any, cases: Any, mistakes: Any = (), **options: Any
    ) -> Any:
        comparisons.append(
            partial(compare, reference=reference, cases=cases, mistakes=mistakes, **options)
        )
        return comparisons[-1](gap)

    checks = load_check(task)
    if hasattr(checks, "compare"):
        with patch.object(checks, "compare", record_call):
            gap = Gap(gap_name, getattr(import_module(task.solution.stem), gap_name))
            getattr(checks, f"check_{gap_name}")(gap, np.random.default_rng([seed, task.number]))
    return comparisons


def find_failure_name(gap: Gap, comparisons: list[partial[Any]]) -> str | None:
    """Return the name of the first failure, or None if `gap` passes every comparison."""
    try:
        for comparison in comparisons:
            comparison(gap)
    except CheckFailure as failure:
        return str(failure.args[0])
    except Exception as error:
        return f"raises {type(error).__name__}"
    return None


def iter_implementation_outcomes(task: Task, seed: int) -> Iterator[Outcome]:
    for gap_name in task.gaps:
        comparisons = record_comparisons(task, gap_name, seed)
        for option in ("mistakes", "also"):
            listings = defaultdict(list)
            for comparison in comparisons:
                for answer in comparison.keywords.get(option, ()):
                    listings[answer].append(comparison)
            for index, (answer, listed_in) in enumerate(listings.items()):
                gap = Gap(gap_name, partial(call_cached, answer.implementation))
                name = find_failure_name(gap, listed_in)
                if option == "also":
                    fault = None if name is None else Fault.REJECTED
                else:
                    fault = {None: Fault.ACCEPTED, answer.name: None}.get(name, Fault.MISNAMED)
                label = f"{gap_name} {option}[{index}] {answer.name!r}"
                yield Outcome(label, option == "also", fault, name or "")


def iter_answer_outcomes(task: Task, seed: int) -> Iterator[Outcome]:
    answers = load_answers(task)
    for answer in [{"name": "reference", "gaps": {}}, *answers.get("correct", [])]:
        verdict = judge_bodies(task, answer["gaps"], seed)
        has_note = bool(verdict.message)
        is_expected = verdict.status is Status.PASSED and has_note == answer.get("has_note", False)
        fault = None if is_expected else Fault.REJECTED
        yield Outcome(f"correct {answer['name']!r}", True, fault, verdict.mistake)
    for index, answer in enumerate(answers.get("incorrect", [])):
        verdict = judge_bodies(task, answer["gaps"], seed)
        fault = None if verdict.mistake == answer["mistake"] else Fault.MISNAMED
        fault = fault if verdict.status is Status.FAILED else Fault.ACCEPTED
        yield Outcome(f"incorrect[{index}] {answer['mistake']!r}", False, fault, verdict.mistake)


def find_uncovered_names(task: Task) -> set[str]:
    """Return the check's names that have neither an implementation nor a stored answer."""
    names = {
        node.args[0].value
        for node in ast.walk(ast.parse(task.check.read_bytes()))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func) in ("CheckFailure", "UnexplainedFailure", "Symptom", "Mistake")
        and isinstance(node.args[0], ast.Constant)
    }
    for value in vars(load_check(task)).values():
        if isinstance(value, list | tuple):
            names |= {item.name for item in value if isinstance(item, Symptom)}
    covered = {"", *(answer["mistake"] for answer in load_answers(task).get("incorrect", []))}
    for gap_name in task.gaps:
        for comparison in record_comparisons(task, gap_name, 0):
            names |= {name for name, _ in comparison.keywords.get("raises", {}).values()}
            names |= {symptom.name for symptom in comparison.keywords.get("symptoms", ())}
            covered |= {mistake.name for mistake in comparison.keywords["mistakes"]}
    return {str(name) for name in names - covered}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int)
    parser.add_argument("--seeds", type=int, default=SEED_COUNT)
    arguments = parser.parse_args()
    tasks = [
        task
        for task in list_tasks(ROOT)
        if not task.is_case_study and task.number in (arguments.numbers or [task.number])
    ]
    answers: dict[tuple[int, str], bool] = {}
    fault_counts, uncovered_count = dict.fromkeys(Fault, 0), 0
    for task in tasks:
        faulty_seeds = defaultdict(list)
        with use_judge_environment(ROOT), threadpool_limits(1):
            for name in sorted(find_uncovered_names(task)):
                uncovered_count += 1
                print(f"  Task {task.number}: no answer has the mistake {name!r}")
            for seed in range(arguments.seeds):
                for iter_outcomes in (iter_implementation_outcomes, iter_answer_outcomes):
                    for outcome in iter_outcomes(task, seed):
                        answers[task.number, outcome.label] = outcome.is_correct_answer
                        if outcome.fault:
                            fault_counts[outcome.fault] += 1
                            faulty_seeds[outcome].append(seed)
        for outcome, seeds in faulty_seeds.items():
            assert outcome.fault
            print(
                f"  Task {task.number}: {outcome.label} {outcome.fault.name.lower()} "
                f"({outcome.detail!r}) on {len(seeds)} seeds, such as {seeds[:3]}",
                flush=True,
            )
    correct_count = sum(answers.values())
    report_result(f"Mistakes, each on {arguments.seeds} seeds", len(answers) - correct_count, "")
    report_result(f"Correct answers, each on {arguments.seeds} seeds", correct_count, "")
    for fault, count in fault_counts.items():
        report_result(fault.value, count, "verdicts", at_most=0)
    report_result("Named mistakes that no answer covers", uncovered_count, "", at_most=0)


if __name__ == "__main__":
    main()
