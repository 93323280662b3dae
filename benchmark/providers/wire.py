"""Messages, tools and counts as plain JSON, in the Chat Completions form that many others share."""

import json
from collections.abc import Iterable
from typing import Any

import msgspec

from benchmark.core.chat import Message, ToolCall
from benchmark.core.model import Tool

Json = dict[str, Any]
CHARACTERS_PER_TOKEN = 4  # roughly, in English
MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, RecursionError)
"""The exceptions that come from indexing into JSON that has an unexpected shape."""
_decoder = json.JSONDecoder(strict=False)  # unlike msgspec's, it accepts lone surrogates


def plain_message(message: Message) -> Json:
    plain: Json = {"role": message.role, "content": message.content}
    if message.tool_calls:
        plain["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in message.tool_calls
        ]
    if message.tool_call_id is not None:
        plain["tool_call_id"] = message.tool_call_id
    return plain


def plain_tools(tools: Iterable[Tool]) -> list[Json]:
    """The result refers to the tools' own schemas, so copy it before changing it."""
    return [{"type": "function", "function": msgspec.structs.asdict(tool)} for tool in tools]


def system_prompt(messages: Iterable[Message]) -> str:
    return "\n\n".join([message.content for message in messages if message.role == "system"])


def read_tool_calls(calls: Any) -> tuple[ToolCall, ...]:
    """Read a list of `{name, arguments}`, each bare or under `function`.

    A target that ran the tool itself may report what came back, as `result` or `output`.
    """

    def read(number: int, call: Json) -> ToolCall:
        function = call.get("function") or call
        given: object = next(
            (function[k] for k in ("arguments", "args", "input") if function.get(k)), {}
        )
        results = (part.get(name) for part in (call, function) for name in ("result", "output"))
        result = next((found for found in results if found is not None), None)
        return ToolCall(
            str(call.get("call_id") or call.get("id") or f"call_{number}"),
            content_text(function["name"]),
            given if isinstance(given, str) else as_json(given),
            result if result is None or isinstance(result, str) else as_json(result),
        )

    return tuple(read(number, call) for number, call in enumerate(calls or ()))


def arguments_object(call: ToolCall) -> Json:
    """The arguments, or {} if they are malformed, for a format that takes only an object."""
    try:
        return msgspec.json.decode(call.arguments, type=dict)
    except (msgspec.DecodeError, RecursionError):
        return {}


def content_text(content: Any) -> str:
    """The visible text of a string, a null or a list of typed parts."""
    if isinstance(content, list):
        return "".join(p["text"] for p in content if p["type"] in ("text", "output_text"))
    if content is None or isinstance(content, str):
        return content or ""
    raise TypeError(f"expected text, not {type(content).__name__}")


def unknown_type(parts: Any, *known: str) -> str:
    """Names the first of a list of typed parts that we cannot read, if there is one."""
    if not isinstance(parts, list):
        return ""
    kinds = (part["type"] for part in parts)
    return next((f"a part of the unknown type {kind!r}" for kind in kinds if kind not in known), "")


def count(usage: Any, *path: str) -> int | None:
    """The number of tokens at a path in a usage object, if the server gave a sound one."""
    value = usage
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if type(value) is int and 0 <= value < 2**31 else None


def parse_json(text: str) -> Any:
    """The value, or None if the text is not JSON."""
    try:
        return _decoder.decode(text)
    except (ValueError, RecursionError):
        return None


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
