"""Task 22's check."""

from functools import partial

import numpy as np
from sklearn.metrics import f1_score, precision_score, recall_score

from evallab.coach.checks import Mistake, compare
from multiclass_metrics import (
    estimate_diagnosis_recall,
    estimate_log_loss,
    report_log_loss,
    report_recall,
)

TITLE = "Multiclass metrics"
SCRIPT = "electives/multiclass_metrics.py"
HINTS = (
    "estimate_diagnosis_recall\n"
    "  Open output/multiclass_metrics/confusion_matrix.png, which `run 22` writes, and work "
    "out each row's recall. Which rows decide the reported average?\n\n"
    "estimate_log_loss\n"
    "  Which argument does report_log_loss never use?",
    "estimate_diagnosis_recall\n"
    "  help(metrics.recall_score) lists the values of `average`.\n\n"
    "estimate_log_loss\n"
    "  It takes the probability that the model gave to the diagnosis that the patient "
    "really had. See metrics.log_loss.",
    "# estimate_diagnosis_recall\n"
    "return metrics.recall_score(y_true, y_pred, average=...)\n\n"
    "# estimate_log_loss\n"
    "# y_prob[rows, columns] takes one cell for each pair of indices.\n"
    "diagnosis_probabilities = y_prob[np.arange(len(y_true)), ...]\n"
    "return -np.log(diagnosis_probabilities).mean()",
)


def compute_mean_nonzero_recall(y_true, y_pred):
    recalls = recall_score(y_true, y_pred, average=None)
    return recalls[recalls > 0].mean()


RECALL_MISTAKES = [
    Mistake(
        "common classes dominate",
        "This counts every patient equally, as the micro and the weighted average both do, so it "
        "equals accuracy. A rare diagnosis that is never found hardly lowers it.",
        report_recall,
    ),
    Mistake(
        "precision for recall",
        "This equals the mean of the precisions, as the recall also does with y_true and y_pred "
        "swapped. Recall divides by the patients who have the diagnosis.",
        partial(precision_score, average="macro", zero_division=0),
        has_many_causes=True,
    ),
    Mistake(
        "F1 for recall",
        "This averages F1, which mixes in precision. The hospital asked for recall.",
        partial(f1_score, average="macro"),
    ),
    Mistake(
        "missed class left out",
        "A diagnosis that is never found is left out of your average. Its recall is 0, and counts.",
        compute_mean_nonzero_recall,
    ),
    Mistake(
        "worst class only",
        "This is the lowest recall. It is worth reporting too, but it ignores the other diagnoses.",
        lambda y_true, y_pred: recall_score(y_true, y_pred, average=None).min(),
    ),
    Mistake(
        "not averaged",
        "These are the recalls of every diagnosis. Combine them into one number.",
        partial(recall_score, average=None),
    ),
]


def check_estimate_diagnosis_recall(gap, rng):
    y_true = rng.permutation(np.repeat(np.arange(5), [14, 9, 6, 4, 3]))
    pairs = [
        ([0, 0, 0, 0, 1, 1, 2], [0, 0, 0, 1, 1, 1, 0]),
        ([0, 0, 0, 1, 2, 2, 3, 3], [0, 0, 2, 1, 2, 0, 3, 3]),
        (y_true, np.where(rng.random(len(y_true)) < 0.6, y_true, rng.permutation(y_true))),
    ]
    cases = [{"y_true": np.array(truth), "y_pred": np.array(y_pred)} for truth, y_pred in pairs]
    compare(gap, estimate_diagnosis_recall, cases, RECALL_MISTAKES)


def compute_macro_log_loss(y_true, y_prob):
    return np.mean([-np.log(y_prob[y_true == k, k]).mean() for k in np.unique(y_true)])


LOSS_MISTAKES = [
    Mistake(
        "confidence for correctness",
        "This scores the probability of the predicted diagnosis, right or wrong. A model that is "
        "always sure and always wrong would get a perfect 0.",
        report_log_loss,
    ),
    Mistake(
        "sign",
        "The logarithm of a probability is negative. Log loss is its negation, so that 0 is best.",
        lambda *arguments: -estimate_log_loss(*arguments),
    ),
    Mistake(
        "sum for mean",
        "This is the total loss, which grows with the test set. Return the loss per patient.",
        lambda y_true, y_prob: len(y_true) * estimate_log_loss(y_true, y_prob),
    ),
    *(
        Mistake(
            "wrong base",
            f"This uses logarithms to base {base}. np.log is the natural logarithm.",
            lambda *arguments, base=base: estimate_log_loss(*arguments) / np.log(base),
        )
        for base in (2, 10)
    ),
    Mistake(
        "columns for cells",
        "y_prob[:, y_true] takes whole columns. Each patient needs one cell: index the rows too.",
        lambda y_true, y_prob: -np.log(y_prob[:, y_true]).mean(),
    ),
    Mistake(
        "averaged by class",
        "This weights every diagnosis equally. The loss per patient weights every patient equally.",
        compute_macro_log_loss,
    ),
]


def check_estimate_log_loss(gap, rng):
    y_prob = np.array([[0.7, 0.2, 0.1], [0.5, 0.25, 0.25], [0.1, 0.8, 0.1], [0.9, 0.05, 0.05]])
    cases = [{"y_true": np.array([0, 0, 1, 2]), "y_prob": y_prob}]
    cases += [
        {"y_true": rng.permutation(11) % count, "y_prob": rng.dirichlet([2] * count, 11)}
        for count in (4, 5)
    ]
    # A confident error, and so many rows that the product of the probabilities underflows.
    y_prob = np.vstack([[1e-5, 0.5, 0.5 - 1e-5], rng.dirichlet([2] * 3, 899)])
    cases.append({"y_true": np.arange(900) % 3, "y_prob": y_prob})
    compare(gap, estimate_log_loss, cases, LOSS_MISTAKES)
