"""Compare and describe results, whether they come as lists, tuples or arrays."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from evallab.arrays import Floats
from evallab.coach.plain_data import get_type_name
from evallab.text import format_count, join_with_and


def to_builtin(value: Any) -> Any:
    """Turn arrays, Series and tuples into lists, and NumPy numbers into Python's."""
    if hasattr(value, "tolist") and not isinstance(value, type):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


def is_close(actual: Any, expected: Any) -> bool:
    """Return whether two results are equal, ignoring rounding error and extra keys."""
    if (
        isinstance(expected, np.ndarray)
        and isinstance(actual, np.ndarray)
        and actual.dtype.kind in "biuf"
    ):
        return actual.shape == expected.shape and (
            bool((actual == expected).all())  # the common case, and much faster than allclose
            or np.allclose(actual, expected, 1e-7, 1e-12, equal_nan=True)
        )
    actual, expected = to_builtin(actual), to_builtin(expected)
    if isinstance(expected, Mapping):
        return isinstance(actual, Mapping) and all(
            key in actual and is_close(actual[key], value) for key, value in expected.items()
        )
    if isinstance(expected, list):
        return (
            isinstance(actual, list)
            and len(actual) == len(expected)
            and all(map(is_close, actual, expected, strict=False))
        )
    if isinstance(expected, Real):
        return isinstance(actual, Real) and _is_close_float(float(actual), float(expected))
    return type(actual) is type(expected) and bool(actual == expected)


def _is_close_float(a: float, b: float) -> bool:
    return a == b or abs(a - b) <= 1e-12 + 1e-7 * abs(b) < np.inf or (a != a and b != b)


def flatten_numbers(value: Any, template: Any) -> Floats:
    """Return every number in a result as one flat array, in the order of the keys of `template`."""
    value = to_builtin(value)
    if isinstance(value, Mapping) and isinstance(template, Mapping):
        value = [value.get(key) for key in template]
    if isinstance(value, list):
        return np.concatenate([np.empty(0), *(flatten_numbers(item, item) for item in value)])
    return np.array([float(value)] if isinstance(value, Real) else [])


def describe_shape(value: Any) -> str:
    """Describe the form of a result in words."""
    value = to_builtin(value)
    if isinstance(value, Mapping):
        return f"a dictionary with the keys {join_with_and(map(repr, value))}" if value else "{}"
    if isinstance(value, list):
        kinds = {"array" if isinstance(to_builtin(item), list) else "value" for item in value}
        return (
            f"a sequence of {format_count(len(value), kinds.pop() if len(kinds) == 1 else 'item')}"
        )
    if isinstance(value, Real):
        return "one number"
    if isinstance(value, frozenset):  # as a worker sends any set
        return "a set"
    return "text" if isinstance(value, str) else f"a {get_type_name(value)}"


def format_value(value: Any, digits: int = 4) -> str:
    """Write a value as a learner would type it, truncated if it is long."""
    brackets = "()" if isinstance(value, tuple) else "[]"
    value = to_builtin(value)
    if isinstance(value, Mapping):
        items = [f"{key!r}: {format_value(item, digits)}" for key, item in list(value.items())[:12]]
        return "{" + ", ".join(items) + "}"
    if isinstance(value, list):
        max_items = 4 if value and isinstance(value[0], list) else 40
        items = [format_value(item, digits) for item in value[:max_items]]
        items += [f"... {len(value)} in all"] if len(value) > max_items else []
        return brackets[0] + ", ".join(items) + brackets[1]
    if isinstance(value, float):
        return f"{value:.{digits if abs(value) < 1000 else 10}g}"
    text = " ".join(repr(value).split())
    if len(text) <= 80:
        return text
    return f"{text[:77]}..." if isinstance(value, str) else f"<{get_type_name(value)}>"
