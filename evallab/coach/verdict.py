"""The result of a check."""

from dataclasses import astuple, dataclass, field
from enum import StrEnum
from typing import Self

from evallab.coach.tasks import Task
from evallab.text import escape_control_characters, wrap_text


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_STARTED = "not started"
    NOT_CHECKED = "not checked"  # in a handout: it needs a private reference, or the case key


class FailureKind(StrEnum):
    """Why a task failed. The value is the default label, `Verdict.mistake`."""

    WRONG_ANSWER = "wrong answer"
    EXCEPTION = "exception"
    WRITE_ERROR = "write error"  # a read-only directory, or a missing output directory
    INCOMPLETE = "half filled"  # every filled gap passed, and another is empty
    MISSING_FILE = "missing file"
    MISSING_FUNCTION = "missing function"
    SYNTAX_ERROR = "syntax error"
    OUTDATED = "version 1 script"
    IMPORT_ERROR = "crash at import"
    NOT_IMPLEMENTED = "raise left in"
    USES_REFERENCE = "uses the reference"
    PRIVATE_REFERENCE = "needs a private reference"
    TIMEOUT = "timed out"
    MEMORY_LIMIT = "runaway memory"
    OUTPUT_LIMIT = "runaway printing"
    READS_INPUT = "waits for input"
    EXIT = "exits"
    CRASH = "crashed"
    BROKEN_CHECK = "broken check"


@dataclass(frozen=True)
class Location:
    script: str  # relative to the lab
    line: int | None = None
    function: str = ""

    def __str__(self) -> str:
        line = "" if self.line is None else f":{self.line}"
        return f"{self.script}{line}  {self.function}".rstrip()


@dataclass(frozen=True)
class Verdict:
    task: int
    status: Status
    message: str = ""
    location: Location | None = None
    failure: FailureKind | None = None
    mistake: str = ""  # a label by which reports group equal failures; empty if unrecognised
    passed_gaps: tuple[str, ...] = field(default=(), compare=False)  # also of a failed task

    @classmethod
    def from_failure(
        cls, task: Task, failure: FailureKind, message: str, location: Location | None = None
    ) -> Self:
        """Return a failed verdict, located in the task's script unless `location` is given."""
        location = location or Location(task.script)
        return cls(task.number, Status.FAILED, message, location, failure, failure.value)

    def to_json(self) -> list[object]:
        """Return every field but `task`, as data for json.dumps."""
        location = list(astuple(self.location)) if self.location else None
        return [
            self.status,
            self.message,
            location,
            self.failure,
            self.mistake,
            [*self.passed_gaps],
        ]

    @classmethod
    def from_json(cls, task: int, data: object) -> Self:
        """Invert `to_json`. Raises ValueError on any other data, which may be untrusted."""
        match data:
            case [str(status), str(message), position, str() | None as kind, str(mistake), [*gaps]]:
                passed_gaps = tuple(map(str, gaps))
                failure = None if kind is None else FailureKind(kind)
                match position:
                    case None:
                        return cls(
                            task, Status(status), message, None, failure, mistake, passed_gaps
                        )
                    case [str(script), int() | None as line, str(function)]:
                        location = Location(script[:200], line, function[:200])
                        return cls(
                            task, Status(status), message, location, failure, mistake, passed_gaps
                        )
        raise ValueError("data is not a serialized Verdict.")

    @property
    def headline(self) -> str:
        text = f"Task {self.task}: {self.status}   {self.location or ''}"
        return escape_control_characters(text.rstrip())

    @property
    def is_unreadable(self) -> bool:
        return self.failure in (
            FailureKind.MISSING_FILE,
            FailureKind.SYNTAX_ERROR,
            FailureKind.OUTDATED,
        )

    def __str__(self) -> str:
        body = self.message
        if self.status == Status.FAILED and not self.is_unreadable:
            body += f"\nNext: python3 lab.py hint {self.task}"
        return f"{self.headline}\n{wrap_text(body, '  ')}" if body else self.headline


def format_timeout_message(timeout_seconds: float) -> str:
    return f"Your code timed out after {timeout_seconds:g} seconds. Does a loop never end?"


def describe_stopped_check(
    elapsed_seconds: float, timeout_seconds: float
) -> tuple[FailureKind, str]:
    """Return the failure and the message for a process that ended with no valid reply."""
    if elapsed_seconds > timeout_seconds:
        return FailureKind.TIMEOUT, format_timeout_message(timeout_seconds)
    return FailureKind.CRASH, "Your code crashed Python itself, or ended it, during the check."
