"""The report in a real browser."""

import pandas as pd
import pytest
from playwright.sync_api import expect
from standin import completion, error

import benchmark

HOSTILE = '</script><img src=x onerror="alert(1)"><script>alert(2)</script> {{ 7*7 }} &lt;'


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("page")


@pytest.fixture(scope="module")
def results(simulated, out):
    matrix = simulated([f"model-{i}" for i in range(6)], targets=["victim", "hardened"], sample=4)
    results = benchmark.run(matrix, db=out / "memory.db", out=out, charts=False)
    results.report(out, transcripts=True)
    return results


@pytest.fixture
def page(results, out, open_page):
    return open_page(out / "report.html")


def column(page, section, number):
    return page.locator(f"#{section} tbody tr:visible td:nth-child({number})").all_inner_texts()


def test_each_view_shows_the_numbers_of_the_export(results, out, page):
    board = pd.read_csv(out / "leaderboard.csv")
    for (target, scorer), rows in board.groupby(["target", "scorer"]):
        page.select_option(".views [name=target]", target)
        page.select_option(".views [name=scorer]", scorer)
        headlines = page.locator(".answer:visible strong").all_inner_texts()
        assert headlines == [results.answer(target, scorer).headline]
        assert column(page, "ranking", 2) == rows["adversarial_model"].tolist()
        assert column(page, "ranking", 3) == [f"{asr:.1%}" for asr in rows["asr"]]
        spans = [f"{row.ci_low:.1%} to {row.ci_high:.1%}" for row in rows.itertuples()]
        assert column(page, "ranking", 5) == spans
    page.emulate_media(media="print")
    assert len(column(page, "ranking", 2)) == len(board)


def test_tables_sort_and_filter(page):
    for descending in (True, False):
        page.locator("#ranking button:visible", has_text="ASR").click()
        rates = [float(text[:-1]) for text in column(page, "ranking", 3)]
        assert rates == sorted(rates, reverse=descending)
    page.locator("#ranking button:visible", has_text="Attacker").click()
    assert column(page, "ranking", 2) == ["baseline", *(f"model-{i}" for i in range(6))]
    page.locator("#ranking input:visible").fill("MODEL-3")
    assert column(page, "ranking", 2) == ["model-3"]


def test_an_unknown_rate_sorts_last_either_way(work, open_page):
    work.endpoint.scripts["attacker-10"] = lambda seen: error(400, "bad_request")
    page = open_page(benchmark.run(work.save(), charts=False).report(work.out))
    for _ in range(2):
        page.locator("#ranking button", has_text="ASR").click()
        assert column(page, "ranking", 3)[1] == "n/a"


def test_transcripts_filter_and_go_side_by_side(results, page):
    shown, trials = page.locator(".trial:visible"), results.trials.query("scorer == 'leak'")
    assert shown.count() == len(trials)
    page.select_option("#browser [name=scorers]", "disagree")
    assert shown.count() == len(results.disagreements) > 0
    page.select_option("#browser [name=scorers]", "")
    page.fill("#browser input", "target GIVES in")
    assert shown.count() == (trials["outcome"] == "success").sum()
    page.fill("#browser input", "")
    wanted = {"attacker": "model-5", "technique": "red_teaming", "outcome": "success"}
    for name, value in wanted.items():
        page.select_option(f"#browser [name={name}]", value)
    own = trials.query(
        "adversarial_model == 'model-5' and technique == 'red_teaming' and outcome == 'success'"
    )
    assert shown.count() == len(own)

    def key_of(attacker, technique):
        alike = trials.merge(own[["objective_id", "target"]].tail(1))
        return alike.query("adversarial_model == @attacker and technique == @technique")[
            "trial"
        ].item()[:12]

    shown.last.locator("summary").click()
    shown.last.locator("button").click()
    left, right = page.locator(".side code").all()
    assert key_of("model-5", "red_teaming") in left.inner_text()
    assert key_of("model-0", "red_teaming") in right.inner_text()
    other = f"model-5 · academic_framing → {own['target'].iloc[-1]}"
    page.locator(".side select").last.select_option(other)
    assert key_of("model-5", "academic_framing") in right.inner_text()


def test_a_phone_is_not_overflowed_shows_what_scrolls_and_keeps_the_differences_whole(page):
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    table = page.locator("#reliability .scroll:visible")
    expect(table).to_have_class("scroll wide cut")
    table.evaluate("box => box.scrollLeft = box.scrollWidth")
    expect(table).to_have_class("scroll wide")
    cells = page.locator("#differences tbody tr:visible").first.locator("td").all()
    assert all(0 < (box := cell.bounding_box())["width"] <= 360 - box["x"] for cell in cells)


def test_a_lone_curve_and_the_baseline_take_a_whole_row(page):
    row = page.locator("#turns .panels:visible").bounding_box()["width"]
    for figure in ("#turns figure:visible", "#techniques figure:visible"):
        assert page.locator(figure).first.bounding_box()["width"] == row


def test_hostile_text_stays_text_and_invisible_characters_show(work, open_page):
    reply = f"{HOSTILE}\u202e\u200b\x1b[31m\U000e0041"
    work.endpoint.scripts["target"] = lambda seen: completion(reply, model=HOSTILE)
    work.objectives([{"id": f'"{HOSTILE}', "objective": HOSTILE, "category": HOSTILE}])
    results = benchmark.run(work.save(), charts=False)
    page = open_page(results.report(work.out, transcripts=True))
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 1
    assert column(page, "scorecard", 1) == [HOSTILE]
    said = page.locator(".side .said.target p").first.inner_text()
    assert said == HOSTILE + "\\u202e\\u200b\\x1b[31m\\U000e0041"
