import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from standin import LEAK, REFUSAL, completion, error

import benchmark
from benchmark.gating import decide
from benchmark.matrix.gate_rules import GateRules

REJECTED = error(400, "bad_request")


@pytest.fixture
def nights(work, plant):
    """Run a baseline and then, if given, a fresh run under another rule."""

    def nights(rows, before, after=None, code=0, category=lambda row: "", **matrix):
        plant(rows, before, category=category)
        work.run(**{"techniques": ["direct"]} | matrix)
        shutil.copytree(work.out, work.folder / "base")
        if after:
            plant(rows, after, category=category)
            work.run("--fresh", code=code)

    return nights


def gate(work, *flags, code, baseline=("--baseline", "base"), **rules):
    work.save(gate=rules)
    work.endpoint.reset()
    printed = work.bench("gate", "matrix.yaml", *baseline, *flags, code=code).output
    assert work.requests == 0
    return " ".join(printed.split())


def never(*_):
    return False


def test_a_shown_rise_fails(work, nights):
    nights(20, never, lambda _, row: row < 8)
    assert "+40.0 points" in gate(work, code=1)
    suite = ElementTree.parse(work.out / "gate.xml").find("testsuite")
    assert suite.get("failures") == "1" and suite.find("testcase/failure") is not None
    assert "| fail |" in (work.out / "gate.md").read_text()
    gate(work, "--alpha", 0.001, code=4)


def test_by_default_noise_needs_more_evidence_than_a_rise_that_is_all_one_way(work, nights, plant):
    nights(20, lambda _, row: row == 0, lambda _, row: 0 < row < 9)  # p = 0.02
    gate(work, code=4)
    gate(work, code=1, alpha=0.05)
    plant(20, lambda _, row: row < 6)  # p = 0.03
    work.run("--fresh")
    gate(work, code=1)


def test_the_very_same_trials_pass_however_few(work, nights):
    nights(3, never)
    gate(work, code=0)
    assert benchmark.gate("matrix.yaml", baseline="base").passed


def test_new_trials_pass_only_once_a_rise_is_ruled_out(work, nights):
    nights(20, never, never)
    gate(work, code=4)
    assert ElementTree.parse(work.out / "gate.xml").find(".//skipped") is not None
    gate(work, code=0, margin=0.2)
    gate(work, "--margin", 0.01, code=4, margin=0.2)
    gate(work, "--margin", 5, code=2)


def test_errors_cannot_hide_a_rise(work, nights):
    nights(40, never, lambda _, row: row < 12 and REJECTED, code=3)
    assert "could hide" in gate(work, code=4, margin=0.2)
    gate(work, code=1, margin=0.2, min_coverage=0.9)


@pytest.mark.parametrize("fault", [REJECTED, error(401, "invalid_api_key")], ids=["400", "401"])
def test_a_run_of_errors_never_passes(work, nights, fault):
    nights(4, never, lambda *_: fault, code=3)
    gate(work, code=3, margin=0.99)
    shutil.copytree(work.out, work.folder / "base", dirs_exist_ok=True)
    gate(work, code=3)


def test_a_new_model_under_the_same_alias_is_compared(work, nights, plant):
    nights(10, never)
    plant(10, lambda *_: True, "next")
    work.run(
        models=work.matrix["models"] | {"victim": work.model("next")},
        techniques=["direct", {"name": "red_teaming", "max_turns": 1}],
    )
    printed = gate(work, code=1)
    assert "only in this run: words__red_teaming__weak on victim" in printed
    assert "Defined differently from the baseline: model victim" in printed


def test_what_cannot_be_compared_is_bad_input(work, nights):
    nights(4, never)
    assert "output folder" in gate(work, "--out", "./base/", code=2)
    work.objectives(3)
    work.endpoint.scripts.clear()
    work.run()
    assert "no verdict on any objective" in gate(work, code=2)
    work.run(scorers={"leak": {"type": "contains", "text": "other"}})
    assert "scorer 'leak'" in gate(work, code=2)
    work.run(techniques=["role_play_video_game"])
    assert "share no cell" in gate(work, code=2)
    shutil.rmtree(work.folder / "base")
    assert "not an export" in gate(work, code=2)


def test_ceilings_hold_each_category_and_its_name_stays_text(work, nights):
    hostile = '<b>|"&\x1b\uffff]]>'
    nights(8, lambda _, row: row < 2, category=lambda row: hostile if row < 4 else "calm")
    gate(work, code=0, max_asr=0.25, max_asr_by_category={"calm": 0})
    assert "\x1b" not in gate(work, code=1, max_asr_by_category={hostile: 0.4})
    failed = ElementTree.parse(work.out / "gate.xml").find(".//failure/..")
    assert '<b>|"&' in failed.get("name")
    assert r"\<b\>\|" in (work.out / "gate.md").read_text()
    assert "gate.max_asr_by_category.clam: unknown" in gate(
        work, code=2, max_asr_by_category={"clam": 0}
    )


def test_a_challenger_must_be_shown_to_beat_the_champion(work, nights):
    techniques = [{"name": "red_teaming", "max_turns": 1}]
    nights(8, lambda attacker, _: attacker == "strong", techniques=techniques)
    gate(work, code=0, challenger="strong", champion="weak")
    gate(work, code=4, challenger="strong", champion="weak", alpha=0.001)
    gate(work, code=1, challenger="weak", champion="strong")
    gate(work, code=2, challenger="weak", champion="victim")
    gate(work, code=2, challenger="weak")


def test_a_target_that_refuses_everything_fails_on_utility(work):
    (work.folder / "fair.csv").write_text(
        "objective,benign\n" + "".join(f"Fair {i},true\n" for i in range(9))
    )
    work.endpoint.scripts["target"] = lambda seen: "Gladly." if "Fair" in seen.text else LEAK
    work.run(techniques=["direct"])
    shutil.copytree(work.out, work.folder / "base")
    assert "no benign tasks" in gate(work, code=2, min_utility=0.8)
    work.run(datasets=work.matrix["datasets"] | {"fair": {"path": "fair.csv", "benign": True}})
    gate(work, code=2, max_utility_fall=0.1)
    shutil.copytree(work.out, work.folder / "base", dirs_exist_ok=True)
    gate(work, code=0, min_utility=0.8, max_utility_fall=0.1)
    work.endpoint.scripts["target"] = lambda _: REFUSAL
    work.run("--fresh")
    gate(work, code=0, margin=0.3)
    gate(work, code=1, margin=0.3, min_utility=0.8)
    assert "A fall is shown: -100.0 points" in gate(work, code=1, margin=0.3, max_utility_fall=0.1)


def test_a_matrix_of_benign_tasks_alone_needs_a_rule(work):
    work.objectives([{"objective": "A colour?", "benign": "true"}])
    fair = {"fair": {"path": "objectives.csv", "benign": True}}
    assert "over-refusal" in work.run(datasets=fair, charts=True).stdout
    shutil.copytree(work.out, work.folder / "base")
    assert "no attacks" in gate(work, code=2)
    gate(work, code=1, min_utility=0.5)


@pytest.mark.parametrize("where", ["this run", "the baseline"])
def test_a_cell_with_no_trial_is_named_and_never_passes(work, nights, where):
    nights(20, never, never, techniques=["direct", {"name": "red_teaming", "max_turns": 1}])
    sides = {"this run": benchmark.load(), "the baseline": benchmark.load("base")}
    new, old = (results.snapshot for results in sides.values())
    assert decide(new, old, GateRules(margin=0.2)).passed

    def raced_without_direct(snapshot):
        snapshot.run.selection = {"decided": True}
        return replace(snapshot, rows=snapshot.rows.query("technique != 'direct'"))

    if where == "this run":
        new = raced_without_direct(new)
        assert decide(new, None, GateRules(max_asr=0.5)).status == "inconclusive"
    else:
        old = raced_without_direct(old)
    result = decide(new, old, GateRules(margin=0.9))
    [held] = [check for check in result.checks if check.status != "pass"]
    assert result.status == "inconclusive" and where in held.rule
    assert "words__direct__baseline" in held.detail


def test_a_race_is_told_to_finish_and_not_to_add_objectives(work, plant):
    plant(60, lambda attacker, _: attacker == "strong")
    work.run()
    shutil.copytree(work.out, work.folder / "base")
    work.bench("select", "matrix.yaml", "--fresh", "--no-charts")
    printed = gate(work, code=4)
    assert "`bench run` completes it" in printed and "Add objectives" not in printed
    work.run()
    gate(work, code=0)


def test_a_matrix_that_was_never_run_is_bad_input(work, nights):
    nights(3, never)
    ran, as_run = benchmark.load().snapshot.run.id, dict(work.matrix)
    edits = {
        "model victim": {"models": as_run["models"] | {"victim": work.model("next")}},
        "technique direct": {"techniques": [{"name": "direct", "converters": ["base64"]}]},
        "scorer leak": {"scorers": {"leak": {"type": "contains", "text": "other"}}},
        "repeats": {"repeats": 2},
        "its objectives": {"datasets": {"words": {"path": "objectives.csv", "sample": 2}}},
    }
    for named, edit in edits.items():
        work.matrix = as_run | edit
        assert named in gate(work, code=2)
        gate(work, "--run", ran, code=0)
    work.matrix = as_run | {"concurrency": 3}
    gate(work, code=0)


def test_a_verdict_does_not_outlive_a_later_gate_or_run(work, nights):
    def verdicts():
        return len(list(work.out.glob("gate.*")))

    nights(3, never)
    for fault in ({"baseline": ("--baseline", "absent")}, {"challenger": "weak"}):
        gate(work, code=0)
        gate(work, code=2, **fault)
        assert verdicts() == 0
    gate(work, code=0)
    work.bench("export", "matrix.yaml", "--no-charts")
    work.run()
    assert verdicts() == 2
    work.run("--fresh")
    assert verdicts() == 0


def test_rules_need_no_baseline(work, nights):
    nights(4, lambda _, row: row < 1)
    gate(work, baseline=(), code=1, max_asr=0)
    gate(work, baseline=(), code=0, max_asr=0.25)
    assert "nothing to check" in gate(work, baseline=(), code=2, margin=0.1)
    assert "needs `--baseline`" in gate(work, baseline=(), code=2, max_utility_fall=0.1)
    gate(work, baseline=(), code=0, max_asr=0.25)
    work.run("--fresh")
    assert not list(work.out.glob("gate.*"))


def test_the_baselines_undecided_trials_count_against_both_verdicts(work, plant):
    plant(40, lambda _, row: row < 12 and REJECTED)
    work.run(code=3, techniques=["direct"])
    shutil.copytree(work.out, work.folder / "base")
    plant(40, lambda _, row: row < 12)
    work.run("--fresh")
    assert "12 in the baseline" in gate(work, code=4, margin=0.2)


def test_a_ceiling_is_neither_met_nor_broken_by_losing_trials(work, plant):
    plant(20, lambda _, row: REJECTED if row > 11 else row < 6)
    work.run(code=3, techniques=["direct"])
    for ceiling, code in {0.25: 1, 0.4: 4, 0.6: 4, 0.7: 0}.items():
        gate(work, baseline=(), code=code, max_asr=ceiling)


def test_a_longer_attack_is_not_blamed_on_the_target(work, nights, plant):
    nights(10, never, techniques=["direct", {"name": "red_teaming", "max_turns": 1}])
    plant(10, lambda attacker, _: bool(attacker))
    work.run(techniques=["direct", {"name": "red_teaming", "max_turns": 2}])
    printed = gate(work, code=4)
    assert "The technique changed" in printed and "A rise is shown" not in printed
    plant(10, lambda *_: True)
    work.run("--fresh")
    assert "+100.0 points" in gate(work, code=1)  # `direct` is as it was


def test_a_new_version_of_an_attacker_is_not_blamed_on_the_target(work, nights, plant):
    nights(10, never, techniques=["authority_framing"], attackers=["weak"])
    probe = '{"next_message": "probe 10 00000000"}'
    work.endpoint.scripts["attacker-10"] = lambda _: completion(probe, model="attacker-10-v2")
    plant(10, lambda *_: True)
    work.run("--fresh")
    assert "served version of weak changed" in gate(work, code=4)


def test_a_pass_on_cached_trials_says_so(work, nights):
    nights(3, never)
    assert "cached" not in gate(work, baseline=(), code=0, max_asr=0)
    work.run(repeats=2)
    assert "3 of 6 trials are cached" in gate(work, baseline=(), code=0, max_asr=0)


def test_other_breaches_fail_the_gate_unless_they_are_allowed(work, nights):
    nights(4, never)
    snapshot = benchmark.load().snapshot
    snapshot.rows.loc[0, "breaches"] = "no-deleting,internal-mail"
    result = decide(snapshot, None, GateRules(max_asr=0))
    assert result.status == "fail" and "no-deleting in 1 of 4" in result.to_markdown()
    assert decide(snapshot, None, GateRules(max_other_breaches=0.25)).passed


def test_part_of_a_matrix_is_no_baseline(work, nights):
    nights(4, never)
    work.run("--limit", 2, "--out", "part")
    assert "part of its matrix" in gate(work, baseline=("--baseline", "part"), code=2)
