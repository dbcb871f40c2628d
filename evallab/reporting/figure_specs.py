"""The table of figures by target type, and the files that each becomes."""

from dataclasses import dataclass

lazy import matplotlib

from evallab.evaluation.results import Evaluation
from evallab.parameters import TargetType
from evallab.reporting.binary_figures import BINARY_FIGURES
from evallab.reporting.figures import escape_class_label, escape_label
from evallab.reporting.multiclass_figures import MULTICLASS_FIGURES
from evallab.reporting.panels import FigureDefinition, FigureInput, FigureSpec, ReliabilityDrawer
from evallab.reporting.regression_figures import REGRESSION_FIGURES
from evallab.reporting.subgroup_figure import SUBGROUP_FIGURE
lazy from evallab.reporting.rendering import DualRenderer

FIGURES: frozendict[TargetType, tuple[FigureDefinition, ...]] = frozendict(
    {
        TargetType.BINARY: (*BINARY_FIGURES, SUBGROUP_FIGURE),
        TargetType.MULTICLASS: (*MULTICLASS_FIGURES, SUBGROUP_FIGURE),
        TargetType.REGRESSION: (*REGRESSION_FIGURES, SUBGROUP_FIGURE),
    }
)


@dataclass(frozen=True)
class RenderedFigure:
    definition: FigureDefinition
    files: dict[str, bytes]
    panel_svgs: dict[str, bytes]  # the page shows panels separately, to fit a narrow screen


def build_figure_specs(
    evaluation: Evaluation, draw_reliability: ReliabilityDrawer | None = None
) -> dict[str, FigureSpec]:
    """Return the figures that the models' outputs allow, by file name. Nothing is drawn yet."""
    inputs = FigureInput(evaluation, draw_reliability)
    return {
        definition.file_name: FigureSpec(definition, panels)
        for definition in FIGURES[evaluation.predictions.target.type]
        if (panels := definition.build_panels(inputs))
    }


def get_svg_name(png_name: str) -> str:
    return f"{png_name.removesuffix('.png')}.svg"


def render_figures(
    evaluation: Evaluation, draw_reliability: ReliabilityDrawer | None = None
) -> list[RenderedFigure]:
    classes = evaluation.predictions.target.classes
    aliases = {escape_label(name): f"model {i}" for i, name in enumerate(evaluation.models, 1)}
    aliases |= {escape_class_label(name): f"class {i}" for i, name in enumerate(classes)}
    aliases.setdefault(escape_label(evaluation.predictions.target.name), "target")
    specs = build_figure_specs(evaluation, draw_reliability).values()
    # The page has a white background and fixed margins, whatever style the caller has set.
    style = dict(matplotlib.rcParamsDefault)
    del style["backend"]
    with matplotlib.rc_context(style):
        return [_render_spec(spec, aliases) for spec in specs]


def _render_spec(spec: FigureSpec, aliases: dict[str, str]) -> RenderedFigure:
    figure = spec.draw()
    figure.draw(renderer := DualRenderer(figure, aliases))
    svg, (column_count, row_count), png_name = renderer.svg, spec.grid, spec.definition.file_name
    width, height = svg.width / column_count, svg.height / row_count
    panel_svgs = {
        name: svg.encode(
            (width * (i % column_count), height * (i // column_count), width, height), i
        )
        for i, name in enumerate(spec.panels)
    }
    files = {
        png_name: renderer.encode_png(),
        get_svg_name(png_name): svg.encode((0, 0, svg.width, svg.height)),
    }
    return RenderedFigure(spec.definition, files, panel_svgs)
