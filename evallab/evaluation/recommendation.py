"""Decide which model to recommend, if any. docs/own-data.md lists the conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import islice

from evallab.datasets.prediction_set import OutputKind, ThresholdSource
from evallab.evaluation.binary_models import BinaryModelEvaluation
from evallab.evaluation.comparisons import Comparison
from evallab.evaluation.concerns import Concern, ConcernCode, find_miscalibration
from evallab.evaluation.descriptions import (
    describe_costs,
    describe_difference,
    describe_expected_errors,
    describe_no_model,
    describe_performance,
    describe_too_few_groups,
)
from evallab.evaluation.measurements import Measurements
from evallab.evaluation.next_steps import list_class_size_steps, list_power_steps
from evallab.evaluation.subgroup_findings import describe_subgroup_failures
from evallab.parameters import format_parameter
from evallab.text import format_number, format_p_value, format_threshold, join_with_and

MIN_CLASS_COUNT = 20  # with fewer test rows of a class, the paired tests reject too often
MIN_ROW_COUNT = 2 * MIN_CLASS_COUNT  # for a multiclass or continuous target


class RecommendationStatus(StrEnum):
    RECOMMENDED = "recommended"  # the only status with a `model`
    TIE = "tie"  # several models beat having no model, and none beats all the others
    INCONCLUSIVE = "inconclusive"  # one model beats having no model, but not all the others
    NOT_SHOWN_USEFUL = "not_shown_useful"  # no model is shown to beat having no model
    WORSE_THAN_NO_MODEL = "worse_than_no_model"  # every model is shown to be worse
    SUSPECTED_LEAK = "suspected_leak"
    TOO_FEW_ROWS = "too_few_rows"
    TOO_FEW_GROUPS = "too_few_groups"


@dataclass(frozen=True)
class Recommendation:
    status: RecommendationStatus
    headline: str  # one sentence, and a second if has_subgroup_failure
    featured_model: str  # `model`, or else the first candidate that no other beats
    useful_models: tuple[str, ...] = ()  # the candidates that beat having no model
    details: tuple[str, ...] = ()  # sentences of evidence
    concerns: tuple[Concern, ...] = ()
    next_steps: tuple[str, ...] = ()  # sentences that say what the user should do
    has_subgroup_failure: bool = False  # of a model that it names

    @property
    def model(self) -> str | None:
        return self.featured_model if self.status is RecommendationStatus.RECOMMENDED else None

    @property
    def text(self) -> str:
        concerns = dict.fromkeys(concern.message for concern in self.concerns)
        return " ".join([self.headline, *self.details, *concerns, *self.next_steps])


def recommend_model(measurements: Measurements) -> Recommendation:
    result = _select_recommendation(measurements)
    names = result.useful_models if result.model is None else ()
    if failures := describe_subgroup_failures(measurements, names or [result.featured_model]):
        headline = f"{result.headline} Warning: {failures}."
        return replace(result, headline=headline, has_subgroup_failure=True)
    return result


def _select_recommendation(measurements: Measurements) -> Recommendation:
    candidates = measurements.predictions.candidates
    decisive = [
        comparison
        for comparison in measurements.candidate_comparisons
        if comparison.winner and not _describe_threshold_conflict(measurements, comparison)
    ]
    losers = {comparison.get_other(str(comparison.winner)) for comparison in decisive}
    useful = tuple(name for name in candidates if measurements.models[name].beats_no_model)
    featured = min(candidates, key=lambda name: (name in losers, name not in useful))
    if unmet := _check_preconditions(measurements, featured):
        return unmet
    if not useful:
        return _explain_no_useful_model(measurements, featured)
    for name in useful:
        wins = [comparison for comparison in decisive if comparison.winner == name]
        if len(wins) == len(candidates) - 1:
            return _explain_recommendation(measurements, name, useful, wins)
    return _explain_tie(measurements, featured, useful, [n for n in candidates if n in losers])


def _check_preconditions(measurements: Measurements, featured: str) -> Recommendation | None:
    """Return the result for data that support no recommendation, whatever the scores."""
    predictions = measurements.predictions
    if leaks := predictions.source.suspected_leaks:
        headline = (
            f"No model is recommended: {join_with_and(map(repr, leaks))} may leak the outcome, "
            "which would make every score too good."
        )
        next_step = (
            f"If a column is not known at the time of prediction, leave it out with "
            f"{format_parameter('drop', 'COLUMN')}. If it is, confirm it with "
            f"{format_parameter('keep', 'COLUMN')}."
        )
        return Recommendation(
            RecommendationStatus.SUSPECTED_LEAK, headline, featured, next_steps=(next_step,)
        )
    if predictions.target.is_binary:
        count = int(predictions.target.count_classes(predictions.y_true).min())
        min_count, cause = MIN_CLASS_COUNT, f"the rarer class has only {count} of the test rows"
    else:
        count = len(predictions.y_true)
        min_count, cause = MIN_ROW_COUNT, f"there are only {count} test rows"
    if count < min_count:
        headline = f"These data cannot tell: {cause}, and a recommendation needs {min_count}."
        steps = tuple(list_class_size_steps(measurements, MIN_CLASS_COUNT))
        return Recommendation(
            RecommendationStatus.TOO_FEW_ROWS, headline, featured, next_steps=steps
        )
    if measurements.has_too_few_groups:
        headline = f"These data cannot tell: {describe_too_few_groups(measurements)}."
        next_step = (
            f"Give {format_parameter('groups')} the units that were sampled, such as patients, and "
            "not a category, such as sex."
        )
        return Recommendation(
            RecommendationStatus.TOO_FEW_GROUPS, headline, featured, next_steps=(next_step,)
        )
    return None


def _explain_no_useful_model(measurements: Measurements, featured: str) -> Recommendation:
    candidates = measurements.predictions.candidates
    subject = featured if len(candidates) == 1 else "every model"
    policy = measurements.models[featured].no_model_comparisons[-1].policy
    if all(measurements.models[name].loses_to_no_model for name in candidates):
        status, reason = (
            RecommendationStatus.WORSE_THAN_NO_MODEL,
            f"{subject} is worse than having no model",
        )
    elif measurements.cost_threshold is None:
        status, reason = (
            RecommendationStatus.NOT_SHOWN_USEFUL,
            f"none is clearly better than {policy}",
        )
    else:
        status, reason = (
            RecommendationStatus.NOT_SHOWN_USEFUL,
            "none is shown to be better than having no model",
        )
    # Miscalibration is the usual reason why a model that ranks well has no net benefit.
    ranks_well = measurements.models[featured].no_model_comparisons[0].is_better
    ranks_well |= not measurements.predictions.target.classes  # a bias alone can make R² negative
    return Recommendation(
        status,
        f"No model is recommended: {reason}.",
        featured,
        details=(*describe_costs(measurements), describe_no_model(measurements, featured)),
        concerns=find_miscalibration(measurements, [featured] if ranks_well else []),
    )


def _explain_tie(
    measurements: Measurements, featured: str, useful: tuple[str, ...], losers: Sequence[str]
) -> Recommendation:
    policies = {measurements.models[name].no_model_comparisons[-1].policy for name in useful}
    policy = policies.pop() if len(policies) == 1 else "having no model"
    if len(useful) > 1:
        status = RecommendationStatus.TIE
        worth = ", so each is worth using" if measurements.assesses_usefulness else ""
        headline = (
            f"{join_with_and(useful)} each do better than {policy}{worth}, but "
            "these data cannot tell which is best."
        )
    else:
        status = RecommendationStatus.INCONCLUSIVE
        headline = (
            f"Only {useful[0]} is shown to do better than {policy}, but these data cannot tell "
            "which model is best."
        )
    comparisons, details = measurements.candidate_comparisons, [*describe_costs(measurements)]
    if len(comparisons) == 1:
        details.append(describe_difference(measurements, comparisons[0]))
    else:
        details.append("None beats every other, once the number of comparisons is allowed for.")
        if losers:
            details.append(f"Beaten by at least one other: {join_with_and(losers)}.")
    conflicts = filter(
        None, (_describe_threshold_conflict(measurements, each) for each in comparisons)
    )
    details += islice(dict.fromkeys(conflicts), 2)
    concerns = find_miscalibration(measurements, useful)
    next_steps = (*list_power_steps(measurements, featured), *_request_costs(measurements, useful))
    return Recommendation(status, headline, featured, useful, tuple(details), concerns, next_steps)


def _explain_recommendation(
    measurements: Measurements, name: str, useful: tuple[str, ...], wins: Sequence[Comparison]
) -> Recommendation:
    model, details = measurements.models[name], [*describe_costs(measurements)]
    if wins:
        metrics = [measurements.metrics[key] for key in dict.fromkeys(win.metric for win in wins)]
        advantage = metrics[0].advantage if len(metrics) == 1 else "does better"
        other = wins[0].get_other(name) if len(wins) == 1 else "every other model"
        labels = join_with_and(metric.inline_label for metric in metrics)
        p = format_p_value(max(win.p_adjusted for win in wins))
        headline = f"Prefer {name}: it {advantage} than {other} ({labels}, {p})."
    else:
        headline = f"{name} does better than {model.no_model_comparisons[-1].policy}."
    if not wins or measurements.cost_threshold is not None:
        details.append(describe_no_model(measurements, name))
    if not isinstance(model, BinaryModelEvaluation):
        details.append(describe_performance(measurements, name))
    elif model.kind is OutputKind.LABELS:
        details.append(f"Expect {describe_expected_errors(model.chosen)}.")
    elif model.thresholds.source is not ThresholdSource.DEFAULT:
        threshold = format_threshold(model.thresholds.chosen)
        details.append(
            f"At its threshold of {threshold}, expect {describe_expected_errors(model.chosen)}."
        )
    concerns = find_miscalibration(measurements, [name])
    deficits = (_describe_primary_deficit(measurements, name, win.get_other(name)) for win in wins)
    if deficit := next(filter(None, deficits), None):
        message = f"But at these thresholds {deficit}: give {name} a threshold that suits it first."
        concerns += (Concern(ConcernCode.PRIMARY_METRIC_LOWER, name, message),)
    next_steps = tuple(_request_costs(measurements, [name]))
    return Recommendation(
        RecommendationStatus.RECOMMENDED,
        headline,
        name,
        useful,
        tuple(details),
        concerns,
        next_steps,
    )


def _request_costs(measurements: Measurements, names: Sequence[str]) -> Iterator[str]:
    """Ask for an operating point if a named model has only the default threshold."""
    if any(_has_default_threshold(measurements, name) for name in names):
        yield (
            f"This judges ranking only. To judge decisions, give {format_parameter('cost_ratio')} "
            f"(how many false alarms one missed case is worth) or {format_parameter('threshold')}."
        )


def _has_default_threshold(measurements: Measurements, name: str) -> bool:
    model = measurements.models[name]
    return (
        model.kind is not OutputKind.LABELS and model.thresholds.source is ThresholdSource.DEFAULT
    )


def _describe_primary_deficit(measurements: Measurements, name: str, other: str) -> str | None:
    """Describe a primary metric whose interval lies wholly below that of a useful `other`.

    Given costs already weigh the two kinds of error, and the user did not choose a default.
    """
    if not measurements.predictions.target.is_binary:
        return None  # its primary metric is the one that decides
    if measurements.cost_threshold is not None or _has_default_threshold(measurements, name):
        return None
    key = measurements.primary_metric
    own, others = (measurements.models[each].metrics[key] for each in (name, other))
    if own.high < others.low and measurements.models[other].beats_no_model:
        return (
            f"the {measurements.metrics[key].inline_label} of {name} is "
            f"{format_number(own.value)}, against {format_number(others.value)} for {other}"
        )
    return None


def _describe_threshold_conflict(measurements: Measurements, comparison: Comparison) -> str | None:
    """Return the reason, if any, why a significant difference does not decide."""
    if (winner := comparison.winner) is None or comparison.metric != "f1":
        return None
    if _has_default_threshold(measurements, loser := comparison.get_other(winner)):
        return (
            f"But {loser} is flagged at 0.5, which nobody chose: give it a "
            f"{format_parameter('threshold')}."
        )
    deficit = _describe_primary_deficit(measurements, winner, loser)
    return deficit and f"But {deficit}, and that matters most in this use case."
