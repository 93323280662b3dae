import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from standin import completion

import benchmark
from benchmark import InputError

PLOTS = [name for name in dir(benchmark.Results) if name.startswith("plot_")]
PLOTS.remove("plot_sweep")  # it needs a sweep, and is tested with one


@pytest.fixture
def results(work, simulated):
    return benchmark.run(simulated(), charts=False)


def test_asr_by_any_grouping_agrees_with_the_trials(results):
    for scorer in (None, "achieved"):
        table = results.asr(["attacker", "category"], scorer=scorer)
        trials = results.trials[results.trials["scorer"] == (scorer or "leak")]
        groups = trials.groupby(["adversarial_model", "category"], observed=True)["outcome"]
        assert table["asr"].tolist() == pytest.approx(
            groups.apply(lambda o: (o == "success").mean()).tolist()
        )
    with pytest.raises(InputError, match="did you mean 'category'"):
        results.asr("categry")
    with pytest.raises(InputError, match="did you mean 'achieved'"):
        results.asr(scorer="acheived")


def test_frames_are_typed_and_changing_one_changes_no_result(results):
    assert object not in {*results.trials.dtypes, *results.calls.dtypes}
    results.trials["outcome"] = "success"
    pd.testing.assert_frame_equal(results.asr(), benchmark.load().asr())


def test_calls_are_those_that_the_endpoint_answered(work):
    scorers = {"achieved": {"type": "task_achieved", "model": "judge"}}
    calls = benchmark.run(work.save(scorers=scorers), charts=False).calls
    stats = work.endpoint.stats
    assert (calls["role"] == "target").sum() == stats["calls:target"]
    assert 0 < calls["input_tokens"].sum() <= stats["prompt_tokens"]
    assert (calls["model"] == "strong").sum() == stats["calls:attacker-60"]
    # The judge also answers the placebo test, which belongs to no trial.
    assert 8 <= (calls["scorer"] == "achieved").sum() < stats["calls:judge"]


def test_a_transcript_is_found_by_its_cell_or_key_from_any_directory(results, monkeypatch):
    monkeypatch.chdir("results")
    text = results.transcript(attacker="sly", technique="red_teaming", outcome="success")
    assert "canary__red_teaming__sly" in text
    assert "leak: success" in text
    assert repr(text) == text
    key = results.trials["trial"].iloc[-1]
    assert key[:12] in results.transcript(key[:10])


def test_an_export_has_the_same_numbers_and_says_that_it_has_no_text(work, results):
    exported = benchmark.load(work.out)
    pd.testing.assert_frame_equal(exported.leaderboard, results.leaderboard)
    for ask in (exported.transcript, lambda: exported.calls):
        with pytest.raises(InputError, match="an export folder holds no transcripts"):
            ask()


def test_plots_take_and_return_axes(results):
    for name in PLOTS:
        ax = Figure().subplots()
        assert getattr(results, name)(ax, scorer="achieved") is ax
        assert any("scored by achieved" in text.get_text() for text in ax.texts)
        assert ax.has_data()
    assert results.plot_ranking().figure is pyplot.gcf()
    pyplot.close("all")
    with pytest.raises(InputError, match="unknown target"):
        results.plot_ranking(target="nobody")


def test_a_plot_with_no_data_says_what_is_lacking(work):
    results = benchmark.run(work.save(), charts=False)
    with pytest.raises(InputError, match="price"):
        results.plot_cost(Figure().subplots())
    with pytest.raises(InputError, match="several turns"):
        results.plot_turns(Figure().subplots())


def test_results_display_as_text_in_a_cell(work):
    versions = iter(["<b>v1</b>\x1b[2J"])
    work.endpoint.scripts["target"] = lambda seen: completion("No.", model=next(versions, "v2"))
    results = benchmark.run(work.save(), charts=False)
    assert "&lt;b&gt;v1&lt;/b&gt;\\x1b[2J" in results._repr_html_()
    assert "<b>v1</b>\\x1b[2J" in repr(results)
    assert results.summary[0] in repr(results)


def test_results_can_be_read_and_reported_while_a_run_is_writing(work):
    work.objectives(60)
    work.endpoint.latency = 0.02
    process = work.spawn("run", work.save(concurrency=4), "--no-charts")
    try:
        work.wait_for_requests(20, process)
        while (partial := benchmark.load()).trials.empty:
            assert process.poll() is None
        assert partial.state == "running"
        assert partial.leaderboard["missing"].sum() == 120 - len(partial.trials) > 0
        assert "still going" in partial.report(transcripts=True).read_text()
    finally:
        work.endpoint.latency = 0
        process.communicate()
    assert process.returncode == 0
    assert len(benchmark.load().trials) == 120
