"""Find the columns that contain models' predictions for a continuous target."""

import re
from collections.abc import Sequence

import numpy as np

from evallab.datasets.subjects.identifiers import (
    has_identifier_name,
    is_fold_label,
    is_numeric_identifier,
)
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.parameters import format_parameter
from evallab.tables.columns import parse_numeric_column
from evallab.tables.table import Table
from evallab.text import format_items

_PREDICTION_NAME = re.compile(
    r"(?i)(?<![a-z])(pred(s|ict|icted|ictions?)?|fitted|forecast|y?hat|response|model)(?![a-z])"
)
# Columns that a tool writes beside a prediction: its limits, error, residual and provenance.
_COMPANION_NAME = re.compile(
    r"(?i)(?<![a-z])(lower|upper|lwr|upr|se|std|sd|err(or)?s?|resid(uals?)?|version|seed)(?![a-z])"
)


def detect_value_columns(table: Table, names: Sequence[str]) -> tuple[list[str], list[Diagnostic]]:
    """Return the numeric columns that are named as predictions or, if none is, all of them."""
    if named := [
        name for name in names if _PREDICTION_NAME.search(name) and _is_candidate(table, name)
    ]:
        message = f"Took as models, because they are named as predictions: {format_items(named)}."
        return named, [Diagnostic("prediction_columns_detected", Severity.INFO, message)]
    numeric_names = [name for name in names if _is_candidate(table, name)]
    if not numeric_names:
        raise LabError(
            f"No column of {table.name} contains numeric predictions. Name them with "
            f"{format_parameter('scores')}, from: {format_items(names, limit=25) or 'none left'}."
        )
    message = (
        f"Took every numeric column as a model: {format_items(numeric_names)}. If some are not "
        f"predictions, name those that are with {format_parameter('scores')}."
    )
    return numeric_names, [Diagnostic("numeric_columns_detected", Severity.WARNING, message)]


def _is_candidate(table: Table, name: str) -> bool:
    column = table.frame[name]
    if _COMPANION_NAME.search(name) or has_identifier_name(name) or is_fold_label(name, column):
        return False
    values, _ = parse_numeric_column(column, name, table.decimal_mark)
    if values is None or np.isnan(values).all():
        return False
    return not is_numeric_identifier(table, name, values[~np.isnan(values)])
