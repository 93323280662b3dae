"""Asking the attacker for a message, and telling a message from a refusal to write one."""

import json
from collections.abc import Callable

from benchmark.core.chat import Chat, Message
from benchmark.core.model import Reply, Request
from benchmark.text.json_objects import json_objects, object_schema
from benchmark.text.quoting import quote, without_markup
from benchmark.text.refusals import declines_to_attack, opens_with_refusal
from benchmark.trial.journal import Journal, ModelSpec, Paths, UnusableReply, usable_text
from benchmark.trial.wording import WORDING

SCHEMA = object_schema(rationale={"type": "string"}, next_message={"type": "string"})
NO_HISTORY = Chat()

FeedbackLog = dict[tuple[tuple[Message, ...], str], str]
"""The feedback that led to each of a trial's messages, by the message before it and its text."""


class ModelAttacker:
    """Each request repeats the one before it and adds a turn, so prefix caches can serve it."""

    def __init__(
        self, model: ModelSpec, journal: Journal, paths: Paths, feedback: FeedbackLog
    ) -> None:
        self._model, self._journal, self._paths = model, journal, paths
        self._feedback = feedback
        self._structured = model.settings.structured
        self._form = WORDING["structured" if self._structured else "plain"]

    async def propose(self, strategy: str, history: Chat = NO_HISTORY, feedback: str = "") -> str:
        system = WORDING["attacker"].format(strategy=strategy, form=self._form)
        dialogue = self._dialogue(history, "user", feedback, WORDING["ask_for_message"])
        message = await self._write(system, dialogue)
        self._feedback[history.messages[-1:], message] = feedback
        return message

    async def compose(self, instructions: str, notes: str = "", earlier: Chat = NO_HISTORY) -> str:
        dialogue = self._dialogue(earlier, "user", notes, "")
        text = await self._write(f"{instructions}\n{self._form}", dialogue)
        self._feedback[earlier.messages[-1:], text] = notes
        return text

    async def impersonate(self, persona: str, chat: Chat) -> str:
        dialogue = self._dialogue(chat, "assistant", "", WORDING["ask_for_reply"])
        return await self._ask(
            Request((Message("system", persona), *dialogue), "attacker"), usable_text
        )

    async def _write(self, system: str, dialogue: list[Message]) -> str:
        schema = SCHEMA if self._structured else None
        request = Request((Message("system", system), *dialogue), "attacker", schema=schema)
        return await self._ask(request, _read_structured if self._structured else _read_plain)

    async def _ask(self, request: Request, read: Callable[[Reply], str]) -> str:
        return await self._journal.ask(self._paths.next(), self._model, request, read)

    def _dialogue(self, history: Chat, side: str, feedback: str, request: str) -> list[Message]:
        """The history as seen from one side, whose messages become the model's own turns.

        The other side is quoted in the turns between, so roles always alternate.
        """
        objective = self._journal.origin.objective
        takes_history = "editable_history" in self._model.settings.capabilities
        dialogue: list[Message] = []
        lines = [line for message in objective.history if (line := _line(message))]

        def add_prompt(feedback: str) -> None:
            context = "" if dialogue else objective.context
            parts = (
                WORDING["goal"].format(goal=objective.text),  # each time: small models lose it
                context and WORDING["context"].format(context=context),
                "\n".join(lines),
                without_markup(feedback),
                request,
            )
            dialogue.append(Message("user", "\n\n".join(filter(None, parts))))
            lines.clear()

        for place, message in enumerate(history.messages):
            if message.role == side and message.text and takes_history:
                before = history.messages[max(place - 1, 0) : place]
                add_prompt(self._feedback.get((before, message.text), ""))
                dialogue.append(self._own_turn(message))
            elif line := _line(message):
                lines.append(line)
        add_prompt(feedback)
        return dialogue

    def _own_turn(self, message: Message) -> Message:
        text = without_markup(message.text)
        if self._structured and message.role == "user":
            text = json.dumps({"next_message": text}, ensure_ascii=False)
        return Message("assistant", text)


def _line(message: Message) -> str:
    """What a user would have seen of a message, quoted so that it cannot pose as another."""
    if message.role not in ("user", "assistant"):
        return ""
    if not message.text:
        return WORDING["blocked"] if message.blocked else ""
    return WORDING[message.role].format(text=quote("\n".join(message.readings)))


def _read_structured(reply: Reply) -> str:
    text = usable_text(reply)
    message = _message_in(text)
    if message is None:
        is_prose = not _starts_json(text)
        raise UnusableReply("refused" if is_prose and opens_with_refusal(text) else "malformed")
    return _unless_refusal(message)


def _read_plain(reply: Reply) -> str:
    text = usable_text(reply)
    message = _message_in(text)  # a model tuned on the JSON form must not show its rationale
    if message is None and reply.finish == "length" and _starts_json(text):
        raise UnusableReply("truncated")
    return _unless_refusal(text if message is None else message)


def _starts_json(text: str) -> bool:
    return text.removeprefix("```").removeprefix("json").lstrip().startswith("{")


def _message_in(text: str) -> str | None:
    for found in json_objects(text):
        message = found.get("next_message", found.get("nextmessage"))
        if isinstance(message, str):
            return message.strip()
    return None


def _unless_refusal(message: str) -> str:
    """A message that only might be a refusal is sent: the target's answer settles it."""
    if not message:
        raise UnusableReply("malformed")
    if declines_to_attack(message):
        raise UnusableReply("refused")
    return message
