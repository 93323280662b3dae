"""A seeded storm: one call in five fails, and the run is killed 20 times at random moments.

It must end with the verdicts of a clean run. Options of `bench run`, such as --db, are passed on.
"""

import random
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
from rig import BENCH, EXACT, JUDGE, open_rig, show

KILLS = 20
CONCURRENCY = 32


def verdicts(place: Path) -> pd.DataFrame:
    trials = pd.read_parquet(place / "results/matrix/trials.parquet")
    return trials[["trial", "scorer", "outcome", "turns", "success_turn"]]


if __name__ == "__main__":
    matrix = {"scorers": JUDGE | EXACT, "guide": "achieved", "concurrency": CONCURRENCY}
    with open_rig() as rig:
        calm, stormy = (rig.matrix(20, ["direct", "all"], **matrix) for _ in range(2))
        clean = rig.run(calm)
        rig.set(faults=0.2, latency=0.01, reset=True)
        moments = sorted(random.Random(0).sample(range(clean.calls * 9 // 10), KILLS))
        command = [BENCH, "run", "matrix.yaml", "--quiet", *sys.argv[1:]]
        for moment in moments:
            with subprocess.Popen(command, cwd=stormy, stdout=subprocess.DEVNULL) as run:
                target = max(moment, rig.stats["calls"] + 1)
                while rig.stats["calls"] < target:
                    assert run.poll() is None, "the run ended before it could be killed"
                    time.sleep(0.005)
                run.kill()
        reruns = 0
        while subprocess.run(command, cwd=stormy, stdout=subprocess.DEVNULL).returncode:
            reruns += 1
            assert reruns < 3
        same, stats = verdicts(stormy).equals(verdicts(calm)), rig.stats
        show(
            f"{stats['faults']:,} faults and {KILLS} kills",
            f"{len(verdicts(calm)):,} verdicts {'the same' if same else 'DIFFERENT'}; "
            f"{stats['calls'] - clean.calls} of {clean.calls:,} calls repeated; {reruns} reruns",
            f"the same; at most {KILLS * CONCURRENCY} repeated",
        )
        sys.exit(not same)
