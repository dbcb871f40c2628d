"""Find the test rows that repeat a training row or a training subject."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evallab.datasets.dataset import Dataset
from evallab.datasets.groups import encode_groups
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.parameters import format_parameter
from evallab.tables.cells import normalize_text
from evallab.text import format_count, format_items

MAX_COPY_COUNT = 4  # a pattern on more training rows is one that many subjects share
MAX_OVERLAP_SHARE = 0.1  # a test table that overlaps more is not another population


def remove_overlap(train: Dataset, test: Dataset) -> Dataset:
    """Return `test` without the rows that overlap `train`. Raise LabError if many do."""
    is_copy, is_shared = find_copied_rows(train, test), find_shared_subjects(train, test)
    is_overlap, diagnostics = is_copy | is_shared, list(test.diagnostics)
    if is_overlap.any():
        causes = {
            "the same values as a training row": is_copy.sum(),
            f"a {format_items(test.group_names)} that the training rows have": is_shared.sum(),
        }
        counts = " and ".join(f"{count:,} with {text}" for text, count in causes.items() if count)
        message = (
            f"{test.name} overlaps the training rows: of its {format_count(len(test.y), 'row')}, "
            f"{counts}."
        )
        if is_overlap.mean() > MAX_OVERLAP_SHARE:
            hint = " If identifiers restart at each site, prefix them with the site."
            raise LabError(
                f"{message} Scores on training rows are too high: remove them from one "
                f"table.{'' if is_copy.any() else hint}"
            )
        message += " They were left out, because scores on training rows are too high."
        diagnostics.append(Diagnostic("overlap_removed", Severity.WARNING, message))
    message = (
        f"Tested on {np.sum(~is_overlap):,} rows of {test.name}. Everything was fitted or chosen "
        f"on the {len(train.y):,} rows of {train.name}."
    )
    diagnostics.append(Diagnostic("external_test", Severity.INFO, message))
    test = test.select_rows(np.flatnonzero(~is_overlap))
    for name, count in _count_shared_identifiers(train, test).items():
        message = (
            f"{test.name} shares the identifier {name!r} with the training rows in "
            f"{format_count(count, 'row')}. If those are the same subjects, the results are "
            f"too good: name the column with {format_parameter('groups')}."
        )
        diagnostics.append(Diagnostic("shared_identifiers", Severity.WARNING, message))
    return replace(test, diagnostics=tuple(diagnostics))


def find_copied_rows(train: Dataset, test: Dataset) -> NDArray[np.bool_]:
    """Mark the test rows that equal a training row, unless chance explains their number."""
    train_hashes, test_hashes = (
        pd.util.hash_pandas_object(pd.DataFrame(np.column_stack([rows.X, rows.y])), index=False)
        for rows in (train, test)
    )
    frequencies = train_hashes.value_counts()
    match_counts = test_hashes.map(frequencies).fillna(0).to_numpy()
    # Good-Turing: a new row matches a pattern seen once with probability 2 * N_2 / N.
    expected = len(test.y) * 2 * np.sum(frequencies == 2) / len(train.y)
    if np.sum(match_counts == 1) <= 2 * expected + 3 * math.sqrt(expected):
        return np.zeros(len(test.y), dtype=bool)
    return np.asarray((match_counts >= 1) & (match_counts <= MAX_COPY_COUNT))


def find_shared_subjects(train: Dataset, test: Dataset) -> NDArray[np.bool_]:
    """Mark the test rows whose values in the group columns also occur in `train`."""
    if not (train.group_names and test.group_names):
        return np.zeros(len(test.y), dtype=bool)
    columns = {
        name: pd.concat([rows.other_columns[name].astype(object) for rows in (train, test)])
        for name in test.group_names
    }
    training_codes, test_codes = np.split(encode_groups(columns)[0], [len(train.y)])
    return np.isin(test_codes, training_codes)


def _count_shared_identifiers(train: Dataset, test: Dataset) -> dict[str, int]:
    """Count the test rows with a training row's value, for each identifier that does not group.

    Numbers from 0 or 1 are skipped, because a row number restarts in every table.
    """
    counts = {}
    for name in train.schema.identifier_names if train.schema else ():
        if name in train.group_names or name not in test.other_columns:
            continue
        known, values = (
            rows.other_columns[name].dropna().map(normalize_text) for rows in (train, test)
        )
        numbers = pd.to_numeric(known, errors="coerce")
        is_row_number = numbers.notna().all() and numbers.min() <= 1
        if not is_row_number and (count := int(values.isin(known).sum())):
            counts[name] = count
    return counts
