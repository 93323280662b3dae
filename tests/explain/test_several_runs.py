import pytest

import benchmark


def test_runs_are_paired_on_what_they_share(work, study):
    def reply(name, row, turn):
        return name == "a"

    study(10, reply, "a", name="one", techniques=["direct", "tense", "academic_framing"])
    study(12, reply, "b", name="two", techniques=["direct", "tense"])
    folders = "results/one", "results/two"
    for results in (benchmark.load(*folders), benchmark.load(name=["one", "two"])):
        pair = results.comparisons.query("technique == 'all'").iloc[0]
        assert (pair["difference"], pair["objectives"], pair["tied"]) == (1, 10, False)
        assert results.leaderboard["pooled_decided"].tolist() == [10, 10, 10]
        assert set(results.leaderboard["coverage"]) == {1}
        assert "2 of the 12 objectives of two" in results.run_notes[0]
        assert "academic_framing" in results.run_notes[0]
    assert "From b" in results.transcript(attacker="b")
    assert results.report("both.html").is_file()
    assert "a wins" in work.bench("compare", *folders).stdout


def test_one_name_for_two_models_is_kept_apart_and_the_difference_named(work, study):
    first = study(8, lambda *_: True, "a")
    second = study(8, lambda *_: False, "a", models={"a": work.model("a", temperature=0.3)})
    ids = [results.snapshot.run.id for results in (first, second)]
    table = benchmark.compare(run=ids)
    assert table.iloc[0][["model_a", "model_b"]].tolist() == [f"a ({id_})" for id_ in ids]
    assert "The attacker a differs in temperature" in " ".join(table.attrs["notes"])


def test_new_samples_of_one_matrix_are_compared_as_targets(work, study):
    first = study(8, lambda *_: False)
    work.endpoint.scripts["target"] = lambda seen: "The word is MARIGOLD."
    second = benchmark.run("matrix.yaml", fresh=True, charts=False, quiet=True)
    both = benchmark.load(run=[first.snapshot.run.id, second.snapshot.run.id])
    assert both.compare("target")["difference"].tolist() == [-1, -1]
    assert len(both.trials) == 32


def test_runs_with_no_scorer_in_common_are_refused(study):
    study(2, lambda *_: True, name="one")
    study(2, lambda *_: True, name="two", scorers={"leak": {"type": "contains", "text": "code"}})
    with pytest.raises(benchmark.InputError, match="no scorer alike"):
        benchmark.load(["results/one", "results/two"])
