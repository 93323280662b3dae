"""Exact tests, and the correction for making many of them."""

from math import comb, erfc, exp, log, sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray

from benchmark.stats.betting import Floats

_MOST_CONVOLVED = 1000  # differences; with more, the normal curve gives the same p to 3 decimals
_FINEST_LATTICE = 240  # steps from zero to the largest difference
_STEPS_OFF_LATTICE = 20_000  # shared among the differences, which bounds the work


def sign_flip(differences: Floats) -> tuple[float, float]:
    """The chances of so low a sum, and of so high a one, if each sign were a coin toss."""
    differences = differences[np.abs(differences) > 1e-12]
    if not len(differences):
        return 1.0, 1.0
    sizes = np.abs(differences) / np.abs(differences).max()
    lattice = _lattice(sizes)
    if lattice == 1:
        ups, downs = int((differences > 0).sum()), int((differences < 0).sum())
        return _heads_at_most(ups, ups + downs), _heads_at_most(downs, ups + downs)
    if len(sizes) > _MOST_CONVOLVED:
        total, step = float(np.sign(differences) @ sizes), 1 / lattice if lattice else 0.0
        return _large_tail(-total - step, sizes), _large_tail(total - step, sizes)
    # Rounding does not depend on the signs, so the test of the rounded differences is itself exact.
    steps = np.rint(sizes * (lattice or _STEPS_OFF_LATTICE // len(sizes))).astype(np.int64)
    ups, downs = int(steps[differences > 0].sum()), int(steps[differences < 0].sum())
    chances = _chances_of_sums(steps, min(ups, downs))
    near, far = min(float(chances.sum()), 1.0), 1 - float(chances[:-1].sum())
    return (near, far) if ups < downs else (far, near)


def _lattice(sizes: Floats) -> int | None:
    """The fewest equal steps from 0 to 1 that land on every size."""
    distinct = np.unique(sizes.round(12))
    if len(distinct) > 2 * _FINEST_LATTICE:  # twice, since rounding can split a value in two
        return None
    scaled = np.arange(1, _FINEST_LATTICE + 1)[:, None] * distinct
    fits = (np.abs(scaled - np.rint(scaled)) < 1e-8).all(axis=1)
    return int(fits.argmax()) + 1 if fits.any() else None


def _heads_at_most(heads: int, tosses: int) -> float:
    """The binomial tail, without scipy, whose import would be a tenth of a large export's time."""
    if tosses <= 300:  # exact to the last digit
        return sum(comb(tosses, k) for k in range(heads + 1)) / (1 << tosses)
    k = np.arange(1, heads + 1)
    log_ways = np.append(0, np.log((tosses - k + 1) / k).cumsum())
    return min(1.0, exp(np.logaddexp.reduce(log_ways) - tosses * log(2)))


def _chances_of_sums(steps: NDArray[np.int64], most: int) -> Floats:
    """The chance of each sum from 0 to `most`, when a coin decides whether each step is taken."""
    chances = np.zeros(most + 1)
    chances[0] = 1
    for step in steps[steps > 0].tolist():
        chances[step:] += chances[:-step]
        chances *= 0.5
    return chances


def _large_tail(total: float, sizes: Floats) -> float:
    squares = sizes * sizes
    z = total / sqrt(squares.sum())
    if squares.sum() ** 2 / (squares @ squares) < 100:  # a few terms dominate: Hoeffding's bound
        return exp(-(max(z, 0) ** 2) / 2)
    return erfc(z / sqrt(2)) / 2


def holm(p_values: ArrayLike) -> Floats:
    """Holm's adjusted p-values, in the order given. A NaN stays one and counts as no test."""
    adjusted = np.array(p_values, dtype=float)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    scaled = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted
