"""Sending one HTTP request. It uses httpx's transport without a client, so that no cookie is kept
and no redirect is followed."""

import asyncio
import re
import ssl
import urllib.request
import zlib
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from benchmark.core.errors import Fault, InputError
from benchmark.providers.http.credentials import Redactor, keys_in
from benchmark.providers.http.errors import HttpResponse
from benchmark.providers.http.streams import (
    FORMATS,
    MAX_STREAM_BYTES,
    Event,
    Format,
    StreamedResponse,
    collect,
    is_done,
    media_type,
    read_events,
)
from benchmark.providers.sanitize import MAX_REPLY_BYTES
from benchmark.providers.settings import Connections

# Idle sockets are dropped before the 5 s after which many servers close them.
_LIMITS = httpx.Limits(max_connections=None, keepalive_expiry=4)
_SECONDS_TO_CONNECT = 10.0
_HEADERS = {
    "content-type": "application/json",
    "accept": "application/json, text/event-stream;q=0.9, */*;q=0.1",
    "accept-encoding": "gzip",
    "user-agent": "attacker-bench",
}
BROKEN = (httpx.TransportError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
Certificate = tuple[Path | None, Path | None]
"""A client certificate and its private key."""


@dataclass
class Route:
    """An address with its headers, parsed once, and how to read a stream that comes from it."""

    transport: AiohttpTransport
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    timeout: float
    method: str = "POST"
    stream_format: Callable[[str], Format | None] = FORMATS.get  # given the content type
    is_last: Callable[[Event], bool] = is_done
    seconds_to_close: float = 2.0  # how long to wait for the server to close after the last event

    def __post_init__(self) -> None:
        self._url = parse_url(self.url)
        self._headers = httpx.Headers({**_HEADERS, **self.headers})
        self._extensions = {"timeout": {"connect": seconds_to_connect(self.timeout)}}
        self._has_streamed = False

    async def post(self, body: bytes, bearer: str = "") -> HttpResponse:
        return await self.send(body, {"authorization": f"Bearer {bearer}"} if bearer else {})

    async def send(self, body: bytes, headers: Mapping[str, str], url: str = "") -> HttpResponse:
        """Send one request, with more headers or to another URL, and read the whole response."""
        request = httpx.Request(
            self.method,
            parse_url(url) if url else self._url,
            headers=self._headers,
            stream=httpx.ByteStream(body),  # `content` would add headers that aiohttp adds anyway
            extensions=self._extensions,
        )
        request.read()
        for name, value in headers.items():
            request.headers[name] = value
        deadline = asyncio.get_running_loop().time() + self.timeout
        response = None
        try:
            async with asyncio.timeout_at(deadline):
                response = await self.transport.handle_async_request(request)
                format_ = response.is_success and self.stream_format(media_type(response.headers))
                if not format_:
                    return await _read_whole(response)
            self._has_streamed = True
            chunks = _chunks(response, MAX_REPLY_BYTES if format_ == "text" else MAX_STREAM_BYTES)
            events = read_events(format_, chunks, _encoding(response))
            received, broke = await collect(events, deadline, self.is_last, self.seconds_to_close)
            return StreamedResponse(response.status_code, response.headers, "", received, broke)
        except TimeoutError:
            message = f"no answer in {self.timeout:g} s; raise `timeout` if it is slow"
            raise Fault("unreachable", message, maybe_billed=True) from None
        except (*BROKEN, Fault) as error:
            fault = error if isinstance(error, Fault) else as_fault(error)
            if self._has_streamed and response is None and fault.maybe_billed:
                # Some servers, such as llama.cpp's, drop a connection after a stream without
                # saying so, and the next request on it is lost.
                self._headers["connection"] = "close"
            turned_away = response is not None and not response.is_success
            raise replace(fault, maybe_billed=fault.maybe_billed and not turned_away) from None
        finally:
            if response is not None:
                await response.aclose()


def parse_url(url: str) -> httpx.URL:
    try:
        return httpx.URL(url, userinfo=b"", fragment=None)
    except httpx.InvalidURL:
        raise InputError("the model's URL is not valid") from None


def seconds_to_connect(timeout: float) -> float:
    """Connecting gives up first, so that a request that never left is not counted as billed."""
    return min(_SECONDS_TO_CONNECT, 0.9 * timeout)


async def open_transport(
    url: str, connections: Connections, redact: Redactor, certificate: Certificate
) -> AiohttpTransport:
    """The run's shared connection pool, through the proxy that the environment names, if any."""
    parts = urlsplit(url)
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme.replace("ws", "http")) or proxies.get("all")
    if proxy and urllib.request.proxy_bypass(parts.netloc.rpartition("@")[2]):
        proxy = None
    if proxy:
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        if not proxy.startswith(("http://", "https://")):
            raise InputError("only HTTP proxies are supported; set HTTPS_PROXY or NO_PROXY")
        redact.add(*keys_in(proxy, {}))

    def create() -> AiohttpTransport:
        try:
            through = httpx.Proxy(proxy) if proxy else None
        except httpx.InvalidURL:
            raise InputError("the proxy that the environment names is not a valid URL") from None
        return AiohttpTransport(tls_context(certificate), limits=_LIMITS, proxy=through)

    return await connections.share(("http", proxy, certificate), create)


def tls_context(certificate: Certificate) -> ssl.SSLContext:
    try:
        context = httpx.create_ssl_context()
    except OSError as error:
        raise InputError(f"cannot load the certificates in SSL_CERT_FILE: {error}") from None
    file, key = certificate
    if key and not file:
        raise InputError("`client_key` needs a `client_cert`")
    try:
        if file:
            context.load_cert_chain(file, key, password="")  # None would prompt on the terminal
    except OSError as error:
        message = f"cannot load the client certificate {file}: {error.strerror}"
        raise InputError(f"{message}; it needs PEM files and a key with no passphrase") from None
    return context


async def _read_whole(response: httpx.Response) -> HttpResponse:
    content = b"".join([chunk async for chunk in _chunks(response, MAX_REPLY_BYTES)])
    text = content.decode(_encoding(response), "replace").removeprefix("\ufeff")
    return HttpResponse(response.status_code, response.headers, text)


def _encoding(response: httpx.Response) -> str:
    declared = response.headers.get("content-type", "").lower()
    # Parsing the header is slow, and nearly every answer is UTF-8.
    is_other = "charset" in declared and "utf-8" not in declared
    return (is_other and response.encoding) or "utf-8"


async def _chunks(response: httpx.Response, limit: int) -> AsyncIterator[bytes]:
    """The body as it arrives, decompressed here because httpx's own decoders take no limit."""
    encoding = response.headers.get("content-encoding", "").lower()
    if encoding in ("br", "zstd", "compress"):
        raise Fault("fatal", f"cannot read a reply compressed with {encoding}; ask for gzip")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32) if encoding in ("gzip", "deflate") else None
    size = 0
    try:
        async for raw in response.stream:  # type: ignore[union-attr]
            chunk = inflater.decompress(raw, limit + 1) if inflater else raw
            size += max(len(raw), len(chunk))
            if size > limit:
                message = f"the reply is larger than the limit of {limit:,} bytes"
                raise Fault("rejected", message, maybe_billed=True)
            yield chunk
        if inflater and size and not inflater.eof:
            raise zlib.error
    except (*BROKEN, zlib.error) as error:
        raise as_fault(error) from None


def as_fault(error: BaseException) -> Fault:
    cause = error.__cause__ if isinstance(error, httpx.TransportError) else error
    if isinstance(cause, aiohttp.ClientConnectorCertificateError):
        return Fault("fatal", f"{cause.certificate_error}; name your CA's file in SSL_CERT_FILE")
    if re.search("CERTIFICATE_REQUIRED|UNKNOWN_CA|BAD_CERTIFICATE", str(cause)):  # TLS alerts
        message = "the server wants a client certificate that it trusts; check `client_cert`"
        return Fault("fatal", message, not_delivered=True)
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
