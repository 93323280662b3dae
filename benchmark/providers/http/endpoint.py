"""What the providers that speak HTTP share."""

import re
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self
from urllib.parse import urlsplit

import msgspec
from pydantic import (
    AfterValidator,
    Field,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from benchmark.core.errors import Fault, InputError
from benchmark.core.model import Model, Reply, Request, Service
from benchmark.providers.http import credentials
from benchmark.providers.http.credentials import Redactor
from benchmark.providers.http.errors import ErrorInBody, HttpResponse, Sent, classify
from benchmark.providers.sanitize import sanitized
from benchmark.providers.settings import Connections, ModelSettings, folder_of
from benchmark.providers.wire import MISSHAPEN

PLACEHOLDER = re.compile(r'\{\{([^{}"]*)\}\}')


def _fit_for_http(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and re.fullmatch("[ -~]*", value)):
            raise ValueError("a header needs a plain name and one line of ASCII text")
    return headers


Headers = Annotated[dict[str, str], AfterValidator(_fit_for_http)]


class ServerSettings(ModelSettings):
    """A model behind a URL: its address, headers and credentials."""

    TRANSPORT = ModelSettings.TRANSPORT | {"api_key_env", "client_key"}
    SCHEMES: ClassVar[tuple[str, ...]] = ("http", "https")

    api_key_env: str | None = Field(None, description="The environment variable with the key.")
    headers: Headers = Field({}, description="Sent with each request. ${NAME} is filled in.")
    client_cert: str | None = Field(None, description="A PEM file with a client certificate.")
    client_key: str | None = Field(None, description="Its private key, if in a file of its own.")
    revision: str | None = Field(
        None,
        coerce_numbers_to_str=True,
        description="Your name for what is served. It stands for the address in cache keys.",
    )

    _folder: Path = Path()  # of the matrix, for a client certificate

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        if name is not None and (not name.isidentifier() or re.search(r"(?i)[a-z\d]{28}", name)):
            raise ValueError("give the name of an environment variable, not the key itself")
        return name

    @model_validator(mode="after")
    def _remember_folder(self, info: ValidationInfo) -> Self:
        if self.client_cert:
            self._folder = folder_of(info)
        return self

    @field_validator("base_url", "url", check_fields=False)
    @classmethod
    def _is_http(cls, template: str) -> str:
        if "${" not in template:
            check_url(template, cls.SCHEMES)
        return template

    @field_serializer("base_url", "url", check_fields=False)
    def _url_without_keys(self, template: str) -> str:
        return credentials.public_url(template)

    @field_serializer("headers")
    def _headers_without_keys(self, headers: dict[str, str]) -> dict[str, str]:
        return credentials.public_headers(headers)

    def identity(self) -> dict[str, Any]:
        unused = ("base_url", "url") if self.revision else ()
        return {k: v for k, v in super().identity().items() if v != {} and k not in unused}

    @property
    def address(self) -> str:
        return credentials.public_url(self.location).partition("?")[0].rstrip("/")

    @property
    @abstractmethod
    def location(self) -> str:
        """The URL as the user wrote it, which may hold a key."""

    @property
    def key_variable(self) -> str | None:
        return self.api_key_env

    @property
    def key_advice(self) -> str:
        if self.key_variable:
            return f"check the key in {self.key_variable} and its permissions"
        return "check the credentials, or name the key's variable in `api_key_env`"

    def own_keys(self) -> Iterator[str]:
        """The keys that the entry itself holds or names, besides `key_variable`."""
        return credentials.keys_in(self.location, self.headers)

    def check_ready(self) -> None:
        self.resolve()
        if self.client_cert or self.client_key:
            from benchmark.providers.http.transport import tls_context

            tls_context(self.certificate)

    @property
    def certificate(self) -> tuple[Path | None, Path | None]:
        names = self.client_cert, self.client_key
        file, key = (self._folder / Path(name).expanduser() if name else None for name in names)
        return file, key

    def redactor(self) -> Redactor:
        return Redactor([self.resolve()[2], *self.own_keys()])

    def resolve(self) -> tuple[str, dict[str, str], str]:
        """The URL, headers and key, with the environment filled in."""
        location = credentials.expand(self.location)
        try:
            check_url(location, self.SCHEMES)
        except ValueError as error:
            raise InputError(f"{error}, once its variables are filled in") from None
        headers = {name.lower(): credentials.expand(text) for name, text in self.headers.items()}
        if token := credentials.basic_token(urlsplit(location)):
            headers.setdefault("authorization", f"Basic {token}")
        key = credentials.from_environment(self.key_variable) if self.key_variable else ""
        return location, headers, key


class EndpointSettings(ServerSettings):
    """An API with one JSON request for each call. A subclass writes it and reads the reply."""

    @model_validator(mode="after")
    def _has_no_placeholder(self) -> Self:
        if found := PLACEHOLDER.search(" ".join([self.location, *self.headers.values()])):
            raise ValueError(
                f"{found[0]} would be sent as typed; only `provider: http` fills it in"
            )
        return self

    @abstractmethod
    def urls(self, location: str) -> dict[Service, str]:
        """Where each service's requests go."""

    def key_headers(self, key: str, service: Service) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def write(self, request: Request) -> object:
        """The request's JSON body."""

    @abstractmethod
    def read(self, response: HttpResponse, request: Request) -> Reply:
        """Read a 2xx answer. It may raise ErrorInBody, Fault or any of MISSHAPEN."""

    def read_failure(self, response: HttpResponse, request: Request, embedded: Any = None) -> Reply:
        sent = Sent(self.key_advice, self.max_tokens, request.schema is not None, request.messages)
        return classify(response, sent, embedded)

    async def sign_in(self, connections: Connections, redact: Redactor) -> "Signer | None":
        """For a provider whose tokens expire: what adds a fresh one to each request."""
        return None

    async def connect(self, connections: Connections) -> Model:
        from benchmark.providers.http.transport import Route, open_transport

        location, headers, key = self.resolve()
        redact = self.redactor()
        transport = await open_transport(location, connections, redact, self.certificate)
        routes = {
            service: Route(transport, url, self.key_headers(key, service) | headers, self.timeout)
            for service, url in self.urls(location).items()
        }
        signer = await self.sign_in(connections, redact)

        async def call(request: Request) -> Reply:
            if request.service not in routes:
                raise Fault("fatal", f"this model does not offer the service {request.service}")
            post, body = routes[request.service].post, msgspec.json.encode(self.write(request))
            response = await (signer(post, body) if signer else post(body))
            if not 200 <= response.status < 300:
                return self.read_failure(response, request)
            try:
                return self._read_success(response, request)
            except Fault as fault:
                raise replace(fault, maybe_billed=True) from None

        # A route has its own timeout, which keeps the text of a slow stream. A signer has none.
        return sanitized(call, 2 * self.timeout if signer else None, redact, self)

    def _read_success(self, response: HttpResponse, request: Request) -> Reply:
        try:
            return self.read(response, request)
        except ErrorInBody as error:
            return self.read_failure(response, request, error.args[0])
        except MISSHAPEN:
            raise misshapen(response) from None


def misshapen(response: HttpResponse) -> Fault:
    """The body is not quoted, since it may hold a model's text."""
    form = "is empty or is not JSON" if response.json is None else "has an unexpected form"
    return Fault("transient", f"HTTP {response.status}, but the reply {form}", maybe_billed=True)


Signer = Callable[[Callable[[bytes, str], Awaitable[HttpResponse]], bytes], Awaitable[HttpResponse]]


def check_url(text: str, schemes: tuple[str, ...] = ("http", "https")) -> None:
    try:
        url = urlsplit(text)
        valid = url.scheme in schemes and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"\s", PLACEHOLDER.sub("", text)):
        also = ", or ws(s)://" if "ws" in schemes else ""
        raise ValueError(f"the URL must be of the form http(s)://host[:port]/path{also}")
