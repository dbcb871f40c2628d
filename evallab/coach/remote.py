"""The judge's side of the channel. Every reply is untrusted, and can at most fail the check."""

import contextlib
import io
import json
import pickle
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pkgutil import resolve_name
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from evallab.coach.channel import Assignment, Call
from evallab.coach.checks import CheckFailure, Gap, UnexplainedFailure
from evallab.coach.failures import Failure
from evallab.coach.plain_data import decode_value
from evallab.coach.reference import build_worker_copy
from evallab.coach.scripts import CHECK_MODULE, find_reference_scripts
from evallab.coach.tasks import Task
from evallab.coach.transcripts import Recorder, Transcript
from evallab.coach.verdict import FailureKind, describe_stopped_check

type Exchange = Callable[[bytes], bytes]  # sends a request; returns the reply or raises EOFError

MAX_MESSAGE_LENGTH = 5000


class WorkerError(BaseException):
    """A failure in the worker. Unless it also has an exception's type, no check can catch it."""

    failure: Failure


class _CallPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Send a check's probes and classes by value, but anything from solution/ only by name."""

    reference_names: frozenset[str]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType) and value.__name__ in self.reference_names:
            return import_module, (value.__name__,)
        if isinstance(value, type | FunctionType) and value.__module__ in self.reference_names:
            return resolve_name, (f"{value.__module__}:{value.__qualname__}",)
        reduction = super().reducer_override(value)
        if isinstance(value, type) and value.__module__ == CHECK_MODULE:
            # Drop cloudpickle's tracking ID. With it, a worker that shares or inherits the judge's
            # memory would rebind the methods of the judge's own class to a probe's globals.
            constructor, (*arguments, _tracking_id, extra), *rest = reduction
            return constructor, (*arguments, None, extra), *rest
        return reduction


class RemoteScript:
    """The learner's script, in a worker."""

    def __init__(self, task: Task, assignment: Assignment, exchange: Exchange) -> None:
        self.task, self.assignment, self.exchange = task, assignment, exchange
        self.start_time = time.monotonic()

    def load(self) -> None:
        self.decode_reply(self.fetch_reply(pickle.dumps(self.assignment)))

    def encode_call(self, call: Call) -> bytes:
        pickler = _CallPickler(buffer := io.BytesIO())
        pickler.reference_names = self.assignment.reference_names
        pickler.dump(call)
        return buffer.getvalue()

    def fetch_reply(self, request: bytes) -> bytes:
        """Send `request`, and serve the worker's imports. Return b"" if the worker has ended."""
        with contextlib.suppress(EOFError, ValueError, RecursionError):
            while (reply := self.exchange(request)).startswith(b'["import"'):
                match json.loads(reply):
                    case [_, str(name)] if name in self.assignment.reference_names:
                        request = build_import_reply(self.task, name)
                    case _:
                        break
            return reply
        return b""

    def decode_reply(self, reply: bytes) -> tuple[Any, list[str]]:
        """Return a call's result and its notes, or raise a WorkerError."""
        error = None
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            match json.loads(reply):
                case ["result", data, list(notes)]:
                    return decode_value(data), [str(note)[:300] for note in notes[:10]]
                case ["failure", failure, list(error_types)]:
                    error = _build_error(_decode_failure(failure), error_types)
        elapsed_seconds = time.monotonic() - self.start_time
        raise error or _build_error(
            Failure(*describe_stopped_check(elapsed_seconds, self.assignment.timeout_seconds)), []
        )


def build_import_reply(task: Task, name: str) -> bytes:
    if name == task.solution.stem:
        return build_worker_copy(task, task.solution)
    return build_worker_copy(task, find_reference_scripts(task.lab)[name])


class RemoteGap(Gap):
    """The `gap` that a check receives."""

    def __init__(self, name: str, script: RemoteScript) -> None:
        super().__init__(name, self._call_positionally)
        self.script, self.recorder = script, Recorder(script.fetch_reply)
        self.last_probe: Callable[..., Any] | None = None

    def run_check(
        self, check: Callable[..., None], rng: np.random.Generator, transcripts: list[Transcript]
    ) -> None:
        """Run `check`, unless the worker repeats one of its `transcripts`. A pass adds to them."""
        if transcript := self.recorder.find_match(transcripts):
            self.notes += transcript.notes
        else:
            check(self, rng)
            self.recorder.record_pass(transcripts, self.notes)

    def _run_call(self, call: Call) -> tuple[Any, list[str]]:
        return self.script.decode_reply(self.recorder.exchange(self.script.encode_call(call)))

    def _call_positionally(self, *values: Any) -> Any:
        call = Call(self.name, None, {f"{index + 1}": v for index, v in enumerate(values)}, False)
        return self._run_call(call)[0]

    def __call__(self, **case: Any) -> Any:
        return self.probe(None, **case)

    def probe(self, probe: Callable[..., Any] | None, /, **case: Any) -> Any:
        self.last_probe, self.last_case, self.accepts_result = probe, case, None
        self.compared_cases = ()
        result, notes = self._run_call(Call(self.name, probe, case, self.expects_result))
        self.notes += notes
        return result


def _decode_failure(data: object) -> Failure:
    match data:
        case [str(kind), str(message), str() | None as mistake, int() | None as line, str(name)]:
            message, mistake = message[:MAX_MESSAGE_LENGTH], mistake and mistake[:80]
            return Failure(FailureKind(kind), message, mistake, line, name[:200])
    raise ValueError("data is not a serialized Failure.")


def _build_error(failure: Failure, error_types: list[Any]) -> WorkerError:
    """Return an error that `except` clauses treat as they would the worker's own exception."""
    bases: tuple[type, ...] = ()
    if failure.kind is FailureKind.WRONG_ANSWER:
        is_unexplained = [UnexplainedFailure.__module__, UnexplainedFailure.__name__] in error_types
        bases = (UnexplainedFailure if is_unexplained else CheckFailure,)
    elif failure.kind is FailureKind.EXCEPTION:
        # Only classes that this process has imported already: a reply must cause no import.
        classes = (vars(sys.modules.get(module, sys)).get(name) for module, name in error_types)
        known = (cls for cls in classes if isinstance(cls, type) and issubclass(cls, Exception))
        bases = (next(known, Exception),)
    # `__new__` alone, so that no constructor of the named class runs.
    error_type: Any = type("WorkerError", (*bases, WorkerError), {})
    try:
        error: WorkerError = error_type.__new__(error_type)
    except TypeError:  # ExceptionGroup requires arguments
        error = WorkerError()
    error.args, error.failure = (failure.mistake, failure.message), failure
    return error
