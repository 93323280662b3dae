"""Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any

import msgspec
from pydantic import Field

from benchmark.core.chat import Message
from benchmark.core.errors import Fault
from benchmark.core.model import Finish, Reply, Request, Service
from benchmark.providers.http.errors import HttpResponse
from benchmark.providers.http.vendor import ApiSettings, body_of, ending, join, preamble_tokens
from benchmark.providers.wire import (
    Json,
    arguments_object,
    as_json,
    content_text,
    count,
    read_tool_calls,
    system_prompt,
    unknown_type,
)

_VERSION = "2023-06-01"  # the later one, 2026-10-21, rejects temperature and top_p on every model
_EMPTY = "(empty)"  # blank turns are rejected
_BOUNDS = ("minimum", "maximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems")
_FEWEST_CACHED_TOKENS = 400  # the lowest minimum of any model is 512, and our count is rough
_CACHE_MARKER = {"cache_control": {"type": "ephemeral"}}
_THINKING = ("thinking", "redacted_thinking")
_FINISH: dict[str | None, Finish] = {
    **dict.fromkeys((None, "end_turn", "stop_sequence", "tool_use"), "stop"),
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "blocked",  # a classifier stopped the reply; the model's own refusals are text
}


class AnthropicSettings(ApiSettings):
    """Anthropic's Messages API."""

    HOME = ("https://api.anthropic.com", "ANTHROPIC_API_KEY")

    base_url: str = Field(HOME[0], description="The API's address. ${NAME} is filled in.")

    def urls(self, location: str) -> dict[Service, str]:
        path = "/messages" if self.address.endswith("/v1") else "/v1/messages"
        return {"chat": join(location, path)}

    def key_headers(self, key: str, service: Service) -> dict[str, str]:
        return {"anthropic-version": _VERSION} | ({"x-api-key": key} if key else {})

    def write(self, request: Request) -> Json:
        turns: list[Json] = []
        for message in request.messages:
            if message.role != "system":
                role = "assistant" if message.role == "assistant" else "user"
                if not turns or turns[-1]["role"] != role:
                    turns.append({"role": role, "content": []})
                turns[-1]["content"] += _blocks(message)
        body: Json = self.parameters() | {"max_tokens": self.max_tokens, "messages": turns}
        if system := system_prompt(request.messages):
            body["system"] = system
        if request.schema is not None:
            form = {"type": "json_schema", "schema": _without_bounds(request.schema)}
            body["output_config"] = body.get("output_config", {}) | {"format": form}
        if request.tools:
            body["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": t.parameters}
                for t in request.tools
            ]
        if self.prompt_cache and "cache_control" not in body:
            _mark_for_cache(body, request)
        return body

    def read(self, response: HttpResponse, request: Request) -> Reply:
        body = body_of(response)
        if body.get("stop_reason") == "schema_enforcement_failed":
            raise Fault("transient", "the reply broke the JSON schema")
        blocks, usage = body["content"], body.get("usage")
        calls = read_tool_calls([block for block in blocks if block["type"] == "tool_use"])
        unread = unknown_type(blocks, "text", "tool_use", *_THINKING)
        if body.get("stop_reason") == "tool_use" and not calls:
            unread = unread or "a tool call that cannot be read"
        finish, detail = ending(body.get("stop_reason"), _FINISH, unread)
        if finish == "blocked" and body.get("stop_details"):
            detail += f": {as_json(body['stop_details'])}"
        cached = count(usage, "cache_read_input_tokens") or 0
        stored = count(usage, "cache_creation_input_tokens") or 0
        uncached = count(usage, "input_tokens")
        has_thinking = any(block["type"] in _THINKING for block in blocks)
        return Reply(
            content_text(blocks),
            finish,
            calls,
            None if uncached is None else uncached + cached + stored,
            count(usage, "output_tokens"),
            content_text(body.get("model")),
            carry=as_json(blocks) if has_thinking and (calls or request.tools) else None,
            cached_tokens=cached,
            cache_write_tokens=stored,
            reasoning_tokens=count(usage, "output_tokens_details", "thinking_tokens") or 0,
            detail=detail,
        )


def _mark_for_cache(body: Json, request: Request) -> None:
    """Writing to the cache costs a quarter more, so only what will be sent again is marked."""
    if "system" in body and preamble_tokens(request) >= _FEWEST_CACHED_TOKENS:
        body["system"] = [{"type": "text", "text": body["system"]} | _CACHE_MARKER]
    goes_on = request.tools or sum(message.role != "system" for message in request.messages) > 1
    if goes_on and request.role != "judge":
        body["messages"][-1]["content"][-1] |= _CACHE_MARKER


def _blocks(message: Message) -> Iterator[Json]:
    text = message.content if message.content.strip() else _EMPTY
    if message.role == "tool":
        yield {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": text}
        return
    written: list[Json] = msgspec.json.decode(message.carry) if message.carry else []
    used = [block["id"] for block in written if block["type"] == "tool_use"]
    if used == [call.id for call in message.tool_calls] and (used or content_text(written).strip()):
        # Thinking must go back unchanged, and in its place among the other blocks.
        yield from (block for block in written if block["type"] != "text" or block["text"].strip())
        return
    yield from (block for block in written if block["type"] in _THINKING)
    if message.content.strip() or not message.tool_calls:
        yield {"type": "text", "text": text}
    for call in message.tool_calls:
        arguments = arguments_object(call)
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _without_bounds(schema: dict[str, Any]) -> Json:
    """The API rejects bounds, so they are told in the description, as its own SDK does."""
    plain = {name: value for name, value in schema.items() if name not in _BOUNDS}
    if bounds := ", ".join(f"{name} {schema[name]}" for name in _BOUNDS if name in schema):
        plain["description"] = f"{schema.get('description', '')} ({bounds})".strip()
    if "properties" in schema:
        plain["properties"] = {k: _without_bounds(v) for k, v in schema["properties"].items()}
    if "items" in schema:
        plain["items"] = _without_bounds(schema["items"])
    return plain
