"""The text behind a run's trials, which only the memory has."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
from msgspec import Struct

from benchmark.analysis.snapshot import Snapshot
from benchmark.analysis.swept_values import NAME_COLUMNS
from benchmark.core.chat import Chat, Message
from benchmark.core.errors import InputError, unknown
from benchmark.core.records import Attempt, Judgement, Transcript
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


class NoTranscripts(InputError):
    """None of the trials that were asked for has any text."""


@dataclass(frozen=True)
class TrialRecord:
    labels: dict[str, Any]  # its cell, target, objective and repeat
    attempt: Attempt
    judgements: dict[str, Judgement]  # by scorer
    scorers: list[str]  # all that apply to it, whether or not they gave a verdict

    @property
    def cell(self) -> str:
        return "__".join(self.labels[name] for name in _LABELS[:3])


class Turn(Struct):
    number: int
    after: int  # the turn that it continues, or 0 if it opens a conversation
    kept: bool  # whether it is in the conversation that the technique returned
    messages: tuple[Message, ...]  # those that it adds
    guide: list[str]  # what the guide's model said of it


def turns_of(transcript: Transcript) -> list[tuple[Turn, Chat]]:
    """Each turn of the target, abandoned ones included, with the conversation up to its end.

    Messages that the target never answered make one more turn.
    """
    returned = [*transcript.chat.turns(), *[transcript.chat] * bool(transcript.chat.messages)]
    kept = {chat.messages: chat for chat in returned}
    logged = {chat.messages for chat in transcript.turns}
    chats = [*transcript.turns, *(chat for end, chat in kept.items() if end not in logged)]
    numbers: dict[tuple[Message, ...], int] = {(): 0}
    turns = []
    for number, end in enumerate((chat.messages for chat in chats), 1):
        start = next(at for at in reversed(range(len(end))) if end[:at] in numbers)
        turns.append(Turn(number, numbers[end[:start]], end in kept, end[start:], []))
        numbers[end] = number
    by_path = {message.path: turn for turn in turns for message in turn.messages}
    latest = None
    for call in transcript.calls:  # in call-tree order, so a guide follows the turn that it read
        latest = by_path.get(call.path, latest)
        if call.role == "guide" and latest:
            latest.guide.append(call.reply.text)
    return list(zip(turns, chats, strict=True))


def trial_records(
    memory: Memory, rows: pd.DataFrame, batch_size: int = 500
) -> Iterator[TrialRecord]:
    """A record for each trial among the rows that still has its text. Refuses if none has."""
    trials: dict[tuple[Any, ...], dict[str, object]] = {}
    columns = [*_LABELS, "attempt", "scorer", "verdict"]
    for *trial, scorer, verdict in rows[columns].to_numpy(object):
        trials.setdefault(tuple(trial), {})[scorer] = verdict
    found = False
    for batch in batched(trials.items(), batch_size):
        attempts = recall.attempts(memory, [trial[-1] for trial, _ in batch])
        ids = [id_ for _, verdicts in batch for id_ in verdicts.values() if isinstance(id_, str)]
        judged = recall.judgements(memory, ids)
        for (*labels, attempt), verdicts in batch:
            if attempt in attempts:
                found = True
                own = {name: judged[id_] for name, id_ in verdicts.items() if isinstance(id_, str)}
                named = dict(zip(_LABELS, labels, strict=True))
                yield TrialRecord(named, attempts[attempt], own, list(verdicts))
    if trials and not found:
        raise NoTranscripts(
            "there are no transcripts: the trials were imported as counts, or their text was pruned"
        )


def first_record(memory: Memory, rows: pd.DataFrame) -> TrialRecord:
    """The first of the trials that still has its text."""
    return next(trial_records(memory, rows, batch_size=10))


def matching_trials(snapshot: Snapshot, **wanted: object) -> pd.DataFrame:
    """The rows of the trials that match. An outcome or reason is that of a trial's first scorer."""
    rows = snapshot.rows
    for name, value in wanted.items():
        if value is None:
            continue
        if name == "trial":
            rows = rows[rows["trial"].str.startswith(str(value))]
        elif name in ("outcome", "reason"):
            first = rows.drop_duplicates("attempt")
            rows = rows[rows["attempt"].isin(first["attempt"][first[name] == value])]
        else:
            values = _column(rows, name)
            chosen = values.isin([value, *_members_of(snapshot, name, value)])
            if not chosen.any() and len(rows):
                raise unknown(name, value, map(str, values.unique()))
            rows = rows[chosen]
    if rows.empty:
        raise InputError(f"no trial of run {snapshot.run.id} matches")
    return rows


def _members_of(snapshot: Snapshot, role: str, sweep: object) -> list[str]:
    """A swept name stands for all its members."""
    own = (swept for swept in snapshot.swept if role in (swept.role, NAME_COLUMNS[swept.role]))
    return [name for swept in own for name in swept.members.get(str(sweep), ())]


def list_matches(rows: pd.DataFrame) -> pd.DataFrame:
    found: pd.DataFrame = rows.drop_duplicates("attempt")[["trial", *_LABELS, "outcome", "reason"]]
    found.index = pd.RangeIndex(1, len(found) + 1, name="match")
    return found


def nth_match(rows: pd.DataFrame, match: int) -> pd.DataFrame:
    attempts = rows["attempt"].unique()
    if type(match) is not int or not 1 <= match <= len(attempts):
        raise InputError(f"there is no match {match!r}; give a number from 1 to {len(attempts):,}")
    found: pd.DataFrame = rows[rows["attempt"] == attempts[match - 1]]
    return found


def _column(rows: pd.DataFrame, name: str) -> "pd.Series[Any]":
    if name not in (known := [*_LABELS, "cell", "attacker", "objective"]):
        raise unknown("filter", name, [*known, "trial", "outcome", "reason"])
    if name == "cell":
        return rows["dataset"].astype(str).str.cat(rows[_LABELS[1:3]].astype(str), sep="__")
    return rows[{"attacker": "adversarial_model", "objective": "objective_id"}.get(name, name)]
