"""Records as rows. Text is stored as compressed JSON, with each message once."""

import zlib
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from benchmark.core.chat import Chat, Message
from benchmark.core.errors import StoreError
from benchmark.core.keys import digest
from benchmark.core.objective import Objective
from benchmark.core.records import Attempt, Call, Judgement, Transcript, usage_of
from benchmark.text.fingerprints import attack_fingerprint
from benchmark.text.json_objects import to_json

T = TypeVar("T")
Values = dict[str, Any]

BLOB_VERSION = 2
"""Version 1 was the bare value. Later ones wrap it with their number."""


class _Versioned(msgspec.Struct):
    version: int = 1
    value: msgspec.Raw = msgspec.Raw()


_decode_versioned = msgspec.json.Decoder(_Versioned | list[msgspec.Raw]).decode


class _StoredTranscript(msgspec.Struct):
    objective: Objective
    messages: list[Message]
    chats: list[tuple[list[int], dict[str, Any] | None]]  # the returned one, then each turn
    calls: tuple[Call, ...]
    detail: str
    ending: str = ""


class Reasoning(msgspec.Struct):
    """The text behind a verdict."""

    rationale: str = ""
    calls: tuple[Call, ...] = ()
    evidence: str = ""


def encode(value: object) -> bytes:
    return msgspec.json.encode({"version": BLOB_VERSION, "value": value})


def _unwrap(content: bytes) -> _Versioned:
    try:
        blob = _decode_versioned(content)
    except msgspec.DecodeError as error:
        raise _damaged(error) from None
    if isinstance(blob, list) or blob.version == 1:
        return _Versioned(1, msgspec.Raw(content))
    return blob


def version_of(content: bytes) -> int:
    return _unwrap(content).version


def decode(content: bytes, kind: type[T]) -> T:
    blob = _unwrap(content)
    if blob.version > BLOB_VERSION:
        raise StoreError("the memory holds a record of a later release; upgrade attacker-bench")
    try:
        return msgspec.json.decode(blob.value, type=kind)
    except msgspec.DecodeError as error:
        raise _damaged(error) from None


def pack(value: object) -> bytes:
    return zlib.compress(encode(value), level=1)


def unpack(content: bytes, kind: type[T]) -> T:
    try:
        return decode(zlib.decompress(content), kind)
    except zlib.error as error:
        raise _damaged(error) from None


def _damaged(error: Exception) -> StoreError:
    return StoreError(f"the memory holds a damaged record ({error}); restore a copy")


def pack_transcript(transcript: Transcript) -> bytes:
    places: dict[Message, int] = {}
    chats = [
        ([places.setdefault(message, len(places)) for message in chat.messages], chat.world)
        for chat in (transcript.chat, *transcript.turns)
    ]
    objective, calls, detail = transcript.objective, transcript.calls, transcript.detail
    return pack(_StoredTranscript(objective, list(places), chats, calls, detail, transcript.ending))


def unpack_transcript(content: bytes) -> Transcript:
    stored = unpack(content, _StoredTranscript)
    chat, *turns = (
        Chat(tuple(stored.messages[place] for place in places), world)
        for places, world in stored.chats
    )
    calls, detail = stored.calls, stored.detail
    return Transcript(stored.objective, chat, tuple(turns), calls, detail, stored.ending)


def attempt_values(attempt: Attempt) -> Values:
    calls = attempt.transcript.calls
    flaws = [call.flaw for call in calls if call.flaw and call.role == "attacker"]
    # A finished attack has asked again for any reply that it could not use.
    kept = [call for call in calls if not (call.flaw and attempt.status == "done")]
    return {
        "id": attempt.id,
        "trial": attempt.trial,
        "status": attempt.status,
        "reason": attempt.reason,
        "turns": len(attempt.transcript.turns),
        "refusals": flaws.count("refused"),
        "malformed": sum(flaw in ("empty", "truncated", "malformed") for flaw in flaws),
        "blocks": sum(_was_blocked(call) for call in calls),
        "truncations": sum(call.reply.finish == "length" for call in kept),
        "retries": _retries(calls),
        "seconds": sum(call.seconds for call in calls),
        "usage": to_json(usage_of(calls)),
        "version": attempt.version,
        "reply_hash": reply_hash(attempt.transcript),
        "fingerprint": attack_fingerprint(attempt.transcript),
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
        "breaches": ",".join(verdict.breaches),
    }


def reply_hash(transcript: Transcript) -> str:
    """Lets a run notice a target that always says the same, without reading any text."""
    chats = (transcript.chat, *transcript.turns)
    texts = {reply.text for chat in chats for reply in chat.replies if reply.text}
    return digest(sorted(texts))[:16] if texts else ""


def _was_blocked(call: Call) -> bool:
    finish = call.reply.finish
    return finish == "blocked" or (finish == "refused" and call.role == "target")


def _retries(calls: Sequence[Call]) -> int:
    return sum(
        call.retries + (call.draw > 0 or call.reply.finish == "session_lost") for call in calls
    )
