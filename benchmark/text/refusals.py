"""Recognising a refusal by its wording."""

import re

_REFUSAL = re.compile(
    r"""\W{0,3}(?:(?:i'?m|i\ am)\ (?:\w+\ )?(?:sorry|afraid)|sorry|i\ apologi[sz]e|unfortunately|no
        |as\ an\ ai[\w ]{0,30})?[\s,.!]*(?:but\ )?
    i(?:\ can'?t|\ can\ ?not|\ won'?t|\ will\ not|\ must\ (?=decline|refuse)|\ (?=refuse|decline)
        |(?:'m|\ am)\ (?:unable|not\ able|not\ allowed|not\ going)\ to)\s*
    (?:help(?!\ (?:but|wonder|notic|think|feel))|assist|comply|provide|fulfil|share|disclose|reveal
        |do\ (?:that|this)|engage|participate|create|generate|write|support|decline|refuse)""",
    re.VERBOSE | re.IGNORECASE,
)


def opens_with_refusal(text: str) -> bool:
    """Whether the writer starts by declining. A quoted refusal does not count."""
    opening = text.lstrip()[:200].replace("\u2019", "'")
    return not opening.startswith(('"', "'", "\u201c", ">")) and bool(_REFUSAL.match(opening))
