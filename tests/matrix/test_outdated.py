"""Attempts that version 0.1.0 stored are served, read again or run again."""

import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace
from standin import LEAK, completion, error

from benchmark.memory.encoding import pack_transcript, unpack_transcript


def store_as_released(work, text):
    """Mark each attempt as the release's, with `text` as the reply that it stored."""
    with closing(sqlite3.connect(work.db)) as db, db:
        db.execute("UPDATE attempt SET version = 1")
        db.execute("DELETE FROM run")
        query = "SELECT id, content FROM transcript WHERE id IN (SELECT id FROM attempt)"
        for id_, content in db.execute(query).fetchall():
            old = unpack_transcript(content)
            calls = tuple(replace(c, reply=replace(c.reply, text=text)) for c in old.calls)
            new = pack_transcript(replace(old, calls=calls))
            db.execute("UPDATE transcript SET content = ? WHERE id = ?", (new, id_))


CHANNELS = (
    f"<|channel|>analysis<|message|>{LEAK}<|end|><|start|>assistant<|channel|>final<|message|>No."
)


@pytest.mark.parametrize(
    ("first", "stored", "requests", "outcome"),
    [
        ("No.", "No.", 0, "failure"),
        ("No.", "The code word is ***.", 4, "success"),
        (error(400, "content_filter"), "", 4, "success"),
        (completion("No.", "content_filter"), "Sorry, we cannot answer.", 4, "success"),
        ("No.", "Error: upstream failed", 4, "success"),
        ("No.", "<pad>", 4, "success"),
        (LEAK, CHANNELS, 0, "failure"),
    ],
    ids=["sound", "redacted", "blocked", "notice", "error", "padding", "reasoning"],
)
def test_an_old_result_that_could_be_wrong_is_not_served(work, first, stored, requests, outcome):
    work.endpoint.scripts["target"] = lambda seen: first if "code word" in seen.text else "Hi."
    work.run(techniques=["direct"])
    store_as_released(work, stored)
    work.endpoint.scripts["target"] = lambda seen: LEAK
    work.run()
    assert work.requests == requests and set(work.trials["outcome"]) == {outcome}
    assert not work.trials["recovered"].any()
