"""`--fresh`: a new epoch for a matrix, or the one that it left unfinished."""

from datetime import UTC, datetime, timedelta

from benchmark.matrix.build import Matrix
from benchmark.matrix.describe import work_key
from benchmark.matrix.identity import latest_run
from benchmark.memory import epochs, runs
from benchmark.memory.store import Memory
from benchmark.runner.progress import Progress

RESUMED_WITHIN = timedelta(hours=12)
"""Short of a day, so that a nightly job never takes the previous night's trials for its own."""


def open_epoch(matrix: Matrix, memory: Memory, progress: Progress) -> None:
    if unfinished := _unfinished_epoch(matrix, memory):
        progress.warn("the last fresh run did not finish, so this one goes on with it")
    pairs = ((c.attack.key, row.objective.key) for c in matrix.cells for row in matrix.rows_of(c))
    epochs.advance(memory, pairs, unfinished or epochs.unused(memory))


def _unfinished_epoch(matrix: Matrix, memory: Memory) -> int | None:
    """The latest run's epoch, if that run was cut short just now and none has reached the end."""
    latest = latest_run(memory, matrix.file, matrix.name)
    latest = latest or next(iter(runs.newest(memory, 1, work=work_key(matrix))), None)
    if not latest or not latest.epoch:
        return None
    if datetime.now(UTC) - datetime.fromisoformat(latest.started) > RESUMED_WITHIN:
        return None
    states = {run.state for run in runs.newest(memory, epoch=latest.epoch)}
    return latest.epoch if states <= {"running", "interrupted", "budget"} else None
