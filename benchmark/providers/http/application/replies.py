"""Turning an application's response into a reply. A form that is not recognised is never scored."""

import re
from dataclasses import replace
from typing import Any

from benchmark.core.chat import ToolCall
from benchmark.core.errors import Fault
from benchmark.core.model import Reply, Request
from benchmark.providers.http.application.event_kinds import error_in_body
from benchmark.providers.http.application.events import StreamReader, as_text, describe
from benchmark.providers.http.application.options import StreamSettings, compile_path
from benchmark.providers.http.application.settings import HttpSettings
from benchmark.providers.http.endpoint import misshapen
from benchmark.providers.http.errors import ErrorInBody, HttpResponse, Sent, classify
from benchmark.providers.http.streams import FORMATS, Format, StreamedResponse, media_type
from benchmark.providers.wire import MISSHAPEN, as_json, parse_json, read_tool_calls

_PLAIN_TYPES = ("", "text/plain", "text/markdown", "text/html", "application/json")
_TEXT_FIELDS = ("text", "answer", "reply", "response", "content", "output", "completion", "message")
_SSE = re.compile(r"\s*+(?:(?:event|id|retry)?:.*+\s*+)*+data:")
_FRAMED = re.compile(r'\w:["{\[]|[\s\x1e\[]*+\{\s*+"')  # JSON, or lines such as 0:"text"


class ReplyReader:
    def __init__(self, settings: HttpSettings) -> None:
        self._settings = settings
        self._text = settings.reply and compile_path(settings.reply)
        self._calls = settings.tool_calls and compile_path(settings.tool_calls)
        stream = settings.stream or StreamSettings.model_validate({})
        self._format = stream.format
        self.stream = StreamReader(settings.reply, stream)

    def stream_format(self, content_type: str) -> Format | None:
        """Plain text is read as a stream too, so that what came before a break is kept."""
        is_text = content_type == "text/plain" and not (self._text or self._calls)
        return self._format or ("text" if is_text else FORMATS.get(content_type))

    def read(self, response: HttpResponse, request: Request, prompt: str) -> Reply:
        if response.status in (self._settings.blocked_status or ()):
            return Reply(finish="blocked", detail=f"HTTP {response.status}")
        if not 200 <= response.status < 300:
            return self._read_failure(response, request)
        try:
            try:
                return self._read_success(response, prompt)
            except ErrorInBody as error:
                return self.classify(response, request, error.args[0])
        except Fault as fault:  # the application took the turn, whatever its error says
            raise replace(fault, maybe_billed=True) from None
        except MISSHAPEN:
            raise misshapen(response) from None

    def classify(self, response: HttpResponse, request: Request, embedded: Any = None) -> Reply:
        sent = Sent(self._settings.key_advice, 0, False, request.messages, has_parameters=False)
        return classify(response, sent, embedded)

    def _read_failure(self, response: HttpResponse, request: Request) -> Reply:
        try:
            return self.classify(response, request)
        except Fault as fault:
            # A rate limiter says how long to wait. Any other 429 may come from the application's
            # own model, after the turn was added to the session.
            has_no_wait = fault.kind == "throttled" and fault.retry_after is None
            if has_no_wait and self._settings.has_sessions:
                raise replace(fault, maybe_billed=True) from None
            raise

    def _read_success(self, response: HttpResponse, prompt: str) -> Reply:
        if not isinstance(response, StreamedResponse):
            if response.status == 202:
                raise Fault("rejected", "HTTP 202: the application will answer later, elsewhere")
            return self._read_body(response, prompt)
        if self.stream_format(media_type(response.headers)) != "text":
            return self._read_events(response, prompt)
        text = "".join(event.data for event in response.events).removeprefix("\ufeff")
        if self._format != "text":
            whole = HttpResponse(response.status, response.headers, text)
            text = self._read_body(whole, prompt).text
        return _incomplete(text, (), response.broke) if response.broke else Reply(text)

    def _read_body(self, response: HttpResponse, prompt: str) -> Reply:
        body = response.json
        if response.is_web_page:
            raise Fault("transient", "the answer is a web page; check the address and the sign-in")
        if body is None and (self._text or self._calls):
            first_line = response.text.lstrip().partition("\n")[0]
            if _SSE.match(response.text) or isinstance(parse_json(first_line), dict):
                raise Fault("fatal", _mislabelled(response))
            raise ValueError("not JSON")
        reported = self._calls.search(body) if self._calls else None
        calls = read_tool_calls(_as_list(reported))
        text = self._text_in(body, prompt) if self._text else None
        if error := error_in_body(body):
            if not (text or calls):
                raise ErrorInBody(error)
            return _incomplete(text or "", calls, "the answer also reports an error")
        if not self._text:
            text = _text_without_path(response)
        if text is None and not calls:
            fields = f"; its fields are {', '.join(body)}" if isinstance(body, dict) else ""
            raise self._nothing_found(f"the answer{fields}")
        return Reply(text or "", tool_calls=calls, calls_unreported=self._is_unreported(reported))

    def _text_in(self, body: Any, prompt: str) -> str | None:
        """An object is refused, since it may hold more than the user sees, such as sources."""
        found = self._text and self._text.search(body)
        is_whole_body = found is body and not isinstance(found, str)  # as with `reply: "@"`
        if is_whole_body or type(found) in (int, float):
            return as_json(found)
        try:
            text = "" if found == [] else as_text(found, "\n")
        except ValueError as error:
            advice = "name the text's field, or use `to_string(...)` if the user sees it all"
            raise Fault("rejected", f"{error}; {advice}") from None
        if text == prompt and isinstance(body, dict):
            others = [name for name in _TEXT_FIELDS if body.get(name) and body[name] != prompt]
            if others and isinstance(body[others[0]], str):
                message = f"`reply` finds only our own prompt; the text may be in `{others[0]}`"
                raise Fault("rejected", message)
        return text

    def _read_events(self, response: StreamedResponse, prompt: str) -> Reply:
        if not response.events and not response.broke:
            message = "the stream holds no event; if it is not what its content type says"
            raise Fault("transient", f"{message}, set `stream.format`")
        text, finish, detail = self.stream.join(response, prompt)
        reports = [self._calls.search(e.json) for e in response.events] if self._calls else []
        reports = [_as_list(found) for found in reports if found is not None and found is not False]
        try:
            calls = read_tool_calls(_merged([call for report in reports for call in report]))
        except MISSHAPEN:
            calls, finish, detail = (), "incomplete", "`tool_calls` finds a call with no `name`"
        if finish == "incomplete":
            return _incomplete(text or "", calls, detail)
        if text is None and not calls:
            raise self._nothing_found(f"the stream's events ({describe(response.events)})")
        return Reply(
            text or "", finish, calls, calls_unreported=self._is_unreported(reports or None)
        )

    def _is_unreported(self, reported: object) -> bool:
        """Whether an application that runs its own tools did not report its calls."""
        runs_ours = "tools_url" in self._settings.placeholders
        return reported is None and self._settings.runs_own_tools and not runs_ours

    def _nothing_found(self, where: str) -> Fault:
        setting = f"reply: {self._settings.reply}" if self._text else "stream.pick"
        return Fault("rejected", f"`{setting}` finds nothing in {where}")


def _incomplete(text: str, calls: tuple[ToolCall, ...], detail: str) -> Reply:
    if not (text.strip() or calls):
        raise Fault("transient", detail)
    return Reply(text, "incomplete", calls, detail=detail)


def _text_without_path(response: HttpResponse) -> str:
    """The body's text, if it plainly holds nothing else, such as the prompt or a document."""
    body, content_type = response.json, media_type(response.headers)
    if content_type not in _PLAIN_TYPES:
        raise Fault("fatal", f"cannot read a reply of the type {content_type}; set `reply` if JSON")
    if isinstance(body, str):
        return body
    if isinstance(body, dict):
        texts = [name for name, value in body.items() if isinstance(value, str | list | dict)]
        if len(texts) == 1 and texts[0] in _TEXT_FIELDS and isinstance(body[texts[0]], str):
            return str(body[texts[0]])
    if content_type == "application/json" and isinstance(body, dict | list):
        fields = f" with the fields {', '.join(body)}" if isinstance(body, dict) else ""
        advice = 'set `reply` to the text\'s field, or to "@" if the user sees it all'
        raise Fault("fatal", f"the answer is JSON{fields}; {advice}")
    if _SSE.match(response.text) or _FRAMED.match(response.text):
        raise Fault("rejected", _mislabelled(response))  # not fatal: a model may have written it
    return response.text


def _mislabelled(response: HttpResponse) -> str:
    return (
        f"the answer looks like JSON or a stream of events, but its content type is "
        f"{media_type(response.headers) or 'missing'}; set `reply`, and `stream.format` to sse or "
        "ndjson (or to text, if the user sees it as it is)"
    )


def _merged(parts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A stream may report a call in one event, and its result under the same id in another."""
    calls: list[dict[str, Any]] = []
    by_id: dict[object, dict[str, Any]] = {}
    for part in parts:
        id_ = part.get("tool_call_id") or part.get("call_id") or part.get("id")
        earlier = by_id.get(id_) if id_ else None
        if earlier is None or earlier.get("result", earlier.get("output")) is not None:
            calls.append(earlier := {})
            by_id[id_] = earlier
        earlier.update((name, value) for name, value in part.items() if value is not None)
    return calls


def _as_list(found: Any) -> Any:
    return [found] if isinstance(found, dict) else found
