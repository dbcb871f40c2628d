"""Find the column that identifies each row's subject, and group the rows by it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evallab.arrays import Floats, Integers
from evallab.datasets.subjects.identifiers import is_fold_label, is_subject_code
from evallab.datasets.subjects.similarity import (
    ReferenceSample,
    build_reference_sample,
    is_clustered_sparse_code,
    measure_similarity,
)
from evallab.datasets.targets.outcomes import Outcomes, group_outcomes
from evallab.diagnostics import Diagnostic, Severity
from evallab.parameters import format_parameter
from evallab.tables.table import Table

# A value on a larger fraction of the rows is a site, a category or a placeholder.
MAX_NAMED_GROUP_FRACTION = 1 / 5
MAX_GROUP_FRACTION = 1 / 8
STEP_TOLERANCE = 0.1  # about the sampling error of a step

type Keys = dict[str, Floats]  # by column name, one sortable value per row, NaN if missing


@dataclass(frozen=True, eq=False)
class Subjects:
    outcomes: Outcomes  # with `groups` and `group_names`, if the rows are grouped
    identifier_names: list[str]  # the columns that only their content shows to be identifiers
    diagnostics: list[Diagnostic]


def find_subjects(
    table: Table,
    outcomes: Outcomes,
    *,
    identifiers: Collection[str],
    candidates: Mapping[str, Floats | None],
    references: Mapping[str, Floats],
    allow_measurements: bool = False,
) -> Subjects:
    """Group the rows by the repeated identifier whose rows are most similar, unless grouped.

    `identifiers` are already known. `candidates` may be identifiers: each has its numbers, or None
    for text. Similarity is measured on `references` and the outcome. Each array has one value per
    row of `outcomes`. With `allow_measurements`, a subject-level measurement can group the rows.
    """
    known, diagnostics = _read_repeated_identifiers(table, outcomes, identifiers)
    if not known and not candidates:
        return Subjects(outcomes, [], diagnostics)
    sample = build_reference_sample(references, outcomes.y)
    codes, measurements = _test_candidates(table, outcomes, sample, candidates, references)
    new_names = []
    if outcomes.groups is None:
        # A subject-level measurement is as similar as the identifier, so it is tried last.
        fallback = codes or (measurements if allow_measurements else {})
        selected = _select_subject(sample, known, codes) if known else _find_best(sample, fallback)
        if selected is not None:
            outcomes, group_diagnostics = group_outcomes(table, outcomes, [selected])
            new_names = [selected] if selected in codes else []
            diagnostics += [_report_selection(selected, known, codes), *group_diagnostics]
    # If the groups do not explain an identifier's similarity, a split can divide its rows.
    for name, key in (known | codes).items():
        is_unused = name not in outcomes.group_names
        if is_unused and measure_similarity(sample, name, key, outcomes.groups).is_significant:
            diagnostics.append(_report_repeated_identifier(name))
            new_names += [name] if name in codes else []
    return Subjects(outcomes, new_names, diagnostics)


def _test_candidates(
    table: Table,
    outcomes: Outcomes,
    sample: ReferenceSample,
    candidates: Mapping[str, Floats | None],
    references: Mapping[str, Floats],
) -> tuple[Keys, Keys]:
    """Return the candidates that mark subjects: the codes, and the subject-level measurements."""
    codes, measurements = {}, {}
    is_distinct = _find_distinct_rows(references, sample.rows)
    for name, values in candidates.items():
        key = _encode_sorted(table, name, outcomes) if values is None else values
        # Exact duplicates would produce a step in every feature. They are grouped when splitting.
        distinct_key = np.where(is_distinct, key, np.nan) if name in references else key
        has_step = measure_similarity(sample, name, distinct_key, outcomes.groups).is_significant
        if not has_step and (values is None or not is_clustered_sparse_code(values, outcomes.y)):
            continue
        sizes = pd.Series(key).value_counts().to_numpy()
        if sizes[0] > MAX_GROUP_FRACTION * sizes.sum() or is_fold_label(name, table.frame[name]):
            continue
        if has_step and (values is None or is_subject_code(table, name, values)):
            codes[name] = _encode_sorted(table, name, outcomes)
        elif np.sum(sizes == 1) < sizes.sum() / 2:
            measurements[name] = key
    return codes, measurements


def _select_subject(sample: ReferenceSample, known: Keys, codes: Keys) -> str | None:
    """Return the best known identifier, unless another column has similarity that it misses."""
    best = str(_find_best(sample, known))
    groups = np.unique(known[best], return_inverse=True, equal_nan=False)[1]
    others = {
        name: key
        for name, key in (known | codes).items()
        if measure_similarity(sample, name, key, groups).is_significant
    }
    # An enclosing identifier, such as each patient's household, is preferred.
    enclosing = {n: key for n, key in others.items() if n in known and _is_nested(groups, key)}
    return _find_best(sample, enclosing or {best: known[best]} | others)


def _find_best(sample: ReferenceSample, keys: Keys) -> str | None:
    """Return the column with the largest step, and among similar steps the most values."""
    steps = {name: measure_similarity(sample, name, key).step for name, key in keys.items()}
    names = [name for name in keys if steps[name] >= max(steps.values()) - STEP_TOLERANCE]
    return max(names, key=lambda name: len(pd.unique(keys[name])), default=None)


def _read_repeated_identifiers(
    table: Table, outcomes: Outcomes, names: Collection[str]
) -> tuple[Keys, list[Diagnostic]]:
    keys = {}
    diagnostics = []
    for name in names:
        column = table.frame[name].iloc[outcomes.row_indices]
        if column.dropna().is_unique or is_fold_label(name, column):
            continue
        key = _encode_sorted(table, name, outcomes)
        sizes = pd.Series(key).value_counts().to_numpy()
        is_dominated = sizes[0] > max(10, MAX_NAMED_GROUP_FRACTION * sizes.sum())
        if is_dominated and outcomes.groups is None:
            diagnostics.append(_report_repeated_identifier(name))
        elif not is_dominated and sizes[0] > 1:
            keys[name] = key
    return keys, diagnostics


def _encode_sorted(table: Table, name: str, outcomes: Outcomes) -> Floats:
    codes = pd.factorize(table.read_text(name).iloc[outcomes.row_indices], sort=True)[0]
    return np.asarray(np.where(codes < 0, np.nan, codes))


def _find_distinct_rows(columns: Mapping[str, Floats], rows: Integers) -> NDArray[np.bool_]:
    """Mark the first occurrence among `rows` of each combination of values."""
    is_distinct = np.zeros(max(map(len, columns.values()), default=0), dtype=bool)
    if columns:
        frame = pd.DataFrame({name: values[rows] for name, values in columns.items()})
        is_distinct[rows] = ~pd.util.hash_pandas_object(frame, index=False).duplicated()
    return is_distinct


def _is_nested(groups: Integers, key: Floats) -> bool:
    return bool(pd.Series(key).groupby(groups).nunique().max() == 1)


def _report_selection(name: str, known: Keys, codes: Keys) -> Diagnostic:
    parameter = format_parameter("groups")
    if name in known:
        message = f"The identifier {name!r} repeats, so it was used as {parameter}."
    else:
        message = (
            f"Rows with the same {name!r} resemble each other as one subject's rows do, so it was "
            f"used as {parameter}{'' if name in codes else ', and remains a feature'}. If it "
            f"does not identify a subject, name it with {format_parameter('keep')}."
        )
    return Diagnostic("groups_inferred", Severity.INFO, message)


def _report_repeated_identifier(name: str) -> Diagnostic:
    message = (
        f"The identifier {name!r} repeats. If its rows belong together, as one patient's visits "
        f"do, name it with {format_parameter('groups')}; otherwise the results may look too good."
    )
    return Diagnostic("repeated_identifier", Severity.WARNING, message)
