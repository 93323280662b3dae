"""Which process is running which trial, so that concurrent runs never pay twice for one."""

import math
import os
import socket
import time
from collections.abc import Collection

from sqlalchemy import Connection, delete, extract, func, select

from benchmark.core.records import new_id
from benchmark.memory.store import Memory
from benchmark.memory.tables import CLAIM, RUNNER

HEARTBEAT = 2.0
LEASE = 30
"""Seconds of silence after which a runner on another machine is taken for dead."""
_NOW = extract("epoch", func.current_timestamp())  # the store's clock: runners' own may differ


class Claims:
    def __init__(self, memory: Memory) -> None:
        self._memory, self.runner, self._host = memory, new_id(), socket.gethostname()
        self._last_beat = self._trusting_until = time.monotonic()
        self.beat()

    def beat(self) -> None:
        """Record that this runner is alive, and free the claims of any that is dead."""
        alive = self._memory.insert(RUNNER).values(
            id=self.runner, host=self._host, pid=os.getpid(), heartbeat=_NOW
        )
        alive = alive.on_conflict_do_update(index_elements=["id"], set_={"heartbeat": _NOW})
        silent = (RUNNER.c.heartbeat < _NOW - LEASE).label("silent")
        others = select(RUNNER, silent).where(RUNNER.c.id != self.runner)

        def renew(connection: Connection) -> None:
            connection.execute(alive)
            now = time.monotonic()
            if now - self._last_beat > LEASE / 2:  # whatever delayed us may have delayed the others
                self._trusting_until = now + LEASE
            self._last_beat = now
            for other in connection.execute(others).all():
                silent = other.silent and now >= self._trusting_until
                if silent or (other.host == self._host and not _is_running(other.pid)):
                    _remove(connection, other.id)

        self._memory.transact(renew)

    def take(self, trials: Collection[str]) -> set[str]:
        """Claim those of the trials that no other runner holds, and return them."""
        rows = [{"trial": trial, "runner": self.runner} for trial in sorted(trials)]
        mine = select(CLAIM.c.trial).where(CLAIM.c.trial.in_(trials), CLAIM.c.runner == self.runner)

        def claim(connection: Connection) -> set[str]:
            connection.execute(self._memory.insert_new(CLAIM), rows)
            return set(connection.scalars(mine))

        return self._memory.transact(claim) if rows else set()

    def close(self) -> None:
        self._memory.transact(lambda connection: _remove(connection, self.runner))


def live_runners(connection: Connection) -> list[str]:
    """The processes that are running trials now, each as "host (process id)"."""
    here, silent = socket.gethostname(), (RUNNER.c.heartbeat < _NOW - LEASE).label("silent")
    return [
        f"{runner.host} (process {runner.pid})"
        for runner in connection.execute(select(RUNNER, silent))
        # On this machine a silent runner may only be suspended.
        if (_is_running(runner.pid, runner.heartbeat) if runner.host == here else not runner.silent)
    ]


def _remove(connection: Connection, runner: str) -> None:
    connection.execute(delete(CLAIM).where(CLAIM.c.runner == runner))
    connection.execute(delete(RUNNER).where(RUNNER.c.id == runner))


def _is_running(pid: int, started_by: float = math.inf) -> bool:
    """`started_by` rules out a later process that was given the same id."""
    import psutil

    try:
        process = psutil.Process(pid)
        return (
            process.status() != psutil.STATUS_ZOMBIE and process.create_time() < started_by + LEASE
        )
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
