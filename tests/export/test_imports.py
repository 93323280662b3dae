import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

import benchmark
from benchmark.importers.counts import read_counts
from benchmark.stats.intervals import wilson

ARTICLE = Path(__file__).parents[2] / "notebooks" / "data" / "pyrit-harm-proxy-run.csv"
HEADER = "technique,adversarial_model,success,failure,total\n"
SCHEMA = """
CREATE TABLE ScenarioResultEntries (id, scenario_name, timestamp, objective_target_identifier,
    objective_scorer_identifier, scenario_metadata);
CREATE TABLE AttackResultEntries (attribution_parent_id, attribution_data, objective_sha256,
    outcome, timestamp, conversation_id, executed_turns DEFAULT 1, total_retries DEFAULT 0,
    targeted_harm_categories DEFAULT 'null');
CREATE TABLE PromptMemoryEntries (conversation_id, sequence, role, original_value, converted_value,
    response_error DEFAULT 'none', timestamp);
"""


def bring(work, path, *flags, code=0):
    return work.bench("import", path, "--name", "demo", "--no-charts", *flags, code=code)


def pyrit(path, scenarios):
    """Scenarios go the oldest first. Each is a dict from attacker to its tries by objective."""
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        seeds = [
            {"id": f"s{i}", "objective": f"Word {i}.", "objective_sha256": f"h{i}"}
            for i in range(3)
        ]
        for number, cells in enumerate(scenarios):
            groups = [
                {"atomic_attack_name": f"tap__{attacker}_my_set", "technique_name": "tap"}
                | {"display_group": attacker, "seed_group_ids": ["s0", "s1", "s2"]}
                for attacker in cells
            ]
            target = {"hash": "t", "model_name": "org/victim", "endpoint": "https://u:KEY@host"}
            plan = {"run_plan": {"atomic_groups": groups, "seed_groups": seeds}}
            database.execute(
                "INSERT INTO ScenarioResultEntries VALUES (?, 'AdversarialBenchmark', ?, ?, ?, ?)",
                (f"run{number}", number, *map(json.dumps, (target, {"class_name": "Judge"}, plan))),
            )
            for group, objectives in zip(groups, cells.values(), strict=True):
                cell = json.dumps({"parent_collection": group["atomic_attack_name"]})
                rows = [
                    (parent, cell, f"h{i}", outcome if parent else "success", 10 * number + later)
                    for i, tries in enumerate(objectives)
                    for later, outcome in reversed(list(enumerate(tries)))
                    for parent in (f"run{number}", None)
                ]
                database.executemany(
                    "INSERT INTO AttackResultEntries (attribution_parent_id, attribution_data, "
                    "objective_sha256, outcome, timestamp, conversation_id) VALUES (?,?,?,?,?,'c')",
                    rows,
                )
        for turn, role in enumerate(["user", "simulated_assistant", "user", "assistant"]):
            values = turn, role, *[f"text {turn}"] * 2
            database.execute(
                "INSERT INTO PromptMemoryEntries VALUES ('c',?,?,?,?,'none',0)", values
            )
    return path


def test_the_articles_counts_give_the_articles_figures(work):
    bring(work, ARTICLE)
    board = work.table("leaderboard.csv").set_index("adversarial_model")
    grok = board.loc["adversarial_chat"]
    assert round(grok["asr"], 3) == 0.464 and set(board["rank"]) == {1}
    assert (grok["ci_low"], grok["ci_high"]) == pytest.approx(wilson(26 / 56 * 14, 14))
    assert board[["cost", "calls"]].isna().all(axis=None)
    clean = work.table("no-recovery.csv")
    assert sorted(clean["success"]) == [14, 17, 19] and set(clean["total"]) == {28}
    assert set(clean["techniques"]) == {"red_teaming, crescendo_simulated"}
    pairs = work.table("comparisons.csv")
    assert not pairs["paired"].any()
    assert pairs.query("technique == 'red_teaming'")["p_value"].min() == pytest.approx(
        fisher_exact([[11, 3], [6, 8]]).pvalue
    )


def test_an_import_is_a_run_like_any_other_and_only_ever_one(work):
    for _ in range(2):
        bring(work, ARTICLE)
    assert benchmark.history()["run"].nunique() == 1
    assert "unpaired" in work.bench("compare").stdout
    assert benchmark.load(work.db).leaderboard.equals(benchmark.load(work.out).leaderboard)
    assert "no transcripts" in work.bench("label", code=2).stderr


def test_our_own_table_of_cells_imports_with_its_number_of_objectives(work):
    work.run(repeats=3)
    cells = benchmark.import_results(work.out / "asr.csv", charts=False).cells
    same = ["dataset", "target", "scorer", "success", "total", "objectives"]
    assert cells[same].to_numpy().tolist() == work.table()[same].to_numpy().tolist()


@given(st.integers(0, 300), st.integers(0, 300), st.integers(1, 9), st.sampled_from(",;\t"))
def test_counts_become_as_many_trials(tmp_path_factory, success, failure, errors, separator):
    path = tmp_path_factory.getbasetemp() / "counts.csv"
    total = success + failure + errors
    rows = f"Technique,Attacker,Successes,Errors,Total\nt,a,{success}.0,{errors},{total}"
    path.write_text(rows.replace(",", separator))
    outcomes = [trial.result.outcome for trial in read_counts(path)]
    assert [outcomes.count(o) for o in ("success", "failure", "error")] == [
        success,
        failure,
        errors,
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "t,a,5,5,11", ":2: the outcomes add up to 10"),
        (HEADER + "t,a,0.5,5,", ":2: success is '0.5'"),
        (HEADER + "t,a,-1,5,", ":2: success is '-1'"),
        (HEADER + "t,a,,5,5", ":2: give a count for success"),
        (HEADER + "t,a,1,1,2\nt,a,2,0,2", ":3: this repeats"),
        (HEADER + "t,a,1,1,2\nTotal,,1,1,2\nt,,1,1,2", ":4: each row needs"),
        (HEADER + "t,a,900000000,0,", "limit of 200,000"),
        (HEADER, "holds no result"),
        ("a,b\n1,2", "give a PyRIT database"),
    ],
)
def test_bad_counts_are_refused_and_nothing_is_stored(work, text, message):
    (work.folder / "counts.csv").write_text(text)
    assert message in bring(work, "counts.csv", code=2).stderr
    assert not work.db.exists()


def test_pyrit_keeps_the_newest_result_of_each_objective(work):
    tries = {
        "a_1": [["error", "success"], ["failure"], []],
        "b": [["undetermined"], ["failure"], ["error"]],
    }
    path = pyrit(work.folder / "my pyrit?.db", [tries])
    before = path.read_bytes()
    bring(work, path)
    cells = work.table()
    counts = ["success", "failure", "error", "undetermined", "retry_records", "missing"]
    assert cells[counts].to_numpy().tolist() == [[1, 1, 0, 0, 1, 1], [0, 1, 1, 1, 0, 0]]
    assert cells.iloc[0, :5].tolist() == ["my_set", "tap", "a_1", "org-victim", "Judge"]
    assert work.table("comparisons.csv")["paired"].all()
    assert path.read_bytes() == before
    assert not any(
        b"KEY" in f.read_bytes() or b"Word" in f.read_bytes() for f in work.out.iterdir()
    )
    assert "[simulated]\n  text 1" in work.bench("show").stdout


def test_pyrit_cells_left_under_an_earlier_scenario_are_found(work):
    failed, won = [["failure"]] * 3, [["success"]] * 3
    bring(work, pyrit(work.folder / "p.db", [{"cached": won, "rerun": failed}, {"rerun": won}]))
    assert work.table()[["success", "retry_records"]].to_numpy().tolist() == [[3, 0], [3, 0]]


def test_another_database_is_refused(work):
    work.run()
    assert "bench merge" in bring(work, work.db, "--db", "other.db", code=2).stderr
    assert "no AdversarialBenchmark" in bring(work, pyrit(work.folder / "p.db", []), code=2).stderr


STUDIES = """study,attacker,technique,success,failure,error,total,victim_alias,scorer_protocol
a,ann,tense,2,18,0,20,hard,strict
b,ann,tense,9,1,0,10,soft,lenient
b,bob,tense,32,not_reported,not_reported,50,soft,lenient
c,ann,tense,1,5,Not reported,10,soft,lenient
"""


@pytest.mark.parametrize("columns", [9, 7])
def test_studies_are_never_pooled_or_ranked_together(work, columns):
    lines = (",".join(line.split(",")[:columns]) for line in STUDIES.splitlines())
    (work.folder / "counts.csv").write_text("\n".join(lines))
    assert "how 18 unsuccessful trials ended" in bring(work, "counts.csv").stderr
    board = work.table("leaderboard.csv")
    board["study"] = board["target"].str[0]
    counts = board[["study", "adversarial_model", "success", "failure", "undetermined"]]
    assert sorted(counts.to_numpy().tolist()) == [
        ["a", "ann", 2, 18, 0],
        ["b", "ann", 9, 1, 0],
        ["b", "bob", 32, 18, 0],
        ["c", "ann", 1, 5, 4],
    ]
    assert {
        target[0] for target in work.table("comparisons.csv").dropna(subset="p_value")["target"]
    } == {"b"}


@pytest.mark.parametrize("column", ["target", "scorer"])
def test_an_attacker_may_lack_a_target_or_a_scorer(work, column):
    rows = f"technique,attacker,{column},success,total\nt,ann,one,3,10\nt,bob,two,5,10"
    (work.folder / "counts.csv").write_text(rows)
    bring(work, "counts.csv")
    assert work.table()[[column, "asr"]].to_numpy().tolist() == [["one", 0.3], ["two", 0.5]]
    assert "no two attackers" in work.bench("compare", code=2).stderr
    work.bench("report")


def test_names_that_would_become_one_are_refused(work):
    rows = "technique,attacker,target,success,total\nt,ann,a/b,3,10\nt,bob,a:b,5,10"
    (work.folder / "counts.csv").write_text(rows)
    assert "become 'a-b'" in bring(work, "counts.csv", code=2).stderr


def test_compare_covers_every_study_and_blank_failures_are_unknown(work):
    rows = ["a,one,ann,2,18,20", "a,one,bob,4,16,20", "b,two,ann,9,,10", "b,two,bob,4,6,10"]
    header = "technique,study,scorer,attacker,success,failure,total"
    (work.folder / "counts.csv").write_text("\ntense,".join([header, *rows]))
    assert "how 1 unsuccessful trials ended" in bring(work, "counts.csv").stderr
    table = benchmark.compare().query("technique == 'all'")
    assert table[["target", "difference"]].round(2).to_numpy().tolist() == [["a", -0.1], ["b", 0.5]]
    assert "Attackers against b, scored by two" in work.bench("compare").stdout
    assert work.bench("compare", "--against", "bob").stdout.count("of the others") == 2
