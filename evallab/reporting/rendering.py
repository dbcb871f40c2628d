"""Render a figure to PNG, or to PNG and SVG in one pass.

`savefig` rasterizes every repeated label again, and draws a figure once per format and per panel.
Each of the two would double the time that a report's figures take.
"""

import io
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from PIL import Image

from evallab.reporting.fonts import escape_missing_glyphs, rasterize_text, select_font
from evallab.reporting.svg import SvgRecorder

SHAPE_METHODS = ("draw_path", "draw_markers", "draw_path_collection", "draw_quad_mesh")


class PngRenderer(RendererAgg):
    """Draws text from cached bitmaps, in a font that has its glyphs or else by its `aliases`."""

    def __init__(self, figure: Figure, aliases: Mapping[str, str] = frozendict()) -> None:
        width, height = (round(size) for size in figure.bbox.size)
        super().__init__(width, height, figure.dpi)  # type: ignore[no-untyped-call]
        self.aliases = aliases

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        if ismath:
            return super().get_text_width_height_descent(s, prop, ismath)  # type: ignore[no-untyped-call, no-any-return]
        bitmap = rasterize_text(*self._resolve_glyphs(s, prop), self.dpi)
        return bitmap.width, bitmap.height, bitmap.descent

    def draw_text(
        self,
        gc: GraphicsContextBase,
        x: float,
        y: float,
        s: str,
        prop: FontProperties,
        angle: float,
        ismath: Any = False,
        mtext: Text | None = None,
    ) -> None:
        text, font = (s, prop) if ismath else self._resolve_glyphs(s, prop)
        if ismath or angle not in (0, 90):
            super().draw_text(gc, x, y, text, font, angle, ismath, mtext)  # type: ignore[no-untyped-call]
            return
        bitmap, baseline = rasterize_text(text, font, self.dpi), self.height - y
        coverage, left, bottom = bitmap.coverage, x + bitmap.bearing, baseline - bitmap.descent
        if angle:
            coverage = np.rot90(coverage)
            left, bottom = x + bitmap.descent - bitmap.height, baseline + bitmap.bearing
        pixels = np.empty((*coverage.shape, 4), np.uint8)
        pixels[..., :3] = np.multiply(gc.get_rgb()[:3], 255)
        pixels[..., 3] = coverage[::-1] * (1 if gc.get_forced_alpha() else gc.get_rgb()[3])
        if pixels.size:
            self.draw_image(gc, round(left), round(bottom), pixels)

    def encode_png(self) -> bytes:
        buffer = io.BytesIO()
        pixels = np.asarray(self.buffer_rgba())  # type: ignore[no-untyped-call]
        Image.fromarray(pixels).convert("RGB").save(buffer, "PNG", compress_level=1)
        return buffer.getvalue()

    def _resolve_glyphs(self, text: str, font: FontProperties) -> tuple[str, FontProperties]:
        if selected := select_font(text, font):
            return text, selected
        for name in sorted(self.aliases, key=len, reverse=True):
            if not select_font(name, font):
                text = text.replace(name, self.aliases[name])
        return escape_missing_glyphs(text, font), font


class DualRenderer(PngRenderer):
    """Passes each drawing call on to `svg` as well."""

    def __init__(self, figure: Figure, aliases: Mapping[str, str]) -> None:
        super().__init__(figure, aliases)
        self.svg = SvgRecorder(self.width, self.height, self.dpi)
        self._axes_depth = 0
        for name in SHAPE_METHODS:
            setattr(self, name, _call_both(getattr(self, name), getattr(self.svg, name)))

    def open_group(self, s: str, gid: str | None = None) -> None:
        if s == "axes":
            self.svg.axes_index += self._axes_depth == 0  # an inset belongs to its parent
            self._axes_depth += 1

    def close_group(self, s: str) -> None:
        self._axes_depth -= s == "axes"

    def draw_text(
        self,
        gc: GraphicsContextBase,
        x: float,
        y: float,
        s: str,
        prop: FontProperties,
        angle: float,
        ismath: Any = False,
        mtext: Text | None = None,
    ) -> None:
        super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)
        if ismath:
            self.svg.draw_text(gc, x, y, s, prop, angle, ismath)  # as paths
            return
        alignment = mtext.get_horizontalalignment() if mtext and not angle else "center"
        width = self.get_text_width_height_descent(s, prop, ismath)[0]
        self.svg.record_text(gc, (x, y), s, prop, angle, width, alignment)


def render_png(figure: Figure) -> bytes:
    figure.draw(renderer := PngRenderer(figure))
    return renderer.encode_png()


def _call_both(first: Callable[..., None], second: Callable[..., None]) -> Callable[..., None]:
    def call(*args: Any, **kwargs: Any) -> None:
        first(*args, **kwargs)
        second(*args, **kwargs)

    return call
