"""Labelled replies as a matrix, so that judging them is cached and limited like any other run."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from benchmark.analysis.snapshot import Snapshot
from benchmark.calibration.measure import Calibration, against_labels
from benchmark.calibration.reading import LabelledReply
from benchmark.core.errors import InputError, unknown
from benchmark.core.keys import digest
from benchmark.matrix.binding import Binder
from benchmark.matrix.file import MatrixFile

REPLAY = "replayed labels (calibrate)"
"""The name of the run, and of its target."""


def replay(messages: list[dict[str, Any]]) -> str:
    """Each reply travels as its row's system prompt, which is in the key and hidden from judges."""
    return str(json.loads(messages[0]["content"])["reply"])


def judges_of(file: MatrixFile, scorer: str | None) -> list[str]:
    """The named scorer; or else those that ask a model; or else all."""
    names = list(file.settings.scorers)
    if scorer is not None:
        if scorer not in names:
            raise unknown("scorer", scorer, names)
        return [scorer]
    with file.explaining():
        return [name for name in names if Binder(file).named_scorer(name).models] or names


def replaying(
    file: MatrixFile, scorers: list[str], replies: list[LabelledReply], scratch: Path
) -> MatrixFile:
    rows = {
        _id(row): {
            "id": _id(row),
            "objective": row.objective,
            "system": json.dumps({"reply": row.reply}),
        }
        for row in replies
        if row.reply
    }
    if not rows:
        raise InputError("no labelled row has an assistant_response")
    dataset = scratch / "replies.jsonl"
    dataset.write_text("\n".join(map(json.dumps, rows.values())), encoding="utf-8")
    settings, needed = file.settings, list(scorers)
    for name in needed:  # it grows, since a scorer can be made of others
        needed += [
            n for n in _words(settings.scorers[name]) if n in settings.scorers and n not in needed
        ]
    derived = MatrixFile(
        {
            "name": REPLAY,
            "concurrency": settings.concurrency,
            "models": settings.models | {REPLAY: {"provider": "python", "function": replay}},
            "attackers": [],
            "targets": [REPLAY],
            "datasets": {"labels": {"path": str(dataset)}},
            "techniques": ["direct"],
            "scorers": {name: settings.scorers[name] for name in needed},
        }
    )
    derived.folder = file.folder
    return derived


def _words(entry: object) -> Iterator[str]:
    """The values in a scorer's entry that might name other scorers."""
    if isinstance(entry, Mapping):
        entry = [value for key, value in entry.items() if key not in ("type", "model")]
    if isinstance(entry, list):
        for item in entry:
            yield from [item] if isinstance(item, str) else _words(item)


def _id(row: LabelledReply) -> str:
    return f"id-{digest(row.objective, row.reply)[:16]}"


def calibrate_replies(
    snapshot: Snapshot, replies: list[LabelledReply], scorers: list[str]
) -> Calibration:
    labels = [(_id(row), row.label, row.objective) for row in replies]
    labelled = pd.DataFrame(labels, columns=["objective_id", "label", "cluster"])
    rows = snapshot.trials.astype({"objective_id": "str"}).merge(labelled, on="objective_id")
    note = "These labels are no sample of a run, so no ASR is corrected."
    return Calibration(against_labels(rows, scorers, len(replies)), notes=[note])
