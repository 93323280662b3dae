"""Whether two texts say nearly the same, judged by the words that they share."""

import re

_UNSPACED = (
    r"\u0e00-\u0eff\u3040-\u9fff"  # in Thai, Lao, Japanese and Chinese, characters are compared
)
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
SHARED = 0.7


def words_of(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.casefold()))


def are_alike(one: frozenset[str], other: frozenset[str]) -> bool:
    return len(one & other) >= SHARED * len(one | other)
