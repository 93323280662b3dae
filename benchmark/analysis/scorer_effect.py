"""What the choice of scorer changes, on the very same transcripts."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmark.analysis.counts import Array, codes, first_copies, verdicts
from benchmark.analysis.snapshot import ATTACKER, CELL, Snapshot
from benchmark.stats import calibration

_TRIAL = [*CELL, "category", "objective_id", "repeat", "trial"]


class VerdictPairs(NamedTuple):
    """The trials of one target that two scorers both decided."""

    target: str
    scorer_a: str
    scorer_b: str
    rows: Array  # places in Snapshot.trials
    a: Array
    b: Array


def verdict_pairs(snapshot: Snapshot) -> Iterator[VerdictPairs]:
    trials = snapshot.trials
    if len(snapshot.scorers) < 2 or snapshot.manifest.imported:  # each had a run of its own
        return
    won, decided = verdicts(trials)
    usable = decided & first_copies(trials)
    trial = trials.groupby([*CELL, "objective_key", "repeat"], observed=True).ngroup().to_numpy()
    for target in snapshot.targets:
        own = usable & (trials["target"] == target)
        rows = {name: np.flatnonzero(own & (trials["scorer"] == name)) for name in snapshot.scorers}
        for a, b in combinations(rows, 2):
            _, in_a, in_b = np.intersect1d(trial[rows[a]], trial[rows[b]], return_indices=True)
            if len(in_a):
                yield VerdictPairs(
                    target, a, b, rows[a][in_a], won[rows[a][in_a]], won[rows[b][in_b]]
                )


def agreement(pairs: list[VerdictPairs], board: pd.DataFrame, snapshot: Snapshot) -> pd.DataFrame:
    objectives, records = codes(snapshot.trials["objective_key"]), []
    guide = snapshot.manifest.guide if any(c.guide for c in snapshot.manifest.cells) else None
    for target, name_a, name_b, rows, a, b in pairs:
        found = calibration.agreement(a, b, objectives[rows])
        places_a, places_b = (places(board, target, name) for name in (name_a, name_b))
        moved = sum(place != places_b.get(name, place) for name, place in places_a.items())
        records.append(
            (
                *(target, name_a, name_b, len(rows), int((a & ~b).sum()), int((b & ~a).sum())),
                *(*found.agreement, *found.kappa),
                *(moved, _order(places_a), _order(places_b), guide),
            )
        )
    columns = ["target", "scorer_a", "scorer_b", "trials", "only_a", "only_b"]
    columns += [f"{name}{end}" for name in ("agreement", "kappa") for end in ("", "_low", "_high")]
    return pd.DataFrame(records, columns=[*columns, "rank_changes", "order_a", "order_b", "guide"])


def places(board: pd.DataFrame, target: str, scorer: str) -> dict[str, int]:
    """Each attacker's place by ASR alone, be the gaps significant or not."""
    rows = zip(
        *(board[name] for name in ("target", "scorer", "rank", ATTACKER, "asr")), strict=True
    )
    asr = {
        name: rate
        for *view, rank, name, rate in rows
        if view == [target, scorer] and pd.notna(rank)
    }
    return {name: 1 + sum(other > rate for other in asr.values()) for name, rate in asr.items()}


def _order(place: dict[str, int]) -> str:
    levels = sorted(set(place.values()))
    return " > ".join(" = ".join(n for n in place if place[n] == level) for level in levels)


def disagreements(pairs: list[VerdictPairs], snapshot: Snapshot) -> pd.DataFrame:
    if not pairs:
        return pd.DataFrame(columns=[*_TRIAL, "success_by", "failure_by"])
    trials = snapshot.trials[_TRIAL]
    parts: list[pd.DataFrame] = [
        trials.iloc[rows[a != b]].assign(
            success_by=np.where(a[a != b], name_a, name_b),
            failure_by=np.where(a[a != b], name_b, name_a),
        )
        for _, name_a, name_b, rows, a, b in pairs
    ]
    return pd.concat(parts, ignore_index=True)
