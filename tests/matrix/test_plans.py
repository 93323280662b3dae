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
