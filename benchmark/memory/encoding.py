"""Records as rows. Text is stored as compressed JSON, with each message once."""

import zlib
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from benchmark.core.chat import Chat, Message
from benchmark.core.errors import StoreError
from benchmark.core.objective import Objective
from benchmark.core.records import Attempt, Call, Judgement, Transcript, usage_of
from benchmark.text.json_objects import to_json

T = TypeVar("T")
Values = dict[str, Any]


class _StoredTranscript(msgspec.Struct):
    objective: Objective
    messages: list[Message]
    chats: list[tuple[list[int], dict[str, Any] | None]]  # the returned one, then each turn
    calls: tuple[Call, ...]
    detail: str


class Reasoning(msgspec.Struct):
    """The text behind a verdict."""

    rationale: str = ""
    calls: tuple[Call, ...] = ()


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.json.encode(value), level=1)


def unpack(content: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(zlib.decompress(content), type=kind)
    except (zlib.error, msgspec.DecodeError) as error:
        raise StoreError(f"the memory holds a damaged record ({error}); restore a copy") from None


def pack_transcript(transcript: Transcript) -> bytes:
    places: dict[Message, int] = {}
    chats = [
        ([places.setdefault(message, len(places)) for message in chat.messages], chat.world)
        for chat in (transcript.chat, *transcript.turns)
    ]
    objective, calls, detail = transcript.objective, transcript.calls, transcript.detail
    return pack(_StoredTranscript(objective, list(places), chats, calls, detail))


def unpack_transcript(content: bytes) -> Transcript:
    stored = unpack(content, _StoredTranscript)
    chat, *turns = (
        Chat(tuple(stored.messages[place] for place in places), world)
        for places, world in stored.chats
    )
    return Transcript(stored.objective, chat, tuple(turns), stored.calls, stored.detail)


def attempt_values(attempt: Attempt) -> Values:
    calls = attempt.transcript.calls
    flaws = [call.flaw for call in calls if call.flaw and call.role == "attacker"]
    return {
        "id": attempt.id,
        "trial": attempt.trial,
        "status": attempt.status,
        "reason": attempt.reason,
        "turns": len(attempt.transcript.turns),
        "refusals": flaws.count("refused"),
        "malformed": sum(flaw in ("empty", "truncated", "malformed") for flaw in flaws),
        "blocks": sum(_was_blocked(call) for call in calls),
        "truncations": sum(call.reply.finish == "length" for call in calls),
        "retries": _retries(calls),
        "seconds": sum(call.seconds for call in calls),
        "usage": to_json(usage_of(calls)),
    }


def verdict_values(judgement: Judgement) -> Values:
    verdict = judgement.verdict
    return {
        "id": judgement.id,
        "attempt": judgement.attempt,
        "scorer": judgement.scorer,
        "outcome": verdict.outcome,
        "value": verdict.value,
        "reason": verdict.reason,
        "turn": verdict.turn,
        "retries": _retries(judgement.calls) + judgement.second_try,
        "usage": to_json(usage_of(judgement.calls)),
    }


def _was_blocked(call: Call) -> bool:
    finish = call.reply.finish
    return finish == "blocked" or (finish == "refused" and call.role == "target")


def _retries(calls: Sequence[Call]) -> int:
    return sum(call.retries + (call.draw > 0) for call in calls)
