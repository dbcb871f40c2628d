"""A Matplotlib renderer that records SVG elements, grouped by Axes.

Unlike Matplotlib's SVG backend, it works in the pixels of the raster renderer, so one pass over a
figure serves both. Text stays text, so a browser supplies any missing glyph. It supports paths,
markers, collections, meshes and text; it does not support images or hatching.
"""

import html
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase, RendererBase
from matplotlib.colors import to_hex
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Transform

PATH_COMMANDS = frozendict(
    {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE3: "Q", Path.CURVE4: "C", Path.CLOSEPOLY: "Z"}
)
# By horizontal alignment: the SVG anchor, and its position as a fraction of the text's width.
TEXT_ANCHORS = frozendict(left=("start", 0.0), center=("middle", 0.5), right=("end", 1.0))

type Rectangle = tuple[float, float, float, float]  # x, y, width, height, from the top left


class SvgRecorder(RendererBase):
    def __init__(self, width: int, height: int, dpi: float) -> None:
        super().__init__()
        self.width, self.height, self.dpi = width, height, dpi
        self.axes_index = -1  # the figure's own background comes before the first Axes
        self.elements: defaultdict[int, list[str]] = defaultdict(list)
        self._clip_ids: dict[Rectangle, str] = {}
        self._flip = Affine2D().scale(1, -1).translate(0, height)

    def get_canvas_width_height(self) -> tuple[float, float]:
        return self.width, self.height

    def points_to_pixels(self, points: Any) -> Any:
        return points * self.dpi / 72

    def draw_path(
        self, gc: GraphicsContextBase, path: Path, transform: Transform, rgbFace: Any = None
    ) -> None:
        segments = path.iter_segments(
            transform + self._flip, simplify=path.should_simplify and rgbFace is None
        )
        data = "".join(
            PATH_COMMANDS[code]
            + ("" if code == Path.CLOSEPOLY else " ".join(f"{v:.1f}" for v in vertices.tolist()))
            for vertices, code in segments
        )
        if data:
            style = _format_paint(gc, "fill", rgbFace) + self._format_stroke(gc)
            self.elements[self.axes_index].append(
                f'<path d="{data}"{style}{self._format_clip(gc)}/>'
            )

    def record_text(
        self,
        gc: GraphicsContextBase,
        origin: tuple[float, float],
        text: str,
        font: FontProperties,
        angle: float,
        width: float,
        alignment: str,
    ) -> None:
        """Record `text`, anchored so that it stays aligned in a font of another width."""
        anchor, fraction = TEXT_ANCHORS[alignment]
        rotation = f" rotate({-angle:g})" if angle else ""
        self.elements[self.axes_index].append(
            f'<text transform="translate({origin[0]:.1f} {origin[1]:.1f}){rotation}" '
            f'x="{fraction * width:.1f}" text-anchor="{anchor}" '
            f'font-size="{self.points_to_pixels(font.get_size_in_points()):.1f}"'
            f"{_format_paint(gc, 'fill', gc.get_rgb())}>{html.escape(text)}</text>"
        )

    def encode(self, view: Rectangle, axes_index: int | None = None) -> bytes:
        """Return an SVG file of the `view` rectangle, with one Axes or with all."""
        indices = list(self.elements) if axes_index is None else [axes_index]
        clips = (
            f'<clipPath id="{clip_id}"><rect {_format_rectangle(rectangle)}/></clipPath>'
            for rectangle, clip_id in self._clip_ids.items()
        )
        lines = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{view[2]:g}" height="{view[3]:g}" '
            f'viewBox="{" ".join(f"{value:g}" for value in view)}" '
            'font-family="DejaVu Sans, Verdana, sans-serif" stroke-linejoin="round">',
            f"<defs>{''.join(clips)}</defs>",
            f'<rect {_format_rectangle(view)} fill="#fff"/>',
            *(element for index in indices for element in self.elements[index]),
            "</svg>\n",
        ]
        return "\n".join(lines).encode()

    def _format_stroke(self, gc: GraphicsContextBase) -> str:
        if not gc.get_linewidth():
            return ""
        style = _format_paint(gc, "stroke", gc.get_rgb())
        style += f' stroke-width="{self.points_to_pixels(gc.get_linewidth()):.2f}"'
        if (dashes := gc.get_dashes()[1]) is not None:
            lengths = " ".join(f"{self.points_to_pixels(dash):.1f}" for dash in np.asarray(dashes))
            style += f' stroke-dasharray="{lengths}"'
        return style

    def _format_clip(self, gc: GraphicsContextBase) -> str:
        if (box := gc.get_clip_rectangle()) is None:
            return ""
        left, bottom, width, height = box.bounds
        rectangle = (left, self.height - bottom - height, width, height)
        clip_id = self._clip_ids.setdefault(rectangle, f"clip{len(self._clip_ids)}")
        return f' clip-path="url(#{clip_id})"'


def _format_paint(gc: GraphicsContextBase, attribute: str, color: Any) -> str:
    if color is None:
        return f' {attribute}="none"'
    opacity = gc.get_alpha() if gc.get_forced_alpha() or len(color) < 4 else color[3]
    suffix = f' {attribute}-opacity="{opacity:g}"' if opacity < 1 else ""
    return f' {attribute}="{to_hex(tuple(color[:3]))}"{suffix}'


def _format_rectangle(rectangle: Rectangle) -> str:
    return 'x="{:g}" y="{:g}" width="{:g}" height="{:g}"'.format(*rectangle)
