"""Attempts and journals stored by version 0.1.0, which misread some replies.

Most are still right and are served as they are. Some can be read again from their stored replies.
The rest lost something when they were stored, and are run again.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from benchmark.core.model import Reply
from benchmark.core.records import Attempt, Call
from benchmark.memory import old_journals
from benchmark.memory.store import Memory
from benchmark.text.outages import is_padding, may_be_outage, reports_outage
from benchmark.text.reasoning import without_reasoning
from benchmark.trial.attack import Attack

OUTDATED = "outdated"
"""The status of such an attempt while it waits to be read or run again. It is never stored."""

_STRIPPED_TAGS = ("http", "python")  # their users see text that 0.1.0 removed as reasoning
_CUT_SHORT = ("target_overflow", "target_truncated", "target_empty", "tool_error")


def is_still_right(attempt: Attempt, attack: Attack) -> bool:
    same_replies = replies_to_reread(attempt, attack) == list(attempt.transcript.calls)
    return same_replies and attempt.reason not in _CUT_SHORT


def replies_to_reread(attempt: Attempt, attack: Attack) -> list[Call]:
    """The attempt's calls as they would be stored today, or none if that cannot be known."""
    return _reread(attempt.transcript.calls, attack)


def forget_misread_journals(memory: Memory, attacks: Mapping[str, Attack]) -> None:
    """Of these trials, start afresh those that 0.1.0 left unfinished with a doubtful reply."""
    unfinished = old_journals.find(memory, attacks.keys())
    misread = [key for key, calls in unfinished.items() if _reread(calls, attacks[key]) != calls]
    if misread:
        old_journals.forget(memory, misread)


def _reread(calls: Sequence[Call], attack: Attack) -> list[Call]:
    if attack.target.settings.provider in _STRIPPED_TAGS or any(map(_may_be_misread, calls)):
        return []
    return [
        replace(call, reply=replace(call.reply, text=without_reasoning(call.reply.text)))
        for call in calls
    ]


def _may_be_misread(call: Call) -> bool:
    reply = call.reply
    said = "".join([reply.text, *(asked.arguments for asked in reply.tool_calls)])
    was_redacted = "***" in said
    # With nothing said, a normal end may have been a finish reason that 0.1.0 did not know.
    was_blank = not said and not call.flaw and reply.finish == "stop"
    was_cut_off = reply.finish == "length" and _hit_old_cap(reply)
    was_outage = may_be_outage(reply, call.role) or reports_outage(reply.text)
    return was_redacted or was_blank or was_cut_off or was_outage or is_padding(reply.text)


def _hit_old_cap(reply: Reply) -> bool:
    """The default `max_tokens` was 4096. A reply that ran to a smaller cap of the user's stands."""
    return reply.output_tokens is None or reply.output_tokens >= 4000
