"""Record the numbers that each expression of a function yields."""

import ast
import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping
from numbers import Real
from types import FunctionType
from typing import Any

import numpy as np

from evallab.arrays import Floats
from evallab.coach.localization.syntax import FunctionTree
from evallab.coach.localization.tracing import instrument_function

type Snapshots = dict[ast.AST, Floats | None]  # by evaluated expression; None if it is not numeric

MAX_EVALUATIONS = 64  # of one expression
MAX_NUMBER_COUNT = 1000  # of one expression, in all of its evaluations
MAX_ITEM_COUNT = 64  # of a list, whose items are copied one at a time
MAX_DEPTH = 4


def copy_numbers(value: Any, depth: int = 0) -> Floats | None:
    """Return a copy of the numbers in `value`, or None if it has none or too many."""
    if isinstance(value, Real | np.bool_ | np.ndarray):
        array = np.asarray(value)
        is_numeric = array.dtype.kind in "biuf" and array.size <= MAX_NUMBER_COUNT
        return array.astype(float) if is_numeric else None
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif isinstance(value, Mapping):
        value = list(value.values())
    if (
        not isinstance(value, list | tuple | range)
        or depth == MAX_DEPTH
        or len(value) > MAX_ITEM_COUNT
    ):
        return None
    items = (copy_numbers(item, depth + 1) for item in value)
    return _join_arrays([item for item in items if item is not None])


def _join_arrays(arrays: list[Floats]) -> Floats | None:
    if not 0 < sum(array.size for array in arrays) <= MAX_NUMBER_COUNT:
        return None
    if len({array.shape for array in arrays}) == 1:
        return np.stack(arrays)
    return np.concatenate(arrays, axis=None)


def take_snapshots(
    tree: FunctionTree, namespace: dict[str, Any], call: Callable[[FunctionType], object]
) -> Snapshots:
    """Return each expression's numbers in `call(function)`.

    The values of a repeated expression are stacked, so that a loop matches its vectorized form.
    """
    histories: dict[ast.AST, list[Any]] = defaultdict(list)

    def record_value(node: ast.AST, value: object) -> None:
        history = histories[node]
        if not history or history[-1] is not None:
            history.append(copy_numbers(value) if len(history) < MAX_EVALUATIONS else None)

    def merge_history(history: list[Any]) -> Floats | None:
        if any(array is None for array in history):
            return None
        if all(np.array_equal(array, history[0]) for array in history):  # a loop invariant
            return np.asarray(history[0])
        return _join_arrays(history)

    call(instrument_function(tree, namespace, record_value))
    return {node: merge_history(history) for node, history in histories.items()}
