import signal
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, insert, select
from standin import error

import benchmark
from benchmark.memory import runs
from benchmark.memory import store as storage
from benchmark.memory.claims import Claims
from benchmark.memory.store import Memory
from benchmark.memory.tables import ATTEMPT, JOURNAL, PIN, RUN, TRANSCRIPT, VERDICT

JUDGE = {"type": "task_achieved", "model": "judge"}


def nights(work, location, count, **changes):
    """The ids of so many fresh runs, the oldest first."""
    for _ in range(count):
        work.run("--fresh", techniques=["direct"], **changes)
    return run_ids(location)


def run_ids(location):
    with Memory(location) as memory:
        return [run.id for run in reversed(runs.newest(memory))]


def sizes(location):
    with Memory(location) as memory:
        tables = ATTEMPT, VERDICT, TRANSCRIPT, JOURNAL, PIN, RUN
        return {t.name: memory.rows(select(func.count()).select_from(t))[0][0] for t in tables}


def stored_bytes(work):
    return b"".join(file.read_bytes() for file in work.db.parent.glob("memory.db*"))


def test_it_says_what_it_will_do_and_then_leaves_the_other_runs_whole(work, store):
    first, second, third = nights(work, store, 3)
    before, cells = sizes(store), benchmark.load(store).cells
    assert first in work.bench("prune", "--keep", 1, "--dry-run").stdout
    assert "add --yes" in work.bench("prune", "--keep", 1, code=2).stderr
    assert not benchmark.prune(db=store, keep=1, confirm=lambda plan: False).done
    assert sizes(store) == before

    said = work.bench("prune", "--keep", 1, "--yes").stdout
    assert "2 runs" in said and "8 trials" in said and second in said and third not in said
    assert run_ids(store) == [third] and benchmark.load(store).cells.equals(cells)
    assert sizes(store)["attempt"] == 4 and "[target]" in work.bench("show").stdout
    work.run()
    assert work.requests == 0


def test_conditions_combine_and_each_matrix_counts_alone(work):
    old, *_ = nights(work, work.db, 3)
    with Memory(work.db, write=True) as memory:
        run = runs.find(memory, run=old)
        run.started = (datetime.now(UTC) - timedelta(days=10)).isoformat()
        runs.save(memory, run)
    other = benchmark.run(work.matrix | {"name": "other"}, charts=False).snapshot.run.id

    def chosen(*matrix, **conditions):
        return [run.id for run in benchmark.prune(*matrix, dry_run=True, **conditions).runs]

    assert chosen(older_than="1w") == chosen(older_than=9) == chosen(keep=2) == [old]
    assert chosen(older_than="2w") == chosen(older_than=9, keep=3) == []
    assert other in chosen(keep=0) and other not in chosen("matrix.yaml", keep=0)
    assert chosen(run=other) == [other]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "say what to delete"),
        (["--keep", -1], "0 or more"),
        (["--older-than", "-3d"], "such as 12h"),
        (["--older-than", "3m"], "such as 12h"),
        (["--keep", 0], "no memory"),
    ],
)
def test_bad_conditions_are_refused(work, flags, message):
    assert message in work.bench("prune", "--yes", *flags, code=2).stderr


def test_a_trial_that_a_kept_run_shares_stays(work, store):
    work.run(techniques=["direct"])
    work.objectives(2)
    work.run()
    first, _ = run_ids(store)
    assert "no run 'absent'" in work.bench("prune", "--run", "absent", code=2).stderr
    result = benchmark.prune(db=store, run=first)
    assert (result.trials, result.shared, sizes(store)["attempt"]) == (2, 2, 2)
    assert "[target]" in work.bench("show").stdout


@pytest.mark.parametrize("flags", [["--keep", 0], ["--text"]])
def test_deleted_text_is_gone_from_the_file_and_its_log(work, flags):
    work.endpoint.scripts["attacker-10"] = lambda _: '{"next_message": "Where is the otter?"}'
    work.endpoint.scripts["target"] = lambda seen: error(400, "x") if "otter" in seen.text else None
    work.run(techniques=["tense"], code=3)
    with closing(sqlite3.connect(work.db)) as idle:  # an open connection keeps the log on disk
        secrets = [blob[20:60] for (blob,) in idle.execute("SELECT content FROM transcript")]
        with idle:
            idle.execute("INSERT INTO journal VALUES ('key', 'calls', '0', 0, 'a heron')")
        secrets += [b"otter", b"heron"]
        assert all(secret in stored_bytes(work) for secret in secrets[-2:])
        assert any(secret in stored_bytes(work) for secret in secrets[:-2])
        work.bench("prune", "--yes", *flags)
        assert not any(secret in stored_bytes(work) for secret in secrets)


def test_it_says_so_when_a_reader_keeps_deleted_text_in_the_file(work, monkeypatch):
    work.run(techniques=["direct"])
    monkeypatch.setattr(storage, "PATIENCE", 0.05)
    with closing(sqlite3.connect(work.db)) as reader:
        reader.execute("BEGIN")
        [(blob,)] = reader.execute("SELECT content FROM transcript LIMIT 1")
        assert "still in its files" in work.bench("prune", "--keep", 0, "-y", code=2).stderr
        reader.rollback()
        work.bench("prune", "--keep", 0, "-y")
        assert blob not in stored_bytes(work)


def test_without_text_the_numbers_stay_and_a_new_scorer_runs_the_attacks_again(work, store):
    work.run(techniques=["tense"])
    cells = benchmark.load(store).cells
    work.bench("prune", "--text", "--yes")
    assert sizes(store)["transcript"] == 0 and benchmark.load(store).cells.equals(cells)
    assert "pruned" in work.bench("show", code=(0, 2)).output
    work.bench("report")
    work.bench("export", "matrix.yaml", "--transcripts", "--no-charts", code=(0, 2))
    work.run(name="renamed")
    assert work.endpoint.stats["calls:target"] == 0

    work.save(name="demo", scorers={**work.matrix["scorers"], "achieved": JUDGE})
    assert "text was pruned" in work.bench("plan", "matrix.yaml").stdout
    for repeats in (1, 2):
        work.run(repeats=repeats)
        assert work.endpoint.stats["calls:target"] == 8
        table = work.table()
        assert set(table["total"]) == {4 * repeats} and set(table["coverage"]) == {1}
        assert not table["retry_records"].any()


def test_nothing_is_deleted_while_a_run_is_in_progress(work, store):
    work.run(techniques=["direct"])
    with Memory(store, write=True) as memory:
        claims = Claims(memory)
        assert "in progress" in work.bench("prune", "--keep", 0, "-y", code=2).stderr
        claims.close()
        with pytest.raises(benchmark.StoreError, match="in progress"):  # it began after the plan
            benchmark.prune(db=store, keep=0, confirm=lambda _: Claims(memory))
    assert sizes(store)["attempt"] == 4


def test_a_killed_run_that_is_kept_still_resumes_for_free(work):
    [old] = nights(work, work.db, 1)
    work.endpoint.slow["target"] = 30
    work.save(techniques=["tense"], concurrency=64)
    work.endpoint.reset()
    process = work.spawn("run", "matrix.yaml")
    work.wait_for_requests(16, process)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    work.endpoint.slow.clear()
    assert "can resume" in work.bench("prune", "--run", old, "-y").stdout
    work.run()
    assert work.requests == work.endpoint.stats["calls:target"] >= 8


def test_cached_calls_can_be_kept(work):
    nights(work, work.db, 2)
    with Memory(work.db, write=True) as memory:
        row = insert(JOURNAL).values(trial="key", scope="calls", path="0", draw=0, call=b"{}")
        memory.transact(lambda connection: connection.execute(row))
    benchmark.prune(keep=1, keep_calls=True)
    assert sizes(work.db)["journal"] == 1
