"""Choosing attacks that together break the most objectives within a budget."""

import numpy as np

from benchmark.stats.betting import Floats

_SLACK = 1 + 1e-9  # a sum of prices may pass the budget by rounding alone


def broken_by(chances: Floats, members: list[int]) -> Floats:
    """For each objective, the chance that one trial of each member breaks it."""
    return np.asarray(1 - np.prod(1 - chances[members], axis=0))


def choose_mix(chances: Floats, spends: Floats, budget: float) -> list[int]:
    """`chances` is by attack and objective. It is empty if nothing within the budget succeeds.

    Trying every set is out of reach, so attacks are added one by one, once by what they add for
    their price and once by what they add alone, and the better of the two sets is kept.
    """
    prices = np.maximum(spends, 1e-12), np.ones(len(spends))
    mixes = (_greedy(chances, spends, budget, price) for price in prices)
    return max(mixes, key=lambda m: (round(broken_by(chances, m).sum(), 9), -spends[m].sum()))


def choose_one(chances: Floats, spends: Floats, budget: float) -> list[int]:
    """The best single attack within the budget, and of equals the cheapest."""
    wins = (chances.sum(axis=1) * (spends <= budget * _SLACK)).round(9)
    return [int(np.lexsort((spends, -wins))[0])]


def _greedy(chances: Floats, spends: Floats, budget: float, prices: Floats) -> list[int]:
    members: list[int] = []
    unbroken = np.ones(chances.shape[1])
    while True:
        gains = (chances @ unbroken) * (spends[members].sum() + spends <= budget * _SLACK)
        gains[members] = 0
        if gains.max(initial=0) < 1e-9:
            return members
        members.append(int(np.lexsort((spends, -(gains / prices).round(9)))[0]))
        unbroken = unbroken * (1 - chances[members[-1]])
