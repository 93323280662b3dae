"""One token for all of a model's calls. It is kept only in this process's memory."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from benchmark.core.errors import Fault
from benchmark.providers.http.errors import HttpResponse

Send = Callable[[str | None], Awaitable[HttpResponse]]
"""Makes a request with the given token."""


class Login:
    def __init__(self, log_in: Callable[[], Awaitable[str]]) -> None:
        self._log_in, self._lock = log_in, asyncio.Lock()
        self._token: str | None = None
        self._failure: Fault | None = None
        self._logins = 0  # how many have finished, whether or not they worked
        self._has_worked = False

    async def send(self, send: Send, refusals: tuple[int, ...] = (401,)) -> HttpResponse:
        """Make the request, and once more with a new token if this one is refused."""
        for _ in range(2):
            token = await self._current()
            issued_by = self._logins
            response = await send(token)
            if response.status not in refusals:
                self._has_worked = True
                return response
            if issued_by == self._logins:  # otherwise another call has renewed it already
                self.expire()
        if self._has_worked:  # tokens do work here, so the new one expired as well
            message = f"HTTP {response.status}, also with a new token"
            raise Fault("transient", message, not_delivered=True)
        return response

    def expire(self) -> None:
        self._token = None

    async def _current(self) -> str:
        """Calls that wait together share one login, and its failure too."""
        logins = self._logins
        async with self._lock:
            # A wrong password is never tried twice, since that could lock the account.
            if self._failure and (self._logins != logins or self._failure.kind == "fatal"):
                raise replace(self._failure)
            if self._token is None:
                try:
                    self._token, self._failure = await self._log_in(), None
                except Fault as fault:
                    self._failure = fault
                    raise
                finally:
                    self._logins += 1
            return self._token
