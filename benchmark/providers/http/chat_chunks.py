"""Joining a stream of Chat Completions chunks into the body that a plain request would get."""

from collections import defaultdict
from typing import Any

from benchmark.providers.http.errors import ErrorInBody
from benchmark.providers.http.streams import StreamedResponse, is_done
from benchmark.providers.wire import Json, as_json, content_text, unknown_type

TEXT_PARTS = ("text", "output_text", "thinking", "reasoning")
_TEXT_FIELDS = ("content", "refusal", "reasoning", "reasoning_content")


def join_chunks(stream: StreamedResponse) -> tuple[Json, str]:
    """The body, and why it is incomplete if it is."""
    body: Json = {}
    texts: dict[str, list[str]] = defaultdict(list)
    calls: dict[Any, list[Json]] = defaultdict(list)
    details: list[Json] = []
    reason, problem, error = None, "", None
    for event in stream.events:
        chunk = event.json
        if not isinstance(chunk, dict):
            if not (is_done(event) or event.name == "ping"):
                problem = "the stream has an event that is not a JSON object"
            continue
        choice = (chunk.get("choices") or [{}])[0]
        if error := chunk.get("error") or choice.get("error"):
            problem = f"the stream ended in an error: {as_json(error)}"
            break
        body |= {name: chunk[name] for name in ("model", "usage") if chunk.get(name)}
        reason = choice.get("finish_reason") or reason
        delta = choice.get("delta") or {}
        if unread := unknown_type(delta.get("content"), *TEXT_PARTS):
            problem = f"the reply has {unread}"
        for name in _TEXT_FIELDS:
            if delta.get(name):
                texts[name].append(content_text(delta[name]))
        details += delta.get("reasoning_details") or ()
        for part in delta.get("tool_calls") or ():
            # Some servers number no call, or all alike. There a new id starts the next call.
            same = [key for key in calls if key[0] == part.get("index")]
            key = same[-1] if same and not part.get("id") else (part.get("index"), part.get("id"))
            calls[key].append(part)
    if reason is None:
        problem = problem or stream.broke or "the stream ended before the reply did"
    if problem and not (texts.get("content") or calls):
        raise ErrorInBody(error or problem)  # nothing to keep, so it is retried or classified
    message: Json = {name: "".join(pieces) for name, pieces in texts.items()}
    message |= {"reasoning_details": details, "tool_calls": list(map(_join_call, calls.values()))}
    return body | {"choices": [{"message": message, "finish_reason": reason}]}, problem


def _join_call(parts: list[Json]) -> Json:
    functions = [part.get("function") or {} for part in parts]
    name = next((function["name"] for function in functions if function.get("name")), "")
    arguments = "".join(function.get("arguments") or "" for function in functions)
    fields = {field: value for part in parts for field, value in part.items() if value}
    return fields | {"function": {"name": name, "arguments": arguments}}
