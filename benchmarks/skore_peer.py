"""Time `evaluate --data` against skore, on 100,000 rows by 20 columns, and compare their AUCs.

Each side is a new process that reads the CSV file, fits logistic regression and histogram boosting
with Platt scaling, scores the same test rows, and saves its metrics and figures.

The methods differ. skore is given scikit-learn's CalibratedClassifierCV(ensemble=False), which fits
each model six times; evallab fits it once, and holds out a calibration set. evallab also reports
the uncalibrated baseline, intervals and paired tests, and writes SVG figures and an HTML page.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import MISSED_TARGETS, ensure_peer_python, report_result, time_command
from benchmarks.large import make_features

REPEAT_COUNT = 3
PEER_SCRIPT = """
import json, sys
from pathlib import Path
import matplotlib
matplotlib.use("agg")
import numpy as np, pandas as pd, skore
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

table_path, predictions_path, directory = map(Path, sys.argv[1:])
X = pd.read_csv(table_path)
y = X.pop("y")
test_rows = pd.read_csv(predictions_path, usecols=["row", "y_true"])
assert (y[test_rows["row"]].to_numpy() == test_rows["y_true"]).all()
is_test = np.isin(X.index, test_rows["row"])
estimators = {
    "logistic_calibrated": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "boosting_calibrated": HistGradientBoostingClassifier(random_state=42),
}
reports = {
    name: skore.EstimatorReport(
        CalibratedClassifierCV(estimator, method="sigmoid", ensemble=False),
        X_train=X[~is_test], y_train=y[~is_test], X_test=X[is_test], y_test=y[is_test], pos_label=1,
    )
    for name, estimator in estimators.items()
}
comparison = skore.compare(reports)
comparison.metrics.summarize().frame().to_csv(directory / "metrics.csv")
for name in ("roc", "precision_recall", "confusion_matrix"):
    getattr(comparison.metrics, name)().plot().savefig(directory / f"{name}.png")
for name, report in reports.items():
    report.inspection.calibration_curve().plot().savefig(directory / f"{name}.png")
aucs = {name: float(report.metrics.roc_auc()) for name, report in reports.items()}
(directory / "aucs.json").write_text(json.dumps(aucs))
"""


def main() -> None:
    python = ensure_peer_python("skore", "skore==0.28.0", python_version="3.14")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        table_path, output_directory = directory / "table.csv", directory / "output"
        make_features(100_000, 20).to_csv(table_path, index=False)
        command = [sys.executable, "lab.py", "evaluate", "--data", str(table_path), "--target", "y"]
        command += ["--output", str(output_directory)]
        predictions_path = output_directory / "predictions.csv"
        peer_command = [python, "-c", PEER_SCRIPT, table_path, predictions_path, directory]
        pairs = [
            (time_command(command), time_command(list(map(str, peer_command))))
            for _ in range(REPEAT_COUNT)
        ]
        models = json.loads((output_directory / "results.json").read_bytes())["models"]
        peer_aucs = json.loads((directory / "aucs.json").read_bytes())
    for label, durations in zip(("evallab", "skore"), zip(*pairs, strict=True), strict=True):
        report_result(label, statistics.median(durations), "s")
    speedup = statistics.median(peer / own for own, peer in pairs)
    report_result("speed-up", speedup, "x", at_least=2)
    for name, peer_auc in peer_aucs.items():
        metrics = models[name]["metrics"]
        auc, slope = (metrics[key]["value"] for key in ("roc_auc", "calibration_slope"))
        print(f"{name}: AUC {auc:.4f}, skore's {peer_auc:.4f}; calibration slope {slope:.3f}")
        report_result("  absolute AUC difference", 1000 * abs(auc - peer_auc), "/ 1,000", at_most=2)
        report_result("  distance of the slope from 1", abs(slope - 1), "", at_most=0.1)


if __name__ == "__main__":
    main()
    sys.exit(bool(MISSED_TARGETS))
