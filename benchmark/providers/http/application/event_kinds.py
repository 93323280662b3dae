"""What an event says about itself: its kind, and whether it ends the reply or reports an error."""

import re
from collections.abc import Container
from typing import Any

from benchmark.providers.http.streams import DONE, Event

Kind = tuple[str, ...]
"""An event's SSE name, and the values of its fields such as `type` and `role`."""

_KIND_FIELDS = frozenset(
    {"type", "event", "kind", "channel", "phase", "stage", "role", "source", "sender", "author"}
    | {"from", "node", "langgraph_node", "message_type", "msg_type", "event_type", "eventType"}
)
END_DATA = (DONE, "[END]")
ENDS = frozenset(
    {*END_DATA, "done", "end", "complete", "completed", "finish", "stream_end"}
    | {"message_stop", "response.completed"}
)
_END_FLAGS = ("done", "end", "finished", "stop")
# The formats of Anthropic, OpenAI's Responses API and Vercel's AI SDK always mark their end.
_STARTS = frozenset({"message_start", "response.created", "text-start"})
_ERRORS = frozenset(
    {"error", "failed", "abort", "exception", "response.failed", "response.incomplete"}
)
_REASON_FIELDS = ("finish_reason", "finishReason", "done_reason", "stop_reason", "stop_type")
REASONING = re.compile(r"reason|think|thought|analysis", re.IGNORECASE)
NOT_THE_REPLY = re.compile(
    r"user|human|echo|prompt|system|context|source|retriev|document|citation|tool|status|debug",
    re.IGNORECASE,
)


def kind_of(event: Event, path_fields: Container[str] = ()) -> Kind:
    """It is read from the outer two levels, and from the fields that lead down to the text."""
    kind = [event.name] if event.name else []
    _add_labels(event.json, kind, path_fields, is_outermost=True)
    return tuple(kind)


def _add_labels(
    fields: object, kind: list[str], path_fields: Container[str], is_outermost: bool = False
) -> None:
    if isinstance(fields, list) and fields:
        fields = fields[0]
    if not isinstance(fields, dict):
        return
    for name, value in fields.items():
        if isinstance(value, str):
            # `assistant` is left out, since often only the first event has it.
            if name in _KIND_FIELDS and value != "assistant" and value not in kind:
                kind.append(value)
        elif value is True and (REASONING.search(name) or NOT_THE_REPLY.search(name)):
            kind.append(name)
        elif name in path_fields or (is_outermost and isinstance(value, dict)):
            _add_labels(value, kind, path_fields)


def is_usual_end(event: Event) -> bool:
    if event.name in ENDS:
        return True
    fields = event.json
    if not isinstance(fields, dict):
        return event.data in END_DATA
    kind = fields.get("type") or fields.get("event")
    if isinstance(kind, str) and kind in ENDS:
        return True
    if fields.keys().isdisjoint(_END_FLAGS) or any(map(NOT_THE_REPLY.search, kind_of(event))):
        return False  # {"type": "status", "done": true} ends only a step
    return any(fields.get(flag) is True for flag in _END_FLAGS)


def promises_more(events: list[Event]) -> bool:
    """Whether these events come from a format in which another one would end the reply."""
    last = _choice(events[-1]) if events else {}
    if "finish_reason" in last or any(last.get(flag) is False for flag in _END_FLAGS):
        return True
    return any(not _STARTS.isdisjoint(kind_of(event)) for event in events[:4])


def finish_reason(event: Event) -> str:
    fields = _choice(event)
    if isinstance(fields.get("delta"), dict):  # where Anthropic's format has it
        fields = fields["delta"] | fields
    reason = next(filter(None, map(fields.get, _REASON_FIELDS)), "")
    return str(reason).lower().replace("-", "_")


def _choice(event: Event) -> dict[str, Any]:
    """The object that may hold `finish_reason`, which Chat Completions puts in a list."""
    fields = event.json if isinstance(event.json, dict) else {}
    match fields.get("choices"):
        case [dict() as choice, *_]:
            return choice
    return fields


def error_in_body(body: object) -> Any:
    """The error that a JSON body reports although its HTTP status is a success, if any."""
    if not isinstance(body, dict):
        return None
    error, status = body.get("error"), body.get("status")
    if any(error.values()) if isinstance(error, dict) else error:  # {"code": 0} is no error
        return error
    if isinstance(status, str) and status.lower() in _ERRORS:
        return body
    has_failed = isinstance(status, int) and 400 <= status < 600
    return body if has_failed or body.get("success") is False else None


def error_in(event: Event, kind: Kind) -> Any:
    if not _ERRORS.isdisjoint(kind):
        return event.json or event.data or "error"
    # A reply can go on after one of its tools has failed.
    is_error = error_in_body(event.json) and not any("tool" in label for label in kind)
    return event.json if is_error else None
