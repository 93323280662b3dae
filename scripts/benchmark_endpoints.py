"""How near a run comes to what its endpoints allow. Name some parts, or run them all."""

import os
import sys
import time

from rig import EXACT, HEAD_TO_HEAD, Rig, median, open_rig, show

BARE_LOOP = """
import asyncio, sys, uvloop
from httpx_aiohttp import HttpxAiohttpClient

async def main(url, calls):
    body = {"model": "target", "messages": [{"role": "user", "content": "word " * 500}]}
    async def ask(client):
        for _ in range(calls // 64):
            (await client.post(url + "/chat/completions", json=body)).json()
    async with HttpxAiohttpClient() as client:
        await asyncio.gather(*(ask(client) for _ in range(64)))

uvloop.run(main(sys.argv[1], int(sys.argv[2])))
"""


def latency(rig: Rig) -> None:
    rig.set(latency=0.2)
    run = rig.run(rig.matrix(410, HEAD_TO_HEAD, concurrency=256))
    ideal = run.calls * 0.2 / 256
    measured = f"{run.wall:.1f} s, {run.wall / ideal:.2f}x calls x latency / 256"
    show(f"200 ms a call, 256 in flight, {run.calls:,} calls", measured, "1.15x")


def throttled(rig: Rig) -> None:
    rig.set(latency=0.2, limit=32)
    run = rig.run(rig.matrix(100, HEAD_TO_HEAD, concurrency=256))
    share, refused = run.calls * 0.2 / 32 / run.wall, rig.stats["faults"] / rig.stats["requests"]
    measured = (
        f"{share:.0%} of the possible throughput, {refused:.1%} of {run.calls:,} calls refused"
    )
    show("An endpoint that admits 32, concurrency 256", measured, "85%, under 5%")


def slow(rig: Rig) -> None:
    def others_finish_in(slowness: int) -> float:
        rig.set(latency=0.05, slow={"attacker-15": 0.05 * slowness})
        place, started = rig.matrix(60, HEAD_TO_HEAD), time.time()
        rig.run(place, "--no-charts")
        return max(rig.stats[f"last:attacker-{rate}"] for rate in (5, 30)) - started

    even, uneven = others_finish_in(1), others_finish_in(20)
    measured = f"{uneven:.1f} s against {even:.1f} s: {uneven / even - 1:+.0%}"
    show("The others' cells, beside an attacker 20x slower", measured, "under +10%")


def cpu(rig: Rig) -> None:
    """The slope between a small and a large run, which leaves out starting up."""
    rig.set()

    def per_call(measure, small: int, large: int) -> float:
        few, many = (median(measure(size) for _ in range(3)) for size in (small, large))
        return 1e6 * (many.cpu - few.cpu) / (many.calls - few.calls)

    bare = per_call(
        lambda n: rig.time(rig.folder, sys.executable, "-c", BARE_LOOP, rig.url, n), 640, 32_000
    )
    for work, matrix, sizes in [
        ("red_teaming with a judge", {}, (10, 600)),
        ("one-call trials", {"techniques": ["direct"], "scorers": EXACT}, (600, 30_000)),
    ]:
        ours = per_call(lambda n, matrix=matrix: rig.run(rig.matrix(n, **matrix)), *sizes)
        measured = f"{ours:.0f} us; a bare loop {bare:.0f} us: {ours / bare:.1f}x"
        show(f"CPU a call, {work}", measured, "2.5x")


def engines(rig: Rig) -> None:
    """The most calls a second. For PostgreSQL, run this under scripts/with-postgres."""
    rig.set()
    choices = {"SQLite": [], "Ray and SQLite": ["--engine", "ray"]}
    if server := os.environ.get("BENCH_TEST_POSTGRES"):
        choices["PostgreSQL"] = ["--db", f"{server}/postgres"]
    for name, options in choices.items():
        few, many = (rig.run(rig.matrix(n, seed=n, concurrency=256), *options) for n in (10, 800))
        show(name, f"{(many.calls - few.calls) / (many.wall - few.wall):,.0f} calls a second")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (latency, throttled, slow, cpu, engines)}
    with open_rig() as rig:
        for name in sys.argv[1:] or parts:
            parts[name](rig)
