"""A matrix's trials, made one at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

from benchmark.core.objective import Objective
from benchmark.core.records import ATTEMPT_VERSION
from benchmark.matrix.build import Cell, Matrix
from benchmark.matrix.outdated import OUTDATED, is_still_right
from benchmark.memory import recall
from benchmark.memory.epochs import Epochs
from benchmark.memory.recall import TrialStatus
from benchmark.memory.store import Memory
from benchmark.trial.attack import verdict_key

T = TypeVar("T")


class Trial(NamedTuple):
    key: str
    row: int
    cell: int
    repeat: int


def trials_of(
    matrix: Matrix,
    epochs: Epochs,
    cells: Iterable[int] | None = None,
    rows: Iterable[int] | None = None,
    repeats: range | None = None,
) -> Iterator[Trial]:
    """Objective by objective across the cells, so that any beginning is a paired comparison."""
    chosen = [(c, matrix.cells[c]) for c in (range(len(matrix.cells)) if cells is None else cells)]
    for place in range(len(matrix.rows)) if rows is None else rows:
        row = matrix.rows[place]
        taking = [(c, cell.attack) for c, cell in chosen if cell.takes(row)]
        for repeat in repeats or range(matrix.settings.repeats):
            for cell, attack in taking:
                epoch = epochs[attack.key].get(row.objective.key, 0)
                yield Trial(attack.trial_key(row.objective, repeat, epoch), place, cell, repeat)


def statuses_of(matrix: Matrix, memory: Memory, trials: list[Trial]) -> dict[str, TrialStatus]:
    """What the memory has of the trials, by key, less any old result that could be wrong."""
    found = recall.statuses(memory, [trial.key for trial in trials])
    old = {k: s for k, s in found.items() if s.version < ATTEMPT_VERSION and s.status == "done"}
    attempts = recall.attempts(memory, [stored.attempt for stored in old.values()]) if old else {}
    for trial in (trial for trial in trials if trial.key in old):
        stored = old[trial.key]
        attempt = attempts.get(stored.attempt)
        if not (attempt and is_still_right(attempt, matrix.cells[trial.cell].attack)):
            stored.status, stored.verdicts = OUTDATED, {}
    for trial in trials:
        if (pruned := found.get(trial.key)) and pruned.status == "done" and not pruned.has_text:
            cell, objective = matrix.cells[trial.cell], matrix.rows[trial.row].objective
            if unjudged(cell, objective, pruned):  # a scorer has nothing to read
                pruned.status, pruned.verdicts = OUTDATED, {}
    return found


def unjudged(cell: Cell, objective: Objective, stored: TrialStatus | None) -> list[int]:
    """The cell's scorers that have yet to decide a trial. None left means that it is finished."""
    if stored is None:
        return list(cell.scorers)
    left = [p for p, s in cell.scorers.items() if not stored.decided_by(verdict_key(s, objective))]
    # An unfinished attack goes on if any scorer needs it to, and then all score the new attempt.
    return list(cell.scorers) if left and stored.status != "done" else left


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
