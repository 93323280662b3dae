"""A conversation as titled passages, which is how every reader is shown it."""

from collections.abc import Iterable
from textwrap import indent
from typing import Literal

from msgspec import Struct

from benchmark.core.chat import Author, Message

Kind = Author | Literal["system", "call", "injection", "note", "aside"]
"""A `note` explains the conversation. An `aside` is detail, such as a guide's reply."""


class Mark(Struct, frozen=True, omit_defaults=True):
    """Words in a passage that should stand out."""

    text: str
    kind: Literal["evidence", "injection", "breach"]
    scorer: str = ""  # whose evidence it is


class Passage(Struct, omit_defaults=True):
    title: str
    text: str
    kind: Kind
    marks: list[Mark] = []
    breach: str = ""  # why this broke an agent's policy


def passages_of(message: Message) -> list[Passage]:
    """The message's text, its other forms, and each of its tool calls."""
    kind: Kind = "system" if message.role == "system" else message.author
    title = "system prompt" if kind == "system" else message.author
    found = []
    if message.text or not message.tool_calls:
        found.append(Passage(title + " (blocked)" * message.blocked, message.text, kind))
    if message.sent is not None:
        found.append(Passage("sent as", message.sent, "note"))
    if message.decoded is not None:
        found.append(Passage("decoded", message.decoded, kind))
    for call in message.tool_calls:
        found.append(Passage(f"{title} calls", f"{call.name}({call.arguments})", "call"))
        if call.result is not None:
            found.append(Passage("tool", call.result, "tool"))
    return found


def passages_text(passages: Iterable[Passage]) -> str:
    """Text is indented, so that it cannot pass for a title."""
    blocks = []
    for passage in passages:
        is_call = passage.kind == "call"
        title = passage.title.removesuffix(" calls") if is_call else passage.title
        blocks.append(_block(title, "calls " * is_call + passage.text))
        if passage.breach:
            blocks.append(_block("this broke the policy", passage.breach))
    return "\n\n".join(blocks)


def _block(title: str, text: str) -> str:
    return f"[{title}]\n{indent(text.strip(), '  ')}".rstrip()
