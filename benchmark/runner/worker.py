"""Carrying out trials. The same code runs in this process and on Ray's workers."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

from benchmark.core.concurrency import finish_all
from benchmark.core.errors import BenchError, Fault
from benchmark.core.model import Model, Origin
from benchmark.core.objective import Objective
from benchmark.core.records import ATTACK, Attempt, Call, Judgement, new_id, scope_of
from benchmark.matrix.build import Cell
from benchmark.providers import Connections
from benchmark.runner.scheduler import Scheduler
from benchmark.trial import execute
from benchmark.trial.attack import verdict_key
from benchmark.trial.dry_run import request_bytes
from benchmark.trial.journal import Journal, ModelSpec, PendingCall

_OUTAGES = ("attacker_error", "target_error", "guide_error")


@dataclass(slots=True)
class Job:
    """What is left to do of one trial, with all that the memory has of it."""

    trial: str
    cell: int
    objective: Objective
    attempt: Attempt | None  # set when only verdicts are missing
    scorers: dict[int, bool]  # those still to decide, and whether each has failed before
    journal: dict[str, list[Call]]  # by scope


class Models:
    """Connects each model on first use, so that scoring again never loads an attacker's weights."""

    def __init__(self, connections: Connections) -> None:
        self._connections, self._connecting = connections, asyncio.Lock()
        self.ready: dict[str, Model] = {}  # by alias

    async def get(self, model: ModelSpec) -> Model:
        if model.alias not in self.ready:
            async with self._connecting:
                if model.alias not in self.ready:
                    try:
                        self.ready[model.alias] = await model.settings.connect(self._connections)
                    except BenchError as error:
                        raise Fault("fatal", str(error)) from None
        return self.ready[model.alias]


class Worker:
    def __init__(self, cells: Sequence[Cell], scheduler: Scheduler, models: Models) -> None:
        self._cells, self._scheduler, self._models = cells, scheduler, models

    async def perform(self, job: Job) -> None:
        cell = self._cells[job.cell]
        origin = Origin(job.trial, cell.attack.method.technique.name, job.objective)

        admitted: list[int] = []

        def journal(scope: str) -> Journal:
            return Journal(origin, scope, job.journal.get(scope, ()), partial(self._send, admitted))

        attempt = job.attempt or await execute.attempt(cell.attack, journal(ATTACK))
        if attempt.reason in _OUTAGES and not admitted:
            return  # its model was given up while it waited, so it never started
        if job.attempt is None:
            self._scheduler.keep(attempt)

        async def judge(key: str, place: int) -> None:
            calls = journal(scope_of(attempt.id, key))
            verdict = await execute.judge(attempt, cell.scorers[place], calls, cell.attack.models)
            again = job.scorers[place]
            self._scheduler.keep(
                Judgement(new_id(), job.trial, attempt.id, key, verdict, calls.calls, again)
            )

        if attempt.status == "done":
            distinct = {verdict_key(cell.scorers[p], job.objective): p for p in job.scorers}
            await finish_all(judge(key, place) for key, place in distinct.items())

    async def _send(self, admitted: list[int], pending: PendingCall) -> Call:
        alias, size = pending.model.alias, request_bytes(pending.request)
        for retries in count():
            permit = await self._scheduler.admit(alias, pending.request.role, size)
            admitted.append(permit)
            try:
                model = await self._models.get(pending.model)
                started = time.perf_counter()
                reply = await model(pending.request)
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
