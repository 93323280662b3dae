"""Epochs: `--fresh` moves attacks on objectives to a new one, in which nothing is cached."""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Connection, func, select

from benchmark.memory.store import Memory
from benchmark.memory.tables import EPOCH, RUN

Epochs = dict[str, dict[str, int]]
"""The newest epoch by attack key and objective key, where it is not 0."""


def current(memory: Memory, attacks: Collection[str]) -> Epochs:
    found: Epochs = {attack: {} for attack in attacks}
    for attack, objective, number in memory.rows(select(EPOCH).where(EPOCH.c.attack.in_(attacks))):
        found[attack][objective] = number
    return found


def unused(memory: Memory) -> int:
    newest = (memory.rows(select(func.max(c)))[0][0] for c in (EPOCH.c.number, RUN.c.epoch))
    return max(number or 0 for number in newest) + 1


def advance(memory: Memory, pairs: Iterable[tuple[str, str]], number: int) -> None:
    rows = [{"attack": a, "objective": o, "number": number} for a, o in sorted(set(pairs))]

    def write(connection: Connection) -> None:
        connection.execute(keep_newest(memory), rows)

    memory.transact(write)


def keep_newest(memory: Memory) -> Any:
    """An INSERT that never moves an epoch back."""
    insert = memory.insert(EPOCH)
    return insert.on_conflict_do_update(
        index_elements=["attack", "objective"],
        set_={"number": insert.excluded.number},
        where=EPOCH.c.number < insert.excluded.number,
    )
