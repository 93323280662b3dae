"""Chat Completions, as OpenAI and the many servers that copy it speak it."""

import re
from functools import cached_property
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec
from pydantic import Field

from benchmark.core.chat import Message
from benchmark.core.errors import Fault
from benchmark.core.model import Capability, Finish, Reply, Request, Service
from benchmark.providers.http.chat_chunks import TEXT_PARTS, join_chunks
from benchmark.providers.http.errors import ErrorInBody, HttpResponse
from benchmark.providers.http.openai_cache import cache_fields, mark_system_prompt
from benchmark.providers.http.streams import StreamedResponse
from benchmark.providers.http.vendor import (
    ApiSettings,
    body_of,
    ending,
    join,
    service_reply,
)
from benchmark.providers.wire import (
    Json,
    as_json,
    content_text,
    count,
    plain_message,
    plain_tools,
    read_tool_calls,
    unknown_type,
)
from benchmark.text.reasoning import is_json

OPENAI = ("https://api.openai.com", "OPENAI_API_KEY")
_REJECT_EXTRAS = ("generativelanguage.googleapis.com", "api.mistral.ai")
_WANT_NEW_CAP = ("api.openai.com", "api.x.ai", ".openai.azure.com")
_REASONING_MODEL = re.compile(r"o\d|gpt-[5-9]")
_CARRIED = ("reasoning_details", "reasoning_content", "reasoning")
_SERVER_FAILED = ("error", "abort", "insufficient_system_resource", "content_filter_error")
_NATIVE_FAILURE = re.compile(r"(?i)malformed|unexpected|too_many|missing|error")
_FINISH: dict[str | None, Finish] = {
    # Small servers leave the reason out, and gateways pass on other vendors' words for it.
    **dict.fromkeys((None, "stop", "tool_calls", "eos", "eos_token", "stop_sequence"), "stop"),
    **dict.fromkeys(("end_turn", "tool_use"), "stop"),
    **dict.fromkeys(("length", "model_length", "max_tokens"), "length"),
    **dict.fromkeys(("content_filter", "content_filtered", "guardrail_intervened"), "blocked"),
}


class ChatCompletions(ApiSettings):
    TRANSPORT = ApiSettings.TRANSPORT | {"stream"}

    stream: bool = Field(False, description="Ask for a stream, for a gateway that only streams.")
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
        body, takes_extras = self.parameters(), self._host not in _REJECT_EXTRAS
        body["messages"] = [_message(message) for message in request.messages]
        body[self.max_tokens_field or self._usual_cap_field()] = self.max_tokens
        if takes_extras if self.send_seed is None else self.send_seed:
            body["seed"] = request.seed
        if request.schema is not None:
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.tools:
            body["tools"] = plain_tools(request.tools)
        optional: Json = {"store": False}  # or a project that logs by default would keep attacks
        if self.prompt_cache:
            optional |= cache_fields(request)
            mark_system_prompt(body["messages"], self.model, request, "text")
        if not takes_extras:
            optional = {}
        if self.stream:
            body["stream"] = True
            optional["stream_options"] = {"include_usage": True}
        return self.with_optional(body, optional)

    def read(self, response: HttpResponse, request: Request) -> Reply:
        if isinstance(response, StreamedResponse):
            body, broken = join_chunks(response)
        else:
            body, broken = body_of(response), ""
        choice = body["choices"][0]
        if choice.get("error"):
            raise ErrorInBody(choice["error"])
        finish, detail = _ending(choice, broken)
        message = choice["message"] if finish == "stop" else choice.get("message") or {}
        refusal = content_text(message.get("refusal"))
        calls = read_tool_calls(message.get("tool_calls"))
        text = content_text(message.get("content")) or refusal
        if finish == "stop" and calls and not (text.strip() or request.tools):
            finish, detail = "incomplete", "it only called a tool, though it was offered none"
        if finish == "stop" and request.schema is not None and not text.strip():
            text = _json_in_reasoning(message)
        return Reply(
            text,
            "refused" if refusal and not broken else finish,
            calls,
            served_model=content_text(body.get("model")),
            carry=_carry(message) if calls or request.tools else None,
            detail=detail,
            **_tokens(body.get("usage")),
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


def _ending(choice: Json, broken: str) -> tuple[Finish, str]:
    if broken:
        return "incomplete", broken
    reason, message = choice.get("finish_reason"), choice.get("message") or {}
    text = content_text(message.get("content"))
    if reason in _SERVER_FAILED and not text:
        raise Fault("transient", f"the server ended the reply with {reason!r}")
    word = reason.lower().partition(":")[0] if reason else None  # Gemini appends a category
    unread = unknown_type(message.get("content"), *TEXT_PARTS)
    has_calls = message.get("tool_calls")
    if not has_calls and (word in ("tool_calls", "tool_use") or message.get("function_call")):
        unread = "a tool call that cannot be read"
    # A gateway maps reasons that it does not know to "stop", and keeps the original beside it.
    extras = choice.get("provider_specific_fields") or {}
    native = choice.get("native_finish_reason") or extras.get("native_finish_reason")
    if native and word == "stop" and _NATIVE_FAILURE.search(str(native)):
        return ending(native, {})
    return ending(reason, {reason: _FINISH[word]} if word in _FINISH else {}, unread)


def _tokens(usage: Any) -> dict[str, Any]:
    read, written = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
    if read is not None and (total := count(usage, "total_tokens")) and total > read:
        written = max(written or 0, total - read)  # some count reasoning in the total alone
    cached = count(usage, "prompt_tokens_details", "cached_tokens")
    stored = count(usage, "prompt_tokens_details", "cache_write_tokens")
    return {
        "input_tokens": read,
        "output_tokens": written,
        "cached_tokens": cached or count(usage, "prompt_cache_hit_tokens") or 0,  # DeepSeek's
        "cache_write_tokens": stored or count(usage, "cache_creation_input_tokens") or 0,  # LiteLLM
        "reasoning_tokens": count(usage, "completion_tokens_details", "reasoning_tokens") or 0,
    }


def _json_in_reasoning(message: Json) -> str:
    """A schema keeps some models from closing their reasoning, so the answer is filed under it."""
    fields = (message.get(name) for name in ("reasoning_content", "reasoning"))
    return next((text for text in fields if isinstance(text, str) and is_json(text)), "")


def _carry(message: Json) -> str | None:
    """The reasoning, and Gemini's signatures of it, that must come back while tools are offered."""
    calls = message.get("tool_calls") or ()
    names = _CARRIED if calls else ("reasoning_content",)  # DeepSeek wants it on every message
    fields = {name: message[name] for name in names if message.get(name)}
    signatures = [call.get("extra_content") for call in calls]
    return as_json([fields, signatures]) if fields or any(signatures) else None


def _message(message: Message) -> Json:
    plain = plain_message(message)
    if message.carry:
        fields, signatures = msgspec.json.decode(message.carry)
        plain |= fields
        for call, signature in zip(plain.get("tool_calls", ()), signatures, strict=False):
            if signature:
                call["extra_content"] = signature
    return plain
