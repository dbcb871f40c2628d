"""The forest plot: each tested metric by subgroup, with its confidence interval."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

lazy from matplotlib.axes import Axes

from evallab.evaluation.metrics.definition import Metric
from evallab.evaluation.models import ModelEvaluation
from evallab.evaluation.results import Evaluation
from evallab.evaluation.subgroups import Subgroup, SubgroupStatus
from evallab.reporting.figures import COLORS, GREY, MARKERS, draw_legend_below, escape_label
from evallab.reporting.panels import FigureDefinition, FigureInput, Panels

MAX_SHARED_ROWS = 12  # columns share a panel while their subgroups fit in this many rows
MAX_INTERVALS = 36  # in one panel; models beyond this are left out
LABEL_SHARE = 0.24  # of the panel's width, added to the left margin
MAX_LABEL_LENGTH = 18


def list_tested_metrics(evaluation: Evaluation) -> list[Metric]:
    keys = {test.metric for subgroup in evaluation.subgroups for test in subgroup.tests}
    return [metric for key, metric in evaluation.metrics.items() if key in keys]


def _build_panels(inputs: FigureInput) -> Panels:
    evaluation, panels = inputs.evaluation, {}
    featured = evaluation.recommendation.featured_model
    names = inputs.sort_by_color(model.name for model in inputs.models)
    style_indices = {name: index for index, name in enumerate(names)}
    candidates = [m for m in inputs.models if m.name in evaluation.predictions.candidates]
    candidates.sort(key=lambda model: model.name != featured)
    for subgroups in _pack_columns(evaluation):
        columns = ", ".join(dict.fromkeys(subgroup.column for subgroup in subgroups))
        models = candidates[: MAX_INTERVALS // len(subgroups)]
        for metric in list_tested_metrics(evaluation):
            panels[f"{metric.label} by {columns}"] = partial(
                _draw_forest, subgroups, models, style_indices, metric
            )
    return panels


def _pack_columns(evaluation: Evaluation) -> Iterator[list[Subgroup]]:
    packed: list[Subgroup] = []
    for subgroups in evaluation.subgroups_by_column.values():
        if packed and len(packed) + len(subgroups) > MAX_SHARED_ROWS:
            yield packed
            packed = []
        packed += subgroups
    if packed:
        yield packed


def _draw_forest(
    subgroups: Sequence[Subgroup],
    models: Sequence[ModelEvaluation],
    style_indices: dict[str, int],
    metric: Metric,
    ax: Axes,
) -> None:
    is_dense = len(subgroups) > MAX_SHARED_ROWS
    rows = _draw_row_labels(ax, subgroups, metric, 6 if is_dense else 9)
    models = [model for model in models if model.kind in metric.output_kinds]
    for index, model in enumerate(models):
        offset = (index - (len(models) - 1) / 2) * min(0.25, 0.8 / len(models))
        color, marker = COLORS[style_indices[model.name]], MARKERS[style_indices[model.name]]
        draw_point = partial(
            ax.plot, color=color, marker=marker, linestyle="", markersize=3 if is_dense else 6
        )
        draw_point([], [], label=escape_label(model.name))
        if math.isfinite(overall := model.metrics[metric.key].value):
            ax.axvline(overall, color=color, linestyle=":", linewidth=1)
        for subgroup, row in zip(subgroups, rows, strict=True):
            status = subgroup.get_status(model.name, metric.key)
            estimate, y = subgroup.models[model.name].metrics[metric.key], row + offset
            has_interval = math.isfinite(estimate.high - estimate.low)
            if status is SubgroupStatus.TOO_SMALL or not has_interval:
                continue
            ax.plot([estimate.low, estimate.high], [y, y], color=color, linestyle="-")
            draw_point([estimate.value], [y])
            if status is SubgroupStatus.FAILED:
                ax.plot([estimate.value], [y], "o", color="black", fillstyle="none", markersize=13)
    ax.locator_params(axis="x", nbins=5)
    ax.set(title=metric.label, ylim=(rows[-1] + 0.6, -0.4))
    if models:
        draw_legend_below(ax)
    _widen_left_margin(ax)


def _draw_row_labels(
    ax: Axes, subgroups: Sequence[Subgroup], metric: Metric, font_size: float
) -> list[int]:
    """Label each subgroup's row, under a row for its column's name. Return the subgroups' rows."""
    draw_text = partial(ax.text, transform=ax.get_yaxis_transform(), va="center", size=font_size)
    rows, row = [], 0
    for column, members in groupby(subgroups, key=lambda subgroup: subgroup.column):
        draw_text(-0.035, row, escape_label(column, MAX_LABEL_LENGTH), ha="right", color=GREY)
        for subgroup in members:
            rows.append(row := row + 1)
            tests = subgroup.select_tests(SubgroupStatus.TOO_SMALL)
            if any(test.metric == metric.key for test in tests):
                draw_text(0.03, row, "too small", color=GREY)
        row += 1
    labels = [escape_label(subgroup.value, MAX_LABEL_LENGTH) for subgroup in subgroups]
    ax.set_yticks(rows, labels, size=font_size)
    return rows


def _widen_left_margin(ax: Axes) -> None:
    """Make room for the row labels. The legend stays centred under the whole panel."""
    if legend := ax.get_legend():
        anchor = legend.get_bbox_to_anchor().transformed(ax.figure.transSubfigure.inverted())
        legend.set_bbox_to_anchor(anchor, ax.figure.transSubfigure)
    left, bottom, width, height = ax.get_position().bounds
    ax.set_position((left + LABEL_SHARE * width, bottom, (1 - LABEL_SHARE) * width, height))


SUBGROUP_FIGURE = FigureDefinition(
    "subgroups.png",
    "Forest plot",
    "Each line is a confidence interval. A dotted line is the value on all rows, and a ring marks "
    "a failure.",
    _build_panels,
    section="subgroups",
)
