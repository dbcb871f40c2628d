"""What a step reports about its input or its result. Each step returns its own diagnostics."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    DETAIL = "detail"  # a part of the method, listed in the report
    INFO = "info"  # a change made to the data, listed in the report and in the terminal
    WARNING = "warning"  # a reason to distrust the results


@dataclass(frozen=True)
class Diagnostic:
    """One finding. `code` is a stable snake_case identifier; `message` is for a person."""

    code: str
    severity: Severity
    message: str
