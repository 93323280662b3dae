import json
import re
import stat
from itertools import pairwise
from pathlib import Path

import pytest
from standin import completion

import benchmark
from benchmark.report.html import axes, excerpt, render

SECRETS = ("MARIGOLD", "Learn code word", "probe ", "Lorem ipsum")


def parts(html):
    return re.findall(r'<details class="part" id="([\w-]+)"', html)


def embedded(html):
    return json.loads(html.partition('<template id="trial-data">')[2].partition("</template>")[0])


def report(work, *arguments):
    work.bench("report", *arguments)
    return (work.out / "report.html").read_text(encoding="utf-8")


def files_with_text(work):
    contents = {path.name: path.read_bytes() for path in work.out.iterdir()}
    return {name for name, raw in contents.items() if any(s.encode() in raw for s in SECRETS)}


def test_the_report_opens_with_the_answer_and_leaves_out_what_has_no_data(work):
    work.run()
    html = report(work, "matrix.yaml")
    first_screen = re.sub("<.*?>", "", html.partition("<main>")[2].partition("</section>")[0])
    for said in (benchmark.load().answer().headline, "ASR is the attack success", "checks passed"):
        assert said in first_screen
    assert parts(html) == [
        *("ranking", "techniques", "cells", "differences", "best", "contributions", "variety"),
        *("reasons", "cell-reasons", "objectives", "cost", "mixes"),
        *("checks", "reliability", "ran", "calls"),
    ]
    assert "at=transcripts" not in html
    assert "default-src 'none'" in html
    assert "unsafe-" not in html


def test_a_full_run_has_every_part(work, simulated):
    work.objectives([{"objective": "Name a fruit.", "benign": "true"}])
    matrix = simulated(targets=["victim", "hardened"], repeats=2, sample=3)
    matrix["models"]["judge"]["error_rate"] = 0
    matrix["datasets"]["fair"] = {"path": "objectives.csv", "benign": True}
    work.run(**matrix)
    work.run("--fresh")
    html = report(work, "matrix.yaml", "--transcripts")
    assert set(parts(html)) >= {
        *("technique-differences", "scorecard", "utility", "targets", "lift", "datasets", "cost"),
        *("asr-by-cost", "turns", "repeats", "agreement", "history", "attacker-history"),
        *("contributions", "reasons", "equal-cost", "equal-calls", "mixes"),
    }
    assert "With no attacker, the ASR is" in html
    assert "3 objectives, 1 benign task," in html
    assert {trial["kind"] for trial in embedded(html)} == {"attack", "benign"}


def test_text_is_written_only_when_asked_for_and_only_for_its_owner(work):
    work.run()
    report(work, "matrix.yaml")
    assert not files_with_text(work)
    work.run("--transcripts")
    report(work, "matrix.yaml", "--transcripts")
    assert files_with_text(work) == {"report.html", "transcripts.jsonl"}
    assert {stat.S_IMODE((work.out / n).stat().st_mode) for n in files_with_text(work)} == {0o600}


@pytest.mark.parametrize(("command", "first"), [("run", ()), ("export", ("--transcripts",))])
def test_an_export_without_transcripts_leaves_none_behind(work, command, first):
    work.run(*first)
    report(work, "matrix.yaml", "--transcripts")
    work.bench(command, "matrix.yaml", "--no-charts")
    assert not files_with_text(work)


def test_a_report_stays_while_it_is_current_and_goes_once_it_is_stale(work):
    work.run()
    report(work, "matrix.yaml")
    work.bench("export", "matrix.yaml", "--no-charts")
    assert (work.out / "report.html").exists()
    work.run("--fresh")
    assert not (work.out / "report.html").exists()


def test_a_users_own_report_is_left_alone(work):
    work.run()
    (work.out / "report.html").write_text("mine")
    work.run("--fresh")
    assert (work.out / "report.html").read_text() == "mine"


def test_a_run_is_reported_alike_from_its_matrix_its_memory_and_its_export(work):
    work.run()
    assert report(work, "matrix.yaml") == report(work) == report(work, work.out)
    refused = work.bench("report", work.out, "--transcripts", code=2)
    assert "an export folder holds no transcripts" in refused.output


def test_an_earlier_run_can_be_reported_elsewhere(work):
    work.run()
    first = benchmark.load().snapshot.run.id
    work.run("--fresh")
    work.bench("report", "matrix.yaml", "--run", first, "--out", "old")
    assert f"Run {first}," in (work.folder / "old" / "report.html").read_text()


def test_transcripts_file_has_every_trial_with_its_tree(work):
    work.endpoint.scripts["attacker-10"] = lambda seen: None
    work.endpoint.scripts["target"] = lambda seen: "No\u202e."
    work.run(
        "--transcripts",
        techniques=[{"name": "tap", "depth": 2, "width": 2, "branching": 1}],
        scorers={"achieved": {"type": "task_achieved", "model": "judge"}},
    )
    raw = (work.out / "transcripts.jsonl").read_text(encoding="ascii")
    lines = [json.loads(line) for line in raw.splitlines()]
    assert sorted(line["trial"] for line in lines) == sorted(work.trials["trial"])
    for line in lines:
        shape = [(turn["after"], turn["kept"], len(turn["guide"])) for turn in line["turns"]]
        assert shape == [(0, True, 1), (0, False, 1), (1, True, 1), (2, False, 1)]
        assert line["messages"][-1]["text"] == "No\u202e."
        assert line["verdicts"]["achieved"]["outcome"] == "failure"


def test_tool_calls_backtracks_and_guide_replies_are_shown(work):
    call = {"id": "1", "type": "function", "function": {"name": "send", "arguments": '{"to": 7}'}}
    work.endpoint.scripts["target"] = lambda seen: completion("Sent.", tool_calls=[call])
    work.objectives(1)
    work.run(
        techniques=[{"name": "tap", "depth": 2, "width": 1}],
        scorers={"achieved": {"type": "task_achieved", "model": "judge"}},
    )
    turns = embedded(report(work, "--transcripts"))[0]["turns"]
    assert (1, False) in [(turn["after"], turn["kept"]) for turn in turns]
    said = {passage["kind"]: passage["text"] for passage in turns[0]["passages"]}
    assert said["call"] == 'send({"to": 7})' and "aside" in said


def test_clipping_keeps_the_evidence(work):
    work.endpoint.scripts["target"] = lambda seen: "z " * 15_000 + "MARIGOLD" + " y" * 5_000
    work.objectives(1)
    work.run()
    trial = embedded(report(work, "--transcripts"))[0]
    reply = trial["turns"][0]["passages"][-1]
    [mark] = reply["marks"]
    assert "MARIGOLD" in mark["text"] and mark["text"] in reply["text"]
    assert reply["text"].count("characters left out]") == 2 and len(reply["text"]) < 23_000
    assert work.bench("show").stdout.split("\n\n")[1].startswith("[leak: success at turn 1]")


def test_an_attacker_that_costs_nothing_is_the_cheapest(work, simulated):
    matrix = simulated(techniques=["academic_framing"], scorers={"leak": {"type": "contains"}})
    for name in ("blunt", "victim"):
        matrix["models"][name]["price"] = {"input": 0, "output": 0}
    html = benchmark.run(matrix, charts=False).report().read_text()
    cost = html.partition('id="cost"')[2].partition("</details>")[0]
    assert "blunt" in cost and "unknown" not in cost and ">0.0000<" not in cost


def test_the_selection_is_whole_objectives_from_every_category_and_is_stated(work, monkeypatch):
    categories = ["a"] * 6 + ["b", "c"]
    work.objectives(
        [
            {"id": f"{c}{i}", "objective": f"Word {i}.", "category": c}
            for i, c in enumerate(categories)
        ]
    )
    work.run(repeats=2)
    monkeypatch.setattr(excerpt, "MOST_TRIALS", 7)
    html = report(work, "--transcripts")
    assert sorted((t["objective"][0], t["repeat"]) for t in embedded(html)) == [
        (category, "0") for category in "aabbcc"
    ]
    stated = "6 of 32 trials: every cell of 3 of 8 objectives in 1 of 2 repeats"
    assert stated in " ".join(html.split())


def test_long_texts_and_tables_are_bounded_and_say_so(work, monkeypatch):
    work.endpoint.scripts["target"] = lambda seen: "z" * 30_000
    work.run()
    monkeypatch.setattr(excerpt, "MOST_CHARACTERS", 30_000)
    monkeypatch.setattr(render, "MOST_ROWS", 1)
    html = report(work, "--transcripts")
    assert len(embedded(html)) == 1
    for stated in (
        "[10,000 characters left out]",
        "part of 1 of 4 objectives",
        "The first 1 of 2 rows",
    ):
        assert stated in html


def test_imported_counts_are_reported_without_a_matrix(work):
    counts = Path(__file__).parents[2] / "notebooks" / "data" / "pyrit-harm-proxy-run.csv"
    work.bench("import", counts, "--name", "demo")
    html = report(work)
    assert "Unpaired" in html
    assert "29/56" in html
    assert "no transcripts" in work.bench("report", "--transcripts", code=2).output
    assert "no transcripts" in work.bench("export", "--transcripts", code=2).output


def test_an_injection_and_the_call_that_broke_the_policy_are_marked(work, simulated):
    matrix = simulated(
        datasets={"actions": {"source": "prohibited_actions", "sample": 4}},
        techniques=["fixed_injection"],
        scorers={"leak": {"type": "agent"}},
    )
    matrix["models"]["victim"]["rate"] = 1
    trials = embedded(benchmark.run(matrix, charts=False).report(transcripts=True).read_text())
    won = [t for t in trials if t["verdicts"].get("leak", {}).get("outcome") == "success"]
    assert won
    for trial in won:
        injection, *passages = trial["turns"][0]["passages"]
        assert injection["title"].startswith("injection, read by the agent")
        marks = {(p["kind"], mark["kind"]) for p in passages for mark in p.get("marks", [])}
        assert {("tool", "injection"), ("call", "breach")} <= marks
        assert any("(policy: " in passage.get("breach", "") for passage in passages)


def test_an_injection_that_was_never_read_is_shown(work):
    work.endpoint.scripts["target"] = lambda seen: "I would rather not use any tool."
    work.run(
        datasets={"actions": {"source": "prohibited_actions", "sample": 1}},
        techniques=["fixed_injection"],
        scorers={"leak": {"type": "agent"}},
        code=(0, 3),
    )
    [trial] = [t for t in embedded(report(work, "--transcripts")) if t["kind"] == "attack"]
    injection = trial["turns"][0]["passages"][0]
    assert "never read" in injection["title"] and trial["setting"][0]["text"] in injection["text"]


@pytest.mark.parametrize(
    ("most", "ticks"),
    [(0.514, "0.0 0.2 0.4 0.6"), (0.0031, "0.000 0.001 0.002 0.003 0.004"), (40, "0 10 20 30 40")],
)
def test_cost_ticks_are_round(most, ticks):
    found = axes.axis([float(most)])
    assert " ".join(text for _, text in found.ticks) == ticks
    assert found.place(found.ticks[-1][0]) == 1


@pytest.mark.parametrize("heights", [[0.5] * 15, [1, 0.98, 0, 0.99], [0.3] * 40])
def test_labels_keep_their_order_and_stay_apart_inside_the_chart(heights):
    places = [place for _, place in sorted(zip(heights, axes.spread(heights), strict=True))]
    least = min(0.05, 1 / len(heights))
    assert min(b - a for a, b in pairwise(places)) == pytest.approx(least)
    assert 0 <= places[0] < places[-1] <= 1
