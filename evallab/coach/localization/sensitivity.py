"""Find the input values that affect the reference's result, but not the gap's."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from evallab.coach.call_cache import call_cached
from evallab.coach.diagnosis.trials import Case
from evallab.coach.values import flatten_numbers, is_close
from evallab.text import join_with_and

MAX_ARRAY_SIZE = 8  # each value costs one call
RELATIVE_STEP = 1e-3


def describe_ignored_values(
    gap: Callable[..., Any], reference: Callable[..., Any], case: Case
) -> Iterator[str]:
    """Change each value of a float vector in `case` slightly, and compare the results."""
    actual, expected = gap(**case), call_cached(reference, *case.values())
    for name, array in case.items():
        is_vector = isinstance(array, np.ndarray) and array.dtype == float and array.ndim == 1
        # A result that is one of the values, such as a threshold, depends on that one alone.
        if not is_vector or array.size > MAX_ARRAY_SIZE or _is_member(expected, array):
            continue
        ignored_indices = []
        for index, unit_vector in enumerate(np.eye(array.size)):
            # Downwards, and in proportion, so that a probability stays in its range.
            changed = case | {name: array * (1 - RELATIVE_STEP * unit_vector)}
            is_relevant = not is_close(call_cached(reference, *changed.values()), expected)
            if is_relevant and is_close(gap(**changed), actual):
                ignored_indices.append(index)
        if 0 < len(ignored_indices) < array.size:
            values = join_with_and(f"{name}[{index}]" for index in ignored_indices)
            yield (
                f"On this input, your result ignores a small change in {values}, "
                "and the expected one does not."
            )


def _is_member(result: Any, array: Any) -> bool:
    numbers = flatten_numbers(result, result)
    return numbers.size == 1 and numbers[0] in array
