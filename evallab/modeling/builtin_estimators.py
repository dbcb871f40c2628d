"""The built-in estimators, each with the preprocessing that it needs."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

# Lazy, because a script needs one or two of these and its check needs none.
lazy from sklearn.compose import make_column_transformer
lazy from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
lazy from sklearn.kernel_approximation import Nystroem
lazy from sklearn.linear_model import LogisticRegression, Ridge
lazy from sklearn.naive_bayes import GaussianNB
lazy from sklearn.pipeline import make_pipeline
lazy from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
lazy from sklearn.svm import LinearSVC

from evallab.datasets.builtin import SYNTHETIC_NAME
from evallab.parameters import DEFAULT_SEED
lazy from evallab.datasets.dataset import Dataset

type Classifier = Any  # anything with scikit-learn's fit, predict and predict_proba
type EstimatorFactory = Callable[[Dataset], Classifier]  # training rows to an unfitted estimator

# scikit-learn's "auto" applies this limit to each fit, so a fold's fit could differ from the final
# fit that its scores calibrate. Here it is applied once, to the training set.
EARLY_STOPPING_ROW_COUNT = 10_000


def build_estimator_factories(names: Iterable[str], seed: int) -> dict[str, EstimatorFactory]:
    return {name: partial(make_model, name, seed) for name in names}


def make_model(name: str, seed: int = DEFAULT_SEED, data: Dataset | None = None) -> Classifier:
    """Return an unfitted model. Given `data`, it handles that table's categories and NaNs."""
    categorical = list(data.categorical_indices) if data else []
    is_regression = data is not None and not data.target.classes
    if name == "boosting":
        # Each split evaluates every bin of every feature, so a wide table gets fewer bins.
        max_bins = 63 if data and data.X.shape[1] > 100 else 255
        boosting = (
            HistGradientBoostingRegressor if is_regression else HistGradientBoostingClassifier
        )
        return boosting(
            max_bins=max_bins,
            categorical_features=categorical or None,
            early_stopping=len(data.y) > EARLY_STOPPING_ROW_COUNT if data else False,
            random_state=seed,
        )
    if name == "forest":
        max_samples = 10_000 if data and len(data.y) > 20_000 else None  # bounds each tree's size
        forest = RandomForestRegressor if is_regression else RandomForestClassifier
        return forest(max_samples=max_samples, random_state=seed)
    if name == "logistic":
        # On the lab's data, class weights inflate the probabilities for calibration to correct.
        is_lab_data = data is None or data.name == SYNTHETIC_NAME
        class_weight = "balanced" if is_lab_data else None
        steps = [LogisticRegression(class_weight=class_weight, max_iter=1000)]
    elif name == "linear":
        steps = [Ridge()]  # The penalty is slight. It keeps collinear and one-hot columns stable.
    elif name == "svm":
        # An approximate RBF kernel: the exact one is quadratic in the row count.
        n_components = min(200, len(data.y) // 2) if data else 100
        # For regression, the least-squares SVM, which needs no margin in the target's units.
        final_step = Ridge() if is_regression else LinearSVC(dual=False)
        steps = [Nystroem(n_components=n_components, random_state=seed), final_step]
    else:
        # Without smoothing, a rare category has zero variance and dominates the likelihood.
        steps = [GaussianNB(var_smoothing=0.01)]
    # After scaling, 0 is the training mean, so nan_to_num is mean imputation.
    scaling = [StandardScaler(), *([FunctionTransformer(np.nan_to_num)] if data else [])]
    if not categorical:
        return make_pipeline(*scaling, *steps)
    encoding = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), categorical),
        remainder=make_pipeline(*scaling),
        sparse_threshold=0 if name == "naive_bayes" else 0.3,
    )
    return make_pipeline(encoding, *steps)
