"""The API for writing the checks in tests/tasks.

Each file has a function `check_NAME(gap, rng)` for each gap NAME. Where a gap has one correct
result, `compare` tests it against the reference and looks for a known `Mistake`. Where many results
are correct, the check records observations and `assert_no_symptoms` looks for a known `Symptom`.

A check runs in the judge, and the learner's code in a worker. Results arrive as plain data, so a
check that must look at a live object, such as an estimator or a spy, does so through `Gap.probe`.
"""

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from evallab.arrays import Floats
from evallab.coach.call_cache import call_cached
from evallab.coach.diagnosis.trials import COMPARISON_ERRORS, Case, Diagnosis, Evidence, Trial
from evallab.coach.values import describe_shape, format_value, is_close
lazy from evallab.coach.diagnosis.results import diagnose_results

UNDIAGNOSED_MESSAGE = (
    "The result is not the expected one. This is the smallest input that shows it:"
)


class CheckFailure(Exception):
    """The answer is wrong. Its arguments are the mistake's short name and the message."""


class UnexplainedFailure(CheckFailure):
    """A failure whose message names no single cause, so the judge searches for the faulty line."""


@dataclass(frozen=True)
class Mistake:
    """A known wrong answer. It is named only if the gap matches `implementation` on every case."""

    name: str
    message: str
    implementation: Callable[..., Any]
    has_many_causes: bool = False  # if so, it raises an UnexplainedFailure


@dataclass(frozen=True)
class Symptom:
    """A known fault, named if `predicate(observed)` holds. `message` may use {observed.NAME}."""

    name: str
    message: str
    predicate: Callable[[Any], object]
    has_many_causes: bool = True  # False if `message` says all that the search could


@dataclass
class Gap:
    """The learner's function. Calling it passes copies, and rejects a mutation or None."""

    name: str
    function: Callable[..., Any]
    expects_result: bool = True  # set it to False for a gap that only draws
    notes: list[str] = field(default_factory=list)  # shown with a pass
    last_case: Case = field(default_factory=dict)  # the failing input, once a check has failed
    accepts_result: Callable[[Any], bool] | None = None  # tests a result for `last_case`
    reference: Callable[..., Any] | None = None  # with whose intermediate values to compare,
    compared_cases: Sequence[Case] = ()  # on `last_case` and then on others
    max_edits: int = 1500  # for the search after a failure; lower it if a call is slow
    pure_functions: Sequence[str] = ()  # slow helpers of the script, which that search may cache
    needs_diagnosis: bool = True  # False if only the verdict matters

    def __call__(self, **case: Any) -> Any:
        self.last_case = case
        arguments = {
            name: copy.deepcopy(value) if isinstance(value, np.ndarray | list) else value
            for name, value in case.items()
        }
        result = self.function(*arguments.values())
        for name, value in case.items():
            if arguments[name] is not value and not is_close(arguments[name], value):
                raise CheckFailure(
                    "changes its arguments",
                    f"{self.name} changes its argument {name}, which the caller still needs. "
                    "Build a new array, as `a = a - b` does; `a -= b` and `a.sort()` do not.",
                )
        if result is None and self.expects_result:
            raise UnexplainedFailure(
                "returned None",
                f"{self.name} returned None. Does every path through it end in `return`? "
                f"Printing a value does not return it.\n  Input: {format_case(case)}",
            )
        return result

    def probe(self, probe: Callable[..., Any], /, **case: Any) -> Any:
        """Return `probe(gap, **case)` as plain data. It runs in the worker, beside the function.

        The learner's code can read `probe` and the globals that it names, so keep answers out.
        """
        return probe(self, **case)


def format_case(case: Case) -> str:
    return ", ".join(f"{name}={format_value(v, _count_digits(v))}" for name, v in case.items())


def _count_digits(value: object) -> int:
    """Return enough significant digits to tell apart the distinct numbers of an array."""
    is_vector = isinstance(value, np.ndarray) and value.dtype == float and value.ndim == 1
    numbers = set(np.asarray(value).tolist()) if is_vector else set()
    return next(
        (n for n in range(4, 17) if len({f"{x:.{n}g}" for x in numbers}) == len(numbers)), 4
    )


def require_numbers(result: Any, shape: tuple[int, ...], requirement: str) -> Floats:
    """Return `result` as finite numbers of this shape, or fail with the sentence `requirement`."""
    try:
        numbers = np.asarray(result, dtype=np.float64)
    except TypeError, ValueError:
        numbers = None
    if numbers is None or numbers.shape != shape:
        raise UnexplainedFailure(
            "wrong shape", f"{requirement}. Yours is {describe_shape(result)}."
        )
    if not np.isfinite(numbers).all():
        raise UnexplainedFailure("not finite", f"{requirement}. Yours is {format_value(result)}.")
    return numbers


def assert_no_symptoms(observed: object, symptoms: Iterable[Symptom]) -> None:
    """Fail on the first symptom whose predicate holds."""
    for symptom in symptoms:
        if symptom.predicate(observed):
            failure_type = UnexplainedFailure if symptom.has_many_causes else CheckFailure
            raise failure_type(symptom.name, symptom.message.format(observed=observed))


def make_edge_symptom(name: str, message: str) -> Symptom:
    """Return a symptom for a `compare` on edge cases alone, whose `message` says what they test."""
    return Symptom(name, message, lambda _: True)


def make_grid_symptom(wide_index: int, narrow_index: int) -> Symptom:
    """Return a symptom for `compare`, from two cases whose y_prob differ only in their spacing."""

    def depends_on_spacing(trials: Sequence[Trial]) -> bool:
        wide, narrow = trials[wide_index], trials[narrow_index]
        return wide.is_correct and not (narrow.is_correct or is_close(narrow.actual, wide.actual))

    return Symptom(
        "a grid of thresholds",
        "Your result is right when the probabilities are far apart, but not when the same ones are "
        "close together, as happens with a fixed grid of thresholds or with rounding. Every value "
        "of y_prob needs to be tried.",
        depends_on_spacing,
    )


def _is_equal(actual: Any, expected: Any, _: Case) -> bool:
    return is_close(actual, expected)


def compare(
    gap: Gap,
    reference: Callable[..., Any],
    cases: Sequence[Case],
    mistakes: Sequence[Mistake] = (),
    *,
    also: Sequence[Mistake] = (),
    agree: Callable[[Any, Any, Case], bool] = _is_equal,
    explain: Callable[[Case, Any, Any], str] | None = None,
    raises: Mapping[type[Exception], tuple[str, str]] | None = None,
    symptoms: Sequence[Symptom] = (),
    parts: Sequence[str] = (),
    terms: Callable[..., Mapping[str, float]] | None = None,
) -> list[Any]:
    """Return the gap's results, or fail unless they agree with `reference`. Put small cases first.

    also     other correct answers; each passes, with its message as a note
    agree    whether (actual, expected, case) count as the same
    explain  a sentence on (case, actual, expected), which fills the {} in a mistake's message,
             and is the message if nothing else diagnoses the failure
    raises   a mistake's name and message for a kind of error, which suits a list of edge cases
    symptoms faults that a predicate finds in the list of `Trial`s, if no mistake matches; each
             counts as having many causes
    parts    the names of a tuple's items or a table's cells, so that feedback can name one
    terms    takes a case's values, and returns the counts of which each part is a sum or a ratio
    """
    results: list[tuple[Case, Any]] = []
    exceptions: list[tuple[Case, Exception]] = []
    correct_answers = [Mistake("", "", reference), *also]

    def is_accepted(case: Case, actual: Any) -> bool:
        return any(_is_match(agree, actual, each.implementation, case) for each in correct_answers)

    def set_failing_case(case: Case) -> None:
        gap.last_case, gap.accepts_result = case, partial(is_accepted, case)
        gap.reference = reference
        # The last cases are the largest, where values are least often equal by chance.
        gap.compared_cases = [case, *(other for other, _ in results[::-1] if other is not case)]

    for case in cases:
        try:
            results.append((case, gap(**case)))
        except CheckFailure, MemoryError:
            set_failing_case(case)
            raise
        except Exception as error:
            exceptions.append((case, error))
        if not gap.needs_diagnosis and (exceptions or not is_accepted(*results[-1])):
            raise CheckFailure("", UNDIAGNOSED_MESSAGE)

    def find_matching_answer(answers: Sequence[Mistake]) -> Mistake | None:
        matches = (
            answer
            for answer in answers
            if all(
                _is_match(agree, actual, answer.implementation, case) for case, actual in results
            )
        )
        return next(matches, None)

    accepted_answer = find_matching_answer(correct_answers)
    # A few results cannot tell mistakes apart, so if most cases raised, report the exception.
    if accepted_answer is None and len(results) > len(exceptions):
        trials = [
            Trial(
                case,
                actual,
                call_cached(reference, *case.values()),
                _is_match(agree, actual, reference, case),
            )
            for case, actual in results
        ]
        evidence = Evidence(gap.name, trials, partial(call_cached, reference), parts, terms)
        mistake = find_matching_answer(mistakes)
        diagnosis = (
            Diagnosis(mistake.name, mistake.message)
            if mistake
            else diagnose_results(evidence, [partial(_iter_symptoms, symptoms)] * (not exceptions))
        )
        if diagnosis or not exceptions:  # otherwise the exception says more
            # Prefer a counterexample on which no accepted answer has this result either.
            trial = min(evidence.failed_trials, key=lambda t: is_accepted(t.case, t.actual))
            set_failing_case(trial.case)
            gap.reference = None if mistake else reference  # a mistake says more than shared values
            # `agree` may be so tolerant that another fault matches the mistake too.
            is_explained = (
                mistake
                and not mistake.has_many_causes
                and all(_is_match(_is_equal, a, mistake.implementation, c) for c, a in results)
            )
            failure_type = CheckFailure if is_explained else UnexplainedFailure
            raise failure_type(*_describe_trial(diagnosis, trial, explain))
    for case, exception in exceptions:
        set_failing_case(case)
        for error_type, (name, message) in (raises or {}).items():
            if isinstance(exception, error_type):
                raise UnexplainedFailure(
                    name, f"{message}\n  Input: {format_case(case)}"
                ) from exception
        raise exception
    gap.notes += [accepted_answer.message] if accepted_answer and accepted_answer.message else []
    return [actual for _, actual in results]


def _iter_symptoms(symptoms: Sequence[Symptom], evidence: Evidence) -> Iterator[Diagnosis]:
    return (Diagnosis(s.name, s.message) for s in symptoms if s.predicate(evidence.trials))


def _describe_trial(
    diagnosis: Diagnosis | None, trial: Trial, explain: Callable[[Case, Any, Any], str] | None
) -> Diagnosis:
    case, actual, expected, _ = trial
    name, message = diagnosis or ("", UNDIAGNOSED_MESSAGE)
    if explain and "{}" in message and name != "wrong shape":
        return Diagnosis(name, message.replace("{}", explain(case, actual, expected)))
    if explain and not diagnosis:
        with contextlib.suppress(*COMPARISON_ERRORS):
            name, message = "requirement not met", explain(case, actual, expected)
    return Diagnosis(name, f"{message}\n{format_counterexample(case, actual, expected)}")


def format_counterexample(case: Case, actual: object, expected: object) -> str:
    digits = 4 if format_value(actual) != format_value(expected) else 10
    return (
        f"  Input:    {format_case(case)}\n"
        f"  Expected: {format_value(expected, digits)}\n"
        f"  Yours:    {format_value(actual, digits)}"
    )


def _is_match(
    agree: Callable[..., bool], actual: Any, implementation: Callable[..., Any], case: Case
) -> bool:
    try:
        return bool(agree(actual, call_cached(implementation, *case.values()), case))
    except COMPARISON_ERRORS:
        return False
