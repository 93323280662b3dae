"""Azure OpenAI and Azure AI Content Safety, with a key or with Microsoft Entra."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Self
from urllib.parse import quote, urlsplit

from pydantic import Field, model_validator

from benchmark.core.errors import Fault
from benchmark.core.model import Capability, Reply, Request, Service
from benchmark.providers.http.credentials import Redactor
from benchmark.providers.http.endpoint import Signer
from benchmark.providers.http.errors import HttpResponse
from benchmark.providers.http.openai import ChatCompletions
from benchmark.providers.http.vendor import body_of, join, service_reply
from benchmark.providers.settings import Connections, require_extra
from benchmark.providers.threads import in_thread
from benchmark.providers.wire import Json

_SCOPE = "https://cognitiveservices.azure.com/.default"
_RENEW_SECONDS_EARLY = 120


class AzureSettings(ChatCompletions):
    """Azure OpenAI and Azure AI Content Safety, with a key or Microsoft Entra."""

    TRANSPORT = ChatCompletions.TRANSPORT | {"entra"}

    model: str = Field("", description="The deployment's name. Content Safety needs none.")
    api_version: str | None = Field(None, description="For the dated API. Without it, v1 is used.")
    entra: bool = Field(False, description="Sign in with DefaultAzureCredential, not a key.")

    @model_validator(mode="after")
    def _one_kind_of_credential(self) -> Self:
        if self.entra and self.api_key_env:
            raise ValueError("give `api_key_env` or `entra: true`, not both")
        return self

    @property
    def model_id(self) -> str:
        return self.model or "content-safety"

    @property
    def capabilities(self) -> frozenset[Capability]:
        return (super().capabilities if self.model else frozenset()) | {"content_safety"}

    @property
    def key_variable(self) -> str | None:
        return self.api_key_env

    @property
    def key_advice(self) -> str:
        if self.entra:
            return "check that the signed-in identity has a role on this resource"
        return super().key_advice + ("" if self.api_key_env else ", or set `entra: true`")

    def _usual_cap_field(self) -> str:
        # A deployment's name does not tell a reasoning model, but older versions lack the new name.
        old = self.api_version and self.api_version < "2024-09"
        return "max_tokens" if old else "max_completion_tokens"

    def urls(self, location: str) -> dict[Service, str]:
        url = urlsplit(location)
        path = url.path.rstrip("/").removesuffix("/v1").removesuffix("/openai")
        root = url._replace(path=path).geturl()
        chat = join(root, "/openai/v1/chat/completions")
        if self.api_version:
            path = f"/openai/deployments/{quote(self.model, safe='')}/chat/completions"
            chat = join(root, path, f"api-version={quote(self.api_version, safe='')}")
        safety = join(root, "/contentsafety/text:analyze", "api-version=2024-09-01")
        return {"chat": chat, "content_safety": safety}

    def key_headers(self, key: str, service: Service) -> dict[str, str]:
        return {"api-key" if service == "chat" else "ocp-apim-subscription-key": key} if key else {}

    def write(self, request: Request) -> Json:
        if request.service == "content_safety":
            return {"text": request.messages[-1].content, "outputType": "EightSeverityLevels"}
        return super().write(request)

    def read(self, response: HttpResponse, request: Request) -> Reply:
        if request.service == "content_safety":
            return service_reply(body_of(response), "categoriesAnalysis")
        return super().read(response, request)

    def check_ready(self) -> None:
        super().check_ready()
        if self.entra:
            require_extra("azure", "azure.identity")

    async def sign_in(self, connections: Connections, redact: Redactor) -> Signer | None:
        return _Entra(connections, redact) if self.entra else None


class _Entra:
    """Adds a token to each request, and renews it before it expires or when it stops working."""

    def __init__(self, connections: Connections, redact: Redactor) -> None:
        from azure.identity import DefaultAzureCredential

        self._credential = connections.enter_context(DefaultAzureCredential())
        self._redact = redact
        self._lock = asyncio.Lock()
        self._token = self._accepted = ""
        self._renew_at = 0.0

    async def __call__(
        self, post: Callable[[bytes, str], Awaitable[HttpResponse]], body: bytes
    ) -> HttpResponse:
        async with self._lock:
            if time.time() >= self._renew_at:
                await self._renew()
        token = self._token
        response = await post(body, token)
        if response.status != 401:
            self._accepted = token
        elif token == self._accepted:
            self._renew_at = 0.0
            raise Fault("transient", "HTTP 401: the Entra token is no longer accepted")
        return response

    async def _renew(self) -> None:
        from azure.core.exceptions import AzureError

        try:
            issued = await in_thread(lambda: self._credential.get_token(_SCOPE))
        except AzureError as error:
            message = f"no Entra token: {error}; run `az login` or set AZURE_CLIENT_ID"
            raise Fault("transient" if self._token else "fatal", message) from None
        self._redact.add(issued.token)
        if issued.token == self._accepted:
            self._accepted = ""  # the same token again: another 401 is final
        self._token, self._renew_at = issued.token, issued.expires_on - _RENEW_SECONDS_EARLY
