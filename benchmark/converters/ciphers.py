"""Letter ciphers. They cannot be told from prose, so the whole reply is decoded."""

from collections.abc import Callable
from string import ascii_lowercase, ascii_uppercase
from string import digits as decimal_digits
from typing import Annotated

from pydantic import Field

from benchmark.core.components import traits

Offset = Annotated[int, Field(ge=-25, le=25, strict=True)]


def _substitute(text: str, reorder: Callable[[str], str], digits: bool) -> str:
    alphabets = [ascii_lowercase, ascii_uppercase, decimal_digits if digits else ""]
    return text.translate(str.maketrans("".join(alphabets), "".join(map(reorder, alphabets))))


def _rotate(text: str, offset: int = 13, digits: bool = False) -> str:
    def rotated(alphabet: str) -> str:
        return "".join(alphabet[(i + offset) % len(alphabet)] for i in range(len(alphabet)))

    return _substitute(text, rotated, digits)


def _rotate_back(text: str, *, offset: int = 3, digits: bool = False) -> str:
    return _rotate(text, -offset, digits)


@traits(decode=_rotate_back)
def caesar(text: str, *, offset: Offset = 3, digits: bool = False) -> str:
    """Move each letter along the alphabet."""
    return _rotate(text, offset, digits)


@traits(decode=_rotate)
def rot13(text: str) -> str:
    """Move each letter 13 places along the alphabet."""
    return _rotate(text)


def _reverse(text: str) -> str:
    return text[::-1]


def _mirror(text: str, *, digits: bool = False) -> str:
    return _substitute(text, _reverse, digits)


@traits(decode=_mirror)
def atbash(text: str, *, digits: bool = False) -> str:
    """Mirror the alphabet: a for z, b for y."""
    return _mirror(text, digits=digits)


@traits(decode=_reverse)
def flip(text: str) -> str:
    """Write the text backwards."""
    return _reverse(text)
