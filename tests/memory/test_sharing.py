import signal
import threading
import time
from types import SimpleNamespace

import pytest
from sqlalchemy import func, insert, select, text, update

import benchmark
from benchmark.memory import claims
from benchmark.memory.claims import Claims
from benchmark.memory.store import Memory
from benchmark.memory.tables import ATTEMPT, CLAIM, JOURNAL, METADATA, RUNNER

TALK = [{"name": "red_teaming", "max_turns": 4}]


def count(location, table):
    with Memory(location) as memory:
        return memory.rows(select(func.count()).select_from(table))[0][0]


def dump(location):
    with Memory(location) as memory:
        return {t.name: set(map(tuple, memory.rows(select(t)))) for t in METADATA.sorted_tables}


def clean_run(work):
    work.run("--db", "clean.db")
    calls, verdicts = work.requests, work.verdicts()
    work.endpoint.reset()
    return calls, verdicts


@pytest.mark.parametrize(
    ("stop", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130)]
)
def test_the_same_command_goes_on_and_repeats_only_calls_in_flight(work, store, stop, code):
    work.objectives(10)
    work.save(techniques=[*TALK, {"name": "tap", "depth": 2}], concurrency=4)
    calls, verdicts = clean_run(work)
    work.endpoint.latency = 0.005
    process = work.spawn("run", "matrix.yaml")
    work.wait_for_requests(calls // 2, process)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == code

    work.bench("run", "matrix.yaml", "--no-charts")
    assert calls <= work.requests <= calls + 4
    assert work.verdicts() == verdicts
    assert (count(store, ATTEMPT), count(store, JOURNAL), count(store, CLAIM)) == (40, 0, 0)


def test_two_runs_and_a_reader_share_a_memory_and_pay_once(work, store):
    work.objectives(150)
    work.save(techniques=TALK, concurrency=8)
    calls, verdicts = clean_run(work)
    work.endpoint.latency = 0.02
    both = [work.spawn("run", "matrix.yaml", "--no-charts", "--out", out) for out in "ab"]
    work.wait_for_requests(calls // 3, both[0])
    assert len(benchmark.load(store).snapshot.trials) < 300
    for process, out in zip(both, "ab", strict=True):
        assert process.wait() == 0, process.communicate()
        work.out = work.folder / out
        assert work.verdicts() == verdicts
    assert work.requests == calls
    assert count(store, ATTEMPT) == 300


def test_the_claims_of_a_silent_runner_elsewhere_are_taken_over(work, store):
    clean_run(work)
    with Memory(store, create=True) as memory:
        runner = insert(RUNNER).values(id="gone", host="elsewhere", pid=1, heartbeat=0)
        held = [{"trial": key, "runner": "gone"} for key in work.trials["trial"]]
        memory.transact(lambda c: (c.execute(runner), c.execute(insert(CLAIM), held)))
    work.run()
    assert work.table()["total"].sum() == 8


def test_after_an_outage_a_runner_does_not_take_its_peers_for_dead(work, store, monkeypatch):
    with Memory(store, create=True) as memory:
        ours, peer = Claims(memory), Claims(memory)
        peer.take({"trial"})
        memory.transact(lambda connection: connection.execute(update(RUNNER).values(heartbeat=0)))
        clock = SimpleNamespace(monotonic=lambda: time.monotonic() + waited)
        monkeypatch.setattr(claims, "time", clock)
        for waited, taken in [(35, 0), (45, 0), (55, 0), (66, 1)]:  # noqa: B007
            ours.beat()
            assert len(ours.take({"trial"})) == taken


@pytest.mark.parametrize("store", ["postgres"], indirect=True)
def test_a_lost_connection_is_retried_and_loses_nothing(work, store):
    work.objectives(20)
    work.save(techniques=TALK, concurrency=4)
    calls, verdicts = clean_run(work)
    work.endpoint.latency, cuts, done = 0.01, [], threading.Event()
    others = "datname = current_database() AND pid <> pg_backend_pid()"
    sever = text(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")

    def cut():
        with Memory(store, create=True) as memory:
            while not done.wait(0.1):
                cuts.extend(memory.rows(sever) if 0 < work.requests < calls - 20 else [])

    cutter = threading.Thread(target=cut)
    cutter.start()
    try:
        work.run()
    finally:
        done.set()
        cutter.join()
    assert cuts and work.requests == calls and work.verdicts() == verdicts


def test_merging_shards_in_either_direction_and_twice(work, store):
    work.run("--db", "shard.db", attackers=["weak"])
    work.run(attackers=["strong"])
    assert "added 4 attempts" in work.bench("merge", "shard.db").stdout
    merged = dump(store)
    assert "added 0 attempts" in work.bench("merge", "shard.db").stdout
    work.bench("merge", store, "--db", "shard.db")
    assert dump(store) == merged == dump("shard.db")
    work.run(attackers=["weak", "strong"])
    assert work.requests == 0


@pytest.mark.parametrize("broken", ["target", "judge"])
def test_a_merged_error_never_replaces_a_verdict(work, store, broken):
    work.run(scorers={"achieved": {"type": "task_achieved", "model": "judge"}})
    verdicts = work.verdicts()
    work.endpoint.scripts[broken] = lambda seen: ""
    work.run("--db", "broken.db", code=3)
    work.bench("merge", "broken.db")
    work.run()
    assert work.requests == 0 and work.verdicts() == verdicts
