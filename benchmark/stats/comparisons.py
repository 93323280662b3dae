"""The difference between two success rates: paired by objective, or from counts alone."""

from collections.abc import Sequence
from math import hypot, nan, sqrt
from typing import NamedTuple

import numpy as np

from benchmark.core.errors import InputError
from benchmark.stats.betting import Bettor, Floats, confidence_sequence
from benchmark.stats.intervals import (
    ALPHA,
    Counts,
    as_tables,
    checked_alpha,
    critical_value,
    rate_from_counts,
)
from benchmark.stats.significance import sign_flip

Side = tuple[Counts, Counts]
"""Successes and decided trials, as `success_rate` takes them."""


class Comparison(NamedTuple):
    difference: float  # a - b
    low: float
    high: float
    p_value: float  # two-sided
    objectives: int  # the sample size
    variance: float  # of one objective's difference, for planning a larger run


class Rise(NamedTuple):
    difference: float  # new - old
    high: float  # a one-sided bound
    p_value: float  # one-sided, against "it has not risen"
    objectives: int
    shown: bool
    ruled_out: bool  # a rise past the margin


NOTHING_SHARED = Comparison(nan, nan, nan, nan, 0, nan)
_CAUTION = 0.7
"""The bound on a rise is approximate, so it aims lower: aimed at 5%, it missed up to 6.2%."""


def compare_paired(a: Side, b: Side, *, anytime: bool = False, alpha: float = ALPHA) -> Comparison:
    """Compare two sides on the cells that both decided. Their rows and columns must line up.

    The interval leaves out zero just when p is at most alpha. With `anytime`, both hold even if
    the results decided when sampling stopped.
    """
    pairs = _Pairs(a, b)
    if not pairs.objectives:
        return NOTHING_SHARED
    if anytime:
        scores = pairs.scores()
        low, high = (2 * end - 1 for end in confidence_sequence(scores, checked_alpha(alpha)))
        low, high = min(low, pairs.difference), max(high, pairs.difference)
        p_value = min(1.0, 2 * min(Bettor(side).p_value(0.5) for side in (scores, 1 - scores)))
    else:
        p_value = min(1.0, 2 * min(sign_flip(pairs.terms)))
        low, high = _agreeing(pairs.difference, pairs.interval(alpha), p_value, alpha)
    return Comparison(pairs.difference, low, high, p_value, pairs.objectives, pairs.variance)


def check_rise(
    new: Side, old: Side, *, margin: float, anytime: bool = False, alpha: float = ALPHA
) -> Rise:
    """Two one-sided questions, each at alpha: has the rate risen, and could it be by `margin`?"""
    if not 0 < alpha < 0.5:
        raise InputError(f"alpha is {alpha}; give a chance between 0 and 0.5, such as 0.05")
    checked_margin(margin)
    pairs = _Pairs(new, old)
    if not pairs.objectives:
        return Rise(nan, nan, nan, 0, shown=False, ruled_out=False)
    if anytime:
        p_value = Bettor(pairs.scores()).p_value(0.5)
        high = 1 - 2 * Bettor(1 - pairs.scores()).lower_bound(alpha)
    else:
        p_value, high = sign_flip(pairs.terms)[1], pairs.interval(2 * alpha * _CAUTION)[1]
    # Even a sample with no change may have missed this share of objectives that now succeed.
    unseen = 1 - alpha ** (1 / pairs.objectives)
    high = max(high, pairs.difference + unseen * (1 - pairs.difference))
    return Rise(pairs.difference, high, p_value, pairs.objectives, p_value <= alpha, high < margin)


def compare_unpaired(
    a: Side, b: Side, *, objectives: tuple[int, int] | None = None, alpha: float = ALPHA
) -> Comparison:
    """Fisher's test and Newcombe's interval, from one count per stratum or a single count.

    Where the trials share objectives, give each side's number of those as its sample size.
    """
    from scipy.stats import fisher_exact  # slow to import, and only imported counts need it

    sides = _on_shared([(np.reshape(s, (1, -1)), np.reshape(n, (1, -1))) for s, n in (a, b)])
    if not sides[0][1].size:
        return NOTHING_SHARED
    limits = objectives or (None, None)
    first, n_a = rate_from_counts(*sides[0], objectives=limits[0], alpha=alpha)
    second, n_b = rate_from_counts(*sides[1], objectives=limits[1], alpha=alpha)
    difference = first.rate - second.rate
    wins_a, wins_b = round(first.rate * n_a), round(second.rate * n_b)
    table = np.array([[wins_a, n_a - wins_a], [wins_b, n_b - wins_b]])
    return Comparison(
        difference,
        low=difference - hypot(first.rate - first.low, second.high - second.rate),
        high=difference + hypot(first.high - first.rate, second.rate - second.low),
        p_value=float(fisher_exact(table).pvalue),
        objectives=min(n_a, n_b),
        variance=first.rate * (1 - first.rate) + second.rate * (1 - second.rate),
    )


def _on_shared(sides: Sequence[Side]) -> list[tuple[Floats, Floats]]:
    """The sides on the cells in which all have trials. Empty rows and columns are dropped."""
    tables = [as_tables(*side) for side in sides]
    if len({decided.shape for _, decided in tables}) != 1:
        raise InputError("give each side the same objectives and strata, in the same order")
    shared = np.logical_and.reduce([decided > 0 for _, decided in tables])
    if shared.size and shared.all():
        return tables
    rows, columns = shared.any(axis=1), shared.any(axis=0)
    return [((s * shared)[rows][:, columns], (n * shared)[rows][:, columns]) for s, n in tables]


def checked_margin(margin: float) -> float:
    if not 0 <= margin < 1:
        raise InputError(f"the margin is {margin}; give a share below 1, such as 0.05 for 5 points")
    return margin


class _Pairs:
    """Two sides' differences, with strata weighed equally and objectives equally in each."""

    def __init__(self, a: Side, b: Side) -> None:
        (wins_a, trials_a), (wins_b, trials_b) = _on_shared([a, b])
        self.objectives, strata = trials_a.shape
        self._shared = trials_a > 0
        per_a, per_b = (self._shared / np.where(self._shared, n, 1) for n in (trials_a, trials_b))
        self._cells = wins_a * per_a - wins_b * per_b
        weights = 1 / (self._shared.sum(axis=0) * strata)
        self.terms = self._cells @ weights
        self.difference = float(np.clip(self.terms.sum(), -1, 1).round(14)) + 0.0
        self._weights = self._shared @ weights
        self._per_trial = float(((per_a + per_b) @ weights**2).sum() / 2)  # 1 / trials, in effect
        self._squares = float(np.square(self.terms - self.difference * self._weights).sum())
        self.variance = self._squares * self.objectives

    def scores(self) -> Floats:
        """Each objective's difference, scaled to 0..1. Rows that lack a stratum would bias it."""
        return np.asarray((1 + self._cells[self._shared.all(axis=1)].mean(axis=1)) / 2)

    def interval(self, alpha: float) -> tuple[float, float]:
        """Bonett and Price's adjusted Wald interval, which adds an objective at 1 and one at -1.

        A mean of many trials is seldom so extreme, so the two weigh less, down to a fifth each,
        unless the sample shows no variation to go by.
        """
        n = float(1 / np.square(self._weights).sum())
        added = 2 * (0.2 + 0.8 * n * self._per_trial if self._squares > 1e-20 else 1)
        centre = self.difference * n / (n + added)
        squares = self._squares * n * n + added * (1 + centre * self.difference)
        half = critical_value(alpha) * sqrt(squares) / (n + added)
        low, high = min(centre - half, self.difference), max(centre + half, self.difference)
        return max(low, -1.0), min(high, 1.0)


def _agreeing(
    difference: float, interval: tuple[float, float], p_value: float, alpha: float
) -> tuple[float, float]:
    """Where interval and exact test differ on zero, take the end near zero from the test."""
    low, high = interval
    if (low <= 0 <= high) == (p_value > alpha):
        return interval
    reach = critical_value(alpha) / critical_value(float(np.clip(p_value, 1e-300, 0.5)))
    end = float(np.clip(difference * (1 - reach), -1, 1))
    return (end, high) if difference > 0 else (low, end)
