"""Task 6: calibrate a model's probabilities with Platt scaling.

Platt scaling passes each score through P = 1 / (1 + exp(A * score + B)). A and B are fitted out
of fold: the training patients are cut into parts (folds), and each part is scored by a model
that was trained on the others.

Run it: python3 calibration_methods.py        Lesson: docs/lessons/06-platt-scaling.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import (
    Classifier,
    Features,
    Folds,
    Labels,
    create_figure,
    make_model,
    print_table,
    print_wrapped,
    save_output,
)

from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import roc_auc_score

from calibration_evaluator import brier_score, draw_reliability, reliability_curve
from data_loader import load_patients, split_data
from metrics_calculator import compute_metrics

# "sigmoid" is Platt scaling. Try "isotonic", which is flexible but needs more patients, or
# "temperature", which only makes a model more or less confident.
METHOD = "sigmoid"


@task(6)
def calibrate(
    model: Classifier,
    X_train: Features,
    y_train: Labels,
    method: str = "sigmoid",
    cv: int | Folds = 5,
) -> Classifier:
    """Return a fitted classifier whose `predict_proba` gives calibrated probabilities.

    `model` has not been fitted yet. `method` is "sigmoid", "isotonic" or "temperature".
    `cv` is a number of folds, or a list of the folds themselves.
    """
    # Step 1: wrap the model in a calibrator that uses this method and these folds. It must end with
    #         one model and one curve, not an ensemble of one per fold.
    # Step 2: train it on the training rows, and return it.
    raise NotImplementedError  # TODO: replace this line with your code


def main(output: Path) -> None:
    X_train, X_test, y_train, y_test = split_data(*load_patients())
    models = {
        "before": make_model("logistic").fit(X_train, y_train),
        "after": calibrate(make_model("logistic"), X_train, y_train, METHOD),
    }

    rows = []
    figure, (ax,) = create_figure()
    for name, model in models.items():
        y_prob = model.predict_proba(X_test)[:, 1]
        recall = compute_metrics(y_test, (y_prob >= 0.5).astype(int))["recall"]
        auc = roc_auc_score(y_test, y_prob)
        rows.append([name, brier_score(y_test, y_prob), y_prob.mean(), auc, recall])
        predicted, observed, _ = reliability_curve(y_test, y_prob)
        draw_reliability(ax, predicted, observed, name)

    print_wrapped(
        f"Calibration by the {METHOD} method. Of the test patients, {y_test.mean():.1%} are ill."
    )
    print_table(["", "Brier score", "mean probability", "ROC AUC", "recall at 0.5"], rows)
    print_wrapped(
        "ROC AUC measures how well the patients are ranked. Platt scaling keeps their order."
    )
    print_wrapped(
        "Lower probabilities reach 0.5 less often, so recall drops: choose the threshold again."
    )
    ax.set_title(f"Before and after {METHOD} calibration")
    ax.legend(loc="upper left")
    save_output(output / "task6_calibration.png", figure)


if __name__ == "__main__":
    run(main)
