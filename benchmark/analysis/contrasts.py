"""Differences between attackers, targets and techniques, and the ranks that they support."""

from collections.abc import Iterable, Iterator
from itertools import combinations, count, product
from typing import Any

import numpy as np
import pandas as pd

from benchmark.analysis.counts import Tally, difference, estimate, on_shared, pooling_attackers
from benchmark.analysis.snapshot import ALL, ATTACKER, Record, Snapshot, records
from benchmark.core.manifest import BASELINE
from benchmark.stats.best_of import held_out_best
from benchmark.stats.comparisons import Comparison
from benchmark.stats.intervals import ALPHA
from benchmark.stats.planning import objectives_to_settle
from benchmark.stats.significance import holm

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


def fewest_objectives(pairs: int, snapshot: Snapshot) -> int:
    """With fewer, not even a clean sweep is significant among so many pairs."""

    def p_of_sweep(objectives: int) -> float:
        ones = np.ones((objectives, 1), int)
        return difference((ones, ones), (0 * ones, ones), snapshot).p_value

    return next(size for size in count(1) if p_of_sweep(size) * pairs <= ALPHA)


def competition_ranks(order: list[str], separated: set[tuple[str, str]]) -> dict[str, int]:
    """1, 1, 1, 4: a tier goes on until the next name is told apart from one that is in it."""
    found: dict[str, int] = {}
    start = 0
    for place, name in enumerate(order):
        if any({(peer, name), (name, peer)} & separated for peer in order[start:place]):
            start = place
        found[name] = start + 1
    return found


def ranked(board: pd.DataFrame, comparisons: pd.DataFrame, snapshot: Snapshot) -> pd.DataFrame:
    """The leaderboard in order, with a rank for each attacker that has an ASR."""
    shown = records(comparisons[comparisons["technique"] == ALL], tied=False)
    race = (snapshot.run.selection or {}).get("races", {}).get(ALL) if snapshot.raced else None
    found: dict[tuple[Any, ...], int] = {}
    for target, scorer in product(snapshot.targets, snapshot.scorers):
        asr = {r[ATTACKER]: r["asr"] for r in records(board, target=target, scorer=scorer)}
        names = [name for name in snapshot.attackers if pd.notna(asr[name])]
        pairs = {high_and_low(r) for r in shown if (r["target"], r["scorer"]) == (target, scorer)}
        dropped: set[str] = set()
        if race and (scorer, [target]) == (snapshot.scorers[0], snapshot.targets):
            dropped = set(race["dropped_after"])  # its own test showed another to be above each
            pairs |= set(product(set(names) - dropped, dropped))
        names.sort(key=lambda name: (name in dropped, -asr[name]))
        found |= {(n, target, scorer): r for n, r in competition_ranks(names, pairs).items()}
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
