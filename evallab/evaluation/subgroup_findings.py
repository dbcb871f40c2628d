"""State what the subgroup tests found: in the headline, as warnings and as notes."""

from collections.abc import Iterator, Sequence

from evallab.datasets.subgroups import MISSING_LABEL
from evallab.diagnostics import Diagnostic, Severity
from evallab.evaluation.descriptions import count_digits, format_estimate
from evallab.evaluation.measurements import Measurements
from evallab.evaluation.subgroups import Subgroup, SubgroupStatus, SubgroupTest
from evallab.text import format_count, format_items, format_number, format_p_value, join_with_and

MAX_NAMED_SUBGROUPS = 3  # per model, in the headline and in the warning


def describe_subgroup_failures(measurements: Measurements, names: Sequence[str]) -> str:
    """Return a clause that lists the subgroups that the models `names` fail, or "" if none."""
    models_by_labels: dict[str, list[str]] = {}
    for name in names:
        if failed := _list_failed_subgroups(measurements, name):
            labels = format_items([each.label for each in failed], False, MAX_NAMED_SUBGROUPS)
            noun = "subgroup" if len(failed) == 1 else "subgroups"
            models_by_labels.setdefault(f"the {noun} {labels}", []).append(name)
    return "; ".join(
        f"{join_with_and(models)} {'fails' if len(models) == 1 else 'fail'} {labels}"
        for labels, models in models_by_labels.items()
    )


def diagnose_subgroups(measurements: Measurements) -> Iterator[Diagnostic]:
    """Yield one warning per model that fails a subgroup, and per column that has no test."""
    for name in measurements.predictions.candidates:
        if not (failed := _list_failed_subgroups(measurements, name)):
            continue
        sentences = [
            f"For {subgroup.label}, {name} has "
            + _describe_tests(
                measurements, subgroup, subgroup.select_tests(SubgroupStatus.FAILED, name)
            )
            + "."
            for subgroup in failed[:MAX_NAMED_SUBGROUPS]
        ]
        if extra_count := len(failed) - len(sentences):
            sentences.append(f"It fails {format_count(extra_count, 'more subgroup')}.")
        yield Diagnostic("subgroup_failure", Severity.WARNING, " ".join(sentences))
    for column, subgroups in measurements.subgroups_by_column.items():
        if not any(test.is_tested for subgroup in subgroups for test in subgroup.tests):
            cause = (
                "has only one value" if len(subgroups) == 1 else "has no two large enough subgroups"
            )
            message = f"No subgroup of {column!r} was tested: in the scored rows it {cause}."
            yield Diagnostic("subgroups_not_tested", Severity.WARNING, message)


def list_subgroup_notes(
    measurements: Measurements, subgroups: Sequence[Subgroup]
) -> list[Diagnostic]:
    """Return what a reader of one column's `subgroups` must know, short of a failure."""
    notes = []
    too_small: dict[tuple[str, ...], list[str]] = {}
    for subgroup in subgroups:
        if subgroup.value == MISSING_LABEL:
            message = (
                f"{subgroup.column!r} is missing in {format_count(subgroup.row_count, 'row')}, "
                f"shown as the subgroup {MISSING_LABEL}."
            )
            notes.append(Diagnostic("subgroup_missing_values", Severity.INFO, message))
        if tests := subgroup.select_tests(SubgroupStatus.TOO_SMALL):
            keys = tuple(dict.fromkeys(test.metric for test in tests))
            too_small.setdefault(keys, []).append(subgroup.value)
        if tests := subgroup.select_tests(SubgroupStatus.UNTESTABLE):
            labels = dict.fromkeys(measurements.metrics[test.metric].inline_label for test in tests)
            message = (
                f"{subgroup.label}: no test of {join_with_and(labels)}, for lack of a defined "
                "value in both this and another large enough subgroup."
            )
            notes.append(Diagnostic("subgroup_untestable", Severity.INFO, message))
        for name in measurements.predictions.candidates:
            if tests := subgroup.select_tests(SubgroupStatus.EXPLAINED_BY_PREVALENCE, name):
                message = (
                    f"For {subgroup.label}, {name} has "
                    f"{_describe_tests(measurements, subgroup, tests)}. The outcome's different "
                    "prevalence there can explain this: one threshold does the same to true risks."
                )
                notes.append(Diagnostic("subgroup_prevalence", Severity.INFO, message))
    for keys, values in too_small.items():
        requirements = "; ".join(_describe_requirements(measurements, keys))
        listed = format_items(values, quote=False, limit=4)
        message = f"{subgroups[0].column} = {listed}: too small to test {requirements}."
        notes.append(Diagnostic("subgroup_too_small", Severity.INFO, message))
    return notes


def _describe_requirements(measurements: Measurements, keys: Sequence[str]) -> Iterator[str]:
    predictions, labels = measurements.predictions, dict[str, list[str]]()
    unit = "rows" if measurements.design.groups is None else "groups"
    for metric in (measurements.metrics[key] for key in keys):
        rule = metric.subgroup_rule
        assert rule is not None
        index = rule.class_index
        classes = "each class" if index is None else f"class {predictions.target.classes[index]!r}"
        scope = f" with {classes}" if predictions.target.is_binary else ""
        labels.setdefault(f"{rule.min_count} {unit}{scope}", []).append(metric.inline_label)
    for requirement, metrics in labels.items():
        yield f"{join_with_and(metrics)} (minimum: {requirement})"


def _list_failed_subgroups(measurements: Measurements, name: str) -> list[Subgroup]:
    """Return the subgroups that the model fails, with the strongest evidence first."""
    p_values = {
        subgroup: min(test.p for test in tests)
        for subgroup in measurements.subgroups
        if (tests := subgroup.select_tests(SubgroupStatus.FAILED, name))
    }
    return sorted(p_values, key=p_values.__getitem__)


def _describe_tests(
    measurements: Measurements, subgroup: Subgroup, tests: Sequence[SubgroupTest]
) -> str:
    return "; ".join(
        f"{measurements.metrics[test.metric].inline_label} "
        f"{format_estimate(subgroup.models[test.model].metrics[test.metric], digits)} against "
        f"{format_number(test.reference, digits)} elsewhere, {format_p_value(test.p_adjusted)}"
        for test in tests
        for digits in [count_digits(measurements, test.metric, default=2)]
    )
