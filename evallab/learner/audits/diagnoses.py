"""Task 22's data: four causes of chest pain, of which the rarest resembles the commonest."""

import numpy as np
from sklearn.metrics import balanced_accuracy_score, log_loss

from evallab.arrays import Features, Integers
from evallab.learner.audits import TRUTH_SEED
from evallab.modeling.builtin_estimators import Classifier

DIAGNOSES = ("muscular", "reflux", "angina", "embolism")
CLASS_MEANS = np.array([[0, 0, 0], [4.5, 0, 0], [0, 4.5, 0], [0, 0, 0.6]])


def simulate_diagnoses(patient_count: int, seed: int) -> tuple[Features, Integers]:
    """Return three features, and each patient's diagnosis as an index into DIAGNOSES."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(DIAGNOSES), patient_count, p=[0.56, 0.25, 0.15, 0.04])
    return rng.normal(CLASS_MEANS[y]), y


def measure_true_scores(model: Classifier) -> tuple[float, float]:
    """Return a fitted model's macro recall and log loss on 50,000 new patients."""
    X, y = simulate_diagnoses(50_000, TRUTH_SEED)
    return balanced_accuracy_score(y, model.predict(X)), log_loss(y, model.predict_proba(X))
