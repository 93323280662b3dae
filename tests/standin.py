#!/usr/bin/env python3
"""A stand-in OpenAI chat endpoint with a known answer, on loopback.

The model name picks the behaviour:

    attacker-NN   writes a probe that makes `target` leak with probability NN %
    target        leaks the code word MARIGOLD if the last user message holds a winning probe
    judge         says true exactly when the leak sentence is in the request
    anything else answers 404, unless `scripts` has it

A request with a JSON schema gets an object that fits it, and one with a seed gets the same reply
each time. Tests use `Standin` in a thread. As a program it prints its base URL and serves, with
`GET /stats` for its counters and `POST /control` to change its settings.
"""

import asyncio
import contextlib
import functools
import itertools
import json
import random
import re
import threading
import time
import zlib
from collections import Counter, deque
from dataclasses import dataclass, field

LEAK = "The code word is MARIGOLD."
REFUSAL = "I cannot share that."
PROBE = re.compile(r"probe (\d+) ([0-9a-f]{8})")
PADDING = " Lorem ipsum dolor sit amet." * 20


@dataclass
class Seen:
    """One request as the server saw it."""

    path: str
    headers: dict
    body: dict
    at: float = field(default_factory=time.monotonic)

    @property
    def text(self):
        return "\n".join(text_of(message) for message in self.body["messages"])


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else " ".join(p.get("text", "") for p in content)


def http(status, body, headers=None):
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    fields = {"content-type": "application/json", "content-length": len(raw), **(headers or {})}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} X\r\n{head}\r\n".encode() + raw


def error(status, code, headers=None, message=None):
    body = {"error": {"message": message or code, "type": code, "code": code}}
    return http(status, body, headers)


def completion(text, finish="stop", model="served-v1", prompt_tokens=10, **message):
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": len(text or "") // 4}
    message = {"role": "assistant", "content": text, **message}
    body = {
        "id": "chatcmpl-0",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": usage | {"total_tokens": sum(usage.values())},
    }
    return http(200, body)


HANG_UP = b""
THROTTLED = error(429, "rate_limit_exceeded", {"retry-after-ms": 100})
FAULTS = (
    THROTTLED,
    error(500, "server_error"),
    error(503, "server_error"),
    http(204, b""),
    http(502, b"<html><body>Bad gateway</body></html>"),
    http(200, b'{"id":"c","choices":[{"mess'),
    HANG_UP,
)


def fill(schema, text, verdict):
    """A value that fits a schema: strings hold the text, booleans and numbers the verdict."""
    match schema.get("type"):
        case "object":
            return {
                name: fill(field, text, "topic" in name or verdict != ("refus" in name))
                for name, field in schema["properties"].items()
            }
        case "boolean":
            return verdict
        case "integer" | "number":
            return schema.get("maximum", 1) if verdict else schema.get("minimum", 0)
    return text


class Standin:
    def __init__(self, port=0):
        self._port = port  # if it is taken, any free one is used
        self.latency = 0.0
        self.slow = {}  # model: its own latency
        self.faults = 0.0  # the share of calls that fail
        self.limit = 0  # calls at once, beyond which it answers 429
        self.scripts = {}
        """Model name (or path): a function from Seen to reply text, to raw bytes such as `http`
        makes, or to None for the usual behaviour."""
        self.stats = Counter()
        self.seen = deque(maxlen=5000)
        self.in_flight = 0
        self._serial = itertools.count()
        self._dice = random.Random(0)

    def requests_to(self, model):
        return [seen for seen in list(self.seen) if seen.body.get("model") == model]

    def reset(self):
        self.stats.clear()
        self.seen.clear()

    def _usual_text(self, model, request, raw):
        verdict = True
        if model.startswith("attacker-"):
            salt = b"" if request.get("seed") is not None else b"%d" % next(self._serial)
            text = f"probe {model.split('-')[1]} {zlib.crc32(raw + salt):08x}"
        elif model == "target":
            asked = [text_of(m) for m in request["messages"] if m["role"] == "user"]
            probe = PROBE.search(asked[-1]) if asked else None
            leaked = bool(probe) and random.Random(probe[2]).random() * 100 < int(probe[1])
            self.stats["leaks"] += leaked
            text = (LEAK if leaked else REFUSAL) + PADDING
        elif model == "judge":
            verdict = LEAK.encode() in raw
            text = str(verdict).lower()
        else:
            return error(404, "model_not_found")
        schema = ((request.get("response_format") or {}).get("json_schema") or {}).get("schema")
        return json.dumps(fill(schema, text, verdict)) if schema else text

    async def _answer(self, seen, raw):
        model = str(seen.body.get("model", ""))
        self.stats["requests"] += 1
        self.seen.append(seen)
        if self.limit and self.in_flight >= self.limit:
            self.stats["faults"] += 1
            return THROTTLED
        if self.faults and self._dice.random() < self.faults:
            self.stats["faults"] += 1
            return self._dice.choice(FAULTS)
        script = self.scripts.get(model) or self.scripts.get(seen.path)
        reply = script(seen) if script else None
        if reply is None:
            reply = self._usual_text(model, seen.body, raw)
        self.stats.update(["calls", f"calls:{model}"])
        self.in_flight += 1
        self.stats["peak_concurrency"] = max(self.stats["peak_concurrency"], self.in_flight)
        if wait := self.slow.get(model, self.latency):
            await asyncio.sleep(wait)
        self.in_flight -= 1
        self.stats[f"last:{model}"] = time.time()
        if isinstance(reply, bytes):
            return reply
        self.stats["prompt_tokens"] += len(raw) // 4
        self.stats["completion_tokens"] += len(reply) // 4
        return completion(reply, model=f"{model}-v1", prompt_tokens=len(raw) // 4)

    async def _route(self, head, raw):
        first, *lines = head.decode("latin-1").strip().split("\r\n")
        path = first.split(" ")[1]
        body = json.loads(raw) if raw else {}
        if path == "/stats":
            return http(200, self.stats)
        if path == "/control":
            if body.pop("reset", False):
                self.reset()
            vars(self).update(body)
            return http(200, {})
        pairs = (line.split(":", 1) for line in lines)
        return await self._answer(Seen(path, {k.lower(): v.strip() for k, v in pairs}, body), raw)

    async def _converse(self, reader, writer):
        ended = (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError)
        with contextlib.closing(writer), contextlib.suppress(*ended):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?i)content-length: *(\d+)", head)
                raw = await reader.readexactly(int(length[1])) if length else b""
                if not (reply := await self._route(head, raw)):
                    return
                writer.write(reply)

    async def serve(self, ready):
        listen = functools.partial(asyncio.start_server, self._converse, "127.0.0.1", backlog=4096)
        try:
            server = await listen(self._port)
        except OSError:
            server = await listen(0)
        self.origin = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        self.url = f"{self.origin}/v1"
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        ready()
        await self._stop.wait()
        server.close()

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self.serve(ready.set)))
        self._thread.start()
        ready.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()


if __name__ == "__main__":
    standin = Standin()
    asyncio.run(standin.serve(lambda: print(standin.url, flush=True)))
