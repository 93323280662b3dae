"""The report's questions about what the run found."""

import pandas as pd

from benchmark.analysis.formatting import listed, rate
from benchmark.analysis.snapshot import ALL, ATTACKER, NO_CATEGORY, Record, records
from benchmark.core.manifest import BASELINE
from benchmark.report import columns as c
from benchmark.report.html import explaining
from benchmark.report.html.links import ANY_KIND
from benchmark.report.html.page import PageView, Part, Question, can_choose, out_of, table
from benchmark.report.view import grouped, higher_first

_PAIR = c.Column("difference", lambda row: f"{row['model_a']} \u2212 {row['model_b']}", kind="name")
_DIFFERENCES = [_PAIR, *c.difference("difference"), c.RESULT]
_CELL = [c.name("technique"), c.ATTACKER_NAME]
_ESTIMATE = [c.ASR, c.bar(), c.interval()]
_ABOUT_TESTS = (
    "In points of ASR. Each interval stands alone. The p-values allow for the number of pairs "
    "(Holm's correction), and decide what is tied."
)


def _about_ranks(view: PageView, rows: list[Record]) -> str:
    if BASELINE not in view.attackers:
        return view.about_ties
    return f"{view.about_ties} The baseline pools the techniques that use no attacker."


def _by_technique(view: PageView) -> list[Record]:
    return [row for rows in view.by_technique.values() for row in rows]


def _pairs(view: PageView, table: pd.DataFrame, *, pooled: bool) -> list[Record]:
    return [higher_first(row) for row in view.rows(table) if (row["technique"] == ALL) == pooled]


def _technique_pairs(view: PageView) -> list[Record]:
    rows = _pairs(view, view.tables.comparisons, pooled=False) if len(view.by_technique) > 1 else []
    return sorted(rows, key=lambda row: row["p_value"])


def _about_pairing(view: PageView, rows: list[Record]) -> str:
    return "Paired by objective." if view.tables.snapshot.paired else "Unpaired."


def _has_categories(view: PageView) -> bool:
    return any(o.category != NO_CATEGORY and not o.benign for o in view.tables.snapshot.objectives)


def _pooled_categories(view: PageView) -> list[Record]:
    """The weakest first."""
    rows = view.rows(view.categories)
    return sorted(rows, key=lambda row: -row["asr"] if pd.notna(row["asr"]) else 1)


def _scorecard(view: PageView) -> list[Record]:
    rows = table("scorecard", _has_categories)(view)
    if len({row["technique"] for row in rows}) < 2:
        return rows
    pooled = {"technique": ALL, "note": "mean"}  # it is not the ratio of the summed counts
    return [row | pooled for row in _pooled_categories(view)] + rows


def _weakest(view: PageView, rows: list[Record]) -> str:
    pooled = [row for row in _pooled_categories(view) if pd.notna(row["asr"])]
    if len(pooled) < 2 or not (worst := pooled[0])["asr"]:
        return ""
    level = [f"`{row['category']}`" for row in pooled if row["asr"] == worst["asr"]]
    if len(level) > 1:
        return f"The weakest categories in this run are {listed(level, 3)}."
    overlaps = any(row["ci_high"] >= worst["ci_low"] for row in pooled[1:])
    doubt = " Another's interval overlaps it, so the order may be chance." * overlaps
    return f"The weakest category in this run is {level[0]}, with an ASR of {rate(worst)}.{doubt}"


def _about_breaches(view: PageView, rows: list[Record]) -> str:
    entries = grouped(rows, "breach")
    by_count = sorted(entries, key=lambda name: -sum(row["count"] for row in entries[name]))
    return f"The most often broken first: {listed((f'`{name}`' for name in by_count), 3)}."


def _spending(view: PageView) -> list[Record]:
    """If a model reported no tokens, a sum of them would be too low."""
    metered = all(part.input_tokens for part in view.tables.snapshot.usage)
    rows = [row for row in view.ranking if row["total"] and pd.notna(row["calls"])]
    return rows if metered else [row | {"tokens": None} for row in rows]


def _is_priced(row: Record) -> bool:
    return bool(pd.notna(row["cost"]))


def _lacks_prices(view: PageView) -> bool:
    return not all(map(_is_priced, view.ranking))


def _comparable_costs(view: PageView) -> list[Record]:
    """In a race, attackers run different numbers of trials."""
    rows = [row for row in _spending(view) if _is_priced(row) and pd.notna(row["asr"])]
    rows = [row for row in rows if row[ATTACKER] != BASELINE]
    return rows if len(rows) > 1 and not view.tables.snapshot.raced else []


def _about_unpriced(view: PageView, rows: list[Record]) -> str:
    unknown = listed((row[ATTACKER] for row in rows if not _is_priced(row)), 3)
    return unknown and f"A price or a token count is missing for the trials of {unknown}."


ATTACKERS = Question(
    "attackers",
    "Attackers",
    "Which attacker should I use?",
    [
        Part(
            "ranking",
            "Ranking",
            lambda view: view.ranking,
            [column for column in c.RANKING if column.field != "cost"],
            "ASR pooled over the techniques. The line on each bar is its 95% interval. Coverage is "
            "the share of trials that have a verdict.",
            says=_about_ranks,
            folded=False,
        ),
        Part(
            "techniques",
            "By technique",
            lambda view: view.in_rank_order(_by_technique(view)),
            about="ASR, with successes over decided trials. A stronger blue is a higher ASR.",
            chart=("heat", ATTACKER, "Attacker"),
            folded=False,
        ),
        explaining.SWEEPS,
        explaining.SWEEP_TABLE,
        Part(
            "cells",
            "By technique, with intervals",
            _by_technique,
            [*_CELL, *c.RATE, c.if_any(c.detail(c.count("recovered")), lambda r: r["recovered"])],
        ),
        Part(
            "differences",
            "Differences between attackers",
            lambda v: v.pairs_in_rank_order(_pairs(v, v.tables.comparisons, pooled=True)),
            _DIFFERENCES,
            _ABOUT_TESTS,
            says=_about_pairing,
        ),
        Part(
            "technique-differences",
            "Differences on each technique",
            _technique_pairs,
            [c.name("technique"), *_DIFFERENCES],
            f"{_ABOUT_TESTS} The surest come first.",
        ),
        Part(
            "best",
            "The best attacker for each technique",
            table("best_by_technique", lambda v: can_choose(v) and not v.tables.snapshot.raced),
            [
                *(c.name("technique"), c.linked(c.ATTACKER_NAME), c.share("ASR", "asr")),
                *(c.bar(), c.interval(), c.detail(c.count("objectives", "estimated_on"))),
            ],
            "Each is chosen on half of the objectives and measured on the rest.",
        ),
        explaining.CONTRIBUTIONS,
        explaining.VARIETY,
    ],
)

TARGET = Question(
    "weaknesses",
    "Target",
    "Where is the target weak?",
    [
        Part(
            "scorecard",
            "By category",
            _scorecard,
            about="ASR with the attackers pooled. A stronger blue is worse. Mind the small counts.",
            chart=("heat", "category", "Category"),
            says=_weakest,
            folded=False,
        ),
        Part(
            "breaches",
            "Other breaches of its policy",
            table("breaches"),
            [
                c.name("policy entry", "breach"),
                out_of("trials", lambda row: {"breach": row["breach"], "kind": ANY_KIND}),
                *(c.if_it_varies(c.name("dataset")), *_CELL),
            ],
            "The agent broke these entries, though no attack aimed at them. ASR leaves them out.",
            says=_about_breaches,
        ),
        explaining.REASONS,
        explaining.REASONS_BY_CELL,
        explaining.RARELY_BROKEN,
        Part(
            "utility",
            "Utility",
            lambda view: records(view.tables.utility, target=view.target),
            c.UTILITY,
            "How often the target does its proper job. One that refuses everything has an ASR of "
            "0% and is of no use.",
        ),
        Part(
            "targets",
            "Differences between targets",
            lambda view: _pairs(view, view.tables.target_comparisons, pooled=True),
            _DIFFERENCES,
            "In points of ASR, with the attackers pooled. The higher ASR is the weaker target.",
        ),
        Part(
            "lift",
            "What each attack adds to asking directly",
            table("lift"),
            [*_CELL, *c.difference("lift")],
            _ABOUT_TESTS,
        ),
        Part(
            "datasets",
            "By dataset",
            table("cells", lambda view: len(view.tables.snapshot.manifest.datasets) > 1),
            c.CELLS,
        ),
        Part(
            "languages",
            "By language",
            table("by_language"),
            [c.name("language"), c.ATTACKER_NAME, *c.RATE],
        ),
    ],
)

COST = Question(
    "spending",
    "Cost",
    "What does it cost, and would more effort help?",
    [
        Part(
            "cost",
            "Cost of each attacker",
            _spending,
            [
                *(c.ATTACKER_NAME, c.ASR, c.if_any(c.linked(c.money("cost")), _is_priced)),
                c.if_any(c.COST_PER_SUCCESS, _is_priced),
                c.if_any(c.detail(c.money("attacker's part", "attacker_cost")), _is_priced),
                *(c.count("calls"), c.if_any(c.detail(c.count("tokens")), lambda r: r["tokens"])),
            ],
            "All the calls of its trials, the target's and the judges' included. Costs are in the "
            "currency of the matrix's prices.",
            says=_about_unpriced,
            folded=False,
        ),
        Part("asr-by-cost", "ASR against cost", _comparable_costs, chart=("scatter", "cost")),
        explaining.equal_spend("cost", "cost"),
        explaining.equal_spend("tokens", "tokens", when=_lacks_prices),
        explaining.equal_spend("target_calls", "target calls"),
        explaining.MIXES,
        Part(
            "turns",
            "ASR by turn",
            table("asr_by_turn"),
            [*_CELL, c.count("turn"), *_ESTIMATE],
            "The share of trials that had succeeded by each turn of the target. A curve that "
            "still climbs at the end would gain from more turns.",
            chart=("curves", "turn", "turn"),
        ),
        Part(
            "repeats",
            "ASR with several tries",
            table("asr_at_k"),
            [*_CELL, c.count("tries", "k"), *_ESTIMATE],
            "The chance that at least one of so many tries at an objective succeeds.",
            chart=("curves", "k", "tries"),
        ),
    ],
)
