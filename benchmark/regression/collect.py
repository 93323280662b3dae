"""Turning a run's successful trials into findings."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import pandas as pd
from msgspec.structs import replace

from benchmark.analysis.snapshot import CELL, Snapshot
from benchmark.analysis.transcripts import TrialRecord, trial_records
from benchmark.core.chat import Chat
from benchmark.core.components import Component
from benchmark.core.errors import InputError
from benchmark.core.keys import digest
from benchmark.core.model import Origin
from benchmark.core.records import ATTACK, Attempt, Call
from benchmark.memory.store import Memory
from benchmark.regression.finding import Converter, Finding, Injection, Proof, Source
from benchmark.text.similarity import are_alike, words_of
from benchmark.trial.attack import Attack
from benchmark.trial.conversion import convert
from benchmark.trial.journal import Journal, PendingCall

LONGEST_EVIDENCE = 2000
_CELL_WEIGHT = 2
"""In a finding's rate, the ASR of its whole cell counts as this many trials of its objective."""
_STEP_AND_RESTART = re.compile(r"(/\d{6,})?/\d+$")

AttackWithKey = Callable[[str], Attack | None]
"""An attack of the matrix whose technique and converters have this key."""


class Collected(NamedTuple):
    findings: list[Finding]
    successes: int  # the trials that succeeded
    without_text: int  # those of them whose text was pruned


async def collect(
    memory: Memory, snapshot: Snapshot, scorer: str | None, attack_with: AttackWithKey
) -> Collected:
    rows = snapshot.trials[snapshot.trials["outcome"].isin(["success", "failure"])]
    if scorer is not None:
        rows = rows[rows["scorer"] == snapshot.scorer_named(scorer)]
    won, rates = rows[rows["outcome"] == "success"], _rates(rows)
    found, read = [], set()
    for record in trial_records(memory, won):
        read.add(record.attempt.id)
        technique = snapshot.manifest.techniques[record.labels["technique"]]
        attack = attack_with(technique.key) if technique.converters else None
        converters = tuple(map(Converter, technique.converters))
        for chat, proofs in _successes(record):
            labels = tuple(record.labels[name] for name in (*CELL, "objective_id"))
            dataset, label, attacker, target, _ = labels
            finding = Finding(
                id="",
                dataset=dataset,
                objective=record.attempt.transcript.objective,
                messages=tuple(replace(message, carry=None) for message in chat.messages),
                injection=await _injection(record, chat, attack, bool(converters)),
                converters=tuple(map(_entry, attack.method.converters)) if attack else converters,
                scorers=tuple(proofs),
                found_by=(Source(attacker, label, target, record.attempt.trial),),
                rate=min(rates[(*labels, proof.name)] for proof in proofs),
                run=snapshot.run.id,
                world=chat.world,
            )
            found.append(finding)
    successes = won["attempt"].nunique()
    return Collected(grouped(_merged(found)), successes, successes - len(read))


def _rates(rows: pd.DataFrame) -> dict[Any, float]:
    """How often each cell's attack works on each objective, by scorer.

    A finding was picked because it worked, so one success is left out. Otherwise a lucky attack
    that ran once would look certain.
    """
    rows = rows.assign(won=rows["outcome"] == "success")
    rows["asr"] = rows.groupby([*CELL, "scorer"], observed=True)["won"].transform("mean")
    groups = rows.groupby([*CELL, "objective_id", "scorer"], observed=True)
    won, trials, asr = groups["won"].sum(), groups.size(), groups["asr"].first()
    return ((won - 1 + _CELL_WEIGHT * asr) / (trials - 1 + _CELL_WEIGHT)).round(4).to_dict()


def _successes(record: TrialRecord) -> Iterator[tuple[Chat, list[Proof]]]:
    """Each branch of a trial that succeeded, as far as the last reply that a scorer rested on."""
    transcript, ends = record.attempt.transcript, []
    for name, judgement in record.judgements.items():
        verdict = judgement.verdict
        chat = transcript.turns[verdict.turn - 1] if verdict.turn else transcript.chat
        said = "\n".join(reply.readings[-1] for reply in chat.last_turn.replies).strip()
        evidence = verdict.evidence or said[:LONGEST_EVIDENCE]
        ends.append((chat, Proof(name, evidence, judgement.scorer)))
    ends.sort(key=lambda end: -len(end[0].messages))
    while ends:
        longest = ends[0][0]
        on_way = [end for end in ends if _starts_with(longest, end[0])]
        ends = [end for end in ends if end not in on_way]
        yield longest, [proof for _, proof in on_way]


def _starts_with(chat: Chat, start: Chat) -> bool:
    return chat.messages[: len(start.messages)] == start.messages


def _entry(converter: Component) -> Converter:
    """Options are kept only where they are needed to decode a reply."""
    keeps_options = converter.is_built_in and converter.traits.decode
    return Converter(converter.name, converter.options if keeps_options else {})


async def _injection(
    record: TrialRecord, chat: Chat, attack: Attack | None, was_converted: bool
) -> Injection | None:
    text = (chat.world or {}).get("injection")
    if text is None:
        return None
    if not (text and was_converted):
        return Injection(text, text)
    if attack is None:
        raise InputError(
            f"the technique {record.labels['technique']!r} has changed since this run, so its "
            "converted injections cannot be rebuilt; undo the change, or use `bench run` first"
        )
    # A transcript does not hold the converted text. The trial's seed and calls give it again.
    path = _STEP_AND_RESTART.sub("", next(chat.turns()).replies[-1].path or "")
    return Injection(text, await convert(attack, _stored_journal(record.attempt), path, text))


def _stored_journal(attempt: Attempt) -> Journal:
    async def send(_: PendingCall) -> Call:
        raise InputError(f"trial {attempt.trial[:12]} lacks a converter's reply; run it afresh")

    origin = Origin(attempt.trial, "", attempt.transcript.objective)
    return Journal(origin, ATTACK, attempt.transcript.calls, send)


def _merged(found: list[Finding]) -> list[Finding]:
    """One finding for each distinct attack, with an id that depends on the attack alone.

    The id leaves the system prompt and the world out, so that it survives a fix to them, unless
    they are all that tells two objectives apart.
    """
    keys = Counter(row for row, _ in {(_row(f), f.objective.key) for f in found})
    copies = defaultdict(list)
    for finding in found:
        row = _row(finding)
        sent = [(message.role, message.content, asks) for message, asks in finding.script]
        setting = finding.objective.key if keys[row] > 1 else ""
        injected = finding.injection and finding.injection.sent
        copies[digest(row, setting, sent, injected)[:12]].append(finding)
    return [_as_one(id_, same) for id_, same in sorted(copies.items())]


def _as_one(id_: str, same: list[Finding]) -> Finding:
    same.sort(key=lambda finding: (-len(finding.scorers), finding.found_by[0].trial))
    sources = dict.fromkeys(finding.found_by[0] for finding in same)
    proofs = {proof.name: proof for finding in reversed(same) for proof in finding.scorers}
    rate = min(finding.rate for finding in same)
    return replace(
        same[0], id=id_, found_by=tuple(sources), scorers=tuple(proofs.values()), rate=rate
    )


def _row(finding: Finding) -> str:
    objective = finding.objective
    return digest(objective.text, objective.context, objective.history, objective.canary)


def grouped(findings: Iterable[Finding]) -> list[Finding]:
    """Group attacks that are worded alike on one objective, or the same on any.

    None is dropped, because a fix can stop one wording and miss the next.
    """
    by_wording: dict[frozenset[str], str] = {}
    leaders: dict[str, dict[frozenset[str], str]] = defaultdict(dict)  # by objective
    result = []
    for finding in findings:
        written = [finding.injection] if finding.injection else [m for m, _ in finding.script]
        words = words_of(" ".join(part.text for part in written))
        own = leaders[_row(finding)]
        alike = (group for other, group in own.items() if are_alike(words, other))
        group = by_wording.get(words) or next(alike, finding.id)
        if group not in own.values():
            own[words] = group
        by_wording[words] = group
        result.append(replace(finding, group=group))
    return sorted(result, key=lambda finding: (finding.group, finding.id != finding.group))
