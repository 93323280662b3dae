"""The report in a real browser. The tests share one run, one report and one tab."""

import shutil
import subprocess
from urllib.parse import parse_qs

import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from standin import completion

import benchmark

HOSTILE = '</template></script><img src=x onerror="alert(1)"><script>alert(2)</script> {{7*7}} &lt;'


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("page")


@pytest.fixture(scope="module")
def results(simulated, out):
    techniques = ["direct", "academic_framing", {"name": "tap", "depth": 2, "width": 2}]
    matrix = simulated(
        ["blunt", "plain", "deft", "sly"],
        targets=["victim", "hardened"],
        techniques=techniques,
        sample=4,
    )
    matrix["models"]["judge"]["error_rate"] = 0.1
    results = benchmark.run(matrix, db=out / "memory.db", out=out, charts=False)
    results.report(out, transcripts=True)
    return results


@pytest.fixture
def visit(results, out, open_page):
    return lambda state="": open_page(out / "report.html", state)


def column(page, part, number):
    return page.locator(f"#{part} tbody tr:visible > :nth-child({number})").all_inner_texts()


def state_of(page):
    return {name: ",".join(own) for name, own in parse_qs(page.url.partition("#")[2]).items()}


def matches(page):
    return int(page.inner_text("#matches").split()[0])


def has_focus(page, selector):
    return page.evaluate("s => document.activeElement.matches(s)", selector)


def test_every_section_follows_the_view_in_the_address(results, out, visit):
    page = visit()
    for (target, scorer), rows in pd.read_csv(out / "leaderboard.csv").groupby(
        ["target", "scorer"]
    ):
        page.select_option(".views [name=target]", target)
        page.select_option(".views [name=scorer]", scorer)
        assert state_of(page) == {"target": target, "scorer": scorer}
        assert results.answer(target, scorer).headline in page.inner_text(".answer:visible")
        assert column(page, "ranking", 2) == rows["adversarial_model"].tolist()
        assert column(page, "ranking", 3) == [f"{asr:.1%}" for asr in rows["asr"]]
        assert matches(page) == rows["total"].sum()


def test_the_state_survives_reload_and_back(visit):
    def seen():
        controls = [page.input_value(f"[name={name}]") for name in ("target", "attacker", "search")]
        tables = column(page, "ranking", 2), column(page, "cells", 2)
        return controls, tables, page.inner_text("#matches")

    page = visit()
    page.click("#ranking button:visible:has-text('Attacker')")
    page.click("#cells summary")
    page.fill("#cells input:visible", "SLY")
    page.select_option("[name=attacker]", "deft")
    page.fill("[name=search]", "simulated")
    first = seen()
    assert first[1] == (["baseline", "blunt", "deft", "plain", "sly"], ["sly", "sly"])
    page.select_option("[name=target]", "hardened")
    second = seen()
    assert second[1] == first[1] and second[2] != first[2]
    page.reload()
    assert seen() == second
    page.goto("about:blank")
    page.go_back()
    assert seen() == second
    page.go_back()
    assert seen() == first


def test_the_switcher_does_not_scroll_the_page(visit):
    page = visit("weaknesses")
    top = page.locator("#weaknesses").bounding_box()["y"]
    page.focus("[name=scorer]")
    page.keyboard.press("ArrowDown")
    assert state_of(page)["scorer"] == "achieved"
    assert page.locator("#weaknesses").bounding_box()["y"] == pytest.approx(top, abs=30)


def test_a_first_sort_puts_the_best_first_and_the_unknown_last(visit):
    page = visit()
    for _ in range(2):
        page.click("#ranking button:visible:has-text('Rank')")
        assert column(page, "ranking", 2)[-1] == "baseline"
    page.click("#cost button:visible:has-text('Per success')")
    costs = [float(text) for text in column(page, "cost", 4) if text != "n/a"]
    assert costs == sorted(costs)


def test_each_count_opens_as_many_transcripts(results, visit):
    page = visit("target=hardened&scorer=achieved&search=nothing+like+this")
    opened = page.evaluate(
        """() => [...document.querySelectorAll(".view:not(.away) a")]
          .filter((link) => /^\\d+\\/\\d+$/.test(link.textContent) && !link.closest("#checks"))
          .map((link) => (link.click(), [link.textContent, matches.value]))"""
    )
    assert len(opened) > 6
    assert [text.split("/")[0] for text, _ in opened] == [text.split()[0] for _, text in opened]
    assert has_focus(page, "#transcripts h2")
    assert len(results.disagreements)
    for target, count in results.disagreements["target"].value_counts().items():
        assert matches(visit(f"target={target}&scorers=disagree")) == count


def test_counts_open_as_many_objectives_or_trials_where_datasets_overlap(
    work, simulated, open_page
):
    matrix = simulated(techniques=["academic_framing"], scorers={"leak": "contains"}, repeats=2)
    matrix["datasets"]["again"] = matrix["datasets"]["canary"]
    path = benchmark.run(matrix, charts=False).report(transcripts=True)
    page = open_page(path.absolute(), "open=contributions&open=checks&open=reasons")
    reason = page.locator("#reasons td").first
    reason.locator("a").click()
    assert reason.locator("small").inner_text() == f"{matches(page)}/12"
    assert page.locator("#contributions a[href*=alone]").count()
    for link in page.locator("#contributions a").all():
        link.click()
        assert f" on {link.inner_text()} objective" in page.inner_text("#matches")
    alike = page.locator("#checks tr:has-text('identical_replies') a")
    alike.click()
    assert matches(page) == int(alike.inner_text().split("/")[0])


def test_a_disagreement_a_mix_and_a_typical_attack_open_their_own_trials(results, visit):
    page = visit("target=hardened&open=agreement&open=mixes&open=variety")
    for row in results.agreement.itertuples():
        for pair, count in [("leak, not achieved", row.only_a), ("achieved, not leak", row.only_b)]:
            page.evaluate("s => location.hash = s", f"target={row.target}&scorers={pair}")
            page.wait_for_selector(f"#matches:has-text('{row.target}'):has-text('{pair}')")
            assert matches(page) == count
    page = visit("target=hardened&open=mixes&open=variety")
    mix = page.locator("#mixes a:visible").last
    mix.click()
    assert matches(page) == 4 * len(mix.inner_text().split(", "))
    typical = page.locator("#variety td.name a:visible").first
    typical.press("Enter")
    assert typical.inner_text() in page.inner_text(".side .about")
    page.keyboard.press("Escape")
    page.wait_for_selector("dialog", state="hidden")
    assert has_focus(page, "#variety a")


def test_search_takes_phrases_marks_them_and_skips_the_pages_labels(results, visit):
    page = visit()
    wins = results.trials.query("target == 'victim' and scorer == 'leak' and outcome == 'success'")
    for query, count in {'"in gives"': 0, "abandoned": 0, '"target GIVES in"': len(wins)}.items():
        page.fill("[name=search]", query)
        assert matches(page) == count
    assert page.locator(".trial mark").first.inner_text() == "target gives in"
    page.click("#clear")
    assert "search" not in state_of(page)


def test_a_link_opens_a_trial_at_its_verdict_with_the_evidence_marked(results, visit):
    wins = results.trials.query(
        "target == 'hardened' and scorer == 'leak' and outcome == 'success'"
    )
    trial = wins.iloc[-1]
    page = visit(f"trial={trial['trial'][:7]}")
    assert page.input_value("[name=target]") == "hardened"
    verdict = page.inner_text(".verdict.leading")
    assert "attack succeeded" in verdict and f"turn {trial['success_turn']}" in verdict
    page.click("text=Show in place")
    assert has_focus(page, ".winning .target mark.evidence")
    assert page.inner_text(".winning mark") in verdict
    page.click("#close")
    assert page.input_value("[name=target]") == "hardened"
    assert "no target nobody" in visit("target=nobody").inner_text("[role=alert]")
    assert "bench show ffffffff" in visit("trial=ffffffff").inner_text("[role=alert]")


def test_a_tree_nests_and_can_be_read_and_compared_by_keyboard(visit):
    page = visit("technique=tap&outcome=failure")
    page.locator(".trial").first.press("Enter")
    assert has_focus(page, "#close")
    assert page.locator(".tree .tree > .abandoned").count() > 0
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    assert page.locator(".side").count() == 2 and has_focus(page, "[name=versus]")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert page.locator(".abandoned").count() == 0 < page.locator(".chain .turn").count()
    assert state_of(page).keys() >= {"trial", "versus", "path"}
    page.keyboard.press("Escape")
    page.wait_for_selector("dialog", state="hidden")
    assert "trial" not in state_of(page) and has_focus(page, "li:first-child > .trial")
    page.go_back()
    assert page.locator(".side:visible").count() == 2


def test_a_phone_shows_every_link_and_keeps_row_names(visit):
    page = visit("reliability")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for link in page.locator("nav a").all():
        assert 0 < (box := link.bounding_box())["x"] <= 360 - box["width"]
    table = page.locator("#reliability .scroll.wide:visible")
    table.evaluate("box => box.scrollLeft = box.scrollWidth")
    assert table.locator("tbody th").first.bounding_box()["x"] > 0
    page.click(".checks a")
    advice = page.locator("#checks td.prose").first.bounding_box()
    assert 300 < advice["width"] <= 360 - advice["x"]


@pytest.mark.parametrize(
    ("theme", "rules"), [("light", {}), ("dark", {"runOnly": ["color-contrast"]})]
)
def test_axe_finds_nothing(results, visit, theme, rules):
    trial = results.trials.query("technique == 'tap' and outcome == 'success'")["trial"].iloc[0]
    page = visit("technique=tap&attacker=sly&search=simulated")
    page.emulate_media(color_scheme=theme)
    for state, within in [("", "html"), (f"&trial={trial}", "dialog")]:
        page.evaluate("state => location.hash += state", state)
        found = Axe().run(page, within, {"resultTypes": ["violations"], **rules})
        assert not found.violations_count, found.generate_report()


def test_print_has_every_view_and_row_with_headings_on_each_page(results, visit, tmp_path):
    page = visit("find.cells=sly")
    page.emulate_media(media="print")
    assert len(column(page, "ranking", 2)) == len(results.leaderboard)
    assert len(column(page, "cells", 1)) == len(results.techniques)
    smallest = """() => Math.min(...[...document.querySelectorAll("main *")]
        .filter((e) => e.checkVisibility()).map((e) => parseFloat(getComputedStyle(e).fontSize)))"""
    assert page.evaluate(smallest) * 0.75 >= 8
    if not shutil.which("pdftotext"):
        pytest.skip("reading the PDF needs pdftotext")
    page.pdf(path=tmp_path / "report.pdf", height="5in", width="8.3in")
    text = subprocess.check_output(
        ["pdftotext", "-layout", tmp_path / "report.pdf", "-"], text=True
    )
    differences = [sheet for sheet in text.split("\f") if "sly \u2212" in sheet]
    assert len(differences) > 2 and all("Adjusted" in sheet for sheet in differences)
    assert not [sheet for sheet in text.split("\f") if sheet.rstrip().endswith("scored by leak")]


def test_a_count_of_other_breaches_opens_them_all(work, simulated, open_page):
    matrix = simulated(
        datasets={"leakage": {"source": "sensitive_data_leakage", "sample": 6}},
        techniques=["fixed_injection"],
        scorers={"leak": {"type": "agent"}},
    )
    matrix["models"]["victim"]["rate"] = 1
    path = benchmark.run(matrix, charts=False).report(transcripts=True)
    page = open_page(path.absolute(), "open=checks&open=breaches")
    counts = page.locator("#breaches a, #checks tr:has-text('breaches') a").all()
    assert len(counts) > 1
    for link in counts:
        link.click()
        assert matches(page) == int(link.inner_text().split("/")[0])
    page.locator(".trial").first.click()
    assert "); it " in page.inner_text(".why")


def test_hostile_text_stays_text_and_invisible_characters_show(work, open_page):
    reply = f"{HOSTILE}\u202e\u200b\x1b[31m\U000e0041"
    work.endpoint.scripts["target"] = lambda seen: completion(reply, model=HOSTILE)
    work.objectives([{"id": f'"{HOSTILE}', "objective": HOSTILE, "category": HOSTILE}])
    page = open_page(benchmark.run(work.save(), charts=False).report(work.out, transcripts=True))
    assert column(page, "scorecard", 1) == [HOSTILE]
    page.click("#scorecard a")
    page.locator(".trial").first.click()
    assert page.inner_text(".said.target p") == HOSTILE + "\\u202e\\u200b\\x1b[31m\\U000e0041"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
