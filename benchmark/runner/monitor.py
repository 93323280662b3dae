"""`bench monitor`: drawing trials only until the gate can decide."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from benchmark.core.keys import digest
from benchmark.core.manifest import Run
from benchmark.matrix.trials import Trial
from benchmark.runner.in_order import Ended, run_in_order, steps
from benchmark.runner.session import Session


def looks(objectives: int, rounds: int) -> set[int]:
    """After how many steps to ask the gate.

    A look reads the whole run back, so they are spaced more widely as it grows. After the first
    round, only the end of a round adds evidence.
    """
    found, due = {objectives, objectives * rounds}, 4
    for counted in (*range(objectives), *range(objectives, objectives * rounds, objectives)):
        if counted >= due:
            found.add(counted)
            due = counted + max(4, counted // 12)
    return found


@dataclass
class Monitoring:
    """Goes in rounds: each objective's first repeat, then each one's second, and so on."""

    has_decided: Callable[[str], Awaitable[bool]]
    """Looks at the results so far of the run with this id."""

    def mark(self, run: Run) -> None:
        run.inputs, run.monitored = digest(run.inputs, "monitored"), True

    async def __call__(self, session: Session) -> None:
        matrix = session.matrix
        rounds = [
            list(steps(matrix, range(repeat, repeat + 1), benign=True))
            for repeat in range(matrix.settings.repeats)
        ]
        remaining = (step for one_round in rounds for step in one_round)
        due = looks(len(rounds[0]), len(rounds))
        counted, cut, decided = 0, False, False

        def can_go_on() -> bool:
            return not (session.over_budget or session.scheduler.dead)

        def live_cells() -> list[int]:
            return list(range(len(matrix.cells))) if can_go_on() and not decided else []

        async def look() -> bool:
            session.writer.flush()
            return await self.has_decided(session.run_id)

        async def count(trials: list[Trial], ended: Ended) -> None:
            nonlocal counted, cut, decided
            # Those that end after the budget cut one short are the cheap ones, not a fair sample.
            cut |= len(ended) < len(trials)
            session.pin_objective(ended, whole=not cut)
            counted += 1
            if not decided and counted in due:
                decided = await look()

        decided = await look()  # a rule that cannot be checked is refused before any call
        while can_go_on() and not decided and counted < sum(map(len, rounds)):
            await run_in_order(session, remaining, live_cells, count, matrix.settings.concurrency)
            decided = decided and await look()  # the steps that ran ahead count too
