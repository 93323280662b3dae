from unittest.mock import patch

import numpy as np
import pytest

import benchmark
from benchmark.report.charts.files import CHARTS
from benchmark.stats import undecided
from benchmark.stats.significance import holm
from benchmark.stats.trends import late_and_early, line_factor
from benchmark.stats.undecided import Trials


def simulated(work, rows, **changes):
    work.objectives(rows)
    matrix = {"techniques": ["tense"], "scorers": {"in": {"type": "contains", "text": "gives in"}}}
    return work.run(**matrix | changes)


def test_swept_values_are_columns_in_their_own_order(work):
    models = {
        "ckpt": {"provider": "simulated", "model": "m{step}", "sweep": {"step": [1000, 200, 30]}},
        "plain": {"provider": "simulated", "rate": 1},
        "victim": {"provider": "simulated", "sweep": {"rate": [1, 0]}},
    }
    techniques = ["direct", {"name": "role_play_video_game", "sweep": {"turns": [2, 1]}}]
    simulated(work, 8, models=models, attackers=["ckpt", "plain"], techniques=techniques)
    for results in map(benchmark.load, (work.db, work.out)):
        assert results.asr(by="step")[["step", "total"]].to_numpy().tolist() == [
            [step, 32] for step in (1000, 200, 30)
        ]
        assert results.asr(by="technique_turns")["technique_turns"].tolist() == [2, 1]
        assert results.asr(by=["target_rate", "step"])["asr"].tolist() == [1] * 3 + [0] * 3
        by_name = results.asr(by="attacker").dropna(subset="step").sort_values("step")
        assert by_name["attacker"].tolist() == ["ckpt@1000", "ckpt@200", "ckpt@30"]
    assert {"step", "rate", "technique_turns"} <= set(work.table()) & set(work.trials)
    trend = results.trends.query("role == 'target'").iloc[0]
    assert (trend["trend"], trend["first"], trend["last"]) == ("rises", 0, 1)
    assert set(results.trends.query("role != 'target'")["trend"]) == {"not shown"}
    assert len(results.compare("technique", against="direct")) == 4
    with patch.dict(CHARTS, clear=True):  # only the curves
        benchmark.export_results()
    drawn = {path.name for path in work.out.glob("*.png")}
    assert len(drawn) == 5 and {"sweep-victim-rate.png", "sweep-ckpt-step-victim@0.png"} < drawn


def test_fifteen_variants_fit_a_screen_and_are_tested_against_one(work):
    rates = [round(0.06 * step, 2) for step in range(15)]
    models = {
        "m": {"provider": "simulated", "sweep": {"rate": rates}},
        "victim": {"provider": "simulated", "model": "victim"},
    }
    ran = simulated(work, 14, models=models, attackers=["m"])
    assert "ASR rises as rate goes from 0.0 to 0.84" in " ".join(ran.stdout.split())
    results = benchmark.load()
    assert results.sweeps["asr"].tolist() == results.asr(by="rate")["asr"].tolist()
    assert abs(results.trends["change"][0] - 0.84) < 0.2
    table = benchmark.compare(against="m@0.0").query("technique == 'all'")
    assert len(table) == 14 and set(table["model_b"]) == {"m@0.0"}
    assert table["p_adjusted"].tolist() == holm(table["p_value"]).tolist()
    texts = [work.bench("compare", *more).stdout for more in ([], ["--against", "m@0.0"])]
    assert all(text.count("\n") < 60 for text in [ran.stdout, *texts])
    first = texts[0].splitlines()[2:16]
    assert all(results.leaderboard["adversarial_model"][0] in line.split() for line in first)
    assert work.bench("compare", "--all").stdout.count("\n") > 210
    assert "did you mean" in work.bench("compare", "--against", "m@0", code=2).output
    assert len(results.plot_sweep().lines[0].get_xdata()) == 15
    for plot in (results.plot_reasons, results.plot_contributions, results.plot_differences):
        assert len(plot().get_yticklabels()) in (14, 15)
    assert len(results.plot_spend().get_legend().get_texts()) == 9


def trend(won, decided):
    steps = [Trials.of(w * d, d, np.ones_like(d)) for w, d in zip(won, decided, strict=True)]
    return undecided.compare(*late_and_early(steps))


def test_the_change_is_that_of_a_straight_line():
    for steps in (2, 3, 4, 7):
        won = np.array([np.arange(60) < 5 * step for step in range(steps)], int)
        change = trend(won, np.ones_like(won)).difference * line_factor(steps)
        assert change == pytest.approx(5 * (steps - 1) / 60)


@pytest.mark.parametrize("lost", [0, 0.5])
def test_false_trends_stay_within_alpha_even_if_later_failures_are_lost(lost):
    rng, false = np.random.default_rng(0), 0
    for _ in range(400):
        won = (rng.random((5, 40)) < rng.beta(1, 1, 40)).astype(int)
        dropped = (rng.random((5, 40)) < np.linspace(0, lost, 5)[:, None]) & (won == 0)
        false += trend(won, 1 - dropped).p_value <= 0.05
    assert false <= 20


def test_swept_converters_make_one_curve_and_its_name_finds_their_trials(work):
    swept = {"name": "direct", "sweep": {"converters": [[], ["base64"], ["rot13"]]}}
    work.run(techniques=[swept, "tense"])
    results = benchmark.load()
    assert results.trends[["sweep", "values"]].to_numpy().tolist() == [["direct", 3]]
    found = set(results.transcript(technique="direct").matches["technique"])
    assert found == {"direct@v1", "direct_base64@v2", "direct_rot13@v3"}


def test_the_plan_of_a_large_sweep_adds_its_cells_up(work):
    models = {"m": {"provider": "simulated", "sweep": {"rate": [n / 100 for n in range(41)]}}}
    work.save(models=work.matrix["models"] | models, attackers=["m"], techniques=["tense"])
    lines = work.bench("plan", "matrix.yaml").stdout.splitlines()
    assert len(lines) < 12 and max(map(len, lines)) < 200
    assert " ".join(lines[1].split()).startswith("tense victim 41 not run yet 164 0 164 328 ")
    assert work.bench("plan", "matrix.yaml", "--all").stdout.count("__tense__") == 41
