"""A WebSocket that stays open between turns, and answers pings while the attacker thinks."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import replace
from typing import Any

import aiohttp
import httpx
import yarl
from httpx_aiohttp import AiohttpTransport

from benchmark.core.errors import Fault
from benchmark.providers.http.application.events import StreamReader
from benchmark.providers.http.errors import HttpResponse
from benchmark.providers.http.streams import MAX_STREAM_BYTES, Event, StreamedResponse, collect
from benchmark.providers.http.transport import BROKEN, as_fault, parse_url, seconds_to_connect
from benchmark.providers.sanitize import MAX_REPLY_BYTES, too_large

_SECONDS_AFTER_NAMED_END, _SECONDS_AFTER_USUAL_END = 0.05, 0.5
_SECONDS_FOR_GREETING, _SECONDS_AFTER_FIRST_REPLY = 1.0, 2.0
_NORMAL_CLOSES = (0, 1000, 1005)  # 0 and 1005 stand for a close that gave no code
_UNAUTHORISED_CLOSES = (1008, 3000, 4001, 4401)
_OUT_OF_TURN = (
    "the application wrote between turns, so replies cannot be matched to prompts; set "
    "`stream.end` to a reply's very last event, or set `stream.pick` or `stream.greeting: true`"
)


class Socket:
    _socket: aiohttp.ClientWebSocketResponse

    def __init__(self, timeout: float, replies: StreamReader) -> None:
        self._timeout, self._replies = timeout, replies
        self._inbox: asyncio.Queue[Event | Fault | None] = asyncio.Queue()
        self._size = 0  # of what has come since the last turn was sent
        self._reader: asyncio.Task[None] | None = None
        self.handshake = HttpResponse(0, {}, "")
        self.between_turns: list[Event] = []  # such as a greeting, which may hold the session id
        self.was_unauthorised = False
        trace = aiohttp.TraceConfig()
        trace.on_request_end.append(self._on_response)
        trace.on_request_redirect.append(self._on_response)
        self._client = aiohttp.ClientSession(
            trace_configs=[trace], cookie_jar=aiohttp.DummyCookieJar()
        )

    async def _on_response(self, _client: object, _context: object, event: Any) -> None:
        response = event.response
        self.handshake = HttpResponse(response.status, httpx.Headers(response.raw_headers), "")
        if response.status != 101:  # raising here also keeps aiohttp from following a redirect
            response.close()
            raise ConnectionRefusedError

    async def open(self, transport: AiohttpTransport, url: str, headers: Mapping[str, str]) -> bool:
        """Whether the server agreed. If it did not, its answer is in `handshake`."""
        try:
            async with asyncio.timeout(seconds_to_connect(self._timeout)):
                self._socket = await self._client.ws_connect(
                    yarl.URL(str(parse_url(url)), encoded=True),
                    headers={"user-agent": "attacker-bench", **headers},
                    ssl=transport.ssl_context,
                    proxy=_url_of(transport.proxy) if transport.proxy else None,
                    max_msg_size=MAX_REPLY_BYTES,
                    timeout=aiohttp.ClientWSTimeout(ws_close=1),
                )
        except BROKEN as error:
            if self.handshake.status not in (0, 101):
                return False
            timed_out = isinstance(error, TimeoutError)
            fault = (
                Fault("unreachable", "cannot connect: timed out") if timed_out else as_fault(error)
            )
            raise replace(fault, maybe_billed=False, not_delivered=True) from None
        self._reader = asyncio.create_task(self._read())
        return True

    @property
    def is_open(self) -> bool:
        return self._reader is not None and not self._reader.done()

    async def close(self) -> None:
        try:
            if self._reader:
                self._reader.cancel()
                await self._socket.close()
        finally:
            await self._client.close()

    async def _read(self) -> None:
        while True:
            message = await self._socket.receive()
            if message.type not in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                break
            self._size += len(message.data) + 16  # so that empty messages count too
            if self._size > MAX_STREAM_BYTES:
                return self._inbox.put_nowait(too_large())
            try:
                text = message.data if isinstance(message.data, str) else message.data.decode()
            except UnicodeDecodeError:
                return self._inbox.put_nowait(Fault("rejected", "a message is not UTF-8 text"))
            self._inbox.put_nowait(Event(text))
        code = message.data if message.type is aiohttp.WSMsgType.CLOSE else 1006
        self.was_unauthorised = code in _UNAUTHORISED_CLOSES
        broke = Fault("transient", f"the WebSocket closed with the code {code}")
        return self._inbox.put_nowait(None if code in _NORMAL_CLOSES else broke)

    async def _events(self) -> AsyncGenerator[Event, None]:
        while isinstance(item := await self._inbox.get(), Event):
            yield item
        self._inbox.put_nowait(item)  # it stays closed for the next reader too
        if item:
            raise item

    async def receive(
        self, is_last: Callable[[Event], bool], seconds: float | None = None
    ) -> tuple[list[Event], str]:
        deadline = asyncio.get_running_loop().time() + (seconds or self._timeout)
        linger = _SECONDS_AFTER_NAMED_END if self._replies.knows_end else _SECONDS_AFTER_USUAL_END
        return await collect(self._events(), deadline, is_last, linger, self._replies.has_text)

    async def exchange(self, message: bytes) -> StreamedResponse:
        unasked = [self._inbox.get_nowait() for _ in range(self._inbox.qsize())]
        if any(isinstance(event, Event) and self._replies.has_text(event) for event in unasked):
            raise Fault("fatal", _OUT_OF_TURN, not_delivered=True)
        self.between_turns += [event for event in unasked if isinstance(event, Event)]
        if not self.is_open:
            raise Fault("transient", "the WebSocket closed before the turn", not_delivered=True)
        self._size = 0
        try:
            await self._socket.send_str(message.decode())
        except BROKEN as error:
            raise as_fault(error) from None
        events, broke = await self.receive(self._replies.is_last)
        if broke and self.is_open:
            broke += "; if the reply was whole, name its last event in `stream.end`"
        return StreamedResponse(200, self.handshake.headers, "", events, broke)

    async def expect_silence(self) -> None:
        """Stop if more text comes: the reply was then only a receipt, an echo or a greeting."""
        has_text = self._replies.has_text
        events, _ = await self.receive(has_text, _SECONDS_AFTER_FIRST_REPLY)
        if any(map(has_text, events)):
            raise Fault("fatal", _OUT_OF_TURN, maybe_billed=True)
        self.between_turns += events


def _url_of(proxy: httpx.Proxy) -> yarl.URL:
    user, password = proxy.auth or (None, None)
    return yarl.URL(str(proxy.url)).with_user(user).with_password(password)


class Greetings:
    """Reads past what a server says on connecting, which would pass for its first reply.

    The first socket listens for a moment to learn whether this server greets.
    """

    def __init__(self, reader: StreamReader, greets: bool | None) -> None:
        self._reader, self._greets, self._lock = reader, greets, asyncio.Lock()
        self._is_last = reader.is_last  # of a greeting

    async def skip(self, socket: Socket) -> None:
        async with self._lock:
            if self._greets is None:
                return await self._listen(socket)
        if self._greets:
            socket.between_turns, broke = await socket.receive(self._is_last)
            if broke:
                raise Fault("transient", f"no greeting came: {broke}", not_delivered=True)
        return None

    async def _listen(self, socket: Socket) -> None:
        heard, has_text = socket.between_turns, self._reader.has_text
        for _ in range(30):  # for as long as a slow greeting goes on
            events, broke = await socket.receive(self._reader.is_last, _SECONDS_FOR_GREETING)
            heard += events
            if not (broke and any(map(has_text, events))):
                break
        if not socket.is_open:
            return
        ends = any(map(self._reader.is_last, heard))
        self._greets = ends or any(map(has_text, heard))
        self._is_last = self._reader.is_last if ends else has_text
