"""A methods paragraph for a manuscript, stating what this run did."""

import re
from collections.abc import Iterator

from evallab.datasets.prediction_set import OutputKind, ThresholdSource
from evallab.datasets.validation import ValidationScheme
from evallab.diagnostics import Severity
from evallab.evaluation.descriptions import describe_costs
from evallab.evaluation.results import Evaluation
from evallab.reporting.wording import describe_outcomes, format_outcome
from evallab.stats.intervals import CONFIDENCE_LEVEL
from evallab.text import format_count, format_threshold, join_with_and

# By `Estimate.method`. An unlisted method appears under its own name.
INTERVAL_METHODS = frozendict(
    wilson="Wilson score intervals",
    newcombe="Newcombe score intervals",
    skewed_score="skewness-corrected score intervals",
    wald="Wald intervals",
    log_wald="Wald intervals on the log scale",
    dirichlet="equal-tailed Dirichlet posterior intervals",
    mover="Wilson intervals of the classes combined by variance recovery (MOVER)",
    rescaled_wilson="Wilson score intervals rescaled to the influence-function variance",
    t="Student's t intervals",
    log_t="Student's t intervals on the log scale, widened for heavy tails,",
)
# By the key of the deciding metric.
PAIRED_TESTS = frozendict(
    roc_auc="DeLong's test",
    average_precision="a z-test with the jackknife variance",
    f1="a z-test with the jackknife variance",
    macro_f1="a z-test with the jackknife variance",
    net_benefit="a score-type test",
) | dict.fromkeys(("brier", "log_loss", "mae", "mse"), "a t-test")
VALIDATION_SCHEMES = frozendict(
    {
        ValidationScheme.HOLDOUT: "internal, on a random held-out sample",
        ValidationScheme.CROSS_VALIDATION: "internal, by {0.fold_count}-fold cross-validation",
        ValidationScheme.TEMPORAL: "temporal, on the latest observations",
        ValidationScheme.EXTERNAL: "external, on a separate data set",
    }
)
THRESHOLD_SOURCES = frozendict(
    {
        ThresholdSource.TRAINING: "selected on out-of-fold predictions for the training rows",
        ThresholdSource.GIVEN: "specified by the analyst",
        ThresholdSource.COST_RATIO: "derived from the stated cost ratio",
        ThresholdSource.DEFAULT: "the software's default",
    }
)


def describe_methods(evaluation: Evaluation) -> str:
    is_binary = evaluation.predictions.target.is_binary
    versions = (f"{name} {version}" for name, version in evaluation.provenance.versions.items())
    sentences = [
        *_describe_sample(evaluation),
        *(
            _describe_binary_analysis(evaluation)
            if is_binary
            else _describe_other_analysis(evaluation)
        ),
        *_describe_inference(evaluation),
        f"Analyses used evallab, with {join_with_and(versions)}, and random seed "
        f"{evaluation.settings.seed}.",
    ]
    return " ".join(sentences)


def _describe_sample(evaluation: Evaluation) -> Iterator[str]:
    predictions, source = evaluation.predictions, evaluation.predictions.source
    models = f"{format_count(len(evaluation.models), 'model')} ({', '.join(evaluation.models)})"
    outcome = f"“{format_outcome(predictions.target)}”"
    if predictions.trained:
        validation = predictions.validation
        row_count = validation.training_row_count if validation else source.row_count
        yield (
            f"We developed {models} to predict {outcome} from "
            f"{format_count(len(source.feature_names), 'predictor')}, in {row_count:,} "
            "observations."
        )
    else:
        yield f"We evaluated the predictions of {models} for {outcome}, without refitting."
    if validation := predictions.validation:
        yield f"Validation was {VALIDATION_SCHEMES[validation.scheme].format(validation)}."
    steps = evaluation.provenance.steps
    for message in (step.message for step in steps if step.severity is Severity.DETAIL):
        # A step starts with its verb, as in a list, and a manuscript needs the subject.
        yield re.sub(r"^(Held|Chose|Split|\w+ed) ", lambda verb: f"We {verb[0].lower()}", message)


def _describe_binary_analysis(evaluation: Evaluation) -> Iterator[str]:
    predictions, models = evaluation.predictions, evaluation.models.values()
    yield (
        f"Performance was estimated on {len(predictions.y_true):,} observations with "
        f"{format_count(predictions.y_true.sum(), 'event')}."
    )
    thresholds: dict[ThresholdSource, list[str]] = {}
    for model in models:
        if model.kind is not OutputKind.LABELS:
            value = f"{format_threshold(model.thresholds.chosen)} for {model.name}"
            thresholds.setdefault(model.thresholds.source, []).append(value)
    for source, values in thresholds.items():
        yield f"The decision threshold ({', '.join(values)}) was {THRESHOLD_SOURCES[source]}."
    is_cross_validated = any(output.row_thresholds for output in predictions.outputs.values())
    if is_cross_validated and ThresholdSource.TRAINING in thresholds:
        yield (
            "Each fold was scored at its own threshold. Those given are the final models', set to "
            "flag the same share of observations."
        )
    if thresholds:
        yield "Discrimination was measured by the ROC AUC and average precision."
    if any(model.kind is OutputKind.PROBABILITIES for model in models):
        yield (
            "Calibration was assessed by the calibration intercept and slope, the ratio of "
            "observed to expected events and, where the sample allowed, a calibration curve (Firth "
            "logistic regression on a natural cubic spline of the predicted log odds). Utility was "
            "assessed by decision curve analysis, and by net benefit at a threshold probability of "
            f"{evaluation.net_benefit_threshold:.3g}."
        )
    yield from describe_costs(evaluation)
    if prevalence := evaluation.settings.prevalence:
        yield (
            "Predictive values, error rates per 1,000 and net benefit were restated for a "
            f"prevalence of {100 * prevalence:g}%."
        )


def _describe_other_analysis(evaluation: Evaluation) -> Iterator[str]:
    predictions = evaluation.predictions
    yield (
        f"Performance was estimated on {len(predictions.y_true):,} observations, "
        f"{describe_outcomes(predictions)}."
    )
    if not predictions.target.classes:
        yield (
            "Calibration was assessed by the mean error and by the least-squares slope of observed "
            "on predicted values. The null model predicted the mean of these observations."
        )
        return
    yield "Macro averages were taken over the classes that occurred."
    if any(model.kind is OutputKind.PROBABILITIES for model in evaluation.models.values()):
        yield (
            "Each observation was assigned its most probable class. The ROC AUC is Hand and Till's "
            "mean over pairs of classes, and the Brier score is summed over the classes."
        )


def _describe_inference(evaluation: Evaluation) -> Iterator[str]:
    predictions, labels = evaluation.predictions, dict[str, dict[str, None]]()
    for model in evaluation.models.values():
        for key, estimate in model.metrics.items():
            if estimate.method:
                name = INTERVAL_METHODS.get(estimate.method, f"{estimate.method} intervals")
                labels.setdefault(name, {})[evaluation.metrics[key].inline_label] = None
    methods = "; ".join(f"{name} for {join_with_and(metrics)}" for name, metrics in labels.items())
    yield f"The {CONFIDENCE_LEVEL:.0%} confidence intervals are {methods}."
    if group_count := evaluation.design.group_count:
        yield (
            "Intervals and tests allow for the correlation of observations within "
            f"{group_count:,} groups, by cluster-robust variances and Student's t."
        )
    if predictions.variance_inflation != 1:
        unstable = ", and by more for decisions that varied between folds beyond chance"
        yield (
            "Because cross-validation folds share training rows, variances were multiplied by "
            f"{predictions.variance_inflation:g}{unstable if predictions.target.is_binary else ''}."
        )
    if evaluation.subgroups:
        condition = ", at the overall threshold" if predictions.target.is_binary else ""
        yield (
            f"Each subgroup of {join_with_and(evaluation.subgroups_by_column)} was compared with "
            f"the weighted mean of the others{condition}, by recovering variances "
            "from the confidence limits (MOVER), with Holm's adjustment over all subgroup tests."
        )
    if comparisons := evaluation.candidate_comparisons:
        keys = dict.fromkeys(comparison.metric for comparison in comparisons)
        metrics = join_with_and(
            f"{evaluation.metrics[key].inline_label} ({PAIRED_TESTS[key]})" for key in keys
        )
        adjustment = ", with Holm's adjustment of p-values" if len(comparisons) > 1 else ""
        yield f"Models were compared by two-sided paired tests of {metrics}{adjustment}."
