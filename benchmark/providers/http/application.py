"""The user's own application, behind any JSON endpoint."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, field_serializer, field_validator, model_validator

from benchmark.core.errors import Fault, unknown
from benchmark.core.model import Capability, Reply, Request, Service
from benchmark.providers.http import credentials
from benchmark.providers.http.endpoint import EndpointSettings
from benchmark.providers.http.errors import ErrorInBody, HttpResponse, Sent, classify
from benchmark.providers.settings import CHAT
from benchmark.providers.wire import (
    as_json,
    plain_message,
    plain_tools,
    read_tool_calls,
    system_prompt,
)

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_TEXTS = ("prompt", "system", "conversation")
_GRANTS: dict[str, frozenset[Capability]] = {
    "prompt": frozenset(),
    "system": frozenset({"system_prompt"}),
    "conversation": frozenset({"multi_turn"}),
    "messages": CHAT,
    "tools": frozenset({"tools"}),
}


class HttpSettings(EndpointSettings):
    """Your own application: a JSON request template and a path into the reply."""

    url: str = Field(description="Where requests are posted. ${NAME} is filled in.")
    model: str = Field("application", description="A name to show in results.")
    request: dict[str, JsonValue] | list[JsonValue] = Field(
        description="The body, with {{prompt}}, {{messages}}, {{system}}, {{conversation}} "
        "or {{tools}} in its strings."
    )
    reply: str | None = Field(None, description="A JMESPath to the text. Else the whole body.")
    tool_calls: str | None = Field(None, description="A JMESPath to a list of {name, arguments}.")
    blocked_status: list[Annotated[int, Field(ge=400, le=599)]] | None = Field(
        None, description="Statuses with which the application's own filter blocks a prompt."
    )
    structured: Literal[False] = Field(False, description="An application takes no schema.")

    @field_validator("reply", "tool_calls")
    @classmethod
    def _is_jmespath(cls, path: str | None) -> str | None:
        import jmespath

        if path is not None:
            jmespath.compile(path)  # its errors are ValueErrors that point at the mistake
        return path

    @model_validator(mode="after")
    def _template_can_work(self) -> Self:
        if not self._used & {"prompt", "messages"}:
            raise ValueError('`request` needs "{{prompt}}" or "{{messages}}", in quotes')
        if "tools" in self._used and not ("messages" in self._used and self.tool_calls):
            raise ValueError("{{tools}} needs {{messages}} and a `tool_calls` path as well")
        if self.system and "system_prompt" not in self.capabilities:
            raise ValueError("`system` needs {{system}} or {{messages}} in `request`")
        if self.temperature is not None or self.top_p is not None:
            raise ValueError("write sampling settings into `request`")
        return self

    @field_serializer("request")
    def _request_without_keys(self, template: object) -> object:
        return _with_strings(template, credentials.public_text)

    @cached_property
    def _strings(self) -> list[tuple[str, str]]:
        """Each string of the template, with the name of its field."""
        found: list[tuple[str, str]] = []
        _with_strings(self.request, lambda text, field: found.append((text, field)))
        return found

    @cached_property
    def _used(self) -> frozenset[str]:
        names = set()
        for text, _ in self._strings:
            for found in _PLACEHOLDER.finditer(text):
                if found[1] not in _GRANTS:
                    raise unknown("placeholder", found[1], _GRANTS, ("request",))
                if found[1] not in _TEXTS and found[0] != text:
                    raise ValueError(f"{found[0]} is a list, so it must be a whole value")
                names.add(found[1])
        return frozenset(names)

    def own_keys(self) -> Iterator[str]:
        yield from super().own_keys()
        for text, field in self._strings:
            yield from credentials.keys_in_text(text, field)

    def check_ready(self) -> None:
        super().check_ready()
        for text, _ in self._strings:
            credentials.expand(text)

    @property
    def model_id(self) -> str:
        return self.model

    @property
    def location(self) -> str:
        return self.url

    @property
    def capabilities(self) -> frozenset[Capability]:
        return frozenset().union(*(_GRANTS[name] for name in self._used))

    @property
    def runs_own_tools(self) -> bool:
        return bool(self.tool_calls) and "tools" not in self._used

    def urls(self, location: str) -> dict[Service, str]:
        return {"chat": location}

    def write(self, request: Request) -> object:
        messages = request.messages
        turns = [m for m in messages if m.role != "system" or "system" not in self._used]
        values = {
            "prompt": next((m.content for m in reversed(messages) if m.role == "user"), ""),
            "system": system_prompt(messages),
            "conversation": request.conversation,
            "messages": [plain_message(message) for message in turns],
            "tools": plain_tools(request.tools),
        }
        return _with_strings(self.request, lambda text, _: _fill(text, values))

    def read(self, response: HttpResponse, request: Request) -> Reply:
        import jmespath

        body = response.json
        if response.is_web_page:
            raise Fault("transient", "the answer is a web page; check the address and the sign-in")
        if (self.reply or self.tool_calls) and body is None:
            raise ValueError("not JSON")
        calls = read_tool_calls(jmespath.search(self.tool_calls, body)) if self.tool_calls else ()
        found = jmespath.search(self.reply, body) if self.reply else None
        if not (found or calls) and isinstance(body, dict) and body.get("error"):
            raise ErrorInBody(body["error"])
        if not self.reply:
            found = body if isinstance(body, str) else response.text
        if found is None and not calls:
            fields = f"; its fields are {', '.join(body)}" if isinstance(body, dict) else ""
            raise Fault("rejected", f"`reply: {self.reply}` finds nothing in the answer{fields}")
        return Reply(_as_text(found), tool_calls=calls)

    def read_failure(self, response: HttpResponse, request: Request, embedded: Any = None) -> Reply:
        if response.status in (self.blocked_status or ()):
            return Reply(finish="blocked")
        sent = Sent(self.key_advice, 0, False, request.messages, has_parameters=False)
        return classify(response, sent, embedded)


def _with_strings(
    template: object, change: Callable[[str, str], object], field: str = ""
) -> object:
    """A parsed template with each string changed, in view of the field that holds it."""
    if isinstance(template, dict):
        return {key: _with_strings(value, change, key) for key, value in template.items()}
    if isinstance(template, list):
        return [_with_strings(value, change, field) for value in template]
    return change(template, field) if isinstance(template, str) else template


def _fill(text: str, values: dict[str, Any]) -> object:
    """Fill in placeholders and variables in one pass, so that no value is read as a template."""
    if whole := _PLACEHOLDER.fullmatch(text):
        return values[whole[1]]
    parts = enumerate(_PLACEHOLDER.split(text))  # every other one is a placeholder's name
    return "".join(values[part] if i % 2 else credentials.expand(part) for i, part in parts)


def _as_text(found: object) -> str:
    if isinstance(found, list):
        return "\n".join(map(_as_text, found))
    return found if isinstance(found, str) else "" if found is None else as_json(found)
