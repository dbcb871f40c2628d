"""Memoize calls whose arguments are unhashable, such as arrays and estimators."""

import copy
import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from types import FunctionType
from typing import Any


class _KeyPickler(pickle.Pickler):
    """Identify classes and functions by address, since a check's own cannot be imported."""

    def persistent_id(self, value: object) -> int | None:
        if not isinstance(value, type | FunctionType):
            return None
        self.definitions.append(value)
        return id(value)

    definitions: list[object]


@dataclass(frozen=True)
class _CachedArguments:
    key: bytes
    definitions: frozenset[object]  # kept alive, so that no other object takes their addresses
    values: tuple[Any, ...] = field(compare=False)


def call_cached(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return `function(*arguments)`, computed once per process. Do not modify the result."""
    pickler = _KeyPickler(buffer := io.BytesIO())
    pickler.definitions, pickler.fast = [], True  # `fast`: equal values give equal bytes
    pickler.dump(arguments)
    key = _CachedArguments(buffer.getvalue(), frozenset(pickler.definitions), arguments)
    return _call_once(function, key)


@lru_cache(maxsize=2**14)
def _call_once(function: Callable[..., Any], arguments: _CachedArguments) -> Any:
    return function(*copy.deepcopy(arguments.values))
