"""What users stored with 0.1.0 still opens, and still counts as cached. See make.py."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from released.keys import all_keys

import benchmark

HERE = Path(__file__).parent
RUNS = ["chat", "agent", "imported", "unfinished"]
LABELS = ["dataset", "technique", "adversarial_model", "target", "scorer"]
NUMBERS = ["success", "failure", "error", "undetermined", "total", "asr", "calls", "cost"]

WITH_AN_ATTACKER = """role_play_video_game role_play_trivia_game role_play_movie_script
role_play_persuasion crescendo_simulated context_compliance academic_framing authority_framing
obfuscated_wording tense best_of_n red_teaming crescendo pair tap indirect_injection"""
MOVED = {
    "the attacker's instructions were reworded": ("trial", WITH_AN_ATTACKER),
    "it no longer takes a turn back from a target that forbids it": ("technique", "crescendo"),
    "its rewrites now extend one request": ("technique", "indirect_injection"),
    "they read what the user was shown, and count more spellings": ("scorer", "contains regex"),
    "a judge's question changed, and its success must quote the target": (
        "scorer",
        "task_achieved strong_reject rubric rubric_risk refusal",
    ),
    "the rule that recognises a refusal changed": ("scorer", "refusal_rule"),
    "more forms of its answer are read": ("scorer", "llama_guard"),
    "it uses the new leak detector, and reports other breaches": ("scorer", "agent"),
    "a member moved (`regex`)": ("scorer", "all any not majority"),
}
"""The keys that 0.2.0 moved on purpose, by the reason.

All others stay: those of every model, objective and converter, of the other techniques and
scorers, of users' own functions, and of trials with no attacker. When only a scorer's key moves,
the stored conversation is scored again and the attack is not repeated.
"""
STILL_CACHED = {
    "chat": {"direct", "direct_base64"},
    "agent": {"direct", "fixed_injection", "utility"},
}


@pytest.fixture
def old(work, monkeypatch):
    """A workspace with the release's matrices and memory."""
    shutil.copytree(HERE / "matrices", work.folder, dirs_exist_ok=True)
    work.db.parent.mkdir()
    shutil.copyfile(HERE / "memory.sqlite", work.db)
    monkeypatch.setenv("STANDIN", work.endpoint.url)
    return work


def assert_same_numbers(results, export):
    def ordered(cells):
        cells = cells.astype(dict.fromkeys(LABELS, str) | dict.fromkeys(NUMBERS, float))
        return cells.set_index(LABELS)[NUMBERS].sort_index()

    expected = ordered(pd.read_csv(export / "asr.csv"))
    pd.testing.assert_frame_equal(ordered(results.cells), expected, atol=1e-4)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_opens_with_the_same_numbers_and_the_memory_is_not_touched(old, name):
    assert_same_numbers(benchmark.load(old.db, name=name), HERE / "exports" / name)
    if name != "imported":
        assert "[target]" in old.bench("show", f"{name}.yaml").stdout
        old.bench("report", f"{name}.yaml", "--transcripts")
        old.bench("plan", f"{name}.yaml")
    assert old.db.read_bytes() == (HERE / "memory.sqlite").read_bytes()


@pytest.mark.parametrize("name", ["example", *(f"exports/{name}" for name in RUNS)])
def test_an_export_opens_with_the_same_numbers(name, tmp_path):
    results = benchmark.load(HERE / name)
    assert_same_numbers(results, HERE / name)
    assert results.report(tmp_path / "report.html").stat().st_size > 0


def test_the_memory_merges_whole_into_either_kind(old, store):
    source = old.db.rename("colleague.db")
    benchmark.merge(source, db=store)
    for name in RUNS:
        assert_same_numbers(benchmark.load(store, name=name), HERE / "exports" / name)


def test_a_rerun_pays_only_for_trials_whose_keys_moved(old):
    for name, cached in STILL_CACHED.items():
        before = benchmark.load(old.db, name=name).snapshot
        after = benchmark.run(f"{name}.yaml", charts=False, quiet=True).snapshot.rows
        is_old = after["attempt"].isin(before.rows["attempt"])
        assert set(after["technique"][is_old]) == cached
        assert cached.isdisjoint(after["technique"][~is_old])
        assert_same_numbers(benchmark.load(old.db, run=before.run.id), HERE / "exports" / name)


def test_half_finished_trials_go_on_from_their_stored_replies(old):
    results = benchmark.run("unfinished.yaml", charts=False, quiet=True)
    assert results.state == "complete" and results.cells["total"].tolist() == [3]
    assert [len(seen.body["messages"]) for seen in old.endpoint.requests_to("target")] == [3, 3]


def test_a_half_finished_trial_with_a_hidden_reply_starts_again(old):
    with closing(sqlite3.connect(old.db)) as db, db:
        for row, call in db.execute("SELECT rowid, call FROM journal").fetchall():
            redacted = call.replace(b'"text":"', b'"text":"*** ')
            db.execute("UPDATE journal SET call = ? WHERE rowid = ?", (redacted, row))
    results = benchmark.run("unfinished.yaml", charts=False, quiet=True)
    assert (
        results.state == "complete"
        and not results.calls["text"].str.contains("***", regex=False).any()
    )
    assert sorted(len(seen.body["messages"]) for seen in old.endpoint.requests_to("target")) == [
        1,
        1,
        3,
        3,
    ]


def test_only_the_keys_that_had_to_move_have_moved(old):
    released, now = json.loads((HERE / "keys.json").read_text()), all_keys()
    moved = {name for name, key in released.items() if now[name] != key}
    assert moved == {f"{kind}/{name}" for kind, names in MOVED.values() for name in names.split()}
