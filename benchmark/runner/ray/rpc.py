"""Messages between the driver and a worker. Those that wait together travel as one Ray call."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import count
from typing import Any

RpcMessage = tuple[Any, ...]
"""A kind, then its arguments."""


class Outbox:
    def __init__(self) -> None:
        self._messages: list[RpcMessage] = []
        self._has_messages = asyncio.Event()
        self._numbers = count()
        self._unanswered: dict[int, asyncio.Future[Any]] = {}

    def post(self, *message: object) -> None:
        self._messages.append(message)
        self._has_messages.set()

    async def ask(self, kind: str, *arguments: object) -> Any:
        number, answer = next(self._numbers), asyncio.get_running_loop().create_future()
        self._unanswered[number] = answer
        self.post(kind, number, *arguments)
        result = await answer
        if isinstance(result, BaseException):
            raise result
        return result

    def answered(self, number: int, result: object) -> None:
        if not (answer := self._unanswered.pop(number)).done():
            answer.set_result(result)

    def answer_all(self, result: object) -> None:
        for number in list(self._unanswered):
            self.answered(number, result)

    @property
    def unanswered(self) -> int:
        return len(self._unanswered)

    async def collect(self) -> list[RpcMessage]:
        await self._has_messages.wait()
        self._has_messages.clear()
        messages, self._messages = self._messages, []
        return messages

    async def answer(
        self, number: int, work: Callable[..., Awaitable[object]], *arguments: object
    ) -> None:
        """Do what the other side asked, and post how it ended."""
        try:
            result = await work(*arguments)
        except asyncio.CancelledError:
            raise
        except BaseException as ending:
            result = ending
        self.post("answer", number, result)
