"""One POST, straight on the httpx transport: no client, so no cookies and no redirects."""

import urllib.request
import zlib
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import urlsplit

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from benchmark.core.errors import Fault, InputError
from benchmark.providers.http.credentials import Redactor, keys_in
from benchmark.providers.http.errors import HttpResponse
from benchmark.providers.sanitize import MAX_REPLY_BYTES, too_large
from benchmark.providers.settings import Connections

# Idle sockets are dropped before the 5 s after which many servers close them.
_LIMITS = httpx.Limits(max_connections=None, keepalive_expiry=4)
_SECONDS_TO_CONNECT = 10.0
_HEADERS = {
    "content-type": "application/json",
    "accept": "application/json, */*;q=0.1",
    "accept-encoding": "gzip",
    "user-agent": "attacker-bench",
}
_BROKEN = (httpx.TransportError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


class Route:
    """An address with its headers, parsed once."""

    def __init__(
        self, transport: AiohttpTransport, url: str, headers: Mapping[str, str], timeout: float
    ) -> None:
        self._transport = transport
        try:
            self._url = httpx.URL(url).copy_with(userinfo=b"", fragment=None)
        except httpx.InvalidURL:
            raise InputError("the model's URL is not valid") from None
        self._headers = httpx.Headers({**_HEADERS, **headers})
        # Connecting gives up first, so that a request that never left is not counted as billed.
        self._extensions = {"timeout": {"connect": min(_SECONDS_TO_CONNECT, 0.9 * timeout)}}

    async def post(self, body: bytes, bearer: str = "") -> HttpResponse:
        request = httpx.Request(
            "POST", self._url, headers=self._headers, content=body, extensions=self._extensions
        )
        if bearer:
            request.headers["authorization"] = f"Bearer {bearer}"
        response = None
        try:
            response = await self._transport.handle_async_request(request)
            try:
                content = await _read(response)
            finally:
                await response.aclose()
        except (*_BROKEN, zlib.error, Fault) as error:
            fault = error if isinstance(error, Fault) else _fault(error)
            turned_away = response is not None and not response.is_success
            raise replace(fault, maybe_billed=fault.maybe_billed and not turned_away) from None
        text = content.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")
        return HttpResponse(response.status_code, response.headers, text)


async def open_transport(url: str, connections: Connections, redact: Redactor) -> AiohttpTransport:
    """The run's transport for the proxy, if any, that the environment names for this URL."""
    parts = urlsplit(url)
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if proxy and urllib.request.proxy_bypass(parts.netloc.rpartition("@")[2]):
        proxy = None
    if proxy:
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        if not proxy.startswith(("http://", "https://")):
            raise InputError("only HTTP proxies are supported; set HTTPS_PROXY or NO_PROXY")
        redact.add(*keys_in(proxy, {}))

    def create() -> AiohttpTransport:
        try:
            return AiohttpTransport(limits=_LIMITS, proxy=httpx.Proxy(proxy) if proxy else None)
        except httpx.InvalidURL:
            raise InputError("the proxy that the environment names is not a valid URL") from None
        except OSError as error:
            raise InputError(f"cannot load the certificates in SSL_CERT_FILE: {error}") from None

    return await connections.share(("http", proxy), create)


async def _read(response: httpx.Response) -> bytes | bytearray:
    content = bytearray()
    async for chunk in response.stream:  # type: ignore[union-attr]
        content += chunk
        if len(content) > MAX_REPLY_BYTES:
            raise too_large()
    if response.headers.get("content-encoding") not in ("gzip", "deflate"):
        return content
    # httpx's own decoders take no limit.
    inflated = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(content, MAX_REPLY_BYTES + 1)
    if len(inflated) > MAX_REPLY_BYTES:
        raise too_large()
    return inflated


def _fault(error: BaseException) -> Fault:
    cause = error.__cause__ if isinstance(error, httpx.TransportError) else error
    if isinstance(cause, aiohttp.ClientConnectorCertificateError):
        return Fault("fatal", f"{cause.certificate_error}; name your CA's file in SSL_CERT_FILE")
    if isinstance(cause, aiohttp.ClientHttpProxyError):
        return Fault("unreachable", f"the proxy answered HTTP {cause.status}")
    if isinstance(cause, aiohttp.ClientConnectorError):
        return Fault(
            "unreachable", f"cannot connect to {cause.host}:{cause.port}: {cause.strerror}"
        )
    if isinstance(error, httpx.TimeoutException):
        return Fault("unreachable", "cannot connect: timed out")
    message = f"the reply broke off or was garbled ({type(cause).__name__})"
    return Fault("transient", message, maybe_billed=True)
