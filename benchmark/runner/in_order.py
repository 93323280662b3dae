"""Running objectives in their seeded order, for a run that stops once it has its answer."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from itertools import groupby, islice
from math import ceil
from typing import Any, NamedTuple, Protocol

from benchmark.core.manifest import Run
from benchmark.matrix.build import Matrix
from benchmark.matrix.trials import Trial, trials_of
from benchmark.memory.recall import TrialStatus
from benchmark.runner.session import Session

Ended = dict[Trial, TrialStatus]


class Sampler(Protocol):
    """Chooses which of a matrix's trials to run."""

    def mark(self, run: Run) -> None:
        """Record in a new run that it may stop early, so that it never passes for a whole one."""

    async def __call__(self, session: Session) -> dict[str, Any] | None:
        """Run the trials. A race returns its selection."""


class Step(NamedTuple):
    """Some repeats of one objective, which has a row for each dataset that it is in."""

    rows: list[int]
    repeats: range


def steps(matrix: Matrix, repeats: range, *, benign: bool) -> Iterator[Step]:
    rows = matrix.rows
    chosen = (place for place, row in enumerate(rows) if benign or not row.objective.benign)
    for _, places in groupby(chosen, key=lambda place: rows[place].objective.key):
        yield Step(list(places), repeats)


async def run_in_order(
    session: Session,
    remaining: Iterator[Step],
    live_cells: Callable[[], list[int]],
    count: Callable[[list[Trial], Ended], Awaitable[None]],
    backlog: float,
) -> None:
    """Take steps until none remains or no cell is live.

    Steps run ahead to keep endpoints busy, until `backlog` cells in all have been started, but they
    are counted strictly in order. How far ahead never depends on timing, so a rerun asks for the
    very same trials.
    """
    matrix, counted = session.matrix, 0
    started: deque[asyncio.Task[tuple[list[Trial], Ended]]] = deque()
    async with asyncio.TaskGroup() as group:
        while True:
            cells = live_cells()
            ahead = steps_ahead(counted, len(cells), backlog)
            for step in islice(remaining, max(ahead - len(started), 0)):
                trials = list(trials_of(matrix, session.epochs, cells, *step))
                started.append(group.create_task(_settle(session, trials)))
            if not started:
                return
            await count(*await started.popleft())
            counted += 1


def steps_ahead(counted: int, cells: int, backlog: float) -> int:
    return min(ceil(backlog / cells) + 1, 4 + counted // 6) if cells else 0


async def _settle(session: Session, trials: list[Trial]) -> tuple[list[Trial], Ended]:
    ended: Ended = {}
    await session.finish(trials, ended.__setitem__, session.room())
    return trials, ended
