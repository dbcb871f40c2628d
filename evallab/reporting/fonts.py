"""Rasterize text, and find a font for what Matplotlib's default font would draw as boxes."""

import contextlib
import re
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import get_hinting_flag
from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, get_font
from matplotlib.ft2font import FT2Font
from numpy.typing import NDArray


class TextBitmap(NamedTuple):
    """One line of text. Lengths are in pixels."""

    coverage: NDArray[np.uint8]
    width: float
    height: float
    descent: float  # below the baseline
    bearing: float  # right of the origin


def rasterize_text(text: str, font: FontProperties, dpi: float) -> TextBitmap:
    return _rasterize_text(text, findfont(font), font.get_size_in_points(), dpi)


@lru_cache(maxsize=1024)
def _rasterize_text(text: str, font_path: str, size: float, dpi: float) -> TextBitmap:
    face = get_font(font_path)
    face.clear()
    face.set_size(size, dpi)
    face.set_text(text, 0, flags=get_hinting_flag())  # type: ignore[no-untyped-call]
    face.draw_glyphs_to_bitmap(antialiased=True)
    lengths = (*face.get_width_height(), face.get_descent(), face.get_bitmap_offset()[0])
    return TextBitmap(face.get_image().copy(), *(length / 64 for length in lengths))  # from 26.6


def select_font(text: str, font: FontProperties) -> FontProperties | None:
    """Return `font`, or else an installed font, that has every glyph of `text`; None if none."""
    if text.isascii() or _has_glyphs(findfont(font), text):
        return font
    if (path := _find_system_font(text)) is None:
        return None
    fallback = font.copy()
    fallback.set_file(path)
    return fallback


def escape_missing_glyphs(text: str, font: FontProperties) -> str:
    """Replace each character that `font` lacks with its code point."""
    path = findfont(font)
    return "".join(char if _has_glyphs(path, char) else f"<{ord(char):X}>" for char in text)


@cache
def _find_system_font(text: str) -> str | None:
    return next((path for path in _list_system_fonts() if _has_glyphs(path, text)), None)


@cache
def _list_system_fonts() -> list[str]:
    """List the installed fonts, regular sans-serif first. Matplotlib's cached list may be stale."""
    # A last-resort font maps every character to a box.
    paths = [path for path in findSystemFonts() if "lastresort" not in Path(path).name.lower()]
    styled = re.compile("bold|black|light|thin|italic|oblique|serif|mono", re.IGNORECASE)
    return sorted(paths, key=lambda path: (bool(styled.search(Path(path).name)), path))


def _has_glyphs(path: str, text: str) -> bool:
    with contextlib.suppress(OSError, RuntimeError):  # not a font that FreeType can read
        face = FT2Font(str(path))
        return face.scalable and all(face.get_char_index(ord(char)) for char in text)
    return False
