"""Fonts for the characters that Matplotlib's own lack, such as Chinese ones."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any

import numpy as np


def with_glyphs(plot: Callable[..., Any]) -> Callable[..., Any]:
    """`plot`, after which each text falls back on installed fonts that have its characters.

    Only the figure's own texts change, not Matplotlib's settings.
    """

    @wraps(plot)
    def drawn(*arguments: Any, **options: Any) -> Any:
        from matplotlib.font_manager import findfont, get_font
        from matplotlib.text import Text

        axes = plot(*arguments, **options)
        for text in np.ravel(axes)[0].figure.findobj(Text):
            if foreign := {c for c in text.get_text() if not c.isascii()}:
                font = get_font(findfont(text.get_fontproperties()))
                families = {_family_with(c) for c in foreign if not font.get_char_index(ord(c))} - {""}
                text.set_fontfamily([*dict.fromkeys([*text.get_fontfamily(), *sorted(families)])])
        return axes

    return drawn


@cache
def _family_with(character: str) -> str:
    return next((_register(path) for path in _installed() if ord(character) in _characters(path)), "")


@cache
def _installed() -> list[str]:
    """Plain sans-serif fonts first. Matplotlib's own list misses those installed after its first run."""
    from matplotlib.font_manager import findSystemFonts

    return sorted(findSystemFonts(), key=lambda path: ("Sans" not in path, "Bold" in path, path))


@cache
def _characters(path: str) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    with suppress(RuntimeError, OSError):  # A file that FreeType cannot read.
        font = FT2Font(path)
        return frozenset(font.get_charmap() if font.scalable else ())
    return frozenset()


@cache
def _register(path: str) -> str:
    from matplotlib.font_manager import fontManager, get_font

    fontManager.addfont(path)
    return str(get_font(path).family_name)
