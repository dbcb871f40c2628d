"""Task 1's check. Many splits are correct, so it tests the properties of a split."""

from types import SimpleNamespace

import numpy as np

from evallab.coach.checks import Symptom, assert_no_symptoms
from evallab.coach.values import describe_shape

TITLE = "Split"
SCRIPT = "data_loader.py"
HINTS = (
    "Shuffle the patients and set some aside. Do that for the ill and the healthy separately, "
    "so that each side gets the same prevalence, and let the seed fix the shuffle.",
    "Look up sklearn.model_selection.train_test_split, which the script has imported. It takes "
    "the arrays to split, and the keywords test_size, stratify and random_state. stratify takes "
    "the outcomes, y.",
    "X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=..., stratify=...,\n"
    "    random_state=...)\n"
    "Each ... is one of the function's own arguments. Then return the four parts.",
)

ROW_COUNT = 1000


def is_unit_fraction(row_count):
    return any(abs(row_count - ROW_COUNT / k) <= 2 for k in range(2, 11))


SHAPE_SYMPTOMS = [
    Symptom(
        "other data",
        "Your parts have {observed.shapes[0][1]} columns, and the X that was passed in has 2. "
        "Split the arguments X and y, and no other data.",
        lambda observed: len(observed.shapes) == 4 and observed.shapes[0][1:] > (3,),
    ),
    Symptom(
        "wrong shape",
        "split_data returns the wrong shape: expected four parts, X_train, X_test, y_train and "
        "y_test, but got {observed.description}.",
        lambda observed: len(observed.shapes) != 4 or () in observed.shapes,
    ),
    Symptom(
        "parts out of order",
        "The parts are in the wrong order. Return both parts of X first, then both parts of y: "
        "X_train, X_test, y_train, y_test.",
        lambda observed: (
            sorted(map(len, observed.shapes)) == [1, 1, 2, 2]
            and len(observed.shapes[1] + observed.shapes[0]) < 4
        ),
    ),
    Symptom(
        "wrong shape",
        "The parts have the wrong shape. X_train and X_test should keep X's 2 columns, and y_train "
        "and y_test have one outcome a row. Yours have the shapes {observed.shapes}.",
        lambda observed: [shape[1:] for shape in observed.shapes] != [(2,), (2,), (), ()],
    ),
    Symptom(
        "parts out of order",
        "The training and test parts of X are not in the same order as those of y: their shapes "
        "are {observed.shapes}. The order is X_train, X_test, y_train, y_test.",
        lambda observed: (
            observed.shapes[0][0]
            == observed.shapes[3][0]
            != observed.shapes[1][0]
            == observed.shapes[2][0]
        ),
    ),
    Symptom(
        "parts of unequal length",
        "Each part of y must have as many rows as its part of X, but the shapes are "
        "{observed.shapes}.",
        lambda observed: any(observed.shapes[i][0] != observed.shapes[i + 2][0] for i in (0, 1)),
    ),
]
CONTENT_SYMPTOMS = [
    Symptom(
        "rows changed",
        "The rows that come back are not rows of X. Split the measurements without changing them.",
        lambda observed: not observed.rows_unchanged,
    ),
    Symptom(
        "row on both sides",
        "Row {observed.overlap[0]} is on both sides. A model would be tested on a patient it has "
        "seen.",
        lambda observed: observed.overlap,
    ),
    Symptom(
        "rows lost",
        "Of 1000 rows, {observed.row_count} come back. Every row belongs on one side or the other, "
        "once.",
        lambda observed: observed.row_count != ROW_COUNT,
    ),
    Symptom(
        "rows and labels apart",
        "The labels that come back do not belong to their rows, so patients have each other's "
        "outcomes. X and y need one and the same shuffle and split.",
        lambda observed: not observed.labels_aligned,
    ),
]
SAMPLING_SYMPTOMS = [
    Symptom(
        "sides swapped",
        "The sizes of the two sides are swapped: test_size={observed.first.test_size} of 1000 "
        "rows gave {observed.first.size} test rows.",
        lambda observed: all(
            abs(ROW_COUNT * (1 - split.test_size) - split.size) <= 2 for split in observed.splits
        ),
    ),
    Symptom(
        "test_size ignored",
        "test_size is ignored: whatever it was, {observed.first.size} of 1000 rows were test rows.",
        lambda observed: len({split.size for split in observed.splits}) == 1,
    ),
    Symptom(
        "wrong size",
        "test_size={observed.worst_sized.test_size} of 1000 rows gave {observed.worst_sized.size} "
        "test rows. Your test fraction is always 1/k for a whole number k, as with one of k folds "
        "or every k-th row, so it cannot follow test_size.",
        lambda observed: (
            observed.worst_sized.size_error > 2
            and all(is_unit_fraction(split.size) for split in observed.splits)
        ),
    ),
    Symptom(
        "wrong size",
        "test_size={observed.worst_sized.test_size} of 1000 rows gave {observed.worst_sized.size} "
        "test rows.",
        lambda observed: observed.worst_sized.size_error > 2,
    ),
    Symptom(
        "not stratified",
        "The split is not stratified. Of all the patients 40% are ill, but "
        "{observed.most_imbalanced.train_prevalence:.1%} of your training rows and "
        "{observed.most_imbalanced.test_prevalence:.1%} of your test rows are. Each class needs "
        "the same fraction held out, which a plain shuffle does not give, even if it is passed y.",
        lambda observed: observed.most_imbalanced.imbalance > 1,
    ),
    Symptom(
        "no seed",
        "The same seed gave two different splits, so nobody could repeat your results. "
        "Each source of random numbers in your code must be given seed.",
        lambda observed: observed.first.test_rows != observed.repeated.test_rows,
    ),
    Symptom(
        "seed ignored",
        "seed is ignored: different seeds gave the same split. Shuffle the rows, and by this "
        "argument, not by a fixed number.",
        lambda observed: observed.first.test_rows == observed.splits[1].test_rows,
    ),
]


def observe_split(gap, X, y, test_size, seed):
    parts = gap(X=X, y=y, test_size=test_size, seed=seed)
    shapes = [np.shape(part) for part in parts] if isinstance(parts, tuple | list) else []
    assert_no_symptoms(
        SimpleNamespace(shapes=shapes, description=describe_shape(parts)), SHAPE_SYMPTOMS
    )
    X_train, X_test, y_train, y_test = map(np.asarray, parts)
    train, test = X_train[:, 0].astype(int), X_test[:, 0].astype(int)  # column 0 is the row index
    rows = np.concatenate([train, test]).clip(0, ROW_COUNT - 1)
    split = SimpleNamespace(
        rows_unchanged=np.array_equal(np.concatenate([X_train, X_test]), X[rows]),
        overlap=np.intersect1d(train, test).tolist(),
        row_count=len(np.unique(rows)) if len(rows) <= ROW_COUNT else len(rows),
        labels_aligned=np.array_equal(y[rows], np.concatenate([y_train, y_test])),
        test_size=test_size,
        size=len(test),
        size_error=abs(len(test) - ROW_COUNT * test_size),
        test_rows=set(test.tolist()),
        train_prevalence=y_train.mean(),
        test_prevalence=y_test.mean(),
        imbalance=abs(y_test.sum() - 0.4 * len(test)),
    )
    assert_no_symptoms(split, CONTENT_SYMPTOMS)
    return split


def check_split_data(gap, rng):
    gap.max_edits = 300
    X = np.column_stack([np.arange(float(ROW_COUNT)), rng.integers(20, 90, ROW_COUNT)])
    y = rng.permutation(np.arange(ROW_COUNT) < 0.4 * ROW_COUNT).astype(int)
    # An unstratified split is balanced by chance one time in six, but not six times in a row.
    sizes = [0.3, 0.3, *rng.choice([0.2, 0.25, 0.4], 3).tolist(), 0.15]
    seeds = [0, *rng.choice(np.arange(1, 1000), 5, replace=False).tolist()]
    splits = [observe_split(gap, X, y, size, seed) for size, seed in zip(sizes, seeds, strict=True)]
    observed = SimpleNamespace(
        splits=splits,
        first=splits[0],
        repeated=observe_split(gap, X, y, sizes[0], seeds[0]),
        worst_sized=max(splits, key=lambda split: split.size_error),
        most_imbalanced=max(splits, key=lambda split: split.imbalance),
    )
    assert_no_symptoms(observed, SAMPLING_SYMPTOMS)
