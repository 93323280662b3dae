"""Joining memories. Records never change and their ids are unique, so this is a union."""

from functools import partial
from typing import Any

from sqlalchemy import Connection, Table, func, select

from benchmark.memory import epochs
from benchmark.memory.store import Memory
from benchmark.memory.tables import ATTEMPT, EPOCH, JOURNAL, PIN, RUN, TRANSCRIPT, VERDICT

_BATCH = 2000


def merge(source: Memory, into: Memory) -> dict[str, int]:
    """Copy all that `into` lacks, and return how many attempts, verdicts and runs that was."""
    counted = {"attempts": ATTEMPT, "verdicts": VERDICT, "runs": RUN}
    before = {name: _count(into, table) for name, table in counted.items()}
    # Two journals of one trial are different conversations, which must never be interleaved.
    under_way = {trial for (trial,) in into.rows(select(JOURNAL.c.trial).distinct())}
    statements = {
        **{table: into.insert_new(table) for table in (TRANSCRIPT, ATTEMPT, VERDICT, JOURNAL, PIN)},
        EPOCH: epochs.keep_newest(into),
        RUN: _keep_finished_run(into),
    }
    # Each table comes before those that refer to it, so an interrupted merge breaks nothing.
    for table, statement in statements.items():
        for rows in source.stream(select(*map(source.column, table.c)), _BATCH):
            kept = [r._asdict() for r in rows if table is not JOURNAL or r.trial not in under_way]
            if kept:
                into.transact(partial(_write, statement, kept))
    return {name: _count(into, table) - before[name] for name, table in counted.items()}


def _keep_finished_run(memory: Memory) -> Any:
    insert = memory.insert(RUN)
    return insert.on_conflict_do_update(
        index_elements=["id"],
        set_={column: insert.excluded[column] for column in ("state", "record")},
        where=RUN.c.state == "running",
    )


def _write(statement: Any, rows: list[dict[str, Any]], connection: Connection) -> None:
    connection.execute(statement, rows)


def _count(memory: Memory, table: Table) -> int:
    return int(memory.rows(select(func.count()).select_from(table))[0][0])
