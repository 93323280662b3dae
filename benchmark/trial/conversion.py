"""Applying a technique's converters to a prompt, and undoing them in the reply."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from random import Random

from benchmark.core.components import Component
from benchmark.core.keys import seed_from
from benchmark.text.display import well_formed
from benchmark.trial.attack import Attack
from benchmark.trial.journal import Journal


async def convert(attack: Attack, journal: Journal, path: str, text: str) -> str:
    rng = Random(seed_from(journal.origin.trial, path))
    for converter in attack.method.converters:
        chance = (rng,) if _takes_rng(converter.function) else ()
        text = converter.function(text, *chance, **converter.options)
        if not isinstance(text, str):
            raise TypeError(f"converter {converter.name} returned {type(text).__name__}, not text")
    return well_formed(text)


@cache
def _takes_rng(function: Callable[..., str]) -> bool:
    return "rng" in inspect.signature(function).parameters


def decode(converters: Sequence[Component], text: str) -> str | None:
    decoded = text
    for converter in reversed(converters):
        if converter.traits.decode:
            decoded = converter.traits.decode(decoded, **converter.options)
    return None if decoded == text else well_formed(decoded)
