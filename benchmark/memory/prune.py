"""Deleting runs, or only their text, without touching anything that another run needs."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select

from benchmark.core.errors import StoreError
from benchmark.memory.claims import live_runners
from benchmark.memory.store import Memory
from benchmark.memory.tables import ATTEMPT, JOURNAL, PIN, RUN, RUNNER, TRANSCRIPT, VERDICT

_CALLS_SCOPE = "calls"
_RESUMABLE = ("running", "interrupted", "budget")


@dataclass(frozen=True)
class Selection:
    runs: Collection[str]  # by id
    text_only: bool = False
    keep_calls: bool = False


@dataclass(frozen=True)
class Deletions:
    """The ids of what goes. With `text_only`, attempts and verdicts lose just their transcripts."""

    attempts: set[str]
    verdicts: set[str]
    transcripts: set[str]
    journals: set[str]  # unfinished trials, by key
    calls: set[str]  # the cached calls made outside trials, by key
    shared: int  # attempts that stay because a kept run uses them too
    waiting: list[str]  # kept runs that can be resumed, for which unfinished work stays


def preview(memory: Memory, selection: Selection) -> Deletions:
    return memory.transact(lambda connection: _find(connection, selection))


def prune(memory: Memory, selection: Selection) -> Deletions:
    """Delete in one transaction, during which no run can start, and then compact."""

    def remove(connection: Connection) -> Deletions:
        lock = "BEGIN IMMEDIATE" if memory.is_file else f"LOCK {RUNNER.name} IN EXCLUSIVE MODE"
        connection.exec_driver_sql(lock)
        found = _find(connection, selection)
        _delete(connection, JOURNAL.c.trial, found.journals | found.calls)
        _delete(connection, TRANSCRIPT.c.id, found.transcripts)
        if not selection.text_only:
            _delete(connection, VERDICT.c.id, found.verdicts)
            _delete(connection, ATTEMPT.c.id, found.attempts)
            _delete(connection, PIN.c.run, selection.runs)
            _delete(connection, RUN.c.id, selection.runs)
        return found

    found = memory.transact(remove)
    memory.compact((JOURNAL, TRANSCRIPT, VERDICT, ATTEMPT, PIN, RUN))
    return found


def _find(connection: Connection, selection: Selection) -> Deletions:
    if runners := live_runners(connection):  # it may be about to use any cached trial
        raise StoreError(f"a run is in progress on {runners[0]}; prune once it has ended")
    if not selection.runs:
        return Deletions(set(), set(), set(), set(), set(), 0, [])

    def ids(column: Any, *where: Any) -> set[str]:
        return set(connection.scalars(select(column).where(column.is_not(None), *where).distinct()))

    chosen = PIN.c.run.in_(selection.runs)
    pinned, kept = ids(PIN.c.attempt, chosen), ids(PIN.c.attempt, ~chosen)
    trial_of = {row.id: row.trial for row in connection.execute(select(*ATTEMPT.c["id", "trial"]))}
    journalled = ids(JOURNAL.c.trial, JOURNAL.c.scope != _CALLS_SCOPE)

    # Work that no run has pinned does not say whose it is, so it stays while a run may resume.
    waiting = _resumable(connection, selection.runs)
    trials = {trial_of[id_] for id_ in pinned} if waiting else {*trial_of.values(), *journalled}
    trials -= {trial_of[id_] for id_ in kept}

    attempts = (pinned - kept) | {id_ for id_, trial in trial_of.items() if trial in trials}
    verdicts = ids(PIN.c.verdict, chosen) - ids(PIN.c.verdict, ~chosen)
    every_verdict = connection.execute(select(*VERDICT.c["id", "attempt"]))
    verdicts.update(id_ for id_, attempt in every_verdict if attempt in attempts)
    return Deletions(
        attempts=attempts,
        verdicts=verdicts,
        transcripts=(attempts | verdicts) & ids(TRANSCRIPT.c.id),
        journals=journalled & trials,
        calls=set() if selection.keep_calls else ids(JOURNAL.c.trial) - journalled,
        shared=len(pinned & kept),
        waiting=waiting,
    )


def _resumable(connection: Connection, pruned: Collection[str]) -> list[str]:
    """The kept runs that stopped early, unless a later run took up the same work."""
    query = select(*RUN.c["id", "state", "work"]).order_by(RUN.c.started)
    latest = {run.work: run for run in connection.execute(query)}
    return [run.id for run in latest.values() if run.state in _RESUMABLE and run.id not in pruned]


def _delete(connection: Connection, column: Any, values: Iterable[str]) -> None:
    if rows := [{"unwanted": value} for value in sorted(values)]:
        connection.execute(delete(column.table).where(column == bindparam("unwanted")), rows)
