"""Diagnose by which inputs fail: one label or one edge case."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from evallab.coach.diagnosis.trials import Diagnosis, Evidence, Trial
from evallab.coach.values import flatten_numbers, format_value

# A property of an array argument, as a predicate and as a phrase.
EDGE_PROPERTIES: Sequence[tuple[Callable[[Any], object], str]] = (
    (lambda array: array.size == 1, "has one element"),
    (lambda array: array.size > 1 and np.ptp(array) == 0, "has one distinct value"),
    (lambda array: array.min() < 0, "has a negative value"),
    (lambda array: array.dtype.kind == "f" and np.unique(array).size < array.size, "has ties"),
)


def diagnose_labels(evidence: Evidence) -> Iterator[Diagnosis]:
    """Diagnose a function that returns one of a few strings."""
    if not all(isinstance(trial.actual, str) for trial in evidence.trials):
        return
    failed_trials = evidence.failed_trials
    valid_labels = {trial.expected for trial in evidence.trials}
    if trial := next((each for each in failed_trials if each.actual not in valid_labels), None):
        yield Diagnosis(
            "unknown label",
            f"{format_value(trial.actual)} is not one of the answers. Where you return it, the "
            f"answer is {trial.expected!r}, spelt exactly so.",
        )
    missed, returned = {t.expected for t in failed_trials}, {t.actual for t in failed_trials}
    if len(missed | returned) == 2 == len(missed):
        first, second = sorted(missed)
        yield Diagnosis(
            "labels confused",
            f"Your conditions confuse {first!r} and {second!r}: each is returned for the other.",
        )
    if len(missed) == 1:
        (label,) = missed
        is_returned = any(trial.actual == label for trial in evidence.trials)
        yield Diagnosis(
            "label missed",
            f"You {'sometimes fail to' if is_returned else 'never'} return {label!r}, and return "
            f"{' or '.join(map(repr, sorted(returned)))} in its place.",
        )
    if len(returned) == 1:
        yield Diagnosis(
            "label overused",
            f"Each of your wrong answers is {returned.pop()!r}: you return it too often.",
        )


def diagnose_edge_case(evidence: Evidence) -> Iterator[Diagnosis]:
    """Find a property that every failed input has, and no correct one."""
    trials = evidence.trials
    if len(trials) - len(evidence.failed_trials) < 2:
        return

    def flatten_expected(trial: Trial) -> Any:
        return flatten_numbers(trial.expected, trial.expected)

    properties = {
        "the result should have NaN, for 0/0": [
            np.isnan(flatten_expected(t)).any() for t in trials
        ],
        "the result should be negative": [(flatten_expected(t) < 0).any() for t in trials],
    }
    for name, value in trials[0].case.items():
        for predicate, phrase in EDGE_PROPERTIES if isinstance(value, np.ndarray) else ():
            properties[f"{name} {phrase}"] = [predicate(t.case[name]) for t in trials]
    for phrase, flags in properties.items():
        if all(bool(flag) != trial.is_correct for flag, trial in zip(flags, trials, strict=True)):
            message = f"The result is wrong only for the inputs where {phrase}, such as this:"
            yield Diagnosis("edge case", message)
