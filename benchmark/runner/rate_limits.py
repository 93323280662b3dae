"""Limits: calls in flight, requests a minute and tokens a minute, as the server sees them."""

import asyncio
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from benchmark.core.errors import Fault
from benchmark.providers import ModelSettings
from benchmark.runner.adaptive_concurrency import AdaptiveConcurrency

MINUTE = 61.0
"""A second of slack, because requests reach a server less evenly than they leave."""


@dataclass(slots=True)
class Slot:
    limiter: "RateLimiter"
    tokens: int
    number: int
    granted: asyncio.Future[None]
    counted_since: float | None = None  # while its tokens count against the minute
    suspects: Sequence[AdaptiveConcurrency] = ()  # the limits to lower if the call gets a 429


class RateLimiter:
    """One model at one endpoint. The lowest limits among its aliases hold."""

    def __init__(
        self, aliases: Iterable[ModelSettings], concurrency: int, endpoint: AdaptiveConcurrency
    ) -> None:
        aliases = list(aliases)
        self._own, self._endpoint = (
            AdaptiveConcurrency(min(a.concurrency or concurrency for a in aliases)),
            endpoint,
        )
        self._gap = max((MINUTE / a.rpm for a in aliases if a.rpm), default=0.0)
        self._tpm = min((a.tpm for a in aliases if a.tpm), default=None)
        self.waiting: deque[Slot] = deque()
        self._not_before = 0.0
        self._minute: deque[Slot] = deque()
        self._minute_tokens = 0

    @property
    def in_flight(self) -> int:
        return self._own.in_flight

    def wait(self, now: float) -> float | None:
        """Seconds until the first waiting call may go, or None if another must end first."""
        while self.waiting and self.waiting[0].granted.done():
            self.waiting.popleft()
        if not self.waiting or self._own.is_full or self._endpoint.is_full:
            return None
        ready = max(self._not_before, self._endpoint.not_before)
        if self._tpm:
            self._expire_tokens(now)
            if self._minute and self._minute_tokens + self.waiting[0].tokens > self._tpm:
                ready = max(ready, (self._minute[0].counted_since or 0) + MINUTE)
        return max(ready - now, 0.0)

    def grant(self, now: float) -> None:
        slot = self.waiting.popleft()
        self._own.in_flight += 1
        self._endpoint.started(now)
        # A 429 does not say whether the limit is the model's or the whole endpoint's.
        both = self._own, self._endpoint
        slot.suspects = [window for window in both if window.is_binding] or both
        self._not_before = now + self._gap
        if self._tpm:
            slot.counted_since = now
            self._minute.append(slot)
            self._minute_tokens += slot.tokens
        slot.granted.set_result(None)

    def answered(self, slot: Slot, tokens: int | None) -> None:
        if tokens is not None and slot.counted_since is not None:
            self._minute_tokens += tokens - slot.tokens
            slot.tokens = tokens
        self._own.answered()
        self._endpoint.answered()

    def throttled(self, slot: Slot, wait: float) -> None:
        """A wait under a second delays only this call. A longer one pauses the whole model."""
        for window in slot.suspects if wait < 1 else [self._own]:
            window.refused()
        if wait >= 1:
            self._not_before = max(self._not_before, time.monotonic() + wait)

    def release(self) -> None:
        self._own.in_flight -= 1
        self._endpoint.in_flight -= 1

    def fail_waiting(self, fault: Fault) -> None:
        for slot in self.waiting:
            if not slot.granted.done():
                slot.granted.set_exception(Fault(fault.kind, fault.message))

    def _expire_tokens(self, now: float) -> None:
        while self._minute and (self._minute[0].counted_since or 0) + MINUTE <= now:
            slot = self._minute.popleft()
            self._minute_tokens -= slot.tokens
            slot.counted_since = None


class Slots:
    """The run's calls in flight. A free one goes to the model that has the fewest."""

    def __init__(self, limiters: Iterable[RateLimiter], concurrency: int) -> None:
        self._limiters, self._free = list(limiters), concurrency
        self._numbers = count()
        self._alarm: asyncio.TimerHandle | None = None

    async def take(self, limiter: RateLimiter, tokens: int) -> Slot:
        slot = Slot(
            limiter, tokens, next(self._numbers), asyncio.get_running_loop().create_future()
        )
        limiter.waiting.append(slot)
        self._hand_out()
        try:
            await slot.granted
        except asyncio.CancelledError:
            if not slot.granted.cancelled() and not slot.granted.exception():
                self.give_back(slot)
            raise
        return slot

    def give_back(self, slot: Slot) -> None:
        slot.limiter.release()
        self._free += 1
        self._hand_out()

    def _hand_out(self) -> None:
        while self._free:
            now = time.monotonic()
            waits = [
                (w, limiter) for limiter in self._limiters if (w := limiter.wait(now)) is not None
            ]
            if not waits:
                return
            wait, limiter = min(waits, key=lambda w: (w[0], w[1].in_flight, w[1].waiting[0].number))
            if wait:
                if self._alarm:
                    self._alarm.cancel()
                self._alarm = asyncio.get_running_loop().call_later(wait + 0.001, self._hand_out)
                return
            self._free -= 1
            limiter.grant(now)
