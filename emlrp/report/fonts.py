"""Fonts for the scripts that a figure's names are written in."""

import unicodedata
import warnings
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from emlrp.wording import listed

_SCRIPTS = {"CJK": "Chinese", "HIRAGANA": "Japanese", "KATAKANA": "Japanese", "HANGUL": "Korean"}


def save_figure(figure: Figure, path: Path, **options: Any) -> None:
    """Save a figure with fonts for all its text. One warning names any script that has none."""
    fit_fonts(figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(path, **options)


def fit_fonts(figure: Any) -> None:
    """Add installed fonts to each text of a figure whose own font lacks some of its characters."""
    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    letters = {letter for text in texts for letter in text.get_text() if letter.isprintable()}
    default = FT2Font(font_manager.findfont(font_manager.FontProperties()))
    families, missing = _fonts_with(
        frozenset(letter for letter in letters if not default.get_char_index(ord(letter)))
    )
    for text in texts:
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))
    words = {unicodedata.name(x, "other").split()[0] for x in missing if x.isalpha()}
    if missing:
        scripts = sorted({_SCRIPTS.get(word, word.capitalize()) for word in words})
        warnings.warn(
            f"No font for {listed(scripts) or 'some symbols'} is installed, so some names in the "
            "picture show as boxes. Install one, such as a Noto font.",
            stacklevel=1,  # so that Python shows it once, whichever line draws the figure
        )


@cache
def _fonts_with(letters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """Return font families that have the letters, and the letters that no installed font has."""
    families: list[str] = []
    for file in _font_files() if letters else ():
        try:
            font = FT2Font(file)
            found = {letter for letter in letters if font.get_char_index(ord(letter))}
            # A "last resort" font has a placeholder for every character.
            if found and "lastresort" not in font.family_name.replace(" ", "").casefold():
                font_manager.fontManager.addfont(file)
                families.append(font.family_name)
                letters -= found
        except (OSError, RuntimeError):  # a damaged or bitmap font
            continue
        if not letters:
            break
    return families, letters


def _font_files() -> list[str]:
    """Return the installed fonts, sans-serif first, including any newer than Matplotlib's cache."""
    known = (font.fname for font in font_manager.fontManager.ttflist)
    files = {*known, *font_manager.findSystemFonts()}
    return sorted(files, key=lambda file: ("sans" not in Path(file).name.casefold(), file))
