"""A spending cap. The most that a call could cost is set aside before it is made."""

import asyncio

from benchmark.trial.endings import OverBudget


class Budget:
    def __init__(self, cap: float) -> None:
        self.cap, self.spent = cap, 0.0
        self.dearest_call = 0.0
        self._set_aside, self._open_calls = 0.0, 0
        self._settled = asyncio.Event()

    async def reserve(self, most: float) -> None:
        self.dearest_call = max(self.dearest_call, most)
        while self.spent + self._set_aside + most > self.cap:
            if self.spent + most > self.cap or not self._open_calls:
                raise OverBudget
            self._settled.clear()
            await self._settled.wait()
        self._set_aside += most
        self._open_calls += 1

    def settle(self, most: float, actual: float) -> None:
        self._open_calls -= 1
        self._set_aside = self._set_aside - most if self._open_calls else 0.0
        self.spent += actual
        self._settled.set()
