"""The messages between a judge and its worker.

The judge sends pickles: a list of import statements, an `Assignment`, then each `Call`. The worker
answers the last two with JSON, and never with a pickle:

    ["import", name]                   the judge replies with that script's code, and waits again
    ["result", value, notes]           `value` is from plain_data.encode_value
    ["failure", failure, error_types]  a `Failure`, and the exception's classes as [module, name]
"""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from evallab.coach.imports import ImportPlan

MAX_REPLY_BYTES = 2**23
HEADER_BYTES = 4
MEMORY_LIMIT_BYTES = 2**30  # that a check may add to the worker, by default


class Assignment(NamedTuple):
    """All that a worker is told about its task."""

    path: Path  # the learner's script
    script: str  # its name in messages
    task_number: int
    import_directories: list[Path]
    reference_names: frozenset[str]  # the modules that resolve to the copy of the reference
    replaced_gaps: list[str]  # taken from that copy: other tasks' gaps, and empty ones
    imports: ImportPlan
    starter_imports: dict[str, str]  # for each name that the starter imports, its statement
    hidden_directories: list[Path]  # to open a file in one fails the check
    timeout_seconds: float
    memory_limit_bytes: int
    copied_directory: Path | None  # if set, `path` is checked in a writable copy of it


class Call(NamedTuple):
    gap_name: str
    probe: Callable[..., Any] | None
    case: dict[str, Any]
    expects_result: bool


@dataclass
class Channel:
    """Length-prefixed messages over two pipes. Reads block, so the owner enforces any deadline."""

    reader: IO[bytes]
    writer: IO[bytes]

    @classmethod
    def from_descriptors(cls, read_descriptor: int, write_descriptor: int) -> Self:
        return cls(os.fdopen(read_descriptor, "rb"), os.fdopen(write_descriptor, "wb"))

    def send(self, message: bytes) -> None:
        # The peer may have exited after a last message, which `receive` must still deliver.
        with contextlib.suppress(OSError):
            self.writer.write(len(message).to_bytes(HEADER_BYTES) + message)
            self.writer.flush()

    def receive(self, max_bytes: int = 2**32) -> bytes:
        """Return the next message. Raises EOFError if it is absent, truncated or too long."""
        with contextlib.suppress(OSError):
            length = int.from_bytes(self.reader.read(HEADER_BYTES))
            if 0 < length <= max_bytes and len(message := self.reader.read(length)) == length:
                return message
        raise EOFError

    def exchange(self, request: bytes) -> bytes:
        """Send `request` to a worker, and return its reply."""
        self.send(request)
        return self.receive(MAX_REPLY_BYTES)

    def close(self) -> None:
        for stream in (self.writer, self.reader):
            with contextlib.suppress(OSError):
                stream.close()
