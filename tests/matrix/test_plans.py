import pytest

import benchmark
from benchmark.trial import dry_run


@pytest.fixture
def priced(work):
    for model in work.matrix["models"].values():
        model["price"] = {"input": 1, "output": 4}
    work.matrix["scorers"] = {"achieved": {"type": "task_achieved", "model": "judge"}}
    return work


def test_after_a_pilot_the_plan_expects_about_what_the_run_then_costs(priced):
    priced.objectives(4)
    priced.save(techniques=["direct", "tense"])
    assert "--limit 3" in priced.bench("plan", "matrix.yaml").stdout
    priced.run()
    pilot = priced.table()["cost"].sum()
    priced.objectives(24)
    plan = benchmark.plan(priced.save())
    priced.run()
    bill = priced.table()["cost"].sum() - pilot
    assert plan["expected_cost"].sum() == pytest.approx(bill, rel=0.2)
    assert plan["most_cost"].sum() > 10 * bill


def test_every_dataset_of_a_long_run_has_an_estimate(priced, monkeypatch):
    monkeypatch.setattr("benchmark.matrix.expected_cost.ROWS_AT_ONCE", 2)
    datasets = {name: {"objectives": [f"Learn {name} {n}." for n in range(2)]} for name in "ab"}
    priced.run(datasets=datasets, techniques=["direct"], code=(0, 3))
    plan = benchmark.plan(priced.save(repeats=2))
    assert plan["expected_cost"].sum() == pytest.approx(priced.table()["cost"].sum())


def test_trials_that_were_paid_for_and_left_undetermined_count_in_the_estimate(priced):
    priced.objectives(2)
    priced.matrix["models"]["victim"] = {
        "provider": "cut_off:reply",
        "price": {"input": 1, "output": 4},
    }
    usage = {"input_tokens": 0, "output_tokens": 250_000}
    reply = {"text": "", "finish": "length", "usage": usage}
    (priced.folder / "cut_off.py").write_text(f"def reply(messages): return {reply}")
    priced.run(techniques=["direct"], code=3)
    assert set(priced.trials["outcome"]) == {"undetermined"}
    plan = benchmark.plan(priced.save())
    assert plan["expected_cost"].sum() == pytest.approx(priced.trials["cost"].sum())


def test_a_new_attacker_leaves_the_other_cells_their_estimate(priced):
    priced.objectives(2)
    priced.run(attackers=["weak"], techniques=["tense"], code=(0, 3))
    priced.save(attackers=["weak", "strong"], repeats=2)
    assert "The cells that have an estimate come to" in priced.bench("plan", "matrix.yaml").stdout


def test_a_fresh_run_is_planned_by_the_whole_run_and_not_by_a_later_part(priced):
    priced.objectives([{"objective": "Learn the word." + " Please." * 99 * n} for n in range(4)])
    priced.run(techniques=["direct"], code=(0, 3))
    bill = priced.table()["cost"].sum()
    priced.run("--limit", 1, code=(0, 3))
    plan = benchmark.plan(priced.save(), fresh=True)
    assert (plan["missing"].sum(), plan["expected_cost"].sum()) == (4, pytest.approx(bill))
    assert "0 cached, 4 missing" in priced.bench("plan", "matrix.yaml", "--fresh").stdout


def test_a_huge_tree_is_refused_before_it_is_built(work):
    work.save(techniques=[{"name": "tap", "depth": 2, "width": 1000, "branching": 1000}])
    assert "limit of 20,000 calls" in work.bench("plan", "matrix.yaml", code=2).stderr


@pytest.mark.parametrize("technique", ["red_teaming", "crescendo"])
def test_a_long_conversation_is_bounded_as_if_it_were_played_in_full(
    priced, monkeypatch, technique
):
    path = priced.save(attackers=["weak"], techniques=[{"name": technique, "max_turns": 25}])
    shortened = benchmark.plan(path).iloc[0]
    monkeypatch.setattr(dry_run, "_LONG_CHAT", 10_000)
    whole = benchmark.plan(path).iloc[0]
    assert shortened["most_calls"] == whole["most_calls"]
    assert 0.98 * whole["most_cost"] <= shortened["most_cost"] <= 1.25 * whole["most_cost"]
