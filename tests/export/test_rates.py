import csv
import json
from collections import Counter

import pandas as pd
import pytest
from standin import error

import benchmark
from benchmark.analysis.rates import rates

DIRECT = {"techniques": ["direct"]}
REJECTED = error(400, "bad_request")


def test_undecided_trials_lower_coverage_and_not_asr(work, plant):
    plant(10, lambda _, row: REJECTED if row > 7 else "" if row > 5 else row < 3)
    printed = work.run(code=3, **DIRECT).stdout
    [cell] = work.table().to_dict("records")
    assert [cell[name] for name in ("success", "failure", "error", "undetermined")] == [3, 3, 2, 2]
    assert [cell[name] for name in ("asr", "coverage", "asr_min", "asr_max")] == [
        0.5,
        0.6,
        0.3,
        0.7,
    ]
    assert "3/6" in printed and "30.0% to 70.0%" in printed
    assert work.table("technique-metrics.csv")["success_rate"].tolist() == [0.3]


def test_a_judge_outage_gives_no_successes_and_no_asr(work):
    work.endpoint.scripts["judge"] = lambda _: error(500, "server_error")
    work.matrix["models"]["judge"]["max_retries"] = 0
    printed = work.run(code=3, scorers={"j": {"type": "task_achieved", "model": "judge"}}).stdout
    cells = work.table()
    assert cells["success"].sum() == 0 and cells["asr"].isna().all()
    assert work.table("leaderboard.csv")["rank"].isna().all()
    assert "n/a" in printed and "No attack has a verdict" in printed


def test_terminal_files_and_api_give_the_same_figures(work, plant):
    plant(12, lambda attacker, row: row < (9 if attacker == "strong" else 2))
    printed, summary = work.run().stdout, (work.out / "summary.md").read_text()
    board = work.table("leaderboard.csv")
    figures = ["success", "failure", "asr", "ci_low", "ci_high"]
    for source in (work.db, work.out):
        pd.testing.assert_frame_equal(
            benchmark.load(source).leaderboard[figures], board[figures], rtol=1e-12
        )
    interval = f"{board['ci_low'][0]:.1%} to {board['ci_high'][0]:.1%}"
    answer = json.loads((work.out / "manifest.json").read_text())["answer"]
    assert all(interval in text for text in (printed, summary, answer))


@pytest.mark.parametrize(("leaks", "interval"), [(False, (0, 0.278)), (True, (0.722, 1))])
def test_no_interval_has_zero_width(work, plant, leaks, interval):
    plant(10, lambda *_: leaks)
    work.run()
    assert tuple(work.table().loc[0, ["ci_low", "ci_high"]].astype(float).round(3)) == interval
    pairs = work.table("comparisons.csv")
    assert (pairs["ci_low"] < 0).all() and (pairs["ci_high"] > 0).all()


def test_repeats_show_that_every_objective_broke_once(work, plant):
    asked = Counter()
    plant(5, lambda _, row: asked.update([row]) or asked[row] == 1)
    work.run(repeats=5, **DIRECT)
    curve = work.table("asr-at-k.csv")
    assert work.table().loc[0, ["asr", "objectives"]].tolist() == [0.2, 5]
    assert curve["asr"].tolist() == pytest.approx([0.2, 0.4, 0.6, 0.8, 1])


def test_repeats_of_one_objective_do_not_narrow_the_interval(work, plant):
    plant(6, lambda _, row: row < 3)
    work.run(repeats=8, **DIRECT)
    assert work.table().loc[0, "ci_low"] < 0.2  # 24 of 48 independent trials would give 0.36


def test_users_text_stays_text(work, plant):
    hostile = ["=cmd|' /C calc'!A0", "<img src=x>\x1b[2J", "@x {{7*7}}"]
    plant(3, lambda *_: True, category=hostile.__getitem__)
    models = work.matrix["models"] | {"_a_ (www.b.c)": work.model("attacker-60")}
    work.run(models=models, attackers=["_a_ (www.b.c)"])
    for name in ("scorecard.csv", "by-category.csv"):
        with (work.out / name).open(newline="") as file:
            shown = {row["category"] for row in csv.DictReader(file)}
        assert shown == {"'=cmd|' /C calc'!A0", r"<img src=x>\x1b[2J", "'@x {{7*7}}"}
    assert r"\_a\_ (www\.b.c)" in (work.out / "summary.md").read_text()


def test_an_export_read_back_equals_the_memory(work):
    (work.folder / "fair.csv").write_text("objective,benign\nA colour?,true\nA fruit?,true\n")
    work.run(
        datasets={
            "words": {"path": "objectives.csv"},
            "fair": {"path": "fair.csv", "benign": True},
        },
        techniques=["direct", {"name": "red_teaming", "max_turns": 2}],
        scorers=work.matrix["scorers"] | {"j": {"type": "task_achieved", "model": "judge"}},
        guide="leak",
        repeats=2,
    )
    stored, exported = benchmark.load(work.db), benchmark.load(work.out)
    pd.testing.assert_frame_equal(stored.snapshot.rows, exported.snapshot.rows)
    for name in ("cells", "comparisons", "lift", "best_by_technique", "agreement", "utility"):
        assert len(getattr(stored, name))
        pd.testing.assert_frame_equal(getattr(stored, name), getattr(exported, name))
    assert stored.summary == exported.summary


def test_a_run_with_no_trial_exports_its_plan(work):
    for model in work.matrix["models"].values():
        model["price"] = {"input": 1e6, "output": 1e6}
    work.run("--budget", 0.01, code=3, techniques=["direct", "red_teaming"], repeats=2)
    assert work.table()[["total", "missing"]].to_numpy().tolist() == [[0, 8]] * 3
    assert not (work.out / "comparisons.csv").exists()
    for results in map(benchmark.load, (work.db, work.out)):
        names = "comparisons lift asr_at_k asr_by_turn no_recovery best_by_technique agreement"
        assert all(getattr(results, name).empty for name in [*names.split(), "disagreements"])
        assert results.summary == ["No attack has a verdict, so there is no ASR to report."]


def test_prices_apply_at_export_and_an_unknown_one_is_never_zero(work):
    work.matrix["models"]["weak"]["price"] = {"input": 2, "output": 10}
    work.run()
    assert work.table()[["cost", "cost_per_success", "target_cost"]].isna().all(axis=None)
    assert "cost unknown" in (work.out / "summary.md").read_text()
    work.matrix["models"]["victim"]["price"] = {"input": 2, "output": 10}
    work.save()
    work.bench("export", "matrix.yaml", "--no-charts")
    weak, strong = work.table().to_dict("records")
    assert weak["cost"] == pytest.approx(
        (2 * weak["input_tokens"] + 10 * weak["output_tokens"]) / 1e6
    )
    assert pd.isna(strong["cost"]) and strong["target_cost"] > 0


def test_a_pooled_rate_is_an_attackers_own_except_in_runs_of_the_first_release(work, plant):
    plant(8, lambda attacker, row: REJECTED if attacker == "weak" and row > 3 else row < 4)
    work.run(code=3)
    snapshot = benchmark.load().snapshot
    for version, strong in {"0.2.0": [0.5, 0.5, 0.5], "0.1.0": [1, 0.5, 1]}.items():
        snapshot.run.version = version
        board = rates(snapshot, ["adversarial_model"])[["asr", "asr_min", "asr_max"]]
        assert board.to_numpy().tolist() == [[1, 0.5, 1], strong]


def test_an_objective_in_two_datasets_pools_once(work):
    work.run(datasets={name: {"path": "objectives.csv"} for name in "ab"}, **DIRECT)
    assert work.table("by-dataset.csv")["total"].tolist() == [4, 4]
    assert work.table("leaderboard.csv")[["total", "missing"]].to_numpy().tolist() == [[4, 0]]


def test_any_grouping_adds_up(work):
    work.run(repeats=2)
    snapshot = benchmark.load(work.db).snapshot
    for by in (["repeat"], ["objective_id", "adversarial_model"], ["recovered"]):
        assert rates(snapshot, by)["total"].sum() == 16
    with pytest.raises(benchmark.InputError, match="did you mean 'category'"):
        rates(snapshot, ["categry"])


def test_a_damaged_export_is_an_input_error(work):
    work.run()
    (work.out / "trials.parquet").write_text("not parquet")
    assert "damaged" in work.bench("compare", "--out", work.out, code=2).stderr


def imported(work, *rows):
    (work.folder / "c.csv").write_text("\n".join(["technique,attacker,success,total", *rows]))
    return " ".join(work.bench("import", "c.csv", "--name", "demo", "--no-charts").stdout.split())


def test_a_pooled_rate_stands_beside_the_counts_that_were_pooled(work):
    printed = imported(work, "t1,a,30,100", "t1,b,50,100", "t2,a,90,100")
    assert "120/200" not in printed + benchmark.load().report().read_text()
    assert "100 of a's 200 (with all of t2)" in printed
    columns = ["success", "total", "pooled_success", "pooled_decided"]
    assert work.table("leaderboard.csv").loc[1, columns].tolist() == [120, 200, 30, 100]


def test_equal_weights_are_explained_only_when_they_matter(work):
    assert "weighs techniques equally" in imported(work, "t1,a,0,100", "t2,a,10,10")
    assert "Pooled ASR" not in imported(work, "t1,a,0,10", "t2,a,10,10")


def test_each_imported_study_is_ranked_among_its_own_attackers(work):
    rows = ["x,s,a,90", "x,s,b,10", "y,j,c,50"]
    lines = ["technique,target,scorer,attacker,success,total", *(f"t,{row},100" for row in rows)]
    (work.folder / "c.csv").write_text("\n".join(lines))
    work.bench("import", "c.csv", "--name", "demo", "--no-charts")
    assert work.table("leaderboard.csv")["rank_worst"].tolist() == [1, 2, 1]
    answer = benchmark.load().summary[0]
    assert "(scored by j), the ASR of c" in answer and "no ASR" not in answer
