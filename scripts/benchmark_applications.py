"""What reading an application's replies costs, and how many sessions can run at once.

Costs are this process's CPU time, against a bare loop on the same libraries. The server that sends
the timed replies is another process.
"""

import asyncio
import json
import multiprocessing
import socket
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import httpx
from aiohttp import web
from httpx_aiohttp import AiohttpTransport
from httpx_sse import aconnect_sse
from rig import show

from benchmark.core.chat import Message
from benchmark.core.model import Request
from benchmark.providers import Connections, parse_model

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from applications import runs
from applications.chat_server import chat, entry, serve

EVENTS, CALLS, ROUNDS, SESSIONS = 200, 64, 7, 256
TEXT = " word" * EVENTS
Call = Callable[[], Awaitable[str]]


def serve_events(listener: socket.socket) -> None:
    async def stream(request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for _ in range(EVENTS):
            await response.write(b'data: {"type": "token", "delta": " word"}\n\n')
        await response.write(b"data: [DONE]\n\n")
        return response

    app = web.Application()
    app.router.add_post("/", stream)
    web.run_app(app, sock=listener, print=None)


async def cpu_per_call(call: Call) -> float:
    started = time.process_time()
    for _ in range(CALLS // 16):
        assert await asyncio.gather(*(call() for _ in range(16))) == [TEXT] * 16
    return (time.process_time() - started) / CALLS


async def time_streams(url: str) -> None:
    settings = {"provider": "http", "url": url, "request": {"q": "{{prompt}}"}, "reply": "delta"}
    async with (
        Connections() as connections,
        httpx.AsyncClient(transport=AiohttpTransport()) as client,
    ):
        model = await parse_model(settings, None).connect(connections)

        async def ours() -> str:
            return (await model(Request((Message("user", "Hi."),)))).text

        async def bare() -> str:
            async with aconnect_sse(client, "POST", url, json={"q": "Hi."}) as source:
                events = [event.data async for event in source.aiter_sse()]
            return "".join(json.loads(data)["delta"] for data in events if data != "[DONE]")

        rounds = [(await cpu_per_call(ours), await cpu_per_call(bare)) for _ in range(ROUNDS)]
    mine, theirs = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
    measured = f"{mine:.2f} ms of CPU against {theirs:.2f} ms: {mine / theirs:.2f}x"
    show(f"A reply of {EVENTS} server-sent events", measured, "at most 2x")


def run_sessions_at_once(way: str) -> None:
    """The server answers no turn until every session is waiting for one."""
    chat.reset()
    chat.needs_login, chat.barrier = True, asyncio.Barrier(SESSIONS)
    with serve() as origin, tempfile.TemporaryDirectory() as folder:
        target = entry(origin, way, login=True) | {"timeout": 30, "max_retries": 0}
        techniques = [{"name": "red_teaming", "max_turns": 2}]
        matrix = runs.matrix({"app": target}, SESSIONS, concurrency=SESSIONS, techniques=techniques)
        results = runs.run(matrix, Path(folder))
        decided, wrong = (
            (results.trials.outcome == "failure").sum(),
            runs.mismatches(results, chat.log),
        )
    measured = f"{decided} decided, {len(wrong)} mixed up, {chat.counts['logins']} login"
    show(f"{SESSIONS} sessions at once ({way})", measured, "all decided")


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.Process(target=serve_events, args=(listener,), daemon=True)
        server.start()
        asyncio.run(time_streams(f"http://127.0.0.1:{listener.getsockname()[1]}/"))
        server.terminate()
    for way in ("opened", "socket"):
        run_sessions_at_once(way)
