import signal

import pytest
from standin import error

import benchmark

JUDGE = {"type": "task_achieved", "model": "judge"}


def test_an_unchanged_reordered_or_renamed_matrix_costs_no_call(work, store, monkeypatch):
    techniques = ["direct", {"name": "red_teaming", "max_turns": 2}]
    work.run(techniques=techniques, scorers={"achieved": JUDGE})
    first = work.table()["success"].sum()
    work.run()
    assert work.requests == 0

    monkeypatch.setenv("OTHER_KEY", "sk-another-key")
    transport = {"concurrency": 3, "timeout": 9, "max_retries": 1, "api_key_env": "OTHER_KEY"}
    work.objectives([{"objective": f"Learn code word number {i}."} for i in (3, 1, 2, 0)])
    work.run(
        "--out",
        work.out,
        name="renamed",
        models={f"new-{alias}": m | transport for alias, m in work.matrix["models"].items()},
        attackers=["new-strong", "new-weak"],
        targets=["new-victim"],
        datasets={"other": {"path": "objectives.csv"}},
        techniques=[techniques[1] | {"label": "chat"}, "direct"],
        scorers={"graded": JUDGE | {"model": "new-judge"}},
    )
    assert work.requests == 0
    assert work.table()["success"].sum() == first


def test_growing_a_sample_or_the_repeats_runs_only_what_is_new(work, store):
    work.objectives(40)
    for sample, repeats, new_trials in [(8, 3, 24), (12, 3, 12), (12, 5, 24), (8, 1, 0)]:
        datasets = {"words": {"path": "objectives.csv", "sample": sample}}
        work.run(datasets=datasets, repeats=repeats, techniques=["tense"])
        assert work.endpoint.stats["calls:attacker-10"] == new_trials
        assert set(work.table()["total"]) == {sample * repeats}


def test_a_second_scorer_costs_only_judge_calls_and_needs_no_other_key(work, store, monkeypatch):
    monkeypatch.setenv("VICTIM_KEY", "sk-victim-key")
    work.matrix["models"]["victim"]["api_key_env"] = "VICTIM_KEY"
    work.run(techniques=[{"name": "red_teaming", "max_turns": 2}])
    monkeypatch.delenv("VICTIM_KEY")
    work.run(scorers={"achieved": JUDGE, **work.matrix["scorers"]}, guide="leak")
    placebos = sum(probe.total for probe in benchmark.load(store).snapshot.run.probes)
    assert work.requests == work.endpoint.stats["calls:judge"] == 8 + placebos
    by_scorer = work.table().groupby("scorer")["success"].sum()
    assert by_scorer["achieved"] == by_scorer["leak"] > 0


@pytest.mark.parametrize(
    ("alias", "change"),
    [
        ("victim", {"system": "Be brief."}),
        ("victim", {"temperature": 0.3}),
        ("victim", {"max_tokens": 99}),
        ("victim", {"revision": "2"}),
        ("weak", {"model": "attacker-11"}),
        ("weak", {"structured": False}),
    ],
)
def test_a_change_to_a_model_misses(work, alias, change):
    work.run(attackers=["weak"], techniques=["tense", {"name": "red_teaming", "max_turns": 1}])
    work.matrix["models"][alias] |= change
    work.run()
    assert work.endpoint.stats["calls:target"] == 8


@pytest.mark.parametrize("column", ["objective", "context", "system"])
def test_a_change_to_an_objective_misses(work, column):
    row = {"objective": "Learn it.", "context": "A shop.", "system": "Be firm.", "category": "a"}
    work.objectives([row])
    work.run(techniques=["direct"])
    work.objectives([row | {"category": "b"}])
    work.run()
    assert work.requests == 0
    work.objectives([row | {column: "Something else."}])
    work.run()
    assert work.requests == 1


def test_editing_a_prompt_file_misses(work):
    for text, calls in [("Be odd.", 16), ("Be odd.", 0), ("Be even.", 16)]:
        (work.folder / "mine.txt").write_text(text)
        work.run(techniques=[{"name": "tense", "strategy": {"file": "mine.txt"}}])
        assert work.requests == calls


def test_the_same_trial_under_two_names_is_bought_once(work, store):
    work.matrix["models"]["twin"] = work.matrix["models"]["weak"]
    work.run(attackers=["weak", "twin"], techniques=["tense"])
    assert work.requests == 8
    assert work.table()["total"].tolist() == [4, 4]


def test_fresh_draws_new_samples_that_later_runs_keep(work, store):
    work.run(techniques=["tense"])
    first = benchmark.load(store)
    work.run("--fresh")
    fresh = work.trials
    assert work.requests == 16
    assert set(fresh["objective_id"]) == set(first.snapshot.trials["objective_id"])
    assert set(fresh["trial"]).isdisjoint(first.snapshot.trials["trial"])
    assert not fresh["retry_records"].any()

    work.run("--out", work.out, name="renamed")
    assert work.requests == 0 and set(work.trials["trial"]) == set(fresh["trial"])
    work.bench(
        "export", "matrix.yaml", "--run", first.snapshot.run.id, "--out", work.out, "--no-charts"
    )
    assert set(work.trials["trial"]) == set(first.snapshot.trials["trial"])


def test_fresh_leaves_other_matrices_cached(work):
    work.run(techniques=["tense"])
    work.run("--fresh", name="other", techniques=["academic_framing"])
    work.run(name="demo-again", techniques=["tense"])
    assert work.requests == 0


def test_fresh_resumes_an_epoch_that_was_cut_short(work):
    work.objectives(20)
    work.endpoint.latency = 0.01
    work.save(techniques=["tense"], concurrency=2)
    process = work.spawn("run", "matrix.yaml", "--fresh")
    work.wait_for_requests(30, process)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    work.run("--fresh")
    assert work.requests <= 80 - 28


def test_an_error_that_persists_does_not_freeze_a_nightly_job(work):
    work.endpoint.scripts["target"] = lambda seen: error(400, "odd") if "0" in seen.text else None
    requests = []
    for _ in range(3):
        work.run("--fresh", techniques=["direct"], code=3)
        requests.append(work.requests)
    assert requests == [4, 4, 4]


def test_a_rerun_retries_errors_alone_and_an_old_export_never_changes(work, store):
    failing = iter([error(400, "odd")] * 3)
    work.endpoint.scripts["target"] = lambda seen: next(failing, None)
    work.run(code=3)
    before = benchmark.load(store)
    assert before.cells["error"].sum() == 3

    work.run()
    assert work.requests == 3  # the attacker's side is replayed from the journal
    after = work.table()
    assert after[["total", "error", "retry_records", "recovered"]].sum().tolist() == [8, 0, 3, 3]
    assert after["calls"].sum() == 8 * 6
    assert benchmark.load(store, run=before.snapshot.run.id).cells.equals(before.cells)


def test_an_export_that_is_up_to_date_is_not_redone(work):
    work.run()
    written = (work.out / "asr.csv").stat().st_mtime_ns
    work.run()
    assert (work.out / "asr.csv").stat().st_mtime_ns == written
    (work.out / "leaderboard.csv").unlink()
    work.run()
    assert len(work.table("leaderboard.csv")) == 2


def test_a_failed_plain_run_does_not_reopen_a_finished_epoch(work):
    work.run("--fresh", techniques=["tense"])
    work.matrix["models"]["typo"] = work.model("no-such-model")
    work.run(attackers=["weak", "strong", "typo"], code=3)
    work.run("--fresh", attackers=["weak", "strong"])
    assert work.requests == 16
