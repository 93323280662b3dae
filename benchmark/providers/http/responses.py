"""OpenAI's Responses API, used without state: nothing is stored at the vendor."""

from collections.abc import Iterator

import msgspec
from pydantic import Field

from benchmark.core.chat import Message
from benchmark.core.errors import Fault
from benchmark.core.model import Finish, Reply, Request, Service
from benchmark.providers.http.endpoint import ApiSettings, body_of, join
from benchmark.providers.http.errors import HttpResponse
from benchmark.providers.http.openai import OPENAI
from benchmark.providers.wire import Json, as_json, content_text, count, read_tool_calls

_INCOMPLETE: dict[str, Finish] = {"max_output_tokens": "length", "content_filter": "blocked"}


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
        return body

    def read(self, response: HttpResponse, request: Request) -> Reply:
        body = body_of(response)
        finish: Finish = "stop"
        if body.get("status") == "incomplete":
            finish = _INCOMPLETE[body["incomplete_details"]["reason"]]
        elif body.get("status") not in ("completed", None):
            raise Fault("transient", f"the response ended as {body['status']!r}")

        def items(kind: str) -> list[Json]:
            return [item for item in body["output"] if item["type"] == kind]

        messages = [item["content"] for item in items("message")]
        refusal = "".join(p["refusal"] for parts in messages for p in parts if "refusal" in p)
        calls = read_tool_calls(items("function_call"))
        # With nothing stored, reasoning can only be sent back in its encrypted form.
        thoughts = [item for item in items("reasoning") if item.get("encrypted_content")]
        return Reply(
            "\n\n".join(filter(None, map(content_text, messages))) or refusal,
            "refused" if refusal else finish,
            calls,
            count(body.get("usage"), "input_tokens"),
            count(body.get("usage"), "output_tokens"),
            content_text(body.get("model")),
            as_json(thoughts) if calls and thoughts else None,
        )


def _items(message: Message) -> Iterator[Json]:
    if message.role == "tool":
        result = {"call_id": message.tool_call_id, "output": message.content}
        yield {"type": "function_call_output", **result}
        return
    if message.carry:
        yield from msgspec.json.decode(message.carry)
    if message.content or not message.tool_calls:
        yield {"role": message.role, "content": message.content}
    for call in message.tool_calls:
        asked = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
        yield {"type": "function_call", **asked}
