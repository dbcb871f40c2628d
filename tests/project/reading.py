"""Helpers that the test_read_* modules share."""

import pandas as pd

from evallab.tables.files import read_table


def get_codes(result, severity=None):
    return [item.code for item in result.diagnostics if severity in (None, item.severity)]


def get_messages(result, code):
    return [item.message for item in result.diagnostics if item.code == code]


def get_scores(predictions):
    return {name: output.values.tolist() for name, output in predictions.outputs.items()}


def write_and_read(directory, columns, target="y", name="table.csv"):
    """Return the Table that a CSV file of `columns` gives."""
    pd.DataFrame(columns).to_csv(directory / name, index=False)
    return read_table(directory / name, target=target)
