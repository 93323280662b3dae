"""Making models' and users' text safe to store and to display."""

import re
import unicodedata

_SURROGATE = re.compile("[\ud800-\udfff]")
# Fillers and variation selectors show nothing, though Unicode files them under letters and marks.
# The selector that most emoji carry is left alone.
_BLANK = re.compile("[\u034f\u115f\u1160\u3164\uffa0\ufe00-\ufe0e\U000e0100-\U000e01ef]")


def well_formed(text: str) -> str:
    """Replace lone surrogates, which no encoder accepts."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def visible(text: str) -> str:
    """Spell out control and invisible characters, so that they cannot act on a display."""
    return "".join(
        char.encode("unicode_escape").decode() if _is_hidden(char) else char for char in text
    )


def _is_hidden(char: str) -> bool:
    if unicodedata.category(char) in ("Cc", "Cf", "Cs", "Zl", "Zp"):
        return char not in "\n\t"
    return bool(_BLANK.match(char))
