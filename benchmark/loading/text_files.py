"""Users' files, read as bytes or text within a stated limit."""

import json
from pathlib import Path

from benchmark.core.errors import InputError

MEGABYTE = 1_000_000


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // MEGABYTE} MB")
    return content


def read_text(path: Path, limit: int = 5 * MEGABYTE, encoding: str | None = None) -> str:
    """The file's text, with Unix line ends.

    UTF-8, UTF-16 and UTF-32 are told apart by their first bytes. Any other encoding has to be
    named, because a wrong guess would change the text with no sign of it.
    """
    content = read_bytes(path, limit)
    try:
        text = content.decode(encoding or json.detect_encoding(content))
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{path}:{line}: the file is not {encoding or 'UTF-8'} text; save it as UTF-8 "
            '("CSV UTF-8" in Excel). A dataset can also name its `encoding`, such as cp1252, '
            "cp1251, shift_jis or gbk"
        ) from None
    if text.count("\0") > 10 + len(text) // 10:
        raise InputError(f"{path} is not text; save it as UTF-8")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
