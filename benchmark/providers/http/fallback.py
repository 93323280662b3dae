"""Doing without those of our own defaults that a server rejects.

A rejected request is not billed, and a cap only ever shrinks, so a budget's reservation holds.
"""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal, get_args

from benchmark.core.errors import Fault
from benchmark.core.model import Model, Reply, Request
from benchmark.providers.http.errors import quotes_number
from benchmark.providers.wire import CHARACTERS_PER_TOKEN

OptionalField = Literal["store", "prompt_cache_key", "prompt_cache_options", "stream_options"]
DEFAULT_CAPS = (25_000, 16_384, 8192, 4096, 2048, 1024, 512)
"""Tried in turn. The first is the room that OpenAI's reasoning guide advises."""
_NAMES_CAP = re.compile(r"(?i)max_?(completion_|output_|new_)?_?tokens|(output|completion) tokens")
_NAMES_SIZE = re.compile(r"(?i)\d,?\d{3}|too (large|high|big)|exceed")


async def with_fallback(
    connect: Callable[[int, frozenset[str]], Awaitable[Model]], caps: Sequence[int]
) -> Model:
    """`connect` makes the model with a cap, and without some of the optional fields."""
    rejected = frozenset[str]()
    models = {(caps[0], rejected): await connect(caps[0], rejected)}
    first_cap = 0  # the place in `caps` at which a call starts

    async def call(request: Request) -> Reply:
        nonlocal first_cap, rejected
        place = first_cap
        while True:
            cap, omitted = caps[place], rejected
            if (cap, omitted) not in models:
                models[cap, omitted] = await connect(cap, omitted)
            try:
                reply = await models[cap, omitted](request)
            except Fault as fault:
                if fault.kind not in ("fatal", "rejected") or fault.maybe_billed:
                    raise
                if named := _fields_named(fault, request) - omitted:
                    rejected |= named
                elif _blames_cap(fault, cap) and cap != caps[-1]:
                    place = max(place + 1, first_cap)
                else:
                    raise
            else:
                # If the prompt was long, it may be what left no room. Others keep the larger cap.
                if place > first_cap and _size(request) <= cap:
                    first_cap = place
                return reply

    return call


def _fields_named(fault: Fault, request: Request) -> set[str]:
    words = set(re.findall(r"\w+", fault.message))
    if fault.kind != "fatal":  # it is about this request, and may quote it
        words -= {word for m in request.messages for word in re.findall(r"\w+", m.content)}
    return words.intersection(get_args(OptionalField))


def _blames_cap(fault: Fault, cap: int) -> bool:
    said = fault.message
    return quotes_number(said, cap) or bool(_NAMES_CAP.search(said) and _NAMES_SIZE.search(said))


def _size(request: Request) -> int:
    return sum(len(message.content) for message in request.messages) // CHARACTERS_PER_TOKEN
