"""Differences between attackers, targets and techniques, and the ranks that they support."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any

import pandas as pd

from benchmark.core.manifest import BASELINE
from benchmark.export.counts import Tally, difference, estimate, on_shared, pooling_attackers
from benchmark.export.snapshot import ALL, ATTACKER, Record, Snapshot, records
from benchmark.stats.best_of import held_out_best
from benchmark.stats.comparisons import Comparison
from benchmark.stats.intervals import ALPHA
from benchmark.stats.planning import objectives_to_settle
from benchmark.stats.significance import holm, ranks

_PAIR = ["technique", "model_a", "model_b"]
_TEST = ["ci_low", "ci_high", "p_value", "p_adjusted", "paired", "tied", "objectives"]
_COMPARISON = [*_PAIR, "difference", *_TEST, "objectives_to_settle"]
Test = tuple[tuple[Any, ...], Comparison]


def between_attackers(tally: Tally) -> pd.DataFrame:
    snapshot = tally.snapshot

    def tests(target: str, scorer: str, techniques: list[str]) -> Iterator[Test]:
        for technique in techniques:
            sides = {a: tally.side(target, scorer, a, technique) for a in snapshot.attackers}
            for a, b in combinations(sides, 2):
                yield (target, scorer, technique, a, b), difference(sides[a], sides[b], snapshot)

    rows = [
        record
        for view in tally.views()
        for family in ([ALL], tally.techniques(*snapshot.attackers))
        for record in _corrected(tests(*view, family), snapshot)
    ]
    return _table(rows, ["target", "scorer", *_COMPARISON])


def between_targets(tally: Tally) -> pd.DataFrame:
    snapshot = tally.snapshot

    def tests(scorer: str, techniques: list[str]) -> Iterator[Test]:
        for technique in techniques:
            for pair in combinations(snapshot.targets, 2):
                a, b = (tally.side(target, scorer, None, technique) for target in pair)
                found = difference(*pooling_attackers(a, b, snapshot), snapshot)
                yield (scorer, technique, *pair), found

    rows = [
        record
        for scorer in snapshot.scorers
        for family in ([ALL], tally.techniques())
        for record in _corrected(tests(scorer, family), snapshot)
    ]
    return _table(rows, ["scorer", *_COMPARISON])


def lift(tally: Tally) -> pd.DataFrame:
    snapshot, plain = tally.snapshot, tally.snapshot.baseline

    def tests(target: str, scorer: str, plain: str) -> Iterator[Test]:
        baseline = tally.side(target, scorer, BASELINE, plain)
        for technique, attacker in tally.cells():
            if technique != plain:
                a, b = on_shared(
                    [tally.side(target, scorer, attacker, technique), baseline], snapshot
                )
                both = estimate(a, snapshot).rate, estimate(b, snapshot).rate
                yield (target, scorer, technique, attacker, *both), difference(a, b, snapshot)

    rows = []
    if plain and (plain, BASELINE) in tally.cells():
        rows = [r for view in tally.views() for r in _corrected(tests(*view, plain), snapshot)]
    columns = ["target", "scorer", "technique", ATTACKER, "asr", "baseline_asr", "lift", *_TEST]
    return pd.DataFrame([record[:-1] for record in rows], columns=columns)


def _corrected(tests: Iterable[Test], snapshot: Snapshot) -> list[tuple[Any, ...]]:
    """One family of tests under Holm's correction. Sides that share nothing make no test."""
    made = [(labels, found) for labels, found in tests if found.objectives]
    adjusted = holm([found.p_value for _, found in made]).tolist()
    return [
        (
            *labels,
            *(found.difference, found.low, found.high, found.p_value, p_adjusted),
            *(snapshot.paired, p_adjusted > ALPHA, found.objectives),
            objectives_to_settle(found, len(made))
            if p_adjusted > ALPHA and not snapshot.raced
            else None,
        )
        for (labels, found), p_adjusted in zip(made, adjusted, strict=True)
    ]


def _table(rows: list[tuple[Any, ...]], columns: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=columns)
    table["objectives_to_settle"] = pd.array([record[-1] for record in rows], "Int64")
    return table


def high_and_low(comparison: Record) -> tuple[str, str]:
    """The two models of a comparison, the one with the higher ASR first."""
    a, b = comparison["model_a"], comparison["model_b"]
    return (a, b) if comparison["difference"] >= 0 else (b, a)


def ranked(board: pd.DataFrame, comparisons: pd.DataFrame, snapshot: Snapshot) -> pd.DataFrame:
    """The leaderboard in order, with a rank for each attacker that has an ASR."""
    separated = defaultdict(list)
    for row in records(comparisons, technique=ALL, tied=False):
        separated[row["target"], row["scorer"]].append(high_and_low(row))
    race = (snapshot.run.selection or {}).get("races", {}).get(ALL)
    found: dict[tuple[Any, ...], int] = {}
    for target in snapshot.targets:
        for scorer in snapshot.scorers:
            own = ranks(snapshot.attackers, separated[target, scorer])
            if race and (scorer, [target]) == (snapshot.scorers[0], snapshot.targets):
                # The race's own test showed that another attacker is above each that it dropped.
                own |= {name: max(own[name], 2) for name in race["dropped_after"]}
            asr = {r[ATTACKER]: r["asr"] for r in records(board, target=target, scorer=scorer)}
            worst = 1  # a wide interval must not lift an attacker above one with a higher ASR
            for name in sorted(filter(lambda n: pd.notna(asr[n]), own), key=lambda n: -asr[n]):
                worst = own[name] if race else max(worst, own[name])
                found[name, target, scorer] = worst
    rows = list(zip(board[ATTACKER], board["target"], board["scorer"], board["asr"], strict=True))
    rank = [None if pd.isna(row[3]) else found.get(row[:3]) for row in rows]

    def place(number: int) -> tuple[float, ...]:
        _, target, scorer, asr = rows[number]
        view = snapshot.targets.index(target), snapshot.scorers.index(scorer)
        return *view, rank[number] or len(rows) + 1, 1 if pd.isna(asr) else -asr

    board.insert(3, "rank", pd.Series(rank, dtype="Int64"))
    return board.iloc[sorted(range(len(rows)), key=place)].reset_index(drop=True)


def best_by_technique(tally: Tally) -> pd.DataFrame:
    snapshot, rows = tally.snapshot, []
    for view in tally.views() if snapshot.paired else ():
        for technique in tally.techniques(*snapshot.attackers):
            sides = {name: tally.side(*view, name, technique) for name in snapshot.attackers}
            sides = {name: side for name, side in sides.items() if side[1].any()}
            best = held_out_best(sides, seed=snapshot.manifest.seed, anytime=snapshot.raced)
            if best and len(sides) > 1:
                rows.append((*view, technique, best.attacker, *best.estimate, *best[2:]))
    columns = ["target", "scorer", "technique", ATTACKER, "asr", "ci_low", "ci_high"]
    return pd.DataFrame(rows, columns=[*columns, "chosen_on", "estimated_on"])
