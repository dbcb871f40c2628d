"""What the evaluation of one model has for every target type."""

from dataclasses import dataclass, replace

from evallab.datasets.prediction_set import OutputKind, Thresholds
from evallab.diagnostics import Diagnostic
from evallab.evaluation.metrics import estimate_metrics
from evallab.evaluation.samples import ModelSample
from evallab.stats.intervals import Estimate


@dataclass(frozen=True)
class NoModelComparison:
    """A model against a policy that needs no model."""

    metric: str
    policy: str  # completes "better than ..."
    value: float
    policy_value: float
    gain: Estimate  # positive if the model is better

    @property
    def is_better(self) -> bool:
        return self.gain.low > 0

    @property
    def is_worse(self) -> bool:
        return self.gain.high < 0


@dataclass(frozen=True, eq=False)
class ModelEvaluation:
    """What a model has for every target type. Binary and multiclass models have more."""

    name: str
    kind: OutputKind
    thresholds: Thresholds
    metrics: frozendict[str, Estimate]  # every metric of the target type; NaN if undefined
    diagnostics: tuple[Diagnostic, ...]
    no_model_comparisons: tuple[NoModelComparison, ...]  # with chance, then at any cost threshold

    @property
    def skill_metric(self) -> str:
        """Return the key of the metric by which this model is compared with chance."""
        return self.no_model_comparisons[0].metric

    @property
    def beats_no_model(self) -> bool:
        return all(comparison.is_better for comparison in self.no_model_comparisons)

    @property
    def loses_to_no_model(self) -> bool:
        return any(comparison.is_worse for comparison in self.no_model_comparisons)


def compare_with_value(key: str, skill: Estimate, value: float, policy: str) -> NoModelComparison:
    """Compare a metric for which greater is better with the known `value` of a `policy`."""
    gain = replace(skill, value=skill.value - value, low=skill.low - value, high=skill.high - value)
    return NoModelComparison(key, policy, skill.value, value, gain)


def evaluate_regression_model(name: str, sample: ModelSample) -> ModelEvaluation:
    output, estimates = sample.output, estimate_metrics(sample)
    no_model = compare_with_value("r2", estimates["r2"], 0.0, "predicting the mean")
    return ModelEvaluation(name, output.kind, output.thresholds, estimates, (), (no_model,))
