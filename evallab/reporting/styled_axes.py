"""Axes with the lab's defaults, which need no change to the caller's rcParams."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import ScalarFormatter

# An explicit y saves Matplotlib from measuring every label to position the title.
TITLE_STYLE = frozendict(fontsize=11, y=1.0)
LEGEND_STYLE = frozendict(fontsize=9, framealpha=0.85, edgecolor="none")


class StyledAxes(Axes):
    def set_title(self, label: str, *args: Any, **kwargs: Any) -> Text:
        kwargs = {**TITLE_STYLE, **kwargs} if "size" not in kwargs else kwargs
        return super().set_title(label, *args, **kwargs)

    def legend(self, *args: Any, **kwargs: Any) -> Legend:
        return super().legend(*args, **{**LEGEND_STYLE, **kwargs})


def finish_axis_labels(ax: Axes) -> None:
    """Fix the labels' positions, and move a multiplier such as 1e9 into its axis's label.

    Matplotlib would measure every tick to position a label, and put the multiplier in a corner.
    """
    x_inches, y_inches = (size / ax.figure.dpi for size in ax.bbox.size)
    ax.xaxis.set_label_coords(0.5, -0.3 / y_inches)
    ax.yaxis.set_label_coords(-0.56 / x_inches, 0.5)
    for axis in (ax.xaxis, ax.yaxis):
        formatter = axis.get_major_formatter()
        if isinstance(formatter, ScalarFormatter):
            formatter.set_useOffset(False)
            formatter.set_locs([*axis.get_majorticklocs()])
            if multiplier := formatter.get_offset():
                label = axis.get_label_text() or ax.get_title()
                axis.set_label_text(f"{label}, in units of {multiplier}")
                axis.get_offset_text().set_visible(False)
