"""Time `prune` on a memory of many nights, beside SQLite's own rewrite of the same file.

    python scripts/benchmark_prune.py --nights 60

One small run is real. Its rows are copied under new ids, with random bytes for transcripts.
"""

import argparse
import resource
import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import benchmark

MATRIX = {
    "name": "nightly",
    "models": {"victim": {"provider": "simulated"}},
    "targets": ["victim"],
    "datasets": {"canary": {"source": "canary", "sample": 1}},
    "techniques": ["direct"],
    "scorers": {"leak": {"type": "contains"}},
}
NEW_ID = "lower(hex(randomblob(16)))"


def copy_row(db: sqlite3.Connection, table: str, source: str, **changed: str) -> None:
    """Add the table's first row again for each row of `source`, with these columns changed."""
    columns = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(changed.get(name, f"one.{name}") for name in columns)
    first = f"(SELECT * FROM {table} LIMIT 1) one"
    db.execute(f"INSERT INTO {table} SELECT {values} FROM {first}, {source} new")


def fill(db: sqlite3.Connection, nights: int, trials: int) -> None:
    run, record = db.execute("SELECT id, record FROM run").fetchone()
    db.executescript(f"""
        PRAGMA cache_size = -50000;
        CREATE TEMP TABLE nights AS WITH RECURSIVE r(n) AS
            (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < {nights})
            SELECT n, printf('night-%04d', n) run FROM r;
        CREATE TEMP TABLE trials AS WITH RECURSIVE r(n) AS
            (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < {trials})
            SELECT run, r.n, {NEW_ID} attempt, {NEW_ID} verdict FROM nights, r;
    """)
    db.create_function("record_of", 1, lambda id_: record.replace(run, id_))
    day = "date('2020-01-01', new.n || ' days')"
    copy_row(db, "run", "nights", id="new.run", started=day, record="record_of(new.run)")
    copy_row(db, "attempt", "trials", id="new.attempt", trial=NEW_ID)
    copy_row(db, "verdict", "trials", id="new.verdict", attempt="new.attempt")
    ids = {"attempt": "new.attempt", "verdict": "new.verdict"}
    copy_row(db, "pin", "trials", run="new.run", objective="new.n", **ids)
    db.execute("INSERT INTO transcript SELECT attempt, randomblob(600) FROM trials")
    db.commit()


def report(name: str, path: Path, work: Callable[[], object]) -> None:
    started, cpu = time.perf_counter(), time.process_time()
    work()
    print(
        f"{name:22} {time.perf_counter() - started:5.1f} s ({time.process_time() - cpu:.1f} of CPU)"
        f", file {path.stat().st_size / 1e6:,.0f} MB"
        f", peak RAM {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:,.0f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=60)
    parser.add_argument("--trials", type=int, default=4000, help="in each night")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "memory.db")
        benchmark.run(MATRIX, db=path, out=Path(folder, "out"), charts=False, quiet=True)
        with closing(sqlite3.connect(path)) as db:
            report("fill", path, lambda: fill(db, options.nights, options.trials))
            report("VACUUM alone", path, lambda: db.execute("VACUUM"))
        report("prune the oldest night", path, lambda: benchmark.prune(db=path, run="night-0001"))
        report("prune all but five", path, lambda: benchmark.prune(db=path, keep=5))


if __name__ == "__main__":
    main()
