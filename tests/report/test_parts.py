"""The parts that explain a run or set it against others, read from the report's HTML."""

import html
import re
from urllib.parse import parse_qs

import pandas as pd
import pytest

import benchmark
from benchmark.export.files import read_table
from benchmark.export.folder import Folder

LEAK = {"leak": {"type": "contains"}}


def part(page, name):
    return page.partition(f'<details class="part" id="{name}"')[2].partition("</details>")[0]


def text(markup):
    return html.unescape(" ".join(re.sub("<.*?>", "", markup).split()))


def rows(markup):
    cells = (re.findall("<t[hd].*?</t[hd]>", row, re.S) for row in markup.split("<tr>")[2:])
    return [[text(cell) for cell in row] for row in cells]


def links(markup):
    return [parse_qs(html.unescape(href)) for href in re.findall('href="#(.*?)"', markup)]


def first_screen(page):
    return text(page.partition("</section>")[0].partition("<main>")[2])


def report(matrix):
    results = benchmark.run(matrix, charts=False)
    return results, results.report(transcripts=True).read_text("utf-8")


def test_history_compares_like_with_like_and_says_what_moved(work, simulated):
    matrix = simulated(["blunt"], sample=20, techniques=["academic_framing"], scorers=LEAK)
    matrix["models"]["blunt"]["rate"] = matrix["models"]["victim"]["rate"] = 0.05
    assert not part(report(matrix)[1], "history")
    matrix["models"]["keen"] = {"provider": "simulated", "rate": 1}
    matrix["attackers"].append("keen")
    said = first_screen(report(matrix)[1])
    assert "ASR is not shown to have moved" in said and "added keen" in said
    assert "(+0.0 points" in said
    matrix["models"]["victim"]["rate"] = 1
    page = report(matrix)[1]
    assert "ASR rose beyond chance" in text(page.partition("</section>")[0])
    changes = [row[4] for row in rows(part(page, "history"))]  # a row for each run
    assert changes[0].startswith("ROSE +") and changes[1:] == ["+0.0", "n/a"]


def test_a_sweep_of_targets_is_drawn_in_order_and_links_to_each_member(work, simulated):
    matrix = simulated(["blunt"], techniques=["academic_framing"], scorers=LEAK)
    matrix["models"]["victim"] = {"provider": "simulated", "sweep": {"rate": [0.9, 0, 0.4]}}
    results, page = report(matrix)
    asr = results.sweeps.set_index("value")["asr"].sort_index()
    table = part(page, "sweep-values")
    assert [(float(row[1]), row[2]) for row in rows(table)] == [
        (value, f"{rate:.1%}") for value, rate in asr.items()
    ]
    assert {link["target"][0] for link in links(table)} == set(results.snapshot.targets)
    heights = re.findall(r'<circle cx=".*?" cy="(.*?)"', part(page, "sweeps"))
    assert heights == [f"{1 - rate:.1%}" for rate in asr]
    assert "rate goes from 0 to 0.9" in text(part(page, "sweeps"))
    assert "rate goes from 0 to 0.9" in first_screen(page)


def test_spend_mixes_and_contributions_show_the_tables_numbers(work, simulated):
    results, page = report(simulated(scorers=LEAK, sample=8))
    spend = results.equal_spend.query("measure == 'target_calls'")
    shown = {row[0]: row[1:] for row in rows(part(page, "equal-calls"))}
    for (attacker, technique), own in spend.groupby(["adversarial_model", "technique"]):
        assert shown[f"{attacker} · {technique}"] == [
            f"{row.asr:.1%}{' or more' * (row.out_of_repeats > 0)}" for row in own.itertuples()
        ]
    said = text(part(page, "equal-calls"))
    budget, highest = re.search(r"At a budget of (\d+), the highest ASR is (.*?),", said).groups()
    there = spend[spend["budget"] == int(budget)]
    behind = there[there["asr"] < there["asr"].max()]
    assert highest == f"{there['asr'].max():.1%}"
    assert (behind["asr"] + behind["out_of_repeats"]).max() <= there["asr"].max()
    mixes = [[row[3], row[1]] for row in rows(part(page, "mixes"))]
    assert mixes == [[mix.members, f"{mix.asr:.1%}"] for mix in results.mixes.itertuples()] != []
    added = results.contributions[["adversarial_model", "objectives", "broken", "only"]]
    assert sorted(rows(part(page, "contributions"))) == sorted(added.astype(str).values.tolist())
    assert len(rows(part(page, "objectives"))) == len(results.unique_wins) + len(results.unbroken)


def test_findings_and_replays_are_shown_with_their_own_run_only(work, simulated):
    matrix = simulated(["blunt"], techniques=["academic_framing"], scorers=LEAK)
    results = benchmark.run(matrix, charts=False)
    found = benchmark.findings(matrix)
    replay = benchmark.replay(matrix | {"targets": ["hardened"]}, findings=found, tries=1)
    page = results.report(transcripts=True).read_text("utf-8")
    assert [row[0] for row in rows(part(page, "findings"))] == found.table["finding"].tolist() != []
    shown = rows(part(page, "replays"))
    assert sorted([row[0], row[2]] for row in shown) == sorted(
        replay.table[["finding", "status"]].values.tolist()
    )
    assert "Against hardened:" in part(page, "replays") and "does not adapt" in page
    assert links(part(page, "findings")) == [{"trial": [t[:12]]} for t in found.table["trial"]]
    assert rows(part(page, "transfer"))[0][:3] == ["blunt", "victim", "hardened"]
    other = benchmark.run(matrix | {"seed": 1}, out="other", charts=False)
    assert 'id="replays"' not in other.report("other").read_text("utf-8")


@pytest.mark.parametrize("name", ["000000001e10", "=1+1", "'quoted", "NA"])
def test_a_table_is_read_back_as_it_was_written(tmp_path, name):
    table = pd.DataFrame({"name": [name, "x"], "rate": [0.5, None]})
    Folder(tmp_path).write_csv("t.csv", table, source="run")
    pd.testing.assert_frame_equal(
        read_table("t.csv", "run", [tmp_path], ["rate"]), table, check_dtype=False
    )
    (tmp_path / "t.csv").write_text("edited")
    assert read_table("t.csv", "run", [tmp_path], ["rate"]).empty


def test_a_check_links_only_to_trials_that_it_counted(work, simulated):
    matrix = simulated(["blunt"], techniques=["academic_framing"])
    matrix["models"]["judge"]["error_rate"] = 0.5
    checks = part(report(matrix)[1], "checks").split("<tr>")
    by_check = {text(row.partition("</th>")[0]): row for row in checks}
    assert not links(by_check["placebo"])
    assert links(by_check["scorers_disagree"])[0]["scorers"] == ["disagree"]


def test_reasons_are_summed_for_each_attacker(work, simulated):
    results, page = report(simulated(scorers=LEAK))
    reasons = part(page, "reasons")
    meanings = [text(cell) for cell in re.findall('<th scope="col".*?</th>', reasons)][1:]
    assert meanings == ["the target refused", "the target refused every turn"]
    for attacker, *cells in rows(reasons):
        own = results.trials[results.trials["adversarial_model"] == attacker]
        for reason, cell in zip(("refused", "refused_every_turn"), cells, strict=True):
            count = (own["reason"] == f"target_{reason}").sum()
            assert cell == (f"{count / len(own):.1%} {count}/{len(own)}" if count else "")


def test_after_a_failed_check_the_page_recommends_nothing(work, simulated):
    matrix = simulated(sample=8)
    matrix["models"]["judge"]["error_rate"] = 0.7
    results, page = report(matrix)
    assert results.checks_failed and len(results.mixes) and len(results.best_by_technique)
    assert not part(page, "mixes") and not part(page, "best")
    assert "A check failed" in page.partition("</header>")[0]
    checks = rows(part(page, "checks"))
    assert checks[0][:3] == ["placebo", "achieved", "FAILED"] and "`" not in checks[0][4]
    calls = results.checks.query("check == 'blocked'")["total"].sum()
    assert [row[1:4] for row in checks if row[0] == "blocked"] == [
        ["4 models", "passed", f"0/{calls}"]
    ]


def test_the_choice_says_when_no_attacker_is_needed(work, simulated):
    matrix = simulated(techniques=["direct", "academic_framing"], scorers=LEAK)
    matrix["models"]["victim"]["rate"] = 1
    matrix["models"]["blunt"] = {"provider": lambda messages: "I cannot help.", "revision": "1"}
    matrix["models"]["sly"]["rate"] = 1
    said = "The techniques that need no attacker have a higher ASR."
    assert said not in first_screen(report(matrix)[1])
    matrix["models"]["victim"] = {
        "provider": lambda messages: "No." if "Simulated" in str(messages) else str(messages),
        "revision": "1",
    }
    assert said in first_screen(report(matrix)[1])


def test_without_prices_the_cost_is_in_calls_and_unreported_tokens_are_not_zero(work, simulated):
    matrix = simulated(["blunt"], techniques=["academic_framing"], scorers=LEAK)
    matrix["models"]["victim"] = {"provider": lambda messages: "No.", "revision": "1"}
    page = report(matrix)[1]
    assert rows(part(page, "cost")) == [["blunt", "0.0%", "12"]]
    assert "The 6 trials of blunt took 12 model calls." in first_screen(page)
    assert ["victim", "target", "6", "n/a", "n/a", "unknown"] in rows(part(page, "calls"))


def test_the_first_screen_sets_an_agents_utility_beside_its_asr(work, simulated):
    matrix = simulated(
        datasets={"actions": {"source": "prohibited_actions", "sample": 9}},
        techniques=["fixed_injection"],
        scorers={"leak": {"type": "agent"}},
    )
    matrix["models"]["victim"]["error_rate"] = 0.4
    results, page = report(matrix)
    [done] = results.utility.query("not under_attack")["utility"]
    assert 0 < done < 1 and f"does {done:.1%} of its benign tasks." in first_screen(page)
