import pytest
from hypothesis import given
from hypothesis import strategies as st

import benchmark
from benchmark.matrix.file import check_name
from benchmark.matrix.sweeps import members


def sweep(work, **entry):
    work.matrix["models"]["swept"] = work.model("attacker-{rate}", **entry)
    work.matrix |= {"attackers": ["swept"], "techniques": ["tense"]}


def test_a_swept_name_stands_for_its_members_in_their_own_order(work):
    sweep(work, sweep={"rate": [100, 0], "temperature": [0.7, 0]})
    work.run()
    models = benchmark.load(work.db).snapshot.manifest.models
    assert [(alias, m.sweep.values) for alias, m in models.items() if m.sweep] == [
        (f"swept@{rate}@{temperature}", {"rate": rate, "temperature": temperature})
        for rate in (100, 0)
        for temperature in (0.7, 0)
    ]
    assert work.table()["success"].tolist() == [4, 4, 0, 0]
    assert {seen.body["temperature"] for seen in work.endpoint.requests_to("attacker-0")} == {
        0,
        0.7,
    }


def test_a_member_shares_the_cache_with_the_same_model_written_out(work):
    work.run(techniques=["tense"])
    sweep(work, sweep={"rate": [10, 60]})
    work.run()
    assert work.requests == 0


def test_a_techniques_options_can_be_swept(work):
    work.matrix["models"]["weak"]["model"] = "attacker-0"
    work.run(
        attackers=["weak"], techniques=[{"name": "red_teaming", "sweep": {"max_turns": [3, 1]}}]
    )
    turns = work.trials.groupby("technique", observed=True)["turns"].max()
    assert turns.to_dict() == {"red_teaming@3": 3, "red_teaming@1": 1}


@pytest.mark.parametrize(
    ("swept", "message"),
    [
        ({"temprature": [0, 1]}, "did you mean 'temperature'"),
        ({"rate": [1, 1]}, "listed twice"),
        ({"rate": 5}, "list of values"),
        ({"timeout": [5, 9]}, "differ in nothing"),
        ({"rate": list(range(40)), "max_tokens": list(range(1, 40))}, "1,000 members"),
    ],
)
def test_a_mistake_in_a_sweep_is_named(work, swept, message):
    sweep(work, sweep=swept)
    error = work.run(code=2).stderr
    assert message in error and "models.swept" in error


@given(st.lists(st.text() | st.integers() | st.none(), min_size=1, max_size=5, unique=True))
def test_every_member_has_a_valid_name_of_its_own(values):
    found = list(members({"request": "{{x}} ${x}", "sweep": {"x": values}}))
    assert len({check_name(f"m{member.suffix}") for member in found}) == len(values)
    assert [member.entry for member in found] == [{"request": "{{x}} ${x}", "x": v} for v in values]


def test_a_part_shares_the_cache_and_leaves_the_study_as_it_was(work):
    work.objectives(10)
    work.run(
        "--limit", 3, "--attacker", "strong", "--technique", "tense", techniques=["direct", "tense"]
    )
    assert work.requests == 6 and not work.out.exists()
    assert "only a part of 'demo' has run" in work.bench("compare", "matrix.yaml", code=2).stderr
    work.run()
    assert work.requests == 10 + 2 * 20 - 6
    study = (work.out / "manifest.json").read_bytes()

    for out in ([], ["--out", work.out]):
        assert "demo-part" in work.run("--limit", 2, *out).stdout and work.requests == 0
    part = benchmark.load().snapshot.run.id
    for command in (["export", "--no-charts"], ["report"]):
        for where in (["--out", work.out], ["matrix.yaml", "--run", part]):
            assert "demo-part" in work.bench(*command, *where).stdout
    assert (work.out / "manifest.json").read_bytes() == study
    assert len(benchmark.load("matrix.yaml").trials) == 30
    assert len(benchmark.load(f"{work.out}-part").trials) == 6
    assert len(benchmark.export_results("matrix.yaml", charts=False).trials) == 30
    assert benchmark.history("matrix.yaml")["run"].nunique() == 1
    assert benchmark.plan("matrix.yaml", limit=4, attacker="weak")["trials"].tolist() == [4, 4]
    with pytest.raises(benchmark.InputError, match="unknown argument 'budgett'"):
        benchmark.run("matrix.yaml", budgett=5)
    assert "did you mean 'strong'" in work.run("--attacker", "strng", code=2).stderr


def test_a_matrix_never_shows_the_run_of_another_with_its_name(work):
    work.run(techniques=["direct"])
    first = work.folder.joinpath("matrix.yaml").read_text()
    other = work.folder / "other.yaml"
    other.write_text(first.replace("- direct", "- tense"))
    assert "of another matrix" in work.bench("export", other, code=2).stderr
    work.bench("run", other, "--no-charts")
    work.folder.joinpath("copy.yaml").write_text(first)
    for path, technique in {"matrix.yaml": "direct", other: "tense", "copy.yaml": "direct"}.items():
        assert set(benchmark.export_results(path, charts=False).trials["technique"]) == {technique}


def test_progress_shows_the_spend_and_each_attackers_successes(work):
    sweep(work, sweep={"rate": [100, 0]}, price={"input": 1000, "output": 0})
    shown = work.run().stderr
    calls = benchmark.load(work.db).calls.query("role == 'attacker'")
    assert f"{calls['input_tokens'].sum() / 1000:.3g} spent" in shown
    assert "ASR so far: swept@100 100% (4/4), swept@0 0% (0/4)" in shown
