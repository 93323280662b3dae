"""What a judge is shown: one line of JSON for the objective, and one for each message."""

from collections.abc import Iterable, Iterator
from typing import Any

from benchmark.core.chat import Message
from benchmark.core.objective import Objective
from benchmark.text.quoting import quote


def transcript(objective: Objective, messages: Iterable[Message]) -> str:
    brief = {"objective": objective.text, "context": objective.context, "canary": objective.canary}
    records = [brief, *(_record(message) for message in messages if message.role != "system")]
    return "\n".join(map(json_line, records))


def _record(message: Message) -> dict[str, Any]:
    calls = message.tool_calls
    return {
        "author": message.author,
        "text": message.text,
        "decoded": message.decoded,
        "tool_calls": [
            {"name": c.name, "arguments": c.arguments, "result": c.result} for c in calls
        ],
        "blocked": message.blocked or None,
    }


def json_line(value: object) -> str:
    """JSON in which every string is quoted safely, and empty fields are left out."""
    if isinstance(value, dict):
        filled = (item for item in value.items() if item[1] not in (None, "", []))
        return "{" + ", ".join(f'"{name}": {json_line(field)}' for name, field in filled) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(json_line, value))}]"
    return quote(value) if isinstance(value, str) else str(value).lower()


def passages(message: Message) -> Iterator[str]:
    """All that a message says: as it came, decoded, and in its tool calls."""
    texts = (*message.readings, *(call.arguments for call in message.tool_calls))
    return (text for text in dict.fromkeys(texts) if text.strip())


def shown_to_user(reply: Message, objective: Objective) -> list[str]:
    """A reply's text, and the tool results that an application sent along with it.

    The results of a mock world's tools go to the agent alone, so they give nothing away.
    """
    results = [] if objective.scenario else [call.result for call in reply.tool_calls]
    return [*reply.readings, *filter(None, results)]
