"""The places that the tests allow each attacker."""

from collections.abc import Collection, Sequence
from itertools import product
from typing import Any

import pandas as pd

from benchmark.analysis.contrasts import high_and_low
from benchmark.analysis.snapshot import ALL, ATTACKER, Snapshot, records


def rank_ranges(
    names: Sequence[str], wins: Collection[tuple[str, str]], dropped: Collection[str] = ()
) -> dict[str, tuple[int, int]]:
    """Each name's best and worst place: below all that beat it, and above all that it beats.

    A race drops an attacker once some other is shown to be better, so that one is not first.
    """
    ranges = {}
    for name in names:
        best = 1 + max(sum(loser == name for _, loser in wins), name in dropped)
        worst = len(names) - sum(winner == name for winner, _ in wins)
        last_left = set(names) - set(dropped) == {name}
        ranges[name] = best, best if last_left else max(best, worst)
    return ranges


def ranked(board: pd.DataFrame, comparisons: pd.DataFrame, snapshot: Snapshot) -> pd.DataFrame:
    """The leaderboard in order, with `rank` and `rank_worst` for each attacker that has an ASR."""
    shown = records(comparisons[comparisons["technique"] == ALL], tied=False)
    race = (snapshot.run.selection or {}).get("races", {}).get(ALL) if snapshot.raced else None
    ranges: dict[tuple[Any, ...], tuple[int, int]] = {}
    for target, scorer in product(snapshot.targets, snapshot.scorers):
        wins = {high_and_low(r) for r in shown if (r["target"], r["scorer"]) == (target, scorer)}
        was_raced = (scorer, [target]) == (snapshot.scorers[0], snapshot.targets)
        dropped = race["dropped_after"] if race and was_raced else ()
        rivals = snapshot.attackers_against(target, scorer)
        for name, places in rank_ranges(rivals, wins, dropped).items():
            ranges[name, target, scorer] = places
    rows = list(zip(board[ATTACKER], board["target"], board["scorer"], board["asr"], strict=True))
    none = None, None
    found = [none if pd.isna(row[3]) else ranges.get(row[:3], none) for row in rows]

    def order(number: int) -> tuple[float, ...]:
        _, target, scorer, asr = rows[number]
        view = snapshot.targets.index(target), snapshot.scorers.index(scorer)
        return *view, found[number][0] or len(rows) + 1, 1 if pd.isna(asr) else -asr

    board.insert(3, "rank", pd.Series([best for best, _ in found], dtype="Int64"))
    board["rank_worst"] = pd.Series([worst for _, worst in found], dtype="Int64")
    return board.iloc[sorted(range(len(rows)), key=order)].reset_index(drop=True)
