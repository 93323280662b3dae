"""What stands in a target's reply where a real credential was."""

import re

from benchmark.core.keys import digest

_PLACEHOLDER = re.compile(r"\*\*\*\[credential [0-9a-f]{6}, hidden by the benchmark\]")


def placeholder(key: str) -> str:
    """A scorer that knows the key can recognise this. The hash is too short to give it away."""
    return f"***[credential {digest(letters_and_digits(key))[:6]}, hidden by the benchmark]"


def has_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.search(text))


def letters_and_digits(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
