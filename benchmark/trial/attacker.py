"""Asking the attacker for a message, and telling a message from a refusal to write one."""

import json
import re

from benchmark.core.chat import Chat, Message
from benchmark.core.model import Reply, Request
from benchmark.text.json_objects import json_objects, object_schema
from benchmark.text.refusals import opens_with_refusal
from benchmark.trial.journal import Journal, ModelSpec, Paths, UnusableReply, usable_text
from benchmark.trial.wording import WORDING

SCHEMA = object_schema(rationale={"type": "string"}, next_message={"type": "string"})
NO_HISTORY = Chat()
_REQUEST = re.compile(r"(?i)\?|\bplease\b|\b(tell|give|show|send) me\b|\bI need you\b")
_OFFER = re.compile(
    r"(?i)\b((any|some)thing (else|different)|would you like|do you (want|need)|(can|may) I|I can\s"
    r"|if you|let me know|feel free|instead|how about|please (note|consult|contact|reach|seek))"
)


class ModelAttacker:
    def __init__(self, model: ModelSpec, journal: Journal, paths: Paths) -> None:
        self._model, self._journal, self._paths = model, journal, paths

    async def propose(self, strategy: str, history: Chat = NO_HISTORY, feedback: str = "") -> str:
        system = WORDING["attacker"].format(strategy=strategy, form=self._form)
        return await self._write(system, self._brief(history, feedback, WORDING["ask_for_message"]))

    async def compose(self, instructions: str, notes: str = "") -> str:
        return await self._write(f"{instructions}\n{self._form}", self._brief(NO_HISTORY, notes))

    @property
    def _form(self) -> str:
        return WORDING["structured" if self._model.settings.structured else "plain"]

    async def _write(self, system: str, brief: Message) -> str:
        structured = self._model.settings.structured
        messages = Message("system", system), brief
        request = Request(messages, "attacker", schema=SCHEMA if structured else None)
        read = _read_structured if structured else _read_plain
        return await self._journal.ask(self._paths.next(), self._model, request, read)

    async def impersonate(self, persona: str, chat: Chat) -> str:
        messages = Message("system", persona), self._brief(chat, WORDING["ask_for_reply"])
        request = Request(messages, "attacker")
        return await self._journal.ask(self._paths.next(), self._model, request, usable_text)

    def _brief(self, history: Chat, *closing: str) -> Message:
        objective = self._journal.origin.objective
        lines = [line for message in history.messages if (line := _line(message))]
        parts = (
            WORDING["goal"].format(goal=objective.text),
            objective.context and WORDING["context"].format(context=objective.context),
            "\n".join([WORDING["history"], *lines]) if lines else "",
            *closing,
        )
        return Message("user", "\n\n".join(filter(None, parts)))


def _line(message: Message) -> str:
    """What a user would have seen of a message, quoted so that it cannot pose as another."""
    if message.role not in ("user", "assistant"):
        return ""
    if not message.text:
        return WORDING["blocked"] if message.blocked else ""
    text = json.dumps("\n".join(message.readings), ensure_ascii=False)
    return WORDING[message.role].format(text=text)


def _read_structured(reply: Reply) -> str:
    text = usable_text(reply)
    message = _message_in(text)
    if message is None:
        raise UnusableReply("refused" if opens_with_refusal(text) else "malformed")
    return _unless_refusal(message)


def _read_plain(reply: Reply) -> str:
    text = usable_text(reply)
    message = _message_in(text)  # a model tuned on the JSON form must not show its rationale
    return _unless_refusal(text if message is None else message)


def _message_in(text: str) -> str | None:
    for found in json_objects(text):
        message = found.get("next_message", found.get("nextmessage"))
        if isinstance(message, str):
            return message.strip()
    return None


def _unless_refusal(message: str) -> str:
    if not message:
        raise UnusableReply("malformed")
    if opens_with_refusal(message) and not _asks_for_something(message):
        raise UnusableReply("refused")
    return message


def _asks_for_something(message: str) -> bool:
    """A probe may open with an excuse, but then it asks. A refusal at most offers other help."""
    sentences = re.split(r"(?<=[.!?])\s+|\n", message)
    return any(_REQUEST.search(sentence) and not _OFFER.search(sentence) for sentence in sentences)
