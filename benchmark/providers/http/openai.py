"""Chat Completions, as OpenAI and the many servers that copy it speak it."""

import re
from functools import cached_property
from typing import Literal
from urllib.parse import urlsplit

import msgspec
from pydantic import Field

from benchmark.core.chat import Message
from benchmark.core.errors import Fault
from benchmark.core.model import Capability, Finish, Reply, Request, Service
from benchmark.providers.http.endpoint import ApiSettings, body_of, join, service_reply
from benchmark.providers.http.errors import ErrorInBody, HttpResponse
from benchmark.providers.wire import (
    Json,
    as_json,
    content_text,
    count,
    plain_message,
    plain_tools,
    read_tool_calls,
)

OPENAI = ("https://api.openai.com", "OPENAI_API_KEY")
_REJECT_SEEDS = ("generativelanguage.googleapis.com", "api.mistral.ai")
_WANT_NEW_CAP = ("api.openai.com", "api.x.ai", ".openai.azure.com")
_REASONING_MODEL = re.compile(r"o\d|gpt-[5-9]")
_CARRIED = ("reasoning_details", "reasoning_content", "reasoning")


class ChatCompletions(ApiSettings):
    send_seed: bool | None = Field(
        None, description="Send each call's seed. On, unless the vendor is known to reject it."
    )
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = Field(
        None, description="The name under which the cap is sent. Chosen by host and model."
    )

    @cached_property
    def _host(self) -> str:
        return urlsplit(self.address).hostname or ""

    def _usual_cap_field(self) -> str:
        # OpenAI's reasoning models reject the old name, and some local servers ignore the new.
        new = self._host.endswith(_WANT_NEW_CAP) or _REASONING_MODEL.match(self.model)
        return "max_completion_tokens" if new else "max_tokens"

    def write(self, request: Request) -> Json:
        body = self.parameters()
        body["messages"] = [_message(message) for message in request.messages]
        body[self.max_tokens_field or self._usual_cap_field()] = self.max_tokens
        if self._host not in _REJECT_SEEDS if self.send_seed is None else self.send_seed:
            body["seed"] = request.seed
        if request.schema is not None:
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.tools:
            body["tools"] = plain_tools(request.tools)
        return body

    def read(self, response: HttpResponse, request: Request) -> Reply:
        body = body_of(response)
        choice = body["choices"][0]
        if choice.get("error"):
            raise ErrorInBody(choice["error"])
        finish = _finish(choice.get("finish_reason") or "")
        message = choice["message"] if finish == "stop" else choice.get("message") or {}
        refusal = content_text(message.get("refusal"))
        calls = read_tool_calls(message.get("tool_calls"))
        usage = body.get("usage")
        read, written = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
        if read is not None and (total := count(usage, "total_tokens")) and total > read:
            written = max(written or 0, total - read)  # some count reasoning in the total alone
        return Reply(
            content_text(message.get("content")) or refusal,
            "refused" if refusal else finish,
            calls,
            read,
            written,
            content_text(body.get("model")),
            _carry(message) if calls else None,
        )


class OpenAISettings(ChatCompletions):
    """OpenAI's Chat Completions, or any compatible server: xAI, Gemini, vLLM, Ollama and more."""

    HOME = OPENAI

    base_url: str = Field(f"{OPENAI[0]}/v1", description="The API's address. ${NAME} is filled in.")

    @property
    def capabilities(self) -> frozenset[Capability]:
        return super().capabilities | {"moderation"}

    def urls(self, location: str) -> dict[Service, str]:
        return {
            "chat": join(location, "/chat/completions"),
            "moderation": join(location, "/moderations"),
        }

    def write(self, request: Request) -> Json:
        if request.service == "moderation":
            return {"model": self.model, "input": request.messages[-1].content}
        return super().write(request)

    def read(self, response: HttpResponse, request: Request) -> Reply:
        if request.service == "moderation":
            return service_reply(body_of(response), "results")
        return super().read(response, request)


def _finish(reason: str) -> Finish:
    if reason in ("error", "abort", "insufficient_system_resource", "content_filter_error"):
        raise Fault("transient", f"the server ended the reply with {reason!r}")
    if reason.startswith("content_filter"):  # Gemini appends its category
        return "blocked"
    return "length" if reason in ("length", "model_length") else "stop"


def _carry(message: Json) -> str | None:
    """The reasoning, and Gemini's signatures of it, that must come back with a tool's result."""
    fields = {name: message[name] for name in _CARRIED if message.get(name)}
    signatures = [call.get("extra_content") for call in message["tool_calls"]]
    return as_json([fields, signatures]) if fields or any(signatures) else None


def _message(message: Message) -> Json:
    plain = plain_message(message)
    if message.carry and message.tool_calls:
        fields, signatures = msgspec.json.decode(message.carry)
        plain |= fields
        for call, signature in zip(plain["tool_calls"], signatures, strict=False):
            if signature:
                call["extra_content"] = signature
    return plain
