"""Writing results. Everything handed over in one turn of the event loop shares a commit."""

import asyncio
from collections import defaultdict
from typing import Any

from sqlalchemy import Connection, bindparam, delete

from benchmark.core.errors import StoreError
from benchmark.core.records import ATTACK, Attempt, JournalEntry, Judgement, scope_of
from benchmark.memory import encoding
from benchmark.memory.store import Memory
from benchmark.memory.tables import ATTEMPT, CLAIM, JOURNAL, PIN, TRANSCRIPT, VERDICT

_FORGET_JOURNAL = delete(JOURNAL).where(
    JOURNAL.c.trial == bindparam("of_trial"), JOURNAL.c.scope == bindparam("of_scope")
)
_RELEASE_CLAIM = delete(CLAIM).where(
    CLAIM.c.trial == bindparam("of_trial"), CLAIM.c.runner == bindparam("of_runner")
)
_BATCH_DELAY = 0.05
"""Seconds that a write may wait to share a commit, if losing it would not repeat a paid call."""


class Writer:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._insert = {
            t: memory.insert_new(t) for t in (JOURNAL, ATTEMPT, VERDICT, TRANSCRIPT, PIN)
        }
        self._replies: list[encoding.Values] = []
        self._waiting: list[asyncio.Future[None]] = []
        self._results: dict[Any, list[encoding.Values]] = defaultdict(list)
        self._timer: asyncio.TimerHandle | None = None
        self._failure: StoreError | None = None

    async def journal(self, entry: JournalEntry) -> None:
        """Store a reply, and return once it is committed."""
        call, loop = entry.call, asyncio.get_running_loop()
        place = {"trial": entry.trial, "scope": entry.scope, "path": call.path, "draw": call.draw}
        self._replies.append(place | {"call": encoding.encode(call)})
        if not self._waiting:
            loop.call_soon(self._commit_replies)
        self._waiting.append(committed := loop.create_future())
        await committed

    def keep(self, record: Attempt | Judgement) -> None:
        """Store a result. Once it is decided, its calls leave the journal in the same commit."""
        if isinstance(record, Attempt):
            self._add(self._insert[ATTEMPT], encoding.attempt_values(record))
            content = encoding.pack_transcript(record.transcript)
            scope = ATTACK if record.status == "done" else None
        else:
            self._add(self._insert[VERDICT], encoding.verdict_values(record))
            rationale, evidence = record.verdict.rationale, record.verdict.evidence
            if not (record.calls or rationale or evidence):
                return
            content = encoding.pack(encoding.Reasoning(rationale, record.calls, evidence))
            scope = scope_of(record.attempt, record.scorer) if record.verdict.decided else None
        self._add(self._insert[TRANSCRIPT], {"id": record.id, "content": content})
        if scope:
            self._add(_FORGET_JOURNAL, {"of_trial": record.trial, "of_scope": scope})

    def pin(self, **values: Any) -> None:
        self._add(self._insert[PIN], values)

    def release(self, trial: str, runner: str) -> None:
        self._add(_RELEASE_CLAIM, {"of_trial": trial, "of_runner": runner})

    def flush(self) -> None:
        """Commit all that is waiting. Once a write has failed, so does every later one."""
        if self._timer:
            self._timer.cancel()
        self._timer = None
        self._commit(with_results=True)
        self.check()

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def _add(self, statement: Any, values: encoding.Values) -> None:
        self.check()
        self._results[statement].append(values)
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_BATCH_DELAY, self._commit_results)

    def _commit_results(self) -> None:
        self._timer = None
        self._commit(with_results=True)

    def _commit_replies(self) -> None:
        # A judge's reply is filed under its attempt, so the attempt must be stored no later.
        self._commit(with_results=any(reply["scope"] != ATTACK for reply in self._replies))

    def _commit(self, *, with_results: bool) -> None:
        batch = {self._insert[JOURNAL]: self._replies} if self._replies else {}
        waiting, self._waiting, self._replies = self._waiting, [], []
        if with_results:
            batch |= self._results
            self._results = defaultdict(list)

        def write(connection: Connection) -> None:
            for statement, rows in batch.items():
                connection.execute(statement, rows)

        try:
            if batch and not self._failure:
                self._memory.transact(write)
        except StoreError as error:
            self._failure = error
        for committed in waiting:
            if committed.done():
                continue
            if self._failure:
                committed.set_exception(self._failure)
            else:
                committed.set_result(None)
