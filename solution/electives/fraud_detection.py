"""Task 17, the capstone: choose a fraud detector, and make the case for it in money.

A bank has 100,000 synthetic transactions, of which 1,000 are frauds (class 1). Hyperparameters,
thresholds and the model are all chosen on training rows. The test rows only judge the choice.

Run it: python3 lab.py run 17        Lesson: docs/lessons/17-fraud-detection.md
"""

import warnings
from pathlib import Path
from typing import Any

import evallab
from evallab import run, task
from evallab.learner import (
    Classifier,
    Features,
    Floats,
    Folds,
    Labels,
    Probabilities,
    build_figure_specs,
    attach_task_statuses,
    print_table,
    print_wrapped,
    save_output,
    shorten_threshold,
    track_progress,
)

import numpy as np
from scipy.stats import ttest_1samp
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split

MISS_COST, ALARM_COST = 500, 10  # dollars: to refund a fraud, and to check a genuine payment
PER = 100_000  # costs are quoted for this many transactions
Settings = dict[str, Any]

# Each model, and the candidates to try. The search and the forest are small, to keep the run short.
# The fixed values were selected by a wider search, also on the training rows alone.
MODELS: dict[str, tuple[Classifier, list[Settings]]] = {
    "logistic": (
        LogisticRegression(solver="newton-cholesky"),  # quick with many rows and few columns
        [{"class_weight": None}, {"class_weight": "balanced"}],
    ),
    "forest": (
        RandomForestClassifier(60, max_samples=5_000, n_jobs=-1, random_state=42),
        [{"criterion": "gini"}, {"criterion": "entropy"}],
    ),
    "boosting": (
        HistGradientBoostingClassifier(
            learning_rate=0.2,
            min_samples_leaf=500,  # with so few frauds, a small leaf would fit noise
            early_stopping=False,
            random_state=42,
        ),
        [{"max_iter": 50}, {"max_iter": 200}],
    ),
}


@task(17)
def error_costs(y_true: Labels, y_pred: Labels, miss_cost: float, alarm_cost: float) -> Floats:
    """Return an array with what each transaction costs. A right decision costs nothing.

    >>> error_costs(np.array([1, 1, 0, 0]), np.array([1, 0, 1, 0]), 500.0, 10.0).tolist()
    [0.0, 500.0, 10.0, 0.0]
    """
    # Step 1: mark the false negatives (missed frauds) and the false positives (false alarms).
    missed = (y_true == 1) & (y_pred == 0)
    alarms = (y_true == 0) & (y_pred == 1)
    # Step 2: return each transaction's cost, by the kind of error that it is.
    costs: Floats = miss_cost * missed + alarm_cost * alarms
    return costs


@task(17)
def cheapest_threshold(
    y_true: Labels, y_prob: Probabilities, miss_cost: float, alarm_cost: float
) -> float:
    """Return the threshold with the lowest total cost, when `y_prob >= threshold` is flagged.

    Assume that some fraud is worth catching. If thresholds tie, any of them will do.
    """
    # Step 1: list the thresholds worth trying. Only the frauds' own probabilities are: going below
    #         one, without reaching the next, could only add false positives.
    thresholds = np.unique(y_prob[y_true == 1])
    # Step 2: find the total cost of the decisions at each threshold.
    totals = [
        np.sum(error_costs(y_true, (y_prob >= threshold).astype(int), miss_cost, alarm_cost))
        for threshold in thresholds
    ]
    # Step 3: return the threshold with the lowest total.
    return float(thresholds[np.argmin(totals)])


@task(17)
def tune_out_of_fold(
    model: Classifier, candidates: list[Settings], X_train: Features, y_train: Labels, folds: Folds
) -> tuple[Settings, Probabilities]:
    """Return the candidate with the best average precision, and its out-of-fold probabilities.

    A candidate is a dictionary of hyperparameters, such as {"max_iter": 50}, for a copy of `model`.
    Leave `model` itself as it is. A row's out-of-fold probability of fraud comes from the
    model that was trained while the row's fold was held out.
    """
    # Step 1: make a fresh copy of the model for each candidate, with its hyperparameters.
    models = [clone(model).set_params(**candidate) for candidate in candidates]
    # Step 2: get each copy's out-of-fold probabilities of fraud, on these folds.
    risks = [
        cross_val_predict(each, X_train, y_train, cv=folds, method="predict_proba")[:, 1]
        for each in models
    ]
    # Step 3: return the candidate whose probabilities score best, and those probabilities.
    best = np.argmax([average_precision_score(y_train, y_prob) for y_prob in risks])
    return candidates[best], risks[best]


def compute_scaled_costs(y_true: Labels, y_prob: Probabilities, threshold: float) -> Floats:
    """Return each transaction's cost, scaled so that their mean is the cost of PER of them."""
    y_pred = (y_prob >= threshold).astype(int)
    return PER * np.asarray(error_costs(y_true, y_pred, MISS_COST, ALARM_COST), dtype=np.float64)


def recommend(choice: str, costs: dict[str, Floats]) -> dict[str, Any]:
    """Back the choice only if, on the test rows, it clearly saves money over every alternative."""
    savings = {}
    for name in sorted(costs.keys() - {choice}, key=lambda name: (costs[name].mean(), name)):
        saved = costs[name] - costs[choice]  # paired: both were scored on the same transactions
        low, high = ttest_1samp(saved, 0).confidence_interval()
        savings[name] = {"value": saved.mean(), "low": low, "high": high}
    clear = all(saving["low"] > 0 for saving in savings.values())
    runner_up, saving = next(iter(savings.items()))
    text = (
        f"{'Use' if clear else 'The test rows do not confirm'} {choice}, the cheapest on the "
        f"training rows. It costs ${costs[choice].mean():,.0f} per {PER:,} transactions.\n"
        f"Against the best alternative, {runner_up}, it saves ${saving['value']:,.0f} "
        f"(95% CI {round(saving['low'], -3):,.0f} to {round(saving['high'], -3):,.0f})."
    )
    return {"model": choice if clear else None, "text": text, "savings": savings}


def split_transactions() -> list[Any]:
    """Return `X_train, X_test, y_train, y_test` for the synthetic transactions."""
    X, y = make_classification(
        100_000,
        20,
        n_informative=15,
        n_redundant=5,
        weights=[0.99, 0.01],
        flip_y=0,
        random_state=42,
    )
    return list(train_test_split(X, y, test_size=0.2, stratify=y, random_state=42))


def main(output: Path) -> None:
    X_train, X_test, y_train, y_test = split_transactions()
    y = np.append(y_train, y_test)
    folds = list(StratifiedKFold(2).split(X_train, y_train))
    split = f"Trained on {len(y_train):,} transactions and tested on {len(y_test):,}, stratified."
    prices = f"A missed fraud costs ${MISS_COST} and a false alarm ${ALARM_COST}."
    print_wrapped(f"{y.sum():,} frauds in {len(y):,} transactions. {prices}")

    tuned: dict[str, dict[str, Any]] = {}
    thresholds, scores = {}, {}
    for name, (model, candidates) in track_progress(MODELS.items(), "Tuning", len(MODELS)):
        settings, out_of_fold = tune_out_of_fold(model, candidates, X_train, y_train, folds)
        cheapest = cheapest_threshold(y_train, out_of_fold, MISS_COST, ALARM_COST)
        thresholds[name] = threshold = shorten_threshold(cheapest, out_of_fold)
        cost = compute_scaled_costs(y_train, out_of_fold, threshold).mean()
        tuned[name] = {"candidates": candidates, "settings": settings, "out_of_fold_cost": cost}
        fitted = clone(model).set_params(**settings).fit(X_train, y_train)
        scores[name] = fitted.predict_proba(X_test)[:, 1]
        print(f"  Tuned {name}: {settings}, threshold {threshold}", flush=True)
    choice = min(tuned, key=lambda name: tuned[name]["out_of_fold_cost"])

    # Like a screening test, a fraud detector has costlier false negatives than false positives.
    labels = np.where(y_test == 1, "fraud", "genuine")
    # The choice uses ranks alone, so calibration warnings go to results.json and are not printed.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        evaluation = evallab.evaluate(labels, scores, "screening", thresholds, positive="fraud")
    results = attach_task_statuses(evaluation, [17]).to_dict()
    costs = {name: compute_scaled_costs(y_test, scores[name], thresholds[name]) for name in scores}
    costs["flag nothing"] = compute_scaled_costs(y_test, np.zeros(len(y_test)), 1)
    results["recommendation"] = recommend(choice, costs)

    rows: list[list[Any]] = [["flag nothing", np.mean(y_test == 0), "-", 0.0, 0.0, "-", "-"]]
    for name, card in results["models"].items():
        card |= tuned[name] | {"cost": costs[name].mean()}
        keys = ("accuracy", "precision", "recall", "f1", "roc_auc", "average_precision")
        rows.append([name, *(card["metrics"][key]["value"] for key in keys)])
    print_wrapped(f"{split} Costs are per {PER:,}.")
    print_table(
        ["", "accuracy", "precision", "recall", "F1", "ROC AUC", "avg precision", "cost"],
        [[*row, f"${costs[row[0]].mean():,.0f}"] for row in rows],
    )
    print_wrapped(results["recommendation"]["text"])

    figures = ["confusion_matrices.png", "roc.png", "precision_recall.png"]
    for file in figures:
        save_output(output / file, build_figure_specs(evaluation)[file].draw())
    chosen = f"Chose settings, thresholds and model on {len(folds)} folds of the training rows."
    results["data"] |= {"name": "synthetic transactions", "rows": len(y), "positives": y.sum()}
    results["data"]["features"] = [f"feature_{number}" for number in range(X_test.shape[1])]
    results["data"]["steps"] = [split, chosen]
    results["costs"] = {"missed_fraud": MISS_COST, "false_alarm": ALARM_COST, "quoted_per": PER}
    results["reproduce"]["command"] = "python3 lab.py run 17"
    save_output(output / "results.json", results | {"files": [*figures, "results.json"]})


if __name__ == "__main__":
    run(main)
