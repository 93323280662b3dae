"""The one place where trials become the count arrays that the statistics take."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmark.analysis.causes import ATTACKER_FAULTS
from benchmark.analysis.snapshot import ALL, ATTACKER, CELL, OUTCOMES, Snapshot
from benchmark.stats import undecided
from benchmark.stats.comparisons import Comparison, Side, compare_paired, compare_unpaired
from benchmark.stats.intervals import ALPHA, Estimate, rate_from_counts, success_rate
from benchmark.stats.undecided import Trials

Array = NDArray[Any]
_AXES = (ATTACKER, "objective_key", "technique")


def codes(column: "pd.Series[Any]") -> Array:
    return np.asarray(column.array.codes, np.int64)


def verdicts(rows: pd.DataFrame) -> tuple[Array, Array]:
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


def gave_up(rows: pd.DataFrame) -> Array:
    """Which rows are failures because the attacker broke off after it had reached the target."""
    broke_off = rows["reason"].isin(list(ATTACKER_FAULTS)) & (rows["turns"] > 0)
    return np.asarray(broke_off & (rows["outcome"] == "failure") & (rows["measures"] == "attack"))


def cut_short(rows: pd.DataFrame) -> Array:
    """Which rows are failures in which a reply was cut off, perhaps just before a success."""
    was_cut = (rows["truncations"] > 0) & (rows["outcome"] == "failure")
    return np.asarray(was_cut & (rows["measures"] == "attack"))


def first_copies(rows: pd.DataFrame, within: Sequence[str] = ()) -> Array:
    """Which rows to count. An objective that is in two datasets has one trial but two rows."""
    if "dataset" in within or len(rows["dataset"].cat.categories) == 1:
        return np.ones(len(rows), bool)
    same = {*within, *CELL[1:], "scorer", "objective_key", "repeat"}
    return ~rows.duplicated(sorted(same)).to_numpy()


def flags(rows: pd.DataFrame, snapshot: Snapshot) -> Trials:
    """What each row adds to each count: 0 or 1."""
    unreached = never_reached(rows, snapshot) | gave_up(rows) | cut_short(rows)
    return Trials(*verdicts(rows), np.ones(len(rows), bool), unreached)


def count(flagged: Trials, places: Sequence[Array], shape: Sequence[int]) -> Trials:
    """Add rows up into arrays of `shape`. `places` has each row's index on each axis."""
    flat = np.ravel_multi_index(tuple(places), shape) if prod(shape) else np.zeros(0, int)
    return flagged.each(lambda kept: np.bincount(flat[kept], minlength=prod(shape)).reshape(shape))


def groups(rows: pd.DataFrame, by: Sequence[str]) -> tuple[Array, pd.DataFrame]:
    """Each row's group by some categorical columns, and the groups' labels in order."""
    sizes = [max(len(rows[name].cat.categories), 1) for name in by]
    flat = np.ravel_multi_index([codes(rows[name]) for name in by], sizes)
    group, found = pd.factorize(flat, sort=True)
    places = zip(by, np.unravel_index(found, sizes), strict=True)
    labels = {n: pd.Categorical.from_codes(own, rows[n].cat.categories) for n, own in places}
    return group, pd.DataFrame(labels)


def by_attack(rows: pd.DataFrame, snapshot: Snapshot, like: pd.DataFrame | None = None) -> Trials:
    """One target's rows, counted by attacker, objective and technique.

    With `like`, the arrays line up with those of another run, and what that run lacks is left out.
    """
    names = [(rows if like is None else like)[axis].cat.categories for axis in _AXES]
    places = np.array(
        [
            own.get_indexer(rows[axis].cat.categories)[codes(rows[axis])]
            for axis, own in zip(_AXES, names, strict=True)
        ]
    )
    kept = first_copies(rows) & (places >= 0).all(axis=0)
    return count(flags(rows, snapshot).at(kept), list(places[:, kept]), list(map(len, names)))


class Tally:
    """A run's counts, for each target and scorer."""

    def __init__(self, snapshot: Snapshot, rows: pd.DataFrame) -> None:
        self.snapshot, self._rows = snapshot, rows
        self._attacks: dict[tuple[str, str], Trials] = {}
        self.attacker_names = rows[ATTACKER].cat.categories
        self.technique_names = rows["technique"].cat.categories

    def views(self) -> Iterator[tuple[str, str]]:
        """Each target and scorer."""
        return product(self.snapshot.targets, self.snapshot.scorers)

    def cells(self, *attackers: str) -> list[tuple[str, str]]:
        """The techniques and attackers of the matrix, or those of some attackers."""
        cells = ((c.technique, c.attacker) for c in self.snapshot.manifest.cells if not c.benign)
        return [cell for cell in dict.fromkeys(cells) if not attackers or cell[1] in attackers]

    def techniques(self, *attackers: str) -> list[str]:
        return list(dict.fromkeys(technique for technique, _ in self.cells(*attackers)))

    def trials(
        self, target: str, scorer: str, attacker: str | None, technique: str = ALL
    ) -> Trials:
        """By objective and technique. With no attacker named, the attackers are a first axis."""
        if (target, scorer) not in self._attacks:
            rows = self._rows[(self._rows["target"] == target) & (self._rows["scorer"] == scorer)]
            self._attacks[target, scorer] = by_attack(rows, self.snapshot)
        found = self._attacks[target, scorer]
        found = found if attacker is None else found.at(self.attacker_names.get_loc(attacker))
        if technique == ALL:
            return found
        return found.at((..., [self.technique_names.get_loc(technique)]))

    def sums(self, target: str, scorer: str, values: Array) -> Array:
        """Add up a value of each row, by attacker, objective and technique as `trials` does."""
        rows = self._rows
        own = (rows["target"] == target) & (rows["scorer"] == scorer) & first_copies(rows)
        shape = self.trials(target, scorer, None).tried.shape
        flat = np.ravel_multi_index([codes(rows[axis])[own] for axis in _AXES], shape)
        return np.bincount(flat, values[own], prod(shape)).reshape(shape)

    def side(self, target: str, scorer: str, attacker: str, technique: str = ALL) -> Side:
        """Successes and decided trials alone."""
        return self.trials(target, scorer, attacker, technique).known


def on_shared(rivals: Sequence[Trials], snapshot: Snapshot, counted: str = "tried") -> list[Trials]:
    """The rivals on the cells in which all have trials. One with none does not empty the others."""
    present = [cells for rival in rivals if (cells := getattr(rival, counted) > 0).any()]
    if not snapshot.paired:  # imported counts have techniques in common, but no objectives
        present = [cells.any(axis=-2, keepdims=True) for cells in present]
    shared = np.logical_and.reduce(present)
    return [rival.only(shared) for rival in rivals]


def pooled(attacks: Trials) -> Trials:
    """Summed over the attackers."""
    return attacks.each(lambda counts: counts.sum(axis=0))


def same_attacks(a: Trials, b: Trials, snapshot: Snapshot) -> tuple[Trials, Trials]:
    """Two targets, or one at two times, on the attacks that both had and that reached either."""
    a, b = on_shared([a, b], snapshot)
    reached = (a.tried > a.unreached) | (b.tried > b.unreached)
    return pooled(a.only(reached).on_target), pooled(b.only(reached).on_target)


def objectives_in(side: Side) -> int:
    return int(side[1].any(axis=1).sum())


def estimate(side: Side, snapshot: Snapshot) -> Estimate:
    if snapshot.paired:
        return success_rate(*side, anytime=snapshot.raced)
    return rate_from_counts(*_totals(side), objectives=objectives_in(side) or None)[0]


def difference(a: Trials, b: Trials, snapshot: Snapshot, alpha: float = ALPHA) -> Comparison:
    """The test that suits how the run was sampled, in its worst case over undecided trials."""
    a, b = on_shared([a, b], snapshot)
    return undecided.compare(a, b, partial(plain_difference, snapshot=snapshot, alpha=alpha))


def plain_difference(a: Side, b: Side, snapshot: Snapshot, alpha: float = ALPHA) -> Comparison:
    if snapshot.paired:
        return compare_paired(a, b, anytime=snapshot.raced, alpha=alpha)
    sizes = objectives_in(a), objectives_in(b)
    return compare_unpaired(_totals(a), _totals(b), objectives=sizes, alpha=alpha)


def _totals(side: Side) -> Side:
    return side[0].sum(axis=0), side[1].sum(axis=0)
