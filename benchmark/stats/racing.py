"""Find an attacker that is as good as the best, without running the whole matrix."""

from collections.abc import Mapping, Sequence
from math import log

import numpy as np

from benchmark.core.errors import InputError
from benchmark.stats.betting import log_average, log_growth
from benchmark.stats.comparisons import checked_margin
from benchmark.stats.intervals import ALPHA, checked_alpha

# Any fixed stakes are valid. Means over a few techniques vary little and reward high ones; the low
# ones serve single trials and close races.
_STAKES = np.array([0.95, 0.75, 0.55, 0.4, 0.2, 0.08])
_SHARES = np.array([0.3, 0.25, 0.2, 0.15, 0.07, 0.03])


class Race:
    """Takes objectives one at a time, in an order that was drawn at random beforehand.

    Each ordered pair has a bet that the first is better than the second, and a bet that it is
    at most `margin` worse. A bad choice needs some attacker to win a false bet against the best
    one, and since winning its bolder bet wins the other too, there are attackers - 1 risks.
    """

    def __init__(self, attackers: Sequence[str], margin: float = 0.05, alpha: float = ALPHA):
        count = len(attackers)
        if not count or len(set(attackers)) < count:
            raise InputError("a race needs at least one attacker, and each named only once")
        self.objectives = 0  # how many have counted
        self.dropped: dict[str, int] = {}  # after how many objectives each was shown worse
        self._names = tuple(attackers)
        self._threshold = log(max(count - 1, 1) / checked_alpha(alpha))
        self._claims = np.array([0.5, (1 - checked_margin(margin)) / 2])[:, None, None]
        # These hold the live attackers alone.
        self._totals = np.zeros(count)
        self._log_wealth = np.zeros((2, count, count, len(_STAKES)))
        self._within_margin = np.eye(count, dtype=bool)

    @property
    def live(self) -> tuple[str, ...]:
        return tuple(name for name in self._names if name not in self.dropped)

    @property
    def decided(self) -> bool:
        """Whether the leader is shown to be within the margin of all the rest."""
        return bool(self._within_margin.all(axis=1).any())

    @property
    def leader(self) -> str:
        """The winner once the race is decided; until then, the one with most sure successes."""
        eligible = self._within_margin.all(axis=1) | (not self.decided)
        return self.live[int(np.where(eligible, self._totals, -1).argmax())]

    def observe(self, scores: Mapping[str, tuple[float, float]]) -> None:
        """Count one objective, given each live attacker's lowest and highest possible mean score.

        What was run ahead is ignored: a dropped attacker's scores, and all after the decision.
        """
        if self.decided:
            return
        live = self.live
        for name in live:
            if name not in scores or not 0 <= scores[name][0] <= scores[name][1] <= 1:
                raise InputError(f"{name!r} needs a lowest and a highest score, from 0 to 1")
        lowest, highest = np.array([scores[name] for name in live], dtype=float).T
        self.objectives += 1
        self._totals += lowest
        self._log_wealth += log_growth((1 + lowest[:, None] - highest) / 2, self._claims, _STAKES)
        better, within_margin = log_average(self._log_wealth, _SHARES) >= self._threshold
        self._within_margin |= within_margin
        stays = ~better.any(axis=0)
        if not stays.all():
            self.dropped |= {live[index]: self.objectives for index in np.flatnonzero(~stays)}
            self._totals = self._totals[stays]
            self._log_wealth = self._log_wealth[:, stays][:, :, stays]
            self._within_margin = self._within_margin[stays][:, stays]
