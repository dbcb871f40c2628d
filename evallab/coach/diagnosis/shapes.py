"""Diagnose a result of the wrong type, length or keys."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from evallab.coach.diagnosis.trials import COMPARISON_ERRORS, Diagnosis, Evidence, Trial
from evallab.coach.plain_data import Record
from evallab.coach.values import describe_shape, is_close, to_builtin

type Pair = tuple[Any, Any]  # (actual, expected)

FUNCTION_TYPES = ("function", "method", "builtin_function_or_method")
# A relation between (actual, expected), and what to say if it holds for every pair.
SHAPE_RELATIONS: Sequence[tuple[Callable[[Any, Any], object], str]] = (
    (
        lambda actual, _: isinstance(actual, Record) and actual.type_name in FUNCTION_TYPES,
        "A function without () after it is not called.",
    ),
    (lambda actual, _: len(actual) == 0, "It is empty for every input."),
    (
        lambda actual, expected: is_close(np.mean(actual), expected),
        "The mean of your values is the expected number, so only that step is missing.",
    ),
    (
        lambda actual, expected: is_close(np.sum(actual), expected),
        "The sum of your values is the expected number, so only that step is missing.",
    ),
    (
        lambda actual, expected: is_close(np.mean(actual, axis=-1), expected),
        "The means of your values are the expected numbers, so only that step is missing.",
    ),
    (
        lambda actual, expected: is_close(np.sum(actual, axis=-1), expected),
        "The sums of your values are the expected numbers, so only that step is missing.",
    ),
    (
        lambda actual, expected: is_close(np.ravel(actual), np.ravel(expected)),
        "The values are right, but not their nesting.",
    ),
    (
        lambda actual, expected: is_close(np.ravel(actual), expected[:1]),
        "Only the first value is there.",
    ),
    (
        lambda actual, expected: is_close(np.ravel(actual), expected[-1:]),
        "Only the last value is there.",
    ),
    (
        lambda actual, expected: is_close(actual, np.mean(expected)),
        "Yours is the mean of the expected values. Keep them separate.",
    ),
    (
        lambda actual, expected: is_close(actual, np.mean(expected, axis=-1)),
        "Each of your numbers is the mean of a whole expected array. Give mean an axis.",
    ),
    (lambda actual, expected: is_close(actual, expected[1:]), "The first value is missing."),
    (lambda actual, expected: is_close(actual, expected[:-1]), "The last value is missing."),
    (lambda actual, expected: is_close(actual[1:], expected), "The first item is extra."),
    (lambda actual, expected: is_close(actual[:-1], expected), "The last item is extra."),
    (
        lambda actual, expected: is_close(actual[: len(expected)], expected),
        "It starts with the expected values, and the rest are extra. What sets its length?",
    ),
    (
        lambda actual, expected: is_close(actual, expected[: len(actual)]),
        "Its values are right, but it ends early. What sets its length?",
    ),
)


def holds_for_all(relation: Callable[..., object], rows: Sequence[Sequence[Any]]) -> bool:
    try:
        return all(relation(*row) for row in rows)
    except COMPARISON_ERRORS:
        return False


def explain_shapes(pairs: Sequence[Pair]) -> str:
    """Return a sentence on how the actual values relate to the expected ones, or ""."""
    return next((text for relation, text in SHAPE_RELATIONS if holds_for_all(relation, pairs)), "")


def has_wrong_shape(actual: Any, expected: Any) -> bool:
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        return bool(expected.keys() - actual)
    return describe_shape(actual) != describe_shape(expected)


def diagnose_shape(evidence: Evidence) -> Iterator[Diagnosis]:
    trials = [
        trial for trial in evidence.failed_trials if has_wrong_shape(trial.actual, trial.expected)
    ]
    if not trials:
        return
    _, actual, expected, _ = trials[0]
    pairs = [(to_builtin(trial.actual), to_builtin(trial.expected)) for trial in trials]
    explanation = _explain_keys(trials) if isinstance(actual, Mapping) else explain_shapes(pairs)
    message = (
        f"{evidence.gap_name} returns the wrong shape: expected {describe_shape(expected)}, "
        f"but got {describe_shape(actual)}. {explanation}"
    )
    yield Diagnosis("wrong shape", message.strip())


def _explain_keys(trials: Sequence[Trial]) -> str:
    _, actual, expected, _ = trials[0]
    if not isinstance(expected, Mapping):
        for key in actual:
            if holds_for_all(lambda _, a, e, __, key=key: np.allclose(a[key], e, 1e-3), trials):
                return f"Its entry {key!r} is the value to return."
        return ""
    missing_key = next(key for key in expected if key not in actual)
    extra_keys = {str(key).lower(): key for key in list(actual)[:50] if key not in expected}
    if matches := get_close_matches(str(missing_key).lower(), extra_keys, 1):
        return f"The key {extra_keys[matches[0]]!r} must be spelt {missing_key!r}."
    return f"The key {missing_key!r} is missing."
