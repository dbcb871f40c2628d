"""The records that diagnoses read and return."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from evallab.coach.values import to_builtin

Case = dict[str, Any]  # a call's arguments by name, in the order of the signature
# What a comparison raises for a result of the wrong form, or a formula that cannot run on a case.
COMPARISON_ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class Trial(NamedTuple):
    case: Case
    actual: Any
    expected: Any
    is_correct: bool


class Diagnosis(NamedTuple):
    name: str  # reports group failures by it
    message: str


@dataclass(frozen=True)
class Evidence:
    """All that a failed comparison knows."""

    gap_name: str
    trials: Sequence[Trial]
    reference: Callable[..., Any]
    part_names: Sequence[str] = ()  # of a result that is a tuple or a table
    compute_terms: Callable[..., Mapping[str, float]] | None = None

    @property
    def failed_trials(self) -> list[Trial]:
        return [trial for trial in self.trials if not trial.is_correct]

    def split_parts(self, value: Any) -> Mapping[str, Any]:
        """Return a result's parts by name, or nothing if it has no named parts."""
        value = to_builtin(value)
        if isinstance(value, Mapping):
            return value
        if not self.part_names:
            return {}
        if len(value) != len(self.part_names):
            value = [cell for row in value for cell in row]
        return dict(zip(self.part_names, value, strict=True))
