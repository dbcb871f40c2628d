"""Identifiers are recognised by content and read as text, and no real feature is lost."""

import numpy as np
import pandas as pd
import pytest
from reading import get_codes, write_and_read
from sklearn.datasets import load_diabetes, load_digits

from evallab.datasets.building import build_dataset
from evallab.datasets.predictions.from_table import build_prediction_set
from evallab.diagnostics import Severity
from evallab.modeling.grouping import assign_groups
from evallab.tables.frames import convert_frame

CODES = np.random.default_rng(0).permutation(900_000)[:120] + 100_000
ID_FORMATS = {
    "random": lambda i: CODES[i],
    "serial": lambda i: i + 1,
    "text": lambda i: f"K{CODES[i]}",
    "long": lambda i: str(202401010000000000 + i),
    "longer than int64": lambda i: str(10**24 + int(i)),
    "dotted": lambda i: f"{i // 20 + 1}.{i % 20 + 1}",
}


def simulate_visits(subject_count=80, correlation=0.8, seed=0):
    """Return each row's subject, and shuffled rows whose features do not predict the outcome."""
    rng = np.random.default_rng(seed)
    subject = rng.permutation(
        np.repeat(np.arange(subject_count), rng.integers(2, 9, subject_count))
    )
    stable, noise = rng.normal(size=(subject_count, 4))[subject], rng.normal(size=(len(subject), 4))
    labs = (np.sqrt(correlation) * stable + np.sqrt(1 - correlation) * noise).round(2)
    frame = pd.DataFrame(labs).add_prefix("lab")
    frame["age"] = rng.integers(30, 80, subject_count)[subject]
    frame["weight"] = rng.normal(75, 12, subject_count).round(2)[subject]
    return subject, frame.assign(y=rng.integers(2, size=subject_count)[subject])


def assert_same_partition(actual, expected):
    assert pd.factorize(actual)[0].tolist() == pd.factorize(np.asarray(expected))[0].tolist()


@pytest.mark.parametrize("id_format", ID_FORMATS)
@pytest.mark.parametrize("name", ["PTID", "v7", "patient_id"])
def test_identifier_is_found_under_any_header(tmp_path, name, id_format):
    subject, frame = simulate_visits()
    table = write_and_read(tmp_path, frame.assign(**{name: [*map(ID_FORMATS[id_format], subject)]}))
    data = build_dataset(table, target="y")
    assert data.feature_names == tuple(frame.columns[:-1])
    assert data.group_names == data.schema.identifier_names == (name,)
    assert_same_partition(data.groups, subject)
    assert get_codes(data, Severity.WARNING) == []


def test_identifier_is_found_when_only_the_outcome_repeats():
    subject, frame = simulate_visits(120, correlation=0)
    frame = frame.drop(columns=["age", "weight"]).assign(v7=CODES[subject])
    assert_same_partition(build_dataset(convert_frame(frame, "t"), target="y").groups, subject)


def test_few_subjects_with_correlated_outcomes_are_grouped_but_a_price_is_not():
    rng, subject = np.random.default_rng(0), np.arange(400) // 10
    frame = pd.DataFrame({"x": rng.normal(size=400), "v7": np.sort(CODES[:40])[subject]})
    for risk, expected in ((rng.normal(size=40), ("v7",)), (np.linspace(-2, 2, 40), ())):
        table = convert_frame(frame.assign(y=rng.normal(risk[subject]) > 0), "t")
        assert build_dataset(table, target="y").group_names == expected


def test_long_identifier_with_a_blank_stays_exact(tmp_path):
    subject, frame = simulate_visits()
    identifiers = [None, *map(ID_FORMATS["long"], subject[1:])]
    table = write_and_read(tmp_path, frame.assign(v7=identifiers))
    for options in ({}, {"groups": "v7"}):
        assert_same_partition(
            build_dataset(table, target="y", **options).groups, [-1, *subject[1:]]
        )


def test_subject_level_measurement_groups_the_rows_and_remains_a_feature():
    subject, frame = simulate_visits()
    data = build_dataset(convert_frame(frame, "t"), target="y")
    assert (data.group_names, data.feature_names) == (("weight",), tuple(frame.columns[:-1]))
    assert pd.Series(data.groups).groupby(subject).nunique().max() == 1


def test_keep_overrides_identifier_detection():
    subject, frame = simulate_visits()
    table = convert_frame(frame.drop(columns=["weight", "age"]).assign(v7=CODES[subject]), "t")
    data = build_dataset(table, target="y", keep=["v7"])
    assert (data.groups, data.feature_names[-1]) == (None, "v7")


def test_subject_is_preferred_to_a_batch_and_a_fold():
    subject, frame = simulate_visits()
    batch = np.arange(len(frame)) % 25
    frame = frame.assign(batch_id=batch, id=[f"Fold{i}" for i in batch], v7=CODES[subject])
    assert build_dataset(convert_frame(frame, "t"), target="y").group_names == ("v7",)


def test_household_is_preferred_if_its_members_are_alike():
    household, frame = simulate_visits(120)
    frame = frame.assign(household_id=household, person_id=2 * household + frame.index % 2)
    assert build_dataset(convert_frame(frame, "t"), target="y").group_names == ("household_id",)


def test_identifier_that_spans_the_given_groups_is_dropped_with_warning():
    subject, frame = simulate_visits()
    frame = frame.assign(v7=CODES[subject], ward=np.arange(len(frame)) % 30)
    data = build_dataset(convert_frame(frame, "t"), target="y", groups="ward")
    assert "v7" not in data.feature_names
    assert get_codes(data, Severity.WARNING) == ["repeated_identifier"]


def simulate_measurements():
    rng = np.random.default_rng(0)
    age, town = rng.integers(18, 95, 3000), rng.integers(80, size=3000)
    risk = (age - 55) / 10 + rng.normal(0, 0.5, 80)[town]
    columns = {
        "age": age,
        "birth_year": 2020 - age,
        "income": 1000 * rng.poisson(age),
        "platelets": rng.normal(250, 60, 3000).round(),
        "town": [f"town {i}" for i in town],
    }
    return pd.DataFrame(columns), rng.logistic(risk) > 0


def load_oversampled_diabetes():
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    return pd.concat([X] * 3), pd.concat([y > 140] * 3)


def load_even_digits():
    X, y = load_digits(return_X_y=True, as_frame=True)
    return X.loc[:, X.std() > 0], y % 2


@pytest.mark.parametrize(
    "load", [simulate_measurements, load_oversampled_diabetes, load_even_digits]
)
def test_repeated_measurements_remain_features(load):
    X, y = load()
    data = build_dataset(convert_frame(X.assign(y=np.asarray(y)), "t"), target="y")
    assert (data.feature_names, data.groups) == (tuple(X.columns), None)


def test_several_group_columns_make_one_key(tmp_path):
    columns = {"centre": list("aabbab"), "n": ["1.1", "1.10", "1.1", "1.1", "1.1", None]}
    table = write_and_read(tmp_path, columns | {"p": np.arange(1, 7) / 10, "y": [0, 1] * 3})
    for build in (build_dataset, build_prediction_set):
        data = build(table, target="y", groups=["centre", "N"])
        assert_same_partition(data.groups, [0, 1, 2, 2, 0, 3])


def test_unnamed_identifier_groups_predictions():
    subject, frame = simulate_visits()
    frame = frame[["y", "age"]].assign(p=1 / (1 + np.exp(frame["lab0"])), v7=CODES[subject])
    data = build_prediction_set(convert_frame(frame, "t"), target="y")
    assert_same_partition(data.groups, subject)


def test_equal_rows_do_not_chain_groups():
    subject = np.arange(320) // 4
    columns = {"patient_id": subject, "arm": subject % 2, "visit": np.arange(320) % 4}
    columns |= {"day": np.random.default_rng(0).integers(30, size=320), "y": subject % 3 == 0}
    data = assign_groups(build_dataset(convert_frame(pd.DataFrame(columns), "t"), target="y"))
    assert_same_partition(data.groups, subject)
    assert get_codes(data, Severity.WARNING) == []


def test_one_record_under_two_identifiers_warns():
    subject, frame = simulate_visits()
    frame = frame.assign(patient_id=subject)
    frame = pd.concat([frame, frame[:40].assign(patient_id=subject[:40] + 500)])
    data = assign_groups(build_dataset(convert_frame(frame, "t"), target="y"))
    assert "duplicate_rows_across_groups" in get_codes(data, Severity.WARNING)
