"""Bounds on a mean that hold however and whenever the sampling stopped.

A gambler stakes a fixed share of their wealth on each score beating a claimed mean. If the claim
is true the game is fair, and by Ville's inequality the wealth ever reaches 1 / alpha with a chance
of at most alpha. The same goes for an average of gamblers, and since each one's stake is fixed,
the order of the scores does not matter.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Stakes are spread evenly over (0, 1), on a grid that is finest near 0, where large samples bet.
_GRID = (np.arange(32) + 0.5) / 32
_STAKES, _SHARES = _GRID**2, _GRID / _GRID.sum()


def log_growth(scores: Floats, mean: float | Floats, stakes: Floats) -> Floats:
    """What each score from 0 to 1 does to the log wealth at each stake, on a new last axis."""
    return np.log1p((scores / mean - 1)[..., None] * stakes)


def log_average(log_wealth: Floats, shares: Floats) -> Floats:
    """The log wealth of one who shared out their money among the gamblers on the last axis."""
    return np.asarray(np.logaddexp.reduce(log_wealth + np.log(shares), axis=-1))


class Bettor:
    """The evidence in some scores, each from 0 to 1, that their true mean is above a claim."""

    def __init__(self, scores: Floats) -> None:
        self._scores, self._counts = np.unique(scores, return_counts=True)

    def p_value(self, mean: float) -> float:
        log_wealth = self._counts @ log_growth(self._scores, mean, _STAKES)
        return float(np.exp(-max(float(log_average(log_wealth, _SHARES)), 0.0)))

    def lower_bound(self, alpha: float) -> float:
        return boundary(lambda mean: self.p_value(mean) <= alpha, 0.0, 1.0)


def confidence_sequence(scores: Floats, alpha: float) -> tuple[float, float]:
    """An interval that holds the mean at every sample size at once, but for a chance of alpha."""
    return Bettor(scores).lower_bound(alpha / 2), 1 - Bettor(1 - scores).lower_bound(alpha / 2)


def boundary(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """The last point from `inside` towards `outside` at which a condition holds, by bisection."""
    for _ in range(40):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside
