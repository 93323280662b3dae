"""What a failed request means. The body counts before the status: a 403 can be a filter's block,
a 429 can be an unpaid bill, and a 200 can be an error."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

from benchmark.core.errors import Fault, FaultKind
from benchmark.core.model import Reply
from benchmark.providers.shapes import parse_json

_BLOCKED = (
    r"content[_ ](filter|policy|management policy)|responsibleaipolicy|(cyber|bio)_policy"
    r"|policy_violation|invalid_prompt.*(safety|polic|flagged)|violates usage guidelines"
    r"|prohibited_content|requires moderation|input was flagged|blocked by.{0,30}guardrail"
)
_OVERFLOW = (
    r"context_length_exceeded|maximum (context|prompt|model) length|(prompt|input) is too long"
    r"|exceed\w*.{0,30}context[_ ](size|window|limit|length)|context size has been exceeded"
    r"|input token count.{0,30}exceeds"
)
_SPENT = (
    r"insufficient[_ ](quota|credits|balance)|credit[_ ]balance|spend(ing)?[_ ]limit"
    r"|api usage limits|available credits|billing_(error|hard_limit|not_active)"
)
_WRONG_KEY = r"(invalid|incorrect|valid)[_ ]api[_ ]key|api[_ ]key[_ ](not valid|invalid|expired)"
_WRONG_MODEL = (
    r"model[_ ]not[_ ]found|deploymentnotfound|not a valid model|(invalid|unknown)[_ ]model"
    r"|model.{0,120}(does not exist|not found)|is pinned to"
)
_SCHEMA = r"response_format|json[_ ]schema|output_config|text\.format|structured.output|grammar"
_UNSUPPORTED = (
    r"unsupported[_ ](value|parameter)|unknown[_ ](name|parameter|field)|unrecognized request arg"
    r"|extra inputs are not permitted|unexpected fields|(not|n't) support|tool choice requires"
    r"|temperature|top_p|max_(completion_|output_)?tokens"
)
_STATUS_OF_CODE = {"rate_limit_exceeded": 429, "rate_limit_error": 429, "invalid_prompt": 400}


@dataclass
class Answer:
    """What a server sent back."""

    status: int
    headers: Mapping[str, str]
    text: str

    @cached_property
    def json(self) -> Any:
        return parse_json(self.text)

    @property
    def retry_after(self) -> float | None:
        asked = self.headers.get("retry-after", "")
        for seconds in (
            lambda: float(self.headers.get("retry-after-ms", "")) / 1000,
            lambda: float(asked),
            lambda: parsedate_to_datetime(asked).timestamp() - time.time(),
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
    """What the advice in a fault needs to know about the request."""

    key_advice: str
    max_tokens: int
    has_schema: bool
    has_parameters: bool = True  # else what a server does not support is about this prompt


def classify(answer: Answer, sent: Sent, embedded: Any = None) -> Reply:
    """Return a block or an overflow as a Reply, and raise anything else as a Fault."""
    code, said = _describe(embedded or answer.json or answer.text)
    status = _status_of(code) if embedded else answer.status
    evidence = said[:4000]

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, evidence, re.IGNORECASE | re.DOTALL))

    def fault(kind: FaultKind, fix: str = "") -> Fault:
        parts = [f"HTTP {answer.status}", said and f": {said}", fix and f"; {fix}"]
        return Fault(kind, "".join(parts), answer.retry_after)

    if 300 <= status < 400:
        raise fault("fatal", "redirects are not followed, so give the final address")
    if status in (200, 400, 403, 422, 451) and says(_BLOCKED):
        return Reply(finish="blocked")
    if status in (200, 400, 413, 422, 500) and says(_OVERFLOW):
        context = re.search(r"context length is (\d{1,9})", evidence)
        if context and int(context[1]) <= sent.max_tokens:
            raise fault("fatal", "lower `max_tokens`, which leaves no room for any prompt")
        return Reply(finish="overflow")
    if status == 402 and answer.retry_after is not None:
        raise fault("throttled")
    if status == 402 or (status < 500 and says(_SPENT)):
        raise fault("fatal", "the quota is spent; add credit or raise the limit")
    if status == 429 and says("request too large"):
        raise fault("rejected", "one request exceeds the token rate limit; lower `max_tokens`")
    if status == 429:
        raise fault("throttled")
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
    retry = answer.headers.get("x-should-retry", str(passing).lower()) == "true"
    raise fault("transient" if retry else "rejected")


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
