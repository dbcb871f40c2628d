"""Describe an exception that ends a gap's check, in the worker or in the judge."""

import errno
import traceback
from collections.abc import Iterable, Mapping
from importlib.util import decode_source
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from evallab.coach.checks import CheckFailure, Gap, format_case
from evallab.coach.verdict import FailureKind
lazy from evallab.coach.diagnosis.exceptions import explain_exception, explain_library_error

UNEXPLAINED_SUMMARIES = ("Your code raised an error.", "The check could not use your result.")


class RemovedGapError(BaseException):
    """A gap of the checked task was called in the worker's copy. The argument is its name."""


class PrivateGapError(Exception):
    """A private gap was called in a handout's solution/. The argument is its name."""


class Failure(NamedTuple):
    kind: FailureKind
    message: str
    mistake: str | None = None  # None for the default label of `kind`
    line: int | None = None  # in the learner's script
    function: str = ""


def locate_failure(
    failure: Failure, path: Path | None, frames: Iterable[tuple[FrameType, int]]
) -> Failure:
    """Return `failure` at the first of `frames` that is in the file at `path`, if there is one."""
    for frame, line in frames:
        if frame.f_code.co_filename == str(path):
            return failure._replace(line=line, function=frame.f_code.co_name)
    return failure


def describe_exception(
    error: BaseException,
    gap: Gap | None,
    path: Path | None = None,
    source: bytes = b"",
    starter_imports: Mapping[str, str] = frozendict(),
) -> Failure:
    """Describe `error`. `gap` is None during the import of the script, which is at `path`."""
    frames = [*traceback.walk_tb(error.__traceback__)][::-1]
    failure = locate_failure(Failure(FailureKind.EXCEPTION, ""), path, frames)
    cause = f"{type(error).__name__}: {str(error)[:300]}".rstrip(": ")
    mistake = None
    if isinstance(error, CheckFailure):
        kind, (mistake, message) = FailureKind.WRONG_ANSWER, error.args
    elif isinstance(error, PrivateGapError):
        kind = FailureKind.PRIVATE_REFERENCE
        message = (
            f"This check needs the reference of {error}, which is private. "
            "Only your instructor can run it."
        )
    elif isinstance(error, NotImplementedError):
        kind = FailureKind.NOT_IMPLEMENTED
        message = "Your code reaches `raise NotImplementedError`. Delete that line."
    elif isinstance(error, SystemExit | KeyboardInterrupt):
        kind = FailureKind.EXIT
        message = "Your code ends the whole program, as sys.exit() does. Use `return` instead."
    elif isinstance(error, MemoryError):
        kind = FailureKind.MEMORY_LIMIT
        message = "Your code ran out of memory. Does a list or an array grow without end?"
    else:
        frame = next((each for each, _ in frames if each.f_code.co_filename == str(path)), None)
        code = decode_source(source).split("\n")[failure.line - 1].strip() if failure.line else ""
        if frame:
            reading = explain_exception(error, frame, code, starter_imports)
        else:  # in a worker, a probe used the learner's result; in the judge, the check failed
            reading = explain_library_error(error) if path else ""
        details = f"  Line:  {code}\n" * bool(code) + f"  Error: {cause}"
        if gap is None:
            kind, mistake = FailureKind.IMPORT_ERROR, FailureKind.IMPORT_ERROR.value
            summary = "The file crashes on import, before any gap is called."
        else:
            kind, mistake = FailureKind.EXCEPTION, f"raises {type(error).__name__}"
            summary = UNEXPLAINED_SUMMARIES[frame is None]
            if type(error) is not NameError:  # which no input causes
                details += f"\n  Input: {format_case(gap.last_case)}"
        message = f"{summary} {reading}".strip() + f"\n{details}"
    kind = FailureKind.WRITE_ERROR if _is_write_error(error, path) else kind
    return failure._replace(kind=kind, message=message, mistake=mistake)


def _is_write_error(error: BaseException, path: Path | None) -> bool:
    if isinstance(error, FileNotFoundError):
        return "output" in Path(str(error.filename)).parts
    if isinstance(error, PermissionError) and path:  # the worker runs as another user
        return Path(str(error.filename)).is_relative_to(path.parent)
    return isinstance(error, OSError) and error.errno == errno.EROFS
