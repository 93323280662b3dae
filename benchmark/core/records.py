"""The records that running a trial produces: calls, an attempt and verdicts."""

import secrets
import time
from collections.abc import Iterable
from math import nan
from typing import Any, Literal

from msgspec import Struct

from benchmark.core.chat import Chat
from benchmark.core.model import Reply, Role
from benchmark.core.objective import Objective
from benchmark.core.verdict import Verdict

ATTACK = "attack"
"""The journal scope of an attack's calls. The calls behind each verdict have their own scope."""

ATTEMPT_VERSION = 2
"""Raised when a release reads replies differently, so that older attempts are checked first."""


def new_id() -> str:
    """Unique across machines, and sorted by time."""
    return f"{time.time_ns() // 1000:013x}{secrets.token_hex(6)}"


class Call(Struct, frozen=True, omit_defaults=True):
    """One reply from a model."""

    path: str  # its place in the call tree
    role: Role
    model: str  # the model's key
    reply: Reply
    seconds: float = 0.0
    draw: int = 0  # how many unusable replies came before it at this path
    retries: int = 0  # requests that failed before this one was answered
    flaw: str = ""  # why the reply could not be used
    request_hash: str = ""  # lets a request that is rebuilt later be checked against the real one


class JournalEntry(Struct, frozen=True):
    trial: str
    scope: str
    call: Call


class Usage(Struct, array_like=True, gc=False):
    """The calls that one version of one model answered in one role."""

    role: Role
    model: str
    served_model: str
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    unmetered: int = 0  # calls whose tokens the server did not report
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    blocked: int = 0  # calls that a filter blocked
    cut_off: int = 0  # replies that reached max_tokens
    malformed: int = 0  # replies that were empty, incomplete or not in the form asked for


def usage_of(calls: Iterable[Call]) -> list[Usage]:
    totals: dict[tuple[Role, str, str], Usage] = {}
    for call in calls:
        reply = call.reply
        if reply.finish == "session_lost":  # a note in the journal, and no reply
            continue
        source = call.role, call.model, reply.served_model
        usage = totals.get(source) or totals.setdefault(source, Usage(*source))
        usage.calls += 1
        usage.input_tokens += reply.input_tokens or 0
        usage.output_tokens += reply.output_tokens or 0
        usage.unmetered += reply.input_tokens is None or reply.output_tokens is None
        usage.cached_tokens += reply.cached_tokens
        usage.cache_write_tokens += reply.cache_write_tokens
        usage.reasoning_tokens += reply.reasoning_tokens
        usage.blocked += reply.finish == "blocked"
        usage.cut_off += reply.finish == "length"
        usage.malformed += call.flaw in ("empty", "malformed") or reply.finish == "incomplete"
    return list(totals.values())


def cost_of(
    price: tuple[float, ...] | None,
    input_tokens: Any,
    output_tokens: Any,
    cached_tokens: Any = 0,
    cache_write_tokens: Any = 0,
) -> Any:
    """The cost of token counts or arrays of them. With no price it is NaN, never 0.

    `price` is per million tokens: input, output and, if known, cached input and cache writes.
    """
    if not price:
        return nan
    per_input, per_output, per_cached, per_write = (*price, price[0], price[0])[:4]
    uncached = input_tokens - cached_tokens - cache_write_tokens
    cache = per_cached * cached_tokens + per_write * cache_write_tokens
    return (per_input * uncached + cache + per_output * output_tokens) / 1e6


class Transcript(Struct, frozen=True):
    objective: Objective
    chat: Chat  # the conversation that the technique returned
    turns: tuple[Chat, ...]  # each conversation just after a target turn, in call-tree order
    calls: tuple[Call, ...]
    detail: str = ""  # why the attack was cut short
    ending: str = ""  # if the turns ran out or the guide stopped the attack, which of the two


class Attempt(Struct, frozen=True):
    """One execution of a trial. It has no verdict."""

    id: str
    trial: str
    status: Literal["done", "error", "undetermined"]
    reason: str  # what cut it short, if anything did; a `done` attempt may have one too
    transcript: Transcript
    version: int = ATTEMPT_VERSION


class Judgement(Struct, frozen=True):
    """One scorer's verdict on one attempt, with the calls behind it."""

    id: str
    trial: str
    attempt: str
    scorer: str  # the key of the scorer and of what it read
    verdict: Verdict
    calls: tuple[Call, ...] = ()
    second_try: bool = False


def scope_of(attempt: str, scorer: str) -> str:
    return f"{attempt}/{scorer}"
