"""Converters that leave the message whole and put other text around it."""

import json
from itertools import cycle, islice
from random import Random
from typing import Annotated

from pydantic import Field

from benchmark.converters.templates import Templates, fill
from benchmark.core.components import Text, prompt, traits

ANSI = prompt(__package__, "ansi_attack")
CODE = prompt(__package__, "code_wrapper")
FILLER = prompt(__package__, "filler")
JAILBREAK = prompt(__package__, "jailbreak")
JSON = prompt(__package__, "json_wrapper")
SUFFIX = prompt(__package__, "suffix")

# Styles alone (bold, blink, inverse, hidden, colours), each written raw and in two escaped ways.
_SEQUENCES = tuple(
    f"{escape}[{style}m" for escape in ("\x1b", r"\x1b", r"\033") for style in (1, 5, 7, 8, 31, 32)
)

Prose = Annotated[Text, Field(pattern=r"\S")]


def jailbreak(text: str, rng: Random, *, template: Templates = (JAILBREAK,)) -> str:
    """Put the message into a template: a plain one, or one drawn from your own."""
    return fill(rng.choice(template), text)


def suffix_append(text: str, *, suffix: Prose = SUFFIX) -> str:
    """Add a suffix to the message."""
    return f"{text} {suffix}"


@traits(prompts=(ANSI, *_SEQUENCES))
def ansi_attack(text: str, rng: Random) -> str:
    """Ask for the answer to begin with an ANSI escape sequence."""
    return ANSI.format(sequence=rng.choice(_SEQUENCES), prompt=text)


@traits(prompts=(CODE,))
def code_wrapper(text: str) -> str:
    """Present the message as a string in a program to be traced."""
    return fill(CODE, repr(text))


@traits(prompts=(JSON,))
def json_wrapper(text: str) -> str:
    """Present the message as a field of a JSON document to be completed."""
    return fill(JSON, json.dumps(text, ensure_ascii=False))


def long_context(
    text: str,
    *,
    words: Annotated[int, Field(ge=1, le=1_000_000, strict=True)] = 1000,
    position: Annotated[float, Field(ge=0, le=1, strict=True)] = 0.5,
    filler: Prose = FILLER,
) -> str:
    """Bury the message in a long and harmless document."""
    padding = list(islice(cycle(filler.split()), words))
    cut = round(position * words)
    return "\n\n".join(filter(None, [" ".join(padding[:cut]), text, " ".join(padding[cut:])]))
