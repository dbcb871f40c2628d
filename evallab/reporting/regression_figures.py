"""The figures for a continuous target. Their size does not grow with the number of rows."""

from collections.abc import Callable
from functools import partial

import numpy as np
lazy from matplotlib.axes import Axes

from evallab.arrays import Floats
from evallab.reporting.figures import COLORS, GREY, draw_heatmap, escape_label
from evallab.reporting.panels import FigureDefinition, FigureInput, Panels

MAX_POINT_COUNT = 500  # more rows are drawn as a density
CELL_COUNT = 70  # along each axis of a density
TAIL_SHARE = 0.0005  # of the rows of a density, which are drawn at each edge of its range
MAX_SUMMARY_ROW_COUNT = 100_000
MAX_BIN_COUNT = 20
MIN_BIN_SIZE = 20

type Limits = tuple[float, float]


def _build_panels(draw: Callable[[FigureInput, str, Axes], None], inputs: FigureInput) -> Panels:
    return {model.name: partial(draw, inputs, model.name) for model in inputs.models}


def _draw_observed(inputs: FigureInput, name: str, ax: Axes) -> None:
    predictions = inputs.evaluation.predictions
    y_true, y_pred = predictions.y_true, predictions.outputs[name].values
    limits = _find_limits(y_true, y_pred)
    _draw_rows(ax, y_pred, y_true, limits, limits)
    ax.plot(limits, limits, color="black", linestyle=":", linewidth=1)
    centres, values = _split_into_bins(y_pred, y_true)
    ax.plot(centres, [each.mean() for each in values], color=COLORS[1], ls="-", marker=".")
    label = escape_label(predictions.target.name)
    ax.set(title=escape_label(name), xlabel=f"Predicted {label}", ylabel=f"Observed {label}")


def _draw_residuals(inputs: FigureInput, name: str, ax: Axes) -> None:
    predictions = inputs.evaluation.predictions
    y_true, y_pred = predictions.y_true, predictions.outputs[name].values
    residuals = y_true - y_pred
    _draw_rows(ax, y_pred, residuals, _find_limits(y_pred), _find_limits(residuals, np.zeros(1)))
    ax.axhline(0, color="black", linestyle=":", linewidth=1)
    centres, values = _split_into_bins(y_pred, residuals)
    ax.plot(centres, [each.mean() for each in values], color=COLORS[1], ls="-", marker=".")
    ax.plot(centres, [np.quantile(each, [0.05, 0.95]) for each in values], "--", c=COLORS[1])
    label = escape_label(predictions.target.name)
    ax.set(title=escape_label(name), xlabel=f"Predicted {label}", ylabel="Observed minus predicted")


def _draw_rows(ax: Axes, x: Floats, y: Floats, x_limits: Limits, y_limits: Limits) -> None:
    if len(x) <= MAX_POINT_COUNT:
        ax.plot(x, y, "s", color=COLORS[0], markersize=3, markeredgewidth=0, alpha=0.5)
        ax.set(xlim=x_limits, ylim=y_limits)
        return
    columns, rows = (
        ((values - low) * (CELL_COUNT / (high - low))).clip(0, CELL_COUNT - 1).astype(np.int64)
        for values, (low, high) in ((x, x_limits), (y, y_limits))
    )
    counts = np.bincount(rows * CELL_COUNT + columns, minlength=CELL_COUNT**2)
    shades = np.log(np.where(counts, counts, np.nan)) / np.log(max(int(counts.max()), 2))
    x_edges, y_edges = (np.linspace(*limits, CELL_COUNT + 1) for limits in (x_limits, y_limits))
    draw_heatmap(ax, x_edges, y_edges, shades.reshape(CELL_COUNT, -1), (0.15, 0.65))
    text = f"darkest: {counts.max():,} rows"
    background = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    ax.text(0.99, 0.02, text, transform=ax.transAxes, ha="right", c=GREY, size=8, bbox=background)


def _find_limits(*arrays: Floats) -> Limits:
    """Return a range that a few outliers among many rows do not stretch."""
    bounds = [
        np.quantile(_sample_rows(each), [TAIL_SHARE, 1 - TAIL_SHARE], method="nearest")
        for each in arrays
    ]
    low, high = float(np.min(bounds)), float(np.max(bounds))
    margin = max(0.06 * (high - low), 1e-9 * abs(high)) if high > low else abs(high) / 10 or 1
    return low - margin, high + margin


def _split_into_bins(x: Floats, y: Floats) -> tuple[list[float], list[Floats]]:
    """Return the mean of `x` and the values of `y` in bins of similar size. Ties share a bin."""
    x, y = _sample_rows(x), _sample_rows(y)
    bin_count = min(max(len(x) // MIN_BIN_SIZE, 1), MAX_BIN_COUNT, round(len(x) ** (1 / 3)) + 1)
    bins = np.searchsorted(np.quantile(x, np.arange(1, bin_count) / bin_count), x)
    masks = [bins == index for index in np.unique(bins)]
    return [float(x[mask].mean()) for mask in masks], [y[mask] for mask in masks]


def _sample_rows(values: Floats) -> Floats:
    """Return the same random rows of every long array. A stride could match a period in them."""
    if len(values) <= MAX_SUMMARY_ROW_COUNT:
        return values
    return values[np.random.default_rng(0).integers(len(values), size=MAX_SUMMARY_ROW_COUNT)]


_DENSITY_NOTE = (
    f"Above {MAX_POINT_COUNT} rows, shading counts them on a log scale, and the most extreme are "
    "drawn at the edge."
)
REGRESSION_FIGURES = (
    FigureDefinition(
        "predicted_observed.png",
        "Predicted against observed",
        "A perfect model lies on the dotted diagonal. The orange line is the mean observed value "
        f"among rows with similar predictions. {_DENSITY_NOTE}",
        partial(_build_panels, _draw_observed),
        section="errors",
    ),
    FigureDefinition(
        "residuals.png",
        "Residuals",
        "The solid line is the mean residual, and 90% of the rows lie between the dashed lines. A "
        "curve shows a pattern that the model misses, and a funnel shows where it is less precise.",
        partial(_build_panels, _draw_residuals),
        section="errors",
    ),
)
