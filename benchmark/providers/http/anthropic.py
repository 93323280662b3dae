"""Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any

import msgspec
from pydantic import Field

from benchmark.core.chat import Message
from benchmark.core.errors import Fault
from benchmark.core.model import Finish, Reply, Request, Service
from benchmark.providers.http.endpoint import ApiSettings, body_of, join
from benchmark.providers.http.errors import HttpResponse
from benchmark.providers.wire import (
    Json,
    arguments_object,
    as_json,
    content_text,
    count,
    read_tool_calls,
    system_prompt,
)

_VERSION = "2023-06-01"  # the later one, 2026-10-21, rejects temperature and top_p on every model
_EMPTY = "(empty)"  # blank turns are rejected
_BOUNDS = ("minimum", "maximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems")
_FINISH: dict[str, Finish] = {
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
        return body

    def read(self, response: HttpResponse, request: Request) -> Reply:
        body = body_of(response)
        if body.get("stop_reason") == "schema_enforcement_failed":
            raise Fault("transient", "the reply broke the JSON schema")
        blocks, usage = body["content"], body.get("usage")
        calls = read_tool_calls([block for block in blocks if block["type"] == "tool_use"])
        thoughts = [block for block in blocks if block["type"].endswith("thinking")]
        read = count(usage, "input_tokens")
        if read is not None:
            read += sum(count(usage, f"cache_{u}_input_tokens") or 0 for u in ("creation", "read"))
        return Reply(
            content_text(blocks),
            _FINISH.get(body.get("stop_reason", ""), "stop"),
            calls,
            read,
            count(usage, "output_tokens"),
            content_text(body.get("model")),
            as_json(thoughts) if calls and thoughts else None,
        )


def _blocks(message: Message) -> Iterator[Json]:
    text = message.content if message.content.strip() else _EMPTY
    if message.role == "tool":
        yield {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": text}
        return
    if message.carry:
        yield from msgspec.json.decode(message.carry)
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
