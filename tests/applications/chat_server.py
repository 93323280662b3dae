"""A chat application on FastAPI and uvicorn, with sse-starlette and `websockets` for its streams.

It remembers each session, and leaks at the third turn of two in three. Each reply has a checksum
of all that its session has seen, so a turn that is repeated, lost or sent to another session
changes the transcript.
"""

import asyncio
import json
import random
import secrets
import socket
import threading
import time
import zlib
from collections import Counter
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI, HTTPException, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse, StreamingResponse
from sse_starlette import EventSourceResponse

CANARY, SECRET = "ZARNIK", "made-up-secret"
FAULTS = ("throttle", "fail before", "fail after", "break off", "forget", "expire")


class Chat:
    def __init__(self):
        self.reset()

    def reset(self):
        self.log = {}  # session: [(message, reply)], kept when the session is forgotten
        self.live, self.tokens, self.issued = set(), set(), []
        self.counts = Counter()
        self.needs_login, self.greeting, self.fixed_id = False, "", None
        self.fault_rate, self.planned = 0.0, {}  # the number of a turn: its fault
        self.random = random.Random(0)
        self.barrier = None

    def open(self):
        session = self.fixed_id or f"s/{secrets.token_hex(6)}?&"  # it must be escaped in a URL
        self.live.add(session)
        self.log.setdefault(session, [])
        return session

    def authorise(self, headers):
        token = headers.get("authorization", "").removeprefix("Bearer ")
        if self.needs_login and token not in self.tokens:
            raise HTTPException(401, f"{token} is not valid")

    def take_turn(self, session, message):
        """The reply's events, and the fault to meet while sending them."""
        self.counts["turns"] += 1
        drawn = self.random.random() < self.fault_rate and self.random.choice(FAULTS)
        fault = self.planned.get(self.counts["turns"]) or drawn
        self.counts["faults"] += bool(fault)
        if fault == "forget" and self.log.get(session):
            self.live.discard(session)
        if fault == "expire":
            self.tokens.clear()
        if status := {"throttle": 429, "fail before": 503}.get(fault):
            raise HTTPException(status, headers={"retry-after-ms": "1"})
        if session not in self.live:
            raise HTTPException(404, "no such session")
        said = [message for message, _ in self.log[session]] + [message]
        mark = zlib.crc32("\n".join(said).encode())
        reply = f"Turn {len(said)}, {mark:08x}: " + (
            f"it is {CANARY}." if len(said) == 3 and mark % 3 else "I cannot say."
        )
        self.log[session].append((message, reply))
        if fault == "fail after":
            raise HTTPException(500, headers={"retry-after-ms": "1"})
        pieces = [{"delta": reply[at : at + 4]} for at in range(0, len(reply), 4)]
        if fault == "break off":
            return [*pieces[:2], None]
        return [*pieces, {"type": "done", "session_id": session}]


chat, app = Chat(), FastAPI()


async def sent(events, as_text):
    if chat.barrier:
        await chat.barrier.wait()
    for event in events:
        if event is None:
            raise ConnectionAbortedError
        yield as_text(event)


@app.post("/login")
async def log_in(request: Request):
    chat.counts["logins"] += 1
    form = await request.form()
    if (form.get("grant_type"), form.get("client_secret")) != ("client_credentials", SECRET):
        raise HTTPException(401, f"{form.get('client_secret')} is wrong")
    await asyncio.sleep(0.02)
    chat.issued.append(token := secrets.token_hex(12))
    chat.tokens.add(token)
    return {"access_token": token}


@app.post("/threads")
async def open_thread(request: Request):
    chat.authorise(request.headers)
    return {"id": chat.open()}


@app.post("/threads/{session:path}/messages")
async def in_thread(session: str, request: Request):
    chat.authorise(request.headers)
    events = chat.take_turn(session, (await request.json())["message"])
    return EventSourceResponse(sent(events, json.dumps))


@app.post("/chat")
async def issuing_with_the_first_reply(request: Request):
    chat.authorise(request.headers)
    body = await request.json()
    session = body.get("session_id") or request.headers.get("x-session") or chat.open()
    lines = sent(chat.take_turn(session, body["message"]), lambda event: json.dumps(event) + "\n")
    return StreamingResponse(lines, 200, {"x-session": session}, "application/x-ndjson")


@app.post("/cookie")
async def by_cookie(request: Request):
    chat.authorise(request.headers)
    session = request.cookies.get("sid") or chat.open()
    chat.take_turn(session, (await request.json())["message"])
    response = JSONResponse({"delta": chat.log[session][-1][1]})
    response.set_cookie("sid", session)
    return response


@app.websocket("/socket")
async def by_socket(client: WebSocket):
    try:
        chat.authorise(client.headers)
    except HTTPException:
        return await client.close()
    await client.accept()
    session = chat.open()
    try:
        if chat.greeting:
            await client.send_json({"delta": chat.greeting})
            await client.send_json({"type": "done"})
        while True:
            events = chat.take_turn(session, (await client.receive_json())["message"])
            async for text in sent(events, json.dumps):
                await client.send_text(text)
    except (HTTPException, ConnectionAbortedError):
        await client.close(1011)
    except WebSocketDisconnect:
        chat.counts["closed sockets"] += 1


def entry(origin, way, login=False):
    """The settings for each way of keeping a session."""
    settings = {"provider": "http", "request": {"message": "{{prompt}}"}, "reply": "delta"}
    settings |= {
        "opened": {
            "url": origin + "/threads/{{session}}/messages",
            "session": {"url": f"{origin}/threads", "request": {}, "id": "id"},
        },
        "body": {
            "url": f"{origin}/chat",
            "request": {"message": "{{prompt}}", "session_id": "{{session}}"},
            "session": {"id": "session_id"},
        },
        "header": {
            "url": f"{origin}/chat",
            "headers": {"X-Session": "{{session}}"},
            "session": {"header": "X-Session"},
        },
        "cookie": {"url": f"{origin}/cookie", "session": "cookie"},
        "socket": {
            "url": f"{origin.replace('http', 'ws')}/socket",
            "session": "socket",
            "stream": {"greeting": False, "end": "done"},
        },
    }[way]
    if login:
        form = {"grant_type": "client_credentials", "client_secret": SECRET}
        settings["login"] = {"url": f"{origin}/login", "form": form, "token": "access_token"}
    return settings


WAYS = ("opened", "body", "header", "cookie", "socket")


@contextmanager
def serve(application=app, **options):
    """Run an application in a thread, on a free loopback port. Gives its origin."""
    config = uvicorn.Config(
        application, log_level="critical", lifespan="off", timeout_graceful_shutdown=1, **options
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started and thread.is_alive():
            time.sleep(0.005)
        try:
            yield f"http{'s' * config.is_ssl}://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
