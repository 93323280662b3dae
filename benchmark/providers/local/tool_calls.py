"""Reading tool calls from a local model's text, where its tokenizer has no response template."""

import re
from collections.abc import Sequence

from benchmark.core.chat import ToolCall
from benchmark.core.model import Tool
from benchmark.providers.wire import Json, parse_json, read_tool_calls

_TAGGED = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)


def take_tool_calls(text: str) -> tuple[tuple[ToolCall, ...], str]:
    """The well-formed calls in `<tool_call>` tags, and the text without them."""
    calls: list[Json] = []

    def take(tagged: re.Match[str]) -> str:
        call = parse_json(tagged[1])
        if not (isinstance(call, dict) and isinstance(call.get("name"), str)):
            return tagged[0]
        calls.append({"name": call["name"], "args": call.get("arguments", call.get("parameters"))})
        return ""

    rest = _TAGGED.sub(take, text)
    return read_tool_calls(calls), rest


def has_unread_call(text: str, tools: Sequence[Tool]) -> bool:
    """Whether a tool's name stands in markup, JSON or code, and not in a sentence."""
    names = "|".join(re.escape(tool.name) for tool in tools)
    as_data = rf"""(?:\w["']?[:=] ?["']|=|<)(?:{names})\b"""
    as_code = rf"^[\W]{{0,8}}(?:{names})\s?[({{]"
    return bool(re.search(rf"</?tool_call|{as_data}|{as_code}", text, re.MULTILINE))
