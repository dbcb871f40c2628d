"""Assign labels to the positive and negative classes, and encode them as 1 and 0."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evallab.arrays import Floats
from evallab.datasets.dataset import LabelEncoding
from evallab.errors import LabError
from evallab.parameters import format_parameter
from evallab.tables.cells import FULL_STOPS, FactorizedColumn, factorize_column, normalize_key
from evallab.text import format_items

BOOLEAN_LABELS = frozendict({"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0})


def build_label_encoding(
    labels: FactorizedColumn,
    column_name: str,
    positive: Sequence[object],
    negative: Sequence[object],
    usage_hint: str,
) -> dict[str, float]:
    """Return the class of each label. Only BOOLEAN_LABELS have a default class.

    `usage_hint` tells the user, in an error message, how to specify the classes.
    """
    if not labels.keys:
        raise LabError(f"Column {column_name!r} is empty, so there is no outcome to evaluate.")
    if len(labels.keys) == 1:
        raise LabError(
            f"Column {column_name!r} contains one class only: {labels.format_counts()}. "
            "Evaluation needs rows of both classes."
        )

    def create_error(cause: str) -> LabError:
        return LabError(f"{cause}\nThe labels in {column_name!r} are {labels.format_counts()}.")

    encoding: dict[str, float] = {}
    for code, parameter, class_labels in ((1.0, "positive", positive), (0.0, "negative", negative)):
        for label in class_labels:
            key = find_label_key(labels.keys, label)
            if key is None:
                raise create_error(
                    f"No row has the label {str(label)!r}, "
                    f"which {format_parameter(parameter)} names."
                )
            if encoding.setdefault(key, code) != code:
                raise create_error(
                    f"The label {str(label)!r} cannot be both positive and negative."
                )

    unassigned = [key for key in labels.keys if key not in encoding]
    if not encoding:
        if not BOOLEAN_LABELS.keys() >= set(unassigned):
            raise create_error(f"Specify which class is positive, with {usage_hint}.")
        encoding = {key: BOOLEAN_LABELS[key] for key in unassigned}
    elif positive and negative:
        encoding |= dict.fromkeys(unassigned, np.nan)
    elif len(unassigned) > 1:
        raise create_error(f"More than one label is left for the other class. Use {usage_hint}.")
    else:
        encoding |= dict.fromkeys(unassigned, 0.0 if positive else 1.0)
    if not {0.0, 1.0} <= set(encoding.values()):
        raise create_error("Every label falls in one class, and evaluation needs rows of both.")
    return encoding


def format_class_name(labels: FactorizedColumn, encoding: LabelEncoding, code: int) -> str:
    pairs = zip(labels.keys, labels.names, strict=True)
    return format_items([name for key, name in pairs if encoding[key] == code], quote=False)


def build_synonyms(encoding: LabelEncoding) -> LabelEncoding:
    """If the target is yes/no, a model may use 1/0 or true/false for the same classes."""
    codes = {BOOLEAN_LABELS[key]: code for key, code in encoding.items() if key in BOOLEAN_LABELS}
    return {key: codes[value] for key, value in BOOLEAN_LABELS.items() if value in codes}


def encode_predicted_labels(column: pd.Series, encoding: LabelEncoding) -> Floats | None:
    """Encode a column like the target, or return None if it does not contain labels."""
    candidates: tuple[LabelEncoding, ...] = (encoding, build_synonyms(encoding), BOOLEAN_LABELS)
    for rows in (column.iloc[:200], column):  # the prefix rejects most columns without a full pass
        labels = factorize_column(rows)
        keys = set(labels.keys)
        selected = next((mapping for mapping in candidates if mapping.keys() >= keys), None)
        if selected is None:
            return None
    return labels.map_to_rows([selected[key] for key in labels.keys]) if selected and keys else None


def find_label_key(keys: list[str], label: object) -> str | None:
    """Return the key equal to `label`, or else a Boolean synonym of it, such as "true" for 1."""
    label_key = normalize_key(label)
    if label_key in keys:
        return label_key
    label_key = label_key.rstrip(FULL_STOPS)
    if matches := [key for key in keys if key.rstrip(FULL_STOPS) == label_key]:
        return matches[0]
    value = BOOLEAN_LABELS.get(label_key, -1)
    return next((key for key in keys if BOOLEAN_LABELS.get(key) == value), None)
