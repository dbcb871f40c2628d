"""From a PredictionSet to an Evaluation, which holds values only and can be pickled."""

from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from evallab.datasets.prediction_set import PredictionSet
from evallab.diagnostics import Diagnostic, Severity
from evallab.evaluation.measurements import Measurements, measure_predictions
from evallab.evaluation.recommendation import Recommendation, recommend_model
from evallab.evaluation.result_warnings import diagnose_measurements
from evallab.evaluation.settings import EvaluationSettings
from evallab.evaluation.subgroup_findings import diagnose_subgroups


@dataclass(frozen=True)
class Provenance:
    """How the results were produced."""

    versions: frozendict[str, str]
    steps: tuple[Diagnostic, ...]  # what was done to the data, then how models were trained
    command: str | None = None
    input_paths: tuple[Path, ...] = ()
    # For each task: "reference", or the status of the learner's code that produced the numbers.
    task_statuses: frozendict[int, str] = frozendict.fromkeys(range(1, 9), "reference")


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Measurements):
    recommendation: Recommendation
    diagnostics: tuple[Diagnostic, ...]  # the warnings
    provenance: Provenance
    new_predictions: pd.DataFrame | None = field(default=None, kw_only=True)  # for new rows

    def __repr__(self) -> str:
        warnings = "".join(f"\nWarning: {each.message}" for each in self.diagnostics)
        return f"<Evaluation: {self.recommendation.text}{warnings}>"


def evaluate_predictions(predictions: PredictionSet, settings: EvaluationSettings) -> Evaluation:
    """Estimate every metric, compare every pair of models, and recommend one if possible."""
    measurements = measure_predictions(predictions, settings)
    by_severity = {
        severity: [each for each in predictions.diagnostics if each.severity is severity]
        for severity in Severity
    }
    return Evaluation(
        **vars(measurements),
        recommendation=recommend_model(measurements),
        diagnostics=(
            *diagnose_subgroups(measurements),
            *diagnose_measurements(measurements),
            *by_severity[Severity.WARNING],
        ),
        provenance=Provenance(
            frozendict({library: version(library) for library in ("scikit-learn", "numpy")}),
            (*by_severity[Severity.INFO], *by_severity[Severity.DETAIL]),
        ),
    )
