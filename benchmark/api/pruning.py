"""Deleting old runs from a memory, or only their text."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from benchmark.api.stored import PathOrUrl
from benchmark.core.defaults import DEFAULT_DB
from benchmark.core.errors import InputError
from benchmark.core.manifest import Run
from benchmark.matrix.file import MatrixFile, MatrixSource
from benchmark.matrix.identity import runs_like, runs_of
from benchmark.matrix.part import part_name
from benchmark.memory import prune as pruning
from benchmark.memory import runs
from benchmark.memory.store import Memory

_AGE = re.compile(r"(\d{1,6}(?:\.\d+)?)\s*(h|hours?|d|days?|w|weeks?|)", re.IGNORECASE)
_HOURS = {"h": 1, "d": 24, "": 24, "w": 7 * 24}
_MOST_LISTED = 20


@dataclass(frozen=True)
class Pruning:
    """What `prune` deleted, or would delete. Print it to read that in words."""

    runs: list[Run]  # the newest first
    text_only: bool
    trials: int  # attempts deleted, or with `text_only` their transcripts
    unfinished: int  # trials whose replies so far are deleted
    cached_calls: int  # pieces of cached work outside trials
    shared: int  # trials that stay because a kept run uses them too
    resumable: list[str]  # kept runs for which unfinished work stays
    done: bool = False

    def __str__(self) -> str:
        if not self.runs:
            return "No run matches, so there is nothing to delete."
        what = "the text of " * self.text_only + _counted(len(self.runs), "run")
        lines = [f"{'Deleted' if self.done else 'This will delete'} {what}:"]
        for run in self.runs[:_MOST_LISTED]:
            lines.append(f"  {run.id}  {run.started[:10]}  {run.manifest.name}  {run.state}")
        if older := len(self.runs[_MOST_LISTED:]):
            lines.append(f"  and {older:,} older")
        lines.append(
            f"That is {_counted(self.trials, 'transcript' if self.text_only else 'trial')}, the "
            f"replies of {_counted(self.unfinished, 'unfinished trial')}, and "
            f"{_counted(self.cached_calls, 'cached answer')} from outside trials."
        )
        if self.shared:
            lines.append(
                f"Kept whole, since other runs use them: {_counted(self.shared, 'trial')}."
            )
        if self.resumable:
            lines.append(f"Other unfinished work is kept, so that {self.resumable[-1]} can resume.")
        return "\n".join(lines)


def prune(
    matrix: MatrixSource | None = None,
    *,
    db: PathOrUrl = DEFAULT_DB,
    older_than: str | float | timedelta | None = None,
    keep: int | None = None,
    run: str | Iterable[str] = (),
    text: bool = False,
    keep_calls: bool = False,
    dry_run: bool = False,
    confirm: Callable[[Pruning], bool] = lambda _: True,
) -> Pruning:
    """Delete the runs that meet every condition given, and whatever only they use.

    `older_than` is a number of days, or text such as "12h" or "8w". `keep` spares the newest runs
    of each matrix, and `run` names runs by id. With `text`, their transcripts go and their numbers
    stay. `keep_calls` keeps the cached replies that belong to no trial, such as those of
    `generate` and `calibrate`. `confirm` is called with the plan, and nothing is deleted unless it
    returns true. `dry_run` only returns the plan.
    """
    ids = [run] if isinstance(run, str) else list(run or ())
    if older_than is None and keep is None and not ids and not text:
        raise InputError("say what to delete, with --older-than, --keep, --run or --text")
    if keep is not None and (type(keep) is not int or keep < 0):
        raise InputError("--keep takes a whole number of runs, 0 or more")
    age = None if older_than is None else _age(older_than)
    with Memory(db) as memory:
        chosen = _choose(memory, matrix, age, keep or 0, ids)
        selection = pruning.Selection([one.id for one in chosen], text, keep_calls)
        plan = _describe(chosen, pruning.preview(memory, selection), text, done=False)
    if dry_run or (chosen and not confirm(plan)):
        return plan
    # With nothing to delete this still compacts, which finishes a prune that was interrupted.
    with Memory(db, write=True) as memory:
        return _describe(chosen, pruning.prune(memory, selection), text, done=True)


def _choose(
    memory: Memory, matrix: MatrixSource | None, age: timedelta | None, keep: int, ids: list[str]
) -> list[Run]:
    found, now = runs.newest(memory), datetime.now(UTC)
    if matrix is not None:
        file = MatrixFile(matrix)
        own = {
            r.id for name in (file.name, part_name(file.name)) for r in runs_of(memory, file, name)
        }
        found = [run for run in found if run.id in own]
    for missing in set(ids) - {run.id for run in found}:
        of_matrix = "" if matrix is None else " of this matrix"
        raise InputError(f"{memory.name} has no run {missing!r}{of_matrix}; see `bench history`")
    spared = _newest_of_each_matrix(memory, found, keep) if keep else set()
    return [
        run
        for run in found
        if run.id not in spared
        and (not ids or run.id in ids)
        and (age is None or now - datetime.fromisoformat(run.started) > age)
    ]


def _newest_of_each_matrix(memory: Memory, newest_first: list[Run], count: int) -> set[str]:
    seen, newest = set[str](), set[str]()
    for run in newest_first:
        if run.id not in seen:
            alike = [other.id for other in runs_like(memory, run)]
            seen.update(alike)
            newest.update(alike[:count])
    return newest


def _age(given: str | float | timedelta) -> timedelta:
    if isinstance(given, timedelta) and given >= timedelta(0):
        return given
    if not (found := _AGE.fullmatch(str(given).strip())):
        raise InputError(f"--older-than is {given!r}; write an age such as 12h, 90d or 8w")
    return timedelta(hours=float(found[1]) * _HOURS[found[2][:1].lower()])


def _describe(chosen: list[Run], found: pruning.Deletions, text: bool, *, done: bool) -> Pruning:
    trials = len(found.attempts & found.transcripts if text else found.attempts)
    counts = trials, len(found.journals), len(found.calls), found.shared
    return Pruning(chosen, text, *counts, found.waiting, done)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
