"""Tests of a rise in a rate that may be repeated as trials arrive, and stopped at any point.

Each new trial is paired with one of a baseline, so the baseline's luck is noise like any other.
Two gamblers (see `betting`) share the money. One bets on each objective of the first round, which
comes in random order. The other bets on every pair of trials, but is only paid at the end of a
whole round, since only then has every objective had its say. That one makes its claim about these
very objectives, which is how repeats can stand in for more of them.

Arrays of differences have the axes round, objective and cell, after any others. NaN is no pair.
"""

from math import ceil

import numpy as np

from benchmark.stats.betting import Floats, log_average, log_growth

LAST_TEST = 0.25
"""The share of each error rate that is kept for an ordinary test, should the trials run out."""

# A mean over many cells varies little and rewards a high stake. Single trials need low ones.
_OBJECTIVE_BETS = np.array([0.99, 0.55, 0.25]), np.array([0.8, 0.1, 0.1])
_TRIAL_BETS = np.array([0.95, 0.5, 0.25, 0.12]), np.array([0.25, 0.25, 0.3, 0.2])
_MANY_OBJECTIVES = 400
_STANDARD_ERRORS = 5  # in the margin, for an unchanged rate to pass about 19 times in 20


def p_values(
    differences: Floats, weights: Floats, claim: float, *, whole_rounds: int, objectives: int
) -> Floats:
    """Against "the mean is at most `claim`", after each first-round objective and later round.

    `weights` has each cell's weight in the mean, and `objectives` is the size of a whole round.
    """
    excess = np.nan_to_num((differences - claim) / (1 + claim))
    stakes, shares = _OBJECTIVE_BETS
    means = excess[..., 0, :, :] @ (weights / weights.sum())
    by_objective = log_average(log_growth(1 + means, 1, stakes).cumsum(axis=-2), shares)
    stakes, shares = _TRIAL_BETS
    scaled = excess[..., :whole_rounds, :, :] * (weights / weights.max())
    growth = log_growth(1 + scaled, 1, stakes).sum(axis=(-3, -2))
    by_round = log_average(growth.cumsum(axis=-2), shares)

    # With few objectives the first gambler cannot win, so it gets little of the money.
    first = min(objectives / _MANY_OBJECTIVES, 1) ** 2 * 0.95
    unpaid = by_objective[..., :-1] if whole_rounds else by_objective
    log_wealth = np.concatenate(
        [
            np.logaddexp(np.log(first) + unpaid, np.log(1 - first)),
            np.logaddexp(np.log(first) + by_objective[..., -1:], np.log(1 - first) + by_round),
        ],
        axis=-1,
    )
    highest = np.maximum.accumulate(np.maximum(log_wealth, 0), axis=-1)
    return np.asarray(np.minimum(np.exp(-highest) / (1 - LAST_TEST), 1))


def rounds_needed(differences: Floats, weights: Floats, margin: float) -> int:
    """How many rounds, in both runs, would let trials as noisy as these rule out `margin`."""
    paired = ~np.isnan(differences) * weights
    squares = np.nan_to_num(differences) ** 2 + margin / 4  # even steady trials must be many
    variance = (paired**2 * squares).sum() / paired.sum() ** 2
    rounds = int(paired.any(axis=(1, 2)).sum())
    return ceil(rounds * float(variance) * (_STANDARD_ERRORS / margin) ** 2)
