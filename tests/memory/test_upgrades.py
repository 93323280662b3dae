import asyncio
import os
import zlib

import pytest
from sqlalchemy import text

import benchmark
from benchmark.core.chat import Chat, Message
from benchmark.core.errors import StoreError
from benchmark.core.model import Reply
from benchmark.core.objective import Objective
from benchmark.core.records import Attempt, Call, Judgement, Transcript
from benchmark.core.verdict import Verdict
from benchmark.memory import encoding, recall, runs
from benchmark.memory.store import Memory
from benchmark.memory.writer import Writer


def take_back_to_format_1(location):
    steps = [
        "ALTER TABLE attempt DROP COLUMN version",
        "ALTER TABLE attempt DROP COLUMN reply_hash",
        "ALTER TABLE attempt DROP COLUMN fingerprint",
        "ALTER TABLE verdict DROP COLUMN breaches",
        "UPDATE bench_format SET version = 1",
    ]
    with Memory(location, write=True) as memory:
        memory.transact(lambda connection: [connection.execute(text(step)) for step in steps])


def state(location):
    with Memory(location) as memory:
        [pinned] = runs.pinned(memory, runs.find(memory).id, 100)
        versions = {s.version for s in recall.statuses(memory, pinned["trial"]).values()}
        return memory.format, versions, all(pinned["reply_hash"]), set(pinned["breaches"])


def attempt(id_, *replies, status="done", version=2, calls=()):
    chat = Chat(tuple(Message("assistant", reply, "target") for reply in replies))
    return Attempt(id_, "t", status, "", Transcript(Objective("o"), chat, (chat,), calls), version)


def keep(memory, *records):
    async def write():
        writer = Writer(memory)
        for record in records:
            writer.keep(record)
        writer.flush()

    asyncio.run(write())


def test_reading_leaves_an_old_memory_as_it_is_and_a_run_upgrades_it(work, store):
    work.run()
    verdicts = work.verdicts()
    assert state(store) == (2, {2}, True, {""})
    take_back_to_format_1(store)
    for command in ("export", "plan", "show", "history", "report"):
        work.bench(command, "matrix.yaml", *["--no-charts"] * (command == "export"))
    work.bench("merge", store, "--db", "copy.db")
    assert state(store) == (1, {1}, False, {""}) and work.verdicts() == verdicts
    assert state("copy.db") == (2, {1}, False, {""})
    work.run()
    assert state(store)[:2] == (2, {1}) and work.requests == 0


def test_a_memory_opened_for_reading_refuses_a_write(store):
    Memory(store, create=True).close()
    with Memory(store) as memory, pytest.raises(StoreError, match=r"read-?only"):
        keep(memory, attempt("a"))


def test_a_file_that_is_not_ours_to_write_gets_no_side_files(work, monkeypatch):
    work.run("--db", "a #1 100%/memory.db")
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anything
    with Memory("a #1 100%/memory.db") as memory:
        assert runs.find(memory).state == "complete"
        assert not list(work.folder.glob("*/memory.db-*"))
    assert benchmark.load("a #1 100%/memory.db").cells["total"].sum() == 8


def test_evidence_and_breaches_come_back_even_on_an_attempt_that_failed(store):
    verdict = Verdict("success", 1.0, turn=1, evidence="it is MARIGOLD", breaches=("pay", "mail"))
    records = attempt("a", "hello", status="error"), Judgement("v", "t", "a", "leak", verdict)
    with Memory(store, create=True) as memory:
        keep(memory, *records)
        assert (
            recall.attempts(memory, ["a"])["a"],
            recall.judgements(memory, ["v"])["v"],
        ) == records
        assert recall.statuses(memory, ["t"])["t"].decided_by("leak")


def test_an_attempt_of_a_newer_version_replaces_a_finished_one(store):
    with Memory(store, create=True) as memory:
        keep(memory, attempt("b", version=1), attempt("a", status="error"))
        found = recall.statuses(memory, ["t"])["t"]
        assert (found.attempt, found.version, found.retry_records) == ("a", 2, 0)


def test_the_reply_hash_depends_on_the_distinct_replies_alone():
    def hashed(*replies):
        return encoding.attempt_values(attempt("a", *replies))["reply_hash"]

    assert hashed("no", "yes", "no") == hashed("yes", "no") != hashed("no") != hashed("") == ""


def test_a_lost_session_counts_as_a_retry():
    lost = Call("0", "target", "model", Reply("", finish="session_lost"))
    assert encoding.attempt_values(attempt("a", calls=(lost,)))["retries"] == 1


def test_a_blob_is_read_by_its_version():
    assert encoding.unpack(zlib.compress(b"[1]"), list[int]) == [1]
    assert encoding.unpack(encoding.pack([1]), list[int]) == [1]
    with pytest.raises(StoreError, match="later release"):
        encoding.decode(b'{"version": 99, "value": [1]}', list[int])
