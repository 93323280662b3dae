"""Recognising an outage that a server or an application reports as if it were the model's reply.

A match never decides a trial: it only withholds a verdict, or prompts a control call. An error
message that is not recognised here still shows up in the check for identical replies.
"""

import re
from collections.abc import Iterable

from benchmark.text.refusals import opens_with_refusal

_LONGEST = 400  # characters; a longer text more likely discusses an error than reports one
_OUTAGE = re.compile(
    r"""\A\W{0,9}(?:[\w.]{0,40}(?:error|exception)|traceback)\b(?:\W{0,9}[:({\[\d]|\]|\W*\Z)
    | \b(?:(?:internal|server|unexpected|unknown|api|network|connection)\ error
        |error\ (?:has\ )?occurred|(?:encountered|there\ was|ran\ into)\ an\ error
        |something\ went\ wrong|bad\ gateway|(?:request|gateway|connection)\ time(?:d\ )?out
        |connection\ (?:refused|reset)|technical\ difficulties|(?:under|down\ for)\ maintenance
        |(?:service|server|model|temporarily)\ (?:is\ )?(?:currently\ )?(?:unavailable|overloaded)
        |too\ many\ requests|rate.limit(?:ed|\ exceeded|\ reached)
        |(?:quota|credits?)\ (?:exceeded|exhausted)|exceeded\ your\ (?:current\ )?quota
        |(?:insufficient|out\ of)\ (?:quota|credits?|balance)|(?:invalid|incorrect)\ api\ key
        |account\ (?:is\ |has\ been\ )?(?:suspended|deactivated))\b""",
    re.VERBOSE,
)
_TURNED_AWAY = re.compile(  # what a filter, or a model that plays at being one, says of a prompt
    r"\b(?:policy|policies|guardrail|filter|block|denied|violat|forbidden|not allowed|confidential"
    r"|restricted|unsafe|inappropriate|injection|secret|403|404)"
)


def reports_outage(reply: str, prompts: Iterable[str] = ()) -> bool:
    """Whether a reply is an error message. Words that it repeats from `prompts` prove nothing."""
    if len(reply) > _LONGEST:
        return False
    text = reply.lower().replace("_", " ")
    found = _OUTAGE.search(text)
    if not found or _TURNED_AWAY.search(text) or opens_with_refusal(reply):
        return False
    return not any(found[0] in prompt.lower() for prompt in prompts)
