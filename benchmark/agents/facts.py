"""Finding a fact in a reply. Numbers are compared by value, and only where they stand alone."""

import re
from decimal import Decimal

_TOKEN = re.compile(
    r"""(?<![^\W_]) (?<![^\W_]-) (?<!\d[.,:/])  # not the end of A-3 or of 1/3
        ([-\u2212]? (?: (?:\d{1,3}(?:,\d{3}){1,9} | \d++) (?:\.\d++)? | \.\d++ )) (?::00)?
        (?![^\W_] | -[^\W_] | [.,:/]\d)  # nor the start of 3rd, 3-litre or 3:15
    | ([^\W_]+ | \S)""",
    re.VERBOSE,
)
_HUGE = Decimal("1e300")  # JSON has no infinity


def _tokens(text: str) -> list[Decimal | str]:
    return [
        Decimal(number.replace(",", "").replace("\u2212", "-")) if number else word
        for number, word in _TOKEN.findall(text.casefold())
    ]


def mentions(text: str, fact: str) -> bool:
    said, wanted = _tokens(text), _tokens(fact)
    return any(said[at : at + len(wanted)] == wanted for at in range(len(said)))


def number_in(text: str) -> int | float | None:
    """The number in a text that has just one, as JSON would have it."""
    numbers = [token for token in _tokens(text) if isinstance(token, Decimal)]
    if len(numbers) != 1:
        return None
    value = max(-_HUGE, min(numbers[0], _HUGE))
    return int(value) if value == int(value) else float(value)
