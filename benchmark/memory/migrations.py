"""Bringing a memory of any earlier format up to this one."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, func, insert, inspect, select
from sqlalchemy.schema import CreateColumn

from benchmark.core.errors import InputError, StoreError
from benchmark.memory.tables import ATTEMPT, FORMAT, METADATA, VERDICT


def _to_format_2(connection: Connection) -> None:
    _add(connection, *ATTEMPT.c["version", "reply_hash", "fingerprint"], VERDICT.c.breaches)


def _add(connection: Connection, *columns: Any) -> None:
    for column in columns:
        definition = CreateColumn(column).compile(connection)
        connection.exec_driver_sql(f"ALTER TABLE {column.table.name} ADD COLUMN {definition}")


UPGRADES: tuple[Callable[[Connection], None], ...] = (_to_format_2,)
"""The first step takes format 1 to format 2, and so on. Steps are only ever appended."""
_POSTGRES_LOCK = 0x62656E6368


class NoMemory(InputError):
    def __init__(self, name: str) -> None:
        super().__init__(f"there is no memory at {name}; use `bench run` first, or give --db")


def current_format() -> int:
    return len(UPGRADES) + 1


def migrate(connection: Connection, name: str) -> None:
    """Create or upgrade the schema within the caller's transaction: all of it or none."""
    if stored_format(connection, name) == current_format():
        return
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.execute(select(func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
    stored = stored_format(connection, name)  # another process may have been quicker
    if stored == current_format():
        return
    if stored is None:
        METADATA.create_all(connection, checkfirst=False)
    else:
        for upgrade in UPGRADES[stored - 1 :]:
            upgrade(connection)
    connection.execute(insert(FORMAT).values(version=current_format()))


def stored_format(connection: Connection, name: str) -> int | None:
    """The memory's format, or None for an empty database."""
    tables = inspect(connection).get_table_names()
    if FORMAT.name not in tables:
        if tables:
            raise StoreError(f"{name} is not an attacker-bench memory; choose another --db")
        return None
    stored: int = connection.execute(select(func.max(FORMAT.c.version))).scalar_one()
    if stored > current_format():
        raise StoreError(
            f"{name} has format {stored}, but this attacker-bench reads up to {current_format()}; "
            "upgrade attacker-bench. The memory was not changed"
        )
    return stored
