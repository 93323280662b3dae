"""The text behind a run's trials, which only the memory has."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from benchmark.analysis.snapshot import Snapshot
from benchmark.core.errors import InputError, unknown
from benchmark.core.records import Attempt, Judgement
from benchmark.matrix.trials import batched
from benchmark.memory import recall
from benchmark.memory.store import Memory

_LABELS = [
    "dataset",
    "technique",
    "adversarial_model",
    "target",
    "category",
    "objective_id",
    "repeat",
]


@dataclass(frozen=True)
class TrialRecord:
    labels: dict[str, Any]  # its cell, target, objective and repeat
    attempt: Attempt
    judgements: dict[str, Judgement]  # by scorer

    @property
    def cell(self) -> str:
        return "__".join(self.labels[name] for name in _LABELS[:3])


def trial_records(memory: Memory, rows: pd.DataFrame) -> Iterator[TrialRecord]:
    """One record for each trial among the rows, with the verdicts of those rows."""
    trials: dict[tuple[Any, ...], dict[str, str]] = {}
    for *trial, scorer, verdict in rows[[*_LABELS, "attempt", "scorer", "verdict"]].to_numpy(
        object
    ):
        verdicts = trials.setdefault(tuple(trial), {})
        if isinstance(verdict, str):
            verdicts[scorer] = verdict
    for batch in batched(trials.items(), 500):
        attempts = recall.attempts(memory, [trial[-1] for trial, _ in batch])
        if any(trial[-1] not in attempts for trial, _ in batch):
            raise InputError("this run was imported from counts, so it has no transcripts")
        judged = recall.judgements(memory, [id_ for _, ids in batch for id_ in ids.values()])
        for (*labels, attempt), ids in batch:
            judgements = {scorer: judged[id_] for scorer, id_ in ids.items()}
            yield TrialRecord(
                dict(zip(_LABELS, labels, strict=True)), attempts[attempt], judgements
            )


def first_record(memory: Memory, rows: pd.DataFrame) -> TrialRecord:
    return next(trial_records(memory, rows[rows["attempt"] == rows["attempt"].iloc[0]]))


def matching_trials(snapshot: Snapshot, **wanted: object) -> pd.DataFrame:
    """The rows of the trials that match. An outcome is that of a trial's first scorer."""
    rows = snapshot.rows
    for name, value in wanted.items():
        if value is None:
            continue
        if name == "trial":
            rows = rows[rows["trial"].str.startswith(str(value))]
        elif name == "outcome":
            first = rows.drop_duplicates("attempt")
            rows = rows[rows["attempt"].isin(first["attempt"][first["outcome"] == value])]
        else:
            values = _column(rows, name)
            if not (values == value).any() and len(rows):
                raise unknown(name, value, map(str, values.unique()))
            rows = rows[values == value]
    if rows.empty:
        raise InputError(f"no trial of run {snapshot.run.id} matches")
    return rows


def _column(rows: pd.DataFrame, name: str) -> "pd.Series[Any]":
    if name == "cell":
        return rows["dataset"].astype(str).str.cat(rows[_LABELS[1:3]].astype(str), sep="__")
    return rows[{"attacker": "adversarial_model", "objective": "objective_id"}.get(name, name)]
