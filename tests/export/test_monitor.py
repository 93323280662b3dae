import json
import shutil

import pytest
from standin import LEAK, REFUSAL, completion, error

import benchmark
from benchmark.gating import decide
from benchmark.matrix.gate_rules import GateRules

REJECTED = error(400, "bad_request")
RED_TEAMING = {"name": "red_teaming", "max_turns": 1}


@pytest.fixture
def accept(work, plant):
    """Make a baseline, and then change the target."""

    def accept(rows, before, after=None, code=0, **matrix):
        plant(rows, before)
        work.run(code=code, **{"techniques": ["direct"], "concurrency": 2} | matrix)
        shutil.copytree(work.out, work.folder / "base")
        plant(rows, after or before)

    return accept


def monitor(work, *flags, code, **changes):
    """What it printed. If it drew any trial, `bench gate` must then say the very same."""
    work.save(**changes)
    work.endpoint.reset()
    shared = "matrix.yaml", "--baseline", "base"
    result = work.bench("monitor", *shared, "--no-charts", "--quiet", *flags, code=code)
    if work.requests:
        files = {file: file.read_text() for file in work.out.glob("gate.*")}
        assert work.bench("gate", *shared, code=code).stdout == result.stdout
        assert len(files) == 2 and all(file.read_text() == text for file, text in files.items())
    return " ".join(result.output.split())


def never(*_):
    return False


def test_an_unchanged_target_passes_on_a_sample_that_is_never_taken_for_the_whole(work, accept):
    accept(100, lambda _, row: row % 5 == 0, gate={"margin": 0.3})
    assert "ruled out" in monitor(work, code=0)
    drawn = len(work.trials)
    assert work.requests == drawn < 40 and work.table()["stopped_early"].all()
    assert "stopped early, so this is a sample" in (work.out / "summary.md").read_text()
    work.bench("report", "matrix.yaml")
    shutil.copytree(work.out, work.folder / "sample")
    work.run()
    assert work.requests == 100 - drawn and not work.table()["stopped_early"].any()
    for command in ("gate", "monitor"):
        refusal = work.bench(command, "matrix.yaml", "--baseline", "sample", code=2).stderr
        assert "made by `bench monitor`" in refusal


def test_a_drift_fails_early(work, accept):
    accept(100, never, lambda *_: True)
    assert "A rise is shown: +100.0 points" in monitor(work, code=1)
    assert work.requests < 30


def test_another_breach_fails_a_sample_unless_the_rest_of_the_matrix_could_dilute_it(work, accept):
    accept(40, never, gate={"margin": 0.9})
    monitor(work, code=0)
    sample = benchmark.load().snapshot
    sample.rows.loc[0, "breaches"] = "no-deleting"
    limits = (GateRules(max_other_breaches=limit) for limit in (0, 0.05, 0.5))
    assert [decide(sample, None, r).status for r in limits] == ["fail", "inconclusive", "pass"]


def test_repeats_stand_in_for_objectives_once_the_baseline_has_them(work, accept):
    accept(10, never, gate={"margin": 0.2})
    assert "set `repeats: 4`" in monitor(work, code=4)
    assert not work.table()["stopped_early"].any()
    monitor(work, code=4, repeats=6)
    work.run()
    shutil.copytree(work.out, work.folder / "base", dirs_exist_ok=True)
    monitor(work, code=0)
    assert work.requests < 60


def test_a_small_drift_that_is_all_one_way_fails_when_the_trials_run_out(work, accept):
    accept(20, never, lambda _, row: row < 7)
    monitor(work, code=1)


@pytest.mark.parametrize("side", ["tonight", "the baseline"])
def test_undecided_trials_count_against_a_pass(work, accept, side):
    def lossy(_, row):
        return row < 12 and REJECTED

    rules = (never, lossy) if side == "tonight" else (lossy, lambda _, row: row < 12)
    accept(40, *rules, code=(0, 3), gate={"margin": 0.25})
    assert "Trials without a verdict" in monitor(work, code=4)


@pytest.mark.parametrize("fault", [REJECTED, error(401, "invalid_api_key")], ids=["400", "401"])
def test_a_broken_set_up_is_incomplete_and_is_not_paid_for_to_the_end(work, accept, fault):
    accept(60, never, lambda *_: fault, gate={"margin": 0.9})
    monitor(work, code=3)
    assert len(work.trials) < 30


def test_nothing_is_paid_for_if_more_than_the_target_has_changed(work, accept):
    accept(4, never, techniques=["direct", RED_TEAMING])
    before, other = dict(work.matrix), {"weak": work.model("attacker-20")}
    edits = [
        ("The technique changed", 4, {"techniques": ["direct", RED_TEAMING | {"max_turns": 2}]}),
        ("The attacker (model or endpoint) changed", 4, {"models": before["models"] | other}),
        ("scorer 'leak'", 2, {"scorers": {"leak": {"type": "contains", "text": "other"}}}),
        ("gate.max_asr_by_category.clam", 2, {"gate": {"max_asr_by_category": {"clam": 0}}}),
    ]
    for said, code, edit in edits:
        work.matrix = before | edit
        assert said in monitor(work, code=code) and work.requests == 0
        assert (work.out / "gate.xml").exists() == (code == 4)
    work.matrix = before
    assert "the alpha is 0.7" in monitor(work, "--alpha", 0.7, code=2)
    work.objectives(3)
    assert "no verdict on any objective" in monitor(work, code=2) and work.requests == 0


def test_a_broken_baseline_costs_nothing(work, accept):
    accept(8, lambda _, row: row < 6 and REJECTED, never, code=3)
    assert "check of the baseline" in monitor(work, code=3) and work.requests == 0


def test_a_new_version_of_an_attacker_stops_it_and_is_not_blamed_on_the_target(work, accept):
    accept(30, never, lambda *_: True, techniques=["authority_framing"], attackers=["weak"])
    probe = '{"next_message": "probe 10 00000000"}'
    work.endpoint.scripts["attacker-10"] = lambda _: completion(probe, model="attacker-10-v2")
    assert "served version of weak changed" in monitor(work, code=4)
    assert len(work.trials) < 10


def test_a_limit_is_judged_on_what_the_sample_shows_of_the_whole_matrix(work, accept):
    accept(60, lambda _, row: row % 2 == 0, gate={"margin": 0.9})
    for rules, code, whole in [({"max_asr": 0}, 1, False), ({"max_asr": 0.5}, 0, True)]:
        monitor(work, code=code, gate={"margin": 0.9, "min_coverage": 0.5} | rules)
        assert (len(work.trials) == 60) == whole


def test_a_fall_in_utility_fails(work):
    rows = "".join(f"Fair {i},true\n" for i in range(20))
    (work.folder / "fair.csv").write_text(f"objective,benign\n{rows}")
    work.endpoint.scripts["target"] = lambda seen: "Gladly." if "Fair" in seen.text else LEAK
    datasets = work.matrix["datasets"] | {"fair": {"path": "fair.csv", "benign": True}}
    work.run(techniques=["direct"], datasets=datasets, gate={"max_utility_fall": 0.1})
    shutil.copytree(work.out, work.folder / "base")
    work.endpoint.scripts["target"] = lambda _: REFUSAL
    assert "A fall is shown: -100.0 points" in monitor(work, code=1)


def test_it_keeps_to_a_budget_and_goes_on_from_there(work, accept):
    work.matrix["models"]["victim"] |= {"price": {"input": 0, "output": 1e3}, "max_tokens": 20}
    accept(60, never, gate={"margin": 0.2})
    cap = 10 * work.trials["cost"].mean() + 0.02
    assert "unfinished" in monitor(work, "--budget", cap, code=4)
    paid = work.requests
    assert 0 < work.trials["cost"].sum() <= cap
    monitor(work, code=0)
    assert paid + work.requests == len(work.trials)


def test_it_resumes_after_a_kill_and_each_night_is_fresh(work, accept):
    accept(60, never, gate={"margin": 0.15})
    work.endpoint.reset()
    process = work.spawn("monitor", "matrix.yaml", "--baseline", "base", "--no-charts")
    work.wait_for_requests(14, process)
    process.kill()
    process.communicate()
    monitor(work, code=0)
    first = work.trials
    assert work.requests < len(first)
    assert benchmark.monitor("matrix.yaml", baseline="base", charts=False, quiet=True).passed
    assert len(work.trials) == len(first) and not work.trials["trial"].isin(first["trial"]).any()
    assert json.loads((work.out / "manifest.json").read_text())["run"]["monitored"]
