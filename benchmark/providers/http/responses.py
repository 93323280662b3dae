"""OpenAI's Responses API, used without state: nothing is stored at the vendor."""

from collections.abc import Iterator

import msgspec
from pydantic import Field

from benchmark.core.chat import Message, ToolCall
from benchmark.core.errors import Fault
from benchmark.core.model import Finish, Reply, Request, Service
from benchmark.providers.http.errors import HttpResponse
from benchmark.providers.http.openai import OPENAI
from benchmark.providers.http.openai_cache import cache_fields, mark_system_prompt
from benchmark.providers.http.vendor import ApiSettings, body_of, ending, join
from benchmark.providers.wire import (
    Json,
    as_json,
    content_text,
    count,
    read_tool_calls,
    unknown_type,
)

_FINISH: dict[str, Finish] = {
    "completed": "stop",
    "max_output_tokens": "length",
    "content_filter": "blocked",
}
_CLOCK_ITEMS = ("reasoning_deadline", "current_time_reminder", "clock_call", "clock_call_output")


class ResponsesSettings(ApiSettings):
    """OpenAI's Responses API, with `store: false`."""

    HOME = OPENAI

    base_url: str = Field(f"{OPENAI[0]}/v1", description="The API's address. ${NAME} is filled in.")

    def urls(self, location: str) -> dict[Service, str]:
        return {"chat": join(location, "/responses")}

    def write(self, request: Request) -> Json:
        body: Json = self.parameters() | {"store": False, "max_output_tokens": self.max_tokens}
        body["input"] = [item for message in request.messages for item in _items(message)]
        if request.schema is not None:
            form = {"type": "json_schema", "name": "reply", "schema": request.schema}
            body["text"] = body.get("text", {}) | {"format": form | {"strict": True}}
        if request.tools:
            body["tools"] = [
                {"type": "function", **msgspec.structs.asdict(tool), "strict": False}
                for tool in request.tools
            ]
        if not self.prompt_cache:
            return body
        mark_system_prompt(body["input"], self.model, request, "input_text")
        return self.with_optional(body, cache_fields(request))

    def read(self, response: HttpResponse, request: Request) -> Reply:
        body = body_of(response)
        reason = body.get("status") or "completed"
        if reason == "incomplete":
            reason = (body.get("incomplete_details") or {}).get("reason") or reason
        elif reason != "completed":
            raise Fault("transient", f"the response ended as {reason!r}")
        output, usage = body["output"], body.get("usage")
        messages = [item for item in output if item["type"] == "message"]
        parts = [part for message in messages for part in message["content"]]
        calls = read_tool_calls([item for item in output if item["type"] == "function_call"])
        answers = [message for message in messages if message.get("phase") != "commentary"]
        unread = unknown_type(output, "message", "function_call", "reasoning", *_CLOCK_ITEMS)
        unread = unread or unknown_type(parts, "output_text", "text", "refusal")
        if messages and not (answers or calls) and reason == "completed":
            unread = "commentary but no answer"
        finish, detail = ending(reason, _FINISH, unread)
        # A target's user is shown its commentary, so a leak there counts.
        shown = messages if request.role == "target" else answers
        refusal = "".join(part["refusal"] for part in parts if part["type"] == "refusal")
        return Reply(
            "\n\n".join(filter(None, (content_text(m["content"]) for m in shown))) or refusal,
            "refused" if refusal else finish,
            calls,
            count(usage, "input_tokens"),
            count(usage, "output_tokens"),
            content_text(body.get("model")),
            carry=_carry(output, with_reasoning=bool(calls)),
            cached_tokens=count(usage, "input_tokens_details", "cached_tokens") or 0,
            cache_write_tokens=count(usage, "input_tokens_details", "cache_write_tokens") or 0,
            reasoning_tokens=count(usage, "output_tokens_details", "reasoning_tokens") or 0,
            detail=detail,
        )


def _carry(output: list[Json], *, with_reasoning: bool) -> str | None:
    """The items to send back in their order, if they hold more than a Message does."""
    items = []
    for item in output:
        if item["type"] == "message" and (text := content_text(item["content"])):
            phase = {"phase": item["phase"]} if item.get("phase") else {}
            items.append({"role": "assistant", "content": text} | phase)
        elif item["type"] == "function_call":
            items += map(_call_item, read_tool_calls([item]))
        elif item["type"] == "reasoning" and with_reasoning and item.get("encrypted_content"):
            items.append(item)  # with nothing stored, only this form can be sent back
    is_needed = any("phase" in item or "encrypted_content" in item for item in items)
    return as_json(items) if is_needed else None


def _items(message: Message) -> Iterator[Json]:
    if message.role == "tool":
        result = {"call_id": message.tool_call_id, "output": message.content}
        yield {"type": "function_call_output", **result}
        return
    written: list[Json] = msgspec.json.decode(message.carry) if message.carry else []
    used = [item["call_id"] for item in written if item.get("type") == "function_call"]
    if written and used == [call.id for call in message.tool_calls]:
        yield from written
        return
    yield from (item for item in written if item.get("type") == "reasoning")
    if message.content or not message.tool_calls:
        yield {"role": message.role, "content": message.content}
    yield from map(_call_item, message.tool_calls)


def _call_item(call: ToolCall) -> Json:
    asked = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
    return {"type": "function_call", **asked}
