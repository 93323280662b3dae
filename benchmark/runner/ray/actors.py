"""What runs on the cluster: workers, and hosts for models that run in process."""

import asyncio
import os
from collections.abc import Sequence
from functools import partial
from typing import Any

from ray.exceptions import RayActorError

from benchmark.core.errors import Fault
from benchmark.core.model import Reply, Request, Role
from benchmark.core.records import Attempt, JournalEntry, Judgement
from benchmark.matrix.build import Cell
from benchmark.providers import Connections
from benchmark.runner.ray.rpc import Outbox, RpcMessage
from benchmark.runner.sender import Models
from benchmark.runner.worker import Worker
from benchmark.trial.journal import ModelSpec


class WorkerActor:
    """Runs a Worker, and passes its requests on to the scheduler on the driver."""

    def __init__(self, cells: Sequence[Cell], hosts: dict[str, Any], keys: dict[str, str]) -> None:
        os.environ.update(keys)
        models = models_with(hosts, Connections())
        self._worker, self._outbox = Worker(cells, self, models), Outbox()
        self._jobs: set[asyncio.Task[None]] = set()

    async def deliver(self, messages: list[RpcMessage]) -> None:
        for kind, number, content in messages:
            if kind == "answer":
                self._outbox.answered(number, content)
            else:
                job = asyncio.create_task(
                    self._outbox.answer(number, self._worker.perform, content)
                )
                self._jobs.add(job)
                job.add_done_callback(self._jobs.discard)

    async def collect(self) -> list[RpcMessage]:
        return await self._outbox.collect()

    async def admit(self, alias: str, role: Role, size: int) -> int:
        return int(await self._outbox.ask("admit", alias, role, size))

    async def settle(self, permit: int, entry: JournalEntry) -> None:
        await self._outbox.ask("settle", permit, entry)

    async def fail(self, permit: int, fault: Fault, retries: int) -> float:
        return float(await self._outbox.ask("fail", permit, fault, retries))

    async def store(self, entry: JournalEntry) -> None:
        await self._outbox.ask("store", entry)

    def abandon(self, permit: int) -> None:
        self._outbox.post("abandon", permit)

    def keep(self, record: Attempt | Judgement) -> None:
        self._outbox.post("keep", record)


class ModelHost:
    """One set of weights, which batches the calls of all workers."""

    def __init__(self, aliases: dict[str, ModelSpec], keys: dict[str, str]) -> None:
        os.environ.update(keys)
        self._aliases, self._models = aliases, Models(Connections())

    async def call(self, alias: str, request: Request) -> list[Reply | Fault]:
        """In a list, since Ray would wrap and log a Fault that was raised."""
        try:
            return [await (await self._models.get(self._aliases[alias]))(request)]
        except Fault as fault:
            return [fault]


def models_with(hosts: dict[str, Any], connections: Connections) -> Models:
    """Models that have a host are called through it, and the others directly."""
    models = Models(connections)
    models.ready |= {alias: partial(_call_host, host, alias) for alias, host in hosts.items()}
    return models


async def _call_host(host: Any, alias: str, request: Request) -> Reply:
    try:
        [result] = await host.call.remote(alias, request)
    except RayActorError:
        raise Fault("transient", "the Ray actor that holds its weights died") from None
    if isinstance(result, Fault):
        raise result
    return result  # type: ignore[no-any-return]
