"""The report's first table: the results with a model and without one."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evallab.datasets.prediction_set import OutputKind, ThresholdSource
from evallab.evaluation.binary_models import BinaryModelEvaluation
from evallab.evaluation.results import Evaluation
from evallab.parameters import TargetType
from evallab.stats.intervals import Estimate
from evallab.text import format_threshold

EXAMPLE_RECALLS = (0.9, 0.7, 0.5)


class Strategy(NamedTuple):
    name: str
    note: str
    missed: Estimate
    false_alarms: Estimate
    uses_model: bool = False


@dataclass(frozen=True)
class StrategyTable:
    case_count: float  # per 1,000
    strategies: list[Strategy]
    is_threshold_chosen: bool  # if not, the model's rows are examples

    def count_found(self, strategy: Strategy) -> float:
        return round(max(self.case_count - strategy.missed.value, 0), 9)  # no residue of 1e-14


def get_prevalence(evaluation: Evaluation) -> float:
    """Return the `prevalence` parameter, or else the share of positives in the scored rows."""
    return evaluation.settings.prevalence or float(evaluation.predictions.y_true.mean())


def build_strategy_table(evaluation: Evaluation) -> StrategyTable:
    model = evaluation.binary_models[evaluation.recommendation.featured_model]
    case_count = 1000 * get_prevalence(evaluation)
    is_labels = model.kind is OutputKind.LABELS
    is_chosen = is_labels or model.thresholds.source is not ThresholdSource.DEFAULT
    if is_chosen:
        point = model.chosen
        note = (
            "as labelled" if is_labels else f"flags at {format_threshold(point.threshold)} or more"
        )
        rows = [
            Strategy(model.name, note, point.missed_per_1000, point.false_alarms_per_1000, True)
        ]
    else:
        rows = _list_examples(model, case_count)
    none, cases, others = map(_to_point_estimate, (0, case_count, 1000 - case_count))
    rows.append(Strategy("No model", "flag no one", cases, none))
    rows.append(Strategy("No model", "flag everyone", none, others))
    return StrategyTable(case_count, rows, is_chosen)


def _list_examples(model: BinaryModelEvaluation, case_count: float) -> list[Strategy]:
    """Return points on the model's ROC curve, without intervals: these rows selected them."""
    ranking = model.ranking
    recalls = ranking.tp / ranking.positive_count
    return [
        Strategy(
            model.name,
            f"set to find {recalls[index]:.0%}",
            _to_point_estimate(case_count * (1 - recalls[index])),
            _to_point_estimate((1000 - case_count) * ranking.fp[index] / ranking.negative_count),
            uses_model=True,
        )
        for index in dict.fromkeys(np.searchsorted(recalls, EXAMPLE_RECALLS).tolist())
    ]


def _to_point_estimate(value: float) -> Estimate:
    return Estimate(float(value), np.nan, np.nan)


def compute_null_metrics(evaluation: Evaluation) -> dict[str, float]:
    """Return the main metrics of predicting the scored rows' mean, or their class shares."""
    y_true, target = evaluation.predictions.y_true, evaluation.predictions.target
    if target.type is TargetType.REGRESSION:
        mae = float(np.abs(y_true - y_true.mean()).mean())
        return {"mae": mae, "rmse": float(y_true.std()), "r2": 0.0, "bias": 0.0}
    shares = np.unique(y_true, return_counts=True)[1] / len(y_true)
    accuracy = float(shares.max())
    return {
        "accuracy": accuracy,
        "macro_f1": 2 * accuracy / (1 + accuracy) / len(shares),
        "roc_auc": 0.5,
        "log_loss": float(-shares @ np.log(shares)),
    }
