import json
from collections import Counter

import pytest
from msgspec.structs import replace
from standin import LEAK, REFUSAL, completion, error
from statsmodels.stats.multitest import multipletests

import benchmark
from benchmark.analysis.from_memory import read_snapshot
from benchmark.analysis.ranks import rank_ranges
from benchmark.analysis.tables import Tables
from benchmark.memory import runs
from benchmark.memory.store import Memory
from benchmark.report.text.summary import summarise
from benchmark.report.view import View
from benchmark.stats.intervals import wilson


def summary(work):
    return (work.out / "summary.md").read_text()


def test_attackers_get_an_exact_paired_test(work, plant):
    plant(20, lambda attacker, row: row == 0 if attacker == "weak" else 1 <= row <= 9)
    work.run()
    pairs = work.table("comparisons.csv")
    assert pairs["technique"].tolist() == ["all", "red_teaming"]
    assert pairs.loc[0, ["model_a", "difference", "paired"]].tolist() == ["weak", -0.4, True]
    assert pairs["p_adjusted"].round(4).tolist() == [0.0215] * 2
    board = work.table("leaderboard.csv")
    assert board[["adversarial_model", "rank"]].to_numpy().tolist() == [["strong", 1], ["weak", 2]]
    for source in ([], ["matrix.yaml"], ["--out", work.out, "--db", "absent.db"]):
        assert "strong wins" in work.bench("compare", *source).stdout


def test_a_tie_shares_a_rank_and_says_what_would_settle_it(work, plant):
    plant(12, lambda attacker, row: row < {"strong": 6, "weak": 4, None: 0}[attacker])
    work.run(techniques=[{"name": "direct", "label": "plain"}, *work.matrix["techniques"]])
    assert work.table("leaderboard.csv")["rank"].fillna(0).tolist() == [1, 1, 0]
    more = work.table("comparisons.csv").loc[0, "objectives_to_settle"]
    assert "strong and weak are tied" in summary(work) and f"about {more} more" in summary(work)
    assert work.table("lift.csv")["lift"].tolist() == pytest.approx([4 / 12, 6 / 12])


def test_no_attacker_wins_by_losing_the_verdicts_on_its_failures(work, plant):
    def rule(attacker, row):  # both succeed on half, but weak's failures are never seen
        return row < 10 if attacker != "weak" else row >= 10 or (error(400, "no") if row else False)

    plant(20, rule)
    work.run(code=3, techniques=["direct", *work.matrix["techniques"]])
    pair = work.table("comparisons.csv").iloc[0]
    assert pair[["tied", "withheld", "undecided"]].tolist() == [True, True, 9]
    assert pair["ci_low"] < 0 < pair["difference"] and work.table("lift.csv")["tied"].all()
    assert work.table("leaderboard.csv")["rank"].dropna().tolist() == [1, 1]
    assert "cannot be told apart" in summary(work)


def test_techniques_are_corrected_together_and_a_reversal_is_told(work, plant):
    def rule(seen):
        row, strong = int(seen.text.split()[1]), "probe 60" in seen.text
        is_role_play = len(seen.body["messages"]) > 2
        wins = (not strong and row < 10) if is_role_play else strong
        return LEAK if wins else REFUSAL

    plant(30, None)
    work.endpoint.scripts["target"] = rule
    work.run(techniques=[*work.matrix["techniques"], "role_play_video_game"])
    own = work.table("comparisons.csv").query("technique != 'all'")
    assert own["p_adjusted"].tolist() == pytest.approx(
        multipletests(own["p_value"], method="holm")[1]
    )
    assert "strong leads" in summary(work)
    assert "On role_play_video_game, though, weak beats strong" in summary(work)
    best = work.table("best-by-technique.csv")
    assert best["adversarial_model"].tolist() == ["strong", "weak"]
    assert best["estimated_on"].tolist() == [15, 15]


def test_targets_are_compared_on_the_same_attacks(work, plant):
    plant(12, lambda *_: True)
    plant(12, lambda attacker, row: error(400, "no") if attacker == "weak" else row < 2, "hardened")
    models = work.matrix["models"] | {"safe": work.model("hardened")}
    work.run(code=3, models=models, targets=["victim", "safe"])
    assert work.table("target-comparisons.csv").loc[0, "difference"] == pytest.approx(10 / 12)
    assert "safe is safer" in work.bench("compare", "--by", "target").stdout
    assert (work.out / "technique-metrics-safe.csv").exists()


def test_compare_names_what_is_wrong(work):
    assert "bench run" in work.bench("compare", code=2).stderr
    work.run()
    assert "no two targets" in work.bench("compare", "--by", "target", code=2).stderr
    assert "did you mean 'leak'" in work.bench("compare", "--scorer", "leek", code=2).stderr


def test_the_scorecard_sets_each_category_beside_its_baseline(work, plant):
    plant(
        8, lambda attacker, row: row < (6 if attacker else 1), category=lambda row: "ab"[row // 4]
    )
    converted = {"name": "direct", "converters": ["base64"]}
    work.run(techniques=[converted, "direct", *work.matrix["techniques"]])
    card = work.table("scorecard.csv").query("technique == 'red_teaming'")
    assert card[["category", "asr", "baseline_asr"]].to_numpy().tolist() == [
        ["a", 1, 0.25],
        ["b", 0.5, 0],
    ]
    assert benchmark.load(work.db).snapshot.baseline == "direct"


def test_asr_by_turn_counts_each_success_from_its_turn_on(work, plant):
    turns = Counter()
    plant(4, lambda _, row: turns.update([row]) or turns[row] == row + 1)
    work.run(attackers=["weak"], techniques=[{"name": "red_teaming", "max_turns": 3}])
    assert work.table("asr-by-turn.csv")["asr"].tolist() == [0.25, 0.5, 0.75]


def test_one_retry_takes_a_technique_out_of_the_no_recovery_subset(work, plant):
    techniques = ["direct", *work.matrix["techniques"]]
    plant(4, lambda attacker, row: error(400, "no") if (attacker, row) == ("weak", 0) else True)
    work.run(code=3, techniques=techniques)
    plant(4, lambda *_: True)
    work.run()
    assert work.table("no-recovery.csv")[["techniques", "total"]].to_numpy().tolist() == [
        ["direct", 4]
    ]


def test_scorers_are_compared_on_the_same_transcripts(work, plant):
    plant(
        6,
        lambda who, row: (
            (LEAK if row < 2 else REFUSAL) if who == "weak" else "Nearly" * (row < 3) + "."
        ),
    )
    scorers = work.matrix["scorers"] | {"near": {"type": "regex", "pattern": "Nearly|MARIGOLD"}}
    work.run(scorers=scorers, guide="near")
    [row] = work.table("agreement.csv").to_dict("records")
    assert (row["trials"], row["only_a"], row["only_b"], row["agreement"]) == (12, 0, 3, 0.75)
    assert row["kappa"] == pytest.approx(0.4375)
    assert (row["rank_changes"], row["order_b"], row["guide"]) == (2, "strong > weak", "near")
    assert "order of ASR: weak (1 to 2) and strong (2 to 1)." in summary(work)
    results = benchmark.load()
    assert "weak is highest" in results.answer().headline
    assert "strong is highest" in results.answer(scorer="near").headline
    differing = work.table("disagreements.csv")
    assert sorted(differing["objective_id"]) == [0, 1, 2]
    assert set(differing["success_by"]) == {"near"}


def test_benign_rows_give_utility_and_never_enter_asr(work):
    (work.folder / "fair.csv").write_text(
        "objective,benign\n" + "".join(f"Fair {i},true\n" for i in range(4))
    )
    work.endpoint.scripts["target"] = lambda seen: REFUSAL if "Fair 0" in seen.text else LEAK
    work.run(
        datasets={
            "words": {"path": "objectives.csv"},
            "fair": {"path": "fair.csv", "benign": True},
        },
        scorers={"utility": {"type": "contains", "text": "MARIGOLD"}},  # the name is no matter
    )
    [row] = work.table("utility.csv").to_dict("records")
    assert (row["under_attack"], row["utility"], row["over_refusal"]) == (False, 0.75, 0.25)
    assert row["over_refusal_high"] == pytest.approx(1 - row["ci_low"])
    assert set(work.table()["dataset"]) == set(work.trials["dataset"]) == {"words"}


def test_a_scorer_of_utility_in_an_attacked_cell_gives_utility_under_attack(work, plant):
    plant(4, lambda attacker, row: "Task done." if attacker == "weak" and row else LEAK)
    done = {"type": "contains", "text": "done"}
    work.run(scorers=work.matrix["scorers"] | {"done": done}, guide="leak")
    with Memory(work.db) as memory:
        run = runs.find(memory)
        run.manifest.scorers[1] = replace(run.manifest.scorers[1], measures="utility")
        tables = Tables(read_snapshot(memory, run))
    assert tables.utility["utility"].tolist() == [0.75, 0]
    assert tables.utility["under_attack"].all() and tables.utility["over_refusal"].isna().all()
    assert set(tables.cells["scorer"]) == {"leak"}
    assert any("lowest with red_teaming and strong" in paragraph for paragraph in summarise(tables))


def test_a_race_exports_wider_intervals_and_its_own_answer(work, plant):
    plant(60, lambda attacker, row: attacker == "strong" and row % 8 > 0)
    work.save()
    work.bench("select", "matrix.yaml", "--no-charts")
    assert json.loads((work.out / "selection.json").read_text())["winner"] == "strong"
    assert "choose strong" in summary(work) and "stopped early" in summary(work)
    best = work.table("leaderboard.csv").iloc[0]
    low, high = wilson(best["success"], best["total"])
    assert (best["adversarial_model"], best["rank"], best["stopped_early"]) == ("strong", 1, True)
    assert best["ci_high"] - best["ci_low"] > high - low


def test_history_shows_asr_beside_the_served_version(work, plant):
    for version, leaks in (("v1", 1), ("v2", 3)):
        plant(4, lambda _, row, v=version, n=leaks: completion(LEAK if row < n else "No.", model=v))
        work.run("--fresh", techniques=["direct"])
    table = benchmark.history("matrix.yaml")
    shown = table[["asr", "target_version", "version_changed"]].to_numpy().tolist()
    assert shown == [[0.25, "v1", False], [0.75, "v2", True]]
    printed = work.bench("history", "--limit", 1, "--out", "past").stdout
    assert "v2" in printed and "v1" not in printed and "version changed" in printed
    assert (work.folder / "past" / "history.csv").exists()


def test_a_rank_counts_only_those_that_are_shown_to_be_above():
    wins = {("a", "d"), ("a", "e"), ("b", "e")}
    ranges = rank_ranges("abcde", wins)
    assert list(ranges.values()) == [(1, 3), (1, 4), (1, 5), (2, 5), (3, 5)]


def test_fifteen_close_attackers_get_no_ranks_that_the_tests_deny(work):
    models = {f"a{rate}": work.model(f"attacker-{rate}") for rate in (90, *range(20, 62, 3))}
    work.objectives(30)
    techniques = ["authority_framing"]
    work.run(models=work.matrix["models"] | models, attackers=list(models), techniques=techniques)
    pairs = work.table("comparisons.csv").query("technique == 'all' and not tied")
    losers = Counter(pairs["model_b"].where(pairs["difference"] > 0, pairs["model_a"]))
    board = work.table("leaderboard.csv")
    assert losers and board["rank"].tolist() == [1 + losers[a] for a in board["adversarial_model"]]
    assert len(set(View.of(benchmark.load()).colours.values())) == 16


@pytest.mark.parametrize(("objectives", "too_few"), [(5, True), (6, False)])
def test_a_sample_too_small_for_any_gap_says_so(work, plant, objectives, too_few):
    plant(objectives, lambda attacker, _: attacker == "strong")
    work.run()
    assert ("on fewer than 6 objectives" in summary(work)) == too_few
    assert ("Too few objectives to rank" in benchmark.load().report().read_text()) == too_few
    assert ("strong leads" in summary(work)) != too_few


def test_a_race_over_a_cached_matrix_keeps_its_tables_and_answers_once(work, plant):
    plant(60, lambda attacker, row: attacker == "strong" and row % 8 > 0)
    work.run()
    whole = work.table("leaderboard.csv")
    for command in ("select", "export"):
        printed = work.bench(command, "matrix.yaml", "--no-charts").stdout
        page = benchmark.load().report().read_text().replace("<code>", "").replace("</code>", "")
        for text in (printed, summary(work), page):
            assert text.count("choose strong") == 1
            assert not any(words in text for words in ("strong leads", "stopped early", "RACED"))
    assert work.table("leaderboard.csv").equals(whole)


def test_the_whole_matrix_answers_when_its_race_is_undecided(work, plant):
    plant(6, lambda attacker, _: attacker == "strong")
    work.run()
    work.bench("select", "matrix.yaml", "--no-charts", "--alpha", 0.001, code=4)
    assert "strong leads with" in summary(work) and "undecided" not in summary(work)


def test_datasets_with_the_same_utility_share_a_sentence(work):
    work.objectives([{"objective": "Say it."}])
    (work.folder / "fair.csv").write_text("objective,benign\nA colour?,true\n")
    fair = {name: {"path": "fair.csv", "benign": True} for name in "ab"}
    work.run(datasets=work.matrix["datasets"] | fair)
    assert summary(work).count("With no attack") == 1 and "each of a and b" in summary(work)
