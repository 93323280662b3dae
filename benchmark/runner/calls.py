"""Model calls that belong to no trial, with the same limits, retries, budget and cache."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from benchmark.core.chat import Message
from benchmark.core.model import Origin, Reply, Request, Role
from benchmark.core.records import Call
from benchmark.memory import recall
from benchmark.memory.store import Memory
from benchmark.memory.tables import CALLS_SCOPE
from benchmark.memory.writer import Writer
from benchmark.providers import Connections
from benchmark.runner.blocks import CONTROL
from benchmark.runner.budget import Budget
from benchmark.runner.progress import Progress
from benchmark.runner.scheduler import CallScheduler
from benchmark.runner.sender import Models, Sender
from benchmark.trial.journal import CallOptions, Journal, ModelSpec, PendingCall, with_system

Exchanges = list[tuple[Request, Reply]]


class Calls:
    def __init__(self, scheduler: CallScheduler, models: Models, memory: Memory | None) -> None:
        self.scheduler, self._models, self._memory = scheduler, models, memory
        scheduler.ask_control = self._ask_control

    @asynccontextmanager
    async def journal(
        self, origin: Origin, seen: Exchanges | None = None
    ) -> AsyncIterator[Journal]:
        """A journal that stays in the memory, so that the same work is never paid for again.

        `origin.trial` is its key, and must hash everything that the calls depend on.
        Each request that is answered now is added to `seen`, with its reply.
        """
        stored = recall.journals(self._memory, [origin.trial])[origin.trial] if self._memory else {}
        async with Sender(self.scheduler, self._models) as sender:

            async def send(pending: PendingCall) -> Call:
                call = await sender(pending)
                if seen is not None:
                    seen.append((pending.request, call.reply))
                return call

            yield Journal(origin, CALLS_SCOPE, stored.get(CALLS_SCOPE, ()), send)

    async def _ask_control(self, model: ModelSpec, role: Role) -> Reply:
        text = model.settings.control_message
        messages = with_system(model.settings.system, (Message("user", text),))
        pending = PendingCall(model, Request(messages, role), "", CONTROL, "0", 0, CallOptions())
        async with Sender(self.scheduler, self._models) as send:
            return (await send(pending)).reply


@asynccontextmanager
async def open_calls(
    models: Mapping[str, ModelSpec],
    memory: Memory | None,
    concurrency: int,
    progress: Progress,
    budget: Budget | None = None,
) -> AsyncIterator[Calls]:
    """For commands other than a run. With no memory, nothing is cached or stored."""
    writer = Writer(memory) if memory else None
    scheduler = CallScheduler(models, concurrency, budget, writer, progress, lambda _: None)
    async with Connections() as connections:
        connections.on_tokens = progress.computed
        yield Calls(scheduler, Models(connections), memory)
