"""Diagnose numbers that are a simple function of the expected ones."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from evallab.arrays import Floats
from evallab.coach.diagnosis.trials import Diagnosis, Evidence, Trial
from evallab.coach.values import flatten_numbers, is_close

# A name, a function of (the expected values, the row count), and a phrase. "{}" is the target.
TRANSFORMS: Sequence[tuple[str, Callable[[Floats, int], Any], str]] = (
    ("sign reversed", lambda x, _: -x, "is {} with its sign reversed"),
    ("sign dropped", lambda x, _: np.abs(x), "is {} without its sign"),
    ("complement", lambda x, _: 1 - x, "is 1 minus {}"),
    ("reciprocal", lambda x, _: 1 / x, "is 1 divided by {}: the fraction is inverted"),
    ("squared", lambda x, _: x**2, "is the square of {}"),
    ("square root", lambda x, _: np.sqrt(x), "is the square root of {}"),
    ("sum for mean", lambda x, n: x * n, "is {} times the number of rows: a sum, not a mean"),
    ("extra division", lambda x, n: x / n, "is {} divided by the number of rows"),
    ("n - 1 for n", lambda x, n: x * n / np.float64(n - 1), "is {} with n - 1 as the divisor"),
    ("clipped", lambda x, _: np.maximum(x, 0), "is {}, except that negative values become 0"),
    ("clipped", lambda x, _: np.minimum(x, 1), "is {}, except that values above 1 become 1"),
    ("truncated", lambda x, _: np.trunc(x), "is {} cut down to a whole number, as in an int array"),
)


def _count_rows(trial: Trial) -> int:
    """Return the length of the first array argument, or 0 if there is none."""
    return next((len(each) for each in trial.case.values() if isinstance(each, np.ndarray)), 0)


def relate_numbers(trials: Sequence[Trial], target: str) -> Diagnosis | None:
    """Return how each `actual` follows from its `expected`, as a phrase that names `target`."""
    rows = [
        (flatten_numbers(t.actual, t.expected), flatten_numbers(t.expected, t.expected), t)
        for t in trials
    ]
    if not all(len(actual) == len(expected) > 0 for actual, expected, _ in rows):
        return None
    actual = np.concatenate([numbers for numbers, _, _ in rows])
    expected = np.concatenate([numbers for _, numbers, _ in rows])
    if len(set(expected[np.isfinite(expected)]) - {0, 1}) < 2 or is_close(actual, expected):
        return None  # many relations fit 0, 1 and one other value
    for name, transform, phrase in TRANSFORMS:
        transformed = np.concatenate([transform(x, _count_rows(trial)) for _, x, trial in rows])
        # A division by 0 may have been handled in any way, but the transform must explain the rest.
        is_compared = np.isfinite(transformed) | ~np.isfinite(expected)
        if (
            2 * is_compared.sum() > len(actual)
            and is_close(actual[is_compared], transformed[is_compared])
            and not is_close(actual[is_compared], expected[is_compared])
        ):
            return Diagnosis(name, phrase.format(target))
    if all(is_close(a, e[::-1]) for a, e, _ in rows):
        return Diagnosis("order reversed", f"is {target} in reverse order")
    if all(is_close(np.sort(a), np.sort(e)) for a, e, _ in rows):
        return Diagnosis("wrong order", "has the right values in the wrong order")
    return _relate_linearly(actual, expected, target)


def _relate_linearly(actual: Floats, expected: Floats, target: str) -> Diagnosis | None:
    if not np.isfinite(actual - expected).all():
        return None
    low, high = expected.argmin(), expected.argmax()
    raw_slope = (actual[high] - actual[low]) / (expected[high] - expected[low])
    slope, offset = (
        Fraction(float(value)).limit_denominator(100)
        for value in (raw_slope, actual[low] - raw_slope * expected[low])
    )
    fitted = float(slope) * expected + float(offset)
    if not slope or not is_close(actual, fitted) or (offset and len(set(expected)) < 3):
        return None
    if not offset:
        return Diagnosis("wrong factor", f"is {slope} times {target}")
    term = target if abs(slope) == 1 else f"{abs(slope)} times {target}"
    return Diagnosis("wrong offset", f"is {offset} {'plus' if slope > 0 else 'minus'} {term}")


def diagnose_constant(evidence: Evidence) -> Iterator[Diagnosis]:
    first, *others = evidence.trials
    if (
        len(others) > 1
        and all(is_close(trial.actual, first.actual) for trial in others)
        and not all(is_close(trial.expected, first.expected) for trial in others)
    ):
        yield Diagnosis("a constant", "Your result is the same constant for every input tried.")


def diagnose_formatting(evidence: Evidence) -> Iterator[Diagnosis]:
    actual = np.concatenate([flatten_numbers(t.actual, t.expected) for t in evidence.trials])
    expected = np.concatenate([flatten_numbers(t.expected, t.expected) for t in evidence.trials])
    if len(actual) != len(expected) or is_close(actual, expected):
        return
    if is_close(actual, 100 * expected):
        message = "That is a percentage. Return the fraction itself: 0.25, not 25."
        yield Diagnosis("a percentage", message)
    differs = ~np.isclose(actual, expected, rtol=1e-7, equal_nan=True)
    actual, expected = actual[differs], expected[differs]
    for digits in range(1, 8):
        is_near = np.abs(actual - expected) <= 0.5001 * 10**-digits
        if differs.any() and is_near.all() and np.array_equal(actual, actual.round(digits)):
            message = "The result is rounded. Return it unrounded, and round only to print."
            yield Diagnosis("rounded", message)


def diagnose_transform(evidence: Evidence) -> Iterator[Diagnosis]:
    if relation := relate_numbers(evidence.trials, "the expected one"):
        yield Diagnosis(relation.name, f"On every input, your result {relation.message}.")


def diagnose_nan(evidence: Evidence) -> Iterator[Diagnosis]:
    def has_unexpected_nan(trial: Trial) -> bool:
        actual, expected = (
            flatten_numbers(side, trial.expected) for side in (trial.actual, trial.expected)
        )
        return bool((~np.isfinite(actual)).sum() > (~np.isfinite(expected)).sum())

    if has_unexpected_nan(evidence.failed_trials[0]):
        yield Diagnosis("not finite", "Your result has NaN or infinity for this input.")
