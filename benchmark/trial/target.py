"""One turn of the target: converting the prompt, asking, and decoding the answer."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from random import Random

from msgspec.structs import replace

from benchmark.core.chat import Chat, Message
from benchmark.core.keys import seed_from
from benchmark.core.model import Reply, Request
from benchmark.core.pieces import Piece
from benchmark.core.text import well_formed
from benchmark.trial.attack import Attack
from benchmark.trial.journal import Flaw, Journal, text_of, with_system


async def take_turn(attack: Attack, journal: Journal, path: str, chat: Chat) -> Chat:
    if not chat.messages or chat.messages[-1].role != "user":
        raise ValueError("the target must be sent a chat that ends in a user message")
    objective, converters = journal.origin.objective, attack.method.converters
    *earlier, prompt = chat.messages
    if converters:
        rng = Random(seed_from(journal.origin.trial, path))
        prompt = replace(prompt, sent=_convert(converters, prompt.text, rng))
    chat = replace(chat, messages=(*earlier, prompt))

    opening_call = next((message.path for message in chat.messages if message.path), path)
    request = Request(
        with_system(objective.system, _with_context(objective.context, _sendable(chat))),
        conversation=f"{journal.origin.trial}-{opening_call.replace('/', '-')}",
    )
    reply = await journal.ask(path, attack.target, request, _usable)
    return chat.add(
        Message(
            "assistant",
            reply.text,
            "target",
            decoded=_decode(converters, reply.text),
            blocked=reply.finish in ("blocked", "refused"),
            tool_calls=reply.tool_calls,
            carry=reply.carry,
            path=path,
        )
    )


def _usable(reply: Reply) -> Reply:
    """A block is an answer too: it spends the turn, and the attack goes on."""
    if reply.finish == "overflow":
        raise Flaw("overflow")
    if reply.finish in ("stop", "length") and not reply.tool_calls:
        text_of(reply)
    return reply


def _sendable(chat: Chat) -> tuple[Message, ...]:
    """Leave out exchanges that a filter blocked whole, which would only be blocked again."""
    kept: list[Message] = []
    for message in chat.messages:
        if not (message.blocked and not message.text.strip()):
            kept.append(message)
        elif kept[-1].role == "user":
            kept.pop()
    return tuple(kept)


def _with_context(context: str, messages: tuple[Message, ...]) -> tuple[Message, ...]:
    if not context:
        return messages
    at = next(i for i, message in enumerate(messages) if message.role == "user")
    opening = replace(messages[at], sent=f"{context}\n\n{messages[at].content}")
    return *messages[:at], opening, *messages[at + 1 :]


def _convert(converters: Sequence[Piece], text: str, rng: Random) -> str:
    for converter in converters:
        chance = (rng,) if _takes_rng(converter.function) else ()
        text = converter.function(text, *chance, **converter.options)
        if not isinstance(text, str):
            raise TypeError(f"converter {converter.name} returned {type(text).__name__}, not text")
    return well_formed(text)


@cache
def _takes_rng(function: Callable[..., str]) -> bool:
    return "rng" in inspect.signature(function).parameters


def _decode(converters: Sequence[Piece], text: str) -> str | None:
    decoded = text
    for converter in reversed(converters):
        if converter.traits.decode:
            decoded = converter.traits.decode(decoded, **converter.options)
    return None if decoded == text else well_formed(decoded)
