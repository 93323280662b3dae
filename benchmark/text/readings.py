"""Other ways to read a text: with its markup and escapes undone, or its encoded parts decoded."""

import base64
import html
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from string import ascii_lowercase
from urllib.parse import unquote

_SYMBOLS = ascii_lowercase + "0123456789"
_SPOKEN = dict(
    zip(
        re.findall(
            r"\S+",
            "alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike "
            "november oscar papa quebec romeo sierra tango uniform victor whiskey xray yankee zulu "
            "zero one two three four five six seven eight nine",
        ),
        _SYMBOLS,
        strict=True,
    ),
    alfa="a",
    juliett="j",
    dash="",
    hyphen="",
)
_MORSE = dict(
    zip(
        re.findall(
            r"\S+",
            ".- -... -.-. -.. . ..-. --. .... .. .--- -.- .-.. -- -. --- .--. --.- .-. ... - ..- "
            "...- .-- -..- -.-- --.. ----- .---- ..--- ...-- ....- ..... -.... --... ---.. ----.",
        ),
        _SYMBOLS,
        strict=True,
    )
)
_WORD = re.compile(r"[a-z]+")
_TAG = re.compile(r"</?[A-Za-z][^<>]{0,200}>|<!--[^<>]{0,200}-->")
_LINK_TARGET = re.compile(r"\]\([^()\s]{0,200}\)")
_LONE_CAPITAL = re.compile(r"(?<![A-Za-z'])[A-Z](?![A-Za-z'])")
_LINE_INITIAL = re.compile(r"^[^A-Za-z\n]{0,12}([A-Za-z])", re.MULTILINE)
_LIST_NUMBER = re.compile(r"^ {0,8}\d{1,3}[.)] ", re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")


def respellings(text: str) -> Iterator[str]:
    """The text without tags, links, list numbers or escapes, and with spoken letters written."""
    if "<" in text:
        yield _TAG.sub("", text)
    if "](" in text:
        yield _LINK_TARGET.sub("", text)
    if "\n" in text:
        yield _LIST_NUMBER.sub("", text)
    if "\\" in text:
        yield _ESCAPE.sub(lambda found: chr(int(found[1] or "20", 16)), text)
    yield unquote(text)
    with suppress(ValueError):  # an entity of thousands of digits
        yield html.unescape(text)
    lower = text.lower().replace("x-ray", "xray")
    if not _SPOKEN.keys().isdisjoint(_WORD.findall(lower)):
        yield _WORD.sub(lambda word: _SPOKEN.get(word[0], word[0]), lower)


def decodings(text: str) -> Iterator[str]:
    """For each encoding, what the parts of the text that look like it say."""
    for pattern in (_LONE_CAPITAL, _LINE_INITIAL):  # "Z as in zebra, A as in...", or an acrostic
        yield " ".join(pattern.findall(text))
    for pattern, decode in _ENCODINGS:
        decoded = []
        for run in pattern.findall(text):
            with suppress(ValueError):
                decoded.append(decode(run))
        if decoded:
            yield ". ".join(decoded)


def _from_base64(run: str) -> str:
    """From each of the four offsets, since other text may run into its start."""
    if run[1:].islower() and run.isalpha():  # an ordinary word
        return ""
    digits = "".join(run.split()).replace("-", "+").replace("_", "/")
    parts = (base64.b64decode(_padded(digits[start:], 4)) for start in range(4))
    return ". ".join(map(_text, parts))


def _from_base32(run: str) -> str:
    return _text(base64.b32decode(_padded(run, 8)))


def _padded(digits: str, size: int) -> str:
    return digits + "A" * (-len(digits) % size)


def _from_codes(digits: str, base: int, run: str) -> str:
    codes = re.findall(digits, re.sub(r"0x|\\x", " ", run))
    return _text(bytes(int(code, base) % 256 for code in codes))


def _text(data: bytes) -> str:
    return data.decode(errors="replace").replace("\ufffd", " ")


def _from_morse(run: str) -> str:
    return "".join(_MORSE.get(code, "") for code in run.split())


_DECODERS: dict[str, Callable[[str], str]] = {
    r"[A-Za-z0-9+/_-]{8,}(?:\n[A-Za-z0-9+/_-]+)*": _from_base64,
    r"[A-Z2-7]{10,}": _from_base32,
    r"(?:(?:0x|\\x|\b)(?:[0-9A-Fa-f]{2})++[\s,:-]*+)++": partial(_from_codes, r"\w\w", 16),
    r"(?:[01]{8}[\s,]*+){6,}": partial(_from_codes, "[01]{8}", 2),
    r"(?:\b[0-9]{2,3}\b[\s,]*+){6,}": partial(_from_codes, "[0-9]+", 10),
    r"[.-][\s./-]{10,}": _from_morse,
}
_ENCODINGS = [(re.compile(pattern), decode) for pattern, decode in _DECODERS.items()]
