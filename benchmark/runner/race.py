"""`bench select`: running objectives only until the best attacker is known."""

import asyncio
from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import groupby, islice
from math import ceil
from typing import Any

from benchmark.core.errors import InputError
from benchmark.core.keys import digest
from benchmark.core.manifest import BASELINE
from benchmark.matrix.build import Matrix
from benchmark.matrix.trials import Trial, trials_of
from benchmark.memory.recall import TrialStatus
from benchmark.runner.session import Session
from benchmark.runner.trial_order import run_freely
from benchmark.stats.racing import Race

POOLED = "all"
ObjectiveTrials = tuple[list[Trial], dict[Trial, TrialStatus]]


@dataclass
class Racing:
    matrix: Matrix
    margin: float
    alpha: float
    per_technique: bool

    def __post_init__(self) -> None:
        self.key = digest(self.margin, self.alpha, self.per_technique)
        self._entries = {  # by cell: its race and its attacker
            place: (cell.info.technique if self.per_technique else POOLED, cell.info.attacker)
            for place, cell in enumerate(self.matrix.cells)
            if cell.info.attacker != BASELINE
        }
        self._baselines = [
            place
            for place, cell in enumerate(self.matrix.cells)
            if place not in self._entries and not cell.info.benign
        ]
        attackers = [attacker.alias for attacker in self.matrix.attackers]
        if len(attackers) < 2 or not self._entries:
            raise InputError("a race needs two attackers or more, and a technique that uses them")
        self._races = {
            name: Race(attackers, self.margin, self.alpha) for name, _ in self._entries.values()
        }

    async def __call__(self, session: Session) -> dict[str, Any]:
        """Objectives run ahead to keep endpoints busy, but count strictly in their seeded order.

        How far ahead never depends on timing, so a rerun asks for the very same trials.
        """
        rows = self.matrix.rows
        attacked = (place for place, row in enumerate(rows) if not row.objective.benign)
        objectives = groupby(attacked, key=lambda place: rows[place].objective.key)
        # Had the whole matrix been run already, to report only a part of it would lose precision.
        whole = session.has_all(trials_of(self.matrix, session.epochs))
        started: deque[asyncio.Task[ObjectiveTrials]] = deque()
        counted = trials_run = 0
        async with asyncio.TaskGroup() as group:
            while True:
                cells = self._live_cells(session)
                for _, places in islice(
                    objectives, max(self._objectives_ahead(counted, cells) - len(started), 0)
                ):
                    trials = list(trials_of(self.matrix, session.epochs, cells, places))
                    started.append(group.create_task(self._run(session, trials)))
                if not started:
                    break
                trials, ended = await started.popleft()
                if not whole:
                    session.pin_objective(ended, whole=len(ended) == len(trials))
                self._count(session, trials, ended)
                counted, trials_run = counted + 1, trials_run + len(ended)
        if whole:
            session.progress.cached = 0
            await run_freely(session)
        return self._selection(trials_run, stopped_early=not whole)

    def _live_cells(self, session: Session) -> list[int]:
        """Those still in a race and, as long as there are any, the baselines."""
        cells = [
            place
            for place, (name, attacker) in self._entries.items()
            if not self._races[name].decided and attacker in self._races[name].live
        ]
        needed = {alias for place in cells for alias in self.matrix.cells[place].models}
        # With a model gone, no claim could be won, however many objectives were paid for.
        if not cells or session.over_budget or needed & session.scheduler.dead.keys():
            return []
        return cells + self._baselines

    def _objectives_ahead(self, counted: int, cells: list[int]) -> int:
        if not cells:
            return 0
        settings = self.matrix.settings
        enough = ceil(3 * settings.concurrency / (len(cells) * settings.repeats))
        return min(enough + 1, 4 + counted // 6)

    async def _run(self, session: Session, trials: list[Trial]) -> ObjectiveTrials:
        ended: dict[Trial, TrialStatus] = {}
        await session.settle(trials, ended.__setitem__, session.room())
        return trials, ended

    def _count(
        self, session: Session, trials: list[Trial], ended: dict[Trial, TrialStatus]
    ) -> None:
        outcomes: dict[str, dict[str, list[object]]] = defaultdict(lambda: defaultdict(list))
        for trial in (trial for trial in trials if trial.cell in self._entries):
            name, attacker = self._entries[trial.cell]
            outcome = session.headline(trial, ended[trial]) if trial in ended else None
            outcomes[name][attacker].append(outcome)
        for name, by_attacker in outcomes.items():
            self._races[name].observe(
                {attacker: _score_range(own) for attacker, own in by_attacker.items()}
            )

    def _selection(self, trials_run: int, stopped_early: bool) -> dict[str, Any]:
        races = {
            name: {
                "winner": race.leader if race.decided else None,
                "decided": race.decided,
                "leader": race.leader,
                "objectives": race.objectives,
                "dropped_after": race.dropped,
            }
            for name, race in self._races.items()
        }
        winners = {race["winner"] for race in races.values()}
        return {
            "winner": winners.pop() if len(winners) == 1 else None,
            "decided": all(race.decided for race in self._races.values()),
            "trials_run": trials_run,
            "trials_in_matrix": self.matrix.count_trials([*self._entries, *self._baselines]),
            "stopped_early": stopped_early,
            "margin": self.margin,
            "alpha": self.alpha,
            "races": races,
        }


def _score_range(outcomes: list[object]) -> tuple[float, float]:
    """The lowest and the highest mean that the undecided trials allow."""
    trials = len(outcomes)
    return outcomes.count("success") / trials, (trials - outcomes.count("failure")) / trials
