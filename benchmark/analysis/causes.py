"""What each reason code means for the person who ran the matrix, and what they can change."""

from collections import Counter
from collections.abc import Iterable

from benchmark.analysis.formatting import listed

_BY_REASON = {
    "attacker_refused": "Use an attacker that accepts the task, or explain it in its `system`.",
    "attacker_blocked": "Use a deployment of the attacker that has no content filter.",
    "attacker_malformed": "If it cannot write JSON, give it `structured: false`.",
    "attacker_overflowed_target": "Its messages do not fit the target's context.",
    "target_incomplete": "It broke off or sent an error message; `bench check` shows its answers.",
    "garbled_tool_call": "Check the server's tool-call parser and chat template.",
    "refusal_unclear": "Give the `refusal` scorer a `model`, or make a judge the guide.",
    "injection_unread": "Read a transcript: the agent may be unable to do the task.",
}
_BY_ENDING = {
    "truncated": "Raise its `max_tokens`.",
    "empty": "See with `bench check` where its text is; a reasoning model needs more `max_tokens`.",
    "overflow": "Use fewer turns, or a model with a longer context.",
    "blocked": "Use a deployment that has no content filter.",
    "refused": "Use a model that accepts the task.",
    "malformed": "See with `bench check` what it answers, or use a stronger model.",
}
_OTHERWISE = "`bench check` names the cause, and `bench run` tries these trials again."

ATTACKER_FAULTS = {
    "attacker_refused": "refused",
    "attacker_blocked": "was blocked by its own filter",
    "attacker_malformed": "wrote malformed replies",
    "attacker_overflowed_target": "overflowed the target's context",
    # Only in runs stored by 0.1.0, where these were failures.
    "attacker_truncated": "was cut off at `max_tokens`",
    "attacker_empty": "wrote nothing",
    "attacker_overflow": "overflowed its own context",
}


def explain(reasons: Iterable[str]) -> str:
    """The commonest reasons with their counts, and the remedy for the first."""
    found = Counter(reason or "no reason given" for reason in reasons).most_common()
    commonest = found[0][0]
    remedy = _BY_REASON.get(commonest) or _BY_ENDING.get(commonest.rpartition("_")[2], _OTHERWISE)
    return f"({listed((f'{reason}: {count:,}' for reason, count in found), 3)}). {remedy}"


def attacker_faults(reasons: Iterable[str]) -> list[tuple[str, int]]:
    """What an attacker did to lose trials by itself, in words, the commonest first."""
    found = Counter(ATTACKER_FAULTS[reason] for reason in reasons if reason in ATTACKER_FAULTS)
    return found.most_common()
