"""ASR over the runs of a matrix, with the model versions behind it."""

import pandas as pd

from benchmark.analysis.from_memory import read_snapshot
from benchmark.analysis.snapshot import ATTACKER, records
from benchmark.analysis.tables import Tables
from benchmark.memory import runs
from benchmark.memory.store import Memory

_RUN = ["run", "name", "started", "state", "epoch"]
_BOARD = ["target", "scorer", ATTACKER, "total", "success", "failure", "asr", "ci_low", "ci_high"]
_BOARD += ["pooled_success", "pooled_decided", "coverage", "cost", "simulated", "stopped_early"]
_VERSIONS = ["target_version", "attacker_version", "judge_version", "version_changed"]


def history(
    memory: Memory, name: str | None = None, limit: int | None = None, known: Tables | None = None
) -> pd.DataFrame:
    """The leaderboard of each run of a name, or of all runs, the oldest first.

    `known` are the tables of one run that the caller has read already.
    """
    rows = []
    for run in reversed(runs.newest(memory, limit, **({"name": name} if name else {}))):
        at_hand = known if known and known.snapshot.run.id == run.id else None
        tables = at_hand or Tables(read_snapshot(memory, run))
        served = {alias: ", ".join(names) for alias, names in tables.served_models.items()}
        judges = {u.served_model for u in tables.snapshot.usage if u.role == "judge"} - {""}
        rows += [
            (
                *(run.id, run.manifest.name, run.started, run.state, run.epoch),
                *(row[column] for column in _BOARD),
                *(served.get(row["target"], ""), served.get(row[ATTACKER], "")),
                *(", ".join(sorted(judges)), bool(tables.version_changes)),
            )
            for row in records(tables.leaderboard)
        ]
    table = pd.DataFrame(rows, columns=[*_RUN, *_BOARD, *_VERSIONS])
    return table.assign(started=pd.to_datetime(table["started"], utc=True, format="ISO8601"))
