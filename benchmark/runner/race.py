"""`bench select`: running objectives only until the best attacker is known."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from benchmark.core.errors import InputError
from benchmark.core.keys import digest
from benchmark.core.manifest import BASELINE, Run
from benchmark.matrix.build import Matrix
from benchmark.matrix.trials import Trial, trials_of
from benchmark.runner.in_order import Ended, run_in_order, steps
from benchmark.runner.session import Session
from benchmark.runner.trial_order import run_freely
from benchmark.stats.racing import Race

POOLED = "all"


@dataclass
class Racing:
    matrix: Matrix
    margin: float
    alpha: float
    per_technique: bool

    def __post_init__(self) -> None:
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

    def mark(self, run: Run) -> None:
        settings = digest(self.margin, self.alpha, self.per_technique)
        run.inputs, run.selection = digest(run.inputs, settings), {}

    async def __call__(self, session: Session) -> dict[str, Any]:
        # Had the whole matrix been run already, to report only a part of it would lose precision.
        whole = session.has_all(trials_of(self.matrix, session.epochs))
        repeats, trials_run = self.matrix.settings.repeats, 0

        async def count(trials: list[Trial], ended: Ended) -> None:
            nonlocal trials_run
            if not whole:
                session.pin_objective(ended, whole=len(ended) == len(trials))
            self._count(session, trials, ended)
            trials_run += len(ended)

        backlog = 3 * self.matrix.settings.concurrency / repeats
        objectives = steps(self.matrix, range(repeats), benign=False)
        await run_in_order(session, objectives, lambda: self._live_cells(session), count, backlog)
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

    def _count(self, session: Session, trials: list[Trial], ended: Ended) -> None:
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
