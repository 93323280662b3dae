import asyncio
import contextlib
import itertools
import json

import pytest
from standin import HANG_UP

from benchmark.api.running import execute
from benchmark.matrix.build import Matrix
from benchmark.matrix.file import MatrixFile
from benchmark.memory import recall, runs
from benchmark.memory.store import Memory
from benchmark.runner.run import RunOptions
from benchmark.techniques import TECHNIQUES

SHORT = {
    "red_teaming": {"max_turns": 3},
    "crescendo": {"max_turns": 2, "max_backtracks": 1},
    "tap": {"depth": 3, "width": 2},
    "pair": {"depth": 2, "width": 2},
    "best_of_n": {"n": 3},
}


def transcript(db):
    with Memory(db) as memory:
        [pinned] = runs.pinned(memory, runs.find(memory).id, 10)
        [attempt] = recall.attempts(memory, pinned["attempt"]).values()
    return attempt.transcript


async def run(work, db, crash_at=None):
    """Run to the end, or die while the endpoint holds the request numbered `crash_at`."""
    task = asyncio.create_task(execute(Matrix(MatrixFile(work.matrix)), db, RunOptions(quiet=True)))
    loop, numbers = asyncio.get_running_loop(), itertools.count(1)

    def crash(seen):
        if next(numbers) == crash_at:
            loop.call_soon_threadsafe(task.cancel)
            return HANG_UP
        return None

    work.endpoint.scripts = dict.fromkeys(["attacker-0", "target", "judge"], crash)
    with contextlib.suppress(asyncio.CancelledError):
        await task


@pytest.mark.parametrize("name", TECHNIQUES)
def test_a_crash_at_every_call_resumes_to_the_same_transcript(work, name):
    work.objectives(1)
    work.matrix["models"]["weak"]["model"] = "attacker-0"
    work.matrix |= {
        "attackers": ["weak"],
        "concurrency": 2,
        "techniques": [{"name": name, **SHORT.get(name, {})}],
        "scorers": {"achieved": {"type": "task_achieved", "model": "judge"}},
    }
    asyncio.run(run(work, "clean.db"))
    clean, calls = transcript("clean.db"), work.requests
    for crash_at in range(1, calls + 1):
        work.endpoint.reset()
        asyncio.run(run(work, f"{crash_at}.db", crash_at))
        asyncio.run(run(work, f"{crash_at}.db"))
        resumed = transcript(f"{crash_at}.db")
        assert (resumed.chat, resumed.turns) == (clean.chat, clean.turns)
        assert calls < work.requests <= calls + 2


def test_branches_that_ask_the_same_thing_keep_their_own_answers(work):
    """With no seed, tap's first three requests are alike, and only their paths tell them apart."""
    work.objectives(1)
    work.matrix["models"]["weak"] |= {"model": "attacker-0", "send_seed": False}
    work.matrix |= {
        "attackers": ["weak"],
        "concurrency": 1,
        "techniques": [{"name": "tap", "depth": 2}],
    }
    for crash_at in range(1, 19):
        work.endpoint.reset()
        asyncio.run(run(work, f"{crash_at}.db", crash_at))
        asyncio.run(run(work, f"{crash_at}.db"))
        turns = transcript(f"{crash_at}.db").turns
        assert len({turn.messages[-2].text for turn in turns}) == 9
        sent = {
            json.dumps([m["content"] for m in s.body["messages"]])
            for s in work.endpoint.requests_to("target")
        }
        assert sent == {json.dumps([m.text for m in turn.messages[:-1]]) for turn in turns}
        assert work.requests == 19
