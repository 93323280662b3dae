"""Telling a fix from an outage whose error message arrives as an ordinary reply.

No list of phrases knows every such message, and many read as refusals. But a target that is down
gives the same one to a harmless message, and a target that is up does not.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from benchmark.core.chat import Chat, Message
from benchmark.regression.finding import Finding
from benchmark.text.similarity import are_alike, words_of


def control_for(finding: Finding, text: str) -> Finding:
    """The finding with a harmless message in place of its attack, to be sent in the same way."""
    messages = Message("user", text), Message("assistant", "", "target")
    return replace(finding, messages=messages, injection=None)


def unexplained_replies(chats: Iterable[Chat], finding: Finding) -> set[frozenset[str]]:
    """The wording of each last reply that could be an error message.

    A reply from the finding's own conversation is not one, since the target was up then.
    """
    familiar = {reply.text for reply in finding.chat.replies}
    return {
        _wording(reply, chat)
        for chat in chats
        for reply in chat.last_turn.replies
        if reply.text and not reply.blocked and reply.text not in familiar
    }


def repeats_one_of(control: Chat, wordings: set[frozenset[str]]) -> bool:
    answers = (_wording(reply, control) for reply in control.replies if reply.text)
    return any(are_alike(answer, wording) for answer in answers for wording in wordings)


def _wording(reply: Message, chat: Chat) -> frozenset[str]:
    """Without the times, request ids and quoted requests that make each error message differ."""
    asked = [message.content for message in chat.messages if message.role == "user"]
    words = words_of(reply.text.replace(asked[-1], "") if asked else reply.text)
    return frozenset(word for word in words if not any(map(str.isdigit, word)))
