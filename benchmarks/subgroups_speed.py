"""Subgroup intervals for 100,000 rows in 6 subgroups, against fairlearn's MetricFrame.

The methods differ: fairlearn resamples, and evallab's intervals are analytic. A few resamples are
timed, and scaled to 1,000. fairlearn computes four metrics; evallab computes all of its own, on the
whole sample too, and tests them. Neither time includes imports or figures.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from scipy.special import expit

import evallab
from benchmarks.harness import MISSED_TARGETS, ensure_peer_python, report_result
from evallab.api import EvaluationResult

ROW_COUNT = 100_000
TIMED_RESAMPLE_COUNT = 5
RESAMPLE_COUNT = 1000
PEER_CODE = """
import json, sys, time
import sys
import numpy as np
from fairlearn.metrics import MetricFrame, true_negative_rate
from sklearn.metrics import precision_score, recall_score, roc_auc_score

data = np.load(sys.argv[1])
metrics = {
    "recall": lambda y, p: recall_score(y, p >= 0.5),
    "specificity": lambda y, p: true_negative_rate(y, (p >= 0.5).astype(int)),
    "precision": lambda y, p: precision_score(y, p >= 0.5),
    "roc_auc": roc_auc_score,
}
inputs = dict(y_true=data["y_true"], y_pred=data["y_prob"], sensitive_features=data["labels"])
seconds = []
for extra in ({}, {}, dict(n_boot=int(sys.argv[2]), ci_quantiles=[0.025, 0.975], random_state=0)):
    start = time.perf_counter()
    frame = MetricFrame(metrics=metrics, **inputs, **extra)
    seconds.append(time.perf_counter() - start)
# The first call warms up, and the second is the part of the third that is not resampling.
print(json.dumps({"seconds": seconds[2] - seconds[1], "values": frame.by_group.to_dict("list")}))
"""


def main() -> None:
    rng = np.random.default_rng(0)
    y_prob, labels = expit(rng.normal(-1, 1.5, ROW_COUNT)), rng.integers(6, size=ROW_COUNT)
    y_true = (rng.random(ROW_COUNT) < y_prob).astype(int)
    python = ensure_peer_python("fairlearn", "fairlearn")
    with tempfile.TemporaryDirectory() as directory:
        np.savez(path := Path(directory, "rows.npz"), y_true=y_true, y_prob=y_prob, labels=labels)
        command = [str(python), "-c", PEER_CODE, str(path), str(TIMED_RESAMPLE_COUNT)]
        peer = json.loads(subprocess.check_output(command))

    def evaluate_rows() -> EvaluationResult:
        return evallab.evaluate(y_true, {"model": y_prob}, threshold=0.5, by={"site": labels})

    subgroups = evaluate_rows().subgroups
    for key, expected in peer["values"].items():
        actual = [subgroup.models["model"].metrics[key].value for subgroup in subgroups]
        np.testing.assert_allclose(actual, expected, err_msg=key)
    seconds = statistics.median(timeit.repeat(evaluate_rows, number=1, repeat=5))
    resample_seconds = peer["seconds"] / TIMED_RESAMPLE_COUNT
    report_result("evallab, analytic intervals", seconds, "s")
    report_result(f"fairlearn, per resample ({TIMED_RESAMPLE_COUNT} timed)", resample_seconds, "s")
    speedup = RESAMPLE_COUNT * resample_seconds / seconds
    report_result(
        f"speed-up over {RESAMPLE_COUNT:,} resamples, extrapolated", speedup, "x", at_least=100
    )


if __name__ == "__main__":
    main()
    sys.exit(bool(MISSED_TARGETS))
