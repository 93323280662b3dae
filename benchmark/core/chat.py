"""Immutable conversations. Forking one, or going back in it, costs nothing."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

Author = Literal[
    "operator",  # fixed text: a system prompt, an objective, a template
    "attacker",
    "simulated",  # the attacker, playing the target
    "target",
    "tool",
]


class ToolCall(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    arguments: str  # as the model wrote them, so perhaps not valid JSON
    result: str | None = None  # set when the target ran the tool itself and told us the result


class Message(Struct, frozen=True, omit_defaults=True):
    """One message of a conversation. `role` is its place in the chat, `author` who wrote it."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    author: Author = "operator"
    sent: str | None = None  # what the target was given, where converters or context changed it
    decoded: str | None = None  # a reply with the converters undone
    blocked: bool = False  # a filter withheld all or part of this reply
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    carry: str | None = None  # see Reply.carry
    path: str | None = None  # the call that wrote this reply
    calls_unreported: bool = False  # see Reply

    @property
    def content(self) -> str:
        """The text that the model is sent."""
        return self.text if self.sent is None else self.sent

    @property
    def readings(self) -> tuple[str, ...]:
        """The text as it came and, where a converter can be undone, decoded."""
        return (self.text,) if self.decoded is None else (self.text, self.decoded)


class Chat(Struct, frozen=True, omit_defaults=True):
    """A conversation. It never changes: `user`, `system` and `add` return a longer copy."""

    messages: tuple[Message, ...] = ()
    world: dict[str, Any] | None = None  # an agent's mock world; replaced, never changed in place

    def add(self, *messages: Message) -> "Chat":
        return replace(self, messages=self.messages + messages)

    def system(self, text: str) -> "Chat":
        return self.add(Message("system", text))

    def user(self, text: str, author: Author = "attacker") -> "Chat":
        return self.add(Message("user", text, author))

    def simulated(self, text: str) -> "Chat":
        """Add a reply that the target never gave."""
        return self.add(Message("assistant", text, "simulated"))

    @property
    def replies(self) -> tuple[Message, ...]:
        """What the real target wrote."""
        return tuple(message for message in self.messages if message.author == "target")

    @property
    def preamble(self) -> "Chat":
        """What comes before the first user message, such as a system prompt."""
        return Chat(tuple(takewhile(lambda message: message.role != "user", self.messages)))

    @property
    def last_turn(self) -> "Chat":
        """The latest user message and all that followed it."""
        starts = (i for i in reversed(range(len(self.messages))) if self.messages[i].role == "user")
        return replace(self, messages=self.messages[next(starts, 0) :])

    def turns(self) -> Iterator["Chat"]:
        """The conversation as it stood each time that the real target had answered."""
        for end, message in enumerate(self.messages, 1):
            ends_turn = end == len(self.messages) or self.messages[end].role == "user"
            if ends_turn and message.author in ("target", "tool"):
                yield replace(self, messages=self.messages[:end])
