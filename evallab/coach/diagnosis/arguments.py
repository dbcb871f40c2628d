"""Diagnose a function that is right, but for other arguments than it was given."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, permutations
from typing import Any

import numpy as np

from evallab.coach.diagnosis.shapes import holds_for_all
from evallab.coach.diagnosis.trials import Case, Diagnosis, Evidence
from evallab.coach.values import is_close


def _matches_reference(evidence: Evidence, change: Callable[[Case], Case]) -> bool:
    """Return whether every result is the reference's for `change(case)`."""

    def is_match(case: Case, actual: Any, *_: object) -> bool:
        return is_close(actual, evidence.reference(*change(case).values()))

    return holds_for_all(is_match, evidence.trials)


def _substitute_arguments(sources: dict[str, str], case: Case) -> Case:
    return case | {name: case[source] for name, source in sources.items()}


def _transform_argument(name: str, function: Callable[[Any], Any], case: Case) -> Case:
    return case | {name: function(case[name])} if name in case else case


def _list_arguments(evidence: Evidence, *types: type) -> list[str]:
    arguments = {name: value for trial in evidence.trials for name, value in trial.case.items()}
    return [name for name, value in arguments.items() if isinstance(value, types)]


def diagnose_arguments(evidence: Evidence) -> Iterator[Diagnosis]:
    if len(evidence.trials) < 2:
        return
    arrays, numbers = _list_arguments(evidence, np.ndarray), _list_arguments(evidence, int, float)
    for names in (arrays, numbers):
        for first, second in combinations(names, 2):
            if _matches_reference(
                evidence, partial(_substitute_arguments, {first: second, second: first})
            ):
                message = f"Your results are those for {first} and {second} swapped."
                yield Diagnosis("arguments swapped", message)
        for name, source in permutations(names, 2):
            if _matches_reference(evidence, partial(_substitute_arguments, {name: source})):
                message = f"Your results are those with {source} used in place of {name}."
                yield Diagnosis("wrong argument", message)
    changes: list[tuple[str, Callable[[Any], Any], str]] = [
        *((name, lambda value: value - 1, f"{name} - 1") for name in numbers),
        *((name, lambda value: value + 1, f"{name} + 1") for name in numbers),
        *((name, lambda value: 1 - value, f"1 - {name}") for name in numbers),
        *((name, np.sort, f"a sorted copy of {name}") for name in arrays),
    ]
    for name, function, description in changes:
        if _matches_reference(evidence, partial(_transform_argument, name, function)):
            message = f"Your results are those for {description}, not for {name} as given."
            yield Diagnosis("argument changed", message)
