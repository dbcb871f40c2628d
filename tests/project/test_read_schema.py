"""A second table is encoded with the training table's column types and categories."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from reading import get_messages, write_and_read

from evallab.datasets.building import build_dataset
from evallab.datasets.second_table import apply_schema, build_test_dataset
from evallab.errors import LabError

TRAINING = {
    "patient_id": ["007", "007", "7", "8"],
    "ward": ["a", "b", "c", "b"],
    "weight": ["70 kg", "80 kg", "65 kg", "90 kg"],
    "seen": ["25/03/2024", "02/01/2024", "03/01/2024", "04/01/2024"],
    "y": ["ill", "well", None, "ill"],
}
OTHER = {
    "SEEN": ["02/01/2024", "03/01/2024", None],
    "weight": ["70", "70", "?"],
    "ward": ["C.", "z", "z"],
    "extra": [1, 2, 3],
}


@pytest.fixture
def training(tmp_path):
    return build_dataset(write_and_read(tmp_path, TRAINING), target="y", positive=["ill"])


def test_schema_reproduces_the_training_features(tmp_path, training):
    schema = pickle.loads(pickle.dumps(training.schema))
    X, _ = apply_schema(schema, write_and_read(tmp_path, TRAINING))
    assert_array_equal(X[training.row_indices], training.X)


def test_table_without_outcome_is_encoded_and_unseen_categories_are_counted(tmp_path, training):
    X, diagnostics = apply_schema(training.schema, write_and_read(tmp_path, OTHER))
    assert_array_equal(X, [[2, 70, 19724], [np.nan, 70, 19725], [np.nan] * 3])
    assert [item.code for item in diagnostics] == ["unseen_categories"]
    assert "'ward' has 2 rows" in diagnostics[0].message


@pytest.mark.parametrize("name", ["SEEN", "weight", "ward"])
def test_empty_column_is_missing_values(tmp_path, training, name):
    X, _ = apply_schema(training.schema, write_and_read(tmp_path, OTHER | {name: [None] * 3}))
    assert np.isnan(X[:, training.feature_names.index(name.lower())]).all()


def encode_second_table(directory, training_cells, cells):
    """Return the column "x" of the training table and of a second table, as features."""
    columns = {"x": training_cells, "y": np.arange(len(training_cells)) % 2}
    training = build_dataset(write_and_read(directory, columns), target="y")
    X, diagnostics = apply_schema(training.schema, write_and_read(directory, {"x": cells, "y": 1}))
    assert diagnostics == []
    return training.X[:, 0], X[:, 0]


@pytest.mark.parametrize(
    ("training_years", "years"),
    [
        (["31", "45", "68", "80", "99", "04"], ["45", "68"]),
        (["1931", "1945", "1968", "1980", "2004", "9999"], ["45", "68"]),
        (["31", "45", "68"], ["45", "68", "99"]),
    ],
)
def test_two_digit_years_get_the_training_centuries(tmp_path, training_years, years):
    cells = ([f"3/25/{year}" for year in each] for each in (training_years, years))
    expected, actual = encode_second_table(tmp_path, *cells)
    assert actual[:2].tolist() == expected[1:3].tolist()
    assert (np.diff(actual) > 0).all()


def test_categories_that_look_like_numbers_keep_their_codes(tmp_path):
    training_cells = ["01", "250.10", "250.1", "V58", "E11", "V58", "E11"] * 3
    expected, actual = encode_second_table(tmp_path, training_cells, training_cells[:3])
    assert actual.tolist() == expected[:3].tolist()


def test_test_dataset_has_the_training_classes_and_groups(tmp_path, training):
    columns = OTHER | {"y": ["Well", "ill", "ill"], "Patient_ID": ["01", "1", "1"]}
    test = build_test_dataset(training, write_and_read(tmp_path, columns, name="site.csv"))
    assert (test.name, test.y.tolist(), test.groups.tolist()) == ("site.csv", [0, 1, 1], [0, 1, 1])
    assert test.other_columns["patient_id"].tolist() == ["01", "1", "1"]
    assert get_messages(test, "unseen_categories")[0].startswith("site.csv: ")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ward": None, "weight": None}, "lacks columns of the training table: 'ward', 'weight'"),
        ({"y": None}, "lacks columns of the training table: 'y'"),
        ({"y": ["ill", "well", "dead"]}, "label 'dead'"),
        ({"y": ["ill"] * 3}, "needs rows of both"),
        ({"weight": ["heavy", "light", "heavy"]}, "'weight' is numeric in the training table"),
        ({"weight": ["150 lb", "160 lb", "170 lb"]}, "is kg in the training table and lb"),
    ],
)
def test_incompatible_table_raises(tmp_path, training, changes, message):
    columns = OTHER | {"y": ["well", "ill", "ill"]} | changes
    table = write_and_read(tmp_path, {name: cells for name, cells in columns.items() if cells})
    with pytest.raises(LabError, match=message):
        build_test_dataset(training, table)


def test_other_columns_follow_the_rows(training):
    expected = pd.DataFrame(TRAINING).iloc[[3, 0]].reset_index(drop=True)
    pd.testing.assert_frame_equal(training.select_rows(np.array([2, 0])).other_columns, expected)
