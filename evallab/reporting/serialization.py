"""The contents of results.json."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from evallab.datasets.prediction_set import OutputKind
from evallab.evaluation.binary_models import BinaryModelEvaluation, OperatingPoint
from evallab.evaluation.comparisons import Comparison
from evallab.evaluation.models import ModelEvaluation
from evallab.evaluation.multiclass_models import ClassEvaluation, MulticlassModelEvaluation
from evallab.evaluation.results import Evaluation
from evallab.evaluation.subgroups import Subgroup
from evallab.reporting.encoding import to_json_compatible
from evallab.reporting.figure_specs import build_figure_specs, get_svg_name
from evallab.reporting.output_directory import MANIFEST_NAME
from evallab.stats.intervals import Estimate
from evallab.stats.multiclass import ClassRates

FORMAT_VERSION = 1


def serialize_evaluation(evaluation: Evaluation) -> dict[str, Any]:
    """Return the contents of results.json, with None for an undefined value."""
    predictions, settings = evaluation.predictions, evaluation.settings
    provenance, source = evaluation.provenance, predictions.source
    target = predictions.target
    document = {
        "format_version": FORMAT_VERSION,
        "use_case": settings.use_case if target.is_binary else None,
        "primary_metric": evaluation.primary_metric,
        "goal": settings.goal if target.is_binary else None,
        "prevalence": settings.prevalence,
        "cost_ratio": settings.cost_ratio,
        "net_benefit_threshold": evaluation.net_benefit_threshold,
        "tasks": provenance.task_statuses,
        "data": {
            "name": source.name,
            "target_type": target.type,
            **({"classes": target.classes} if evaluation.multiclass_models else {}),
            "rows": source.row_count,
            "positives": source.positive_count,
            "test_rows": len(predictions.y_true),
            "test_positives": target.count_positives(predictions.y_true),
            "group_count": evaluation.group_count,
            "test_group_count": evaluation.design.group_count,
            "design_effect": evaluation.design_effect,
            "positive": target.positive if target.is_binary else None,
            "negative": target.negative if target.is_binary else None,
            "features": source.feature_names,
            "feature_skill": source.feature_skill,
            "steps": [step.message for step in provenance.steps],
        },
        "validation": predictions.validation and asdict(predictions.validation),
        "baseline": predictions.baseline,
        "models": {name: _serialize_model(model) for name, model in evaluation.models.items()},
        "comparisons": [_serialize_comparison(comparison) for comparison in evaluation.comparisons],
        "subgroups": {
            column: {each.value: _serialize_subgroup(each) for each in subgroups}
            for column, subgroups in evaluation.subgroups_by_column.items()
        },
        "recommendation": {
            "model": evaluation.recommendation.model,
            "text": evaluation.recommendation.text,
            "status": evaluation.recommendation.status,
            "useful_models": evaluation.recommendation.useful_models,
            "concerns": [vars(concern) for concern in evaluation.recommendation.concerns],
        },
        "warnings": [diagnostic.message for diagnostic in evaluation.diagnostics],
        "diagnostics": [vars(diagnostic) for diagnostic in evaluation.diagnostics],
        "reproduce": {
            "command": provenance.command,
            "seed": settings.seed,
            "versions": provenance.versions,
        },
        "files": list_output_files(evaluation),
    }
    return dict(to_json_compatible(document))


def list_output_files(evaluation: Evaluation) -> list[str]:
    tables = ["predictions.csv"] if evaluation.predictions.trained else []
    tables += [] if evaluation.new_predictions is None else ["new_predictions.csv"]
    return [*list_report_files(build_figure_specs(evaluation)), *tables, MANIFEST_NAME]


def list_report_files(png_names: Iterable[str]) -> list[str]:
    """Return the files that every report has, given the file names of its figures."""
    figures = [name for png_name in png_names for name in (png_name, get_svg_name(png_name))]
    return [*figures, "metrics.csv", "report.html", "results.json"]


def _serialize_fields(record: OperatingPoint | ClassRates) -> dict[str, Any]:
    return {
        key: value.to_dict() if isinstance(value, Estimate) else value
        for key, value in vars(record).items()
    }


def _serialize_model(model: ModelEvaluation) -> dict[str, Any]:
    return {
        "kind": model.kind,
        **_serialize_decisions(model),
        "metrics": {key: estimate.to_dict() for key, estimate in model.metrics.items()},
        "no_model": [
            {**vars(each), "gain": each.gain.to_dict()} for each in model.no_model_comparisons
        ],
        "notes": [diagnostic.message for diagnostic in model.diagnostics],
    }


def _serialize_decisions(model: ModelEvaluation) -> dict[str, Any]:
    if isinstance(model, MulticlassModelEvaluation):
        return {
            "classes": {each.name: _serialize_class(each) for each in model.classes},
            "confusion_matrix": model.confusion_matrix,
        }
    if not isinstance(model, BinaryModelEvaluation):
        return {}
    return {
        "threshold": model.thresholds.chosen,
        "threshold_source": None if model.kind is OutputKind.LABELS else model.thresholds.source,
        "counts": model.counts._asdict(),
        "views": {
            "chosen": _serialize_fields(model.chosen),
            "clinicians": _serialize_fields(model.screening),
            "administrators": _serialize_fields(model.confirmatory),
        },
    }


def _serialize_class(result: ClassEvaluation) -> dict[str, Any]:
    rates = _serialize_fields(result.rates)
    return {"rows": result.row_count, **rates, "mean_probability": result.mean_probability}


def _serialize_comparison(comparison: Comparison) -> dict[str, Any]:
    entry: dict[str, Any] = comparison.pair._asdict()
    if mcnemar := comparison.mcnemar:
        entry |= {
            "only_a_right": mcnemar.only_a_right,
            "only_b_right": mcnemar.only_b_right,
            "mcnemar_p": mcnemar.p,
            "mcnemar_p_adjusted": mcnemar.p_adjusted,
            "accuracy_difference": mcnemar.accuracy_difference.to_dict(),
        }
    entry |= {
        "metric": comparison.metric,
        "difference": comparison.difference.to_dict(),
        "p": comparison.p,
        "p_adjusted": comparison.p_adjusted,
        "useful_difference": comparison.useful_difference,
        "detectable_difference": comparison.detectable_difference,
        "rows_needed": comparison.rows_needed,
    }
    if brier := comparison.brier:
        entry["brier"] = {"difference": brier.estimate.to_dict(), "p": brier.p}
    return entry


def _serialize_subgroup(subgroup: Subgroup) -> dict[str, Any]:
    models = {
        name: {
            "counts": model.counts and model.counts._asdict(),
            "metrics": {key: estimate.to_dict() for key, estimate in model.metrics.items()},
            "tests": {
                test.metric: {
                    field: getattr(test, field)
                    for field in ("status", "reference", "p", "p_adjusted")
                }
                for test in subgroup.tests
                if test.model == name
            },
        }
        for name, model in subgroup.models.items()
    }
    return {"rows": subgroup.row_count, "group_count": subgroup.group_count, "models": models}
