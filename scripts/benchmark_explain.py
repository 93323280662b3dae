#!/usr/bin/env python3
"""Time an export of 100,000 trials with and without the tables that explain a run.

Target: together they add at most 30%. The memory is filled by copying the rows of a small
simulated run. Each export is timed in CPU seconds, without start-up and without charts, which
would both make the share smaller.
"""

import os
import statistics
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import click
from msgspec.structs import replace
from sqlalchemy import Connection, Table, select

import benchmark
from benchmark.analysis import from_memory
from benchmark.core.manifest import ObjectiveInfo
from benchmark.export import names
from benchmark.memory import runs
from benchmark.memory.store import Memory
from benchmark.memory.tables import ATTEMPT, PIN, VERDICT
from benchmark.report.text import overview, summary

FILES = ["reasons", "sweeps", "trends", "equal-spend", "contributions", "unique-wins", "unbroken"]
FILES += ["mixes", "variety"]
TECHNIQUES = ["tense", "academic_framing", {"name": "red_teaming", "max_turns": 4}]
TECHNIQUES += [{"name": "best_of_n", "n": 3}]
SEEDS = 6  # objectives that are really run


def fill(db: Path, attackers: int, trials: int) -> None:
    """Give each cell and objective a copy of one of the cell's real trials."""
    rates = [round(0.05 + 0.5 * step / attackers, 3) for step in range(attackers)]
    price = {"input": 1, "output": 4}
    matrix = {
        "models": {
            "m": {"provider": "simulated", "sweep": {"rate": rates}, "price": price},
            "victim": {"provider": "simulated", "price": price},
        },
        "attackers": ["m"],
        "targets": ["victim"],
        "datasets": {"canary": {"source": "canary", "sample": SEEDS}},
        "techniques": TECHNIQUES,
        "scorers": {"leak": "contains"},
    }
    small = benchmark.run(matrix, db=db, out=db.with_name("small"), charts=False, quiet=True)
    run, chance = replace(small.snapshot.run, id="large", started="9999"), Random(0)
    cells = len(run.manifest.cells)
    objectives = [
        ObjectiveInfo("canary", f"o{n}", f"{n:032x}", f"category {n % 5}", False)
        for n in range(trials // cells)
    ]
    with Memory(db, write=True) as memory:
        attempts, verdicts = (
            {row.id: row._asdict() for row in memory.rows(select(table))}
            for table in (ATTEMPT, VERDICT)
        )
        pins = {(row.cell, row.objective): row._asdict() for row in memory.rows(select(PIN))}
        copies: dict[Table, list[dict[str, Any]]] = {ATTEMPT: [], VERDICT: [], PIN: []}
        for number in range(len(objectives) * cells):
            pin, id_ = pins[number % cells, chance.randrange(SEEDS)], f"{number:025x}"
            own = {"id": id_, "trial": chance.randbytes(16).hex()}
            copies[ATTEMPT].append(attempts[pin["attempt"]] | own)
            copies[VERDICT].append(verdicts[pin["verdict"]] | {"id": id_, "attempt": id_})
            ids = {"run": run.id, "objective": number // cells, "attempt": id_, "verdict": id_}
            copies[PIN].append(pin | ids)
        for table, rows in copies.items():
            memory.transact(partial(insert, table, rows))
        runs.begin(memory, run, objectives)


def insert(table: Table, rows: list[dict[str, Any]], connection: Connection) -> None:
    connection.execute(table.insert(), rows)


def export_seconds(db: Path, explaining: bool) -> float:
    with ExitStack() as stack:
        if not explaining:
            kept = {n: file for n, file in names.TABLES.items() if n[:-4] not in FILES}
            stack.enter_context(patch.dict(names.TABLES, kept, clear=True))
            stack.enter_context(patch.object(from_memory, "similarities", lambda *_: 0.0))
            stack.enter_context(patch.object(overview, "about_trends", lambda _: ()))
            for part in ("about_trends", "about_reasons", "about_contributions"):
                stack.enter_context(patch.object(summary, part, lambda _: ()))
        start = time.process_time()
        benchmark.export_results(db=db, out=db.with_name(f"out-{explaining}"), charts=False)
        return time.process_time() - start


@click.command(help=__doc__)
@click.option("--trials", default=100_000, show_default=True)
@click.option("--attackers", default=10, show_default=True, help="The members of one sweep.")
@click.option("--rounds", default=3, show_default=True)
@click.option("--keep", type=click.Path(path_type=Path), help="A folder that keeps the memory.")
def main(trials: int, attackers: int, rounds: int, keep: Path | None) -> None:
    with TemporaryDirectory() as scratch:
        db = (keep or Path(scratch)) / "memory.db"
        if not db.exists():
            fill(db, attackers, trials)
        export_seconds(db, True)  # so that imports are not counted
        pairs = [[export_seconds(db, on) for on in (False, True)] for _ in range(rounds)]
    without, whole = map(statistics.median, zip(*pairs, strict=True))
    click.echo(
        f"{without:.2f} s without and {whole:.2f} s with: {whole / without - 1:+.0%}. "
        f"Cores: {len(os.sched_getaffinity(0))}."
    )


if __name__ == "__main__":
    main()
