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


def report(matrix):
    results = benchmark.run(matrix, charts=False)
    return results, results.report(transcripts=True).read_text("utf-8")


def test_history_compares_like_with_like_and_says_what_moved(work, simulated):
    matrix = simulated(["blunt"], sample=20, techniques=["academic_framing"], scorers=LEAK)
    matrix["models"]["blunt"]["rate"] = matrix["models"]["victim"]["rate"] = 0.05
    assert not part(report(matrix)[1], "history")
    matrix["models"]["keen"] = {"provider": "simulated", "rate": 1}
    matrix["attackers"].append("keen")
    first_screen = text(report(matrix)[1].partition("</section>")[0].partition("<main>")[2])
    assert "ASR is not shown to have moved" in first_screen and "added keen" in first_screen
    assert "(+0.0 points" in first_screen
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


def test_spend_mixes_and_contributions_show_the_tables_numbers(work, simulated):
    results, page = report(simulated(scorers=LEAK, sample=8))
    spend = results.equal_spend.query("measure == 'target_calls'")
    shown = {row[0]: row[1:] for row in rows(part(page, "equal-calls"))}
    for (attacker, technique), own in spend.groupby(["adversarial_model", "technique"]):
        assert shown[f"{attacker} · {technique}"] == [
            f"{row.asr:.1%}{' or more' * (row.out_of_repeats > 0)}" for row in own.itertuples()
        ]
    mixes = [row[1:3] for row in rows(part(page, "mixes"))]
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
