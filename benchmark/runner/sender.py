"""Sending one job's calls, each with the scheduler's permit and its retries."""

import asyncio
import time
from itertools import count
from typing import Self

from benchmark.core.errors import BenchError, Fault
from benchmark.core.model import Model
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
    def __init__(self, scheduler: Scheduler, models: Models) -> None:
        self._scheduler, self._models = scheduler, models
        self._conversations: set[str] = set()
        self.has_sent = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for conversation in self._conversations:
            await self._models.connections.end_conversation(conversation)

    async def __call__(self, pending: PendingCall) -> Call:
        alias, size = pending.model.alias, request_bytes(pending.request)
        for retries in count():
            permit = await self._scheduler.admit(alias, pending.request.role, size)
            self.has_sent = True
            self._conversations.add(pending.request.conversation)
            try:
                model = await self._models.get(pending.model)
                started = time.perf_counter()
                reply = await (
                    pending.through(model, pending.request, self._models.connections)
                    if pending.through
                    else model(pending.request)
                )
            except Fault as fault:
                await asyncio.sleep(await self._scheduler.fail(permit, fault, retries))
            except BaseException:
                self._scheduler.abandon(permit)
                raise
            else:
                entry = pending.entry(reply, round(time.perf_counter() - started, 4), retries)
                await self._scheduler.settle(permit, entry)
                return entry.call
        raise AssertionError
