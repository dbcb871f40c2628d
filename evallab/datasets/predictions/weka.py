"""Convert Weka's CSV prediction output to plain labels and probabilities."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from evallab.diagnostics import Diagnostic, Severity
from evallab.tables.table import Table

_CLASS_VALUE = re.compile(r"^(\d+):(.*)")  # the class's index from 1, and its label, as in 2:yes


def is_weka_output(table: Table) -> bool:
    return table.column_names[:4] == ["inst#", "actual", "predicted", "error"]


def remove_class_indices(labels: Sequence[object]) -> list[object]:
    return [_CLASS_VALUE.sub(r"\2", str(label)) for label in labels]


def convert_weka_output(table: Table) -> Table:
    """Remove the class indices from labels, and name each column of a distribution by its class."""
    frame = table.frame.drop(columns="error")
    cells = pd.concat([frame["actual"], frame["predicted"]]).dropna().astype("str")
    matches = (_CLASS_VALUE.match(cell) for cell in cells.unique())
    labels = {int(match[1]): match[2] for match in matches if match and match[2] != "?"}
    if not labels:
        return table
    for name in ("actual", "predicted"):
        frame[name] = frame[name].astype("str").str.replace(_CLASS_VALUE, r"\2", regex=True)
    if "distribution" in frame:
        # The header names only the first class's column. An asterisk marks the predicted class.
        start, class_names = frame.columns.get_loc("distribution"), {}
        for index, name in enumerate(frame.columns[start:], 1):
            if index > 1 and not name.startswith("unnamed "):
                break
            frame[name] = frame[name].astype("str").str.removeprefix("*")
            class_names[name] = labels.get(index, f"class {index}")
        frame = frame.rename(columns={k: v for k, v in class_names.items() if v not in frame})
    message = "Read as Weka's output: labels such as 2:yes lost their class index."
    diagnostics = (*table.diagnostics, Diagnostic("weka_output_detected", Severity.INFO, message))
    return replace(table, frame=frame, diagnostics=diagnostics)
