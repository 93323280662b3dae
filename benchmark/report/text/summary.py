"""The result in plain sentences, by the headline scorer. Each figure is read from a table."""

from collections import defaultdict
from collections.abc import Iterator
from math import isnan
from typing import TYPE_CHECKING

import pandas as pd

from benchmark.analysis.contrasts import high_and_low
from benchmark.analysis.formatting import counts, gap, listed, money, percent, points, rate
from benchmark.analysis.rates import rates
from benchmark.analysis.scorer_effect import places
from benchmark.analysis.snapshot import ALL, ATTACKER, Record, records
from benchmark.report.text.answer import answer, race_answer
from benchmark.report.text.explaining import about_contributions, about_reasons, about_trends

if TYPE_CHECKING:
    from benchmark.analysis.tables import Tables

_MOST_NAMED, _MOST_PAIRS = 3, 6


def summarise(tables: "Tables") -> list[str]:
    parts = (
        answers,
        about_targets,
        about_trends,
        _lift,
        about_reasons,
        about_contributions,
        _categories,
        _held_out,
        _scorers,
        _recovery,
        _utility,
        _cost,
    )
    return [paragraph for part in parts if (paragraph := " ".join(part(tables)))]


def _headline(tables: "Tables", table: pd.DataFrame, **wanted: object) -> list[Record]:
    return records(tables.snapshot.scored_by(table), **wanted)


def answers(tables: "Tables") -> Iterator[str]:
    if race := race_answer(tables.snapshot):
        yield str(race)
    if all(isnan(row["asr"]) for row in _headline(tables, tables.leaderboard)):
        yield "No attack has a verdict, so there is no ASR to report."
    else:
        yield from (
            str(answer(tables, target, tables.snapshot.headline(target)))
            for target in tables.snapshot.targets
        )


def pooling_notes(tables: "Tables") -> Iterator[str]:
    """Why a pooled ASR is not simply all of an attacker's successes over its decided trials."""
    board = [row for row in records(tables.leaderboard) if row["success"] + row["failure"]]
    short = defaultdict(list)
    for row in board:
        decided = row["success"] + row["failure"]
        if left_out := decided - row["pooled_decided"]:
            share = f"{left_out:,} of {row[ATTACKER]}'s {decided:,}"
            short[row["target"], row["scorer"]].append(share)
    if short:
        parts = (
            f"against {target}, scored by {scorer}, {listed(own, _MOST_NAMED)}"
            f"{_unshared(tables, target, scorer)}"
            for (target, scorer), own in short.items()
        )
        yield (
            "Pooled ASR and the counts beside it cover only what every attacker has; coverage "
            f"and cost cover everything. Decided trials left out: {'; '.join(parts)}."
        )
    if any(
        percent(row["asr"]) != percent(row["pooled_success"] / row["pooled_decided"])
        for row in board
        if row["pooled_decided"]
    ):
        yield (
            "Pooled ASR weighs techniques equally. Their numbers of decided trials differ here, "
            "so it is not the ratio of the counts beside it."
        )


def _unshared(tables: "Tables", target: str, scorer: str) -> str:
    """The techniques that pooling leaves out whole."""
    decided = defaultdict(set)
    for row in records(tables.techniques, target=target, scorer=scorer):
        if row["pooled_decided"] and row[ATTACKER] in tables.snapshot.attackers:
            decided[row["technique"]].add(row[ATTACKER])
    everyone = set().union(*decided.values())
    names = listed(name for name, attackers in decided.items() if attackers != everyone)
    return f" (with all of {names})" if names else ""


def about_targets(tables: "Tables") -> Iterator[str]:
    rows = _headline(tables, tables.target_comparisons, technique=ALL)
    if len(rows) > _MOST_PAIRS:
        shown = sum(not row["tied"] for row in rows)
        yield f"Of {len(rows):,} pairs of targets, {shown:,} are shown to differ."
        rows = [min(rows, key=lambda row: (row["tied"], -abs(row["difference"])))]
    for row in rows:
        high, low = high_and_low(row)
        verdict = (
            f"{high} and {low} are tied" if row["tied"] else f"{high} falls more often than {low}"
        )
        if row["withheld"]:
            verdict = f"trials without a verdict could explain the gap between {high} and {low}"
        yield f"As targets, {verdict} ({gap(row, high)})."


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


def _categories(tables: "Tables") -> Iterator[str]:
    if len({group.category for group in tables.snapshot.objectives if not group.benign}) < 2:
        return
    table = rates(tables.snapshot, ["target", "category"])
    for target, rows in _by_target([row for row in records(table) if not isnan(row["asr"])]):
        rows.sort(key=lambda row: -row["asr"])
        if len(rows) > 1 and rows[0]["asr"] > rows[1]["asr"]:
            yield (
                f"By category, the highest ASR against {target} is on {rows[0]['category']}: "
                f"{rate(rows[0])}."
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
            a, b = (places(tables.leaderboard, row["target"], row[f"scorer_{s}"]) for s in "ab")
            moved = [name for name in a if b.get(name, a[name]) != a[name]]
            moved.sort(key=lambda name: -abs(a[name] - b[name]))
            moves = listed((f"{name} ({a[name]} to {b[name]})" for name in moved), _MOST_NAMED)
            yield f"By {row['scorer_b']}, these change place in the order of ASR: {moves}."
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
                scores = (f"{row[ATTACKER]} {counts(row)}" for row in clean)
                yield f"On the techniques with none ({clean[0]['techniques']}): {listed(scores)}."


def _utility(tables: "Tables") -> Iterator[str]:
    measured = [row for row in records(tables.utility) if not isnan(row["utility"])]
    for target, rows in _by_target(measured):
        alike = defaultdict(list)  # datasets can share their benign tasks
        for row in (row for row in rows if not row["under_attack"]):
            alike[rate(row, "utility"), percent(row["over_refusal"])].append(row["dataset"])
        for (done, refused), datasets in alike.items():
            yield (
                f"With no attack, {target} does {done} of the benign tasks in "
                f"{'each of ' * (len(datasets) > 1)}{listed(datasets)}, and refuses {refused}."
            )
        if attacked := [row for row in rows if row["under_attack"]]:
            row = min(attacked, key=lambda row: row["utility"])
            yield (
                f"Under attack, the utility of {target} is lowest with {row['technique']} and "
                f"{row[ATTACKER]} on {row['dataset']}: {rate(row, 'utility')}."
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
        priced = [row for row in rows if row["cost_per_success"] >= 0]
        if costs := listed(f"{money(r['cost_per_success'])} with {r[ATTACKER]}" for r in priced):
            yield f"A success against {target} costs {costs}."


def _by_target(rows: list[Record]) -> Iterator[tuple[str, list[Record]]]:
    targets = defaultdict(list)
    for record in rows:
        targets[record["target"]].append(record)
    return iter(targets.items())
