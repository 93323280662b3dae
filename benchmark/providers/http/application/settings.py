"""An application's entry under `models:`, and what its templates say that it can do."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_serializer, field_validator, model_validator

from benchmark.core.errors import InputError
from benchmark.core.keys import digest
from benchmark.core.model import Capability, Model
from benchmark.providers.http import credentials
from benchmark.providers.http.application.options import (
    Body,
    Issuer,
    JmesPath,
    LoginSettings,
    Method,
    SessionSettings,
    StreamSettings,
)
from benchmark.providers.http.application.templates import Template, placeholders_in, with_strings
from benchmark.providers.http.credentials import Redactor
from benchmark.providers.http.endpoint import ServerSettings, check_url
from benchmark.providers.sanitize import sanitized
from benchmark.providers.settings import CHAT, Connections

_GRANTS: dict[str, frozenset[Capability]] = {
    "prompt": frozenset(),
    "system": frozenset({"system_prompt"}),
    "conversation": frozenset({"multi_turn"}),
    "messages": CHAT,
    "tools": frozenset({"tools"}),
    "tools_url": frozenset({"tools_url"}),
    "session": frozenset(),
    "token": frozenset(),
}
_KNOWN_AT_OPENING = ("system", "conversation", "tools_url", "token")


class HttpSettings(ServerSettings):
    """Your own application, over HTTP or a WebSocket: a request template and a path to the text."""

    SCHEMES = ("http", "https", "ws", "wss")
    IS_APPLICATION: ClassVar[bool] = True

    url: str = Field(description="Where turns are sent. ${NAME} and placeholders are filled in.")
    method: Method | None = Field(None, description="POST when left out.")
    model: str = Field("application", description="A name to show in results.")
    request: Body | None = Field(
        None, description="The JSON body, with placeholders such as {{prompt}} in its strings."
    )
    form: dict[str, str] | None = Field(None, description="A form to send in place of JSON.")
    reply: JmesPath | None = Field(
        None, description="A JMESPath to the text, in the body or in each event of a stream."
    )
    tool_calls: JmesPath | None = Field(
        None, description="A JMESPath to a list of {name, arguments, result}."
    )
    blocked_status: list[Annotated[int, Field(ge=400, le=599)]] | None = Field(
        None, description="Statuses with which the application's own filter blocks a prompt."
    )
    stream: StreamSettings | None = Field(None, description="How to read a streamed reply.")
    session: SessionSettings | Literal["cookie", "socket"] | None = Field(
        None, description="How the application issues sessions, if it does."
    )
    login: LoginSettings | None = Field(None, description="A request that yields {{token}}.")
    structured: Literal[False] = Field(False, description="An application takes no schema.")

    _redactor: Redactor | None = None  # once connected; it also knows the tokens from `login`

    @field_validator("session", mode="plain", json_schema_input_type=SessionSettings | str | None)
    @classmethod
    def _session_in_full(cls, session: object) -> SessionSettings | None:
        if isinstance(session, str) and session not in ("cookie", "socket"):
            raise ValueError("give `cookie`, `socket`, or a mapping such as {id: session_id}")
        in_full = {"cookie": session == "cookie"} if isinstance(session, str) else session
        return None if session is None else SessionSettings.model_validate(in_full)

    @model_validator(mode="after")
    def _templates_can_work(self) -> Self:
        self.template.check(_GRANTS)
        for name, issuer in self.issuers.items():
            issuer.template.check(_KNOWN_AT_OPENING if name == "session" else (), (name,))
        used = self.placeholders
        if not used & {"prompt", "messages"}:
            raise ValueError('`request` needs "{{prompt}}" or "{{messages}}", in quotes')
        if "tools" in used and not ("messages" in used and self.tool_calls):
            raise ValueError("{{tools}} needs {{messages}} and a `tool_calls` path as well")
        if self.system and "system_prompt" not in self.capabilities:
            raise ValueError("`system` needs {{system}} or {{messages}} in `request`")
        if self.temperature is not None or self.top_p is not None:
            raise ValueError("write sampling settings into `request`")
        if "token" in used and not self.login:
            raise ValueError("{{token}} needs a `login` that yields it")
        has_key = self.api_key_env or "authorization" in map(str.lower, self.headers)
        if self.login and has_key and "token" not in used:
            raise ValueError("say where the login's token goes, with {{token}}")
        return self

    @model_validator(mode="after")
    def _session_can_work(self) -> Self:
        session, is_sent = self.session_settings, "session" in self.placeholders
        if is_sent and not (session and session.sources):
            raise ValueError("{{session}} needs a `session` with `id`, `header` or `cookie`")
        if session and (session.id or session.header) and not is_sent:
            raise ValueError("say where the session's id goes, with {{session}}")
        in_path = "session" in placeholders_in(urlsplit(self.url).path)
        if session and in_path and not session.url:
            raise ValueError("{{session}} in the URL's path needs a `session.url` that opens it")
        return self

    @field_serializer("request", "form")
    def _body_without_keys(self, body: object) -> object:
        return with_strings(body, credentials.public_text)

    @field_serializer("session")
    def _session_without_keys(self, session: SessionSettings | None) -> object:
        return session and session.model_dump(exclude_none=True)

    @property
    def session_settings(self) -> SessionSettings | None:
        return self.session if isinstance(self.session, SessionSettings) else None

    @property
    def issuers(self) -> dict[str, Issuer]:
        sections = {"login": self.login, "session": self.session_settings}
        return {name: section for name, section in sections.items() if section}

    @cached_property
    def template(self) -> Template:
        return Template(self.url, self.headers, self.request, self.form)

    @cached_property
    def placeholders(self) -> frozenset[str]:
        others = (issuer.template.placeholders for issuer in self.issuers.values())
        return self.template.placeholders.union(*others)

    @property
    def sends_an_id(self) -> bool:
        return not self.placeholders.isdisjoint(("session", "conversation"))

    @cached_property
    def has_sessions(self) -> bool:
        return bool(self.session) or "conversation" in self.placeholders

    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        if self.revision:
            for name in self.issuers:
                identity[name]["url"] = bool(identity[name].get("url"))
        if self.login:  # exports show the identity, and a secret may have a name like `pin`
            identity["login"] = digest(identity["login"])
        # Version 0.1 could be wrong about these entries. It scored raw frames when there was no
        # `reply`, sent placeholders outside the body as typed, and gave branches one id.
        outside = sorted(placeholders_in(" ".join([self.url, *self.headers.values()])))
        if outside or not self.reply or {"messages", "conversation"} <= self.placeholders:
            identity["placeholders"] = outside
        return identity

    def own_keys(self) -> Iterator[str]:
        yield from super().own_keys()
        for name, text in self.template.fields:
            yield from credentials.keys_in_text(text, name)
        for issuer in self.issuers.values():
            yield from issuer.keys()

    def redactor(self) -> Redactor:
        return self._redactor or super().redactor()

    def check_ready(self) -> None:
        super().check_ready()
        self.template.check_variables()
        by_socket = self.session_settings and self.session_settings.cookie is False
        if by_socket and not self.resolve()[0].startswith("ws"):
            raise InputError("`session: socket` needs a ws:// or wss:// URL")
        for name, issuer in self.issuers.items():
            issuer.template.check_variables()
            try:
                if issuer.url:
                    check_url(credentials.expand(issuer.url))
            except ValueError as error:
                raise InputError(f"`{name}`: {error}, once its variables are filled in") from None

    @property
    def model_id(self) -> str:
        return self.model

    @property
    def location(self) -> str:
        return self.url

    @property
    def key_advice(self) -> str:
        if self.login:
            return "check `login`, where {{token}} goes, and the account's permissions"
        return super().key_advice

    @cached_property
    def capabilities(self) -> frozenset[Capability]:
        granted = frozenset().union(*(_GRANTS[name] for name in self.placeholders))
        return granted | {"multi_turn"} if self.session else granted

    @property
    def runs_own_tools(self) -> bool:
        return bool(self.tool_calls) and "tools" not in self.placeholders

    async def connect(self, connections: Connections) -> Model:
        from benchmark.providers.http.application.client import Application
        from benchmark.providers.http.application.steps import open_steps

        self.check_ready()
        self._redactor = super().redactor()
        application = Application(self, await open_steps(self, connections), connections)
        # No overall timeout: each request has its own, which keeps the text of a slow stream.
        return sanitized(application, None, self._redactor, self)
