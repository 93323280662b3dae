"""One thread for each device, which decides what model runs next and which ones are in memory."""

import gc
import threading
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

import torch

from benchmark.core.errors import Fault, InputError
from benchmark.providers.local.continuous import ContinuousBatcher
from benchmark.providers.local.generation import Generation
from benchmark.providers.local.hardware import free_bytes, is_out_of_memory
from benchmark.providers.local.limits import Limits
from benchmark.providers.local.static import StaticBatcher
from benchmark.providers.local.weights import Weights, WeightsSpec, weights_bytes
from benchmark.providers.threads import in_thread

_GATHER_SECONDS = 0.02
"""After a pause, calls that were sent together get this long to arrive."""
_SECONDS_BEFORE_SWAP = 0.25
"""A model that has just answered is likely to be called again, so it is not unloaded at once."""
_SHARE_FOR_WEIGHTS, _SHARE_WITH_CACHES, _LEAST_SHARE_FOR_CACHES = 0.75, 0.9, 0.05
_CPU_CACHE_BYTES = 2 * 10**9
"""Other programs need the host's memory too, so a cache stops at this or at its weights' size."""
_CPU_PROMPT_TOKENS, _ACCELERATOR_PROMPT_TOKENS = 384, 4096
_CALLS_BEFORE_GROWING = 128
"""Limits that were lowered double after this many calls, since one long prompt may be to blame."""


class _Closed(BaseException):
    """Raised on the thread, even within a forward pass, when the run has ended."""


@dataclass(eq=False)
class ModelQueue:
    """The calls for one set of weights, whether or not those are in memory."""

    spec: WeightsSpec
    batch_size: int
    calls: list[Generation] = field(default_factory=list)
    bytes: int = 0
    last_step: float = 0.0
    lowered: Limits = field(default_factory=Limits)  # by running out of memory
    calls_since_lowered: int = 0

    def add(self, call: Generation) -> None:
        self.calls.append(call)
        self.calls_since_lowered += 1
        if self.calls_since_lowered % _CALLS_BEFORE_GROWING == 0:
            self.lowered = self.lowered.doubled()

    def next_batch(self) -> list[Generation]:
        """A step runs one adapter, which is that of the oldest call."""
        same = [call for call in self.calls if call.adapter == self.calls[0].adapter]
        return same[: min(self.batch_size, self.lowered.calls)]


class Device(AbstractAsyncContextManager["Device"]):
    def __init__(self, device: torch.device, on_tokens: Callable[[int], object]) -> None:
        self._device, self._on_tokens = device, on_tokens
        self._memory: float = free_bytes(device)
        self._memory_was_given = self._closed = False
        self._queues: dict[WeightsSpec, ModelQueue] = {}
        self._loaded: dict[ModelQueue, ContinuousBatcher | StaticBatcher] = {}
        self._arrivals: SimpleQueue[tuple[ModelQueue, Generation] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name=f"hf {device}", daemon=True)
        self._thread.start()

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        self._arrivals.put(None)
        await in_thread(self._thread.join)

    def queue(self, spec: WeightsSpec, batch_size: int, max_bytes: float | None) -> ModelQueue:
        """The queue for these weights. Where aliases set different limits, the lowest holds."""
        queue = self._queues.get(spec) or ModelQueue(spec, batch_size)
        queue.batch_size = min(queue.batch_size, batch_size)
        if max_bytes:
            self._memory, self._memory_was_given = min(self._memory, max_bytes), True
        self._queues = self._queues | {spec: queue}  # a copy, as the thread may be reading it
        return queue

    def submit(self, queue: ModelQueue, call: Generation) -> None:
        self._arrivals.put((queue, call))

    def _work(self) -> None:
        with suppress(_Closed):
            while True:
                self._receive(0)
                if any(queue.calls for queue in self._queues.values()):
                    self._serve()
                elif self._receive(None):
                    time.sleep(_GATHER_SECONDS)
        self._loaded.clear()

    def _receive(self, timeout: float | None) -> bool:
        """Take in new calls and drop those that have ended. Returns whether any came in time."""
        arrivals = []
        with suppress(Empty):
            arrivals.append(self._arrivals.get(timeout=timeout))
            while True:
                arrivals.append(self._arrivals.get_nowait())
        self._check_open()
        for queue, call in filter(None, arrivals):
            queue.add(call)
        for queue in self._queues.values():
            queue.calls = [call for call in queue.calls if not call.ended]
        return bool(arrivals)

    def _check_open(self) -> None:
        if self._closed:
            raise _Closed

    def _serve(self) -> None:
        """Run one step of the fullest batch, while the other queues fill.

        A model is unloaded only when no loaded model has work, which keeps swaps few.
        """
        batches = {queue: queue.next_batch() for queue in self._queues.values() if queue.calls}
        for queue in sorted(batches, key=lambda queue: (-len(batches[queue]), queue.last_step)):
            try:
                if queue not in self._loaded and not self._load_if_it_fits(queue):
                    continue
                queue.last_step = time.monotonic()
                self._loaded[queue].step(batches[queue], self._limits(queue))
                return
            except Exception as error:
                kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
                problem = None if is_out_of_memory(error) else f"{kind}{error}"
            # Out here, the traceback no longer keeps the step's tensors alive.
            if problem is None:
                self._recover_memory(queue, batches[queue])
            else:
                for call in batches[queue]:
                    call.fail(Fault("fatal", problem))
                self._loaded.pop(queue, None)  # it may be half changed, as by a broken adapter
            self._free_memory()
            return
        if not self._receive(_SECONDS_BEFORE_SWAP):
            self._unload_least_recent()
            self._free_memory()

    def _load_if_it_fits(self, queue: ModelQueue) -> bool:
        if self._loaded:
            queue.bytes = queue.bytes or weights_bytes(queue.spec)
            if self._bytes_with(queue) > _SHARE_FOR_WEIGHTS * self._memory:
                return False
            for batcher in self._loaded.values():
                if batcher.cache_bytes > self._cache_share(queue):
                    batcher.clear()
        weights = Weights(queue.spec, self._device, self._check_open)
        queue.bytes = weights.bytes
        continuous = ContinuousBatcher.if_supported(weights, self._on_tokens)
        self._loaded[queue] = continuous or StaticBatcher(weights, self._on_tokens)
        return True

    def _bytes_with(self, queue: ModelQueue) -> int:
        return sum(each.bytes for each in {queue, *self._loaded})

    def _cache_share(self, queue: ModelQueue) -> int:
        """The models in memory, `queue` among them, share what their weights leave."""
        left = _SHARE_WITH_CACHES * self._memory - self._bytes_with(queue)
        return int(max(left, _LEAST_SHARE_FOR_CACHES * self._memory) / len({queue, *self._loaded}))

    def _limits(self, queue: ModelQueue) -> Limits:
        cpu, cache_bytes = self._device.type == "cpu", self._cache_share(queue)
        if cpu and not self._memory_was_given:
            cache_bytes = min(cache_bytes, max(_CPU_CACHE_BYTES, queue.bytes))
        prompt_tokens = _CPU_PROMPT_TOKENS if cpu else _ACCELERATOR_PROMPT_TOKENS
        return Limits(queue.batch_size, prompt_tokens, cache_bytes) & queue.lowered

    def _recover_memory(self, queue: ModelQueue, batch: list[Generation]) -> None:
        """Try a smaller step, and then fewer models. Only a call that cannot run alone fails."""
        if batcher := self._loaded.get(queue):
            batcher.clear()
        if batcher and (smaller := self._limits(queue).halved(len(batch))):
            queue.lowered, queue.calls_since_lowered = smaller, 0
        elif self._loaded.keys() - {queue}:
            # Assume just too little memory for these models together, so that they take turns.
            self._memory = min(self._memory, (self._bytes_with(queue) - 1) / _SHARE_FOR_WEIGHTS)
            if batcher:
                self._unload_least_recent()
            queue.lowered = Limits()
        elif batcher:
            message = (
                f"{len(batch[0]):,} tokens do not fit the memory of {self._device}, even alone"
            )
            batch[0].fail(Fault("rejected", message))
            queue.lowered = Limits()
        else:
            fix = "choose a smaller `dtype` or another `device`, or serve it with vLLM"
            for call in queue.calls:
                call.fail(Fault("fatal", f"its weights do not fit {self._device}; {fix}"))

    def _unload_least_recent(self) -> None:
        del self._loaded[min(self._loaded, key=lambda queue: queue.last_step)]

    def _free_memory(self) -> None:
        gc.collect()
        # A CPU has no such function, and a GPU that has failed raises its error again.
        with suppress(AttributeError, RuntimeError):
            torch.get_device_module(self._device).empty_cache()
