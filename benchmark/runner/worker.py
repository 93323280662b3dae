"""Carrying out trials. The same code runs in this process and on Ray's workers."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

from benchmark.core.branches import finish_all
from benchmark.core.errors import BenchError, Fault
from benchmark.core.model import Model, Origin
from benchmark.core.objective import Objective
from benchmark.core.records import ATTACK, Attempt, Call, Judgement, new_id, scope_of
from benchmark.matrix.build import Cell
from benchmark.providers import Connections
from benchmark.runner.desk import Desk
from benchmark.trial import execute
from benchmark.trial.attack import verdict_key
from benchmark.trial.journal import Journal, Order, Participant
from benchmark.trial.rehearsal import request_bytes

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

    async def get(self, model: Participant) -> Model:
        if model.alias not in self.ready:
            async with self._connecting:
                if model.alias not in self.ready:
                    try:
                        self.ready[model.alias] = await model.settings.connect(self._connections)
                    except BenchError as error:
                        raise Fault("fatal", str(error)) from None
        return self.ready[model.alias]


class Worker:
    def __init__(self, cells: Sequence[Cell], desk: Desk, models: Models) -> None:
        self._cells, self._desk, self._models = cells, desk, models

    async def perform(self, job: Job) -> None:
        cell = self._cells[job.cell]
        origin = Origin(job.trial, cell.attack.method.technique.name, job.objective)

        admitted: list[int] = []

        def journal(scope: str) -> Journal:
            return Journal(origin, scope, job.journal.get(scope, ()), partial(self._buy, admitted))

        attempt = job.attempt or await execute.attempt(cell.attack, journal(ATTACK))
        if attempt.reason in _OUTAGES and not admitted:
            return  # its model was given up while it waited, so it never started
        if job.attempt is None:
            self._desk.keep(attempt)

        async def judge(key: str, place: int) -> None:
            calls = journal(scope_of(attempt.id, key))
            verdict = await execute.judge(attempt, cell.scorers[place], calls, cell.attack.models)
            again = job.scorers[place]
            self._desk.keep(
                Judgement(new_id(), job.trial, attempt.id, key, verdict, calls.calls, again)
            )

        if attempt.status == "done":
            distinct = {verdict_key(cell.scorers[p], job.objective): p for p in job.scorers}
            await finish_all(judge(key, place) for key, place in distinct.items())

    async def _buy(self, admitted: list[int], order: Order) -> Call:
        alias, size = order.model.alias, request_bytes(order.request)
        for retries in count():
            ticket = await self._desk.admit(alias, order.request.role, size)
            admitted.append(ticket)
            try:
                model = await self._models.get(order.model)
                started = time.perf_counter()
                reply = await model(order.request)
            except Fault as fault:
                await asyncio.sleep(await self._desk.fail(ticket, fault, retries))
            except BaseException:
                self._desk.abandon(ticket)
                raise
            else:
                entry = order.entry(reply, round(time.perf_counter() - started, 4), retries)
                await self._desk.settle(ticket, entry)
                return entry.call
        raise AssertionError
