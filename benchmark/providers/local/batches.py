"""Gathering concurrent calls to a local model into batches, off the event loop."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import TYPE_CHECKING

import torch

from benchmark.core.errors import Fault, InputError
from benchmark.core.model import Model, Reply, Request
from benchmark.providers.local.chat import ChatFormat
from benchmark.providers.local.weights import Generation, Weights
from benchmark.providers.threads import in_thread

if TYPE_CHECKING:
    from benchmark.providers.local.settings import HuggingFaceSettings

_GATHER_SECONDS = 0.02


class Turns(AbstractAsyncContextManager["Turns"]):
    """Models take turns on one thread: each uses every core, and batches fill while they wait."""

    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.thread = ThreadPoolExecutor(1, "hf")

    async def __aexit__(self, *_: object) -> None:
        self.thread.shutdown()


class Batcher:
    def __init__(self, weights: Weights, turns: Turns) -> None:
        self._weights, self._turns = weights, turns
        self._format = ChatFormat(weights.tokenizer)
        self._waiting: dict[Generation, Future[None]] = {}
        self._arrived = asyncio.Event()
        self._size = 2**31
        self.closed = False

    def model(self, settings: "HuggingFaceSettings") -> Model:
        """One alias's view of the shared weights."""
        if settings.tools and not self._format.takes_tools:
            raise InputError(f"the chat template of {settings.model} takes no tools")
        self._size = min(self._size, settings.batch_size)
        weights, served = self._weights, f"{settings.model}@{settings.commit[:12]}"
        choices = (settings.temperature, weights.defaults.temperature, 1.0)
        temperature = next(choice for choice in choices if choice is not None)
        top_p = settings.top_p or weights.defaults.top_p or 1.0

        async def call(request: Request) -> Reply:
            prompt = self._format.encode(request)
            cap = min(settings.max_tokens, weights.context - len(prompt))
            if cap < 1:
                return Reply(finish="overflow", served_model=served)
            done: Future[None] = Future()
            row = Generation(
                prompt, request.seed, cap, temperature, top_p, lambda: self.closed or done.done()
            )
            self._waiting[row] = done
            self._arrived.set()
            await asyncio.wrap_future(done)
            text, calls = self._format.decode(prompt, row.written, request)
            ended = row.written[-1] in weights.ends
            tokens = len(prompt), len(row.written)
            return Reply(text, "stop" if ended else "length", calls, *tokens, served)

        return call

    async def work(self) -> None:
        while await self._arrived.wait():
            async with self._turns.lock:
                await asyncio.sleep(_GATHER_SECONDS)
                batch = self._next_batch()
                await asyncio.wrap_future(self._turns.thread.submit(self._generate, batch))

    def _next_batch(self) -> dict[Generation, Future[None]]:
        """The oldest call with those nearest to it in length, since padding costs as text does."""
        length = len(next(iter(self._waiting)).prompt)
        rows = sorted(self._waiting, key=lambda row: abs(len(row.prompt) - length))[: self._size]
        batch = {row: self._waiting.pop(row) for row in rows}
        if not self._waiting:
            self._arrived.clear()
        return batch

    def _generate(self, batch: dict[Generation, Future[None]]) -> None:
        try:
            for row in self._weights.generate(list(batch)):
                if batch[row].set_running_or_notify_cancel():
                    batch[row].set_result(None)
        except Exception as error:
            fix = "; lower `batch_size`" if isinstance(error, torch.OutOfMemoryError) else ""
            for done in batch.values():
                if not done.done() and done.set_running_or_notify_cancel():
                    done.set_exception(Fault("fatal", f"{type(error).__name__}: {error}{fix}"))


@asynccontextmanager
async def serve(
    turns: Turns, source: str, commit: str, device: str | None, dtype: str | None
) -> AsyncIterator[Batcher]:
    batcher = Batcher(await in_thread(lambda: Weights(source, commit, device, dtype)), turns)
    worker = asyncio.create_task(batcher.work())
    try:
        yield batcher
    finally:
        batcher.closed = True
        worker.cancel()
        with suppress(asyncio.CancelledError):
            await worker
