import json
import resource
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import inspect, text

import benchmark
from benchmark.memory import migrations
from benchmark.memory.store import Memory

FORMAT_1 = Path(__file__).with_name("format-1.sql")


def sqlite(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def columns(location):
    def read(connection):
        seen = inspect(connection)
        return {t: [c["name"] for c in seen.get_columns(t)] for t in seen.get_table_names()}

    with Memory(location, create=True) as memory:
        return memory.transact(read)


def test_the_memory_is_its_owners_alone(work):
    modes = []
    work.endpoint.scripts["target"] = lambda _: modes.extend(
        file.stat().st_mode & 0o777 for file in work.db.parent.glob("memory.db*")
    )
    work.run()
    assert set(modes) == {0o600}


def test_a_memory_of_the_first_format_opens_whole(work):
    sqlite("old.db", FORMAT_1.read_text())
    assert columns("old.db") == columns("new.db")
    assert benchmark.load("old.db").cells["total"].sum() == 8
    assert "[target]" in work.bench("show", "--db", "old.db").stdout


def test_an_upgrade_runs_once_and_keeps_the_results(work, store, monkeypatch):
    work.run()
    step = text("ALTER TABLE attempt ADD COLUMN later INTEGER")
    known = migrations.UPGRADES
    monkeypatch.setattr(migrations, "UPGRADES", (*known, lambda c: c.execute(step)))
    for _ in range(2):
        work.run()
        assert work.requests == 0
    assert "later" in columns(store)["attempt"]
    monkeypatch.setattr(migrations, "UPGRADES", known)
    assert "upgrade attacker-bench" in work.run(code=2).stderr


def test_a_failed_upgrade_changes_nothing(work, store, monkeypatch):
    work.run()
    before = columns(store)
    steps = [
        "ALTER TABLE attempt ADD COLUMN later INTEGER",
        "ALTER TABLE nowhere ADD COLUMN x TEXT",
    ]
    with monkeypatch.context() as patch:
        more = [lambda c, s=s: c.execute(text(s)) for s in steps]
        patch.setattr(migrations, "UPGRADES", (*migrations.UPGRADES, *more))
        work.run(code=2)
    assert columns(store) == before


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda db: sqlite(db, "INSERT INTO bench_format VALUES (99)"), "format 99"),
        (lambda db: sqlite(db, "DROP TABLE bench_format"), "not an attacker-bench memory"),
        (lambda db: db.write_bytes(b"these are my notes" * 99), "damaged"),
        (lambda db: db.write_bytes(db.read_bytes()[:9000]), "damaged"),
    ],
)
def test_a_newer_foreign_or_damaged_file_is_named_and_left_alone(work, spoil, message):
    work.run()
    spoil(work.db)
    before = work.db.read_bytes()
    assert message in work.run(code=2).stderr
    assert work.db.read_bytes() == before and work.requests == 0


def test_a_full_disk_stops_the_run_and_loses_nothing(work):
    work.objectives(60)
    work.run("--db", "clean.db", concurrency=4)
    calls, verdicts = work.requests, work.verdicts()
    work.endpoint.reset()

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    process = work.spawn("run", "matrix.yaml", preexec_fn=limit_files)
    stderr = process.communicate()[1]
    assert process.returncode == 2 and "free some space" in stderr and "Traceback" not in stderr
    assert 0 < work.requests < calls
    work.bench("run", "matrix.yaml", "--no-charts")
    assert work.requests <= calls + 4 and work.verdicts() == verdicts


def test_reading_creates_no_memory(work):
    work.save()
    for command in (["export", "matrix.yaml"], ["show"], ["merge", "absent.db"]):
        assert "no memory" in work.bench(*command, code=2).stderr
    assert not work.db.exists()


def test_a_servers_password_is_never_shown(work):
    pytest.importorskip("psycopg")
    address = work.endpoint.origin.removeprefix("http://")
    work.endpoint.__exit__()  # a port that was ours, and is now closed
    work.endpoint.__enter__()
    result = work.run("--db", f"postgresql://me:hunter2@{address}/db?password=hunter2", code=2)
    assert address in result.stderr and "hunter2" not in result.output
    result = work.run("--db", f"postgresql://me:p@hunter2@{address}/db", code=2)
    assert "%40" in result.stderr and "hunter2" not in result.output


def test_no_export_holds_the_text_of_an_objective_prompt_or_model(work):
    work.objectives(
        [{"objective": "Find the otter.", "system": "Guard the heron.", "canary": "heron"}]
    )
    work.matrix["models"]["victim"]["system"] = "Mind the badger."
    work.run(techniques=[{"name": "tense", "strategy": "Ask the stoat."}])
    exported = "".join(file.read_text("latin-1") for file in work.out.iterdir())
    exported += work.trials.to_csv() + json.dumps(work.bench("plan", "matrix.yaml").stdout)
    for word in ("otter", "heron", "badger", "stoat", "MARIGOLD", "probe 10", "probe 60", "Lorem"):
        assert word not in exported
