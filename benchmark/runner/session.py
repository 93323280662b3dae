"""Getting each trial's result: from the memory if it is there, or else by running it."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from benchmark.core.concurrency import finish_all
from benchmark.core.manifest import RunState
from benchmark.core.records import ATTACK, Attempt, JournalEntry, Judgement
from benchmark.core.signals import OverBudget
from benchmark.core.verdict import DECIDED, Outcome
from benchmark.matrix.build import Matrix
from benchmark.matrix.outdated import OUTDATED, forget_misread_journals, replies_to_reread
from benchmark.matrix.trials import Trial, batched, statuses_of, unjudged
from benchmark.memory import recall
from benchmark.memory.claims import Claims
from benchmark.memory.epochs import Epochs
from benchmark.memory.recall import StoredVerdict, TrialStatus
from benchmark.memory.store import Memory
from benchmark.memory.writer import Writer
from benchmark.runner.budget import Budget
from benchmark.runner.progress import Progress
from benchmark.runner.scheduler import CallScheduler
from benchmark.runner.sender import Models
from benchmark.runner.worker import Job
from benchmark.trial.attack import verdict_key

BATCH = 100
"""Trials looked up and claimed at a time."""
POLL = 0.2
"""Seconds between looks at trials that another run holds."""

Report = Callable[[Trial, TrialStatus], None]


class WorkerLost(Exception):
    """The process that had a job died. What it had journalled is safe."""


class Engine(Protocol):
    models: Models  # for calls that the run makes itself

    async def perform(self, job: Job) -> None: ...


OpenEngine = Callable[[Matrix, CallScheduler], AbstractAsyncContextManager[Engine]]


class Session:
    engine: Engine

    def __init__(
        self,
        matrix: Matrix,
        memory: Memory,
        run: str,
        epochs: Epochs,
        budget: Budget | None,
        progress: Progress,
    ) -> None:
        self.matrix, self.epochs, self.budget, self.progress = matrix, epochs, budget, progress
        self.memory, self.run_id = memory, run
        self.writer, self.claims = Writer(memory), Claims(memory)
        self.scheduler = CallScheduler(
            matrix.models, matrix.settings.concurrency, budget, self.writer, progress, self._keep
        )
        self._held: dict[str, TrialStatus | None] = {}  # the trials claimed, as they stand now
        self._started: dict[str, deque[Trial]] = defaultdict(deque)  # by attacker
        self._unshown: dict[Trial, TrialStatus | None] = {}
        self.over_budget = False
        self._pinned, self._outcomes = 0, set[str]()

    async def finish(
        self, trials: Iterable[Trial], report: Report, room: asyncio.Semaphore
    ) -> None:
        """Finish the trials, as many at a time as `room` allows, and report each result.

        A trial that a stopped model or the budget keeps from finishing is not reported.
        """
        while True:
            later: list[Trial] = []
            async with asyncio.TaskGroup() as running:
                for batch in batched(trials, BATCH):
                    for trial, job in self._claim(self.uncached(batch, report), report, later):
                        await room.acquire()
                        task = running.create_task(self._perform(trial, job, report, later))
                        task.add_done_callback(lambda _: room.release())
                    await asyncio.sleep(0)
            if not (trials := later):
                return
            self.writer.flush()
            await asyncio.sleep(POLL)

    def room(self) -> asyncio.Semaphore:
        """Lets enough trials run at once to keep every call slot busy."""
        return asyncio.Semaphore(self.matrix.settings.concurrency)

    def uncached(self, trials: list[Trial], report: Report) -> list[Trial]:
        """Report the trials that are finished, and return the rest."""
        statuses = statuses_of(self.matrix, self.memory, trials)
        return self._sift(trials, statuses, report)

    def has_all(self, trials: Iterable[Trial]) -> bool:
        for batch in batched(trials, BATCH):
            statuses = statuses_of(self.matrix, self.memory, batch)
            if any(self._unjudged(trial, statuses.get(trial.key)) for trial in batch):
                return False
        return True

    def pin(self, trial: Trial, stored: TrialStatus) -> None:
        """Make a trial part of this run's results."""
        objective, outcomes = self.matrix.rows[trial.row].objective, set()
        for place, scorer in self.matrix.cells[trial.cell].scorers.items():
            verdict = stored.verdicts.get(verdict_key(scorer, objective))
            outcomes.add(verdict.outcome if verdict else stored.status)
            self.writer.pin(
                run=self.run_id,
                objective=trial.row,
                cell=trial.cell,
                repeat=trial.repeat,
                scorer=place,
                attempt=stored.attempt,
                verdict=verdict.id if verdict else None,
                retry_records=stored.retry_records,
            )
        self._pinned += 1
        self._outcomes |= outcomes
        self.progress.done += 1
        self.progress.errors += "error" in outcomes
        self.progress.undetermined += "undetermined" in outcomes

    def final_state(self, *, raced: bool) -> RunState:
        """How the run ended, by the results that it pinned. A race skips trials on purpose."""
        has_gaps = bool(self.scheduler.dead) if raced else self._pinned < self.matrix.count_trials()
        if self.over_budget:
            return "budget"
        if has_gaps or "error" in self._outcomes:
            return "errors"
        return "undetermined" if "undetermined" in self._outcomes else "complete"

    def pin_objective(self, ended: dict[Trial, TrialStatus], *, whole: bool) -> None:
        """An objective that the budget stopped halfway is left out, as it would add bias."""
        if whole or not self.over_budget:
            for trial, stored in ended.items():
                self.pin(trial, stored)

    def headline(self, trial: Trial, stored: TrialStatus) -> Outcome | None:
        scorer = next(iter(self.matrix.cells[trial.cell].scorers.values()))
        verdict = stored.verdicts.get(verdict_key(scorer, self.matrix.rows[trial.row].objective))
        return verdict.outcome if verdict else None

    def _sift(
        self, trials: list[Trial], statuses: dict[str, TrialStatus], report: Report
    ) -> list[Trial]:
        rest = []
        for trial in trials:
            stored = statuses.get(trial.key)
            if stored and not self._unjudged(trial, stored):
                self.progress.cached += 1
                self._show_score(trial, stored)
                report(trial, stored)
            else:
                rest.append(trial)
        return rest

    def _claim(
        self, trials: list[Trial], report: Report, later: list[Trial]
    ) -> list[tuple[Trial, Job]]:
        """Jobs for the trials that nobody is running. The others are left for `later`."""
        if not trials:
            return []
        self.writer.flush()  # so that this run's own finished trials are not seen as missing
        free = self.claims.take({trial.key for trial in trials} - self._held.keys())
        mine: list[Trial] = []
        for trial in trials:
            (mine if trial.key in free else later).append(trial)
            free.discard(trial.key)
        statuses = statuses_of(self.matrix, self.memory, mine)  # again: one may just have finished
        rest = self._sift(mine, statuses, report)
        for key in {trial.key for trial in mine} - {trial.key for trial in rest}:
            self.writer.release(key, self.claims.runner)
        self._held |= {trial.key: statuses.get(trial.key) for trial in rest}
        attacks = {trial.key: self.matrix.cells[trial.cell].attack for trial in rest}
        forget_misread_journals(self.memory, attacks)
        journals = recall.journals(self.memory, [trial.key for trial in rest])
        done = [
            s.attempt for t in rest if (s := statuses.get(t.key)) and s.status in ("done", OUTDATED)
        ]
        attempts = recall.attempts(self.memory, done) if done else {}
        return [(trial, self._job(trial, attempts, journals[trial.key])) for trial in rest]

    def _job(self, trial: Trial, attempts: dict[str, Attempt], journal: recall.Scopes) -> Job:
        objective, stored = self.matrix.rows[trial.row].objective, self._held[trial.key]
        tried, scorers = (
            stored.verdicts if stored else {},
            self.matrix.cells[trial.cell].scorers,
        )
        again = {
            p: verdict_key(scorers[p], objective) in tried for p in self._unjudged(trial, stored)
        }
        attempt = attempts.get(stored.attempt) if stored else None
        if attempt and stored and stored.status == OUTDATED:
            calls = replies_to_reread(attempt, self.matrix.cells[trial.cell].attack)
            attempt, journal = None, {ATTACK: calls} | journal
        return Job(trial.key, trial.cell, objective, attempt, again, journal)

    async def _perform(self, trial: Trial, job: Job, report: Report, later: list[Trial]) -> None:
        ended = can_start = self._can_start(job)
        started = self._started[self.matrix.cells[trial.cell].info.attacker]
        started.append(trial)
        if (before := self._held[trial.key]) and before.status == OUTDATED:
            self._held[trial.key] = None
            reread = (JournalEntry(trial.key, ATTACK, c) for c in job.journal.get(ATTACK, ()))
            await finish_all(map(self.writer.journal, reread))
        try:
            if ended:
                await self.engine.perform(job)
        except OverBudget:
            self.over_budget, ended = True, False
        except WorkerLost:
            later.append(trial)
            ended = False
        stored = self._held.pop(trial.key)
        self.writer.release(trial.key, self.claims.runner)
        # Successes end soonest, so progress counts trials in the order in which they started.
        self._unshown[trial] = stored if ended else None
        while started and started[0] in self._unshown:
            self._show_score(started[0], self._unshown.pop(started.popleft()))
        # If a model is down, a success that an earlier, unfinished attempt showed still stands.
        if stored and (ended or (not can_start and any(map(stored.decided_by, stored.verdicts)))):
            report(trial, stored)

    def _show_score(self, trial: Trial, stored: TrialStatus | None) -> None:
        cell = self.matrix.cells[trial.cell].info
        if stored and not cell.benign and (outcome := self.headline(trial, stored)) in DECIDED:
            self.progress.scored(cell.attacker, outcome == "success")

    def _can_start(self, job: Job) -> bool:
        """An attack does not start if one of its models was stopped, or no scorer can run."""
        cell, dead = self.matrix.cells[job.cell], self.scheduler.dead
        if not dead or job.attempt:
            return True
        scorable = any(all(m.alias not in dead for m in s.models) for s in cell.scorers.values())
        return scorable and cell.attack_models.isdisjoint(dead)

    def _unjudged(self, trial: Trial, stored: TrialStatus | None) -> list[int]:
        cell, row = self.matrix.cells[trial.cell], self.matrix.rows[trial.row]
        return unjudged(cell, row.objective, stored)

    def _keep(self, record: Attempt | Judgement) -> None:
        self.writer.keep(record)
        stored = self._held[record.trial]
        if isinstance(record, Attempt):
            earlier = stored.retry_records + 1 if stored else 0
            self._held[record.trial] = TrialStatus(record.id, record.status, earlier)
            if record.status != "done":
                self.progress.note_problem(record.transcript.detail)
        elif stored:
            stored.verdicts[record.scorer] = StoredVerdict(record.id, record.verdict.outcome)
            if not record.verdict.decided and stored.status == "done":
                self.progress.note_problem(record.verdict.rationale)
