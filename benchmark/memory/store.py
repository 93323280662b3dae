"""Opening a memory, and transactions that survive a busy file or a lost connection."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, Self, TypeVar

from sqlalchemy import URL, Connection, Engine, Table, cast, event, literal, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from sqlmodel import create_engine

from benchmark.core.errors import InputError, StoreError
from benchmark.memory.migrations import NoMemory, current_format, migrate, stored_format

T = TypeVar("T")
PATIENCE = 60.0
"""Seconds to wait for a lock, or for a server to come back."""

_NOTICE_A_DEAD_SERVER = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}


class Memory:
    """A SQLite file or a PostgreSQL database.

    By default it is opened for reading, and is neither changed nor upgraded: it may be shared with
    someone who runs an earlier release. `write` upgrades it, and `create` also makes it if need be.
    """

    def __init__(self, location: str | Path, *, write: bool = False, create: bool = False) -> None:
        url, write = _url_of(str(location)), write or create
        self.is_file = url.get_backend_name() == "sqlite"
        self.name = str(url.database) if self.is_file else str(url.set(query={}))
        self._waits_for_server = False  # a server that was never reached is not waited for
        if self.is_file:
            _find_file(Path(self.name), create)
        self._engine = _sqlite(url, write) if self.is_file else _postgres(url, write)
        try:
            self.format = self._prepare(write, create)
        except (StoreError, NoMemory):
            self.close()
            raise
        self._waits_for_server = True

    def _prepare(self, write: bool, create: bool) -> int:
        stored = self.transact(lambda connection: stored_format(connection, self.name))
        if stored is None and not create:
            raise NoMemory(self.name)
        if stored and not write:
            return stored
        if stored != current_format():
            self.transact(lambda connection: migrate(connection, self.name))
        if self.is_file:
            self.transact(lambda c: c.exec_driver_sql("PRAGMA journal_mode = WAL").all())
        return current_format()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()

    def transact(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in one transaction. It may be run again, so it must be safe to repeat."""
        deadline, pause = time.monotonic() + PATIENCE, 0.02
        with self._as_store_error():
            while True:
                try:
                    with self._engine.begin() as connection:
                        return work(connection)
                except DBAPIError as error:
                    if not self._is_temporary(error) or time.monotonic() > deadline:
                        raise
                time.sleep(pause := min(2 * pause, 1.0))

    def rows(self, query: Any) -> list[Any]:
        return self.transact(lambda connection: list(connection.execute(query).all()))

    def stream(self, query: Any, size: int) -> Iterator[list[Any]]:
        """A large result, some rows at a time."""
        with self._as_store_error(), self._engine.connect() as connection:
            yield from map(
                list, connection.execute(query.execution_options(yield_per=size)).partitions()
            )

    def compact(self, tables: Iterable[Table]) -> None:
        """Rewrite the storage, so that deleted rows take no space and cannot be recovered."""
        with self._as_store_error(), self._engine.connect() as connection:
            run = connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql
            if not self.is_file:
                run(f"VACUUM FULL {', '.join(table.name for table in tables)}")
                return
            run("VACUUM")
            if run("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
                raise StoreError(
                    f"another program is reading {self.name}, so deleted text is still in its "
                    "files; close that program and run the same command again"
                )

    def column(self, column: Any) -> Any:
        """A column to select, or its default if this memory is too old to have it."""
        if column.info.get("since", 1) <= self.format:
            return column
        return cast(literal(column.server_default.arg), column.type).label(column.name)

    def insert(self, table: Table) -> Any:
        """An INSERT that can be told what to do on a conflict."""
        return import_module(f"sqlalchemy.dialects.{self._engine.dialect.name}").insert(table)

    def insert_new(self, table: Table) -> Any:
        """An INSERT that skips rows which are already there, and so can be repeated."""
        return self.insert(table).on_conflict_do_nothing()

    def _is_temporary(self, error: DBAPIError) -> bool:
        if self.is_file:
            return "locked" in str(error.orig)
        out_of_space = getattr(error.orig, "sqlstate", None) == "53100"
        lost = error.connection_invalidated or isinstance(error, OperationalError)
        return self._waits_for_server and lost and not out_of_space

    @contextmanager
    def _as_store_error(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            advice = ""
            if "full" in cause or "I/O" in cause or "No space" in cause:
                advice = ". What was stored is safe: free some space and run the command again"
            elif "malformed" in cause or "not a database" in cause:
                advice = ". It is damaged or is no memory: restore a copy, or choose another --db"
            raise StoreError(f"cannot use {self.name}: {cause}{advice}") from None


def _url_of(location: str) -> URL:
    if "://" not in location:
        return URL.create("sqlite", database=location)
    try:
        url = make_url(location)
    except (ArgumentError, ValueError):
        raise InputError("--db is neither a path nor a database URL") from None
    if "@" in f"{url.host}{url.database}" and url.username:  # the rest of a password
        raise InputError("in the URL given to --db, write an @ in the password as %40")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or not url.database:
        raise InputError("--db takes the path of a SQLite file, or a postgresql:// URL")
    return url


def _find_file(path: Path, create: bool) -> None:
    if path.is_file():
        return
    if not create:
        raise NoMemory(str(path))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # It will hold transcripts. SQLite gives its side files the same mode.
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    except OSError as error:
        raise StoreError(f"cannot create {path}: {error.strerror}") from None


def _sqlite(url: URL, write: bool) -> Engine:
    path = Path(str(url.database)).resolve()
    if not write and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
        # Reading normally creates side files. Here it cannot, or they would lock the owner out.
        how = {"mode": "ro"} if Path(f"{path}-wal").exists() else {"immutable": "1"}
        url = url.set(database=path.as_uri(), query={"uri": "true", **how})
    engine = create_engine(url, connect_args={"timeout": PATIENCE}, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def tune(connection: Any, _: object) -> None:
        # In WAL mode this survives the death of the process without an fsync at each commit.
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA cache_size = -16000")
        connection.execute(f"PRAGMA query_only = {not write}")

    return engine


def _postgres(url: URL, write: bool) -> Engine:
    try:
        engine = create_engine(url, connect_args=_NOTICE_A_DEAD_SERVER, hide_parameters=True)
    except ImportError:
        raise InputError("PostgreSQL needs: pip install 'attacker-bench[postgres]'") from None
    if not write:
        engine.update_execution_options(postgresql_readonly=True)
    return engine
