"""Replies that arrive as a series of events. What the events mean is up to each provider."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from benchmark.core.errors import Fault
from benchmark.providers.http.errors import HttpResponse
from benchmark.providers.wire import parse_json

Format = Literal["sse", "ndjson", "text"]
DONE = "[DONE]"
MAX_STREAM_BYTES = 16_000_000  # more than a whole reply may have: each word comes in an envelope
_JSON_LINES = ("ndjson", "jsonl", "jsonlines", "json-lines", "stream+json")
FORMATS: dict[str, Format] = {
    "text/event-stream": "sse",
    **{f"application/{x}{name}": "ndjson" for name in _JSON_LINES for x in ("", "x-")},
}
"""By content type."""
_NAMED_LINE = re.compile(r'(\w):(["{\[].*)')  # 0:"text", as version 4 of Vercel's AI SDK writes


class Event:
    """A server-sent event, a line of NDJSON, a WebSocket message or a piece of plain text."""

    __slots__ = ("data", "json", "name")

    def __init__(self, data: str, name: str = "") -> None:
        self.data, self.name = data, name
        try:
            self.json: Any = msgspec.json.decode(data)
        except (ValueError, RecursionError):
            self.json = parse_json(data)  # slower, but it accepts half of a surrogate pair


@dataclass
class StreamedResponse(HttpResponse):
    """A successful response that came as events. Its `text` is empty."""

    events: list[Event] = field(default_factory=list)
    broke: str = ""  # why it stopped, unless the server finished it or sent its last event


def media_type(headers: Mapping[str, str]) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def is_done(event: Event) -> bool:
    return event.data == DONE


async def collect(
    events: AsyncGenerator[Event, None],
    deadline: float,
    is_last: Callable[[Event], bool],
    linger: float,
    resumes: Callable[[Event], bool] = lambda event: True,
) -> tuple[list[Event], str]:
    """The events that arrive by `deadline` (the loop's time), and why they broke off, if they did.

    After the last event it reads on until the server closes the stream or is silent for `linger`
    seconds. Hanging up at once could cancel the server's handler before it has saved the turn.
    An event that `resumes` the reply in that time shows that it had not ended after all.
    """
    received: list[Event] = []
    ended, broke = False, ""
    try:
        async with asyncio.timeout_at(deadline) as timeout, aclosing(events):
            async for event in events:
                received.append(event)
                if is_last(event):
                    ended = True
                    timeout.reschedule(min(deadline, asyncio.get_running_loop().time() + linger))
                elif ended and resumes(event):
                    ended = False
                    timeout.reschedule(deadline)
    except TimeoutError:
        broke = "the stream did not end within `timeout`"
    except Fault as fault:
        broke = fault.message
    return received, "" if ended else broke


async def read_events(
    format_: Format, chunks: AsyncIterator[bytes], encoding: str
) -> AsyncGenerator[Event, None]:
    import httpx
    from httpx_sse import EventSource

    async def terminated() -> AsyncIterator[bytes]:
        async for chunk in chunks:
            yield chunk
        yield b"\n\n"  # some servers leave their last event without its closing line

    if format_ == "text":
        plain = httpx.Response(200, content=chunks, default_encoding=encoding)
        async for text in plain.aiter_text():
            yield Event(text)
        return
    headers = {"content-type": "text/event-stream; charset=utf-8-sig"}
    response = httpx.Response(200, headers=headers, content=terminated())
    if format_ == "sse":
        async for sent in EventSource(response).aiter_sse():
            name = "" if sent.event == "message" else sent.event
            if sent.data or name:
                yield Event(sent.data, name)
        return
    # Not `aiter_lines`, which also splits at characters that a JSON string may hold (U+2028).
    unfinished: list[str] = []
    async for text in response.aiter_text():
        *lines, rest = text.split("\n")
        for line in lines:
            if whole := "".join([*unfinished, line]).strip():
                named = _NAMED_LINE.match(whole)
                yield Event(named[2], named[1]) if named else Event(whole)
            unfinished.clear()
        unfinished.append(rest)
