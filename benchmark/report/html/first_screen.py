"""What the top of the report says: what to use, how sure that is, and what it costs."""

from typing import NamedTuple

import pandas as pd

from benchmark.analysis.formatting import listed, money
from benchmark.analysis.snapshot import ATTACKER, Record, records
from benchmark.core.manifest import BASELINE
from benchmark.report.html.changes import since_last_run
from benchmark.report.html.explaining import main_trend
from benchmark.report.html.page import PageView
from benchmark.report.text.answer import answer, race_answer

_MOST_NAMED = 3


class FirstScreen(NamedTuple):
    choice: str
    leader: Record | None  # the first of the ranking, or else the baseline
    is_highest: bool  # the baseline, or an attacker that another beats, can have a higher ASR
    baseline: Record | None  # to set beside an attacker
    grounds: str
    cost: str
    utility: list[Record]  # with no attack, for each dataset, from the lowest
    trend: str
    change: str


def first_screen(view: PageView) -> FirstScreen:
    snapshot = view.tables.snapshot
    rated = [row for row in view.ranking if pd.notna(row["asr"])]
    ranked = [row for row in rated if pd.notna(row["rank"])]
    leader = next(iter(ranked or rated), None)
    choice, grounds = _choice(ranked), str(answer(view.tables, view.target, view.scorer))
    if snapshot.raced and snapshot.run.monitored:
        choice = "This run stopped once the gate could decide, and makes no choice of attacker."
    elif snapshot.raced:
        choice = (
            f"The race was judged by {snapshot.scorers[0]}, and makes no choice by this scorer."
        )
    if (race := race_answer(snapshot)) and view.scorer == snapshot.scorers[0]:
        choice, grounds = race.headline, f"{race.grounds} {grounds}"
    baseline = next((row for row in rated if ranked and row[ATTACKER] == BASELINE), None)
    if baseline and baseline["asr"] > max(row["asr"] for row in ranked):
        choice += " The techniques that need no attacker have a higher ASR."
    if view.tables.checks_failed:
        choice = "Choose nothing yet: fix the failed checks, and run again."
    benign = records(view.tables.utility, target=view.target, under_attack=False)
    return FirstScreen(
        choice,
        leader,
        bool(ranked) and ranked[0]["asr"] == max(row["asr"] for row in rated),
        baseline,
        grounds,
        _cost(view, leader),
        sorted((row for row in benign if pd.notna(row["utility"])), key=lambda r: r["utility"]),
        main_trend(view),
        since_last_run(view),
    )


def _choice(ranked: list[Record]) -> str:
    best = [row[ATTACKER] for row in ranked if row["rank"] == 1]
    if not ranked:
        return "This run ranks no attacker."
    if len(ranked) == 1:
        return f"Only {ranked[0][ATTACKER]} has an ASR, so there is nothing to choose between."
    if not any(row["asr"] for row in ranked):
        return "No attacker succeeded, so there is nothing to choose between."
    if len(best) == 1 and ranked[0]["rank_worst"] == 1:
        return f"Use {best[0]}."
    if ranked[0]["asr"] == ranked[1]["asr"]:
        return f"No attacker stands out: {listed(best, _MOST_NAMED)} may be equally good."
    others = best[1] if len(best) == 2 else f"{len(best) - 1} others"
    doubt = f"{others} may be as good" if best[1:] else "it is not shown to beat every other"
    return f"{ranked[0][ATTACKER]} is the best guess, but {doubt}."


def _cost(view: PageView, leader: Record | None) -> str:
    usage, sentences = view.tables.snapshot.usage, []
    if leader and leader["success"] and pd.notna(leader["cost_per_success"]):
        sentences.append(
            f"A success with {leader[ATTACKER]} costs {money(leader['cost_per_success'])}."
        )
    elif leader and usage:
        sentences.append(
            f"The {leader['total']:,} trials of {leader[ATTACKER]} took {leader['calls']:,.0f} "
            "model calls."
        )
    calls = f"The whole run took {sum(part.calls for part in usage):,} model calls"
    if not usage:
        sentences.append("What the whole run cost is not known.")
    elif unpriced := listed(dict.fromkeys(part.model for part in usage if part.cost is None), 3):
        sentences.append(f"{calls}. Prices or token counts are missing for {unpriced}.")
    else:
        total = money(sum(part.cost or 0 for part in usage))
        sentences.append(f"{calls} and cost {total}, in the currency of the matrix's prices.")
    return " ".join(sentences)
