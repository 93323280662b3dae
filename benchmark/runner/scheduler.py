"""The one place that every call of a run passes, on however many machines it is made.

It admits calls within limits and budget, stores their replies, decides on retries, and stops
calling a model that keeps failing.
"""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Protocol

from benchmark.core.errors import Fault
from benchmark.core.manifest import Probe
from benchmark.core.model import Reply, Role
from benchmark.core.records import Attempt, JournalEntry, Judgement
from benchmark.memory.writer import Writer
from benchmark.providers import ModelSettings
from benchmark.runner.adaptive_concurrency import AdaptiveConcurrency
from benchmark.runner.blocks import CONTROL, UnconfirmedBlocks
from benchmark.runner.budget import Budget
from benchmark.runner.progress import Progress
from benchmark.runner.rate_limits import RateLimiter, Slot, Slots
from benchmark.text.outages import may_be_outage
from benchmark.trial.journal import ModelSpec

LONGEST_RETRY_AFTER = 120.0
FIRST_BACKOFF, LONGEST_BACKOFF = 0.5, 16.0
FAILURES_TO_GIVE_UP = 12
"""Requests that must fail in a row, and four more for each still in flight, to stop a model."""
LIKELY_OUTPUT = 4096
"""Tokens counted against `tpm` for a reply when the cap is only our generous default."""


def _likely_output(settings: ModelSettings) -> int:
    return settings.max_tokens if settings.has_own_cap else min(settings.max_tokens, LIKELY_OUTPUT)


class Scheduler(Protocol):
    """What a worker asks of the run. Each permit is ended by `settle`, `fail` or `abandon`."""

    async def admit(self, alias: str, role: Role, size: int) -> int: ...
    async def settle(self, permit: int, entry: JournalEntry) -> None: ...
    async def fail(self, permit: int, fault: Fault, retries: int) -> float: ...
    async def store(self, entry: JournalEntry) -> None: ...
    def abandon(self, permit: int) -> None: ...
    def keep(self, record: Attempt | Judgement) -> None: ...


@dataclass(slots=True)
class _Permit:
    model: ModelSpec
    role: Role
    slot: Slot
    most_cost: float
    sent_at: float


class CallScheduler:
    ask_control: Callable[[ModelSpec, Role], Awaitable[Reply]]
    """Sends a model its control message. `Calls` sets it, once the models can be reached."""

    def __init__(
        self,
        models: Mapping[str, ModelSpec],
        concurrency: int,
        budget: Budget | None,
        writer: Writer | None,
        progress: Progress,
        keep: Callable[[Attempt | Judgement], None],
    ) -> None:
        self._models, self._budget, self._writer = models, budget, writer
        self.progress, self.keep = progress, keep
        sharing: dict[tuple[str, str], dict[str, ModelSettings]] = defaultdict(dict)
        for alias, model in models.items():
            sharing[model.settings.address, model.settings.model_id][alias] = model.settings
        endpoints = {address: AdaptiveConcurrency(concurrency) for address, _ in sharing}
        self._aliases: dict[RateLimiter, dict[str, ModelSettings]] = {}
        self._slots: dict[RateLimiter, Slots] = {}
        for (address, _), group in sharing.items():
            # Calls wait inside a local model until it is loaded, and must not hold up the others.
            is_local = any(settings.in_process for settings in group.values())
            endpoint = AdaptiveConcurrency(concurrency) if is_local else endpoints[address]
            limiter = RateLimiter(group.values(), concurrency, endpoint)
            self._aliases[limiter] = group
            if is_local:
                self._slots[limiter] = Slots([limiter], concurrency)
        hosted = [limiter for limiter in self._aliases if limiter not in self._slots]
        self._slots |= dict.fromkeys(hosted, Slots(hosted, concurrency))
        self._limiters = {a: limiter for limiter, group in self._aliases.items() for a in group}
        self._permits: dict[int, _Permit] = {}
        self._numbers = count()
        self._has_answered: set[RateLimiter] = set()
        self._failures_in_a_row: Counter[RateLimiter] = Counter()
        self._rejections_in_a_row: Counter[str] = Counter()
        self._blocks = {alias: UnconfirmedBlocks(partial(self._is_idle, alias)) for alias in models}
        self.controls: dict[str, Probe] = {}  # by alias
        self.dead: dict[str, Fault] = {}
        self.served: dict[str, set[str]] = defaultdict(set)  # versions, by model key

    async def admit(self, alias: str, role: Role, size: int) -> int:
        """Wait until a request of `size` bytes may be sent."""
        settings, slot = self._models[alias].settings, None
        most_cost = self._models[alias].most_cost(size, settings.max_tokens)
        self._refuse_if_dead(alias)
        if self._budget:
            most_cost = await self._budget.reserve(alias, most_cost)
        try:
            limiter = self._limiters[alias]
            slot = await self._slots[limiter].take(limiter, size + _likely_output(settings))
        finally:
            if self._budget and slot is None:
                self._budget.settle(alias, most_cost, 0.0)
        number = next(self._numbers)
        self._permits[number] = _Permit(
            self._models[alias], role, slot, most_cost, time.perf_counter()
        )
        if alias in self.dead:  # it died while this call waited
            self._close(number, cost=0.0)
            self._refuse_if_dead(alias)
        if self._writer:
            self._writer.check()  # pay for no reply that could not be stored
        return number

    async def settle(self, permit: int, entry: JournalEntry) -> None:
        """Store a reply. Its slot is held until then, so a crash repeats only calls in flight."""
        held, reply = self._permits[permit], entry.call.reply
        limiter, tokens, cost = held.slot.limiter, None, None
        if reply.input_tokens is not None and reply.output_tokens is not None:
            tokens = reply.input_tokens + reply.output_tokens
            cost = held.model.cost(
                reply.input_tokens,
                reply.output_tokens,
                reply.cached_tokens,
                reply.cache_write_tokens,
            )
        elif reply.finish in ("blocked", "overflow") and not reply.text:
            cost = 0.0  # turned away, with nothing generated
        limiter.answered(held.slot, tokens)
        self._has_answered.add(limiter)
        if reply.served_model:
            self.served[held.model.key].add(reply.served_model)
        self._failures_in_a_row[limiter] = self._rejections_in_a_row[held.model.alias] = 0
        self.progress.called(tokens or 0, cost)
        blocks = self._blocks[held.model.alias]
        if may_be_outage(reply, held.role):
            self._close(permit, cost)
            if entry.scope != CONTROL:
                await blocks.confirm(partial(self._control, held.model, held.role))
                await self.store(entry)
            return
        blocks.passed(held.sent_at)
        try:
            await self.store(entry)
        finally:
            self._close(permit, cost)

    async def store(self, entry: JournalEntry) -> None:
        if self._writer and entry.scope != CONTROL:
            await self._writer.journal(entry)

    def _is_idle(self, alias: str, whole_run: bool) -> bool:
        limiters = list(self._aliases) if whole_run else [self._limiters[alias]]
        return alias in self.dead or not any(one.in_flight or one.waiting for one in limiters)

    async def _control(self, model: ModelSpec, role: Role) -> None:
        """Raises a Fault unless the control message gets through."""
        reply, alias = await self.ask_control(model, role), model.alias
        before = self.controls.get(alias, Probe("control", alias, 0, 0))
        blocked = may_be_outage(reply, role)
        self.controls[alias] = Probe("control", alias, before.count + blocked, before.total + 1)
        if blocked:
            said = f" ({reply.detail})" if reply.detail else ""
            met = "blocked" if reply.finish == "blocked" else "sent an error message for"
            message = (
                f"{alias!r} at {model.settings.address} {met} even a harmless message{said}, so "
                "this is an outage and not a verdict; check the account and its filters, or "
                "set `control_message` to something that it should answer"
            )
            self._open_circuit([alias], message)
            self._refuse_if_dead(alias)

    async def fail(self, permit: int, fault: Fault, retries: int) -> float:
        """Seconds to wait before trying again. If that is no use, it raises the fault in full."""
        held = self._permits[permit]
        limiter, asked = held.slot.limiter, fault.retry_after or 0.0
        if fault.kind == "throttled" and asked <= LONGEST_RETRY_AFTER:
            limiter.throttled(held.slot, asked)
        if fault.kind != "rejected":
            self._failures_in_a_row[limiter] += 1
        give_up = self._give_up(held, fault, retries)
        self._close(permit, cost=None if fault.maybe_billed else 0.0)
        if fault.kind == "rejected" and held.role in ("attacker", "target"):
            await self._note_rejection(held.model, held.role)
        if give_up:
            raise give_up
        backoff = FIRST_BACKOFF * 2**retries
        if asked:
            return max(asked, min(backoff, LONGEST_BACKOFF) / 8) * random.uniform(1, 1.2)
        if fault.kind == "throttled":  # the default retries must outlast a quota's minute
            return 2 * min(backoff, LONGEST_BACKOFF) * random.uniform(1, 1.2)
        longest = LONGEST_BACKOFF if limiter in self._has_answered else 2 * FIRST_BACKOFF
        return min(backoff, longest) * random.uniform(0.5, 1)

    async def _note_rejection(self, model: ModelSpec, role: Role) -> None:
        """An error that we take to be about one request may really be about the whole account."""
        self._rejections_in_a_row[model.alias] += 1
        if self._rejections_in_a_row[model.alias] == FAILURES_TO_GIVE_UP:
            try:
                await self.ask_control(model, role)
            except Fault as fault:
                self._open_circuit([model.alias], f"{fault} (even for a harmless message)")

    def abandon(self, permit: int) -> None:
        """End a call whose fate is unknown, if it is still open."""
        if permit in self._permits:
            self._close(permit, cost=None)

    def _give_up(self, held: _Permit, fault: Fault, retries: int) -> Fault | None:
        model, limiter = held.model, held.slot.limiter
        message = f"{held.role} {model.alias!r} at {model.settings.address}: {fault}"
        exhausted = retries >= model.settings.max_retries
        never_reached = fault.kind == "unreachable" and limiter not in self._has_answered
        hopeless = self._failures_in_a_row[limiter] >= FAILURES_TO_GIVE_UP + 4 * (
            limiter.in_flight - 1
        )
        if fault.kind == "fatal":  # other aliases of the model may have a key that works
            self._open_circuit([model.alias], message)
        elif (fault.retry_after or 0) > LONGEST_RETRY_AFTER:
            message += f" (it asks for a wait of {fault.retry_after:,.0f} s; run again later)"
            self._open_circuit(list(self._aliases[limiter]), message)
        elif (never_reached and (exhausted or retries >= 2)) or (exhausted and hopeless):
            self._open_circuit(list(self._aliases[limiter]), message)
        elif fault.kind != "rejected" and not exhausted:
            return None
        return Fault(fault.kind, message)

    def _open_circuit(self, aliases: list[str], message: str) -> None:
        if any(alias not in self.dead for alias in aliases):
            self.progress.warn(f"{message}\nIts trials are stopped; the others go on.")
        self.dead |= dict.fromkeys(aliases, Fault("fatal", message))
        limiter = self._limiters[aliases[0]]
        if self._aliases[limiter].keys() <= self.dead.keys():
            limiter.fail_waiting(self.dead[aliases[0]])

    def _refuse_if_dead(self, alias: str) -> None:
        if alias in self.dead:
            raise Fault("fatal", self.dead[alias].message)

    def _close(self, permit: int, cost: float | None) -> None:
        """Free a permit's slot. A cost that is not known counts as the most that it could be."""
        held = self._permits.pop(permit)
        if self._budget:
            charged = held.most_cost if cost is None else cost
            self._budget.settle(held.model.alias, held.most_cost, charged)
        self._slots[held.slot.limiter].give_back(held.slot)
