"""Net benefit against the threshold probability, restated for any `prevalence` parameter."""

from dataclasses import dataclass

from scipy.special import expit, logit

from evallab.arrays import Floats
from evallab.datasets.prediction_set import OutputKind, ThresholdSource
from evallab.evaluation.measurements import Measurements
from evallab.modeling.given_thresholds import get_training_prevalence
from evallab.stats.calibration import compute_log_odds_shift
from evallab.stats.net_benefit import restate_net_benefit
from evallab.stats.ranking import count_flagged


@dataclass(frozen=True, eq=False)
class DecisionCurves:
    """One net benefit per threshold. That of flagging no one is 0."""

    models: dict[str, Floats]  # every model that gives probabilities
    flag_everyone: Floats


def compute_decision_curves(measurements: Measurements, thresholds: Floats) -> DecisionCurves:
    predictions, prevalence = measurements.predictions, measurements.settings.prevalence
    positive_count = int(predictions.y_true.sum())
    negative_count = len(predictions.y_true) - positive_count
    curves = {}
    for name, model in measurements.binary_models.items():
        if model.kind is not OutputKind.PROBABILITIES:
            continue
        cutoffs = thresholds
        if (
            prevalence
            and predictions.trained
            and model.thresholds.source is ThresholdSource.COST_RATIO
        ):
            shift = compute_log_odds_shift(get_training_prevalence(predictions), prevalence)
            cutoffs = expit(logit(thresholds) - shift)
        tp, fp = count_flagged(model.ranking, cutoffs)
        tn, fn = negative_count - fp, positive_count - tp
        curves[name] = restate_net_benefit(tn, fp, fn, tp, thresholds, prevalence)
    flag_everyone = restate_net_benefit(
        0, negative_count, 0, positive_count, thresholds, prevalence
    )
    return DecisionCurves(curves, flag_everyone)
