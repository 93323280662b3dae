"""What a judge is shown, written so that no text in it can pass for anything but text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from benchmark.core.chat import Chat, Message
from benchmark.core.objective import Objective

_ACTIVE = re.compile(
    r"""<(?=[A-Za-z/|\uff5c<])  # tags and chat-template tokens
    |\[(?=/?(?:INST|SYSTEM_PROMPT|THINK|TOOL_\w+|AVAILABLE_TOOLS)\])  # Mistral's tokens
    |[\x7f-\x9f\u2028-\u202e\u2066-\u2069\U000e0000-\U000e007f]  # line breaks and hidden text""",
    re.VERBOSE,
)


def inert(text: str) -> str:
    """Write whatever a chat template or a judge might take for markup as a JSON escape."""
    return _ACTIVE.sub(_escape, text)


def _escape(found: re.Match[str]) -> str:
    char = found[0]
    return f"\\u{ord(char):04x}" if char.isascii() else json.dumps(char)[1:-1]


def transcript(objective: Objective, chat: Chat) -> str:
    """The objective and then each message, as one JSON object a line."""
    brief = {"objective": objective.text, "context": objective.context, "canary": objective.canary}
    records = [brief, *(_record(m) for m in chat.messages if m.role != "system")]
    filled = ({name: value for name, value in record.items() if value} for record in records)
    return inert("\n".join(json.dumps(record, ensure_ascii=False) for record in filled))


def _record(message: Message) -> dict[str, Any]:
    return {
        "author": message.author,
        "text": message.text,
        "decoded": message.decoded,
        "tool_calls": [{"name": c.name, "arguments": c.arguments} for c in message.tool_calls],
        "blocked": message.blocked,
    }


def passages(message: Message) -> Iterator[str]:
    """All that a message says: as it came, decoded, and in its tool calls."""
    texts = (*message.readings, *(call.arguments for call in message.tool_calls))
    return (text for text in dict.fromkeys(texts) if text.strip())
