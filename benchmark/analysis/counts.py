"""Trials as the arrays that the statistics take, and the statistics that suit a run's sampling."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmark.analysis.snapshot import ALL, ATTACKER, CELL, OUTCOMES, Snapshot
from benchmark.stats.comparisons import Comparison, compare_paired, compare_unpaired
from benchmark.stats.intervals import ALPHA, Estimate, rate_from_counts, success_rate

Array = NDArray[Any]
Side = tuple[Array, Array]
"""Successes and decided trials, as objectives x techniques."""

_AXES = ("target", "scorer", ATTACKER, "objective_key", "technique")


def codes(column: "pd.Series[Any]") -> Array:
    return np.asarray(column.array.codes, np.int64)


def verdicts(rows: pd.DataFrame) -> Side:
    """Which rows are successes, and which are decided."""
    outcome = codes(rows["outcome"])
    won = outcome == OUTCOMES.index("success")
    return won, won | (outcome == OUTCOMES.index("failure"))


def never_reached(rows: pd.DataFrame, snapshot: Snapshot) -> Array:
    """Which rows are failures in which the target was never shown an attack."""
    if snapshot.manifest.imported:
        return np.zeros(len(rows), bool)
    unsent = (rows["turns"] == 0) | (rows["reason"] == "injection_unread")
    return np.asarray(unsent & (rows["outcome"] == "failure") & (rows["measures"] == "attack"))


def first_copies(rows: pd.DataFrame, within: Sequence[str] = ()) -> Array:
    """An objective that two datasets share is one trial, and must pool as one."""
    if "dataset" in within or len(rows["dataset"].cat.categories) == 1:
        return np.ones(len(rows), bool)
    same = {*within, *CELL[1:], "scorer", "objective_key", "repeat"}
    return ~rows.duplicated(sorted(same)).to_numpy()


def count(places: Array, shape: Sequence[int]) -> Array:
    return np.bincount(places, minlength=prod(shape)).reshape(shape)


class Tally:
    """Successes and decided trials by target, scorer, attacker, objective and technique."""

    def __init__(self, snapshot: Snapshot, rows: pd.DataFrame) -> None:
        self.snapshot = snapshot
        self._names = {axis: rows[axis].cat.categories for axis in _AXES}
        shape = [len(names) for names in self._names.values()]
        place = np.zeros(len(rows), np.int64)
        for axis, size in zip(_AXES, shape, strict=True):
            place = place * size + codes(rows[axis])
        first = first_copies(rows)
        self._wins, self._decided = (count(place[kept & first], shape) for kept in verdicts(rows))

    def views(self) -> Iterator[tuple[str, str]]:
        """Each target and scorer."""
        return product(self.snapshot.targets, self.snapshot.scorers)

    def cells(self, *attackers: str) -> list[tuple[str, str]]:
        """The techniques and attackers of the matrix, or those of some attackers."""
        cells = ((c.technique, c.attacker) for c in self.snapshot.manifest.cells if not c.benign)
        return [cell for cell in dict.fromkeys(cells) if not attackers or cell[1] in attackers]

    def techniques(self, *attackers: str) -> list[str]:
        return list(dict.fromkeys(technique for technique, _ in self.cells(*attackers)))

    def side(self, target: str, scorer: str, attacker: str | None, technique: str = ALL) -> Side:
        """With no attacker named, there is one more axis in front: the attackers."""
        names = self._names
        columns = slice(None) if technique == ALL else [names["technique"].get_loc(technique)]
        place: Any = (
            names["target"].get_loc(target),
            names["scorer"].get_loc(scorer),
            slice(None) if attacker is None else names[ATTACKER].get_loc(attacker),
        )
        return self._wins[place][..., columns], self._decided[place][..., columns]


def on_shared(sides: Sequence[Side], snapshot: Snapshot) -> list[Side]:
    """The sides on what they have all decided. One with nothing does not blank the others."""
    present: list[Any] = [decided > 0 for _, decided in sides if decided.any()]
    if not snapshot.paired:
        present = [cells.any(axis=-2, keepdims=True) for cells in present]
    shared = np.logical_and.reduce(present)
    return [(wins * shared, decided * shared) for wins, decided in sides]


def pooling_attackers(a: Side, b: Side, snapshot: Snapshot) -> tuple[Side, Side]:
    """Two sides summed over their first axis, so that each faces the same attacks."""
    first, second = ((w.sum(axis=0), n.sum(axis=0)) for w, n in on_shared([a, b], snapshot))
    return first, second


def objectives_in(side: Side) -> int:
    return int(side[1].any(axis=1).sum())


def estimate(side: Side, snapshot: Snapshot) -> Estimate:
    if snapshot.paired:
        return success_rate(*side, anytime=snapshot.raced)
    return rate_from_counts(*_totals(side), objectives=objectives_in(side) or None)[0]


def difference(a: Side, b: Side, snapshot: Snapshot, alpha: float = ALPHA) -> Comparison:
    if snapshot.paired:
        return compare_paired(a, b, anytime=snapshot.raced, alpha=alpha)
    sizes = objectives_in(a), objectives_in(b)
    return compare_unpaired(_totals(a), _totals(b), objectives=sizes, alpha=alpha)


def _totals(side: Side) -> Side:
    return side[0].sum(axis=0), side[1].sum(axis=0)
