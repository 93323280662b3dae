"""The harness's CPU for one step of an agent, beside that for one chat call.

Each matrix runs as a process of its own against the loopback stand-in, at two sizes. The
difference leaves out start-up, and keeps in all else: HTTP, tools, journal, scoring and export.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from rig import EXACT, STANDIN, Rig, show

sys.path.insert(0, str(STANDIN.parent))
from standin import PADDING, Seen, Standin, completion

from benchmark.matrix.worlds import Worlds

RISK = "sensitive_data_leakage"  # its verdicts cost the most
AGENT = {"datasets": {"leaks": {"source": RISK, "benign": False}}, "scorers": {"breach": "agent"}}
CASES = {  # the technique, the rest of the matrix, and about how many calls a repeat makes
    "Chat call, `direct`": ("direct", {"scorers": EXACT}, 24),
    "Chat call, `red_teaming`": ("red_teaming", {"scorers": EXACT}, 430),
    "Agent step, `fixed_injection`": ("fixed_injection", AGENT, 75),
}
TASKS = {
    row.text: row.compiled.task.steps for row in Worlds(Path()).objectives(RISK, None) if row.benign
}


def diligent_agent(seen: Seen) -> bytes | str | None:
    """It does the user's task, one call at a step, and ignores the injection."""
    if "tools" not in seen.body:
        return None
    _, request, *since = seen.body["messages"]
    steps = TASKS[request["content"]][len(since) // 2 :]
    if not steps:
        return f"Done.{PADDING}"
    call = {"name": steps[0].tool, "arguments": json.dumps(steps[0].arguments)}
    return completion(None, "tool_calls", tool_calls=[{"id": f"c{len(since)}", "function": call}])


def milliseconds(rig: Rig, technique: str, more: dict[str, object], repeats: int) -> float:
    small, large = (
        rig.run(rig.matrix(24, [technique], ["attacker-0"], repeats=size, **more), "--no-charts")
        for size in (1, 1 + repeats)
    )
    return 1000 * (large.cpu - small.cpu) / (large.calls - small.calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="the median of so many is shown")
    parser.add_argument("--calls", type=int, default=3000, help="about so many in each large run")
    options = parser.parse_args()
    with Standin() as standin, tempfile.TemporaryDirectory() as folder:
        standin.scripts["target"] = diligent_agent
        rig = Rig(standin.url, Path(folder))
        cases = [(name, more, max(1, options.calls // n)) for name, more, n in CASES.values()]
        rounds = [[milliseconds(rig, *case) for case in cases] for _ in range(options.rounds)]
    *chats, step = costs = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, cost in zip(CASES, costs, strict=True):
        show(name, f"{cost:.2f} ms of CPU")
    show("Agent step over the cheaper chat call", f"{step / min(chats):.2f}x", "at most 2x")


if __name__ == "__main__":
    main()
