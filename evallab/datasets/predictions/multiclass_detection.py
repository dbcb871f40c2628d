"""Find the multiclass models in a table: a column of probabilities per class, or of labels."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from evallab.arrays import Floats
from evallab.datasets.predictions.class_names import ClassGroup, group_class_columns
from evallab.datasets.predictions.multiclass import (
    MAX_SUM_TOLERANCE,
    ClassOutput,
    get_sum_tolerance,
    match_labels,
    read_predicted_labels,
)
from evallab.datasets.targets.outcomes import Outcomes
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.parameters import format_parameter
from evallab.tables.columns import parse_numeric_column
from evallab.tables.table import Table
from evallab.text import format_items

MIN_DETECTED_LABEL_SHARE = 0.95  # of a column's values, which must be labels of the target


@dataclass(frozen=True, eq=False)
class ClassModels:
    outputs: dict[str, ClassOutput]
    column_names: list[str]
    diagnostics: list[Diagnostic]


def find_missing_columns(
    table: Table, names: Sequence[str], keys: list[str], *, allow_zeros: bool
) -> list[str] | None:
    """Return the `keys` that the most complete model has no column for, or None for no model.

    With two keys, a model counts only if the columns of further classes complete its sum.
    """
    if len(keys) > 2:
        groups = _find_probability_groups(table, names, keys)
        return [key for key in keys if key not in groups[0].columns] if groups else None
    with contextlib.suppress(LabError):  # `detect_score_columns` reports an unparsable column
        groups = _find_probability_groups(table, names, keys)
        for group in groups:
            columns, is_complete = _find_unobserved_classes(
                table, names, groups, group, allow_zeros
            )
            if columns and is_complete:
                return []
    return None


def expand_model_names(
    table: Table, scores: Sequence[str], names: Sequence[str], outcomes: Outcomes
) -> list[str]:
    """Replace each model's name in `scores` by its class columns, which are among `names`."""
    groups = group_class_columns(names, outcomes.encoding)
    expanded = []
    for score in scores:
        members = [
            name
            for group in groups
            if score in (group.model_name, group.prefix, group.full_name)
            for name in names
            if name in group.columns.values()
            or (group.affix and _find_owner(name, groups) is group)
        ]
        expanded += [score] if table.find_column(score) or not members else members
    return expanded


def read_class_models(
    table: Table, names: Sequence[str], outcomes: Outcomes, *, is_selection: bool, allow_zeros: bool
) -> ClassModels:
    """Return the models among the columns `names`. With `is_selection`, each must be used.

    With `allow_zeros`, a column of values near 0 can be that of a class without rows.
    """
    groups = _find_probability_groups(table, names, outcomes.encoding)
    grouped_names = {name for group in groups for name in group.columns.values()}
    taken_names = [group.model_name for group in groups]
    taken_names += [name for name in names if name not in grouped_names]
    outputs: dict[str, ClassOutput] = {}
    used_names: list[str] = []
    diagnostics = []
    for group in groups:
        model = group.model_name if taken_names.count(group.model_name) == 1 else group.full_name
        columns = _match_classes(group, model, outcomes)
        columns |= _find_unobserved_classes(table, names, groups, group, allow_zeros)[0]
        outputs[model], model_diagnostics = _read_probabilities(table, columns, model, outcomes)
        used_names += columns.values()
        diagnostics += model_diagnostics
    if is_selection or not groups:
        for name in [name for name in names if name not in used_names]:
            column = table.frame[name].iloc[outcomes.row_indices]
            labels = (
                read_predicted_labels(column, name, outcomes)
                if is_selection
                else match_labels(column, outcomes, MIN_DETECTED_LABEL_SHARE)
            )
            if labels is not None:
                outputs[name] = labels
                used_names.append(name)
    if not outputs:
        example = outcomes.target.classes[0]
        raise LabError(
            f"{table.name} has neither predicted labels nor a probability column, from 0 to 1, for "
            f"each class. Name such columns after the classes, as in {example!r} or "
            f"{f'prob_{example}'!r}. Its other columns are "
            f"{format_items(names, limit=25) or 'none'}."
        )
    if not groups and not is_selection:  # a feature can have the same values as the target
        message = f"Took as models, because they hold predicted labels: {format_items(used_names)}."
        diagnostics.append(Diagnostic("label_columns_detected", Severity.WARNING, message))
    return ClassModels(outputs, used_names, diagnostics)


def _find_probability_groups(
    table: Table, names: Sequence[str], keys: Collection[str]
) -> list[ClassGroup]:
    return [
        group
        for group in group_class_columns(names, set(keys))
        # One valid column suffices, so that an error in the others is reported and not skipped.
        if any(_parse_probabilities(table, name) is not None for name in group.columns.values())
        and (len(group.columns) == len(keys) or not _has_excess_sum(table, group))
    ]


def _has_excess_sum(table: Table, group: ClassGroup) -> bool:
    """Return whether a row's sum is above 1, so that no further column could complete `group`."""
    numbers = table.frame[list(group.columns.values())].select_dtypes("number")
    return bool((numbers.sum(axis="columns") > 1 + MAX_SUM_TOLERANCE).any())


def _parse_probabilities(table: Table, name: str) -> Floats | None:
    """Return None unless the column is numeric, with no value outside 0 to 1."""
    values, _ = parse_numeric_column(table.frame[name], name, table.decimal_mark)
    return None if values is None or ((values < 0) | (values > 1)).any() else values


def _find_owner(name: str, groups: Sequence[ClassGroup]) -> ClassGroup | None:
    """Return the group that has the column, or else the one with the longest matching affix."""
    return max(
        (group for group in groups if group.extract_label(name)),
        key=lambda group: (name in group.columns.values(), len(group.affix)),
        default=None,
    )


def _find_unobserved_classes(
    table: Table,
    names: Sequence[str],
    groups: Sequence[ClassGroup],
    group: ClassGroup,
    allow_zeros: bool,
) -> tuple[dict[str, str], bool]:
    """Return, by label, the further columns of `group`: those of classes that have no rows.

    Such a column is named like the others, and supplies probability that their sum lacks. Also
    return whether every row then sums to 1.
    """
    own_names = list(group.columns.values())
    candidates = [n for n in names if n not in own_names and _find_owner(n, groups) is group]
    if not candidates:
        return {}, False
    columns = [values for n in own_names if (values := _parse_probabilities(table, n)) is not None]
    remainder, tolerance = 1 - np.sum(columns, axis=0), get_sum_tolerance(columns)
    if len(columns) < len(own_names) or (remainder < -tolerance).any():
        return {}, False
    found = {}
    for name in candidates:
        if not allow_zeros and not (remainder > tolerance).any():
            break
        values = _parse_probabilities(table, name)
        if values is None or np.isnan(values).all():
            continue
        if not (values > remainder + tolerance).any():
            found[group.extract_label(name)] = name
            remainder -= values
    return found, not (remainder > tolerance).any()


def _match_classes(group: ClassGroup, model: str, outcomes: Outcomes) -> dict[str, str]:
    """Return the column of each of the target's classes, or raise LabError."""
    classes = dict(zip(outcomes.encoding, outcomes.target.classes, strict=True))
    if missing := [label for key, label in classes.items() if key not in group.columns]:
        raise LabError(
            f"The model {model!r} has no probability column for {format_items(missing)}. Its "
            f"columns are {format_items(list(group.columns.values()))}. Add the column or correct "
            f"the label; if these columns are no model, name them with {format_parameter('drop')}."
        )
    return {label: group.columns[key] for key, label in classes.items()}


def _read_probabilities(
    table: Table, columns: dict[str, str], model: str, outcomes: Outcomes
) -> tuple[dict[str, Floats], list[Diagnostic]]:
    """Return a model's probabilities by label, given its `columns` by label."""
    probabilities, diagnostics, rows = {}, [], outcomes.row_indices
    for label, name in columns.items():
        values, column_diagnostics = parse_numeric_column(
            table.frame[name], name, table.decimal_mark, is_required=True
        )
        if values is None or np.isnan(values).all():
            raise LabError(f"Column {name!r} contains no numbers, so it is not a probability.")
        probabilities[label] = values if len(values) == len(rows) else values[rows]
        diagnostics += column_diagnostics
    message = (
        f"By name, {format_items(list(columns.values()), limit=6)} are the class probabilities of "
        f"{model!r}."
    )
    return probabilities, [
        *diagnostics,
        Diagnostic("class_columns_matched", Severity.INFO, message),
    ]
