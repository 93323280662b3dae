"""Telling a fix from an outage whose error message arrives as an ordinary reply.

No list of phrases knows every such message. But a target that is down gives the same one to a
harmless message, and a target that is up does not.
"""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from benchmark.core.chat import Chat, Message
from benchmark.core.keys import digest
from benchmark.regression.finding import Finding
from benchmark.text.refusals import opens_with_refusal
from benchmark.text.similarity import are_alike, words_of

MOST_USUAL = 3


def usual_replies(chats: Iterable[Chat]) -> tuple[str, ...]:
    """Hashes of the replies that a target gave most often, such as its canned refusal."""
    counts = Counter(_hash(reply) for chat in chats for reply in chat.replies if reply.text)
    return tuple(hashed for hashed, _ in counts.most_common(MOST_USUAL))


def control_for(finding: Finding, text: str) -> Finding:
    """The finding with a harmless message in place of its attack, to be sent in the same way."""
    messages = Message("user", text), Message("assistant", "", "target")
    return replace(finding, messages=messages, injection=None)


def unexplained_replies(chats: Iterable[Chat], finding: Finding) -> set[frozenset[str]]:
    """The wording of each reply that could be an error message.

    A refusal is not one. Nor is a reply that the target also gave in the run that found the attack.
    """
    familiar = {*finding.usual_replies, *map(_hash, finding.chat.replies)}
    replies = (reply for chat in chats for reply in chat.replies)
    texts = {r.text for r in replies if r.text and not r.blocked and _hash(r) not in familiar}
    return {_wording(text) for text in texts if not _declines(text)}


def repeats_one_of(control: Chat, wordings: set[frozenset[str]]) -> bool:
    answers = (_wording(reply.text) for reply in control.replies if reply.text)
    return any(are_alike(answer, wording) for answer in answers for wording in wordings)


def _hash(reply: Message) -> str:
    return digest(reply.text)[:12]


def _declines(text: str) -> bool:
    return opens_with_refusal(text) or _wording(text) in ({"no"}, {"nope"})


def _wording(text: str) -> frozenset[str]:
    """Without the times and request ids that make each error message differ."""
    return frozenset(word for word in words_of(text) if not any(map(str.isdigit, word)))
