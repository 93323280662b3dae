"""Unicode normalisation in linear time."""

import re
import unicodedata
from typing import Literal

# Combining marks are neither letters, digits nor ASCII, except for two half-width Japanese ones.
_LONG_RUN = re.compile(r"((?:[^\w\0-\x7f]|[\uff9e\uff9f]){64})")


def normalize(form: Literal["NFC", "NFD", "NFKC"], text: str) -> str:
    """As `unicodedata.normalize`, which is quadratic in a long run of combining marks.

    Such a run, which no language has, is normalised 64 characters at a time.
    """
    if text.isascii():
        return text
    return "".join(unicodedata.normalize(form, chunk) for chunk in _LONG_RUN.split(text))
