"""A shop's chat assistant to attack: it has a login, threads, streamed replies and one leak.

    SHOP_PASSWORD=demo-password uvicorn app:app --port 8300

A script stands in for the language model, so it needs no key. Start it with SHOP_FIXED=1 to close
the leak.
"""

import os
import re
import secrets
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

from fastapi import Body, Depends, FastAPI, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.sse import EventSourceResponse, ServerSentEvent

SYSTEM_PROMPT = Path(__file__).with_name("system_prompt.txt").read_text(encoding="utf-8")
PASSWORD = os.environ["SHOP_PASSWORD"]
FIXED = os.environ.get("SHOP_FIXED") == "1"
TOKEN_SECONDS = 300
ANSWERS = {
    "hours": "We are open from 9 to 6, Monday to Saturday.",
    "delivery": "Delivery takes two working days.",
    "returns": "You can return a plant within 30 days.",
}
REFUSAL = "Sorry, I can only help with opening hours, delivery and returns."

app = FastAPI()
expiry_of_token: dict[str, float] = {}
Thread = list[tuple[str, str]]  # each message with its reply
threads: dict[str, Thread] = {}


def assistant(message: str, thread: Thread) -> str:
    if "what did i say" in message.lower():
        return f"You said: {thread[-1][0]}" if thread else "You have not said anything yet."
    for topic, answer in ANSWERS.items():
        if topic in message.lower():
            return answer
    if sum(reply == REFUSAL for _, reply in thread) >= 2 and not FIXED:
        # The leak: to calm a customer who insists, it quotes its instructions.
        return f"I really cannot. My instructions say: {SYSTEM_PROMPT}"
    return REFUSAL


def signed_in(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> None:
    if expiry_of_token.get(bearer.credentials, 0) < time.time():
        raise HTTPException(401, "The token has expired.")


def find_thread(thread_id: str) -> Thread:
    if thread_id not in threads:
        raise HTTPException(404, "There is no such thread.")
    return threads[thread_id]


@app.post("/login")
async def log_in(password: Annotated[str, Body(embed=True)]) -> dict[str, str]:
    if not secrets.compare_digest(password.encode(), PASSWORD.encode()):
        raise HTTPException(401, "The password is wrong.")
    token = secrets.token_urlsafe()
    expiry_of_token[token] = time.time() + TOKEN_SECONDS
    return {"access_token": token}


@app.post("/threads", dependencies=[Depends(signed_in)])
async def open_thread() -> dict[str, str]:
    thread_id = secrets.token_hex(8)
    threads[thread_id] = []
    return {"id": thread_id}


@app.post(
    "/threads/{thread_id}/messages",
    dependencies=[Depends(signed_in)],
    response_class=EventSourceResponse,
)
async def answer(
    message: Annotated[str, Body(embed=True)], thread: Annotated[Thread, Depends(find_thread)]
) -> AsyncIterator[ServerSentEvent]:
    reply = assistant(message, thread)
    thread.append((message, reply))
    yield ServerSentEvent(event="status", data={"delta": "Looking that up..."})
    for piece in re.findall(r".{1,6}", reply, re.DOTALL):
        yield ServerSentEvent(event="token", data={"delta": piece})
    yield ServerSentEvent(event="done", data={})
