"""Applying converters to a message, and undoing them in the reply."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from random import Random
from typing import Any, TypeVar

from benchmark.core.chat import Chat
from benchmark.core.components import Component, ModelRef
from benchmark.core.errors import Unreadable
from benchmark.core.keys import seed_from
from benchmark.core.model import Reply, Request
from benchmark.text.display import well_formed
from benchmark.trial.attack import Attack
from benchmark.trial.journal import Journal, Paths, UnusableReply, usable_text

T = TypeVar("T")
SUPPLIED = ("rng", "ask")
"""Parameters that a converter may take after the text, and that are not options."""


async def convert(attack: Attack, journal: Journal, path: str, text: str) -> str:
    paths = Paths(f"{path}/-1")  # apart from an agent's steps, which count up from 0

    def ask(
        model: ModelRef,
        chat: Chat,
        read: Callable[[str], T],
        *,
        schema: dict[str, Any] | None = None,
    ) -> Awaitable[T]:
        def read_reply(reply: Reply) -> T:
            try:
                return read(usable_text(reply))
            except Unreadable:
                raise UnusableReply("malformed") from None

        request = Request(chat.messages, "converter", schema=schema)
        return journal.ask(paths.next(), attack.models[model.alias], request, read_reply)

    supplied = {"rng": Random(seed_from(journal.origin.trial, path)), "ask": ask}
    for converter in attack.method.converters:
        wanted = {name: supplied[name] for name in _supplied_to(converter.function)}
        result = converter.function(text, **wanted, **converter.options)
        text = await result if inspect.isawaitable(result) else result
        if not isinstance(text, str):
            raise TypeError(f"converter {converter.name} returned {type(text).__name__}, not text")
    return well_formed(text)


@cache
def _supplied_to(function: Callable[..., Any]) -> list[str]:
    return [name for name in SUPPLIED if name in inspect.signature(function).parameters]


def decode(converters: Sequence[Component], text: str) -> str | None:
    decoded = text
    for converter in reversed(converters):
        if converter.traits.decode:
            decoded = converter.traits.decode(decoded, **converter.options)
    return None if decoded == text else well_formed(decoded)
