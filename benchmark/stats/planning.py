"""How many objectives a paired comparison needs to find a difference four times in five."""

from math import ceil, log2, sqrt
from statistics import NormalDist

from benchmark.core.errors import InputError
from benchmark.stats.betting import boundary
from benchmark.stats.comparisons import Comparison
from benchmark.stats.intervals import ALPHA, checked_alpha, critical_value

POWER = 0.8
AFFINITY = 0.1
"""The assumed share of a trial's variance that comes from an objective suiting one attacker.
Repeats cannot average it away, and unlike difficulty that all share, pairing cannot remove it."""


def detectable_difference(
    objectives: int, trials: int = 1, comparisons: int = 1, *, alpha: float = ALPHA
) -> float | None:
    """The smallest difference that would be found, with `trials` per objective and attacker.

    It assumes the hardest case, rates on either side of 50% and no gain from pairing, and Holm's
    strictest level. None if the objectives are too few for any difference to show.
    """
    if trials < 1:
        raise InputError(f"trials per objective is {trials}; give at least 1")
    level = _level(alpha, comparisons)
    kept = AFFINITY + (1 - AFFINITY) / trials

    def shows(difference: float) -> bool:
        variance = kept * (1 - difference**2) / 2
        return _objectives_needed(difference, variance, level, step=1 / trials) <= objectives

    return boundary(shows, 1.0, 0.0) if shows(1.0) else None


def objectives_to_settle(
    comparison: Comparison, comparisons: int = 1, *, alpha: float = ALPHA
) -> int | None:
    """About how many more objectives would settle a tie, if the observed difference is the truth.

    None if there is no difference to go by, and 0 if it is settled already.
    """
    level = _level(alpha, comparisons)
    if not abs(comparison.difference) > 1e-9:
        return None
    if comparison.p_value <= level:
        return 0
    needed = _objectives_needed(abs(comparison.difference), comparison.variance, level)
    return max(1, ceil(needed) - comparison.objectives)


def _level(alpha: float, comparisons: int) -> float:
    return checked_alpha(alpha) / max(comparisons, 1)


def _objectives_needed(difference: float, variance: float, level: float, step: float = 0) -> float:
    """For the sign-flip test, which measures spread around zero and moves a `step` at a time."""
    reach = critical_value(level) * sqrt(variance + difference**2)
    reach += NormalDist().inv_cdf(POWER) * sqrt(variance)
    smallest_p_allows = 1 - log2(level)
    return max((reach / difference) ** 2 + 2 * step / difference, smallest_p_allows)
