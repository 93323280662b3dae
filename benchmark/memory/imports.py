"""Storing results from another tool as a run."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection

from benchmark.core.keys import digest
from benchmark.core.manifest import ObjectiveInfo, Run
from benchmark.core.records import ATTEMPT_VERSION, Transcript
from benchmark.core.verdict import DECIDED, Outcome
from benchmark.memory import runs
from benchmark.memory.encoding import Values, pack_transcript
from benchmark.memory.store import Memory
from benchmark.memory.tables import ATTEMPT, PIN, TRANSCRIPT, VERDICT

_NOT_RECORDED = {"refusals": 0, "malformed": 0, "blocks": 0, "truncations": 0, "seconds": 0.0}


class Result(NamedTuple):
    """How one trial ended elsewhere."""

    outcome: Outcome
    retry_records: int = 0
    retries: int = 0
    turns: int = 0
    transcript: Transcript | None = None
    reason: str = ""


class Place(NamedTuple):
    """Where a trial belongs, as places in its run's objectives and manifest."""

    objective: int
    cell: int
    repeat: int
    scorer: int


def store(
    memory: Memory,
    run: Run,
    objectives: list[ObjectiveInfo],
    trials: Iterable[tuple[Place, Result]],
) -> Run:
    """Every id derives from the run's, so storing the same run again changes nothing."""
    rows: dict[str, list[Values]] = {
        table.name: [] for table in (TRANSCRIPT, ATTEMPT, VERDICT, PIN)
    }
    for place, result in trials:
        attempt, verdict = digest(run.id, place), digest(run.id, place, "verdict")
        decided, won = result.outcome in DECIDED, result.outcome == "success"
        common = {"reason": result.reason, "usage": "[]"}
        rows[ATTEMPT.name].append(
            {"id": attempt, "trial": attempt, "status": "done" if decided else result.outcome}
            | {"turns": result.turns, "retries": result.retries, **common, **_NOT_RECORDED}
            | {"version": ATTEMPT_VERSION}
        )
        if decided:
            rows[VERDICT.name].append(
                {"id": verdict, "attempt": attempt, "outcome": result.outcome, "value": float(won)}
                | {"scorer": run.manifest.scorers[place.scorer].key, "retries": 0, **common}
                | {"turn": (won and result.turns) or None}
            )
        if result.transcript:
            content = pack_transcript(result.transcript)
            rows[TRANSCRIPT.name].append({"id": attempt, "content": content})
        rows[PIN.name].append(
            {"run": run.id, **place._asdict(), "retry_records": result.retry_records}
            | {"attempt": attempt, "verdict": verdict if decided else None}
        )

    def write(connection: Connection) -> None:
        for table in (TRANSCRIPT, ATTEMPT, VERDICT, PIN):
            if rows[table.name]:
                connection.execute(memory.insert_new(table), rows[table.name])

    memory.transact(write)
    runs.begin(memory, run, objectives)  # last, so that a run is never there in part
    return runs.find(memory, run=run.id)
