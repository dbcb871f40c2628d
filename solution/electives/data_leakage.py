"""Task 18, an audit: two impressive AUCs.

Each `report_` function is a colleague's evaluation, and each has a flaw. Leave it as it is, and
write a sound one below it. Any sound method passes.

Run it: python3 lab.py run 18        Lesson: docs/lessons/18-data-leakage.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import (
    DATA_DICTIONARY,
    Classifier,
    Column,
    Features,
    Labels,
    draw_auc_audit,
    measure_true_gene_auc,
    measure_true_sepsis_auc,
    print_audit,
    print_table,
    print_wrapped,
    save_output,
    simulate_admissions,
    simulate_genes,
)

from sklearn import metrics, model_selection, pipeline
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler


def report_gene_auc(
    scaler: StandardScaler, selector: SelectKBest, model: Classifier, X: Features, y: Labels
) -> float:
    """We standardised 2,000 genes, kept the best 20, and cross-validated to avoid overfitting."""
    X_scaled = scaler.fit_transform(X)
    X_selected = selector.fit_transform(X_scaled, y)
    scores = model_selection.cross_val_score(model, X_selected, y, scoring="roc_auc")
    return float(scores.mean())


@task(18)
def estimate_gene_auc(
    scaler: StandardScaler, selector: SelectKBest, model: Classifier, X: Features, y: Labels
) -> float:
    """Estimate the ROC AUC that scaling, selecting and fitting would achieve on new patients.

    Use the `scaler`, `selector` and `model` that you are given, in that order.
    """
    # Step 1: read report_gene_auc. How does a row that it scores differ from a new patient?
    # Step 2: evaluate the same three steps without that difference.
    procedure = pipeline.make_pipeline(scaler, selector, model)
    scores = model_selection.cross_val_score(procedure, X, y, scoring="roc_auc")
    return float(scores.mean())


def report_sepsis_auc(model: Classifier, X: Features, y: Labels, columns: list[Column]) -> float:
    """We cross-validated a sepsis alert on the hospital's records. No preprocessing was needed."""
    scores = model_selection.cross_val_score(model, X, y, scoring="roc_auc")
    return float(scores.mean())


@task(18)
def estimate_sepsis_auc(model: Classifier, X: Features, y: Labels, columns: list[Column]) -> float:
    """Estimate the ROC AUC of an alert that scores each new patient on admission, at hour 0.

    `columns[j]` has the `name`, `description` and `hour` of column j of X, as the script prints
    them. Your code must also work for another hospital's columns.
    """
    # Step 1: read report_sepsis_auc. How does a row that it scores differ from a new patient?
    # Step 2: evaluate the model without that difference, and give up nothing else.
    is_available = [column.hour <= 0 for column in columns]
    scores = model_selection.cross_val_score(model, X[:, is_available], y, scoring="roc_auc")
    return float(scores.mean())


def main(output: Path) -> None:
    model = LogisticRegression()
    genes = (StandardScaler(), SelectKBest(k=20), model, *simulate_genes(120, seed=0))
    sepsis = (model, *simulate_admissions(1500, seed=0))
    print_wrapped("The data dictionary of the sepsis records:")
    print_table(
        ["name", "description", "hour"], [[c.name, c.description, c.hour] for c in DATA_DICTIONARY]
    )

    claims = {
        "Gene signature": (
            report_gene_auc(*genes),
            estimate_gene_auc(*genes),
            measure_true_gene_auc(*genes),
        ),
        "Sepsis alert": (
            report_sepsis_auc(*sepsis, DATA_DICTIONARY),
            estimate_sepsis_auc(*sepsis, DATA_DICTIONARY),
            measure_true_sepsis_auc(*sepsis),
        ),
    }
    print_wrapped("ROC AUC. The true value is measured on thousands of new patients.")
    results = print_audit(claims)
    save_output(output / "audit.png", draw_auc_audit(claims))
    save_output(output / "results.json", results)


if __name__ == "__main__":
    run(main)
