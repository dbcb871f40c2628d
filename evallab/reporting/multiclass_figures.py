"""The figures for a multiclass target."""

from functools import partial

import numpy as np
lazy from matplotlib.axes import Axes

from evallab.datasets.prediction_set import OutputKind
from evallab.evaluation.multiclass_models import MulticlassModelEvaluation
from evallab.reporting.figures import (
    COLORS,
    GREY,
    MARKERS,
    draw_diagonal,
    draw_heatmap,
    draw_legend_below,
    escape_class_label,
    escape_label,
)
from evallab.reporting.panels import FigureDefinition, FigureInput, Panels
from evallab.stats.intervals import CONFIDENCE_LEVEL
from evallab.stats.reliability import estimate_reliability_bins

MAX_NAMED_CLASSES = 30  # on an axis of the confusion matrix
MAX_COUNTED_CLASSES = 10  # with more, a count does not fit in its cell
MAX_RELIABILITY_PANELS = 21
MIN_TEN_BIN_ROW_COUNT = 200  # a class with fewer rows gets five bins
MIN_SHADED_SHARE = 0.005


def _build_confusion_panels(inputs: FigureInput) -> Panels:
    models = inputs.select_drawn(inputs.evaluation.multiclass_models)
    return {model.name: partial(_draw_confusion, model) for model in models}


def _build_reliability_panels(inputs: FigureInput) -> Panels:
    predictions = inputs.evaluation.predictions
    names = inputs.sort_by_color(
        m.name for m in inputs.models if m.kind is OutputKind.PROBABILITIES
    )
    if not names:
        return {}
    counts = predictions.target.count_classes(predictions.y_true)
    codes = np.sort(np.argsort(-counts, kind="stable")[:MAX_RELIABILITY_PANELS])
    return {
        predictions.target.classes[code]: partial(_draw_reliability, inputs, names, int(code))
        for code in codes
    }


def _draw_confusion(model: MulticlassModelEvaluation, ax: Axes) -> None:
    counts, class_count = model.confusion_matrix, len(model.classes)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    edges = np.arange(class_count + 1.0) + 0.5
    draw_heatmap(ax, edges, edges, np.where(shares >= MIN_SHADED_SHARE, shares, np.nan), (0.08, 1))
    ax.set(title=escape_label(model.name), ylim=(edges[-1], edges[0]))
    ax.spines[:].set(visible=True, color=GREY)
    if class_count > MAX_NAMED_CLASSES:
        ax.set(xlabel="Predicted class, by position in the table", ylabel="True class")
        return
    size = 10 if class_count <= 6 else 8 if class_count <= 20 else 6
    _draw_class_labels(ax, [escape_class_label(each.name) for each in model.classes], size)
    if class_count > MAX_COUNTED_CLASSES:
        return
    for row, column in np.argwhere(counts).tolist():
        color = "white" if shares[row, column] > 0.6 else "black"
        count = int(counts[row, column])
        text = f"{count:,}" if count < 10_000 else f"{count / 1000:.0f}k"
        ax.text(column + 1, row + 1, text, ha="center", va="center", color=color, size=size)


def _draw_class_labels(ax: Axes, labels: list[str], size: float) -> None:
    """Shrink the panel to make room for the class names, and write them in place of its axes."""
    figure_width, figure_height = (each / ax.figure.dpi for each in ax.figure.bbox.size)
    left, bottom, width, height = ax.get_position().bounds
    label_width = max(map(len, labels)) * size * 0.65 / 72  # in inches, as are the margins
    is_rotated = label_width * len(labels) > 3
    label_height = label_width if is_rotated else 0.15
    x_margin = max(label_width - 0.45, 0) / figure_width
    y_margin = max(label_height - 0.2, 0) / figure_height
    ax.set_position((left + x_margin, bottom + y_margin, width - x_margin, height - y_margin))
    ax.xaxis.set_visible(False)
    ax.yaxis.set_visible(False)
    write = partial(ax.annotate, textcoords="offset points", annotation_clip=False, size=size)
    end, middle = len(labels) + 0.5, len(labels) / 2 + 0.5
    for position, label in enumerate(labels, 1):
        write(label, (0.5, position), (-4, 0), ha="right", va="center")
        write(label, (position, end), (0, -4), ha="center", va="top", rotation=90 * is_rotated)
    y_offset, x_offset = -72 * label_height - 10, -72 * label_width - 8
    write("Predicted", (middle, end), (0, y_offset), ha="center", va="top", size=10)
    write("Truth", (0.5, middle), (x_offset, 0), ha="right", va="center", rotation=90, size=10)


def _draw_reliability(inputs: FigureInput, names: list[str], code: int, ax: Axes) -> None:
    predictions, limit = inputs.evaluation.predictions, 0.0
    y_true = (predictions.y_true == code).astype(np.int64)
    bin_count = 10 if y_true.sum() >= MIN_TEN_BIN_ROW_COUNT else 5
    for name, color, marker in zip(names, COLORS, MARKERS, strict=False):
        y_prob = predictions.outputs[name].values[:, code]
        bins = estimate_reliability_bins(y_true, y_prob, inputs.evaluation.design, bin_count)
        predicted = [each.mean_predicted for each in bins]
        rates, lows, highs = np.array([(r.value, r.low, r.high) for _, r in bins]).T
        ax.plot(predicted, rates, color=color, marker=marker, ms=4, lw=1, label=escape_label(name))
        ax.vlines(predicted, lows, highs, color, alpha=0.4, linewidth=1)
        limit = max(limit, *predicted, *rates)
    draw_diagonal(ax)
    limits = (-0.02 * limit, 1.05 * limit) if 0 < limit < 0.5 else (-0.02, 1.02)
    ax.set(
        title=f"{escape_class_label(predictions.target.classes[code])} ({y_true.sum():,})",
        xlabel="Predicted probability",
        ylabel="Observed share",
        xlim=limits,
        ylim=limits,
    )
    draw_legend_below(ax)


MULTICLASS_FIGURES = (
    FigureDefinition(
        "confusion_matrices.png",
        "Confusion matrices",
        "Each cell is shaded by its share of the true class, so a perfect model has a dark "
        "diagonal. results.json has every count.",
        _build_confusion_panels,
        section="classes",
    ),
    FigureDefinition(
        "reliability.png",
        "Calibration by class",
        "Below the diagonal a model overstates the class, and above it understates it. The points "
        f"are equal-width bins, with {CONFIDENCE_LEVEL:.0%} intervals. Each title gives the "
        f"class's rows. Of more than {MAX_RELIABILITY_PANELS} classes, the commonest are shown.",
        _build_reliability_panels,
    ),
)
