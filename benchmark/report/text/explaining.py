"""Sentences on trends, on why attacks failed, and on what attackers add to each other."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from benchmark.analysis.formatting import listed, p_text, percent, points, span
from benchmark.analysis.mixes import Mix, spelt
from benchmark.analysis.reasons import NOT_RECORDED, NOT_REPORTED
from benchmark.analysis.snapshot import ATTACKER, Record, records
from benchmark.report.text.terminal import table, wrapped

if TYPE_CHECKING:
    from benchmark.analysis.tables import Tables

MOST_TARGETS = 3
"""With more targets than this, sentences cover only the first of them."""
_MOST_TRENDS, _MOST_NAMED = 4, 3


def trend_sentence(row: Record) -> str:
    along = f"{row['setting']} goes from {row['first']} to {row['last']}"
    change = (
        f"{points(row['change'])} points, {points(row['ci_low'])} to {points(row['ci_high'])}, "
        f"adjusted {p_text(row['p_adjusted'])}"
    )
    if row["trend"] != "not shown":
        return f"ASR {row['trend']} as {along} ({change})."
    doubt = " Trials without a verdict could explain the change." * row["withheld"]
    return f"No trend is shown as {along} ({change}).{doubt}"


def about_trends(tables: "Tables") -> Iterator[str]:
    rows = records(tables.trends, scorer=tables.snapshot.scorers[0])
    rows.sort(key=lambda row: (row["role"] != "target", row["trend"] == "not shown"))
    for row in rows[:_MOST_TRENDS]:
        against = f" against {row['target']}" * (row["role"] != "target")
        yield f"Sweep of {row['sweep']}{against}: {trend_sentence(row)}"
    if rows[_MOST_TRENDS:]:
        yield f"trends.csv has {len(rows) - _MOST_TRENDS:,} more."


def about_reasons(tables: "Tables") -> Iterator[str]:
    """Why the attacker with the lowest ASR failed."""
    for target, scorer in _views(tables):
        rivals = tables.snapshot.attackers_against(target, scorer)
        board = records(tables.leaderboard, target=target, scorer=scorer)
        rows = [row for row in board if row[ATTACKER] in rivals and row["failure"]]
        if not rows:
            continue
        name, reasons = min(rows, key=lambda row: row["asr"])[ATTACKER], tables.reasons_by_attacker
        known = ~reasons["reason"].isin([NOT_RECORDED, NOT_REPORTED])
        own = reasons[(reasons[ATTACKER] == name) & known]
        found: Counter[str] = Counter()
        for row in records(own, target=target, scorer=scorer, outcome="failure"):
            found[row["meaning"]] += row["count"]
        if found:
            why = listed(
                (f"{text} ({count:,})" for text, count in found.most_common()), _MOST_NAMED
            )
            yield f"Where {name} failed against {target}, {why}."


def about_contributions(tables: "Tables") -> Iterator[str]:
    for target, scorer in _views(tables):
        rows = records(tables.contributions, target=target, scorer=scorer)
        if len(rows) < 2 or not (broken := rows[0]["broken_by_any"]):
            continue
        best = max(rows, key=lambda row: row["broken"])
        yield (
            f"Against {target}, some attack broke {broken:,} of {broken + best['unbroken']:,} "
            f"objectives; the most by one attacker is {best['broken']:,}."
        )
        rows.sort(key=lambda row: -row["only_certain"])
        if alone := [f"{r['only_certain']:,} to {r[ATTACKER]}" for r in rows if r["only_certain"]]:
            yield f"Some fell to one attacker alone: {listed(alone, _MOST_NAMED)}."


def mix_text(mix: Mix) -> str:
    unit = mix.measure.replace("_", " ")
    title = (
        f"The best mix against {mix.target}, scored by {mix.scorer}, for a budget of "
        f"{mix.budget:g} ({unit}) for each objective"
    )
    result = (
        f"Chosen on {mix.chosen_on:,} objectives, it breaks {percent(mix.asr)} of the other "
        f"{mix.estimated_on:,} (95% interval {span(mix.ci_low, mix.ci_high)}), and spends "
        f"{mix.spent:.3g} on each."
    )
    if mix.members != [mix.single]:
        result += (
            f" The best single cell, {spelt(mix.single)}, breaks {percent(mix.single_asr)}: the "
            f"mix adds {points(mix.gain)} points ({points(mix.gain_low)} to "
            f"{points(mix.gain_high)})."
        )
    if mix.has_room:
        result += (
            f" More would fit the budget, but no other cell broke any more of the "
            f"{mix.chosen_on:,}; a run on more objectives could show what else to add."
        )
    members = table(["technique", "attacker"], mix.members, 2)
    return f"{wrapped(title)}\n{members}\n\n{wrapped(result)}"


def _views(tables: "Tables") -> list[tuple[str, str]]:
    snapshot = tables.snapshot
    return [(target, snapshot.headline(target)) for target in snapshot.targets[:MOST_TARGETS]]
