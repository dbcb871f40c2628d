"""Estimate every metric in each subgroup, and test each subgroup against the others."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from evallab.datasets.prediction_set import OutputKind, PredictionSet
from evallab.datasets.subgroups import split_subgroups
from evallab.errors import LabError
from evallab.evaluation.metrics import METRICS, estimate_metrics
from evallab.evaluation.metrics.definition import Metric, SubgroupRule
from evallab.evaluation.samples import ModelSample, Study, build_prediction_design
from evallab.parallel import map_array_jobs
from evallab.parameters import format_parameter
from evallab.stats.calibration import compute_log_odds_shift
from evallab.stats.counts import ConfusionCounts
from evallab.stats.design import estimate_share
from evallab.stats.intervals import SIGNIFICANCE_LEVEL, Estimate
from evallab.stats.multiple_testing import adjust_holm
from evallab.stats.unpaired import average_estimates, compute_independent_p
from evallab.tables.table import Table


class SubgroupStatus(StrEnum):
    FAILED = "failed"  # worse than in the other subgroups, by a large and significant difference
    EXPLAINED_BY_PREVALENCE = "explained_by_prevalence"  # the true risks would fail it too
    NO_FAILURE_SHOWN = "no_failure_shown"
    TOO_SMALL = "too_small"
    UNTESTABLE = "untestable"  # the metric is undefined here, or in every other subgroup


@dataclass(frozen=True)
class SubgroupTest:
    """One metric of one candidate in a subgroup, against the other subgroups of its column."""

    model: str
    metric: str
    status: SubgroupStatus
    reference: float  # the weighted mean of the other subgroups' values
    p: float
    p_adjusted: float

    @property
    def is_tested(self) -> bool:
        return not math.isnan(self.p)


@dataclass(frozen=True)
class SubgroupModel:
    counts: ConfusionCounts | None  # at the model's overall threshold, if the target is binary
    metrics: frozendict[str, Estimate]


@dataclass(frozen=True, eq=False)
class Subgroup:
    """The scored rows that have one `value` in one `column`."""

    column: str
    value: str
    row_count: int
    group_count: int | None
    models: frozendict[str, SubgroupModel]
    tests: tuple[SubgroupTest, ...]

    @property
    def label(self) -> str:
        return f"{self.column} = {self.value}"

    def select_tests(self, status: SubgroupStatus, model: str | None = None) -> list[SubgroupTest]:
        return [
            test for test in self.tests if test.status is status and model in (None, test.model)
        ]

    def get_status(self, model: str, metric: str) -> SubgroupStatus | None:
        tests = (test for test in self.tests if (test.model, test.metric) == (model, metric))
        return next((test.status for test in tests), None)


@dataclass(frozen=True, eq=False)
class _Stratum:
    """One subgroup's rows and estimates, before any test."""

    predictions: PredictionSet
    study: Study
    models: frozendict[str, SubgroupModel]
    row_counts: list[int]  # by class
    unit_counts: list[int]  # by class: the groups that hold it, or else its rows


@dataclass(frozen=True, eq=False)
class _Contrast:
    """One metric of one model, in a stratum and in the other strata of its column."""

    stratum: _Stratum
    others: tuple[_Stratum, ...]
    model: str
    metric: Metric
    rule: SubgroupRule

    @property
    def estimate(self) -> Estimate:
        return self.stratum.models[self.model].metrics[self.metric.key]

    @property
    def reference(self) -> Estimate:
        # The AUC of the others' pooled rows would include the differences between those strata.
        return average_estimates(
            [other.models[self.model].metrics[self.metric.key] for other in self.others],
            [self.rule.select_count(other.row_counts) for other in self.others],
        )

    def compute_p(self, estimate: Estimate) -> float:
        own, *others = (s.study.design.degrees_of_freedom for s in (self.stratum, *self.others))
        return compute_independent_p(estimate, self.reference, min(own, sum(others)))

    def is_much_worse(self, estimate: Estimate) -> bool:
        rule, reference = self.rule, self.reference.value
        difference = estimate.value - reference
        min_difference = rule.min_difference
        if rule.is_relative:
            min_difference *= abs(reference)
        elif self.metric.unit_power:
            min_difference *= self.stratum.models[self.model].metrics["rmse"].value
        if abs(difference) < min_difference:
            return False
        if rule.ideal_value is None:
            return (difference < 0) == self.metric.greater_is_better
        return math.copysign(1, difference) * (estimate.value - rule.ideal_value) >= (
            min_difference / 2
        )


def evaluate_subgroups(predictions: PredictionSet, study: Study) -> tuple[Subgroup, ...]:
    """Return the subgroups of each column in `study.settings.by`, at the overall thresholds."""
    if not study.settings.by:
        return ()
    table = Table(predictions.source.name, predictions.other_columns)
    predictions = replace(predictions, other_columns=pd.DataFrame())  # not copied per subgroup
    columns = {}
    for column, subgroups in split_subgroups(table, study.settings.by).items():
        measured = map_array_jobs(
            lambda indices: _measure_stratum(predictions.select_rows(indices), study),
            list(subgroups.values()),
            len(predictions.y_true),
            "Evaluating subgroups",
        )
        columns[column] = dict(zip(subgroups, measured, strict=True))
    contrasts = [
        contrast
        for strata in columns.values()
        for contrast in _list_contrasts(list(strata.values()), predictions)
    ]
    tests = _run_tests(contrasts)
    return tuple(
        Subgroup(
            column,
            value,
            len(stratum.predictions.y_true),
            stratum.study.design.group_count,
            stratum.models,
            tuple(
                test for each, test in zip(contrasts, tests, strict=True) if each.stratum is stratum
            ),
        )
        for column, strata in columns.items()
        for value, stratum in strata.items()
    )


def validate_subgroup_columns(table: Table, by: Sequence[str], target_name: str) -> None:
    """Raise LabError, before any slow step, if `by` names an unusable column of `table`."""
    if target_name in split_subgroups(table, by):
        raise LabError(
            f"Column {target_name!r} is the target, so {format_parameter('by')} cannot name it."
        )


def _measure_stratum(predictions: PredictionSet, overall: Study) -> _Stratum:
    y_true, groups = predictions.y_true, predictions.groups
    is_binary = predictions.target.is_binary
    design = build_prediction_design(predictions)
    study = replace(overall, y_true=y_true, design=design, fold_indices=predictions.fold_indices)
    models = {}
    for name, output in predictions.outputs.items():
        sample = ModelSample(study, output)
        models[name] = SubgroupModel(sample.counts if is_binary else None, estimate_metrics(sample))
    # Multiclass rows are counted together, so that one rare class does not prevent every test.
    masks = [y_true == 0, y_true == 1] if is_binary else [np.ones(len(y_true), bool)]
    row_counts = [int(mask.sum()) for mask in masks]
    unit_counts = row_counts if groups is None else [len(np.unique(groups[m])) for m in masks]
    return _Stratum(predictions, study, frozendict(models), row_counts, unit_counts)


def _list_contrasts(strata: Sequence[_Stratum], predictions: PredictionSet) -> Iterator[_Contrast]:
    """Yield every contrast of one column. One that cannot be tested has no `others`."""
    for name in predictions.candidates:
        for metric in METRICS[predictions.target.type]:
            rule = metric.subgroup_rule
            if rule is None or predictions.outputs[name].kind not in metric.output_kinds:
                continue
            testable = [
                stratum
                for stratum in strata
                if not _is_too_small(stratum, rule)
                and math.isfinite(stratum.models[name].metrics[metric.key].low)
            ]
            for stratum in strata:
                others = [s for s in testable if s is not stratum] if stratum in testable else []
                yield _Contrast(stratum, tuple(others), name, metric, rule)


def _is_too_small(stratum: _Stratum, rule: SubgroupRule) -> bool:
    return rule.select_count(stratum.unit_counts) < rule.min_count


def _run_tests(contrasts: Sequence[_Contrast]) -> list[SubgroupTest]:
    """Test each contrast, with Holm's adjustment over all columns, models and metrics."""
    # With two subgroups, each against the other is one hypothesis.
    keys = [
        (each.model, each.metric.key, frozenset((each.stratum, *each.others)))
        if len(each.others) == 1
        else each
        for each in contrasts
    ]
    p_values = {
        key: each.compute_p(each.estimate)
        for key, each in zip(keys, contrasts, strict=True)
        if each.others
    }
    adjusted = dict(zip(p_values, adjust_holm(list(p_values.values())), strict=True))
    tests = []
    for key, contrast in zip(keys, contrasts, strict=True):
        p, p_adjusted = p_values.get(key, math.nan), adjusted.get(key, math.nan)
        reference = contrast.reference.value if contrast.others else math.nan
        status = _classify_contrast(contrast, p_adjusted, len(p_values))
        tests.append(
            SubgroupTest(contrast.model, contrast.metric.key, status, reference, p, p_adjusted)
        )
    return tests


def _classify_contrast(contrast: _Contrast, p_adjusted: float, test_count: int) -> SubgroupStatus:
    if _is_too_small(contrast.stratum, contrast.rule):
        return SubgroupStatus.TOO_SMALL
    if not contrast.others:
        return SubgroupStatus.UNTESTABLE
    if p_adjusted >= SIGNIFICANCE_LEVEL or not contrast.is_much_worse(contrast.estimate):
        return SubgroupStatus.NO_FAILURE_SHOWN
    if (restated := _restate_at_other_prevalence(contrast)) and not (
        contrast.is_much_worse(restated)
        and contrast.compute_p(restated) * test_count < SIGNIFICANCE_LEVEL
    ):
        return SubgroupStatus.EXPLAINED_BY_PREVALENCE
    return SubgroupStatus.FAILED


def _restate_at_other_prevalence(contrast: _Contrast) -> Estimate | None:
    """Return the metric with the stratum's log odds shifted to the other strata's prevalence.

    At one threshold, even the true risks have a lower recall where the outcome is rarer
    (Chouldechova 2017). Return None unless that can apply and the prevalences differ significantly.
    """
    stratum = contrast.stratum
    output = stratum.predictions.outputs[contrast.model]
    if not contrast.rule.depends_on_prevalence or output.kind is not OutputKind.PROBABILITIES:
        return None
    own, *others = (
        estimate_share(each.study.y_true == 1, each.study.design)
        for each in (stratum, *contrast.others)
    )
    weights = [contrast.rule.select_count(each.row_counts) for each in contrast.others]
    reference = average_estimates(others, weights)
    if compute_independent_p(own, reference) >= SIGNIFICANCE_LEVEL or not (
        0 < own.value < 1 and 0 < reference.value < 1
    ):
        return None
    shift = compute_log_odds_shift(own.value, reference.value)
    shifted = replace(output, values=expit(logit(output.values) + shift))
    return contrast.metric.estimate(ModelSample(stratum.study, shifted))
