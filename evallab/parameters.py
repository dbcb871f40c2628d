"""Validate parameters, and name them in messages: as in Python, unless a formatter is set."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from contextvars import ContextVar
from enum import StrEnum
from numbers import Integral, Real

from evallab.errors import LabError
from evallab.text import join_with_and

DEFAULT_SEED = 42


def format_keyword(name: str, value: str | None) -> str:
    return name if value is None else f"{name}={value}"


# `evallab.cli` sets this for the duration of a command, so that its messages name flags.
PARAMETER_FORMATTER: ContextVar[Callable[[str, str | None], str]] = ContextVar(
    "parameter_formatter", default=format_keyword
)


class UseCase(StrEnum):
    SCREENING = "screening"
    CONFIRMATORY = "confirmatory"
    BALANCED = "balanced"


class TargetType(StrEnum):
    BINARY = "binary"
    MULTICLASS = "multiclass"
    REGRESSION = "regression"


_DECISION_PARAMETERS = ("use_case", "goal", "threshold", "cost_ratio", "prevalence")
INAPPLICABLE_PARAMETERS = frozendict(
    {
        TargetType.BINARY: (),
        TargetType.MULTICLASS: (*_DECISION_PARAMETERS, "positive", "negative"),
        TargetType.REGRESSION: (*_DECISION_PARAMETERS, "positive", "negative", "calibration"),
    }
)


def format_parameter(name: str, value: str | None = None) -> str:
    """Return `test_size` or `test_size=0.3`; on the command line, `--test-size 0.3`."""
    return PARAMETER_FORMATTER.get()(name, value)


def validate_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Raise LabError unless the parameter `name` has one of the values in `choices`."""
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise LabError(
            f"{format_parameter(name)} cannot be {value!r}. Choose from: {', '.join(choices)}."
        )


def convert_target_type(target_type: str | None) -> TargetType | None:
    if target_type is None:
        return None
    validate_choice("target_type", target_type, TargetType)
    return TargetType(target_type)


def validate_applicable(target_type: TargetType, given: Collection[str]) -> None:
    """Raise LabError if any of the parameters named in `given` has no meaning for `target_type`."""
    names = [
        format_parameter(name) for name in INAPPLICABLE_PARAMETERS[target_type] if name in given
    ]
    if names:
        verb, pronoun = ("does", "it") if len(names) == 1 else ("do", "them")
        raise LabError(
            f"{join_with_and(names)} {verb} not apply to a {target_type} target. "
            f"Leave {pronoun} out."
        )


def validate_fraction(name: str, value: object) -> None:
    """Raise LabError unless 0 < value < 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise LabError(
            f"{format_parameter(name)} must lie between 0 and 1, such as 0.3, not {value!r}."
        )


def convert_cost_ratio(cost_ratio: float) -> float:
    """Return the probability above which flagging a row has the lower expected cost."""
    return 1 / (1 + float(cost_ratio))


def validate_seed(seed: object) -> None:
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
        raise LabError(f"{format_parameter('seed')} must be from 0 to {2**32 - 1}, not {seed!r}.")


def validate_threshold(threshold: object, *, is_probability: bool = False) -> None:
    """Raise LabError unless `threshold` is None, a finite number or a mapping to such numbers."""
    parameter = format_parameter("threshold")
    for value in threshold.values() if isinstance(threshold, Mapping) else [threshold]:
        if value is None:
            continue
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise LabError(f"{parameter} must be a finite number, such as 0.2, not {value!r}.")
        if is_probability and not 0 <= float(value) <= 1:
            raise LabError(
                f"{parameter} is a probability, so it must be from 0 to 1, not {value:g}."
            )
