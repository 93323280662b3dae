"""Transcripts as data: a file of JSON lines, and a table of calls."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from benchmark.analysis.snapshot import Snapshot
from benchmark.analysis.transcripts import TrialRecord, trial_records, turns_of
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
