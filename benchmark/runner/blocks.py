"""Telling a content filter from an outage that looks like one, such as a suspended account.

A block counts as a reply only once a later call to the same model gets through. Usually another
trial's call shows that. When there is none, a harmless control message is sent.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

CONTROL = "control"
"""The journal scope of a control call. It is never stored, since it says how the model is now."""

POLL = 0.02
LONGEST_WAIT = 2.0
"""Seconds to wait for another trial's call while other models are still busy."""


class UnconfirmedBlocks:
    """The blocked calls of one model that are waiting to be confirmed."""

    def __init__(self, is_idle: Callable[[bool], bool]) -> None:
        """`is_idle(whole_run)` says whether this model, or the whole run, has no call under way."""
        self._is_idle = is_idle
        self._passed_at = 0.0  # when the latest call that got through was sent
        self._one_at_a_time = asyncio.Lock()  # so that one control call serves them all

    def passed(self, sent_at: float) -> None:
        self._passed_at = max(self._passed_at, sent_at)

    async def confirm(self, send_control: Callable[[], Awaitable[None]]) -> None:
        """Return once a later call has got through. `send_control` raises if none does."""
        blocked_at = time.perf_counter()
        async with self._one_at_a_time:
            while self._passed_at < blocked_at:
                await asyncio.sleep(POLL)
                is_recent = time.perf_counter() - blocked_at < LONGEST_WAIT
                if self._passed_at < blocked_at and self._is_idle(is_recent):
                    await send_control()
