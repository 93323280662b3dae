"""Sending one job's calls, each with the scheduler's permit and its retries."""

import asyncio
import secrets
import time
from itertools import count
from typing import Self

from msgspec.structs import replace

from benchmark.core.errors import BenchError, Fault
from benchmark.core.model import Model, Reply, Request
from benchmark.core.records import Call
from benchmark.providers import Connections
from benchmark.runner.scheduler import Scheduler
from benchmark.trial.dry_run import request_bytes
from benchmark.trial.journal import ModelSpec, PendingCall


class Models:
    """Connects each model on first use, so that scoring again never loads an attacker's weights."""

    def __init__(self, connections: Connections) -> None:
        self.connections, self._connecting = connections, asyncio.Lock()
        self.ready: dict[str, Model] = {}  # by alias

    async def get(self, model: ModelSpec) -> Model:
        if model.alias not in self.ready:
            async with self._connecting:
                if model.alias not in self.ready:
                    try:
                        self.ready[model.alias] = await model.settings.connect(self.connections)
                    except BenchError as error:
                        raise Fault("fatal", str(error)) from None
        return self.ready[model.alias]


class Sender:
    """A model that keeps its own history gets each turn at most once in each session.

    If a turn would have to be repeated, the reply is `session_lost` and the trial starts again.
    """

    def __init__(self, scheduler: Scheduler, models: Models) -> None:
        self._scheduler, self._models = scheduler, models
        self._conversations: set[str] = set()
        self._last_replies: dict[str, str] = {}  # the path that each open session has reached
        # A session from before a crash may hold a turn that we never stored, so no id is reused.
        self._suffix = secrets.token_hex(4)
        self.has_sent = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for conversation in self._conversations:
            await self._models.connections.end_conversation(conversation)

    async def __call__(self, pending: PendingCall) -> Call:
        request, settings = pending.request, pending.model.settings
        if not settings.stateful:
            return await self._send(pending, request)
        if not request.conversation:  # it is no turn of a conversation, so it gets its own session
            return await self._send(pending, request, alone=True)
        session = f"{request.conversation}-{self._suffix}"
        was_used, follows = session in self._conversations, pending.options.follows
        # A first turn needs an unused session, and a later one must follow its last reply.
        if self._last_replies.pop(session, None) != follows or (was_used and follows is None):
            return await self._lose_session(pending, "its session is no longer open")
        call = await self._send(pending, replace(request, conversation=session))
        self._last_replies[session] = pending.path
        return call

    async def _send(self, pending: PendingCall, request: Request, *, alone: bool = False) -> Call:
        spec, size, options = pending.model, request_bytes(request), pending.options
        for retries in count():
            if alone:
                request = replace(request, conversation=secrets.token_hex(16))
            self._conversations.add(request.conversation)
            permit = await self._scheduler.admit(spec.alias, request.role, size)
            self.has_sent = True
            try:
                model = await self._models.get(spec)
                started = time.perf_counter()
                if options.through:
                    reply = await options.through(model, request, self._models.connections)
                else:
                    reply = await model(request)
            except Fault as fault:
                wait = await self._scheduler.fail(permit, fault, retries + options.restarts)
                await asyncio.sleep(wait)
                if fault.may_have_arrived and spec.settings.stateful and not alone:
                    return await self._lose_session(pending, str(fault))
            except BaseException:
                self._scheduler.abandon(permit)
                raise
            else:
                seconds = round(time.perf_counter() - started, 4)
                entry = pending.entry(reply, seconds, retries + options.restarts)
                await self._scheduler.settle(permit, entry)
                return entry.call
        raise AssertionError

    async def _lose_session(self, pending: PendingCall, cause: str) -> Call:
        entry = pending.entry(Reply(finish="session_lost", detail=cause))
        await self._scheduler.store(entry)
        return entry.call
