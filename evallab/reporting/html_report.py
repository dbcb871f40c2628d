"""An Evaluation as HTML: report.html, which is a list of sections, and a notebook's view."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evallab.evaluation import descriptions
from evallab.evaluation.results import Evaluation
from evallab.evaluation.subgroup_findings import list_subgroup_notes
from evallab.parameters import format_parameter
from evallab.reporting import wording
from evallab.reporting.explorer import build_explorer_data
from evallab.reporting.figure_specs import RenderedFigure, build_figure_specs
from evallab.reporting.methods import describe_methods
from evallab.reporting.page import render_template
from evallab.reporting.panels import FigureInput
from evallab.reporting.strategies import build_strategy_table, compute_null_metrics
from evallab.reporting.subgroup_figure import list_tested_metrics
from evallab.stats.intervals import CONFIDENCE_LEVEL
from evallab.text import (
    format_count,
    format_number,
    format_p_value,
    format_per_1000,
    format_threshold,
)


@dataclass(frozen=True)
class Section:
    name: str  # its id in the page; its template is templates/sections/NAME.html
    title: str
    hint: str | None = None  # if set, the section is folded, with this beside its title
    is_shown: Callable[[Evaluation], object] = lambda evaluation: True


def _is_binary(evaluation: Evaluation) -> bool:
    return evaluation.predictions.target.is_binary


def _has_folded_figures(evaluation: Evaluation) -> bool:
    return any(
        spec.definition.section == "figures" for spec in build_figure_specs(evaluation).values()
    )


SECTIONS = (
    Section("recommendation", "Is any model worth using?"),
    Section("strategies", "With a model and without", is_shown=_is_binary),
    Section("performance", "With a model and without", is_shown=lambda each: not _is_binary(each)),
    Section("problems", "What to watch for"),
    Section("subgroups", "Subgroups", is_shown=lambda evaluation: evaluation.subgroups),
    Section("classes", "Results by class", is_shown=lambda each: each.multiclass_models),
    Section(
        "errors",
        "Predictions and errors",
        is_shown=lambda each: not each.predictions.target.classes,
    ),
    Section("explorer", "Explore the trade-off", is_shown=_is_binary),
    Section(
        "thresholds",
        "Two thresholds",
        "one to miss few cases, one to raise few false alarms",
        lambda evaluation: _is_binary(evaluation) and evaluation.predictions.trained,
    ),
    Section("figures", "Figures", "also saved as PNG and SVG", _has_folded_figures),
    Section("metrics", "Metrics", "every model, with confidence intervals"),
    Section(
        "comparisons",
        "Comparisons",
        "paired tests between the models",
        lambda evaluation: evaluation.comparisons,
    ),
    Section(
        "populations",
        "Populations",
        "how the test rows differ from the training rows",
        lambda evaluation: getattr(evaluation.predictions.validation, "population_shifts", ()),
    ),
    Section("data", "Data", "what was done to it"),
    Section("methods", "Methods", "a paragraph for a manuscript, and how to reproduce this run"),
)

_FUNCTIONS = (
    build_explorer_data,
    build_strategy_table,
    compute_null_metrics,
    describe_methods,
    descriptions.count_digits,
    descriptions.describe_calibration,
    descriptions.describe_difference,
    descriptions.describe_mcnemar,
    descriptions.format_estimate,
    format_count,
    format_parameter,
    format_number,
    format_p_value,
    format_per_1000,
    format_threshold,
    list_subgroup_notes,
    list_tested_metrics,
    math.isnan,
    wording.describe_outcomes,
    wording.format_outcome,
    wording.is_lab_data,
)
TEMPLATE_FUNCTIONS = frozendict({function.__name__: function for function in _FUNCTIONS})


def render_report(evaluation: Evaluation, figures: Sequence[RenderedFigure]) -> bytes:
    return render_template(
        "report.html",
        sections=[section for section in SECTIONS if section.is_shown(evaluation)],
        evaluation=evaluation,
        recommendation=evaluation.recommendation,
        predictions=evaluation.predictions,
        settings=evaluation.settings,
        metrics=evaluation.metrics,
        figures=figures,
        drawn_models=FigureInput(evaluation).models,
        confidence=f"{CONFIDENCE_LEVEL:.0%}",
        **TEMPLATE_FUNCTIONS,
    )


def render_notebook_view(evaluation: Evaluation) -> str:
    """Return the recommendation, the warnings and the metrics, in the notebook's own style."""
    return render_template("notebook.html", evaluation=evaluation, **TEMPLATE_FUNCTIONS).decode()
