"""Sums whose rounding error is invariant to the order and the sign of the values."""

import numpy as np

from evallab.arrays import Floats

MAX_SORTED_LENGTH = 10_000  # Above this, sorting for each pair of models would dominate a run.


def sum_values(values: Floats) -> float:
    """Return the sum, adding the values of each sign in order of magnitude."""
    if len(values) > MAX_SORTED_LENGTH:
        return float(values.sum())
    positive_terms, negative_terms = np.sort(values[values > 0]), np.sort(-values[values < 0])
    return float(positive_terms.sum() - negative_terms.sum())


def sum_squares(values: Floats) -> float:
    if len(values) > MAX_SORTED_LENGTH:
        return float(np.einsum("i,i", values, values))  # BLAS would start threads for each call.
    return float(np.sort(values * values).sum())


def compute_mean(values: Floats) -> float:
    return sum_values(values) / len(values)
