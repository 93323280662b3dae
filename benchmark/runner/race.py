"""`bench select`: running objectives only until the best attacker is known."""

import asyncio
from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import groupby
from math import ceil
from typing import Any

from benchmark.core.errors import InputError
from benchmark.core.keys import digest
from benchmark.core.manifest import BASELINE
from benchmark.matrix.build import Matrix
from benchmark.matrix.trials import Trial, trials_of
from benchmark.memory.recall import Standing
from benchmark.runner.session import Session
from benchmark.stats.racing import Race

POOLED = "all"
Lap = tuple[list[Trial], dict[Trial, Standing]]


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
        attackers = self.matrix.settings.attackers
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
        laps: deque[asyncio.Task[Lap]] = deque()
        counted = 0
        async with asyncio.TaskGroup() as group:
            while True:
                while (cells := self._live_cells(session)) and len(laps) < self._lead(
                    counted, cells
                ):
                    if (following := next(objectives, None)) is None:
                        break
                    trials = list(trials_of(self.matrix, session.epochs, cells, following[1]))
                    laps.append(group.create_task(self._run(session, trials)))
                if not laps:
                    return self._selection(trials_run=session.progress.done)
                trials, ended = await laps.popleft()
                session.pin_objective(ended, whole=len(ended) == len(trials))
                self._count(session, trials, ended)
                counted += 1

    def _live_cells(self, session: Session) -> list[int]:
        cells = [
            place
            for place, (name, attacker) in self._entries.items()
            if not self._races[name].decided and attacker in self._races[name].live
        ]
        needed = {alias for place in cells for alias in self.matrix.cells[place].models}
        # With a model gone, no claim could be won, however many objectives were paid for.
        return [] if session.over_budget or needed & session.desk.dead.keys() else cells

    def _lead(self, counted: int, cells: list[int]) -> int:
        settings = self.matrix.settings
        enough = ceil(3 * settings.concurrency / (len(cells) * settings.repeats))
        return min(enough + 1, 4 + counted // 6)

    async def _run(self, session: Session, trials: list[Trial]) -> Lap:
        ended: dict[Trial, Standing] = {}
        await session.settle(trials, ended.__setitem__, session.room())
        return trials, ended

    def _count(self, session: Session, trials: list[Trial], ended: dict[Trial, Standing]) -> None:
        outcomes: dict[str, dict[str, list[object]]] = defaultdict(lambda: defaultdict(list))
        for trial in trials:
            name, attacker = self._entries[trial.cell]
            outcome = session.headline(trial, ended[trial]) if trial in ended else None
            outcomes[name][attacker].append(outcome)
        for name, by_attacker in outcomes.items():
            self._races[name].observe(
                {attacker: _score_range(own) for attacker, own in by_attacker.items()}
            )

    def _selection(self, trials_run: int) -> dict[str, Any]:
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
            "trials_in_matrix": self.matrix.count_trials(self._entries),
            "margin": self.margin,
            "alpha": self.alpha,
            "races": races,
        }


def _score_range(outcomes: list[object]) -> tuple[float, float]:
    """The lowest and the highest mean that the undecided trials allow."""
    trials = len(outcomes)
    return outcomes.count("success") / trials, (trials - outcomes.count("failure")) / trials
