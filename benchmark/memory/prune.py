"""Deleting runs, or only their text, without touching anything that another run needs."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, select

from benchmark.core.errors import StoreError
from benchmark.memory.claims import live_runners
from benchmark.memory.store import Memory
from benchmark.memory.tables import (
    ATTEMPT,
    CALLS_SCOPE,
    JOURNAL,
    PIN,
    RUN,
    RUNNER,
    TRANSCRIPT,
    VERDICT,
)

_BATCH = 500  # ids in one statement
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

    # Whole tables are compared in the database, so that only what may go is read into RAM.
    def ids(query: Any) -> set[str]:
        return set(connection.scalars(query)) - {None}

    def rows_with(column: Any, values: Iterable[str], *shown: Any) -> Iterator[Any]:
        for batch in _batches(values):
            yield from connection.execute(select(*shown).where(column.in_(batch)))

    chosen, id_and_trial = PIN.c.run.in_(selection.runs), ATTEMPT.c["id", "trial"]
    pinned = ids(select(PIN.c.attempt).where(chosen))
    unused = ids(select(ATTEMPT.c.id).except_(select(PIN.c.attempt).where(~chosen)))
    journalled = ids(select(JOURNAL.c.trial).where(JOURNAL.c.scope != CALLS_SCOPE))

    # Work that no run has pinned does not say whose it is, so it stays while a run may resume.
    waiting = _resumable(connection, selection.runs)
    attempts = pinned & unused
    trial_of = dict(rows_with(ATTEMPT.c.id, attempts if waiting else unused, *id_and_trial))
    trials = {*trial_of.values(), *(() if waiting else journalled)}
    # A trial can have several attempts. If a kept run uses one, the rest of its work stays.
    siblings = rows_with(ATTEMPT.c.trial, trials, *id_and_trial)
    trials -= {trial for id_, trial in siblings if id_ not in unused}
    attempts |= {id_ for (id_,) in rows_with(ATTEMPT.c.trial, trials, ATTEMPT.c.id)}

    verdicts = {id_ for (id_,) in rows_with(VERDICT.c.attempt, attempts, VERDICT.c.id)}
    if shared := pinned - unused:  # a kept run may have judged these with another scorer
        pins = select(PIN.c.verdict)
        verdicts |= ids(pins.where(chosen).except_(pins.where(~chosen)))
    with_text = rows_with(TRANSCRIPT.c.id, attempts | verdicts, TRANSCRIPT.c.id)
    return Deletions(
        attempts=attempts,
        verdicts=verdicts,
        transcripts={id_ for (id_,) in with_text},
        journals=journalled & trials,
        calls=set() if selection.keep_calls else ids(select(JOURNAL.c.trial)) - journalled,
        shared=len(shared),
        waiting=waiting,
    )


def _resumable(connection: Connection, pruned: Collection[str]) -> list[str]:
    """The kept runs that stopped early, unless a later run took up the same work."""
    query = select(*RUN.c["id", "state", "work"]).order_by(RUN.c.started)
    latest = {run.work: run for run in connection.execute(query)}
    return [run.id for run in latest.values() if run.state in _RESUMABLE and run.id not in pruned]


def _batches(ids: Iterable[str]) -> Iterator[list[str]]:
    ordered = sorted(ids)
    return (ordered[start : start + _BATCH] for start in range(0, len(ordered), _BATCH))


def _delete(connection: Connection, column: Any, values: Iterable[str]) -> None:
    for batch in _batches(values):
        connection.execute(delete(column.table).where(column.in_(batch)))
