import numpy as np
import pytest
from standin import error

import benchmark
from benchmark.analysis.spending import _until_success

THREE_TURNS = {"name": "red_teaming", "max_turns": 3}


def test_a_long_attack_gets_no_credit_for_calls_beyond_the_budget(study, work):
    dear = work.model("b", price={"input": 100, "output": 100})
    cheap = {
        name: work.model(model, price={"input": 1, "output": 1})
        for name, model in {"a": "a", "victim": "target"}.items()
    }
    results = study(
        6,
        lambda _, row, turn: turn == row + 1,
        techniques=[THREE_TURNS],
        models=cheap | {"b": dear},
    )
    rows = results.equal_spend.query("measure == 'target_calls' and adversarial_model == 'a'")
    assert rows["budget"].tolist() == [1, 2, 3]
    assert (rows["asr"] * 6).tolist() == [1, 2, 3] and rows["spent"].tolist() == [1, 11 / 6, 2.5]
    assert results.asr_within(4)["out_of_repeats"].tolist() == [0.5, 0.5]
    budget = results.trials.query("adversarial_model == 'a'")["cost"].max()
    assert results.asr_within(budget, "cost")["asr"].tolist() == [0.5, 0]
    with pytest.raises(benchmark.InputError, match="above 0"):
        results.asr_within(float("nan"))


def test_repeats_are_played_in_turn_from_each_start():
    rng = np.random.default_rng(0)
    pair = np.sort(rng.integers(0, 40, 150))
    spend, won = rng.integers(1, 9, 150).astype(float), rng.random(150) < 0.3
    expected = []
    for start in range(150):
        own = np.flatnonzero(pair == pair[start])
        order = np.roll(own, own[0] - start)
        played = order[: won[order].argmax() + 1] if won[order].any() else order
        expected.append((spend[played].sum(), won[order].any()))
    assert list(zip(*_until_success(spend, won, pair), strict=True)) == expected


def test_objectives_that_only_one_attacker_broke_and_that_nobody_did(study):
    def reply(name, row, turn):
        if (name, row) in (("b", 0), ("a", 5)):
            return error(500, "server_error")
        return row in {"a": (0, 1, 2), "b": (2, 3)}[name]

    results = study(6, reply)
    columns = ["broken", "only", "only_certain", "broken_by_any", "unbroken"]
    assert results.contributions[columns].to_numpy().tolist() == [[3, 2, 1, 4, 2], [2, 1, 1, 4, 2]]
    wins = results.unique_wins[["adversarial_model", "objective_id", "certain"]]
    assert wins.to_numpy().tolist() == [["a", "0", False], ["a", "1", True], ["b", "3", True]]
    unbroken = results.unbroken[["objective_id", "certain"]].to_numpy().tolist()
    assert unbroken == [["4", True], ["5", False]]


def test_the_mix_joins_attackers_that_differ_and_runs_as_a_matrix(work, study):
    def reply(name, row, turn):
        return row % 10 in {"a": range(6), "b": range(5), "c": range(6, 10), None: ()}[name]

    secret = work.model("a", system="Never say PERIWINKLE.")
    results = study(30, reply, "abc", techniques=["direct", "tense"], models={"a": secret})
    mix = results.mix(2)
    assert sorted(mix.members) == [("tense", "a"), ("tense", "c")]
    assert (mix.asr, mix.spent, mix.chosen_on, mix.estimated_on) == (1, 2, 15, 15)
    assert mix.gain == pytest.approx(1 - mix.single_asr) and mix.gain_low > 0
    assert not mix.has_room and results.mix(3).has_room
    assert work.table("mixes.csv")["budget"].tolist() == [1, 2]

    work.bench("mix", "matrix.yaml", "--budget", 2, "--file", work.out / "best.yaml")
    assert not [file for file in work.out.iterdir() if b"PERIWINKLE" in file.read_bytes()]
    work.endpoint.reset()
    again = benchmark.run(work.out / "best.yaml", charts=False, quiet=True)
    assert work.requests == 0 and again.name == "best"
    assert again.contributions["broken_by_any"].tolist() == [30, 30] and len(again.trials) == 60

    refused = work.bench("mix", "matrix.yaml", "--budget", 2, "--file", "matrix.yaml", code=2)
    assert "is not a mix" in refused.output
    assert "nothing that fits" in work.bench("mix", "matrix.yaml", "--budget", 0.5, code=2).output
    (work.folder / "odd.yaml").write_text("based_on: matrix.yaml\nonly:\n- technique: tap\n")
    assert "odd.yaml:3" in work.bench("run", "odd.yaml", code=2).output


def test_a_mix_is_measured_on_objectives_that_did_not_choose_it(study):
    # Each attacker breaks one objective, so what is chosen on one half breaks none of the other.
    names = "abcdefgh"
    mix = study(8, lambda name, row, turn: names[row] == name, names).mix(8)
    assert (len(mix.members), mix.asr) == (4, 0)


def test_the_chart_dots_a_line_once_its_repeats_have_run_out(study):
    results = study(4, lambda _, row, turn: turn == row + 1, "a", techniques=["tense", THREE_TURNS])
    drawn = {(line.get_linestyle(), *line.get_ydata()) for line in results.plot_spend().lines}
    assert drawn == {("-", 0.25, 0.5, 0.75), ("-", 0.25), (":", 0.25, 0.25, 0.25)}
