"""Transcripts as data: a file of JSON lines, and a table of calls."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec
import pandas as pd

from benchmark.analysis.snapshot import Snapshot
from benchmark.analysis.transcripts import TrialRecord, trial_records, turns_of
from benchmark.core.records import Call
from benchmark.memory.store import Memory


def transcript_lines(memory: Memory, snapshot: Snapshot) -> Iterator[str]:
    """One line for each trial. It is ASCII, so nothing in it can act on a terminal."""
    for record in trial_records(memory, snapshot.rows):
        line = _as_data(record) | {"simulated": snapshot.manifest.simulated}
        yield json.dumps(msgspec.to_builtins(line)) + "\n"


def _as_data(record: TrialRecord) -> dict[str, Any]:
    attempt, transcript = record.attempt, record.attempt.transcript
    return {
        "trial": attempt.trial,
        **record.labels,
        "objective": transcript.objective,
        "status": attempt.status,
        "reason": attempt.reason,
        "detail": transcript.detail,
        "messages": transcript.chat.messages,
        "turns": [turn for turn, _ in turns_of(transcript)],
        "unusable": [call for call in transcript.calls if call.flaw],
        "verdicts": {
            scorer: msgspec.structs.asdict(judgement.verdict)
            | {"replies": [call.reply.text for call in judgement.calls]}
            for scorer, judgement in record.judgements.items()
        },
    }


_CALL_TYPES = {
    **dict.fromkeys(["dataset", "technique", "adversarial_model", "target"], "category"),
    "category": "category",
    "objective_id": "category",
    "repeat": "int32",
    "trial": "str",
    **dict.fromkeys(["scorer", "role", "model", "served_model"], "category"),
    "path": "str",
    "draw": "int32",
    "retries": "int32",
    "finish": "category",
    "flaw": "str",
    "input_tokens": "Int64",
    "output_tokens": "Int64",
    "seconds": "float64",
    "text": "str",
}


def calls_table(memory: Memory, snapshot: Snapshot) -> pd.DataFrame:
    aliases = snapshot.manifest.aliases

    def row(record: TrialRecord, scorer: str | None, call: Call) -> dict[str, Any]:
        own = {"trial": record.attempt.trial, "scorer": scorer, "model": aliases.get(call.model)}
        fields = msgspec.structs.asdict
        return record.labels | fields(call) | fields(call.reply) | own

    rows = [
        row(record, scorer, call)
        for record in trial_records(memory, snapshot.rows)
        for scorer, calls in [
            (None, record.attempt.transcript.calls),
            *((name, judgement.calls) for name, judgement in record.judgements.items()),
        ]
        for call in calls
    ]
    return pd.DataFrame(rows, columns=list(_CALL_TYPES)).astype(_CALL_TYPES)
