"""The data behind the report's explorer. Its size does not depend on the row count."""

import sys
from typing import Any

import numpy as np

from evallab.arrays import Floats
from evallab.datasets.prediction_set import OutputKind
from evallab.evaluation.binary_models import BinaryModelEvaluation
from evallab.evaluation.results import Evaluation
from evallab.modeling.given_thresholds import get_training_prevalence
from evallab.reporting.binary_panels import sample_roc_indices
from evallab.reporting.strategies import get_prevalence
from evallab.stats.ranking import count_flagged

MAX_LEVEL_COUNT = 12_000  # over all models; each takes about 25 bytes of the page
COST_RATIO_STOPS = (
    *(0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1, 1.5),
    *range(2, 21),
    *(25, 30, 40, 50, 75, 100, 200, 500, 1000),
)
PERCENT_STOPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, *range(1, 100))


def build_explorer_data(evaluation: Evaluation) -> dict[str, Any]:
    """Return the JSON value that report.js reads."""
    predictions, threshold = evaluation.predictions, evaluation.net_benefit_threshold
    names = list(evaluation.binary_models)
    max_level_count = min(3000, MAX_LEVEL_COUNT // len(names))
    return {
        "positiveCount": int(predictions.y_true.sum()),
        "rowCount": len(predictions.y_true),
        "percent": 100 * get_prevalence(evaluation),
        "samplePercent": 100 * float(predictions.y_true.mean()),
        "percentStops": PERCENT_STOPS,
        "costRatio": (1 - threshold) / threshold if 0 < threshold < 1 else 1,
        "costRatioStops": COST_RATIO_STOPS,
        # The prevalence that the probabilities are calibrated for, where it is known.
        "trainingPrevalence": get_training_prevalence(predictions) if predictions.trained else None,
        "modelIndex": names.index(evaluation.recommendation.featured_model),
        "models": [
            _tabulate_model(model, max_level_count) for model in evaluation.binary_models.values()
        ],
    }


def _tabulate_model(model: BinaryModelEvaluation, max_level_count: int) -> dict[str, Any]:
    """Return exact counts at every distinct score or, if there are too many, on a grid."""
    stops, levels = _list_threshold_stops(model), model.ranking.thresholds
    has_every_level = len(levels) <= max_level_count
    if not has_every_level:
        grid = [stops, _sample_scores(model, max_level_count // 2, digits=4)]
        if model.kind is OutputKind.PROBABILITIES:
            grid.append(1 / (1 + np.array(COST_RATIO_STOPS)))
            grid.append(np.arange(1001) / 1000 if max_level_count >= 2000 else stops)
        levels = np.unique(np.concatenate(grid))[::-1]
    tp, fp = count_flagged(model.ranking, levels)
    return {
        "kind": str(model.kind),
        "threshold": _clip_to_finite(np.array([model.thresholds.chosen])).item(),
        "stops": _clip_to_finite(stops).tolist(),
        "hasEveryLevel": has_every_level,
        "levels": _clip_to_finite(levels).tolist(),
        "tp": tp.tolist(),
        "fp": fp.tolist(),
    }


def _list_threshold_stops(model: BinaryModelEvaluation) -> Floats:
    """Return the thresholds at which the slider stops, in ascending order."""
    if model.kind is OutputKind.PROBABILITIES:
        scores = _sample_scores(model, 101, digits=1)
        stops = np.append(np.arange(101) / 100, scores[scores < 0.01])
    else:
        stops = _sample_scores(model, 101, digits=4)
    thresholds = model.thresholds
    return np.union1d(stops, [thresholds.chosen, thresholds.screening, thresholds.confirmatory])


def _sample_scores(model: BinaryModelEvaluation, count: int, digits: int) -> Floats:
    """Return scores evenly spaced along the ROC curve, rounded to `digits` significant digits."""
    scores = model.ranking.thresholds[sample_roc_indices(model.ranking, count)]
    if model.kind is OutputKind.SCORES and len(finite := scores[np.isfinite(scores)]):
        # Scores that are far from 0 relative to their range need more digits to stay distinct.
        digits += int(np.log10(max(1, np.abs(finite).max() / (np.ptp(finite) or np.inf))))
    return np.array([float(f"{score:.{digits}g}") for score in scores])


def _clip_to_finite(values: Floats) -> Floats:
    return values.clip(-sys.float_info.max, sys.float_info.max)  # JSON has no infinity
