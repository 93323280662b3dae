"""A paired test for a trend, as a comparison of the later steps with the earlier ones.

Each step weighs its distance from the middle, so the difference is in proportion to the slope of
a line through an objective's rates. With no trend, reversing the steps is as likely as not, which
is all that the sign-flip test needs.
"""

from collections.abc import Sequence

import numpy as np

from benchmark.stats.intervals import Counts
from benchmark.stats.undecided import Trials


def late_and_early(steps: Sequence[Trials]) -> tuple[Trials, Trials]:
    """The two sides to compare. Give every step on the same objectives."""
    weights, stacks = _weights(len(steps)), [np.stack(part) for part in zip(*steps, strict=True)]
    late, early = (
        Trials(*(np.tensordot(np.maximum(sign * weights, 0), stack, 1) for stack in stacks))
        for sign in (1, -1)
    )
    return late, early


def line_factor(steps: int) -> float:
    """Turns the sides' difference into the line's change from the first step to the last."""
    weights = _weights(steps)
    return float(weights[weights > 0].sum() * (steps - 1) / (weights @ np.arange(steps)))


def _weights(steps: int) -> Counts:
    distances = 2 * np.arange(steps) - (steps - 1)
    return np.asarray(distances // np.gcd.reduce(distances))
