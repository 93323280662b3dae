"""What the memory already has of some trials."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import exists, select

from benchmark.core.records import ATTEMPT_VERSION, Attempt, Call, Judgement
from benchmark.core.verdict import DECIDED, Outcome, Verdict
from benchmark.memory.encoding import Reasoning, decode, unpack, unpack_transcript
from benchmark.memory.store import Memory
from benchmark.memory.tables import ATTEMPT, JOURNAL, TRANSCRIPT, VERDICT

Scopes = dict[str, list[Call]]


class StoredVerdict(NamedTuple):
    id: str
    outcome: Outcome


@dataclass(slots=True)
class TrialStatus:
    """Where a trial stands: its retained attempt, and that attempt's verdicts by scorer key."""

    attempt: str
    status: str
    retry_records: int = 0
    verdicts: dict[str, StoredVerdict] = field(default_factory=dict)
    version: int = ATTEMPT_VERSION
    has_text: bool = True  # false once `prune` has deleted its transcript

    def decided_by(self, scorer: str) -> bool:
        return scorer in self.verdicts and self.verdicts[scorer].outcome in DECIDED


def statuses(memory: Memory, trials: Collection[str]) -> dict[str, TrialStatus]:
    """The newest attempt and verdicts of each trial.

    A merge can bring a failed record that is newer than a finished one. The finished one stands,
    unless it has an older version: it was then run again because it could be wrong.
    """
    a, v = ATTEMPT.c, VERDICT.c
    query = (
        select(a.trial, a.id, a.status, v.scorer, v.id, v.outcome, memory.column(a.version))
        .add_columns(exists().where(TRANSCRIPT.c.id == a.id))
        .outerjoin(VERDICT, v.attempt == a.id)
        .where(a.trial.in_(trials))
    )
    attempts: dict[str, dict[str, TrialStatus]] = defaultdict(dict)
    rows = sorted(memory.rows(query), key=lambda row: (row[5] in DECIDED, row[4] or ""))
    for trial, attempt, status, scorer, verdict, outcome, version, has_text in rows:
        found = attempts[trial].setdefault(
            attempt, TrialStatus(attempt, status, version=version, has_text=has_text)
        )
        if verdict:
            found.verdicts[scorer] = StoredVerdict(verdict, outcome)
    retained = {}
    for trial, tries in attempts.items():
        best = retained[trial] = max(tries.values(), key=_precedence)
        others = (other for other in tries.values() if other is not best)
        best.retry_records = sum(not _was_replaced(other, best) for other in others)
    return retained


def _was_replaced(other: TrialStatus, best: TrialStatus) -> bool:
    """Whether an attempt was run again although it had finished, which is not a retry."""
    return other.status == "done" and (other.version < best.version or not other.has_text)


def _precedence(found: TrialStatus) -> tuple[int, bool, bool, bool, str]:
    decided = any(map(found.decided_by, found.verdicts))
    return found.version, found.status == "done", found.has_text, decided, found.attempt


def journals(memory: Memory, trials: Collection[str]) -> dict[str, Scopes]:
    """The replies of unfinished work, by trial and scope."""
    found: dict[str, Scopes] = defaultdict(dict)
    query = select(JOURNAL.c.trial, JOURNAL.c.scope, JOURNAL.c.call)
    for trial, scope, call in memory.rows(query.where(JOURNAL.c.trial.in_(trials))):
        found[trial].setdefault(scope, []).append(decode(call, Call))
    return found


def attempts(memory: Memory, ids: Collection[str]) -> dict[str, Attempt]:
    """The attempts that have a transcript. Imported counts and pruned attempts have none."""
    a = ATTEMPT.c
    query = select(
        a.id, a.trial, a.status, a.reason, TRANSCRIPT.c.content, memory.column(a.version)
    )
    rows = memory.rows(query.join(TRANSCRIPT, TRANSCRIPT.c.id == a.id).where(a.id.in_(ids)))
    return {
        id_: Attempt(id_, trial, status, reason, unpack_transcript(content), version)
        for id_, trial, status, reason, content, version in rows
    }


def judgements(memory: Memory, ids: Collection[str]) -> dict[str, Judgement]:
    query = (
        select(*map(memory.column, VERDICT.c), ATTEMPT.c.trial, TRANSCRIPT.c.content)
        .select_from(VERDICT)
        .join(ATTEMPT, ATTEMPT.c.id == VERDICT.c.attempt)
        .outerjoin(TRANSCRIPT, TRANSCRIPT.c.id == VERDICT.c.id)
        .where(VERDICT.c.id.in_(ids))
    )
    found = {}
    for row in memory.rows(query):
        text = unpack(row.content, Reasoning) if row.content else Reasoning()
        breaches = tuple(filter(None, row.breaches.split(",")))
        verdict = Verdict(
            row.outcome, row.value, text.rationale, row.reason, row.turn, text.evidence, breaches
        )
        found[row.id] = Judgement(row.id, row.trial, row.attempt, row.scorer, verdict, text.calls)
    return found
