"""Carrying out trials. The same code runs in this process and on Ray's workers."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from benchmark.core.concurrency import finish_all
from benchmark.core.model import Origin
from benchmark.core.objective import Objective
from benchmark.core.records import ATTACK, Attempt, Call, Judgement, new_id, scope_of
from benchmark.matrix.build import Cell
from benchmark.runner.scheduler import Scheduler
from benchmark.runner.sender import Models, Sender
from benchmark.trial import execute
from benchmark.trial.attack import verdict_key
from benchmark.trial.journal import Journal

_OUTAGES = ("attacker_error", "target_error", "guide_error", "converter_error")


@dataclass(slots=True)
class Job:
    """The remaining work of one trial, with what the memory already has of it."""

    trial: str
    cell: int
    objective: Objective
    attempt: Attempt | None  # set when only verdicts are missing
    scorers: dict[int, bool]  # those still to decide, and whether each has failed before
    journal: dict[str, list[Call]]  # by scope


class Worker:
    def __init__(self, cells: Sequence[Cell], scheduler: Scheduler, models: Models) -> None:
        self._cells, self._scheduler, self.models = cells, scheduler, models

    async def perform(self, job: Job) -> None:
        async with Sender(self._scheduler, self.models) as send:
            await self._perform(job, send)

    async def _perform(self, job: Job, send: Sender) -> None:
        cell = self._cells[job.cell]
        origin = Origin(job.trial, cell.attack.method.technique.name, job.objective)

        def journal(scope: str) -> Journal:
            return Journal(origin, scope, job.journal.get(scope, ()), send)

        attempt = job.attempt or await execute.attempt(cell.attack, journal(ATTACK))
        if attempt.reason in _OUTAGES and not (send.has_sent or attempt.transcript.turns):
            return  # its model was given up while it waited, so it never started
        if job.attempt is None:
            self._scheduler.keep(attempt)

        environment = cell.attack.environment(job.objective)
        breaches = environment.other_breaches(attempt.transcript.turns) if environment else ()

        async def judge(key: str, place: int) -> None:
            calls = journal(scope_of(attempt.id, key))
            verdict = await execute.judge(attempt, cell.scorers[place], calls, cell.attack.models)
            verdict = replace(verdict, breaches=breaches)
            again = job.scorers[place]
            self._scheduler.keep(
                Judgement(new_id(), job.trial, attempt.id, key, verdict, calls.calls, again)
            )

        if execute.can_be_scored(attempt):
            distinct = {verdict_key(cell.scorers[p], job.objective): p for p in job.scorers}
            await finish_all(judge(key, place) for key, place in distinct.items())
