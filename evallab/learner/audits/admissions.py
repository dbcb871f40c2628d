"""Task 18's data: genes unrelated to the outcome, and a table with columns recorded too late."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from evallab.arrays import Features, Labels
from evallab.learner.audits import TRUTH_SEED
from evallab.modeling.builtin_estimators import Classifier


@dataclass(frozen=True)
class Column:
    """An entry of a data dictionary."""

    name: str
    description: str
    hour: int  # when the value is recorded, counted from admission


DATA_DICTIONARY = [
    Column("creatinine", "from the last routine blood test", -720),
    Column("heart_rate", "beats per minute", 0),
    Column("iv_doses", "intravenous doses given", 48),
    Column("lactate", "bedside blood test", 0),
    Column("fluids", "litres given", 24),
    Column("temperature", "degrees Celsius", 0),
]


def simulate_genes(patient_count: int, seed: int) -> tuple[Features, Labels]:
    """Return 2,000 standard normal features, and balanced labels that are independent of them."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(patient_count, 2000)), rng.permutation(patient_count) % 2


def measure_true_gene_auc(
    scaler: object, selector: object, model: Classifier, X: Features, y: Labels
) -> float:
    """Fit the three steps on X and y, and return their AUC on 2,000 new patients."""
    fitted = clone(make_pipeline(scaler, selector, model)).fit(X, y)
    X_new, y_new = simulate_genes(2000, TRUTH_SEED)
    return float(roc_auc_score(y_new, fitted.predict_proba(X_new)[:, 1]))


def simulate_admissions(patient_count: int, seed: int) -> tuple[Features, Labels]:
    """Return standardised features in the order of DATA_DICTIONARY, and who developed sepsis."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(patient_count, len(DATA_DICTIONARY)))
    y = rng.binomial(1, expit(X @ [0.4, 0.4, 0, 0.9, 0, 0.3] - 1.3))
    return X + np.outer(y, [0, 0, 3.2, 0, 0.8, 0]), y  # sepsis causes the treatment


def measure_true_sepsis_auc(model: Classifier, X: Features, y: Labels) -> float:
    """Return the AUC on 20,000 new patients of a model that has only what admission offers."""
    is_available = [column.hour <= 0 for column in DATA_DICTIONARY]
    fitted = clone(model).fit(X[:, is_available], y)
    X_new, y_new = simulate_admissions(20_000, TRUTH_SEED)
    return float(roc_auc_score(y_new, fitted.predict_proba(X_new[:, is_available])[:, 1]))
