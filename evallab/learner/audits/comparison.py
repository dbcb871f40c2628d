"""Show an audit's reported, repaired and true values side by side."""

from collections.abc import Mapping, Sequence

lazy from matplotlib.figure import Figure

from evallab.reporting.figures import COLORS, GREY, create_figure
from evallab.reporting.terminal import print_table

SOURCES = ("reported", "repaired", "true")


def print_audit(claims: Mapping[str, Sequence[float]]) -> dict[str, dict[str, float]]:
    """Print each claim's values, given in the order of SOURCES, and return them by source."""
    print_table(["", *SOURCES], [[name, *map(float, values)] for name, values in claims.items()])
    return {name: dict(zip(SOURCES, values, strict=True)) for name, values in claims.items()}


def draw_auc_audit(claims: Mapping[str, Sequence[float]]) -> Figure:
    """Draw a panel of labelled bars for each claim's AUCs, given in the order of SOURCES."""
    figure, panels = create_figure(len(claims))
    for ax, (name, values) in zip(panels, claims.items(), strict=True):
        bars = ax.bar(SOURCES, values, 0.6, color=[COLORS[1], COLORS[0], GREY])
        ax.bar_label(bars, fmt="%.3f", padding=2)
        ax.set(title=name, ylabel="ROC AUC", ylim=(0, 1.08))
    return figure
