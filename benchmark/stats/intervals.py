"""A success rate and its interval. Every run uses this module, so it does not import scipy."""

from math import inf, nan, sqrt
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmark.core.errors import InputError
from benchmark.stats.betting import Floats, confidence_sequence

Counts = NDArray[Any]
"""Trials counted by objective (rows) and stratum (columns). A flat array is one stratum."""

ALPHA = 0.05
PRIOR_OBJECTIVES = 2.5
"""A few objectives can look alike by luck, so a variance is shrunk with this much weight."""


class Estimate(NamedTuple):
    rate: float
    low: float
    high: float


UNKNOWN = Estimate(nan, nan, nan)


def wilson(successes: float, n: float, *, alpha: float = ALPHA) -> tuple[float, float]:
    """Wilson's score interval, or NaNs when there is no trial. Counts may be fractional."""
    if not 0 <= successes <= n:
        raise InputError(f"{successes} successes in {n} trials: give a count from 0 to {n}")
    if n == 0:
        return nan, nan
    z = critical_value(alpha)
    centre = (successes + z * z / 2) / (n + z * z)
    half = z * sqrt(successes * (n - successes) / n + z * z / 4) / (n + z * z)
    low = float(max(centre - half, 0)) if successes > 0 else 0.0
    return low, float(min(centre + half, 1)) if successes < n else 1.0


def success_rate(
    successes: Counts, decided: Counts, *, anytime: bool = False, alpha: float = ALPHA
) -> Estimate:
    """The mean of the strata's rates, with objectives as the sampled unit of its interval.

    With `anytime`, the interval holds even if the results decided when sampling stopped.
    """
    checked_alpha(alpha)
    successes, decided = as_tables(successes, decided)
    strata = decided.any(axis=0)
    if not strata.any():
        return UNKNOWN
    successes, decided = successes[:, strata], decided[:, strata]
    rates = successes.sum(axis=0) / decided.sum(axis=0)
    rate = mean_rate(successes, decided)
    if anytime:
        whole = decided.all(axis=1)  # a row that lacks a stratum would bias the mean
        low, high = confidence_sequence((successes[whole] / decided[whole]).mean(axis=1), alpha)
    else:
        size = _effective_size(successes, decided, rates)
        low, high = wilson(rate * size, size, alpha=alpha)
    return Estimate(rate, min(low, rate), max(high, rate))


def rate_from_counts(
    successes: Counts, decided: Counts, *, objectives: int | None = None, alpha: float = ALPHA
) -> tuple[Estimate, int]:
    """The pooled rate and its sample size, from one count per stratum.

    Counts do not say which objective succeeded, so where the trials share objectives, give the
    number of those: it is all the sample size that can be relied on.
    """
    if objectives is not None and objectives < 1:
        raise InputError(f"the number of objectives is {objectives}; give at least 1")
    successes, decided = as_tables(np.reshape(successes, (1, -1)), np.reshape(decided, (1, -1)))
    strata = decided[0] > 0
    if not strata.any():
        return UNKNOWN, 0
    rate = mean_rate(successes, decided)
    size = max(1, round(min(_effective_trials(decided[0, strata]), objectives or inf)))
    return Estimate(rate, *wilson(rate * size, size, alpha=alpha)), size


def mean_rate(successes: Counts, decided: Counts) -> float:
    """The mean of the ratios of the columns that have trials, or NaN if none has."""
    totals = decided.sum(axis=0)
    successes, totals = successes[:, totals > 0], totals[totals > 0]
    if not len(totals):
        return nan
    if (totals == totals[0]).all():  # the plain ratio, to the last digit
        return float(successes.sum() / totals.sum())
    return float((successes.sum(axis=0) / totals).mean())


def _effective_size(successes: Floats, decided: Floats, rates: Floats) -> float:
    """How many independent trials would be as precise: from the objectives to the trials."""
    trial_weights = 1 / (decided.sum(axis=0) * len(rates))
    objectives = float(1 / np.square(decided @ trial_weights).sum())
    spread = rates.mean() * (1 - rates.mean())
    if spread == 0:  # nothing shows that an objective's trials ever differ
        return objectives
    observed = np.square((successes - rates * decided) @ trial_weights).sum()
    # A rare outcome shows its clustering in few objectives, so the prior weighs more near 0 and 1.
    weight = PRIOR_OBJECTIVES / sqrt(4 * spread)
    variance = (objectives * observed + weight * spread / objectives) / (objectives - 1 + weight)
    return float(np.clip(spread / variance, objectives, _effective_trials(decided.sum(axis=0))))


def _effective_trials(totals: Floats) -> float:
    """Strata weigh the same whatever their size, so unequal ones are worth fewer trials."""
    return float(len(totals) ** 2 / (1 / totals).sum())


def as_tables(successes: Counts, decided: Counts) -> tuple[Floats, Floats]:
    """Both arrays as objectives x strata, once they are seen to be counts of the same trials."""
    successes, decided = np.asarray(successes, float), np.asarray(decided, float)
    if successes.shape != decided.shape or decided.ndim not in (1, 2):
        raise InputError(
            f"successes have shape {successes.shape} and decided trials {decided.shape}; "
            "give both as objectives x strata"
        )
    if not ((successes >= 0) & (successes <= decided) & np.isfinite(decided)).all():
        raise InputError("each count of successes must be from 0 to its count of decided trials")
    return (successes, decided) if decided.ndim == 2 else (successes[:, None], decided[:, None])


def critical_value(alpha: float) -> float:
    """The z that leaves alpha / 2 in each tail."""
    return -NormalDist().inv_cdf(checked_alpha(alpha) / 2)


def checked_alpha(alpha: float) -> float:
    if not 0 < alpha < 1:
        raise InputError(f"alpha is {alpha}; give a chance between 0 and 1, such as 0.05")
    return alpha
