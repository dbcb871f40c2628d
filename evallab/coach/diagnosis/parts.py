"""Diagnose a dictionary, tuple or table by its parts: which are wrong, and what they hold."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from evallab.coach.diagnosis.numeric import relate_numbers
from evallab.coach.diagnosis.shapes import explain_shapes, has_wrong_shape, holds_for_all
from evallab.coach.diagnosis.trials import Diagnosis, Evidence, Trial
from evallab.coach.values import describe_shape, is_close, to_builtin
from evallab.text import join_with_and

MIN_FORMULA_VALUES = 3  # distinct values; fewer would fit some formula by chance


def diagnose_parts(evidence: Evidence) -> Iterator[Diagnosis]:
    actual = [evidence.split_parts(trial.actual) for trial in evidence.trials]
    expected = [evidence.split_parts(trial.expected) for trial in evidence.trials]
    trials_by_part = {
        name: [
            Trial(trial.case, a[name], e[name], trial.is_correct or is_close(a[name], e[name]))
            for trial, a, e in zip(evidence.trials, actual, expected, strict=True)
        ]
        for name in expected[0]
        if all(name in parts for parts in expected)
    }
    wrong_names = [
        name for name, trials in trials_by_part.items() if not all(t.is_correct for t in trials)
    ]
    if not wrong_names:
        return
    phrases = {
        name: _explain_part(evidence, name, trials_by_part[name], expected) for name in wrong_names
    }
    sentences = [f"Your {name} {phrase}." for name, phrase in phrases.items() if phrase]
    if len(sentences) > 1 and len(set(phrases.values())) == 1:
        sentences = [f"Each of {join_with_and(wrong_names)} {phrases[wrong_names[0]]}."]
    if len(wrong_names) < len(trials_by_part):
        # The other parts are not called right: a later input may still show a fault in them.
        sentences.insert(0, f"The difference is in {join_with_and(wrong_names)}.")
    if sentences:
        yield Diagnosis(f"wrong {join_with_and(wrong_names)}", " ".join(sentences))


def _explain_part(
    evidence: Evidence, name: str, trials: Sequence[Trial], expected: Sequence[Mapping[str, Any]]
) -> str:
    """Return a phrase that follows "Your NAME", or ""."""
    pairs = [(to_builtin(t.actual), to_builtin(t.expected)) for t in trials if not t.is_correct]
    misshapen = [pair for pair in pairs if has_wrong_shape(*pair)]
    if misshapen and (explanation := explain_shapes(misshapen)):
        return f"is {describe_shape(misshapen[0][0])}. {explanation.removesuffix('.')}"
    if len(trials) < 2:
        return ""
    others = {
        f"the expected {other}": [parts[other] for parts in expected]
        for other in expected[0]
        if other != name
    }
    for target, values in others.items():
        if all(map(is_close, (trial.actual for trial in trials), values, strict=True)):
            return f"is {target}"
    if relation := relate_numbers(trials, "the expected value"):
        return relation.message
    if evidence.compute_terms:
        terms = [evidence.compute_terms(*trial.case.values()) for trial in trials]
        if formula := find_formula([trial.actual for trial in trials], terms):
            return formula
    for target, values in others.items():
        retargeted = [t._replace(expected=value) for t, value in zip(trials, values, strict=True)]
        if relation := relate_numbers(retargeted, target):
            return relation.message
    for first, second in product(expected[0], repeat=2):
        if holds_for_all(
            lambda t, e, a=first, b=second: is_close(t.actual, np.multiply(e[a], e[b])),
            list(zip(trials, expected, strict=True)),
        ):
            return f"is the expected {first} times the expected {second}"
    return ""


def find_formula(values: Sequence[Any], terms: Sequence[Mapping[str, float]]) -> str:
    """Return a phrase with the shortest sum, or ratio of sums, of `terms` that gives `values`."""
    if not all(isinstance(value, int | float | np.number) for value in values):
        return ""
    observed, names = np.array(values, dtype=float), list(terms[0])
    if len(set(observed[np.isfinite(observed)])) < MIN_FORMULA_VALUES:
        return ""
    weights = sorted(product(range(3), repeat=len(names)), key=sum)[1:]
    sums = np.array(weights) @ np.array([list(each.values()) for each in terms], dtype=float).T
    texts = [
        " + ".join(
            name if w == 1 else f"2 * {name}" for w, name in zip(row, names, strict=True) if w
        )
        for row in weights
    ]
    grouped = [f"({text})" if " " in text else text for text in texts]

    def find_matches(candidates: Any) -> Any:
        return np.argwhere(np.isclose(candidates, observed, equal_nan=True).all(axis=-1))

    for (index,) in find_matches(sums):
        return f"equals {texts[index]}"
    ratios = sums[:, None] / sums
    for top, bottom in sorted(find_matches(ratios).tolist(), key=sum):
        return f"equals {grouped[top]} / {grouped[bottom]}"
    # The denominator's first term alone divides, if its parentheses are missing.
    first_terms = [index for index, row in enumerate(weights) if np.count_nonzero(row) == 1]
    for top, first, rest in find_matches(ratios[:, first_terms, None] + sums):
        formula = f"{grouped[top]} / {grouped[first_terms[first]]} + {texts[rest]}"
        return f"equals {formula}. Python divides before it adds, so a sum needs parentheses"
    return ""
