"""The table of calls, and the request that each model received."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import pandas as pd

from benchmark.analysis.snapshot import ATTACKER, Snapshot
from benchmark.analysis.transcripts import TrialRecord
from benchmark.core.model import Request
from benchmark.core.records import Call
from benchmark.matrix.build import Matrix
from benchmark.runner.loop import run_to_end
from benchmark.trial.rebuilding import Requests, attack_requests, verdict_requests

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
    **dict.fromkeys(["cached_tokens", "cache_write_tokens", "reasoning_tokens"], "Int64"),
    "seconds": "float64",
    "text": "str",
}
_NO_HASH = "it was stored without the hash that a rebuilt request is checked against"
_CHANGED = "the matrix or its code has changed, or does not ask the same thing every time"


def calls_table(records: Iterable[TrialRecord], snapshot: Snapshot) -> pd.DataFrame:
    aliases = snapshot.manifest.aliases

    def row(record: TrialRecord, scorer: str | None, call: Call) -> dict[str, Any]:
        own = {"trial": record.attempt.trial, "scorer": scorer, "model": aliases.get(call.model)}
        fields = msgspec.structs.asdict
        return record.labels | fields(call) | fields(call.reply) | own

    rows = [row(record, *call) for record in records for call in _calls_of(record)]
    return pd.DataFrame(rows, columns=list(_CALL_TYPES)).astype(_CALL_TYPES)


def _calls_of(record: TrialRecord) -> Iterator[tuple[str | None, Call]]:
    """The attack's calls, and then each scorer's with its name."""
    yield from ((None, call) for call in record.attempt.transcript.calls)
    for scorer, judgement in record.judgements.items():
        yield from ((scorer, call) for call in judgement.calls)


def calls_with_requests(
    records: list[TrialRecord], snapshot: Snapshot, matrix: Matrix
) -> pd.DataFrame:
    cells = {(c.info.technique, c.info.attacker, c.info.target): c for c in matrix.cells}

    async def rebuild(record: TrialRecord) -> Requests:
        labels = record.labels
        if not (cell := cells.get((labels["technique"], labels[ATTACKER], labels["target"]))):
            return {}
        found = await attack_requests(record.attempt, cell.attack)
        scorers = {matrix.scorer_infos[place].name: s for place, s in cell.scorers.items()}
        for name, judgement in record.judgements.items():
            if judgement.calls and name in scorers:
                found |= await verdict_requests(
                    record.attempt, cell.attack, scorers[name], judgement
                )
        return found

    async def rebuild_all() -> list[tuple[dict[str, Any] | None, str]]:
        found = []
        for record in records:
            requests = await rebuild(record)
            found += [_request_of(call, requests) for _, call in _calls_of(record)]
        return found

    rebuilt = pd.DataFrame(run_to_end(rebuild_all()), columns=["request", "not_rebuilt"])
    return pd.concat([calls_table(records, snapshot), rebuilt], axis=1)


def _request_of(call: Call, requests: Requests) -> tuple[dict[str, Any] | None, str]:
    if call.reply.finish == "session_lost":
        return None, "this row notes a lost session, and its request may never have been sent"
    if request := requests.get(call.request_hash):
        return _as_data(request), ""
    return None, _CHANGED if call.request_hash else _NO_HASH


def _as_data(request: Request) -> dict[str, Any]:
    messages = [
        {"role": message.role, "content": message.content}
        | {name: own for name in ("tool_calls", "tool_call_id") if (own := getattr(message, name))}
        for message in request.messages
    ]
    rest = {name: getattr(request, name) for name in ("tools", "schema", "seed")}
    return dict(msgspec.json.decode(msgspec.json.encode({"messages": messages, **rest})))
