"""The table of metrics: the only source of a metric's label, direction, interval and test."""

from evallab.evaluation.metrics.binary import BINARY_METRICS
from evallab.evaluation.metrics.definition import Metric
from evallab.evaluation.metrics.multiclass import MULTICLASS_METRICS
from evallab.evaluation.metrics.regression import REGRESSION_METRICS
from evallab.evaluation.samples import ModelSample
from evallab.parameters import TargetType
from evallab.stats.intervals import UNDEFINED, Estimate

METRICS = frozendict(
    {
        TargetType.BINARY: BINARY_METRICS,
        TargetType.MULTICLASS: MULTICLASS_METRICS,
        TargetType.REGRESSION: REGRESSION_METRICS,
    }
)


def get_metrics(target_type: TargetType) -> dict[str, Metric]:
    """Return the metrics of one target type by key, in the order of the report."""
    return {metric.key: metric for metric in METRICS[target_type]}


def estimate_metrics(sample: ModelSample) -> frozendict[str, Estimate]:
    """Return every metric of the target type. One that the output cannot give is undefined."""
    return frozendict(
        (each.key, each.estimate(sample) if sample.output.kind in each.output_kinds else UNDEFINED)
        for each in METRICS[sample.study.target.type]
    )
