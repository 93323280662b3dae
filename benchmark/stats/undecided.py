"""Claims that hold whatever the undecided trials would have been.

Trials are not lost at random: a failing attack runs longest, so it meets more faults, and a
success that was already seen stands. Each claim is therefore tested in its worst case.
"""

from collections.abc import Callable
from math import nan
from typing import Any, NamedTuple, Self

import numpy as np

from benchmark.stats.comparisons import Comparison, Rise, Side, check_rise, compare_paired
from benchmark.stats.intervals import ALPHA, Counts, mean_rate


class Trials(NamedTuple):
    """Counts by objective and technique, on the last two axes."""

    successes: Counts
    decided: Counts
    tried: Counts
    unreached: Counts  # failures in which the attack, or the rest of it, never reached the target

    @classmethod
    def of(cls, successes: Counts, decided: Counts, tried: Counts | None = None) -> Self:
        """Trials that all reached the target. Without `tried`, none is undecided."""
        counts = successes, decided, decided if tried is None else tried, np.zeros_like(decided)
        return cls._make(np.reshape(part, (len(part), -1)).astype(int) for part in counts)

    def each(self, change: Callable[[Counts], Counts]) -> Self:
        return type(self)(*map(change, self))

    def at(self, index: Any) -> Self:
        return self.each(lambda counts: counts[index])

    def only(self, kept: Counts) -> Self:
        return self.each(lambda counts: counts * kept)

    @property
    def undecided(self) -> int:
        return int(self.tried.sum() - self.decided.sum())

    @property
    def known(self) -> Side:
        return self.successes, self.decided

    @property
    def lowest(self) -> Side:
        """As if every undecided trial had failed."""
        return self.successes, self.tried

    @property
    def highest(self) -> Side:
        """As if every undecided trial had succeeded."""
        return self.successes + self.tried - self.decided, self.tried

    @property
    def on_target(self) -> "Trials":
        """What the trials show of the target. One that never reached it is not resistance.

        Such a trial is left out if another in its cell took its place, and undecided if not.
        """
        tried = np.where(self.tried > self.unreached, self.tried - self.unreached, self.tried)
        return Trials(self.successes, self.decided - self.unreached, tried, 0 * self.unreached)

    @property
    def failures(self) -> "Trials":
        """The same trials, with success and failure swapped."""
        return self._replace(successes=self.decided - self.successes)


def compare(
    a: Trials, b: Trials, test: Callable[[Side, Side], Comparison] = compare_paired
) -> Comparison:
    """Test a against b, counting the undecided trials against whichever side claims the lead.

    The interval runs from the low end of a's worst case to the high end of its best.
    """
    if not (a.undecided or b.undecided):
        return test(a.known, b.known)
    worst, best = test(a.lowest, b.highest), test(a.highest, b.lowest)
    p_value = worst.p_value if worst.difference > 0 else best.p_value if best.difference < 0 else 1
    difference = float(np.clip(_gap(a, b), worst.difference, best.difference))
    variance = max(worst.variance, best.variance)
    return Comparison(difference, worst.low, best.high, float(p_value), worst.objectives, variance)


def rise(
    new: Trials, old: Trials, *, margin: float, anytime: bool = False, alpha: float = ALPHA
) -> Rise:
    """`check_rise`, with the undecided trials of both runs counted against each answer."""
    least = check_rise(new.lowest, old.highest, margin=margin, anytime=anytime, alpha=alpha)
    if not (new.undecided or old.undecided):
        return least
    most = check_rise(new.highest, old.lowest, margin=margin, anytime=anytime, alpha=alpha)
    difference = float(np.clip(_gap(new, old), least.difference, most.difference))
    return least._replace(difference=difference, high=most.high, ruled_out=most.ruled_out)


def _gap(a: Trials, b: Trials) -> float:
    """Between the rates of the decided trials, on the techniques in which both have some."""
    shared = np.asarray(a.decided.any(axis=0) & b.decided.any(axis=0))
    if not shared.any():
        return nan
    return round(mean_rate(*a.only(shared).known) - mean_rate(*b.only(shared).known), 14) + 0.0
