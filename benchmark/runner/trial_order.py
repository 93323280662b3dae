"""The order in which a run takes its trials."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator

from benchmark.matrix.plan import dry_run_cells, most_cost
from benchmark.matrix.trials import Trial, trials_of
from benchmark.memory.recall import TrialStatus
from benchmark.runner.budget import Budget
from benchmark.runner.session import Session

LAST_BATCHES = 3
"""This many times `concurrency` trials start together at the end of a run."""
SAFETY_FACTOR = 1.25
"""An objective is expected to cost this many times the mean so far."""


async def run_freely(session: Session) -> None:
    """Each attacker and target has a stream of its own, so that none waits for a slower one."""
    matrix = session.matrix
    streams: dict[tuple[str, str], list[int]] = defaultdict(list)
    for place, cell in enumerate(matrix.cells):
        streams[cell.info.attacker, cell.info.target].append(place)
    async with asyncio.TaskGroup() as running:
        for cells in streams.values():
            room = session.room()
            running.create_task(session.finish(_stream(session, cells, room), session.pin, room))


def _stream(session: Session, cells: list[int], room: asyncio.Semaphore) -> Iterator[Trial]:
    """The last trials start together, so that a few long ones do not leave endpoints idle."""
    matrix = session.matrix
    first_of_the_last = matrix.count_trials(cells) - LAST_BATCHES * matrix.settings.concurrency
    for number, trial in enumerate(trials_of(matrix, session.epochs, cells)):
        if number >= first_of_the_last > 0:
            room.release()
        yield trial


async def run_within_budget(session: Session) -> None:
    """Admit whole objectives while the money lasts. Only whole ones enter the results."""
    matrix, budget = session.matrix, session.budget
    assert budget
    forecast = _Forecast(budget, await _most_for_an_objective(session))
    running: dict[asyncio.Task[None], int] = {}  # with the trials that each has to run

    async def finish(trials: list[Trial], ended: dict[Trial, TrialStatus]) -> None:
        expected = len(ended) + len(trials)
        if trials and not session.over_budget:
            await session.finish(trials, ended.__setitem__, session.room())
            forecast.objectives += 1
        session.pin_objective(ended, whole=len(ended) == expected)

    async with asyncio.TaskGroup() as group:
        for row in range(len(matrix.rows)):
            cached: dict[Trial, TrialStatus] = {}
            trials = list(trials_of(matrix, session.epochs, rows=[row]))
            trials = session.uncached(trials, cached.__setitem__)
            while trials and running:
                crowded = sum(running.values()) >= 2 * matrix.settings.concurrency
                if not crowded and forecast.allows(len(running) + 1):
                    break
                done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                running = {task: size for task, size in running.items() if task not in done}
            # The first objective is always tried: the scheduler holds the cap call by call.
            if trials and forecast.objectives and not forecast.allows(1):
                session.over_budget = True
            task = group.create_task(finish(trials, cached))
            if trials:
                running[task] = len(trials)


class _Forecast:
    def __init__(self, budget: Budget, most: float) -> None:
        self._budget, self._most = budget, most
        self.objectives = 0  # those that were paid for and have ended

    def allows(self, objectives: int) -> bool:
        budget = self._budget
        each = SAFETY_FACTOR * budget.spent / self.objectives if self.objectives else self._most
        # Grow slowly at first: a resumed objective is cheaper than a new one.
        trusted = objectives <= 1 + 2 * self.objectives
        expected = objectives * (min(each, self._most) if trusted else self._most)
        return budget.spent + expected + budget.most_for_a_call <= budget.cap


async def _most_for_an_objective(session: Session) -> float:
    matrix = session.matrix
    by_dataset: dict[str, float] = defaultdict(float)
    for cell, dry_runs in zip(
        matrix.cells, await dry_run_cells(matrix, full_length=True), strict=True
    ):
        by_dataset[cell.info.dataset] += max(
            sum(
                most_cost(matrix, *estimate)
                for part in (r.attack, *r.scoring)
                for estimate in part.items()
            )
            for r in dry_runs
        )
    return max(by_dataset.values()) * matrix.settings.repeats
