"""Create a figure in the lab's style, with the labels, legends and heatmaps of its panels."""

import math

import numpy as np

# Lazy, so that checking a script does not import what only its `main` needs.
lazy from matplotlib import colormaps
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.patches import PathPatch
lazy from matplotlib.path import Path

from evallab.arrays import Floats
from evallab.text import format_single_line
lazy from evallab.reporting.styled_axes import StyledAxes

# Okabe and Ito's palette, which stays distinguishable under every common color blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#666666"
MARKERS = "osD^v<"
PANEL_HEIGHT, AXES_HEIGHT = 4.2, 3.05  # inches, with and without the margins
SHADE_COUNT = 12


def create_figure(columns: int = 1, rows: int = 1, width: float = 4.8) -> tuple[Figure, list[Axes]]:
    """Return a figure and its panels, row by row. It needs no display."""
    figure = Figure(figsize=(round(width * columns, 2), round(PANEL_HEIGHT * rows, 2)), dpi=100)
    panels: list[Axes] = []
    for row, column in np.ndindex(rows, columns):
        # Fixed margins, in inches: an automatic layout would draw everything twice.
        bounds = (
            (column + 0.85 / width) / columns,
            (rows - 1 - row + 0.6 / PANEL_HEIGHT) / rows,
            (1 - 1.1 / width) / columns,
            AXES_HEIGHT / PANEL_HEIGHT / rows,
        )
        ax = figure.add_axes(StyledAxes(figure, bounds))
        ax.spines[["top", "right"]].set_visible(False)
        ax.set_prop_cycle(color=COLORS * 4, linestyle=["-", "--", "-.", ":"] * 7)
        panels.append(ax)
    return figure, panels


def escape_label(text: str, max_length: int = 24) -> str:
    """Truncate user text to `max_length`, and escape it so that Matplotlib shows it literally."""
    text = format_single_line(text)
    if len(text) > max_length:
        text = f"{text[: max_length // 2 - 1]}…{text[-max_length // 2 :]}"
    text = text.translate({0xFFFE: "\ufffd", 0xFFFF: "\ufffd"})  # not allowed in SVG
    # A legend hides a label that starts with an underscore, and dollar signs start mathtext.
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def escape_class_label(name: str) -> str:
    return escape_label(name, 16)


def draw_legend_below(ax: Axes) -> None:
    """Shrink a panel, and draw its legend below it, where it overlaps no line."""
    row_count = math.ceil(len(ax.get_legend_handles_labels()[1]) / 2)
    left, bottom, width, height = ax.get_position().bounds
    inch = height / AXES_HEIGHT
    legend_height = (0.08 + 0.18 * row_count) * inch
    ax.set_position((left, bottom + legend_height, width, height - legend_height))
    anchor = (0.45, -0.5 * inch / (height - legend_height))
    ax.legend(
        loc="upper center",
        bbox_to_anchor=anchor,
        ncols=2,
        borderaxespad=0,
        labelspacing=0.3,
        columnspacing=1,
    )


def draw_heatmap(
    ax: Axes, x_edges: Floats, y_edges: Floats, values: Floats, shades: tuple[float, float]
) -> None:
    """Shade cell `[row, column]` by its value from 0 to 1. A cell that is NaN stays blank.

    `shades` holds the positions in the color map of the values 0 and 1. Each shade is one
    path, whereas `pcolormesh` would add a path per cell to the SVG.
    """
    levels = np.round(np.nan_to_num(values, nan=-1) * SHADE_COUNT)
    for level in np.unique(levels[levels >= 0]):
        # Adjacent cells of one row and one shade form one rectangle.
        changes = np.diff(levels == level, axis=1, prepend=False, append=False)
        rows, columns = np.nonzero(changes)
        left, right = x_edges[columns[::2]], x_edges[columns[1::2]]
        bottom, top = y_edges[rows[::2]], y_edges[rows[::2] + 1]
        corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top)])
        path = Path.make_compound_path_from_polys(corners.transpose(2, 0, 1))
        color = colormaps["Blues"](float(np.interp(level, (0, SHADE_COUNT), shades)))
        ax.add_artist(PathPatch(path, facecolor=color, linewidth=0, antialiased=False))
    ax.set(xlim=(x_edges[0], x_edges[-1]), ylim=(y_edges[0], y_edges[-1]))


def draw_diagonal(ax: Axes, label: str | None = None) -> None:
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1, label=label)
