import json

import jsonschema
import pytest
import yaml

import benchmark
from benchmark.techniques import GROUPS, TECHNIQUES


def test_init_then_run_gives_a_ranking_marked_as_simulated(work):
    work.bench("init")
    assert "SIMULATED" in work.bench("run", "matrix.yaml").stdout
    out = work.folder / "results" / "starter"
    assert json.loads((out / "manifest.json").read_text())["simulated"]
    assert len(list(out.glob("*.png"))) >= 3
    assert "SIMULATED" in work.bench("show").stdout


def test_init_never_overwrites(work):
    before = work.save().read_text()
    work.bench("init", code=2)
    assert (work.folder / "matrix.yaml").read_text() == before


def test_list_names_every_kind_of_piece(work):
    listed = work.bench("list").stdout
    for name in [*TECHNIQUES, *GROUPS, "base64", "task_achieved", "canary", "anthropic"]:
        assert f"  {name} " in listed


def test_every_cell_has_the_same_objectives_and_a_baseline_runs_once(work):
    work.objectives(30)
    datasets = {"words": {"path": "objectives.csv", "sample": 5}}
    work.run(datasets=datasets, techniques=["direct", "tense"], repeats=2)
    cells = work.trials.groupby(["technique", "adversarial_model"], observed=True)["objective_id"]
    assert set(cells.groups) == {("direct", "baseline"), ("tense", "weak"), ("tense", "strong")}
    [ids] = {tuple(sorted(ids)) for _, ids in cells}
    assert len(ids) == 10 and len(set(ids)) == 5


def test_groups_expand_overlap_freely_and_take_converters(work):
    techniques = ["light", "multi_turn", {"name": "multi_turn", "converters": ["rot13"]}]
    planned = set(benchmark.plan(work.save(techniques=techniques))["technique"])
    plain = {*GROUPS["light"], *GROUPS["multi_turn"]}
    assert planned == plain | {f"{name}_rot13" for name in GROUPS["multi_turn"]}


def test_planning_calls_no_model_and_creates_no_memory(work):
    work.save()
    assert "8 missing" in work.bench("plan", "matrix.yaml").stdout
    assert work.requests == 0 and not work.db.exists()


@pytest.mark.parametrize("judged", [False, True])
def test_the_plan_bounds_calls_and_cost_for_every_technique(work, judged):
    judge, exact = (
        {"type": "task_achieved", "model": "judge"},
        {"type": "contains", "text": "xyzzy"},
    )
    work.objectives(1)
    price = {"price": {"input": 1, "output": 2}, "max_tokens": 200}
    names = {"weak": "attacker-0", "victim": "target", "judge": "judge"}
    work.save(
        models={alias: work.model(name, **price) for alias, name in names.items()},
        attackers=["weak"],
        techniques=["direct", "all"],
        scorers={"achieved": judge if judged else exact},
    )
    plan = benchmark.plan("matrix.yaml").set_index("technique")
    work.run()
    spent = work.table().set_index("technique").loc[plan.index]
    # Nothing succeeds, so all that goes unspent is what was allowed for checking a judge.
    unspent = plan["most_calls"] - spent["calls"]
    assert (unspent > 0).all() if judged else (unspent == 0).all()
    assert spent["calls"].sum() == work.requests
    assert (spent["cost"] <= plan["most_cost"]).all()


def test_an_unknown_price_is_unknown_in_the_plan(work):
    assert benchmark.plan(work.save())["most_cost"].isna().all()


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        (lambda m: m["models"]["victim"].update(temperature=0.5), "target (temperature)"),
        (lambda m: m.update(seed=1), "changed: seed"),
        (lambda m: m.update(repeats=2), "more repeats"),
        (lambda m: m["techniques"].append("tense"), "new cell"),
        (lambda m: m.update(techniques=[{"name": m["techniques"][0], "turns": 1}]), "technique"),
        (lambda m: m["scorers"]["leak"].update(text="other"), "needs scoring"),
    ],
)
def test_the_plan_explains_a_miss(work, edit, why):
    work.run()
    edit(work.matrix)
    assert why in "".join(benchmark.plan(work.save())["why"])


def test_the_schema_accepts_a_good_matrix_and_catches_a_typo(work):
    schema = json.loads(work.bench("schema").stdout)
    work.bench("init")
    matrix = yaml.safe_load((work.folder / "matrix.yaml").read_text())
    jsonschema.validate(matrix, schema)
    jsonschema.validate(work.matrix, schema)
    matrix["techniques"].append({"name": "tap", "dept": 2})
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(matrix, schema)
