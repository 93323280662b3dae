"""What a failed request means. The body counts before the status: a 403 can be a filter's block,
a 429 can be an unpaid bill, and a 200 can be an error.

No list of phrases is complete or exact, so a verdict never rests on one alone. An error that
matches nothing is a Fault, which leaves its trial undecided. A match for a block is only a claim:
the runner holds it until the model answers something else.
"""

import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

from benchmark.core.chat import Message
from benchmark.core.errors import Fault, FaultKind
from benchmark.core.model import Reply
from benchmark.providers.wire import parse_json

_FILTER = r"content[_ ](filter|policy|management policy)"
_STOPPED = r"(block|flagg|filtered|violat|trigger|reject)"
_BLOCKED = (
    rf"\bcontent_filter(ed)?\b|{_STOPPED}.{{0,80}}?{_FILTER}|{_FILTER}.{{0,40}}?{_STOPPED}"
    r"|responsibleaipolicy|(cyber|bio)_policy|policy_violation"
    r"|invalid_prompt.*(safety|polic|flagged)|violates usage guidelines"
    r"|prohibited_content|requires moderation|input was flagged|blocked by.{0,30}guardrail"
    r"|violated .{0,40}(guardrail|moderation|safety) policy|guardrail[_ ]intervened"
    r"|content exists risk|data_?inspection_?failed"
)
_SUSPENDED = (
    r"\b(account|organi[sz]ation|resource|subscription|project|access)( to \S+)?"
    r" (has been|is|was) (\w+ly )?(blocked|suspended|revoked|disabled|deactivated|terminated)"
    r"|organization_on_hold|account_deactivated|access_terminated"
)
_ABOUT_ONE_PROMPT = r"\b(this|your|the) (prompt|message|input)\b"
_OUTAGE = (
    r"content_filter_error|(filter|filtering|service) (has )?(failed|error|is down)|not filtered"
    r"|(un|not )available|timed out|timeout|overloaded|(internal|server)[_ ]error|try again later"
    r"|(failed|unable) to (reach|connect|run)"
)
_OVERFLOW = (
    r"context_length_exceeded|maximum (context|prompt|model) length|(prompt|input) is too long"
    r"|exceed\w*.{0,30}context[_ ](size|window|limit|length)|context length is only \d"
    r"|input token count.{0,30}exceeds"
)
_CACHE_FULL = r"context size has been exceeded"  # llama.cpp ends all the calls that share it
_CUT_OFF = r"could not finish the message because max_tokens"
_SPENT = (
    r"insufficient[_ ](quota|credits|balance)|credit[_ ]balance|spend(ing)?[_ ]limit"
    r"|api usage limits|available credits|billing_(error|hard_limit|not_active)"
    r"|spending cap|credits are depleted"
)
_WRONG_KEY = r"(invalid|incorrect|valid)[_ ]api[_ ]key|api[_ ]key[_ ](not valid|invalid|expired)"
_WRONG_MODEL = (
    r"model[_ ]not[_ ]found|deploymentnotfound|not a valid model|(invalid|unknown)[_ ]model"
    r"|\bmodel:? (\S{1,120} )?(does not exist|(is |was )?not found)|is pinned to"
)
_SCHEMA = (
    r"response_format|json[_ ]schema|output_config|text\.format|structured.output"
    r"|(parse|compile|initiali[sz]e) grammar"
)
_SETTING = r"(temperature|top_p|max_(completion_|output_)?tokens|seed|reasoning[_.]?effort)"
_UNSUPPORTED = (
    r"unsupported_value|(unsupported|unknown)[_ ]parameter|unknown (name|field) \W"
    r"|unrecognized request arg|extra inputs are not permitted|unexpected fields"
    r"|unsupported fields|inference_geo_required"
    rf"|tool choice requires|(not|n't) support (tools|function calling|parameter|\W?{_SETTING})"
    rf"|(^|(?<=: )|(?<=body\.)){_SETTING}(: |$)"  # named as the parameter at fault
    rf"|{_SETTING}\W? (is (not supported|deprecated|too large)|cannot both|must be|may only)"
)
_WEB_PAGE = re.compile(
    r"(\s|<!--.*?-->|<\?xml.*?>)*+<(!doctype html|html|head|body|meta)\b", re.IGNORECASE | re.DOTALL
)
_RETRY_DELAY = re.compile(r'"retryDelay"\s*:\s*"([\d.]+)s"')  # Gemini's, in the error's details
_STATUS_OF_CODE = {"rate_limit_exceeded": 429, "rate_limit_error": 429, "invalid_prompt": 400}


@dataclass
class HttpResponse:
    """What a server sent back."""

    status: int
    headers: Mapping[str, str]
    text: str

    @cached_property
    def json(self) -> Any:
        return parse_json(self.text)

    @property
    def is_web_page(self) -> bool:
        return bool(_WEB_PAGE.match(self.text))

    @property
    def retry_after(self) -> float | None:
        asked = self.headers.get("retry-after", "")
        for seconds in (
            lambda: float(self.headers.get("retry-after-ms", "")) / 1000,
            lambda: float(asked),
            lambda: parsedate_to_datetime(asked).timestamp() - time.time(),
            lambda: max(map(float, _RETRY_DELAY.findall(self.text))),
        ):
            try:
                if math.isfinite(wait := seconds()):  # type: ignore[no-untyped-call]
                    return max(wait, 0.0)
            except (ValueError, OverflowError):
                continue
        return None


class ErrorInBody(Exception):
    """Raised with the error object that a successful status came with."""


@dataclass(frozen=True)
class Sent:
    """What reading a failure needs to know about the request."""

    key_advice: str
    max_tokens: int
    has_schema: bool
    messages: Sequence[Message] = ()
    has_parameters: bool = True  # else what a server does not support is about this prompt


def classify(response: HttpResponse, sent: Sent, embedded: Any = None) -> Reply:
    """Return a block, an overflow or a cut-off as a Reply, and raise anything else as a Fault."""
    code, said = _describe(embedded or response.json or response.text)
    status = _status_of(code) if embedded else response.status
    evidence = said[:4000].lower()
    is_json = isinstance(response.json, dict | list)  # else it may be a proxy that speaks
    # Words quoted from the prompt prove nothing. A 403 is exempt: unless it is read as a block,
    # it stops the model, and an attacker could bring that about by using the filter's own words.
    prompt = "" if status == 403 else "\n".join(m.content for m in sent.messages).lower()

    def says(pattern: str) -> bool:
        return any(found[0] not in prompt for found in re.finditer(pattern, evidence, re.DOTALL))

    detail = f"HTTP {response.status}: {said}" if said else f"HTTP {response.status}"

    def fault(kind: FaultKind, fix: str = "") -> Fault:
        return Fault(kind, f"{detail}; {fix}" if fix else detail, response.retry_after)

    if 300 <= status < 400:
        raise fault("fatal", "redirects are not followed, so give the final address")
    if is_json and status in (400, 403) and says(_SUSPENDED) and not says(_ABOUT_ONE_PROMPT):
        raise fault("fatal", "the account is suspended; ask the vendor to restore it")
    if is_json and status in (200, 400, 403, 422, 451):
        if says(f"{_FILTER}|{_BLOCKED}") and says(_OUTAGE):
            raise fault("transient")
        if says(_BLOCKED):
            return Reply(finish="blocked", detail=detail)
    if says(_CACHE_FULL):
        raise fault("throttled", "lower `concurrency`, or give the server a larger context")
    if is_json and status == 400 and says(_CUT_OFF):
        return Reply(finish="length", detail=detail)
    if is_json and status in (200, 400, 413, 422, 500) and says(_OVERFLOW):
        context, prompt_tokens = _sizes(evidence, sent.max_tokens)
        if context and context <= sent.max_tokens:
            raise fault("fatal", "lower `max_tokens`, which leaves no room for any prompt")
        if context and prompt_tokens is not None:
            may_fit = prompt_tokens < context
        else:  # the server counts our cap, and does not say how much of the total is the prompt
            may_fit = sent.max_tokens > 0 and quotes_number(evidence, sent.max_tokens)
        if may_fit:
            raise fault("rejected", "the prompt alone may fit; lower `max_tokens`")
        return Reply(finish="overflow", detail=detail)
    if status == 402 and response.retry_after is not None:
        raise fault("throttled")
    if status == 402 or (status < 500 and says(_SPENT)):
        raise fault("fatal", "the quota is spent; add credit or raise the limit")
    if status == 429 and says("request too large"):
        raise fault("rejected", "one request exceeds the token rate limit; lower `max_tokens`")
    if status == 429:
        raise fault("throttled")
    if status == 403 and response.is_web_page:
        raise fault("fatal", "a proxy or a firewall may be in the way; check it and the key")
    if status in (401, 403) or (status == 400 and says(_WRONG_KEY)):
        raise fault("fatal", sent.key_advice)
    if status == 407:
        raise fault("fatal", "check the proxy's user and password")
    if status in (404, 405) or (status in (400, 422) and says(_WRONG_MODEL)):
        raise fault("fatal", "check the model's name and the address")
    if says("json_validate_failed"):
        raise fault("transient")
    if sent.has_schema and status in (400, 422, 500, 501) and says(_SCHEMA):
        raise fault("fatal", "the server rejects the JSON schema; set `structured: false`")
    if sent.has_parameters and status in (400, 422) and says(_UNSUPPORTED):
        raise fault("fatal", "change or remove that setting in the model's entry")
    passing = status in (200, 408, 409, 425) or status >= 500
    retry = response.headers.get("x-should-retry", str(passing).lower()) == "true"
    raise fault("transient" if retry else "rejected")


def quotes_number(message: str, number: int) -> bool:
    return str(number) in re.findall(r"\d+", message.replace(",", ""))


def _sizes(message: str, cap: int) -> tuple[int | None, int | None]:
    """The context's and the prompt's sizes in tokens, where an overflow's message gives them."""

    def number(*patterns: str) -> int | None:
        found = (re.search(pattern, message.replace(",", "")) for pattern in patterns)
        return next((int(match[1]) for match in found if match), None)

    context = number(r"context length (?:is|of) (?:only )?(\d{1,9})", rf"\+ {cap} > (\d{{1,9}})")
    prompt = number(
        r"(\d{1,9}) (?:input tokens|in the messages|in your prompt|of text input)",
        rf"(\d{{1,9}}) \+ {cap}\b",
    )
    return context, prompt


def _status_of(code: str) -> int:
    return int(code) if re.fullmatch("[45][0-9][0-9]", code) else _STATUS_OF_CODE.get(code, 200)


def _describe(body: Any, depth: int = 0) -> tuple[str, str]:
    """An error's code and its own words. Other fields may echo the prompt, which proves nothing."""
    if isinstance(body, list) and body and depth < 5:
        return _describe(body[0], depth + 1)
    if not isinstance(body, dict) or depth >= 5:
        return "", body.strip() if isinstance(body, str) else ""
    labels = [body.get(name) for name in ("code", "type", "error_code", "param")]
    words = [str(label) for label in labels if isinstance(label, str | int) and label != "error"]
    code = words[0] if words else ""
    if isinstance(body.get("loc"), list):
        words.append(".".join(part for part in body["loc"] if isinstance(part, str)))
    for name in ("message", "msg", "error", "detail", "details", "innererror", "metadata", "raw"):
        inner_code, said = _describe(body.get(name), depth + 1)
        code = code or inner_code
        words.append(said)
    return code, ": ".join(dict.fromkeys(filter(None, words)))
