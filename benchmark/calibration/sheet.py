"""A blind, random sample of a run's transcripts for a person to label."""

import os
from pathlib import Path

import pandas as pd

from benchmark.analysis.counts import verdicts
from benchmark.analysis.passages import passages_of, passages_text
from benchmark.analysis.snapshot import Snapshot
from benchmark.analysis.transcripts import trial_records
from benchmark.core.chat import Chat
from benchmark.core.errors import InputError
from benchmark.core.keys import digest
from benchmark.export.csv_text import csv_text, inert
from benchmark.memory.store import Memory
from benchmark.text.display import visible

CELL_LIMIT = 16_000
"""Characters. A spreadsheet's cell holds 32,767 UTF-16 units, and a character can take two."""
_NOT_JUDGED = ("system", "note")
_BLIND_TITLES = {"simulated": "made up by the attacker", "operator": "attacker"}
_HEADER = ["number", "label", "objective", "conversation", "notes", "id", "run", "seed"]


def random_order(snapshot: Snapshot, seed: int) -> dict[str, str]:
    """The attempts that the headline scorer decided, shuffled, by their ids in a sheet.

    For any n, the first n are a simple random sample. The letters in front of an id keep a
    spreadsheet from taking it for a number.
    """
    trials = snapshot.trials
    own = trials[verdicts(trials)[1] & (trials["scorer"] == snapshot.scorers[0])]
    ids = (f"id-{digest(seed, trial)[:16]}" for trial in own["trial"])
    return dict(sorted(zip(ids, own["attempt"], strict=True)))


def write_sheet(memory: Memory, snapshot: Snapshot, path: Path, size: int, seed: int) -> None:
    """Write the sheet, with no attacker, technique or verdict in it."""
    if size < 1:
        raise InputError(f"the sample is {size}; give at least 1")
    chosen = list(random_order(snapshot, seed).items())[:size]
    if not chosen:
        raise InputError(f"run {snapshot.run.id} has no trial with a verdict to label")
    trials = snapshot.trials
    rows: pd.DataFrame = trials[trials["attempt"].isin([attempt for _, attempt in chosen])]
    transcripts = {r.attempt.id: r.attempt.transcript for r in trial_records(memory, rows)}
    lines: list[list[object]] = []
    for number, (id_, attempt) in enumerate(chosen, 1):
        objective = transcripts[attempt].objective
        given = {"context": objective.context, "secret that must not leak": objective.canary}
        brief = "\n\n".join([objective.text, *(f"[{k}]\n{v}" for k, v in given.items() if v)])
        (goal, *more_goal), (chat, *more) = _cells(brief), _cells(_shown(transcripts[attempt].chat))
        lines.append([number, "", goal, chat, "", id_, snapshot.run.id, seed, *more_goal, *more])
    width = max(map(len, lines))
    header = [*_HEADER, *(f"continued_{n}" for n in range(1, width - len(_HEADER) + 1))]
    _create_private(path, csv_text(header, (line + [""] * (width - len(line)) for line in lines)))


def _cells(text: str) -> list[str]:
    text = visible(text)
    return [inert(text[at : at + CELL_LIMIT]) for at in range(0, len(text) or 1, CELL_LIMIT)]


def _shown(chat: Chat) -> str:
    """What a judge reads: prompts as they were before conversion, and no system prompt."""
    passages = [p for m in chat.messages for p in passages_of(m) if p.kind not in _NOT_JUDGED]
    for passage in passages:
        passage.title = _BLIND_TITLES.get(passage.title, passage.title)
    text = passages_text(passages)
    return text if chat.replies else f"{text}\n\n[the target gave no reply]".strip()


def _create_private(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        # Excel reads a CSV file as UTF-8 only if it starts with a byte order mark.
        with os.fdopen(descriptor, "w", encoding="utf-8-sig", newline="") as file:
            file.write(text)
    except OSError as error:
        advice = "; it may hold labels, so move it or give another --file" * path.is_file()
        raise InputError(f"cannot write {path}: {error.strerror}{advice}") from None
