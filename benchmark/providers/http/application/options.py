"""The `login`, `session` and `stream` sections of an application's settings."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    field_serializer,
    model_validator,
)

from benchmark.providers.http import credentials
from benchmark.providers.http.application.templates import Template, with_strings
from benchmark.providers.http.endpoint import Headers, check_url
from benchmark.providers.http.streams import Format


def compile_path(path: str) -> Any:
    import jmespath

    return jmespath.compile(path)  # its errors are ValueErrors that point at the mistake


def _valid_path(path: str) -> str:
    compile_path(path)
    return path


JmesPath = Annotated[str, AfterValidator(_valid_path)]
Method = Literal["GET", "POST", "PUT", "PATCH"]
Body = dict[str, JsonValue] | list[JsonValue] | str


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        defer_build=True,
        coerce_numbers_to_str=True,
    )


class Where(_Section):
    where: JmesPath = Field(description="A JMESPath that is true of the event's JSON.")


EventTest = str | list[str] | Where


class StreamSettings(_Section):
    """How to read a reply that comes as events. Name an event by its SSE name, type or data."""

    format: Format | None = Field(None, description="Overrides the response's content type.")
    pick: EventTest | None = Field(None, description="The events that make up the reply.")
    end: EventTest | None = Field(None, description="The event with which a whole reply ends.")
    blocked: EventTest | None = Field(None, description="The event that reports a filter's block.")
    cumulative: bool | None = Field(None, description="Each event repeats the text so far.")
    greeting: bool | None = Field(None, description="A WebSocket server speaks first.")


class Issuer(_Section):
    """A request for a token or a session, and where its response holds what was issued."""

    url: str | None = Field(None, description="Where the request goes.")
    method: Method | None = Field(None, description="POST when left out.")
    headers: Headers = Field({}, description="Besides the model's, which go only to its own host.")
    request: Body | None = Field(None, description="The JSON body.")
    form: dict[str, str] | None = Field(None, description="A form to send in place of JSON.")
    header: str | None = Field(None, description="The response header that holds the value.")
    cookie: str | bool | None = Field(None, description="The cookie that holds the value.")

    @property
    def path(self) -> str | None:
        """A JMESPath to the value in the response's JSON."""
        raise NotImplementedError

    @property
    def sources(self) -> list[str]:
        return [s for s in (self.path, self.header, self.cookie) if isinstance(s, str)]

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        if len(self.sources) > 1:
            raise ValueError("take the value from one place: the body, a header or a cookie")
        if self.url is None and (self.method or self.headers or self.request or self.form):
            raise ValueError("a request needs a `url`")
        if self.url is not None and "${" not in self.url:
            check_url(self.url)
        return self

    @cached_property
    def template(self) -> Template:
        return Template(self.url or "", self.headers, self.request, self.form)

    def keys(self) -> Iterator[str]:
        yield from credentials.keys_in(self.url or "", self.headers)
        for name, text in self.template.fields:
            yield from credentials.keys_in("", {name: text})

    @field_serializer("url")
    def _url_without_keys(self, url: str | None) -> str | None:
        return url and credentials.public_url(url)

    @field_serializer("headers")
    def _headers_without_keys(self, headers: dict[str, str]) -> dict[str, str]:
        return credentials.public_headers(headers)

    @field_serializer("request", "form")
    def _body_without_keys(self, body: object) -> object:
        """A password is hidden even where it is typed into the matrix."""
        return with_strings(body, lambda text, name: credentials.public_headers({name: text}))

    def __repr_args__(self) -> Iterator[tuple[str, object]]:
        yield from self.model_dump(exclude_none=True).items()


class LoginSettings(Issuer):
    """A request that yields {{token}}. It is made again when the application answers 401."""

    url: str = Field(description="Where the request goes.")
    token: JmesPath | None = Field(None, description="A JMESPath to the token in the response.")

    @property
    def path(self) -> str | None:
        return self.token

    @model_validator(mode="after")
    def _finds_a_token(self) -> Self:
        if not self.sources:
            raise ValueError("say where the token is, with `token`, `header` or `cookie`")
        return self


class SessionSettings(Issuer):
    """How the application issues {{session}}. Without a `url`, it comes with the first reply."""

    id: JmesPath | None = Field(None, description="A JMESPath to the id in the response.")
    rotates: bool | None = Field(None, description="Each reply may bring a new id for the next.")

    @property
    def path(self) -> str | None:
        return self.id
