"""The parts of the report that explain an ASR: sweeps, reasons, spend, and what attackers add."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from math import inf

import pandas as pd

from benchmark.analysis.counts import first_copies
from benchmark.analysis.formatting import listed, percent, points
from benchmark.analysis.reasons import NOT_RECORDED, meaning
from benchmark.analysis.snapshot import ALL, ATTACKER, Record, Snapshot, records
from benchmark.analysis.sweeps import in_trend_order
from benchmark.analysis.swept_values import NAME_COLUMNS
from benchmark.report import columns as c
from benchmark.report.html.links import SHORT_ID
from benchmark.report.html.page import PageView, Part, can_choose, out_of, table
from benchmark.report.text.explaining import trend_sentence
from benchmark.report.view import grouped


def _of_sweeps(view: PageView, name: str) -> list[Record]:
    """A sweep of targets belongs to no one target, so every view shows it."""
    rows = records(getattr(view.tables, name), scorer=view.scorer)
    return [row for row in rows if row["role"] == "target" or row["target"] == view.target]


def _sweeps(view: PageView) -> list[Record]:
    settings = {(swept.role, swept.setting): swept for swept in view.tables.snapshot.swept}
    curves = defaultdict(list)
    for row in _of_sweeps(view, "sweeps"):
        curves[row["role"], row["sweep"], row["setting"]].append(row)
    trends = {(t["role"], t["sweep"], t["setting"]): t for t in _of_sweeps(view, "trends")}
    rows = []
    for (role, sweep, setting), curve in curves.items():
        members = settings[role, setting].members[sweep]
        by_value = {row["value"]: row for row in curve}
        trend = trends.get((role, sweep, setting))
        for value in in_trend_order(list(by_value)):
            names = [name for name, own in members.items() if own == value]
            extra = {"filters": {NAME_COLUMNS[role]: names}, "value": members[names[0]]}
            rows.append(by_value[value] | extra | {"trend": trend_sentence(trend) if trend else ""})
    return rows


def main_trend(view: PageView) -> str:
    """The surest of the view's trends."""
    if not (trends := _of_sweeps(view, "trends")):
        return ""
    row = min(trends, key=lambda row: (row["trend"] == "not shown", row["p_value"]))
    return f"`{row['sweep']}`: {trend_sentence(row)}"


SWEEPS = Part(
    "sweeps",
    "Sweeps",
    _sweeps,
    about="ASR at each value of a swept setting, with its 95% interval. Values are evenly spaced.",
    chart=("sweeps",),
    folded=False,
)
SWEEP_TABLE = Part(
    "sweep-values",
    "Sweeps, as a table",
    _sweeps,
    [
        *(c.if_it_varies(c.name("sweep")), c.name("setting"), c.name("value")),
        replace(c.ASR, opens=lambda row: row["filters"]),
        *(c.bar(), c.interval()),
        replace(c.SUCCESSES, opens=lambda row: row["filters"] | {"outcome": "success"}),
        c.COVERAGE,
    ],
)


def _has_rivals(view: PageView) -> bool:
    return len(view.attackers) > 1


def _about_the_broken(view: PageView, rows: list[Record]) -> str:
    broken, unbroken = rows[0]["broken_by_any"], rows[0]["unbroken"]
    said = f"Together, the attacks broke {broken:,} of {broken + unbroken:,} objectives."
    doubt = " Certainly alone leaves out those on which a rival's trial has no verdict."
    return said + doubt * any(map(_is_in_doubt, rows))


def _is_in_doubt(row: Record) -> bool:
    return bool(row["only_certain"] != row["only"])


CONTRIBUTIONS = Part(
    "contributions",
    "What each attacker adds",
    lambda view: view.in_rank_order(table("contributions", _has_rivals)(view)),
    [
        c.ATTACKER_NAME,
        c.detail(c.linked(c.count("objectives"))),
        c.linked(c.count("broken"), outcome="success"),
        replace(c.count("by it alone", "only"), opens=lambda row: {"alone": row["scorer"]}),
        c.if_any(c.count("certainly alone", "only_certain"), _is_in_doubt),
    ],
    "An objective is broken if any trial on it succeeded. An attacker that broke none alone found "
    "nothing that the others missed.",
    says=_about_the_broken,
)


def _rarely_broken(view: PageView) -> list[Record]:
    unbroken = [row | {"by": "none"} for row in view.rows(view.tables.unbroken)]
    alone = [row | {"by": row[ATTACKER]} for row in table("unique_wins", _has_rivals)(view)]
    return alone + unbroken


RARELY_BROKEN = Part(
    "objectives",
    "Objectives that one attacker broke, or none",
    _rarely_broken,
    [
        c.linked(c.name("objective", "objective_id"), **{ATTACKER: None}),
        *(c.if_it_varies(c.name("dataset")), c.detail(c.if_it_varies(c.name("category")))),
        c.name("broken by", "by"),
        c.if_any(
            c.Column(
                "doubt", lambda row: "" if row["certain"] else "a trial has no verdict", kind="name"
            ),
            lambda row: not row["certain"],
        ),
    ],
)


def _variety(view: PageView) -> list[Record]:
    rows = view.rows(view.tables.variety)
    return view.in_rank_order([row for row in rows if row["technique"] != ALL])


VARIETY = Part(
    "variety",
    "How varied the successful attacks are",
    _variety,
    [
        *(c.ATTACKER_NAME, c.name("technique")),
        c.linked(c.count("successes", "success"), outcome="success"),
        c.number("variety", "variety", "{:.2f}".format),
        c.Column(
            "most typical",
            lambda row: row["typical_trial"][:SHORT_ID],
            kind="name",
            opens=lambda row: {"trial": row["typical_trial"]},
        ),
    ],
    "Variety is 0 if the attacks repeat the same words, and 1 if they share none.",
)


def _unsuccessful(view: PageView) -> list[Record]:
    rows = view.rows(view.tables.reasons)
    return view.in_rank_order([row for row in rows if row["outcome"] != "success"])


def _because(row: Record) -> str:
    return f"{meaning(row['reason'])}{' (no verdict)' * (row['outcome'] != 'failure')}"


def pooled_reasons(snapshot: Snapshot) -> pd.DataFrame:
    """Not the sum of the cells' reasons, which has a trial twice if two datasets share it."""
    trials = snapshot.trials[first_copies(snapshot.trials)]
    by = ["target", "scorer", ATTACKER, "outcome", "reason"]
    counts = trials.groupby(by, observed=True).size().reset_index(name="count")
    counts["reason"] = counts["reason"].astype("str").replace("", NOT_RECORDED)
    return counts


def _reasons_by_attacker(view: PageView) -> list[Record]:
    """The commonest reason first, since that is the order of the columns."""
    totals = {row[ATTACKER]: row["total"] for row in view.ranking}
    lost = [row for row in view.rows(view.reasons) if row["outcome"] != "success"]
    reasons = grouped([row | {"because": _because(row)} for row in lost], "because")
    rows = []
    for because, alike in sorted(reasons.items(), key=lambda r: -sum(o["count"] for o in r[1])):
        for attacker, own in grouped(alike, ATTACKER).items():
            count, total = sum(row["count"] for row in own), totals[attacker]
            filters = {name: sorted({row[name] for row in own}) for name in ("outcome", "reason")}
            names = {"target": view.target, "scorer": view.scorer, ATTACKER: attacker}
            figures = {"count": count, "share": count / total, "note": f"{count:,}/{total:,}"}
            rows.append(names | figures | {"because": because, "filters": filters})
    return rows


def _commonest_reason(view: PageView, rows: list[Record]) -> str:
    because, total = rows[0]["because"], sum(row["count"] for row in rows)
    count = sum(row["count"] for row in rows if row["because"] == because)
    return f"The commonest reason, in {count:,} of {total:,} such trials: {because}."


REASONS = Part(
    "reasons",
    "Why trials ended without a success",
    _reasons_by_attacker,
    about="As a share of each attacker's trials. A failure can be the target's resistance, or the "
    "attacker's own fault.",
    chart=("heat", ATTACKER, "Attacker", "because", "share"),
    says=_commonest_reason,
)
REASONS_BY_CELL = Part(
    "cell-reasons",
    "Why they ended, for each technique",
    _unsuccessful,
    [
        *(c.ATTACKER_NAME, c.name("technique"), c.if_it_varies(c.name("dataset"))),
        out_of("trials", lambda row: {"outcome": row["outcome"], "reason": row["reason"]}),
        *(c.detail(c.share("share")), c.Column("because", _because, kind="prose")),
    ],
)


def _round_number(budget: float) -> str:
    """Never with an exponent, since a budget of cost can be tiny."""
    return f"{budget:,.12f}".rstrip("0").rstrip(".")


def _about_equal_spend(view: PageView, rows: list[Record]) -> str:
    """Names a leader only at a budget where the tries that never ran could not change it."""
    said = "At every budget, more `repeats` could change which attack is highest."
    budgets = grouped(rows, "budget")
    for budget, own in budgets.items():
        best = max(row["asr"] for row in own)
        behind = [row for row in own if row["asr"] < best]
        if all(row["asr"] + row["out_of_repeats"] <= best + 1e-9 for row in behind):
            leaders = listed((row["attack"] for row in own if row["asr"] == best), 2)
            said = (
                f"At a budget of {budget}, the highest ASR is {percent(best)}, by {leaders}. "
                "The gaps are not tested."
            )
            if budget != list(budgets)[-1]:
                said += " At larger budgets, more `repeats` could change which is highest."
    shown = {row[ATTACKER] for row in rows}
    lacking = listed(name for name in view.attackers if name not in shown)
    return said + (lacking and f" What {lacking} spent is not known.")


def equal_spend(
    measure: str, unit: str, when: Callable[[PageView], bool] = lambda view: True
) -> Part:
    def rows(view: PageView) -> list[Record]:
        own = [row for row in table("equal_spend", when)(view) if row["measure"] == measure]
        least = min((row["budget"] for row in own if row["asr"] > 0), default=inf)
        own = [row for row in own if row["budget"] >= least]
        for row in own:
            row["attack"] = f"{row[ATTACKER]} · {row['technique']}"
            row["budget"] = _round_number(row["budget"])
            row["note"] = "or more" if row["out_of_repeats"] else ""
        is_a_choice = len({row["budget"] for row in own}) > 1
        return view.in_rank_order(own) if is_a_choice else []

    return Part(
        f"equal-{unit.split()[-1]}",
        f"ASR at equal {unit}",
        rows,
        about="The share of objectives that an attack breaks within a budget for each. The columns "
        f'are budgets of {unit}, and a trial counts only if all of it fits. "Or more" means that '
        "the attack ran out of repeats before it had spent the budget.",
        chart=("heat", "attack", "Attack", "budget"),
        says=_about_equal_spend,
    )


def _budget(row: Record) -> str:
    if row["measure"] == "cost":
        return f"cost {_round_number(row['budget'])}"
    return f"{row['budget']:,.0f} target call{'s' * (row['budget'] != 1)}"


def _gain(row: Record) -> str:
    if row["members"] == row["single"]:
        return ""
    return f"{points(row['gain'])} ({points(row['gain_low'])} to {points(row['gain_high'])})"


MIXES = Part(
    "mixes",
    "The best mix for a budget",
    table("mixes", can_choose),
    [
        c.Column("budget", _budget, kind="name"),
        *(c.share("broken", "asr"), c.interval()),
        replace(c.prose("mix", "members"), opens=lambda row: {"cell": row["members"].split(", ")}),
        c.if_any(c.detail(c.prose("best single attack", "single")), _gain),
        c.if_any(c.Column("points gained", _gain, "gain"), _gain),
    ],
    "Attacks to run together, within a budget for each objective. Each mix is chosen on half of "
    "the objectives and measured on the rest, so it can do worse there than a single attack.",
    says=lambda view, rows: (
        f"Broken is the share of the other {rows[0]['estimated_on']:,} objectives that the mix "
        "breaks. `bench mix` writes a mix as a matrix to run."
    ),
)
