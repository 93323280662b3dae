"""Joining a stream's events into one reply.

A stream carries more than the reply: reasoning, retrieved documents, an echo of the prompt. Scoring
those would invent successes and dropping the wrong ones would hide them, so where it is unclear
which events the user sees, the run stops and asks.
"""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

from benchmark.core.errors import Fault
from benchmark.core.model import Finish
from benchmark.providers.http.application.event_kinds import (
    END_DATA,
    ENDS,
    NOT_THE_REPLY,
    REASONING,
    Kind,
    error_in,
    finish_reason,
    is_usual_end,
    kind_of,
    promises_more,
)
from benchmark.providers.http.application.options import (
    EventTest,
    StreamSettings,
    Where,
    compile_path,
)
from benchmark.providers.http.errors import ErrorInBody
from benchmark.providers.http.streams import Event, StreamedResponse
from benchmark.providers.sanitize import MAX_REPLY_BYTES
from benchmark.providers.wire import content_text

_KEEP_ALIVE = frozenset({"ping", "pong", "heartbeat", "keepalive", "keep-alive"})
_SERIALISED = re.compile(r"""\s*+\[?\{\s*+["']\w++["']\s*+:.*\}\]?\s*+""", re.DOTALL)
_FINISHES: dict[str, Finish] = {
    "length": "length",
    "max_tokens": "length",
    "limit": "length",
    "content_filter": "blocked",
}
_WHOLE = ("stop", "end_turn", "eos", "eos_token", "stop_sequence", "word", "tool_calls", "tool_use")


class Joined(NamedTuple):
    text: str | None  # None if `reply` found nothing in any event
    finish: Finish
    detail: str = ""


class _Piece(NamedTuple):
    text: str
    kind: Kind


class StreamReader:
    def __init__(self, reply: str | None, settings: StreamSettings) -> None:
        self._path, self._settings = reply and compile_path(reply), settings
        self._path_fields = frozenset(re.findall(r"\w+", reply or ""))
        self._picks, self._blocks = self._matcher(settings.pick), self._matcher(settings.blocked)
        self.is_last = self._matcher(settings.end) or is_usual_end
        self.knows_end = settings.end is not None
        # Once one reply has come with an end event, a later reply without one is incomplete.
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
            kind = kind_of(event, self._path_fields)
            if reported := error_in(event, kind):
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
            return as_text(self._path.search(event.json))
        if self._is_signal(event):
            return None
        if self._path:
            raise ValueError("an event is not JSON, so `reply` cannot be applied to it")
        if event.json and isinstance(event.json, dict):
            advice = "set `reply` to the text's field, or name the events of text in `stream.pick`"
            raise Fault("fatal", f"the events are JSON ({describe([event])}); {advice}")
        text = event.json if isinstance(event.json, str) else event.data
        if _SERIALISED.fullmatch(text):
            raise ValueError("an event holds data that is neither plain text nor one JSON object")
        return text

    def _is_signal(self, event: Event) -> bool:
        """Whether the event only marks the end, or keeps the connection open."""
        if event.name in ENDS or event.name in _KEEP_ALIVE or event.data in END_DATA:
            return True
        if self._path:  # the text comes as JSON, so a bare word cannot be part of it
            word = event.data.strip()
            return not word or word in _KEEP_ALIVE or word in ENDS or self.is_last(event)
        end = self._settings.end
        return event.data == end or (isinstance(end, list) and event.data in end)

    def _text_from(self, pieces: list[_Piece]) -> str:
        if not self._picks:
            reasoning = {k for k in {p.kind for p in pieces} if any(map(REASONING.search, k))}
            pieces = [piece for piece in pieces if piece.kind not in reasoning]
        texts = [piece.text for piece in pieces]
        if _ends_with_recap(pieces):
            del pieces[-1], texts[-1]
        kinds = {"/".join(kind) or "unnamed" for kind in {piece.kind for piece in pieces}}
        if not self._picks and (len(kinds) > 1 or any(map(NOT_THE_REPLY.search, kinds))):
            raise Fault(
                "fatal",
                f"the stream has text in events of the kinds {', '.join(sorted(kinds)[:12])}; "
                "name those that the user sees in `stream.pick`",
            )
        cumulative = self._settings.cumulative
        if cumulative is None:
            cumulative = len(texts) > 2 and _grows(texts)
        joined = _without_repeats(texts) if cumulative else "".join(texts)
        # A JavaScript server may split a surrogate pair between two events.
        return joined.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _finish(self, events: list[Event]) -> tuple[Finish, str]:
        """How the reply ended, and why it is not whole, if it is not."""
        reason = next(filter(None, map(finish_reason, reversed(events[-4:]))), "")
        if reason and reason not in _WHOLE and reason not in _FINISHES:
            return "incomplete", f"the reply ended with the reason {reason[:40]!r}"
        if any(map(self.is_last, reversed(events))):
            self._marks_end = True
        elif self._marks_end or (not reason and promises_more(events)):
            return "incomplete", "the stream closed before its last event"
        return _FINISHES.get(reason, "stop"), ""

    def _matcher(self, test: EventTest | None) -> Callable[[Event], bool] | None:
        if test is None:
            return None
        if isinstance(test, Where):
            path = compile_path(test.where)
            return lambda event: bool(path.search(event.json))
        names = {test} if isinstance(test, str) else set(test)
        if "*" in names:
            return lambda event: True

        def matches(event: Event) -> bool:
            kind = kind_of(event, self._path_fields)
            if not kind:
                return "unnamed" in names or "message" in names or event.data in names
            return not names.isdisjoint([*kind, "/".join(kind), event.data])

        return matches


def describe(events: Iterable[Event]) -> str:
    """Their fields, for a message. Values are left out, since they may hold a model's text."""
    names = {name for event in events if isinstance(event.json, dict) for name in event.json}
    return f"fields: {', '.join(sorted(names)[:20]) or 'none'}"


def _ends_with_recap(pieces: list[_Piece]) -> bool:
    """Whether the last event only repeats the whole reply."""
    if len(pieces) < 2 or (len(pieces) == 2 and pieces[0].kind == pieces[1].kind):
        return False  # a reply may be the same word twice
    *earlier, last = (piece.text for piece in pieces)
    return last == (earlier[-1] if _grows(earlier) else "".join(earlier))


def _grows(texts: list[str]) -> bool:
    return len(texts[0]) < len(texts[-1]) and all(b.startswith(a) for a, b in pairwise(texts))


def _without_repeats(snapshots: list[str]) -> str:
    """The last snapshot, after any that the user saw before the application took it back."""
    taken_back = [a for a, b in pairwise(snapshots) if not b.startswith(_without_cursor(a))]
    return "\n".join([*taken_back, *snapshots[-1:]])


def _without_cursor(snapshot: str) -> str:
    return snapshot[:-3] + re.sub(r"[\W_]+$", "", snapshot[-3:])


def as_text(found: object, separator: str = "") -> str | None:
    """The text that `reply` found, if it found any. Raises ValueError for any other value."""
    if isinstance(found, str):
        return found
    if found is None or found is False:  # False is what `type == 'token' && text` gives
        return None
    if isinstance(found, list) and all(isinstance(item, str) for item in found):
        return separator.join(found) if found else None
    try:
        return content_text(found)
    except (TypeError, KeyError):
        fields = f" (fields: {', '.join(found)})" if isinstance(found, dict) else ""
        raise ValueError(f"`reply` leads to something other than text{fields}") from None
