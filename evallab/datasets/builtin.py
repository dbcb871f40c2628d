"""The data sets that need no file."""

from collections.abc import Sequence

lazy import numpy as np
lazy from sklearn.datasets import load_breast_cancer, make_classification

from evallab.diagnostics import Diagnostic, Severity
from evallab.parameters import validate_choice
lazy from evallab.arrays import Features, Labels
lazy from evallab.datasets.dataset import Dataset, Target
lazy from evallab.datasets.features.leakage import screen_features

BUILTIN_DATASETS = ("synthetic", "breast_cancer")
SYNTHETIC_NAME = "synthetic patients"
SYNTHETIC_FEATURE_NAMES = (
    "age",
    "blood_pressure",
    "cholesterol",
    "glucose",
    "body_mass_index",
    "heart_rate",
    "white_cells",
    "haemoglobin",
    "creatinine",
    "c_reactive_protein",
)


def load_builtin_dataset(name: str) -> Dataset:
    """Return the data set `name`, which must be in BUILTIN_DATASETS."""
    validate_choice("data", name, BUILTIN_DATASETS)
    if name == "breast_cancer":
        return screen_features(_load_breast_cancer_dataset())
    # The same rows as Task 1's `load_patients`; a test compares the two.
    X, y = make_classification(
        1000, 10, n_informative=5, n_redundant=2, weights=[0.7, 0.3], random_state=42
    )
    return build_synthetic_dataset(X, y, SYNTHETIC_FEATURE_NAMES)


def build_synthetic_dataset(X: Features, y: Labels, feature_names: Sequence[str]) -> Dataset:
    message = "The patients are synthetic: their measurements are generated numbers."
    dataset = Dataset(
        name=SYNTHETIC_NAME,
        X=X,
        y=y,
        feature_names=tuple(feature_names),
        row_indices=np.arange(len(y)),
        target=Target(classes=("healthy", "ill")),
        diagnostics=(Diagnostic("synthetic_data", Severity.INFO, message),),
    )
    return screen_features(dataset)


def _load_breast_cancer_dataset() -> Dataset:
    bunch = load_breast_cancer()
    message = (
        "The Wisconsin diagnostic breast cancer data (Wolberg, Street and Mangasarian; CC BY 4.0), "
        "as shipped with scikit-learn. Malignant is the positive class."
    )
    return Dataset(
        name="breast_cancer",
        X=bunch.data,
        y=1 - bunch.target,  # scikit-learn encodes malignant as 0
        feature_names=tuple(map(str, bunch.feature_names)),
        row_indices=np.arange(len(bunch.target)),
        target=Target(classes=("benign", "malignant")),
        diagnostics=(Diagnostic("data_attribution", Severity.INFO, message),),
    )
