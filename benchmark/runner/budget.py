"""A spending cap. The most that a call could cost is set aside before it is made."""

import asyncio
from collections.abc import Iterator, Mapping
from math import isfinite

from benchmark.core.errors import InputError
from benchmark.core.signals import OverBudget
from benchmark.matrix.file import MatrixFile
from benchmark.matrix.validation import at
from benchmark.trial.journal import ModelSpec

HEADROOM = 1.5
"""A model that billed beyond its cap has this many times its dearest call set aside."""


class Budget:
    """What has been spent, and what is set aside for the calls in flight.

    Some servers bill reasoning beyond the output cap. So each model's first call goes alone, and a
    call that costs more than was set aside raises what is set aside for that model from then on.
    """

    def __init__(self, cap: float) -> None:
        self.cap, self.spent = cap, 0.0
        self.most_for_a_call, self._dearest_alias = 0.0, ""
        self.uncapped: dict[str, float] = {}  # by alias: what its calls are now assumed to cost
        self._set_aside, self._open_calls = 0.0, 0
        self._on_first_call: set[str] = set()
        self._billed_once: set[str] = set()
        self._settled = asyncio.Event()

    async def reserve(self, alias: str, most: float) -> float:
        """Wait until the call is affordable, and return what was set aside for it."""
        while True:
            most = max(most, self.uncapped.get(alias, 0.0))
            if most > self.most_for_a_call:
                self.most_for_a_call, self._dearest_alias = most, alias
            if self.spent + most > self.cap:
                raise OverBudget
            if self.spent + self._set_aside + most <= self.cap and alias not in self._on_first_call:
                break
            self._settled.clear()
            await self._settled.wait()
        if most and alias not in self._billed_once:
            self._on_first_call.add(alias)
        self._set_aside += most
        self._open_calls += 1
        return most

    def settle(self, alias: str, set_aside: float, actual: float) -> None:
        self._open_calls -= 1
        self._set_aside = self._set_aside - set_aside if self._open_calls else 0.0
        self.spent += actual
        self._on_first_call.discard(alias)
        if actual:
            self._billed_once.add(alias)
        if actual > set_aside:
            self.uncapped[alias] = max(self.uncapped.get(alias, 0.0), HEADROOM * actual)
        self._settled.set()

    def warnings(self, *, stopped: bool) -> Iterator[str]:
        """What to tell the user when the run has ended, or was `stopped` by this budget."""
        for alias in self.uncapped:
            yield f"{alias} billed more than its max_tokens allows, so no cap on it is firm"
        spent = f"{self.spent:,.4g} of {self.cap:,.4g} is spent"
        if self.spent > self.cap:
            yield f"the budget was passed: {spent}"
        elif stopped:
            call = f"one call to {self._dearest_alias} can cost up to {self.most_for_a_call:,.4g}"
            yield f"stopped within the budget: {spent}, and {call}. {self._advice()}"

    def _advice(self) -> str:
        lower = f"give {self._dearest_alias} a lower `max_tokens`, which runs its trials again"
        if self.most_for_a_call > self.cap:
            return f"This budget can never pay for that call. Raise it, or {lower}."
        if self.most_for_a_call > self.cap / 4:
            return f"The same command goes on. To use more of so small a budget, {lower}."
        return "The same command goes on."


def budget_for(
    file: MatrixFile, models: Mapping[str, ModelSpec], cap: float | None
) -> Budget | None:
    """The budget that a command was given, once every model that it may call has a price."""
    if cap is None:
        return None
    if not (isfinite(cap) and cap > 0):
        raise InputError("the budget must be a number above 0")
    for alias, model in models.items():
        if model.settings.price is None:
            with file.explaining(), at(*file.place_of(alias)):
                raise InputError(
                    "a budget needs a `price`; give {input: 0, output: 0} if it is free"
                )
    return Budget(cap)
