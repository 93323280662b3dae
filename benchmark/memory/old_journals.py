"""The replies of attacks that version 0.1.0 left unfinished."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import delete, select

from benchmark.core.records import ATTACK, Call
from benchmark.memory.encoding import decode, version_of
from benchmark.memory.store import Memory
from benchmark.memory.tables import JOURNAL

_OF_ATTACKS = JOURNAL.c.scope == ATTACK


def find(memory: Memory, trials: Collection[str]) -> dict[str, list[Call]]:
    found: dict[str, list[Call]] = defaultdict(list)
    query = select(JOURNAL.c.trial, JOURNAL.c.call).where(_OF_ATTACKS, JOURNAL.c.trial.in_(trials))
    for trial, call in memory.rows(query):
        if version_of(call) == 1:
            found[trial].append(decode(call, Call))
    return found


def forget(memory: Memory, trials: Collection[str]) -> None:
    """Delete all that these attacks have journalled, since each reply builds on earlier ones."""
    statement = delete(JOURNAL).where(_OF_ATTACKS, JOURNAL.c.trial.in_(trials))
    memory.transact(lambda connection: connection.execute(statement))
