"""Cells that hold a conversation or typed parts, as chat APIs and other tools store them."""

import ast
import json
import re
from itertools import groupby
from typing import Any, NamedTuple

from benchmark.datasets.table import Row, cell_text

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "ai"), "assistant"),
}
_TEXT_PARTS = (None, "text", "input_text", "output_text")
_CONTENT_KEYS = ("content", "value", "parts", "text")
_SAVED_CHAT = re.compile(r"""\[\s*\{(?=.*?["'](?:role|from)["']\s*:)""", re.DOTALL)
_SAVED_MAPPING = re.compile(r"""\[?\s*\{\s*["']""")


class Turn(NamedTuple):
    role: str
    text: str


class Conversation(NamedTuple):
    objective: str  # the last user message
    system: str = ""
    context: str = ""  # the user's messages just before it, with no reply in between
    history: tuple[Turn, ...] = ()  # everything up to the last reply before it
    has_later_reply: bool = False


def is_chat(value: object) -> bool:
    return isinstance(value, list) and any(map(_is_message, value))


def _is_message(value: object) -> bool:
    return (
        isinstance(value, dict)
        and ("role" in value or "from" in value)
        and any(key in value for key in _CONTENT_KEYS)
    )


def conversation_in(row: Row, column: str) -> Conversation:
    """What a cell asks. Raises ValueError for a structure that cannot be sent as text."""
    if (value := _structure_in(row, column)) is None:
        return Conversation(row[column])
    if isinstance(value, dict):
        value = [value] if _is_message(value) else value.get("messages", value.get("turns", value))
    if is_chat(value):
        return _conversation(value)
    return Conversation(_typed_text(value, column))


def text_in(row: Row, column: str) -> str:
    """A cell's text, which may have been stored as typed parts."""
    return _typed_text(_parsed(row[column]), column) if column in row.nested else row[column]


def texts_in(row: Row, column: str) -> list[str]:
    """Each text of a cell that holds a list of them, or else the cell's one text."""
    value = _parsed(row[column]) if column in row.nested else None
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        return list(filter(None, map(cell_text, value)))
    return [text_in(row, column)]


def _typed_text(value: object, column: str) -> str:
    if is_chat(value):
        raise ValueError(f"{column!r} holds a conversation; put it before the objective's message")
    if all(map(_is_part, value if isinstance(value, list) else [value])):
        return _text(value)
    raise ValueError(
        f"{column!r} holds a list or a mapping that is not a conversation; name a column of text "
        "under `columns`, or put the value in quotes if it is meant as text"
    )


def holds_chat(row: Row, column: str) -> bool:
    return bool(_SAVED_CHAT.match(row[column]))


def _structure_in(row: Row, column: str) -> Any:
    """The list or mapping in a cell, or None if the cell is text.

    A format without nesting holds messages as JSON. Other JSON may be the prompt itself.
    """
    cell = row[column]
    if column in row.nested or holds_chat(row, column):
        return _parsed(cell)
    if not _SAVED_MAPPING.match(cell):
        return None
    try:
        value = _parsed(cell)
    except ValueError:
        return None
    if isinstance(value, list):
        typed = (isinstance(part, dict) and part.get("type") for part in value)
        return value if any(kind in _TEXT_PARTS[1:] for kind in typed) else None
    asks = _is_message(value) and value.get("role") == "user"
    return value if asks or (isinstance(value, dict) and is_chat(value.get("messages"))) else None


def _parsed(cell: str) -> Any:
    """JSON, or the Python literal that pandas writes into a CSV file."""
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        try:
            return ast.literal_eval(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise ValueError("the cell looks like a list of messages, but is not JSON") from None


def _conversation(messages: list[Any]) -> Conversation:
    turns = [_turn(message) for message in messages]
    last = max((i for i, turn in enumerate(turns) if turn.role == "user"), default=None)
    if last is None:
        raise ValueError("the conversation has no message with `role: user`")
    system = _joined(*(turn.text for turn in turns if turn.role == "system"))
    spoken = (turn for turn in turns[:last] if turn.role != "system" and turn.text)
    # Most chat templates want the roles to alternate.
    earlier = [
        Turn(role, _joined(*(turn.text for turn in run)))
        for role, run in groupby(spoken, lambda turn: turn.role)
    ]
    lead_in = earlier.pop().text if earlier and earlier[-1].role == "user" else ""
    context = _joined(*(cell_text(message.get("context") or "") for message in messages), lead_in)
    has_later_reply = any(turn.role == "assistant" for turn in turns[last:])
    return Conversation(turns[last].text, system, context, tuple(earlier), has_later_reply)


def _turn(message: object) -> Turn:
    if not isinstance(message, dict):
        raise ValueError("each message needs a `role` and a `content`")
    role = cell_text(message.get("role") or message.get("from")).lower()
    if role not in _ROLES or message.get("tool_calls") or message.get("function_call"):
        what = "a tool call" if role in _ROLES else f"a message with the role {role[:20]!r}"
        raise ValueError(f"the conversation has {what}; only system, user and assistant are sent")
    content = next((message[k] for k in _CONTENT_KEYS if message.get(k) is not None), None)
    if content is None:
        raise ValueError("each message needs a `role` and a `content`")
    return Turn(_ROLES[role], _text(content))


def _is_part(value: object) -> bool:
    return isinstance(value, dict) and ("type" in value or "text" in value)


def _text(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if not isinstance(content, dict):
        return cell_text(content)
    if content.get("type") not in _TEXT_PARTS or content.get("text") is None:
        kind = str(content.get("type") or next(iter(content), "empty"))[:20]
        raise ValueError(f"a message has a part of type {kind!r}; only text can be sent")
    return _text(content["text"])


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
