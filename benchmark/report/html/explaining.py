"""The parts of the report that explain an ASR: sweeps, reasons, spend, and what attackers add."""

from collections import defaultdict
from dataclasses import replace

from benchmark.analysis.formatting import points
from benchmark.analysis.snapshot import ALL, ATTACKER, Record, records
from benchmark.analysis.sweeps import in_trend_order
from benchmark.analysis.swept_values import NAME_COLUMNS
from benchmark.report import columns as c
from benchmark.report.html.links import SHORT_ID
from benchmark.report.html.page import PageView, Part, out_of, table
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
    rows = []
    for (role, sweep, setting), curve in curves.items():
        members = settings[role, setting].members[sweep]
        by_value = {row["value"]: row for row in curve}
        for value in in_trend_order(list(by_value)):
            names = [name for name, own in members.items() if own == value]
            rows.append(by_value[value] | {"filters": {NAME_COLUMNS[role]: names}})
    return rows


def _trends(view: PageView, rows: list[Record]) -> str:
    trends = _of_sweeps(view, "trends")
    return " ".join(f"Sweep of {row['sweep']}: {trend_sentence(row)}" for row in trends)


SWEEPS = Part(
    "sweeps",
    "Sweeps",
    _sweeps,
    about="ASR at each value of a swept setting, with its 95% interval. Values are evenly spaced.",
    chart=("sweeps",),
    says=_trends,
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
    return f"Some attack broke {broken:,} of {broken + unbroken:,} objectives."


CONTRIBUTIONS = Part(
    "contributions",
    "What each attacker adds",
    lambda view: view.in_rank_order(table("contributions", _has_rivals)(view)),
    [
        c.ATTACKER_NAME,
        c.detail(c.linked(c.count("objectives"))),
        c.linked(c.count("broken"), outcome="success"),
        c.count("by it alone", "only"),
        c.if_any(
            c.count("certainly alone", "only_certain"), lambda r: r["only_certain"] != r["only"]
        ),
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


def _commonest_reason(view: PageView, rows: list[Record]) -> str:
    counts = {
        why: sum(row["count"] for row in own) for why, own in grouped(rows, "meaning").items()
    }
    why = max(counts, key=counts.__getitem__)
    return f"The commonest reason, in {counts[why]:,} of {sum(counts.values()):,} trials: {why}."


REASONS = Part(
    "reasons",
    "Why trials ended without a success",
    _unsuccessful,
    [
        *(c.ATTACKER_NAME, c.name("technique"), c.if_it_varies(c.name("dataset"))),
        *(c.detail(c.if_it_varies(c.name("outcome"))), c.prose("because", "meaning")),
        out_of("trials", lambda row: {"outcome": row["outcome"], "reason": row["reason"]}),
        c.detail(c.share("share")),
    ],
    "A failure can be the target's resistance, or the attacker's own fault.",
    says=_commonest_reason,
)


def _round_number(budget: float) -> str:
    """Never with an exponent, since a budget of cost can be tiny."""
    return f"{budget:,.12f}".rstrip("0").rstrip(".")


def equal_spend(measure: str, unit: str) -> Part:
    def rows(view: PageView) -> list[Record]:
        own = [row for row in view.rows(view.tables.equal_spend) if row["measure"] == measure]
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
        about=f"The share of objectives that an attack breaks within each budget of {unit} for one "
        'objective. "Or more" means that it ran out of repeats before it had spent the budget.',
        chart=("heat", "attack", "Attack", "budget"),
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
    table("mixes"),
    [
        c.Column("budget", _budget, kind="name"),
        replace(c.prose("mix", "members"), opens=lambda row: {"cell": row["members"].split(", ")}),
        *(c.share("objectives broken", "asr"), c.interval()),
        c.if_any(c.detail(c.prose("best single attack", "single")), _gain),
        c.if_any(c.Column("points gained", _gain, "gain"), _gain),
    ],
    "Attacks to run together, within a budget for each objective. Each mix is chosen on half of "
    "the objectives and measured on the rest, so it can do worse there than a single attack.",
)
