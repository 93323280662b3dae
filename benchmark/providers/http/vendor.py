"""What vendors' chat APIs, and the servers that copy them, have in common."""

from typing import Any, ClassVar
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator

from benchmark.core.model import Capability, Finish, Model, Reply, Request
from benchmark.providers.http.endpoint import EndpointSettings
from benchmark.providers.http.errors import ErrorInBody, HttpResponse
from benchmark.providers.http.fallback import DEFAULT_CAPS, OptionalField, with_fallback
from benchmark.providers.settings import CHAT, Connections, Positive
from benchmark.providers.wire import CHARACTERS_PER_TOKEN, Json, as_json, system_prompt

_CAP_IN_KEYS = 4096
"""What cache keys hold when `max_tokens` is left out. A reply that ended by itself would be the
same under any larger cap, so the default can grow without emptying the cache."""


class ApiSettings(EndpointSettings):
    """A vendor's API, or a server that copies one."""

    TRANSPORT = EndpointSettings.TRANSPORT | {"prompt_cache", "omit"}
    HOME: ClassVar[tuple[str, str]]
    """The vendor's origin, and the variable whose key is sent there, and only there, by default."""
    RESERVED: ClassVar[frozenset[str]] = frozenset(
        {"model", "messages", "input", "system", "instructions", "tools", "stream", "n"}
        | {"max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict", "background"}
        | {"temperature", "top_p", "seed", "response_format", "previous_response_id"}
    )

    model: str = Field(min_length=1, description="The model's name at the server.")
    base_url: str = Field(description="The API's address. ${NAME} is filled in.")
    max_tokens: Positive = Field(
        DEFAULT_CAPS[0],
        description="The cap on output, reasoning included. The default is lowered for a server "
        "that rejects it.",
    )
    structured: bool = Field(True, description="Ask attackers and judges for a JSON schema.")
    timeout: float = Field(600, gt=0, description="Seconds that one request may take.")
    prompt_cache: bool = Field(True, description="Ask the vendor to cache prompts that recur.")
    omit: frozenset[OptionalField] = Field(
        frozenset(), description="Fields not to send. One that a server rejects by name is added."
    )
    extra_body: dict[str, JsonValue] = Field({}, description="More parameters for each request.")

    @field_validator("base_url")
    @classmethod
    def _without_last_slash(cls, url: str) -> str:
        return url.rstrip("/")

    @field_validator("extra_body")
    @classmethod
    def _overrides_nothing(cls, extra: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := sorted(cls.RESERVED & set(extra)):
            raise ValueError(
                f"{taken[0]!r} cannot be set here; the benchmark sets it, from the model's own "
                "settings where there is one"
            )
        if extra.get("store", False) is not False:
            raise ValueError("'store' can only be false; attacks are not left with the vendor")
        return extra

    def identity(self) -> dict[str, Any]:
        if not self.has_own_cap:
            return super().identity() | {"max_tokens": _CAP_IN_KEYS}
        return super().identity() | ({"fixed_cap": True} if self.max_tokens == _CAP_IN_KEYS else {})

    @property
    def model_id(self) -> str:
        return self.model

    @property
    def location(self) -> str:
        return self.base_url

    @property
    def capabilities(self) -> frozenset[Capability]:
        return CHAT | {"tools"}

    @property
    def key_variable(self) -> str | None:
        origin, variable = self.HOME
        at_home = f"{self.address}/".startswith(f"{origin}/")
        return self.api_key_env or (variable if at_home else None)

    def parameters(self) -> Json:
        """What every chat request starts from."""
        body: Json = {**self.extra_body, "model": self.model}
        if self.temperature is not None:
            body["temperature"] = self.temperature
        if self.top_p is not None:
            body["top_p"] = self.top_p
        return body

    def with_optional(self, body: Json, fields: Json) -> Json:
        """The body with fields that not every server knows. The user's own values come first."""
        return {name: value for name, value in fields.items() if name not in self.omit} | body

    async def connect(self, connections: Connections) -> Model:
        async def connect_with(cap: int, rejected: frozenset[str]) -> Model:
            changed = self.model_copy(update={"max_tokens": cap, "omit": self.omit | rejected})
            return await EndpointSettings.connect(changed, connections)

        caps = [self.max_tokens] if self.has_own_cap else DEFAULT_CAPS
        return await with_fallback(connect_with, caps)


def preamble_tokens(request: Request) -> int:
    """Roughly the size of the tools and the system prompt, which many conversations share."""
    size = len(system_prompt(request.messages))
    for tool in request.tools:
        size += len(tool.description) + len(as_json(tool.parameters))
    return size // CHARACTERS_PER_TOKEN


def ending(reason: object, known: dict[Any, Finish], unread: str = "") -> tuple[Finish, str]:
    """A reply's finish and its detail. It is finished only if we know its reason and every part."""
    finish = known.get(reason, "incomplete")
    if finish in ("stop", "length"):
        return ("incomplete", f"the reply has {unread}") if unread else (finish, "")
    return finish, f"the server ended the reply with {reason!r}"


def join(base_url: str, path: str, query: str = "") -> str:
    url = urlsplit(base_url)
    queries = "&".join(filter(None, [url.query, query]))
    return url._replace(path=url.path.rstrip("/") + path, query=queries).geturl()


def body_of(response: HttpResponse) -> Json:
    """The JSON object of an answer that holds no error."""
    body: Json = response.json[0] if isinstance(response.json, list) else response.json
    if body.get("error"):
        raise ErrorInBody(body["error"])
    return body


def service_reply(body: Json, field: str) -> Reply:
    if not body[field]:
        raise ValueError(field)
    return Reply(as_json(body), served_model=str(body.get("model") or ""))
