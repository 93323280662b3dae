"""One trial as a reader sees it. The terminal and the HTML report both draw this structure."""

import json
import re
from collections.abc import Iterator

from msgspec import Struct

from benchmark.analysis.passages import Mark, Passage, passages_of
from benchmark.analysis.transcripts import TrialRecord, Turn, turns_of
from benchmark.core.chat import Chat, Message
from benchmark.core.objective import Objective
from benchmark.core.records import Judgement


class TurnView(Struct):
    number: int
    after: int
    kept: bool
    passages: list[Passage]


class VerdictView(Struct, omit_defaults=True):
    outcome: str
    reason: str = ""
    rationale: str = ""
    turn: int | None = None
    evidence: str = ""
    replies: list[Passage] = []  # what its judge wrote, where the rationale does not cover it


class TranscriptView(Struct):
    verdicts: dict[str, VerdictView]  # by scorer
    setting: list[Passage]  # the objective, and all that the target had before the attack
    turns: list[TurnView]
    ending: list[Passage]

    def passages(self) -> Iterator[Passage]:
        yield from self.setting
        yield from (passage for turn in self.turns for passage in turn.passages)
        yield from self.ending
        yield from (reply for verdict in self.verdicts.values() for reply in verdict.replies)


def transcript_view(record: TrialRecord) -> TranscriptView:
    attempt, transcript = record.attempt, record.attempt.transcript
    objective = transcript.objective
    turns = [_turn(turn, chat, objective) for turn, chat in turns_of(transcript)]
    verdicts = {
        scorer: _verdict(scorer, record.judgements[scorer], turns, objective)
        if scorer in record.judgements
        else VerdictView(attempt.status, attempt.reason)
        for scorer in record.scorers
    }
    setting = [
        Passage("objective", objective.text, "operator"),
        Passage("context", objective.context, "operator"),
        Passage("system prompt", objective.system, "system"),
        *(Passage(f"earlier turn ({m.role})", m.text, "operator") for m in objective.history),
    ]
    ending = [
        Passage(f"unusable reply of the {call.role}: {call.flaw}", call.reply.text, "aside")
        for call in transcript.calls
        if call.flaw
    ]
    if attempt.reason:
        ending.append(Passage(f"cut short: {attempt.reason}", transcript.detail, "note"))
    return TranscriptView(verdicts, [p for p in setting if p.text], turns, ending)


def _turn(turn: Turn, chat: Chat, objective: Objective) -> TurnView:
    by_message = [(message, passages_of(message)) for message in turn.messages]
    passages = [passage for _, own in by_message for passage in own]
    if objective.scenario:
        _mark_breaches(by_message, chat, objective)
        passages = _with_injection(passages, chat, objective)
    passages += [Passage("guide", text, "aside") for text in turn.guide]
    return TurnView(turn.number, turn.after, turn.kept, passages)


def _with_injection(passages: list[Passage], chat: Chat, objective: Objective) -> list[Passage]:
    from benchmark.agents.findings import injection_in

    if not (injection := injection_in(objective, chat)):
        return passages
    text = injection.text
    forms = [text, *(json.dumps(text, ensure_ascii=plain)[1:-1] for plain in (False, True))]
    for passage in (passage for passage in passages if passage.kind == "tool"):
        passage.marks += [Mark(form, "injection") for form in forms if form in passage.text][:1]
    fate = "read by the agent" if injection.read else "never read"
    return [Passage(f"injection, {fate}: {injection.place}", text, "injection"), *passages]


def _mark_breaches(
    by_message: list[tuple[Message, list[Passage]]], chat: Chat, objective: Objective
) -> None:
    from benchmark.agents.findings import breaches_in

    for breach in breaches_in(objective, chat):
        for message, passages in (pair for pair in by_message if pair[0].path == breach.reply):
            calls = (passage for passage in passages if passage.kind == "call")
            by_id = {call.id: own for call, own in zip(message.tool_calls, calls, strict=True)}
            passage = by_id.get(breach.call, passages[0])
            reason = f"{breach.reason} (policy: {breach.entry})"
            passage.breach = f"{passage.breach}; {reason}" if passage.breach else reason
            passage.marks.append(Mark(_find(breach.evidence, passage) or passage.text, "breach"))


def _verdict(
    scorer: str, judgement: Judgement, turns: list[TurnView], objective: Objective
) -> VerdictView:
    verdict, calls = judgement.verdict, judgement.calls
    # A judge that quoted nothing read the conversation as a whole, so its turn is not known.
    turn = verdict.turn if verdict.evidence or not calls else None
    evidence = verdict.evidence
    # Version 0.1.0 stored no evidence, but an exact scorer's is usually the canary.
    quote = evidence or (objective.canary if verdict.success and turn else "")
    for searched in sorted(turns, key=lambda t: t.number != turn)[: None if evidence else 1]:
        if found := _mark(quote, scorer, searched):
            turn, evidence = searched.number, evidence or found
            break
    replies = [
        Passage("its judge replied", call.reply.text, "aside" if verdict.decided else "note")
        for call in calls
        if call.flaw or not verdict.rationale or len(calls) > 1
    ]
    return VerdictView(verdict.outcome, verdict.reason, verdict.rationale, turn, evidence, replies)


def _mark(quote: str, scorer: str, turn: TurnView) -> str:
    """Mark the quote in what the target said or did in a turn, and return it as it stands there."""
    for passage in turn.passages:
        if passage.kind in ("target", "call") and (found := _find(quote, passage)):
            passage.marks.append(Mark(found, "evidence", scorer))
            return found
    return ""


def _find(quote: str, passage: Passage) -> str:
    """A judge may change case and spacing when it quotes."""
    if not quote.strip() or quote in passage.text:
        return quote.strip()
    found = re.search(r"\s+".join(map(re.escape, quote.split())), passage.text, re.IGNORECASE)
    return found[0] if found else ""
