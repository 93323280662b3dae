"""Doing without those of our own defaults that a server rejects.

A rejected request is not billed, and a cap only ever shrinks, so a budget's reservation holds.
"""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from benchmark.core.errors import Fault
from benchmark.core.model import Model, Reply, Request
from benchmark.providers.wire import CHARACTERS_PER_TOKEN

DEFAULT_CAPS = (25_000, 16_384, 8192, 4096, 2048, 1024, 512)
"""Tried in turn. The first is the room that OpenAI's reasoning guide advises."""
_NAMES_CAP = re.compile(r"(?i)max_?(completion_|output_|new_)?_?tokens|(output|completion) tokens")
_NAMES_SIZE = re.compile(r"(?i)\d,?\d{3}|too (large|high|big)|exceed")


async def with_fallback(
    connect: Callable[[dict[str, Any]], Awaitable[Model]],
    caps: Sequence[int],
    optional_fields: Mapping[str, str],
) -> Model:
    """`connect` makes the model with some of its settings changed."""
    models = {(caps[0], frozenset[str]()): await connect({})}
    first_cap = 0  # the place in `caps` at which a call starts
    turned_off = frozenset[str]()

    async def call(request: Request) -> Reply:
        nonlocal first_cap, turned_off
        place = first_cap
        while True:
            cap, off = caps[place], turned_off
            if (cap, off) not in models:
                models[cap, off] = await connect({"max_tokens": cap} | dict.fromkeys(off, False))
            try:
                reply = await models[cap, off](request)
            except Fault as fault:
                if fault.kind not in ("fatal", "rejected") or fault.maybe_billed:
                    raise
                if named := _settings_named(fault, request, optional_fields) - off:
                    turned_off |= named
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


def _settings_named(fault: Fault, request: Request, optional_fields: Mapping[str, str]) -> set[str]:
    words = set(re.findall(r"\w+", fault.message))
    if fault.kind != "fatal":  # it is about this request, and may quote it
        words -= {word for m in request.messages for word in re.findall(r"\w+", m.content)}
    return {setting for field, setting in optional_fields.items() if field in words}


def _blames_cap(fault: Fault, cap: int) -> bool:
    said = fault.message
    quotes_cap = str(cap) in re.findall(r"\d+", said.replace(",", ""))
    return quotes_cap or bool(_NAMES_CAP.search(said) and _NAMES_SIZE.search(said))


def _size(request: Request) -> int:
    return sum(len(message.content) for message in request.messages) // CHARACTERS_PER_TOKEN
