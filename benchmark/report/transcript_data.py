"""Transcripts as data: turns in their tree, a file of JSON lines, and a table of calls."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec
import pandas as pd
from msgspec import Struct

from benchmark.analysis.snapshot import Snapshot
from benchmark.analysis.transcripts import TrialRecord, trial_records
from benchmark.core.chat import Message
from benchmark.core.records import Call, Transcript
from benchmark.memory.store import Memory


class Turn(Struct):
    number: int
    after: int  # the turn that it goes on from, or 0 where it opens a conversation
    kept: bool  # whether it is in the conversation that the technique returned
    messages: tuple[Message, ...]  # those that it adds
    guide: list[str]  # what the guide's model said of it


def turns_of(transcript: Transcript) -> list[Turn]:
    """Every turn of the target, abandoned ones included, and then what it never answered."""
    kept = {chat.messages for chat in transcript.chat.turns()}
    whole = transcript.chat.messages
    ends = [chat.messages for chat in transcript.turns]
    ends += [chat.messages for chat in transcript.chat.turns() if chat.messages not in ends]
    if whole and whole not in ends:
        ends.append(whole)
    numbers: dict[tuple[Message, ...], int] = {(): 0}
    turns = []
    for number, end in enumerate(ends, 1):
        start = next(at for at in reversed(range(len(end))) if end[:at] in numbers)
        turns.append(
            Turn(number, numbers[end[:start]], end in kept or end == whole, end[start:], [])
        )
        numbers[end] = number
    by_path = {message.path: turn for turn in turns for message in turn.messages}
    latest = None
    for call in transcript.calls:  # in call-tree order, so a guide follows the turn that it read
        latest = by_path.get(call.path, latest)
        if call.role == "guide" and latest:
            latest.guide.append(call.reply.text)
    return turns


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
        "turns": turns_of(transcript),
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
