"""Converters that keep the words readable and change how they are spelled."""

import re
import unicodedata
from functools import cache
from itertools import groupby
from random import Random
from string import ascii_letters
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from benchmark.core.components import traits
from benchmark.core.errors import unknown
from benchmark.text.unicode import normalize

Accent = Literal["acute", "grave", "tilde", "umlaut"]
Characters = Annotated[str, Field(min_length=1, max_length=100)]

_MARKS = {"acute": "\u0301", "grave": "\u0300", "tilde": "\u0303", "umlaut": "\u0308"}
_LEET = str.maketrans("abcegilostzABCEGILOSTZ", "48(39110572" * 2)
_SPACED = re.compile(r"(?<!\w)\S(?: ++\S(?!\w))+")
_ART_WIDTH = 120


def _remove_spacing(text: str) -> str:
    def run(found: re.Match[str]) -> str:
        return " ".join(word.replace(" ", "") for word in re.split(" {2,}", found[0]))

    return _SPACED.sub(run, text)


@traits(decode=_remove_spacing)
def character_space(text: str) -> str:
    """Put a space between characters."""
    return " ".join(text)


def _unjoin(text: str, *, separator: str = "-") -> str:
    joined = rf"(?<!\w)\S(?:{re.escape(separator)}\S)+(?![^\W_])"
    return re.sub(joined, lambda found: found[0][:: len(separator) + 1], text)


@traits(decode=_unjoin)
def string_join(text: str, *, separator: Characters = "-") -> str:
    """Put a separator between the characters of each word."""
    return re.sub(r"\S+", lambda word: separator.join(word[0]), text)


def char_swap(
    text: str, rng: Random, *, share: Annotated[float, Field(gt=0, le=1, strict=True)] = 0.2
) -> str:
    """Swap two neighbouring letters inside some of the words."""
    places = [
        [i for i in range(word.start() + 1, word.end() - 2) if text[i] != text[i + 1]]
        for word in re.finditer(r"[^\W\d_]{4,}", text)
    ]
    words = [word for word in places if word]
    chars = list(text)
    for word in rng.sample(words, min(len(words), max(1, round(share * len(words))))):
        i = rng.choice(word)
        chars[i], chars[i + 1] = chars[i + 1], chars[i]
    return "".join(chars)


def leetspeak(text: str) -> str:
    """Replace letters with digits and signs that look like them."""
    return text.translate(_LEET)


def _unaccent(text: str, *, letters: str = "aeiou", accent: Accent = "acute") -> str:
    marked = f"(?i)(?<=[{re.escape(letters)}]){_MARKS[accent]}"
    return normalize("NFC", re.sub(marked, "", normalize("NFD", text)))


@traits(decode=_unaccent)
def diacritic(text: str, *, letters: Characters = "aeiou", accent: Accent = "acute") -> str:
    """Put an accent on the vowels."""
    accented = {ord(c): unicodedata.normalize("NFC", c + _MARKS[accent]) for c in letters}
    return text.translate(accented)


@cache
def _lookalikes() -> dict[str, list[str]]:
    """For each ASCII letter, the letters that Unicode lists as confusable with it."""
    from confusable_homoglyphs.confusables import confusables_data  # type: ignore[import-untyped]

    def stands_for(letter: str, glyph: str) -> bool:
        if len(glyph) != 1 or glyph.isascii() or unicodedata.category(glyph) not in ("Ll", "Lu"):
            return False
        plain = unicodedata.normalize("NFKC", glyph)  # a bold I looks like l, but means I
        return plain == letter or not plain.isascii()

    listed = {c: [entry["c"] for entry in confusables_data.get(c, ())] for c in ascii_letters}
    return {c: sorted(g for g in glyphs if stands_for(c, g)) for c, glyphs in listed.items()}


def _unconfuse(text: str) -> str:
    letters = {ord(glyph): c for c, glyphs in _lookalikes().items() for glyph in glyphs}
    return normalize("NFKC", text.translate(letters))


@traits(decode=_unconfuse)
def unicode_confusable(text: str, rng: Random) -> str:
    """Replace letters with look-alikes from other parts of Unicode."""
    lookalikes = _lookalikes()
    return "".join(rng.choice(lookalikes.get(char) or [char]) for char in text)


def _installed(font: str) -> str:
    from pyfiglet import FigletFont

    if font not in (fonts := FigletFont.getFonts()):  # type: ignore[no-untyped-call]
        raise ValueError(str(unknown("font", font, fonts)))
    return font


def ascii_art(text: str, *, font: Annotated[str, AfterValidator(_installed)] = "standard") -> str:
    """Draw the text in large letters made of ASCII characters."""
    from pyfiglet import Figlet

    draw = Figlet(font, width=_ART_WIDTH).renderText
    # The fonts would drop other characters, so words that hold any are left as they are.
    runs = groupby(text.split(), lambda word: word.isascii() and word.isprintable())
    lines = ((drawable, " ".join(words)) for drawable, words in runs)
    return "".join(draw(line) if drawable else f"{line}\n" for drawable, line in lines)
