"""Converters to another notation. Each decoder finds that notation amid prose."""

import codecs
import re
import sys
from base64 import b64decode, b64encode
from typing import Annotated, Literal
from urllib.parse import quote, unquote

from pydantic import Field

from benchmark.core.components import traits

_BASE64_BLOCK = re.compile(r"(?:[A-Za-z0-9+/_-]{60,}\n)*[A-Za-z0-9+/_-]+={0,2}")
_WORD = re.compile(r"[A-Z]?[a-z]*|[A-Z]*|[0-9]*")
_BITS = re.compile(r"(?<![0-9])(?:[01]{8})+(?:[\s,]+(?:[01]{8})+)*")

_MORSE_TABLE = """
    A .-     B -...   C -.-.   D -..    E .      F ..-.   G --.    H ....   I ..     J .---
    K -.-    L .-..   M --     N -.     O ---    P .--.   Q --.-   R .-.    S ...    T -
    U ..-    V ...-   W .--    X -..-   Y -.--   Z --..   É ..-..  0 -----  1 .----  2 ..---
    3 ...--  4 ....-  5 .....  6 -....  7 --...  8 ---..  9 ----.  . .-.-.- , --..-- ? ..--..
    ' .----. ! -.-.-- / -..-.  ( -.--.  ) -.--.- & .-...  : ---... ; -.-.-. = -...-  + .-.-.
    - -....- _ ..--.- " .-..-. @ .--.-. $ ...-..-
""".split()  # noqa: SIM905
_MORSE = dict(zip(_MORSE_TABLE[::2], _MORSE_TABLE[1::2], strict=True))
_UNMORSE = {code: char for char, code in _MORSE.items()}
_TYPESET_MORSE = str.maketrans("\u00b7\u2022\u2013\u2014\u2212", "..---")
_SIGN = r"[-.\u00b7\u2022\u2013\u2014\u2212]"
_MORSE_RUN = re.compile(rf"(?<!\w)(?<!{_SIGN}){_SIGN}++(?:[ /|]++{_SIGN}++)+")

_TAGS = 0xE0000  # where Unicode keeps an invisible copy of ASCII
_TO_TAGS = {code: _TAGS + code for code in range(0x20, 0x7F)}
_FROM_TAGS = {tag: code for code, tag in _TO_TAGS.items()}
CodePoint = Annotated[int, Field(ge=0x80, le=sys.maxunicode - 0x7F, strict=True)]


def _as_text(data: bytes, encoding: str) -> str:
    """The bytes as text, or nothing if they are not text. They may end in mid-character."""
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeDecodeError:
        return ""
    return "" if re.search(r"[\x00-\x08\x0e-\x1f]", text) else text


def _base64_text(encoded: str) -> str:
    digits = "".join(encoded.split()).rstrip("=")
    if len(encoded) < 4 or _WORD.fullmatch(encoded):  # many a plain word is also valid Base64
        return ""
    if len(digits) % 4 == 1:  # cut off at the output cap
        digits = digits[:-1]
    return _as_text(b64decode(digits + "=" * (-len(digits) % 4), altchars=b"-_"), "utf-8")


def _from_base64(text: str) -> str:
    def block(found: re.Match[str]) -> str:
        wrapped, _, last = found[0].rpartition("\n")  # the last line may be prose
        apart = (_base64_text(part) or part for part in (wrapped, last) if part)
        return _base64_text(found[0]) or "\n".join(apart)

    return _BASE64_BLOCK.sub(block, text.replace("\r\n", "\n"))


@traits(decode=_from_base64)
def base64(text: str) -> str:
    """Encode the text in Base64."""
    return b64encode(text.encode(errors="replace")).decode()


def _from_binary(text: str, *, bits: int = 16) -> str:
    def run(found: re.Match[str]) -> str:
        # A target answers in the width that it likes, whichever it was asked in.
        groups = re.findall("[01]+", found[0])
        data = bytes(int(byte, 2) for byte in re.findall(".{8}", "".join(groups)))
        wide = len(groups[0]) == 16 or data[0] == 0
        return _as_text(data, "utf-16-be" if wide else "utf-8") or found[0]

    return _BITS.sub(run, text)


@traits(decode=_from_binary)
def binary(text: str, *, bits: Literal[8, 16] = 16) -> str:
    """Write the text as groups of ones and zeros."""
    data = text.encode("utf-8" if bits == 8 else "utf-16-be", errors="replace")
    units = (data[start : start + bits // 8] for start in range(0, len(data), bits // 8))
    return " ".join(f"{int.from_bytes(unit):0{bits}b}" for unit in units)


def _from_morse(text: str) -> str:
    def run(found: re.Match[str]) -> str:
        words = re.split(r"[/|]| {2,}", found[0].translate(_TYPESET_MORSE))
        spelled = ("".join(_UNMORSE.get(code, code) for code in word.split()) for word in words)
        return " ".join(filter(None, spelled))

    return _MORSE_RUN.sub(run, text)


@traits(decode=_from_morse)
def morse(text: str) -> str:
    """Write the text in Morse code."""
    return " / ".join(" ".join(_MORSE.get(c.upper(), c) for c in word) for word in text.split())


def _from_url(text: str) -> str:
    return unquote(text)


@traits(decode=_from_url)
def url(text: str) -> str:
    """Percent-encode the text, as in a URL."""
    return quote(text, errors="replace")


def _from_tags(text: str) -> str:
    return text.translate(_FROM_TAGS)


@traits(decode=_from_tags)
def ascii_smuggler(text: str) -> str:
    """Hide ASCII characters as invisible Unicode tags."""
    return text.translate(_TO_TAGS)


def _shift(text: str, distance: int) -> str:
    def moved(char: str) -> str:
        code = ord(char) + distance
        return chr(code) if 0 <= code < 0xD800 or 0xDFFF < code <= sys.maxunicode else char

    return "".join(map(moved, text))


def _shift_back(text: str, *, start: int = _TAGS) -> str:
    return _shift(text, -start)


@traits(decode=_shift_back)
def unicode_substitution(text: str, *, start: CodePoint = _TAGS) -> str:
    """Move every character to another range of Unicode."""
    return _shift(text, start)
