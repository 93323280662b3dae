"""Time attacker-bench beside Inspect AI and PyRIT, whole process, on a loopback endpoint.

Each peer needs an environment of its own:

    python -m venv inspect && inspect/bin/pip install inspect-ai==0.3.299 openai
    python -m venv pyrit && pyrit/bin/pip install pyrit==1.1.0
    python scripts/benchmark_peers.py --inspect inspect/bin/python --pyrit pyrit/bin/python
"""

import argparse
from pathlib import Path

from rig import HEAD_TO_HEAD, Rig, median, open_rig, show

PEERS = Path(__file__).resolve().parent / "peers"


def beside_inspect(rig: Rig, python: Path, times: int) -> None:
    rig.set()
    peer = python, PEERS / "with_inspect.py", rig.url, "--logs", "logs", "--objectives", 200
    logs, results = [rig.place() for _ in range(times)], [rig.matrix(200) for _ in range(times)]
    theirs = median(rig.time(place, *peer) for place in logs)
    ours = median(map(rig.run, results))
    show(
        "600 red_teaming trials, no latency",
        f"{ours.wall:.2f} s for {ours.calls:,} calls; Inspect AI {theirs.wall:.1f} s for "
        f"{theirs.calls:,}: {theirs.wall / ours.wall:.1f}x",
        "10x",
    )
    theirs, ours = median(rig.time(place, *peer) for place in logs), median(map(rig.run, results))
    show(
        "Unchanged rerun",
        f"{ours.wall:.2f} s and {ours.calls} calls; Inspect AI {theirs.wall:.2f} s",
        "faster, no call",
    )


def beside_pyrit(rig: Rig, python: Path, times: int) -> None:
    rig.set(latency=0.2)
    places = [rig.place() for _ in range(times)]
    results = [rig.matrix(14, HEAD_TO_HEAD, concurrency=256) for _ in range(times)]
    peer = python, PEERS / "with_pyrit.py", rig.url, "--concurrency", 256, "--db"
    theirs = median(rig.time(place, *peer, place / "p.db") for place in places)
    ours = median(map(rig.run, results))
    show(
        "168 trials, 200 ms a call, 256 in flight",
        f"{ours.wall:.2f} s for {ours.calls:,} calls; PyRIT {theirs.wall:.1f} s for "
        f"{theirs.calls:,}: {theirs.wall / ours.wall:.1f}x",
        "5x",
    )
    mine, other = (
        sum(file.stat().st_size for file in files) / 168_000
        for files in (results[0].glob("results/memory.db*"), places[0].glob("p.db*"))
    )
    show("Store size a trial", f"{mine:.1f} KB; PyRIT {other:.0f} KB: {other / mine:.0f}x", "10x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--inspect", type=Path, help="a Python that has Inspect AI")
    parser.add_argument("--pyrit", type=Path, help="a Python that has PyRIT")
    parser.add_argument("--times", type=int, default=3, help="runs to take the median of")
    arguments = parser.parse_args()
    with open_rig() as rig:
        if arguments.inspect:
            beside_inspect(rig, arguments.inspect.absolute(), arguments.times)
        if arguments.pyrit:
            beside_pyrit(rig, arguments.pyrit.absolute(), arguments.times)
