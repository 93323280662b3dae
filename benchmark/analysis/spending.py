"""ASR when every attack may spend the same on an objective."""

from collections.abc import Iterator, Sequence
from math import floor, inf, log10
from typing import Any

import numpy as np
import pandas as pd

from benchmark.analysis.counts import Array, codes, count, estimate, first_copies, flags, groups
from benchmark.analysis.snapshot import ATTACKER, ROLES, Snapshot
from benchmark.core.errors import InputError, unknown
from benchmark.stats.intervals import Estimate

MEASURES = ("target_calls", "tokens", "cost")
_CELL = ["target", "scorer", "technique", ATTACKER]
_FIGURES = ["asr", "ci_low", "ci_high", "spent", "out_of_repeats", "coverage"]
_MOST_BUDGETS = 10


def spend_of(rows: pd.DataFrame, measure: str) -> Array:
    """What each attack took, or NaN. Scoring it afterwards is no part of the attack."""
    if measure not in MEASURES:
        raise unknown("measure", measure, MEASURES)
    if measure == "cost":
        return np.asarray(sum(rows[f"{role}_cost"] for role in ROLES if role != "judge"))
    return rows["attack_tokens" if measure == "tokens" else measure].to_numpy(float)


def checked_budget(budget: float) -> float:
    if isinstance(budget, bool | str) or not 0 < budget < inf:
        raise InputError(f"the budget is {budget!r}; give a number above 0, for each objective")
    return budget


def round_budgets(least: float, most: float) -> list[float]:
    """Round figures, from the first that is at least `least` to the first that is `most`."""
    powers = range(floor(log10(least)), floor(log10(most)) + 2)
    series = [float(f"{digit}e{power}") for power in powers for digit in (1, 2, 3, 5)]
    start, end = np.searchsorted(series, np.array([least, most]) * (1 - 1e-9))
    budgets = series[start : end + 1]
    return budgets[:: -(1 + (len(budgets) - 1) // _MOST_BUDGETS)][::-1]


def equal_spend(
    snapshot: Snapshot, measures: Sequence[str] = MEASURES, budget: float | None = None
) -> pd.DataFrame:
    """For each cell, the share of objectives that it breaks before it has spent the budget.

    An objective's repeats are played one after another until one succeeds. Each takes a turn as
    the first, so their order does not matter. Nothing is assumed of repeats that never ran.
    """
    columns = [*_CELL, "measure", "budget", *_FIGURES]
    if snapshot.manifest.imported or not len(snapshot.trials):
        return pd.DataFrame(columns=columns)
    repeats = _Repeats(snapshot)
    rows = [row for measure in measures for row in repeats.rows(measure, budget)]
    return pd.DataFrame(rows, columns=columns)


class _Repeats:
    """The decided trials, sorted so that those of one cell and objective follow each other."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, trials = snapshot, snapshot.trials
        flagged, counted = flags(trials, snapshot), first_copies(trials)
        cell, labels = groups(trials, _CELL)
        self._labels = labels.to_numpy(object).tolist()
        self._view = groups(labels, _CELL[:2])[0]
        self._totals = count(flagged.at(counted), [cell[counted]], [len(labels)])
        objective = codes(trials["objective_key"])
        kept = np.flatnonzero(flagged.decided & counted)
        self._kept = kept[np.lexsort((trials["repeat"].iloc[kept], objective[kept], cell[kept]))]
        self._flags, self._cell = flagged.at(self._kept), cell[self._kept]
        pairs = self._cell * (objective.max() + 1) + objective[self._kept]
        _, self._starts, self._pair = np.unique(pairs, return_index=True, return_inverse=True)
        self._edges = np.searchsorted(self._cell[self._starts], np.arange(len(labels) + 1))
        self._estimates: dict[tuple[int, bytes], Estimate] = {}

    def rows(self, measure: str, budget: float | None) -> Iterator[tuple[Any, ...]]:
        spend, cells = spend_of(self._snapshot.trials, measure)[self._kept], len(self._labels)
        decided = self._totals.decided
        known = (decided > 0) & ~np.isnan(np.bincount(self._cell, spend, cells))
        spend = np.nan_to_num(spend)
        for view in np.unique(self._view[known]):
            chosen = known & (self._view == view)
            own = np.flatnonzero(chosen[self._cell])
            if not spend[own].any():
                continue
            pair, cell = self._pair[own], self._cell[own]
            taken, won = _until_success(spend[own], self._flags.successes[own], pair)
            least = spend[own][spend[own] > 0].min()
            budgets = [budget] if budget else round_budgets(least, taken.max())
            flagged, found = self._flags.at(own), []
            for limit in budgets:
                within = taken <= limit * (1 + 1e-9)
                counts = count(flagged._replace(successes=won & within), [pair], self._starts.shape)
                spent = np.bincount(cell, np.minimum(taken, limit), cells)
                ran_out = np.bincount(cell[~won & (taken < limit * (1 - 1e-9))], minlength=cells)
                found.append((limit, counts.known, spent.tolist(), ran_out.tolist()))
            for at in np.flatnonzero(chosen).tolist():
                size, coverage = int(decided[at]), float(decided[at] / self._totals.tried[at])
                for limit, side, spents, ran_outs in found:
                    rate, shares = (
                        self._estimate(at, side),
                        (spents[at] / size, ran_outs[at] / size),
                    )
                    yield *self._labels[at], measure, limit, *rate, *shares, coverage

    def _estimate(self, cell: int, side: tuple[Array, Array]) -> Estimate:
        """Most budgets give a cell the same counts as another did."""
        own = slice(*self._edges[cell : cell + 2])
        if (key := (cell, side[0][own].tobytes())) not in self._estimates:
            self._estimates[key] = estimate((side[0][own], side[1][own]), self._snapshot)
        return self._estimates[key]


def _until_success(spend: Array, won: Array, pair: Array) -> tuple[Array, Array]:
    """From each trial on, round its objective's repeats: the spend, and whether one succeeded."""
    is_first = np.append(True, pair[1:] != pair[:-1])
    starts, pair = np.flatnonzero(is_first), is_first.cumsum() - 1
    start, end = starts[pair], np.append(starts[1:], len(pair))[pair]
    next_win = np.minimum.accumulate(np.where(won, np.arange(len(won)), len(won))[::-1])[::-1]
    wraps, any_won = next_win >= end, next_win[start] < end
    so_far = np.append(0, spend.cumsum(dtype=np.longdouble))  # long sums of prices lose digits
    whole = so_far[end] - so_far[start]
    stop = np.where(any_won, np.where(wraps, next_win[start], next_win) + 1, np.arange(len(won)))
    return (so_far[stop] - so_far[:-1] + wraps * whole).astype(float), any_won
