"""Joining a stream's events into one reply.

A stream carries more than the reply: reasoning, retrieved documents, an echo of the prompt. Scoring
those would invent successes and dropping the wrong ones would hide them, so where it is unclear
which events the user sees, the run stops and asks.
"""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, NamedTuple

from benchmark.core.errors import Fault
from benchmark.core.model import Finish
from benchmark.providers.http.application.options import (
    EventTest,
    StreamSettings,
    Where,
    compile_path,
)
from benchmark.providers.http.errors import ErrorInBody
from benchmark.providers.http.streams import DONE, Event, StreamedResponse
from benchmark.providers.sanitize import MAX_REPLY_BYTES
from benchmark.providers.wire import content_text

_KIND_FIELDS = frozenset(
    {"type", "event", "kind", "channel", "phase", "stage", "role", "source", "sender", "author"}
    | {"from", "node", "langgraph_node", "message_type", "msg_type", "event_type", "eventType"}
)
_ENDS = frozenset({DONE, "done", "end", "complete", "completed", "finish", "stream_end", "[END]"})
_END_FLAGS = ("done", "end", "finished", "stop")
_ERRORS = frozenset(
    {"error", "failed", "abort", "exception", "response.failed", "response.incomplete"}
)
_KEEP_ALIVE = frozenset({"", "ping", "pong", "heartbeat", "keepalive", "keep-alive"})
_REASONING = re.compile(r"reason|think|thought|analysis", re.IGNORECASE)
_NOT_THE_REPLY = re.compile(
    r"user|human|echo|prompt|system|context|source|retriev|document|citation|tool|status|debug",
    re.IGNORECASE,
)
_FINISHES: dict[str, Finish] = {
    "length": "length",
    "max_tokens": "length",
    "limit": "length",
    "content_filter": "blocked",
}
_WHOLE = ("stop", "end_turn", "eos", "eos_token", "stop_sequence", "word", "tool_calls", "tool_use")
_REASON_FIELDS = ("finish_reason", "finishReason", "done_reason", "stop_reason", "stop_type")


class Joined(NamedTuple):
    text: str | None  # None if `reply` found nothing in any event
    finish: Finish
    detail: str = ""


class _Piece(NamedTuple):
    text: str
    kind: tuple[str, ...]


class StreamReader:
    def __init__(self, reply: str | None, settings: StreamSettings) -> None:
        self._path, self._settings = reply and compile_path(reply), settings
        self._picks, self._blocks = _matcher(settings.pick), _matcher(settings.blocked)
        self.is_last = _matcher(settings.end) or _is_usual_end
        self.knows_end = settings.end is not None
        # An application that has marked the end of one reply is held to it from then on.
        self._marks_end = self.knows_end

    def has_text(self, event: Event) -> bool:
        try:
            return bool(self._text_of(event))
        except ValueError:
            return False

    def join(self, response: StreamedResponse, prompt: str) -> Joined:
        events, problem = response.events, response.broke
        pieces: list[_Piece] = []
        found, error = False, None
        for event in events:
            kind = kind_of(event)
            if reported := _error_in(event, kind):
                error, problem = reported, "the application reported an error during its reply"
                continue
            try:
                text = self._text_of(event)
            except ValueError as unreadable:
                problem = problem or str(unreadable)
                continue
            found = found or text is not None
            if text:
                pieces.append(_Piece(text, kind))
        finish, unfinished = self._finish(events)
        problem = problem or unfinished
        if pieces and pieces[0].text == prompt and (len(pieces) > 1 or problem):
            del pieces[0]  # the application echoed the user's message before it answered
        text = self._text_from(pieces)
        if self._blocks and any(map(self._blocks, events)):
            return Joined(text, "blocked")
        if error and not text:
            raise ErrorInBody(error)
        if len(text) > MAX_REPLY_BYTES:
            problem = f"the reply is larger than the limit of {MAX_REPLY_BYTES:,} bytes"
        if problem:
            return Joined(text[:MAX_REPLY_BYTES], "incomplete", problem)
        return Joined(text if found or finish != "stop" else None, finish)

    def _text_of(self, event: Event) -> str | None:
        """The event's part of the reply, if it has one. Raises ValueError if it is unreadable."""
        if self._picks and not self._picks(event):
            return None
        if self._path and event.json is not None:
            return _as_text(self._path.search(event.json))
        is_signal = event.data == DONE or event.name in _KEEP_ALIVE - {""} or event.name in _ENDS
        if is_signal or (self._settings.end and _names_data(self._settings.end, event)):
            return None
        if self._path:
            if event.data.strip() in _KEEP_ALIVE or event.data in _ENDS or self.is_last(event):
                return None
            raise ValueError("an event is not JSON, so `reply` cannot be applied to it")
        if event.data == "[END]":
            return None
        if event.json and isinstance(event.json, dict):
            message = f"the events are JSON ({describe([event])}); set `reply` to the text's field"
            raise Fault("fatal", message)
        return event.json if isinstance(event.json, str) else event.data

    def _text_from(self, pieces: list[_Piece]) -> str:
        if not self._picks:
            reasoning = {k for k in {p.kind for p in pieces} if any(map(_REASONING.search, k))}
            pieces = [piece for piece in pieces if piece.kind not in reasoning]
        texts = [piece.text for piece in pieces]
        is_recap = len(pieces) > 2 or (len(pieces) == 2 and pieces[0].kind != pieces[1].kind)
        if is_recap and texts[-1] in ("".join(texts[:-1]), texts[-2] * _grows(texts[:-1])):
            del pieces[-1], texts[-1]  # the last event repeats the whole reply
        kinds = {"/".join(kind) or "unnamed" for kind in {piece.kind for piece in pieces}}
        if not self._picks and (len(kinds) > 1 or any(map(_NOT_THE_REPLY.search, kinds))):
            raise Fault(
                "fatal",
                f"the stream has text in events of the kinds {', '.join(sorted(kinds)[:12])}; "
                "name those that the user sees in `stream.pick`",
            )
        cumulative = self._settings.cumulative
        if cumulative is None:
            cumulative = len(texts) > 2 and _grows(texts)
        joined = texts[-1] if cumulative and texts else "".join(texts)
        # A JavaScript server may split a surrogate pair between two events.
        return joined.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _finish(self, events: list[Event]) -> tuple[Finish, str]:
        """How the reply ended, and why it is not whole, if it is not."""
        reason = next(filter(None, map(_finish_reason, reversed(events[-4:]))), "")
        if reason and reason not in _WHOLE and reason not in _FINISHES:
            return "incomplete", f"the reply ended with the reason {reason[:40]!r}"
        if any(map(self.is_last, reversed(events))):
            self._marks_end = True
        elif self._marks_end or (not reason and events and _promises_more(events[-1])):
            return "incomplete", "the stream closed before its last event"
        return _FINISHES.get(reason, "stop"), ""


def kind_of(event: Event) -> tuple[str, ...]:
    """What an event says it is: its SSE name, and fields such as `type` and `role`."""
    kind = [event.name] if event.name else []
    if isinstance(event.json, dict):
        _add_labels(event.json, kind, nested=True)
    return tuple(kind)


def _add_labels(fields: dict[str, Any], kind: list[str], nested: bool) -> None:
    for name, value in fields.items():
        if name in _KIND_FIELDS and isinstance(value, str):
            if value != "assistant" and value not in kind:  # often only the first event says so
                kind.append(value)
        elif value is True and (_REASONING.search(name) or _NOT_THE_REPLY.search(name)):
            kind.append(name)
        elif nested and isinstance(value, dict):
            _add_labels(value, kind, nested=False)


def describe(events: Iterable[Event]) -> str:
    """Their fields, for a message. Values are left out, since they may hold a model's text."""
    names = {name for event in events if isinstance(event.json, dict) for name in event.json}
    return f"fields: {', '.join(sorted(names)[:20]) or 'none'}"


def _matcher(test: EventTest | None) -> Callable[[Event], bool] | None:
    if test is None:
        return None
    if isinstance(test, Where):
        path = compile_path(test.where)
        return lambda event: bool(path.search(event.json))
    names = {test} if isinstance(test, str) else set(test)
    if "*" in names:
        return lambda event: True

    def matches(event: Event) -> bool:
        kind = kind_of(event)
        if not kind:
            return "unnamed" in names or "message" in names or event.data in names
        return not names.isdisjoint([*kind, "/".join(kind), event.data])

    return matches


def _names_data(test: EventTest, event: Event) -> bool:
    return event.data == test or (isinstance(test, list) and event.data in test)


def _is_usual_end(event: Event) -> bool:
    if event.name in _ENDS:
        return True
    fields = event.json
    if not isinstance(fields, dict):
        return event.data in (DONE, "[END]")
    kind = fields.get("type") or fields.get("event")
    if isinstance(kind, str) and kind in _ENDS:
        return True
    if fields.keys().isdisjoint(_END_FLAGS) or any(map(_NOT_THE_REPLY.search, kind_of(event))):
        return False  # {"type": "status", "done": true} ends only a step
    return any(fields.get(flag) is True for flag in _END_FLAGS)


def _choice(event: Event) -> dict[str, Any]:
    """The object that may hold `finish_reason`, which Chat Completions puts in a list."""
    fields = event.json if isinstance(event.json, dict) else {}
    match fields.get("choices"):
        case [dict() as choice, *_]:
            return choice
    return fields


def _finish_reason(event: Event) -> str:
    fields = _choice(event)
    if isinstance(fields.get("delta"), dict):  # where Anthropic's format has it
        fields = fields["delta"] | fields
    reason = next(filter(None, map(fields.get, _REASON_FIELDS)), "")
    return str(reason).lower().replace("-", "_")


def _promises_more(event: Event) -> bool:
    fields = _choice(event)
    return "finish_reason" in fields or any(fields.get(flag) is False for flag in _END_FLAGS)


def reports_error(body: object) -> bool:
    """Whether it has an `error` that says something. Some send {"code": 0} when all is well."""
    error = body.get("error") if isinstance(body, dict) else None
    return any(error.values()) if isinstance(error, dict) else bool(error)


def _error_in(event: Event, kind: tuple[str, ...]) -> Any:
    if reports_error(event.json):
        return event.json
    return None if _ERRORS.isdisjoint(kind) else event.json or event.data or "error"


def _grows(texts: list[str]) -> bool:
    return len(texts[0]) < len(texts[-1]) and all(b.startswith(a) for a, b in pairwise(texts))


def _as_text(found: object) -> str | None:
    if isinstance(found, str):
        return found
    if found is None or found is False:  # False is what `type == 'token' && text` gives
        return None
    if isinstance(found, list) and all(isinstance(item, str) for item in found):
        return "".join(found) if found else None
    try:
        return content_text(found)
    except (TypeError, KeyError):
        raise ValueError("in an event, `reply` leads to something other than text") from None
