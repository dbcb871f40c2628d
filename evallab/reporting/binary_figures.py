"""The figures for a binary target."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
lazy from matplotlib.axes import Axes

from evallab.datasets.prediction_set import OutputKind
from evallab.evaluation.binary_models import BinaryModelEvaluation
from evallab.evaluation.decision_curve import compute_decision_curves
from evallab.evaluation.results import Evaluation
from evallab.reporting import binary_panels
from evallab.reporting.figures import (
    COLORS,
    GREY,
    draw_diagonal,
    draw_legend_below,
    escape_class_label,
    escape_label,
)
from evallab.reporting.panels import FigureDefinition, FigureInput, Panels
from evallab.reporting.strategies import get_prevalence
from evallab.reporting.wording import is_lab_data
from evallab.stats.intervals import CONFIDENCE_LEVEL
from evallab.stats.ranking import Ranking
from evallab.stats.smoothing import fit_calibration_curve
from evallab.text import format_threshold

HISTOGRAM_BIN_COUNT = 40
MAX_LOG_SCALE_MEDIAN = 0.05  # of the positives; below it, a linear histogram is one bar


def _select_all(inputs: FigureInput) -> list[BinaryModelEvaluation]:
    return inputs.select_drawn(inputs.evaluation.binary_models)


def _select_probabilistic(inputs: FigureInput) -> list[BinaryModelEvaluation]:
    return [model for model in _select_all(inputs) if model.kind is OutputKind.PROBABILITIES]


def _select_ranked(inputs: FigureInput) -> list[BinaryModelEvaluation]:
    # The baseline ranks rows as its calibrated version does, so its curves would overlap those.
    candidates = inputs.evaluation.predictions.candidates
    return [
        m for m in _select_all(inputs) if m.name in candidates and m.kind is not OutputKind.LABELS
    ]


def _build_model_panels(
    select_models: Callable[[FigureInput], list[BinaryModelEvaluation]],
    draw: Callable[[FigureInput, BinaryModelEvaluation, Axes], None],
    inputs: FigureInput,
) -> Panels:
    return {model.name: partial(draw, inputs, model) for model in select_models(inputs)}


def _build_ranking_panel(
    draw: Callable[[Axes, Mapping[str, Ranking]], None], inputs: FigureInput
) -> Panels:
    rankings = {model.name: model.ranking for model in _select_ranked(inputs)}
    return {"all models": lambda ax: draw(ax, rankings)} if rankings else {}


def _build_decision_panel(inputs: FigureInput) -> Panels:
    names = inputs.sort_by_color(model.name for model in _select_probabilistic(inputs))
    return {"all models": partial(_draw_decision_curve, inputs.evaluation, names)} if names else {}


def _draw_confusion(inputs: FigureInput, model: BinaryModelEvaluation, ax: Axes) -> None:
    target = inputs.evaluation.predictions.target
    title = f"{escape_label(model.name)} at {format_threshold(model.thresholds.chosen)}"
    binary_panels.draw_confusion(ax, model.counts, title, (target.negative, target.positive))


def _draw_reliability(inputs: FigureInput, model: BinaryModelEvaluation, ax: Axes) -> None:
    predictions, label = inputs.evaluation.predictions, escape_label(model.name)
    predicted = [each.mean_predicted for each in model.reliability_bins]
    rates = [each.observed_rate for each in model.reliability_bins]
    if inputs.draw_reliability and (binned := model.reliability_curve):
        inputs.draw_reliability(ax, binned.mean_predicted, binned.observed_rate, label)
    else:
        draw_diagonal(ax)
        ax.plot(predicted, [rate.value for rate in rates], "o", color=COLORS[0], markersize=4)
        ax.set_xlabel("Predicted probability")
    lows, highs = [rate.low for rate in rates], [rate.high for rate in rates]
    ax.vlines(predicted, lows, highs, COLORS[0], alpha=0.4, linewidth=1)
    # Zoom in on a rare outcome, whose probabilities are all small.
    x_max = min(1, max(1.05 * model.ranking.thresholds[0], 1e-6))
    y_max = max(x_max, *(rate.value for rate in rates))
    if curve := fit_calibration_curve(
        model.ranking, predictions.groups, variance_inflation=predictions.variance_inflation
    ):
        ax.fill_between(curve.predicted, curve.low, curve.high, color=COLORS[1], alpha=0.2, lw=0)
        ax.plot(curve.predicted, curve.observed, color=COLORS[1], linestyle="-")
        y_max = max(y_max, curve.high.max())
    values, floor = predictions.outputs[model.name].values, -0.2 * y_max
    heights, edges = np.histogram(values, HISTOGRAM_BIN_COUNT, range=(0, x_max))
    ax.stairs(
        floor * (1 - 0.8 * heights / heights.max()), edges, baseline=floor, fill=True, fc=GREY
    )
    ax.set(title=label, xlim=(-0.02 * x_max, 1.02 * x_max), ylim=(floor, 1.03 * y_max))
    ax.yaxis.set_major_formatter(lambda value, _: f"{value:zg}" if value > -1e-12 else "")
    ax.set_ylabel(f"Observed share of '{escape_class_label(predictions.target.positive)}'")


def _draw_score_distribution(inputs: FigureInput, model: BinaryModelEvaluation, ax: Axes) -> None:
    predictions, threshold = inputs.evaluation.predictions, model.thresholds.chosen
    values = predictions.outputs[model.name].values
    is_probability = model.kind is OutputKind.PROBABILITIES
    x_label, position = "Predicted probability" if is_probability else "Score", threshold
    limits = np.append(values[np.isfinite(values)], [0] if is_probability else [threshold])
    if is_probability and np.median(values[predictions.y_true == 1]) < MAX_LOG_SCALE_MEDIAN:
        floor = 1 / (100 * len(values))
        values, position = np.log10(values.clip(floor)), np.log10(max(threshold, floor))
        limits, x_label = values, f"{x_label} (log scale)"
        ax.locator_params("x", integer=True, nbins=5)
        ax.xaxis.set_major_formatter(lambda exponent, _: f"{10**exponent:.2g}")
    edges = np.histogram_bin_edges(limits, HISTOGRAM_BIN_COUNT // 2)
    for code, name in enumerate(predictions.target.classes):
        scores = values[predictions.y_true == code].clip(edges[0], edges[-1])
        shares = np.histogram(scores, edges)[0] / max(len(scores), 1)
        label = f"{escape_class_label(name)} ({len(scores):,})"
        ax.stairs(shares, edges, fill=True, color=COLORS[code], alpha=0.2, linewidth=0)
        ax.stairs(shares, edges, color=COLORS[code], ls=("--", "-")[code], lw=1.5, label=label)
    if np.isfinite(position):
        ax.axvline(position, color=GREY, ls=":", lw=1, label=f"threshold: {threshold:.4g}")
    ax.set(title=escape_label(model.name), xlabel=x_label, ylabel="Share of the class")
    draw_legend_below(ax)


def _draw_thresholds(inputs: FigureInput, model: BinaryModelEvaluation, ax: Axes) -> None:
    predictions, thresholds, markers = inputs.evaluation.predictions, model.thresholds, {}
    if predictions.trained:
        markers = {"screening": thresholds.screening, "confirmatory": thresholds.confirmatory}
        if is_lab_data(predictions):
            markers = dict(zip(("clinicians", "administrators"), markers.values(), strict=True))
    if thresholds.chosen not in markers.values():
        markers["in use"] = thresholds.chosen
    binary_panels.draw_thresholds(ax, model.ranking, markers, escape_label(model.name))


def _draw_decision_curve(evaluation: Evaluation, names: Sequence[str], ax: Axes) -> None:
    prevalence, cost_threshold = get_prevalence(evaluation), evaluation.cost_threshold
    grid = np.linspace(0, min(0.95, max(20 * prevalence, 0.05, 1.2 * (cost_threshold or 0))), 96)
    curves = compute_decision_curves(evaluation, grid)
    for name in names:
        ax.plot(grid, curves.models[name], label=escape_label(name))
    ax.plot(grid, curves.flag_everyone, color=GREY, ls=":", linewidth=1, label="flag everyone")
    if cost_threshold is not None:
        ax.axvline(
            cost_threshold,
            color="black",
            ls="-.",
            linewidth=0.7,
            label=f"your costs: {cost_threshold:.3g}",
        )
    ax.axhline(0, color=GREY, linewidth=1, label="flag no one")
    ax.set(xlabel="Risk at which to act", ylabel="Net benefit", title="Decision curve")
    if evaluation.settings.prevalence:
        ax.set_title(f"Decision curve, at a prevalence of {100 * prevalence:g}%")
    ax.set_ylim(-0.2 * prevalence, 1.05 * prevalence)
    draw_legend_below(ax)


BINARY_FIGURES = (
    FigureDefinition(
        "reliability.png",
        "Calibration",
        "Below the diagonal a model overstates the risk, and above it understates it. The orange "
        "curve is a smooth fit, and the blue points are ten equal-width bins, each with "
        f"{CONFIDENCE_LEVEL:.0%} intervals. The grey histogram shows where the predictions lie.",
        partial(_build_model_panels, _select_probabilistic, _draw_reliability),
    ),
    FigureDefinition(
        "risk_distribution.png",
        "Predictions by outcome",
        "The less the two classes overlap, the better a model tells them apart.",
        partial(_build_model_panels, _select_ranked, _draw_score_distribution),
    ),
    FigureDefinition(
        "confusion_matrices.png",
        "Confusion matrices",
        "What each model got right and wrong, at its own threshold.",
        partial(_build_model_panels, _select_all, _draw_confusion),
    ),
    FigureDefinition(
        "thresholds.png",
        "Metrics against the threshold",
        "A lower threshold misses fewer cases and raises more false alarms.",
        partial(_build_model_panels, _select_ranked, _draw_thresholds),
    ),
    FigureDefinition(
        "decision_curve.png",
        "Decision curve",
        "A model is worth using at the risks where its line is above both grey ones.",
        _build_decision_panel,
    ),
    FigureDefinition(
        "roc.png",
        "ROC curve",
        "Nearer the top left is better.",
        partial(_build_ranking_panel, binary_panels.draw_roc),
    ),
    FigureDefinition(
        "precision_recall.png",
        "Precision and recall",
        "Nearer the top right is better.",
        partial(_build_ranking_panel, binary_panels.draw_precision_recall),
    ),
)
