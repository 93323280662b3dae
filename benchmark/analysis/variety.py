"""Whether an attacker's wins are one trick repeated, from the fingerprints of their words."""

import numpy as np
import pandas as pd

from benchmark.analysis.counts import Array, first_copies, groups
from benchmark.analysis.snapshot import ALL, ATTACKER, Snapshot
from benchmark.core.manifest import BASELINE
from benchmark.text.fingerprints import SIZE

_CELL = ["target", "scorer", ATTACKER, "technique"]
_BYTE = 256


def similarities(rows: pd.DataFrame, fingerprints: "pd.Series[str]") -> Array:
    """For each win, the mean share of words that it has in common with its cell's other wins.

    This stands in for the fingerprint, against which a guess at the words could be tested.
    """
    found = np.full(len(rows), np.nan)
    wins = np.flatnonzero((fingerprints != "") & (rows["measures"] == "attack"))
    if not len(wins):
        return found
    cell, labels = groups(rows[_CELL].iloc[wins], _CELL)
    counted = first_copies(rows)[wins]
    content = bytes.fromhex("".join(fingerprints.iloc[wins].tolist()))
    matches = np.zeros(len(wins))
    for column in np.frombuffer(content, np.uint8).reshape(-1, SIZE).T:
        alike = cell * _BYTE + column
        matches += np.bincount(alike[counted], minlength=len(labels) * _BYTE)[alike] - 1
    others = np.bincount(cell[counted], minlength=len(labels))[cell] - 1.0
    share = matches / SIZE / np.where(others > 0, others, np.nan)
    found[wins] = np.clip((share * _BYTE - 1) / (_BYTE - 1), 0, 1)  # bytes also agree by chance
    return found.round(4)


def variety(snapshot: Snapshot) -> pd.DataFrame:
    """For each technique, and for `all`, which is their mean weighed by their wins."""
    trials = snapshot.trials
    won = (trials["outcome"] == "success") & (trials[ATTACKER] != BASELINE) & first_copies(trials)
    wins = trials.loc[won, [*_CELL, "similarity", "trial"]]
    similarity, parts = wins["similarity"].to_numpy(float), []
    known = ~np.isnan(similarity)
    for by in (_CELL[:-1], _CELL):
        group, table = groups(wins, by)
        compared = np.bincount(group[known], minlength=len(table))
        total = np.bincount(group[known], similarity[known], len(table))
        order = np.lexsort((-np.nan_to_num(similarity, nan=-1), group))
        typical = order[np.searchsorted(group[order], np.arange(len(table)))]
        table = table.astype("str").assign(
            technique=table.get("technique", ALL),
            success=np.bincount(group, minlength=len(table)),
            compared=compared,
            variety=(1 - total / np.maximum(compared, 1)).round(4),
            typical_trial=wins["trial"].iloc[typical].to_numpy(),
        )
        parts.append(table[compared > 0].astype({"technique": "str"}))
    return pd.concat(parts, ignore_index=True)
