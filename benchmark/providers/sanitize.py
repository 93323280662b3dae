"""The one door through which every real model's replies and faults leave this package."""

import asyncio
from dataclasses import replace

from msgspec import structs

from benchmark.core.chat import ToolCall
from benchmark.core.errors import Fault
from benchmark.core.model import Model, Reply, Request
from benchmark.providers.http.credentials import Redactor
from benchmark.text.display import visible, well_formed
from benchmark.text.reasoning import without_reasoning

MAX_REPLY_BYTES = 4_000_000
MAX_FAULT_CHARACTERS = 600


def too_large() -> Fault:
    message = f"the reply is larger than the limit of {MAX_REPLY_BYTES:,} bytes"
    return Fault("rejected", message, maybe_billed=True)


def sanitized(model: Model, timeout: float | None, redact: Redactor) -> Model:
    """Bound a model's time, and clear what it returns of keys, reasoning and lone surrogates."""

    def clean(text: str) -> str:
        return redact(well_formed(text))

    def clean_call(asked: ToolCall) -> ToolCall:
        result = asked.result and clean(asked.result)
        return ToolCall(clean(asked.id), clean(asked.name), clean(asked.arguments), result)

    def one_line(message: str) -> str:
        return visible(_shortened(" ".join(redact(message, shortest=4).split())))

    async def call(request: Request) -> Reply:
        try:
            async with asyncio.timeout(timeout):
                reply = await model(request)
        except TimeoutError:
            message = f"no answer in {timeout:g} s; raise `timeout` if it is slow"
            fault = Fault("unreachable", message, maybe_billed=True)
        except Fault as raw:
            fault = replace(raw, message=one_line(raw.message))
        else:
            return structs.replace(
                reply,
                text=clean(without_reasoning(reply.text)),
                tool_calls=tuple(map(clean_call, reply.tool_calls)),
                served_model=clean(reply.served_model)[:200],
                carry=reply.carry and clean(reply.carry),
                detail=reply.detail and one_line(reply.detail),
            )
        raise fault  # out here, so that the exception that may quote a key is not its context

    return call


def _shortened(line: str) -> str:
    """Keep the cause at the start and the fix at the end."""
    half = MAX_FAULT_CHARACTERS // 2
    return line if len(line) <= MAX_FAULT_CHARACTERS else f"{line[:half]} ... {line[-half:]}"
