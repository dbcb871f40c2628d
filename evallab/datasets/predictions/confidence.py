"""Convert the confidence in a predicted label, as PyCaret and Weka write it, to a probability."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from evallab.arrays import Floats
from evallab.datasets.targets.labels import encode_predicted_labels
from evallab.datasets.targets.outcomes import Outcomes
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.parameters import format_parameter
from evallab.tables.table import Table

_LABEL_NAME = re.compile(r"(?i)pred|label|class|decision|y_?hat")
_SCORE_NAME = re.compile(r"(?i)score|conf|prob|certainty|^prediction$")
# With a threshold other than 0.5, the confidence in these columns can be below 0.5.
_TOOL_PAIRS = frozendict({"prediction_score": "prediction_label", "Score": "Label"})


def convert_confidence(
    table: Table, name: str, values: Floats, other_names: Sequence[str], outcomes: Outcomes
) -> tuple[Floats, list[Diagnostic]]:
    """Return the positive class's probability, given the `values` of the column `name`.

    A probability is higher in every row predicted positive than in any row predicted negative. A
    confidence is not, and becomes so when it is replaced by 1 - confidence in the negative rows.
    """
    label_names = [other for other in other_names if other != name and _LABEL_NAME.search(other)]
    minimum = 0 if _TOOL_PAIRS.get(name) in label_names else 0.5
    if not _SCORE_NAME.search(name) or ((values < minimum) | (values > 1)).any():
        return values, []
    # With several models, rf_score belongs to rf_label.
    label_names.sort(key=lambda other: -SequenceMatcher(a=name, b=other).ratio())
    for label_name in label_names:
        column = table.frame[label_name].iloc[outcomes.row_indices]
        if (labels := encode_predicted_labels(column, outcomes.encoding)) is None:
            continue
        # Constant labels or scores are separated trivially, which is no evidence of a probability.
        is_trivial = not (labels == 1).any() or np.nanmin(values) == np.nanmax(values)
        if _is_separated(values, labels) and not (is_trivial and np.nanmin(values) >= 0.5):
            break
        # The confidence 0.5 in a negative prediction must stay below the threshold 0.5.
        complement = np.where(values == 0.5, np.nextafter(0.5, 0), np.round(1 - values, 15))
        converted = np.select([labels == 1, labels == 0], [values, complement], np.nan)
        if not _is_separated(converted, labels):
            break
        if len(outcomes.encoding) > 2:
            raise LabError(
                f"{name!r} is the confidence in {label_name!r}, which with more than two labels "
                "does not determine the positive class's probability. Export one probability per "
                f"class, or evaluate the labels with {format_parameter('scores', label_name)}."
            )
        message = (
            f"{name!r} is the confidence in {label_name!r}, so it was replaced by 1 minus itself "
            f"where the prediction is {outcomes.target.negative}. If it is already the probability "
            f"of {outcomes.target.positive}, add {format_parameter('drop', label_name)}."
        )
        return converted, [Diagnostic("confidence_converted", Severity.INFO, message)]
    return values, []


def _is_separated(values: Floats, labels: Floats) -> bool:
    """Return whether one threshold on `values` gives `labels`. Rounding can produce ties."""
    is_present = ~np.isnan(values)
    positives, negatives = (values[is_present & (labels == code)] for code in (1, 0))
    return bool(positives.min(initial=np.inf) >= negatives.max(initial=-np.inf))
