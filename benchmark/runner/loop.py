"""Running async code on its own event loop, so that it also works inside Jupyter."""

import asyncio
import sys
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """Run in another thread. An interrupt cancels the work, and waits for it to tidy up."""
    if sys.platform == "win32":
        loop = asyncio.new_event_loop()
    else:
        import uvloop

        loop = uvloop.new_event_loop()
    task = loop.create_task(work)

    def drive() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(asyncio.wait([task]))

    with ThreadPoolExecutor(1, "bench") as thread:
        try:
            ended = thread.submit(drive)
            while not ended.done():  # a wait with no timeout misses signals sent to other threads
                with suppress(TimeoutError):
                    ended.result(timeout=0.2)
        except BaseException:
            with suppress(RuntimeError):  # it has only just closed
                loop.call_soon_threadsafe(task.cancel)
            raise
    return task.result()
