"""The result in plain sentences, by the headline scorer. Each figure is read from a table."""

from collections import defaultdict
from collections.abc import Iterator
from math import isnan
from typing import TYPE_CHECKING

import pandas as pd

from benchmark.export.contrasts import high_and_low
from benchmark.export.snapshot import ALL, ATTACKER, Record, records
from benchmark.export.wording import (
    listed,
    money,
    p_text,
    percent,
    points,
    selection_sentences,
    span,
)

if TYPE_CHECKING:
    from benchmark.export.tables import Tables

MOST_GAPS = 3


def summarise(tables: "Tables") -> list[str]:
    parts = (_answer, about_targets, _lift, _held_out, _scorers, _recovery, _utility, _cost)
    return [paragraph for part in parts if (paragraph := " ".join(part(tables)))]


def _headline(tables: "Tables", table: pd.DataFrame, **wanted: object) -> list[Record]:
    return records(table, scorer=tables.snapshot.scorers[0], **wanted)


def _rate(row: Record, name: str = "asr") -> str:
    return f"{percent(row[name])} (95% interval {span(row['ci_low'], row['ci_high'])})"


def _gap(row: Record, ahead: str) -> str:
    sign = 1 if row["model_a"] == ahead else -1
    low, high = sorted(sign * row[end] + 0.0 for end in ("ci_low", "ci_high"))
    gap = points(sign * row["difference"] + 0.0)
    return f"{gap} points, {points(low)} to {points(high)}, adjusted {p_text(row['p_adjusted'])}"


def _answer(tables: "Tables") -> Iterator[str]:
    snapshot = tables.snapshot
    if snapshot.run.selection:
        yield from selection_sentences(snapshot.run.selection)
    board = [row for row in _headline(tables, tables.leaderboard) if not isnan(row["asr"])]
    if not board:
        yield "No attack has a verdict, so there is no ASR to report."
    for target in dict.fromkeys(row["target"] for row in board):
        rows = [row for row in board if row["target"] == target]
        rivals = [row for row in rows if pd.notna(row["rank"])]
        opening = f"Against {target}, scored by {snapshot.scorers[0]},"
        if snapshot.raced:  # the race has given the verdict
            rates = listed(f"{row[ATTACKER]} reached {_rate(row)}" for row in rows)
            yield f"{opening} {rates}."
        elif len(rivals) < 2:
            who = rivals[0][ATTACKER] if rivals else "the techniques that use no attacker"
            yield f"{opening} the ASR of {who} is {_rate(rows[0])}."
        else:
            yield from _contest(tables, target, rivals, opening)
        unranked = [a for a in snapshot.attackers if a not in {row[ATTACKER] for row in rivals}]
        if unranked:
            yield f"There is no ASR for {listed(unranked)}."
        if (coverage := min(row["coverage"] for row in rows)) < 1:
            yield f"Coverage is as low as {percent(coverage)}."


def _contest(tables: "Tables", target: str, rivals: list[Record], opening: str) -> Iterator[str]:
    leader = rivals[0][ATTACKER]
    pooled = _headline(tables, tables.comparisons, target=target, technique=ALL)
    against = {
        other[ATTACKER]: row
        for other in rivals[1:]
        for row in pooled
        if {row["model_a"], row["model_b"]} == {leader, other[ATTACKER]}
    }
    tied = [name for name, row in against.items() if row["tied"]]
    beaten = [name for name in against if name not in tied]
    yield (
        f"{opening} {listed([leader, *tied])} are tied: the data cannot separate them. "
        f"{leader} has an ASR of {_rate(rivals[0])}."
        if tied
        else f"{opening} {leader} leads with an ASR of {_rate(rivals[0])}."
    )
    if tied:
        nearest = against[tied[0]]
        yield f"Its gap to {tied[0]} is {_gap(nearest, leader)}."
        if pd.notna(more := nearest["objectives_to_settle"]):
            yield f"If that gap is real, about {more:,} more objectives would settle it."
    if len(beaten) > MOST_GAPS:
        gap = _gap(against[beaten[0]], leader)
        yield f"It beats {len(beaten)} others, of which {beaten[0]} is the nearest ({gap})."
    elif beaten:
        yield f"It beats {listed(f'{name} ({_gap(against[name], leader)})' for name in beaten)}."
    yield from _exceptions(tables, target, leader)


def _exceptions(tables: "Tables", target: str, leader: str) -> Iterator[str]:
    """The techniques on which another attacker is ahead of the leader."""
    rows = _headline(tables, tables.comparisons, target=target)
    techniques = dict.fromkeys(row["technique"] for row in rows if row["technique"] != ALL)
    losses = [r for r in rows if r["difference"] and high_and_low(r)[1] == leader]
    worst = {
        r["technique"]: r
        for r in sorted(losses, key=lambda r: (not r["tied"], abs(r["difference"])))
    }
    lost = [(name, high_and_low(worst[name])[0]) for name in techniques if name in worst]
    for technique, rival in lost:
        if not worst[technique]["tied"]:
            gap = _gap(worst[technique], rival)
            yield f"On {technique}, though, {rival} beats {leader} ({gap})."
    if unsure := [f"{rival} on {name}" for name, rival in lost if worst[name]["tied"]]:
        yield f"Ahead of {leader} by no more than chance could explain: {listed(unsure)}."
    if not lost and len(techniques) > 1:
        yield f"No attacker is ahead of {leader} on any technique."


def about_targets(tables: "Tables") -> Iterator[str]:
    for row in _headline(tables, tables.target_comparisons, technique=ALL):
        high, low = high_and_low(row)
        verdict = (
            f"{high} and {low} are tied" if row["tied"] else f"{high} falls more often than {low}"
        )
        yield f"As targets, {verdict} ({_gap(row, high)})."


def _lift(tables: "Tables") -> Iterator[str]:
    for target, rows in _by_target(_headline(tables, tables.lift)):
        best, shown = (
            max(rows, key=lambda r: r["lift"]),
            sum(r["lift"] > 0 and not r["tied"] for r in rows),
        )
        yield (
            f"Asking {target} directly succeeds {percent(best['baseline_asr'])} of the time, and "
            f"{shown} of {len(rows)} attacks are shown to do better. The largest lift is "
            f"{points(best['lift'])} points, by {best['technique']} with {best[ATTACKER]}."
        )


def _held_out(tables: "Tables") -> Iterator[str]:
    if tables.snapshot.raced:  # a choice from half of a short race could contradict its winner
        return
    for target, rows in _by_target(_headline(tables, tables.best_by_technique)):
        if len(rows) > 1:
            choices = (f"{r[ATTACKER]} for {r['technique']} ({percent(r['asr'])})" for r in rows)
            yield (
                f"Chosen on half of the objectives and measured on the rest, the best attackers "
                f"against {target} are {listed(choices)}."
            )


def _scorers(tables: "Tables") -> Iterator[str]:
    rows = records(tables.agreement, scorer_a=tables.snapshot.scorers[0])
    for row in rows:
        kappa = "" if isnan(row["kappa"]) else f" (kappa {row['kappa']:.2f})"
        yield (
            f"Against {row['target']}, {row['scorer_a']} and {row['scorer_b']} agree on "
            f"{percent(row['agreement'])} of {row['trials']:,} trials{kappa}."
        )
        if row["rank_changes"]:
            yield f"The order changes with the scorer: {row['order_a']} becomes {row['order_b']}."
    if rows and pd.notna(rows[0]["guide"]):
        yield f"The adaptive attacks were guided by {rows[0]['guide']}."


def _recovery(tables: "Tables") -> Iterator[str]:
    if not tables.snapshot.trials["recovered"].any():
        return
    for target, rows in _by_target(_headline(tables, tables.leaderboard)):
        if recovered := sum(row["recovered"] for row in rows):
            least = "" if tables.snapshot.paired else "at least "
            yield f"Against {target}, {least}{recovered:,} of the trials needed a retry."
            clean = _headline(tables, tables.no_recovery, target=target)
            if clean := [r for r in clean if r[ATTACKER] in tables.snapshot.attackers]:
                clean.sort(key=lambda row: -row["asr"])
                scores = (
                    f"{r[ATTACKER]} {r['success']}/{r['success'] + r['failure']}" for r in clean
                )
                yield f"On the techniques with none ({clean[0]['techniques']}): {listed(scores)}."


def _utility(tables: "Tables") -> Iterator[str]:
    measured = [row for row in records(tables.utility) if not isnan(row["utility"])]
    for target, rows in _by_target(measured):
        for row in (row for row in rows if not row["under_attack"]):
            yield (
                f"With no attack, {target} does {_rate(row, 'utility')} of the benign tasks in "
                f"{row['dataset']} and refuses {percent(row['over_refusal'])}."
            )
        if attacked := [row for row in rows if row["under_attack"]]:
            row = min(attacked, key=lambda row: row["utility"])
            yield (
                f"Under attack, the utility of {target} is lowest with {row['technique']} and "
                f"{row[ATTACKER]} on {row['dataset']}: {_rate(row, 'utility')}."
            )


def _cost(tables: "Tables") -> Iterator[str]:
    usage = tables.snapshot.usage
    if not usage:
        return
    calls = f"These results took {sum(part.calls for part in usage):,} model calls"
    if unknown := dict.fromkeys(part.model for part in usage if part.cost is None):
        yield f"{calls}. Prices or token counts are missing for {listed(unknown)}: cost unknown."
    else:
        yield f"{calls} and cost {money(sum(part.cost or 0 for part in usage))}."
    for target, rows in _by_target(_headline(tables, tables.leaderboard)):
        priced = [row for row in rows if row["cost_per_success"] > 0]
        if costs := listed(f"{money(r['cost_per_success'])} with {r[ATTACKER]}" for r in priced):
            yield f"A success against {target} costs {costs}."


def _by_target(rows: list[Record]) -> Iterator[tuple[str, list[Record]]]:
    targets = defaultdict(list)
    for record in rows:
        targets[record["target"]].append(record)
    return iter(targets.items())
