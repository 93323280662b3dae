"""Users' files, read as bytes or text within a stated limit."""

import math
from pathlib import Path

import charset_normalizer

from benchmark.core.errors import InputError

MEGABYTE = 1_000_000
_ENCODINGS = ("utf_8", "utf_32", "utf_16", "cp1252")  # the first that fits is taken


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // MEGABYTE} MB")
    return content


def read_text(path: Path, limit: int = 5 * MEGABYTE) -> str:
    """The file's text, with Unix line ends."""
    readings = charset_normalizer.from_bytes(
        read_bytes(path, limit),
        cp_isolation=list(_ENCODINGS),
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    # Not `best()`: it goes by how natural the text looks, and can rank cp1252 above valid UTF-8.
    reading = min(readings, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    text = str(reading)
    if reading is None or text.count("\0") > 10 + len(text) // 10:
        raise InputError(f"{path} is not text; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")
