"""Convert a worker's results to JSON data and back. Decoding runs no code of the sender's."""

import base64
import dataclasses
import math
from collections.abc import Mapping
from numbers import Integral, Real
from types import SimpleNamespace
from typing import Any

import numpy as np

MAX_DEPTH = 32
MAX_INTEGER = 2**63  # larger integers can be chosen to collide in a set
NUMERIC_DTYPES = frozendict({np.dtype(code).str: np.dtype(code) for code in "?bhiqBHIQefd"})


class Record(SimpleNamespace):
    """An object that is not plain data: its type's name, and its fields if it is a dataclass."""

    __slots__ = ("type_name",)

    def __repr__(self) -> str:
        return f"<{self.type_name}>"


class NamedFields(tuple[Any, ...]):
    """A named tuple, without its class."""


def get_type_name(value: object) -> str:
    return value.type_name if isinstance(value, Record) else type(value).__name__


def encode_value(value: Any, ancestor_ids: tuple[int, ...] = ()) -> Any:
    """Return `value` as data for json.dumps. A JSON object holds one tag and its content."""
    path = (*ancestor_ids, id(value))

    def encode_items(items: Any) -> list[Any]:
        return [encode_value(item, path) for item in items]

    def encode_fields(names: Any) -> dict[str, Any]:
        return {name: encode_value(getattr(value, name), path) for name in names}

    if value is None or isinstance(value, bool | str):
        return value
    # With two references to itself, a value would take 2**MAX_DEPTH steps.
    if len(ancestor_ids) == MAX_DEPTH or id(value) in ancestor_ids or isinstance(value, type):
        return {"record": [type(value).__name__, {}]}
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.str not in NUMERIC_DTYPES:
            return encode_value(array.tolist(), path)
        content = base64.b64encode(array.tobytes()).decode()
        return {"array": [array.dtype.str, array.shape, content]}
    if isinstance(value, Integral) and abs(int(value)) <= MAX_INTEGER:
        return int(value)
    if isinstance(value, Real):
        return float(value)
    if isinstance(value, list | range):
        return encode_items(value)
    if isinstance(value, tuple):
        return {"tuple": [encode_items(value), encode_fields(getattr(value, "_fields", ()))]}
    if isinstance(value, set | frozenset):
        return {"set": encode_items(value)}
    if isinstance(value, Mapping):
        return {"dict": [encode_items(value.keys()), encode_items(value.values())]}
    names = list(vars(value)) if isinstance(value, SimpleNamespace) else []
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    return {"record": [type(value).__name__, encode_fields(names)]}


def decode_value(data: Any, depth: int = 0) -> Any:
    """Invert `encode_value`. Raises ValueError or TypeError on other data."""

    def decode_items(items: list[Any]) -> list[Any]:
        return [decode_value(item, depth + 1) for item in items]

    def attach_fields[T](target: T, fields: dict[str, Any]) -> T:
        public_names = [name for name in fields if not name.startswith("_")]
        vars(target).update({name: decode_value(fields[name], depth + 1) for name in public_names})
        return target

    if depth > MAX_DEPTH:
        raise ValueError(f"data is nested more than {MAX_DEPTH} levels deep.")
    match data:
        case None | str() | float():
            return data
        case int() if abs(data) <= MAX_INTEGER:
            return data
        case list():
            return decode_items(data)
        case {"array": [str(dtype), list(shape), str(content)]} if (
            dtype in NUMERIC_DTYPES
            and len(shape) <= MAX_DEPTH
            and all(type(length) is int and length >= 0 for length in shape)
            # An empty array of shape (n, 0) takes no bytes here, but n lists in `tolist`.
            and math.prod(max(length, 1) for length in shape) <= max(len(content), 1000)
        ):
            array = np.frombuffer(base64.b64decode(content), NUMERIC_DTYPES[dtype])
            return array.reshape(shape).copy()[()]
        case {"tuple": [list(items), dict(fields)]}:
            values = decode_items(items)
            return attach_fields(NamedFields(values), fields) if fields else tuple(values)
        case {"set": list(items)}:
            return frozenset(decode_items(items))
        case {"dict": [list(keys), list(values)]}:
            return dict(zip(decode_items(keys), decode_items(values), strict=True))
        case {"record": [str(type_name), dict(fields)]}:
            record = attach_fields(Record(), fields)
            record.type_name = type_name[:80]
            return record
    raise ValueError("data is not an encoded value.")
