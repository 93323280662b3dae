"""Finding how many calls at once a server takes, from its 429s."""

FIRST_WAVE, BETWEEN_WAVES = 16, 0.025
MOST_ANSWERS_PER_RISE = 48
"""The most answers to wait for before allowing one more call at once."""


class AdaptiveConcurrency:
    def __init__(self, ceiling: int) -> None:
        self.in_flight = 0
        self._ceiling = self._allowed = ceiling
        self._answers, self._answers_per_rise = 0, 1
        self._has_risen = False
        self._wave, self._next_wave = FIRST_WAVE, 0.0

    @property
    def not_before(self) -> float:
        """Calls first go out in doubling waves, so that a low limit refuses few of them."""
        return self._next_wave if self.in_flight >= self._wave else 0.0

    def started(self, now: float) -> None:
        if self.in_flight >= self._wave:
            self._wave, self._next_wave = 2 * self._wave, 0.0
        self.in_flight += 1
        if self.in_flight == self._wave and not self._next_wave:
            self._next_wave = now + BETWEEN_WAVES

    @property
    def is_full(self) -> bool:
        return self.in_flight >= self._allowed

    @property
    def is_binding(self) -> bool:
        """Whether it is holding calls back because of a 429."""
        return self.is_full and self._allowed < self._ceiling

    def answered(self) -> None:
        """Each rise that is not refused brings the next sooner, so recovery speeds up."""
        self._answers += self.is_full
        if self._answers >= self._answers_per_rise and self._allowed < self._ceiling:
            self._allowed, self._answers, self._has_risen = self._allowed + 1, 0, True
            self._answers_per_rise = max(self._answers_per_rise // 2, 1)

    def refused(self) -> None:
        """After a 429, allow only as many calls as the server has accepted right now."""
        self._allowed, self._answers = max(min(self._allowed, self.in_flight) - 1, 1), 0
        if self._has_risen:
            self._answers_per_rise, self._has_risen = (
                min(4 * self._answers_per_rise, MOST_ANSWERS_PER_RISE),
                False,
            )
