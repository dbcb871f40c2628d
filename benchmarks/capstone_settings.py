"""Select the fraud capstone's fixed hyperparameters by cross-validation on its training rows.

The test rows are discarded before any model is fitted. The benchmark fails unless the script's
`MODELS` holds the selected values. The grids bound the capstone's run time: every forest draws
300,000 rows in total, and boosting has at most 200 trees.
"""

import sys

from sklearn.model_selection import GridSearchCV, StratifiedKFold

from benchmarks.harness import MISSED_TARGETS, ROOT, report_result
from evallab.coach.scripts import load_script

# Each grid covers the parameters that the script fixes. Those that it tunes itself get one value.
PARAMETER_GRIDS = {
    "forest": [
        {"n_estimators": [tree_count], "max_samples": [300_000 // tree_count]}
        for tree_count in (15, 30, 60, 120)
    ],
    "boosting": [
        {
            "learning_rate": [0.05, 0.1, 0.2],
            "min_samples_leaf": [20, 100, 500],
            "l2_regularization": [0, 1],
            "max_bins": [63, 255],
            "max_iter": [200],
        },
        # The first grid's best candidate is on its upper edges, so this one extends past them.
        {
            "learning_rate": [0.2, 0.4],
            "min_samples_leaf": [500, 2500],
            "l2_regularization": [0],
            "max_bins": [255],
            "max_iter": [200],
        },
    ],
}


def main() -> None:
    script = load_script(ROOT / "solution" / "electives" / "fraud_detection.py", "fraud_detection")
    X_train, _, y_train, _ = script.split_transactions()
    for name, grid in PARAMETER_GRIDS.items():
        model, candidates = script.MODELS[name]
        search = GridSearchCV(
            model, grid, scoring="average_precision", cv=StratifiedKFold(2), refit=False
        ).fit(X_train, y_train)
        selected = {k: v for k, v in search.best_params_.items() if k not in candidates[0]}
        print(f"{name}: best of {len(search.cv_results_['params'])} candidates is {selected}")
        report_result("  cross-validated average precision", float(search.best_score_), "")
        mismatch_count = sum(model.get_params()[key] != value for key, value in selected.items())
        report_result("  parameters that differ in the script", mismatch_count, "", at_most=0)


if __name__ == "__main__":
    main()
    sys.exit(bool(MISSED_TARGETS))
