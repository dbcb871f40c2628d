"""How a figure of the report is defined: as a grid of panels, each drawn by one function."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from evallab.arrays import Floats
from evallab.evaluation.models import ModelEvaluation
from evallab.evaluation.results import Evaluation
from evallab.reporting.figures import create_figure
lazy from evallab.reporting.styled_axes import finish_axis_labels

MAX_DRAWN_MODELS = 6  # more lines than this cannot be distinguished
MAX_COLUMNS = 3

type Panels = Mapping[str, Callable[[Axes], None]]  # by the name that the panel's alt text gives
# (ax, mean_predicted, observed_rate, label) -> None
type ReliabilityDrawer = Callable[[Axes, Floats, Floats, str], None]


@dataclass(frozen=True)
class FigureInput:
    evaluation: Evaluation
    draw_reliability: ReliabilityDrawer | None = None  # the learner's, from Task 5

    @property
    def models(self) -> list[ModelEvaluation]:
        return self.select_drawn(self.evaluation.models)

    def select_drawn[M](self, models: Mapping[str, M]) -> list[M]:
        """Return the featured model and the first of the others, in their original order."""
        featured = self.evaluation.recommendation.featured_model
        drawn = sorted(models, key=lambda name: name != featured)[:MAX_DRAWN_MODELS]
        return [model for name, model in models.items() if name in drawn]

    def sort_by_color(self, names: Iterable[str]) -> list[str]:
        """Put the baseline last: some figures omit it, and each candidate must keep its color."""
        return sorted(names, key=lambda name: name == self.evaluation.predictions.baseline)


@dataclass(frozen=True)
class FigureDefinition:
    file_name: str  # of the PNG; the SVG has the same stem
    title: str
    caption: str
    build_panels: Callable[[FigureInput], Panels]  # empty if the figure does not apply
    section: str = "figures"  # the name of the section that shows it


@dataclass(frozen=True)
class FigureSpec:
    """A figure of one evaluation, not yet drawn."""

    definition: FigureDefinition
    panels: Panels

    @property
    def grid(self) -> tuple[int, int]:
        """Return the column count and the row count."""
        column_count = min(len(self.panels), MAX_COLUMNS)
        return column_count, math.ceil(len(self.panels) / column_count)

    def draw(self) -> Figure:
        figure, axes = create_figure(*self.grid)
        for ax, draw_panel in zip(axes, self.panels.values(), strict=False):
            draw_panel(ax)
            finish_axis_labels(ax)
        for ax in axes[len(self.panels) :]:
            ax.remove()
        return figure
