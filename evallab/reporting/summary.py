"""The terminal summary of an Evaluation."""

from pathlib import Path

from evallab.datasets.prediction_set import OutputKind, ThresholdSource
from evallab.diagnostics import Severity
from evallab.evaluation import descriptions
from evallab.evaluation.results import Evaluation
from evallab.evaluation.subgroup_findings import list_subgroup_notes
from evallab.evaluation.subgroups import Subgroup, SubgroupStatus
from evallab.parameters import TargetType
from evallab.paths import format_relative_path
from evallab.reporting.output_directory import describe_backup
from evallab.reporting.strategies import build_strategy_table
from evallab.reporting.subgroup_figure import list_tested_metrics
from evallab.reporting.terminal import print_table, print_wrapped
from evallab.reporting.wording import describe_outcomes, format_outcome, is_lab_data
from evallab.stats.intervals import SIGNIFICANCE_LEVEL
from evallab.text import format_number, format_per_1000, format_threshold

MAX_PRINTED_CLASSES = 12
MAX_SUBGROUP_NAME_LENGTH = 24
THRESHOLD_LABELS = frozendict(
    {ThresholdSource.TRAINING: "The balanced", ThresholdSource.COST_RATIO: "The cost ratio's"}
)
SUMMARY_METRICS = frozendict(
    {
        TargetType.BINARY: ("recall", "precision", "f1", "roc_auc", "brier"),
        TargetType.MULTICLASS: ("accuracy", "macro_f1", "roc_auc", "log_loss"),
        TargetType.REGRESSION: ("mae", "rmse", "r2", "bias"),
    }
)


def print_summary(
    evaluation: Evaluation, directory: Path, backup_directory: Path | None = None
) -> None:
    print_wrapped(_describe_sample(evaluation))
    for step in evaluation.provenance.steps:
        if step.severity is Severity.INFO:
            print_wrapped(f"  {step.message}")
    _print_metrics(evaluation)
    report_path = format_relative_path(directory / "report.html")
    print_wrapped(f"Saved {report_path}, with results.json and the figures beside it.")
    if backup_directory:
        print_wrapped(describe_backup(backup_directory))
    print()
    if evaluation.binary_models:
        _print_operating_points(evaluation)
    elif evaluation.multiclass_models:
        _print_classes(evaluation)
    _print_comparisons(evaluation)
    _print_subgroups(evaluation)
    print()
    for diagnostic in evaluation.diagnostics:
        print_wrapped(f"Warning: {diagnostic.message}")
    print_wrapped(evaluation.recommendation.text)


def _describe_sample(evaluation: Evaluation) -> str:
    predictions = evaluation.predictions
    label = evaluation.metrics[evaluation.primary_metric].inline_label
    if predictions.target.is_binary:
        outcomes = f"{predictions.y_true.sum():,} of them {predictions.target.positive!r}"
        criterion = f"Use case: {evaluation.settings.use_case}, so {label} matters most."
        if all(
            model.kind is OutputKind.PROBABILITIES
            and model.thresholds.source is ThresholdSource.DEFAULT
            for model in evaluation.models.values()
        ):
            criterion = "No threshold or cost ratio is stated, so ROC AUC matters most."
    else:
        outcomes = describe_outcomes(predictions)
        criterion = f"Target type: {predictions.target.type}, so {label} matters most."
    if evaluation.cost_threshold is not None:
        criterion = "The costs of errors are stated, so net benefit matters most."
    return (
        f"{predictions.source.name}: scored on {len(predictions.y_true):,} of "
        f"{predictions.source.row_count:,} rows, {outcomes}.\n  {criterion}"
    )


def _print_metrics(evaluation: Evaluation) -> None:
    target, models = evaluation.predictions.target, evaluation.models.values()
    columns = {"": [model.name for model in models]}
    if target.is_binary:
        columns["threshold"] = [format_threshold(model.thresholds.chosen) for model in models]
    for key in SUMMARY_METRICS[target.type]:
        digits = descriptions.count_digits(evaluation, key)
        cells = [format_number(model.metrics[key].value, digits) for model in models]
        columns[evaluation.metrics[key].label] = cells
    print_table(list(columns), zip(*columns.values(), strict=True))


def _print_classes(evaluation: Evaluation) -> None:
    model = evaluation.multiclass_models[evaluation.recommendation.featured_model]
    classes, title = list(model.classes), f"{model.name}, by class:"
    if len(classes) > MAX_PRINTED_CLASSES:
        classes = [each for each in classes if each.row_count]
        classes = sorted(classes, key=lambda each: each.rates.f1.value)[:MAX_PRINTED_CLASSES]
        title = f"{model.name}, in the {len(classes)} classes with the lowest F1:"
    print_wrapped(title)
    rows = (
        [each.name, each.row_count, *(rate.value for rate in vars(each.rates).values())]
        for each in classes
    )
    print_table(["", "Rows", "Recall", "Precision", "F1"], rows)
    for diagnostic in model.diagnostics:
        print_wrapped(diagnostic.message)


def _print_operating_points(evaluation: Evaluation) -> None:
    model = evaluation.binary_models[evaluation.recommendation.featured_model]
    prevalence = evaluation.settings.prevalence
    population = f", at a prevalence of {100 * prevalence:g}%" if prevalence else ""
    predictions, table = evaluation.predictions, build_strategy_table(evaluation)
    if is_lab_data(predictions):
        introduction = "Clinicians fear missed cases, and administrators false alarms."
        points = {"The clinicians'": model.screening, "The administrators'": model.confirmatory}
    else:
        introduction = (
            f"Of every 1,000, {format_per_1000(table.case_count)} are cases "
            f"({format_outcome(predictions.target)})."
        )
        points = {"The screening": model.screening, "The confirmatory": model.confirmatory}
    print_wrapped(f"{introduction} With {model.name}{population}:")
    if not table.is_threshold_chosen:
        points = {}
        for example in (each for each in table.strategies if each.uses_model):
            print_wrapped(
                f"  A threshold {example.note} of the cases raises "
                f"{format_per_1000(example.false_alarms.value)} false alarms per 1,000."
            )
    elif not predictions.trained:
        points = {"The": model.chosen}
    elif model.chosen.threshold not in [point.threshold for point in points.values()]:
        points[THRESHOLD_LABELS.get(model.thresholds.source, "Your")] = model.chosen
    for label, point in points.items():
        threshold, errors = format_threshold(point.threshold), descriptions.describe_errors(point)
        print_wrapped(f"  {label} threshold, {threshold}, costs {errors}.")
        if prevalence:
            print_wrapped(
                f"    Precision is {descriptions.format_estimate(point.precision)} and NPV "
                f"{format_number(point.npv.value)}."
            )
    for diagnostic in model.diagnostics:
        print_wrapped(f"  {diagnostic.message}")


def _print_comparisons(evaluation: Evaluation) -> None:
    if sentence := descriptions.describe_calibration(evaluation):
        print_wrapped(sentence)
    comparisons = evaluation.comparisons
    if not evaluation.predictions.target.is_binary:
        for comparison in evaluation.candidate_comparisons[:3]:
            sentence = descriptions.describe_difference(evaluation, comparison)
            if sentence not in evaluation.recommendation.details:
                print_wrapped(sentence)
    elif len(comparisons) <= 2:
        for comparison in comparisons:
            print_wrapped(descriptions.describe_mcnemar(comparison))
    else:
        tests = filter(None, (each.mcnemar for each in comparisons))
        count = sum(test.p_adjusted < SIGNIFICANCE_LEVEL for test in tests)
        print_wrapped(
            f"McNemar's test finds a difference in accuracy in {count} of {len(comparisons)} pairs."
        )


def _print_subgroups(evaluation: Evaluation) -> None:
    """Print the featured model's tested metrics, in one table per column."""
    name, metrics = evaluation.recommendation.featured_model, list_tested_metrics(evaluation)
    headings = [metric.label.removeprefix("Calibration ") for metric in metrics]
    for column, subgroups in evaluation.subgroups_by_column.items():
        print_wrapped(f"\n{name} by {column} (* marks a failure; the report has the intervals):")
        rows = [
            [each.value[:MAX_SUBGROUP_NAME_LENGTH], each.row_count]
            + [_format_subgroup_cell(evaluation, each, name, metric.key) for metric in metrics]
            for each in subgroups
        ]
        print_table(["", "rows", *headings], rows)
        for note in list_subgroup_notes(evaluation, subgroups):
            print_wrapped(f"  {note.message}")


def _format_subgroup_cell(evaluation: Evaluation, subgroup: Subgroup, name: str, key: str) -> str:
    status = subgroup.get_status(name, key)
    if status is SubgroupStatus.TOO_SMALL:
        return "too small"
    marker = "*" if status is SubgroupStatus.FAILED else ""
    return marker + format_number(
        subgroup.models[name].metrics[key].value, descriptions.count_digits(evaluation, key)
    )
