"""The panels for a binary target that the report and the task scripts share."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
lazy from matplotlib.axes import Axes

from evallab.arrays import Floats, Integers
from evallab.reporting.figures import (
    GREY,
    draw_diagonal,
    draw_legend_below,
    escape_class_label,
    escape_label,
)
from evallab.stats.ranking import Ranking, count_flagged

MAX_CURVE_POINT_COUNT = 2000


def draw_confusion(
    ax: Axes, counts: Sequence[int], title: str, classes: tuple[str, str] = ("healthy", "ill")
) -> None:
    """Draw `tn, fp, fn, tp` as a matrix, shaded by each cell's share of its true class."""
    cells = np.reshape(counts, (2, 2))
    shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)
    ax.pcolormesh([-0.5, 0.5, 1.5], [-0.5, 0.5, 1.5], shares, cmap="Blues", vmin=0, vmax=1)
    names = ("true negatives", "false alarms", "missed cases", "true positives")
    for (row, column), name in zip(np.ndindex(2, 2), names, strict=True):
        color = "white" if shares[row, column] > 0.7 else "black"
        text = f"{int(cells[row, column]):,}\n{name}"
        ax.text(column, row, text, ha="center", va="center", color=color, size=11)
    labels = [escape_class_label(name) for name in classes]
    ax.set_xticks([0, 1], labels)
    ax.set_yticks([0, 1], labels, rotation=90, va="center")
    ax.set(xlabel="Predicted", ylabel="Truth", title=title, ylim=(1.5, -0.5))


def draw_bin_counts(ax: Axes, x: Floats, y: Floats, counts: Integers) -> None:
    """Write each bin's size beside its point on a reliability diagram."""
    background = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    for risk, rate, count in zip(x, y, counts, strict=True):
        offset = (0, -15 if rate > 0.9 else 8)
        ax.annotate(
            f"{count}",
            (risk, rate),
            offset,
            textcoords="offset points",
            ha="center",
            bbox=background,
        )


def draw_thresholds(ax: Axes, ranking: Ranking, markers: Mapping[str, float], title: str) -> None:
    """Draw recall, precision and F1 against the threshold, with a line at each named threshold."""
    scores = np.append(ranking.thresholds, list(markers.values()))
    scores = scores[np.isfinite(scores)]
    low, high = float(scores.min(initial=0)), float(scores.max(initial=0))
    high = 1.05 * high if low == 0 < high < 0.5 else max(1, high)  # zoom in on small values
    grid = np.linspace(low, high, 201)
    tp, fp = count_flagged(ranking, grid)
    with np.errstate(invalid="ignore"):
        ax.plot(grid, tp / ranking.positive_count, label="recall")
        ax.plot(grid, tp / (tp + fp), label="precision")
        ax.plot(grid, 2 * tp / (tp + fp + ranking.positive_count), label="F1")
    for threshold, linestyle in zip(dict.fromkeys(markers.values()), cycle((":", "--", "-."))):
        names = ", ".join(name for name, value in markers.items() if value == threshold)
        label = f"{names}: {threshold:.4g}"
        ax.axvline(threshold, color=GREY, linestyle=linestyle, linewidth=1, label=label)
    ax.set(xlabel="Threshold", ylabel="Metric", title=title, xlim=(low, high), ylim=(0, 1.02))
    draw_legend_below(ax)


def draw_roc(ax: Axes, rankings: Mapping[str, Ranking]) -> None:
    for name, ranking in rankings.items():
        tp, fp = _sample_counts(ranking)
        x, y = np.append(0, fp / ranking.negative_count), np.append(0, tp / ranking.positive_count)
        ax.plot(x, y, label=escape_label(name))
    draw_diagonal(ax, "chance")
    ax.set(xlabel="False positive rate (1 - specificity)", ylabel="Recall", title="ROC curve")
    draw_legend_below(ax)


def draw_precision_recall(ax: Axes, rankings: Mapping[str, Ranking]) -> None:
    for name, ranking in rankings.items():
        tp, fp = _sample_counts(ranking)
        recall, precision = np.append(0, tp / ranking.positive_count), tp / (tp + fp)
        ax.step(recall, np.append(precision[0], precision), where="pre", label=escape_label(name))
    prevalence = ranking.positive_count / len(ranking.y_true)
    ax.axhline(prevalence, color=GREY, linestyle=":", linewidth=1, label="chance")
    ax.set(xlabel="Recall", ylabel="Precision", title="Precision-recall curve", ylim=(0, 1.02))
    draw_legend_below(ax)


def sample_roc_indices(ranking: Ranking, count: int) -> Integers:
    """Return the indices of `count` thresholds, evenly spaced along the ROC curve. Some repeat."""
    path_length = ranking.tp / ranking.positive_count + ranking.fp / ranking.negative_count
    return np.searchsorted(path_length, np.linspace(0, 2, count))


def _sample_counts(ranking: Ranking) -> tuple[Integers, Integers]:
    indices = np.unique(sample_roc_indices(ranking, MAX_CURVE_POINT_COUNT))
    return ranking.tp[indices], ranking.fp[indices]
