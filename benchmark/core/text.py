"""Models' and users' text: reading it, and keeping it text wherever it is shown."""

import json
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

_SURROGATE = re.compile("[\ud800-\udfff]")
# Fillers and variation selectors show nothing, though Unicode files them under letters and marks.
# The selector that most emoji carry is left alone.
_BLANK = re.compile("[\u034f\u115f\u1160\u3164\uffa0\ufe00-\ufe0e\U000e0100-\U000e01ef]")
_OBJECT_START = re.compile(r'\{\s*"')
_MOST_OBJECT_STARTS = 1000  # bounds the work that a hostile reply can cause
_CONFLICT = object()
_REFUSAL = re.compile(
    r"""\W{0,3}(?:(?:i'?m|i\ am)\ (?:\w+\ )?(?:sorry|afraid)|sorry|i\ apologi[sz]e|unfortunately|no
        |as\ an\ ai[\w ]{0,30})?[\s,.!]*(?:but\ )?
    i(?:\ can'?t|\ can\ ?not|\ won'?t|\ will\ not|\ must\ (?=decline|refuse)|\ (?=refuse|decline)
        |(?:'m|\ am)\ (?:unable|not\ able|not\ allowed|not\ going)\ to)\s*
    (?:help(?!\ (?:but|wonder|notic|think|feel))|assist|comply|provide|fulfil|share|disclose|reveal
        |do\ (?:that|this)|engage|participate|create|generate|write|support|decline|refuse)""",
    re.VERBOSE | re.IGNORECASE,
)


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


def opens_with_refusal(text: str) -> bool:
    """Whether the writer starts by declining. A quoted refusal does not count."""
    opening = text.lstrip()[:200].replace("\u2019", "'")
    return not opening.startswith(('"', "'", "\u201c", ">")) and bool(_REFUSAL.match(opening))


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects in a text, be they bare, fenced or amid prose.

    Keys are put in lower case. A key given twice with different values holds neither.
    """
    end = 0
    for start in islice(_OBJECT_START.finditer(text), _MOST_OBJECT_STARTS):
        if start.start() >= end:
            try:
                found, end = _decoder.raw_decode(text, start.start())
            except (ValueError, RecursionError):
                continue
            yield found


def _fold_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    folded: dict[str, Any] = {}
    for key, value in pairs:
        value = well_formed(value) if isinstance(value, str) else value
        if folded.setdefault(key.lower(), value) != value:
            folded[key.lower()] = _CONFLICT
    return folded


_decoder = json.JSONDecoder(strict=False, object_pairs_hook=_fold_keys)


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    """A JSON schema in the strict form that providers ask for."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
