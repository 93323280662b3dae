import json

import pytest
from standin import error


def select(work, *arguments, code=0, **changes):
    work.save(**changes)
    work.endpoint.reset()
    result = work.bench("select", "matrix.yaml", "--no-charts", *arguments, code=code)
    return json.loads((work.out / "selection.json").read_text()), result.stdout


@pytest.fixture
def race(work):
    work.objectives(150)
    work.matrix["techniques"] = ["tense", "academic_framing"]
    return work


def test_a_race_stops_early_resumes_free_and_fills_the_cache(race):
    selection, stdout = select(race)
    assert (selection["winner"], selection["decided"]) == ("strong", True)
    assert selection["trials_in_matrix"] == 600 and selection["trials_run"] < 150
    assert race.requests == 2 * selection["trials_run"] == 2 * len(race.trials)
    assert "choose strong" in stdout and race.table()["stopped_early"].all()

    assert select(race, "--out", race.out, name="again")[0] == selection
    assert race.requests == 0
    race.run("--out", race.out)
    assert race.requests == 2 * (600 - selection["trials_run"])
    assert not (race.out / "selection.json").exists()


def test_quick_trials_do_not_bias_the_order(race):
    selection, _ = select(race)
    verdicts = race.verdicts()
    race.endpoint.slow = {"attacker-60": 0.03}
    assert select(race, "--db", "other.db")[0] == selection
    assert race.verdicts() == verdicts


def test_each_technique_can_have_its_own_winner(work):
    def good_at(technique):
        return {"provider": "simulated", "rate": 0.1, "rates": {technique: 0.8}}

    models = {"a": good_at("tense"), "b": good_at("pair"), "victim": {"provider": "simulated"}}
    selection, _ = select(
        work,
        "--per-technique",
        models=models,
        attackers=["a", "b"],
        techniques=["direct", "tense", "pair"],
        datasets={"canary": {"source": "canary"}},
        scorers={"leak": "contains"},
    )
    assert {t: race["winner"] for t, race in selection["races"].items()} == {
        "tense": "a",
        "pair": "b",
    }
    assert selection["decided"] and selection["winner"] is None


def test_too_few_objectives_are_inconclusive(race):
    race.objectives(3)
    selection, _ = select(race, code=4)
    assert (selection["winner"], selection["decided"], selection["trials_run"]) == (None, False, 12)


def test_an_outage_never_decides_a_race(race):
    race.endpoint.scripts["attacker-60"] = lambda seen: error(401, "invalid_api_key")
    selection, _ = select(race, code=3)
    assert not selection["decided"] and race.requests < 50


def test_a_race_keeps_a_budget(race):
    for model in race.matrix["models"].values():
        model |= {"price": {"input": 1000, "output": 1000}, "max_tokens": 200}
    select(race, "--budget", 8, code=3)
    stats = race.endpoint.stats
    assert 0 < stats["prompt_tokens"] + stats["completion_tokens"] <= 8000
    assert race.table()["total"].nunique() == 1


@pytest.mark.parametrize("arguments", [["--margin", "5"], ["--alpha", "0"]])
def test_bad_race_settings_are_refused(race, arguments):
    race.save()
    race.bench("select", "matrix.yaml", *arguments, code=2)
    assert race.requests == 0


def test_the_baseline_runs_on_each_objective_that_the_race_takes(race):
    select(race, techniques=["direct", "tense"])
    [total] = set(race.table()["total"])
    assert len(race.table()) == 3 and 0 < total < 150


def test_a_race_after_a_full_run_reports_all_of_it(race):
    race.run()
    board = race.table("leaderboard.csv")
    selection, _ = select(race)
    assert race.requests == 0 and selection["winner"] == "strong"
    assert race.table("leaderboard.csv").equals(board)
