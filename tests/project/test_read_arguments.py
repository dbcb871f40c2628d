"""Per-row Python arguments are aligned, or refused with the parameter's name."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from reading import get_scores
from scipy.sparse import csr_array

from evallab.datasets.arguments import validate_row_alignment
from evallab.datasets.predictions.from_arrays import convert_predictions

VALID = {
    "y_true": [1, 0, 1, 0],
    "scores['a']": [0.9, 0.2, 0.6, 0.4],
    "scores['b']": [0.8, 0.3, 0.4, 0.5],
    "groups": ["p", "p", "q", "r"],
    "by['sex']": ["f", "m", "m", "f"],
}


def convert_arguments(changes):
    y_true, a, b, groups, sex = (VALID | changes).values()
    return convert_predictions(y_true, {"a": a, "b": b}, groups=groups, by={"sex": sex})


@pytest.mark.parametrize(("first", "second"), list(combinations(VALID, 2)))
@pytest.mark.parametrize("container", [pd.Series, pd.DataFrame])
def test_permuted_indexes_are_refused_for_every_pair(first, second, container):
    changes = {first: container(VALID[first]), second: pd.Series(VALID[second])[::-1]}
    with pytest.raises(ValueError, match=re.escape(f"{second} and {first} have the same index")):
        convert_arguments(changes)


def test_permuted_indexes_are_refused_beside_an_unrelated_index():
    arguments = {"X": pd.DataFrame(np.eye(3), index=list("abc")), "y": pd.Series([0, 1, 1])}
    assert [item.code for item in validate_row_alignment(arguments)] == ["index_mismatch"]
    with pytest.raises(ValueError, match="groups and y have the same index"):
        validate_row_alignment(arguments | {"groups": arguments["y"][::-1]})


@pytest.mark.parametrize("name", VALID)
@pytest.mark.parametrize(
    "value",
    [
        3,
        "abcd",
        {1, 2, 3, 4},
        dict.fromkeys(range(4), 1),
        iter(range(4)),
        [1, 0, 1],
        [[1], [0, 1], [1], [0]],
        [{}, {}, {}, {}],
        np.ones((4, 2)),
        np.ones((4, 1, 1)),
        np.ones(4) * 1j,
        np.zeros(4, dtype="i4,i4"),
        csr_array(np.ones((4, 1))),
    ],
    ids=lambda value: type(value).__name__,
)
def test_malformed_argument_is_named(name, value):
    with pytest.raises(ValueError, match=re.escape(name)):
        convert_arguments({name: value})


@pytest.mark.parametrize(
    "scores",
    [{1: [0.9, 0.2], "1": [0.8, 0.3]}, pd.DataFrame([[0.9, 0.8], [0.2, 0.3]], columns=["1", "1"])],
)
def test_duplicate_model_names_are_refused(scores):
    with pytest.raises(ValueError, match="scores has two entries named '1'"):
        convert_predictions([1, 0], scores)


def test_groups_and_subgroups_follow_dropped_rows():
    identifiers = [2**60, None, 2**60 + 1, 2**60 + 1]
    data = convert_arguments({"scores['a']": [0.9, 0.2, None, 0.4], "groups": identifiers})
    assert data.groups.tolist() == [0, 2, 1]
    assert data.other_columns["sex"].tolist() == ["f", "m", "f"]


def test_bytes_labels_are_decoded():
    data = convert_predictions(np.array([b"yes", b"no"]), {"m": [0.7, 0.2]})
    assert data.y_true.tolist() == [1, 0]


def test_polars_frames_and_series_are_accepted():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame(
        {
            "y": ["yes", "no", None, "no"],
            "a": [0.9, 0.2, 0.6, 0.4],
            "id": [2**60, 2**60 + 1, 1, None],
        }
    )
    data = convert_predictions(frame["y"], frame[["a"]], groups=frame["id"], by=frame[["y"]])
    assert (data.y_true.tolist(), get_scores(data)) == ([1, 0, 0], {"a": [0.9, 0.2, 0.4]})
    assert data.groups.tolist() == [0, 1, 2]
