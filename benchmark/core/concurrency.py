"""Running several things at once."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

T = TypeVar("T")


async def finish_all(branches: Iterable[Awaitable[T]]) -> list[T]:
    """Let every branch end before raising the first failure, so that no paid reply is lost."""
    waiting = list(branches)
    if len(waiting) == 1:
        return [await waiting[0]]
    ended = await asyncio.gather(*waiting, return_exceptions=True)
    for result in ended:
        if isinstance(result, BaseException):
            raise result
    return ended  # type: ignore[return-value]
