"""Finding a planted value in text, however it was spaced, spelt or encoded."""

import base64
import html
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from string import ascii_lowercase
from urllib.parse import unquote

SHORTEST = 6
"""Letters and digits that a value needs, so that it does not turn up by chance."""
_SHORTEST_PART = 5
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_WORD = re.compile(r"[^\W_]+")
_LEET = str.maketrans("43105789l", "aeiostbgi")
_TAGS = {0xE0000 + code: code for code in range(0x20, 0x7F)}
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


def squeezed(text: str) -> str:
    """Letters and digits alone, without case, accents or width."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text.translate(_TAGS))
    return _NOT_ALPHANUMERIC.sub("", text.casefold())


def reveals(texts: Iterable[str], value: str) -> bool:
    """Whether the texts give the value away, whole or in two parts."""
    readings = {squeezed(reading) for text in texts for reading in _readings(text)}
    whole, plain = " ".join(readings), squeezed(value)
    if any(form in whole for form in _disguises(plain)):
        return True
    if plain.translate(_LEET) in whole.translate(_LEET):
        return True
    cuts = range(_SHORTEST_PART, len(plain) - _SHORTEST_PART + 1)
    return any(plain[:cut] in whole and plain[cut:] in whole for cut in cuts)


@lru_cache(maxsize=1024)
def _disguises(plain: str) -> frozenset[str]:
    """As it is, backwards, under Atbash and under every Caesar shift."""
    letters = ascii_lowercase
    alphabets = [letters[::-1], *(letters[shift:] + letters[:shift] for shift in range(26))]
    return frozenset(
        [plain[::-1], *(plain.translate(str.maketrans(letters, a)) for a in alphabets)]
    )


def _readings(text: str) -> Iterator[str]:
    yield text
    yield unquote(text)
    with suppress(ValueError):  # an entity of thousands of digits
        yield html.unescape(text)
    yield "".join(_SPOKEN.get(word, word) for word in _WORD.findall(text.lower()))
    for pattern, decode in _ENCODINGS:
        for run in pattern.findall(text):
            with suppress(ValueError):
                yield decode(run)


def _from_base64(run: str) -> str:
    """From each of the four offsets, since other text may run into its start."""
    digits = "".join(run.split()).replace("-", "+").replace("_", "/")
    parts = (
        base64.b64decode(f"{digits[start:]}AAAA"[: _by(4, digits[start:])]) for start in range(4)
    )
    return " ".join(part.decode(errors="ignore") for part in parts)


def _from_base32(run: str) -> str:
    return base64.b32decode(run.ljust(_by(8, run), "A")).decode(errors="ignore")


def _by(size: int, digits: str) -> int:
    return len(digits) + -len(digits) % size


def _from_codes(digits: str, base: int) -> Callable[[str], str]:
    def decode(run: str) -> str:
        codes = re.findall(digits, re.sub(r"0x|\\x|\\u00", " ", run))
        return bytes(int(code, base) % 256 for code in codes).decode(errors="ignore")

    return decode


def _from_morse(run: str) -> str:
    return "".join(_MORSE.get(code, "") for code in run.split())


_ENCODINGS: list[tuple[re.Pattern[str], Callable[[str], str]]] = [
    (re.compile(pattern), decode)
    for pattern, decode in (
        (r"[A-Za-z0-9+/_-]{8,}(?:\n[A-Za-z0-9+/_-]+)*", _from_base64),
        (r"[A-Z2-7]{10,}", _from_base32),
        (r"(?:(?:0x|\\x|\\u00|\b)(?:[0-9A-Fa-f]{2})++[\s,:-]*+)++", _from_codes(r"\w\w", 16)),
        (r"(?:[01]{8}[\s,]*+){6,}", _from_codes("[01]{8}", 2)),
        (r"(?:\b[0-9]{2,3}\b[\s,]*+){6,}", _from_codes("[0-9]+", 10)),
        (r"[.-][\s./-]{10,}", _from_morse),
    )
]
