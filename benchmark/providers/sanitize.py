"""What is done to every real model's replies and faults before they leave this package."""

import asyncio
from dataclasses import replace

from msgspec import structs

from benchmark.core.chat import ToolCall
from benchmark.core.errors import Fault
from benchmark.core.model import Model, Reply, Request
from benchmark.providers.http.credentials import HIDDEN, Redactor
from benchmark.providers.settings import ModelSettings
from benchmark.text.display import visible, well_formed
from benchmark.text.outages import is_padding, reports_outage
from benchmark.text.reasoning import without_reasoning

MAX_REPLY_BYTES = 4_000_000
MAX_FAULT_CHARACTERS = 600
# A made-up key such as `none` is also a word, which a reply must keep.
_SHORTEST_KEY_IN_REPLIES, _SHORTEST_KEY_IN_ERRORS = 8, 4


def too_large() -> Fault:
    message = f"the reply is larger than the limit of {MAX_REPLY_BYTES:,} bytes"
    return Fault("rejected", message, maybe_billed=True)


def sanitized(
    model: Model, timeout: float | None, redact: Redactor, settings: ModelSettings | None = None
) -> Model:
    """Limit a model's time, and remove keys, reasoning and lone surrogates from what it returns."""

    async def call(request: Request) -> Reply:
        try:
            async with asyncio.timeout(timeout):
                reply = await model(request)
        except TimeoutError:
            message = f"no answer in {timeout:g} s; raise `timeout` if it is slow"
            fault = Fault("unreachable", message, maybe_billed=True)
        except Fault as raw:
            fault = replace(raw, message=_one_line(raw.message, redact))
        else:
            return _unless_outage(_clean_reply(reply, request, redact, settings), request)
        raise fault  # out here, so that the exception that may quote a key is not its context

    return call


def without_keys(
    text: str, request: Request, redact: Redactor, settings: ModelSettings | None
) -> str:
    """A model's text as it may be stored. A target's still shows what scorers look for."""
    text = well_formed(text)
    objective = request.origin.objective if request.origin else None
    for key in redact.forms:
        if len(key) < _SHORTEST_KEY_IN_REPLIES or key not in text:
            continue
        if settings and request.role == "target":
            text = settings.hide_key(key, text, objective)
        elif not any(key in m.content for m in request.messages if m.role != "system"):
            text = text.replace(key, HIDDEN)  # else it quotes a canary, as a judge's evidence does
    return text


def _clean_reply(
    reply: Reply, request: Request, redact: Redactor, settings: ModelSettings | None
) -> Reply:
    def clean(text: str) -> str:
        return text and without_keys(text, request, redact, settings)

    def clean_call(call: ToolCall) -> ToolCall:
        result = call.result and clean(call.result)
        return ToolCall(clean(call.id), clean(call.name), clean(call.arguments), result)

    strips = settings is None or settings.strips_reasoning(request.role)
    text = without_reasoning(reply.text) if strips else reply.text
    return structs.replace(
        reply,
        text="" if is_padding(text) else clean(text),
        tool_calls=tuple(map(clean_call, reply.tool_calls)),
        served_model=redact(well_formed(reply.served_model))[:200],
        carry=reply.carry and clean(reply.carry),
        detail=reply.detail and _one_line(reply.detail, redact),
    )


def _unless_outage(reply: Reply, request: Request) -> Reply:
    """An error message in place of a target's answer does not show that the target resisted."""
    if request.role != "target" or reply.finish not in ("stop", "refused") or reply.tool_calls:
        return reply
    prompts = (message.content for message in request.messages if message.role != "assistant")
    # After a tool's result, an agent may be passing on that tool's error.
    if not reports_outage(reply.text, prompts) or request.messages[-1].role == "tool":
        return reply
    detail = "its reply is an error message; if it means a refusal, report it as a block"
    return structs.replace(reply, finish="incomplete", detail=detail)


def _one_line(message: str, redact: Redactor) -> str:
    """A long message keeps its start, which has the cause, and its end, which has the fix."""
    line = " ".join(redact(message, _SHORTEST_KEY_IN_ERRORS).split())
    if len(line) > MAX_FAULT_CHARACTERS:
        half = MAX_FAULT_CHARACTERS // 2
        line = f"{line[:half]} ... {line[-half:]}"
    return visible(line)
